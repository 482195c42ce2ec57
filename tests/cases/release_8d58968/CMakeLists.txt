cmake_minimum_required(VERSION 3.25)
project(scaling LANGUAGES CXX CUDA)
enable_testing()
add_subdirectory(src)

find_package(LitCuda REQUIRED)
litcuda_add_examples(examples INCLUDE_DIRECTORIES helpers LINK_LIBRARIES scaling::api
                     COMPILE_OPTIONS -Xcompiler=-Wall EXCLUDE drafts/* REQUIRE_CHECKS)
litcuda_add_docs(SOURCE docs CONFIG conf)
