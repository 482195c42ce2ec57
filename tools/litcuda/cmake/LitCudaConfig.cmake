# litcuda_add_examples() and litcuda_add_docs(). `litcuda cmake-dir` prints this folder.
include_guard(GLOBAL)
cmake_policy(VERSION 3.25)
foreach(_litcuda_part IN ITEMS Functions Libraries Programs)
  include("${CMAKE_CURRENT_LIST_DIR}/../build/cmake/${_litcuda_part}.cmake")
endforeach()

set(LITCUDA_DEVICE auto CACHE STRING "Where examples run: auto, gpu or cpu")
set(LITCUDA_LAUNCHER "" CACHE STRING "Command that goes before each GPU run, such as srun --gpus 1")
set(LITCUDA_SITE "${CMAKE_BINARY_DIR}/site" CACHE PATH "Where the finished site goes")
option(LITCUDA_STRICT "Fail on any missing or stale record" OFF)
option(LITCUDA_ALLOW_UNVERIFIED "Publish examples that have neither a run nor a record" OFF)
find_program(LITCUDA_PYTHON python3 HINTS "${CMAKE_SOURCE_DIR}/.venv/bin" REQUIRED
             DOC "The Python that has litcuda's dependencies")
set_property(GLOBAL PROPERTY JOB_POOLS litcuda_gpu=1 APPEND)
