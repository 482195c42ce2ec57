# litcuda_add_examples() and litcuda_add_docs(). `litcuda cmake-dir` prints this folder.
include_guard(GLOBAL)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/../build/cmake/Libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/../build/cmake/Programs.cmake")

set(LITCUDA_DEVICE auto CACHE STRING "Where examples run: auto, gpu or cpu")
set(LITCUDA_LAUNCHER "" CACHE STRING "Command that goes before each GPU run, such as srun --gpus 1")
set(LITCUDA_SITE "${CMAKE_BINARY_DIR}/site" CACHE PATH "Where the finished site goes")
option(LITCUDA_STRICT "Fail on any missing or stale record" OFF)
option(LITCUDA_ALLOW_UNVERIFIED "Publish examples that have neither a run nor a record" OFF)
find_program(LITCUDA_PYTHON python3 HINTS "${CMAKE_SOURCE_DIR}/.venv/bin" REQUIRED
             DOC "The Python that has litcuda's dependencies")
set_property(GLOBAL PROPERTY JOB_POOLS litcuda_gpu=1 APPEND)

# Sets `package`, `litcuda` (the command) and `work` (the folder for generated files).
macro(_litcuda_locate)
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH package)
  set(litcuda "${LITCUDA_PYTHON}" "${package}")
  set(work "${CMAKE_BINARY_DIR}/litcuda")
endmacro()

# Adds to `out` the files under `folder` that match a pattern, and watches for new ones.
function(_litcuda_files_under folder out)
  string(REGEX REPLACE "[[*?]" "[\\0]" folder "${folder}")
  set(found "")
  foreach(pattern IN LISTS ARGN)
    file(GLOB_RECURSE matches CONFIGURE_DEPENDS "${folder}/${pattern}")
    foreach(match IN LISTS matches)
      # Not editors' swap files, dangling links, or the pieces of a name with a semicolon.
      if(NOT match MATCHES "/\\.[^/]*$" AND EXISTS "${match}" AND IS_ABSOLUTE "${match}")
        list(APPEND found "${match}")
      endif()
    endforeach()
  endforeach()
  set(${out} ${${out}} ${found} PARENT_SCOPE)
endfunction()

