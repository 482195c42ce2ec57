cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES CXX CUDA)
enable_testing()

# `litcuda build` finds this. Plain CMake needs -DLitCuda_DIR="$(litcuda cmake-dir)".
find_package(LitCuda REQUIRED)
litcuda_add_examples(examples)
litcuda_add_docs(SOURCE docs CONFIG conf)