function(litcuda_add_examples directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "REQUIRE_CHECKS" "RECORDS"
                        "INCLUDE_DIRECTORIES;LINK_LIBRARIES;COMPILE_OPTIONS;EXCLUDE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "litcuda_add_examples: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  _litcuda_locate()
  find_package(CUDAToolkit REQUIRED)
  if(NOT arg_RECORDS)
    set(arg_RECORDS docs/records)
  endif()
  cmake_path(ABSOLUTE_PATH directory)
  cmake_path(ABSOLUTE_PATH arg_RECORDS)
  _litcuda_describe_libraries(${arg_LINK_LIBRARIES})

  # Adding, removing or editing any of these changes the plan.
  set(planned_from "")
  _litcuda_files_under("${directory}" planned_from *.cu *.py)
  _litcuda_files_under("${arg_RECORDS}" planned_from *.json)
  execute_process(
    COMMAND ${litcuda} step plan "--root=${CMAKE_SOURCE_DIR}" "--work=${work}"
            "--examples=${directory}" "--records=${arg_RECORDS}" "--nvcc=${CMAKE_CUDA_COMPILER}"
            "--device=${LITCUDA_DEVICE}" "--launcher=${LITCUDA_LAUNCHER}"
            "--strict=$CACHE{LITCUDA_STRICT}" "--allow-unverified=$CACHE{LITCUDA_ALLOW_UNVERIFIED}"
            "--recording=${LITCUDA_RECORDING}" "--require-checks=${arg_REQUIRE_CHECKS}"
            "--folders=${arg_INCLUDE_DIRECTORIES};${library_folders}"
            "--library-sources=${library_sources}" "--library-files=${library_files}"
            "--library-definitions=${library_definitions}" "--exclude=${arg_EXCLUDE}"
            "--options=${arg_COMPILE_OPTIONS};${CMAKE_CUDA_FLAGS};${library_options}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status ERROR_VARIABLE cause)
  if(status)
    message(FATAL_ERROR "${cause}")
  endif()

  add_custom_target(litcuda_examples COMMENT "Every example passed")
  add_custom_command(OUTPUT "${work}/plan.checked" DEPENDS "${work}/manifest.json"
                     COMMAND ${litcuda} step problems "${work}"
                     COMMAND "${CMAKE_COMMAND}" -E touch "${work}/plan.checked"
                     COMMENT "Checking sources and records" VERBATIM)
  add_custom_target(litcuda_plan DEPENDS "${work}/plan.checked")
  add_dependencies(litcuda_examples litcuda_plan)
  include("${work}/plan.cmake")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${planned_from})
  set_property(GLOBAL APPEND PROPERTY LITCUDA_PAGE_INPUTS ${planned_from} "${work}/manifest.json")
endfunction()

# The functions from here to litcuda_add_docs() are what plan.cmake calls.

function(_litcuda_watch)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set_property(GLOBAL APPEND PROPERTY LITCUDA_PAGE_INPUTS ${ARGN})
endfunction()

function(_litcuda_require program)
  add_dependencies(litcuda_examples ${program})
endfunction()

function(_litcuda_cpu_device)
  # The step always runs, and touches its stamp only if a library changed.
  add_custom_target(litcuda_cpu_device BYPRODUCTS "${work}/cpu_device.stamp"
                    COMMAND ${litcuda} step cpu-device "${CMAKE_CUDA_COMPILER}" "${work}"
                    COMMENT "Updating the CPU device" VERBATIM)
endfunction()

function(_litcuda_run target title folder where program)
  set(stamps "${folder}/job.json")
  set(pool JOB_POOL litcuda_gpu)
  if(where STREQUAL cpu)
    list(APPEND stamps "${work}/cpu_device.stamp")
    set(pool "")
  endif()
  # The program is no file dependency: a prose edit relinks it, and must not rerun it.
  add_custom_command(OUTPUT "${folder}/result.json" DEPENDS ${stamps} ${pool}
                     COMMAND ${litcuda} step check "${folder}/job.json"
                     COMMENT "Running ${title} on the ${where}" VERBATIM)
  add_custom_target(${target} DEPENDS "${folder}/result.json")
  if(program)
    add_dependencies(${target} ${program})
  else()
    # The plan may have counted on this result, so it is made again if the result goes.
    _litcuda_files_under("${folder}" unused result.json)
  endif()
  if(where STREQUAL cpu)
    add_dependencies(${target} litcuda_cpu_device)
  endif()
  add_dependencies(litcuda_examples ${target})
  set_property(GLOBAL APPEND PROPERTY LITCUDA_PAGE_INPUTS "${folder}/result.json")
  add_test(NAME "${title}" COMMAND ${litcuda} step test "${folder}/job.json")
  set_tests_properties("${title}" PROPERTIES LABELS example RESOURCE_LOCK litcuda_device)
endfunction()

function(litcuda_add_docs)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "SOURCE;CONFIG;DOXYFILE;TARGET" "DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "litcuda_add_docs: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  _litcuda_locate()
  if(NOT arg_SOURCE)
    set(arg_SOURCE docs)
  endif()
  if(NOT arg_CONFIG)
    set(arg_CONFIG "${arg_SOURCE}")
  endif()
  if(NOT arg_TARGET AND TARGET docs)
    set(arg_TARGET litcuda_docs)
  elseif(NOT arg_TARGET)
    set(arg_TARGET docs)
  endif()
  cmake_path(ABSOLUTE_PATH arg_SOURCE)
  cmake_path(ABSOLUTE_PATH arg_CONFIG)
  set(inputs "")
  _litcuda_files_under("${arg_SOURCE}" inputs *)
  _litcuda_files_under("${arg_CONFIG}" inputs *.py)
  _litcuda_files_under("${package}" inputs *.py sphinx/static/*)
  get_property(from_examples GLOBAL PROPERTY LITCUDA_PAGE_INPUTS)
  list(APPEND inputs ${from_examples} ${arg_DEPENDS} ${arg_DOXYFILE})
  # A deleted file has no newer time, so the list itself is an input.
  string(SHA256 listed "${inputs}")
  file(CONFIGURE OUTPUT "${work}/inputs.stamp" CONTENT "${listed}")
  add_custom_command(
    OUTPUT "${LITCUDA_SITE}/results.json" DEPENDS ${inputs} "${work}/inputs.stamp"
    DEPFILE "${work}/site.d"
    COMMAND ${litcuda} step publish "${work}" "${arg_SOURCE}" "${arg_CONFIG}" "${LITCUDA_SITE}"
            "--doxyfile=${arg_DOXYFILE}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Writing the site" VERBATIM)
  file(CONFIGURE OUTPUT "${work}/docs.target" CONTENT "${arg_TARGET}")
  add_custom_target(${arg_TARGET} DEPENDS "${LITCUDA_SITE}/results.json")
  add_dependencies(${arg_TARGET} litcuda_examples)
endfunction()
