# The two public functions. Examples are built only in litcuda's own tree (LITCUDA_OWN_TREE), where
# it may set the project's targets up as it needs them. Any other tree keeps such a one inside it.

# Sets `package`, `litcuda` (the command), `work` (the folder for generated files) and `checked`
# (that folder of the tree which checks the examples).
macro(_litcuda_locate)
  get_filename_component(package "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.." ABSOLUTE)
  set(litcuda "${LITCUDA_PYTHON}" "${package}")
  set(work "${CMAKE_BINARY_DIR}/litcuda")
  set(checked "${work}")
  if(NOT LITCUDA_OWN_TREE)
    set(checked "${work}/tree/litcuda")
  endif()
endmacro()

# Adds to `out` the files under `folder` that match a pattern, and watches for new ones.
function(_litcuda_files_under folder out)
  string(REGEX REPLACE "[[*?]" "[\\0]" folder "${folder}")
  set(found "")
  set(watch CONFIGURE_DEPENDS)
  if(LITCUDA_OWN_TREE)
    set(watch "")  # every build configures
  endif()
  foreach(pattern IN LISTS ARGN)
    file(GLOB_RECURSE matches FOLLOW_SYMLINKS ${watch} "${folder}/${pattern}")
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
  execute_process(
    COMMAND ${litcuda} step plan "--root=${CMAKE_SOURCE_DIR}" "--work=${work}"
            "--examples=${directory}" "--records=${arg_RECORDS}" "--nvcc=${CMAKE_CUDA_COMPILER}"
            "--device=${LITCUDA_DEVICE}" "--launcher=${LITCUDA_LAUNCHER}"
            "--strict=$CACHE{LITCUDA_STRICT}" "--allow-unverified=$CACHE{LITCUDA_ALLOW_UNVERIFIED}"
            "--recording=${LITCUDA_RECORDING}" "--require-checks=${arg_REQUIRE_CHECKS}"
            "--folders=${arg_INCLUDE_DIRECTORIES};${library_folders}"
            "--library-sources=${library_sources}"
            "--library-definitions=${library_definitions}" "--exclude=${arg_EXCLUDE}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    RESULT_VARIABLE status ERROR_VARIABLE said)
  if(status)
    message(FATAL_ERROR "${said}")
  elseif(said)
    message(NOTICE "${said}")
  endif()

  add_custom_target(litcuda_examples COMMAND ${litcuda} step examples "${CMAKE_BINARY_DIR}"
                    BYPRODUCTS "${checked}/manifest.json" COMMENT "Checking the examples"
                    USES_TERMINAL VERBATIM)
  include("${work}/plan.cmake")
  if(NOT LITCUDA_OWN_TREE)
    file(CONFIGURE OUTPUT "${work}/nvcc" CONTENT "${CMAKE_CUDA_COMPILER}")
    add_custom_target(litcuda_programs ALL COMMAND ${litcuda} step programs "${CMAKE_BINARY_DIR}"
                      USES_TERMINAL VERBATIM)
    # These decide which tests there are.
    set(lessons "")
    _litcuda_files_under("${directory}" lessons *.cu *.py *.rs Cargo.toml)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lessons})
  endif()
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
  set(inputs "${checked}/manifest.json" ${arg_DEPENDS} ${arg_DOXYFILE})
  _litcuda_files_under("${arg_SOURCE}" inputs *)
  _litcuda_files_under("${arg_CONFIG}" inputs *.py)
  _litcuda_files_under("${package}" inputs *.py sphinx/static/*)
  # A deleted file has no newer time, so the list itself is an input.
  string(SHA256 listed "${inputs}")
  file(CONFIGURE OUTPUT "${work}/inputs.stamp" CONTENT "${listed}")
  add_custom_command(
    OUTPUT "${LITCUDA_SITE}/results.json" DEPENDS ${inputs} "${work}/inputs.stamp"
    DEPFILE "${checked}/site.d"
    COMMAND ${litcuda} step publish "${checked}" "${arg_SOURCE}" "${arg_CONFIG}" "${LITCUDA_SITE}"
            "--doxyfile=${arg_DOXYFILE}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Writing the site" VERBATIM)
  file(CONFIGURE OUTPUT "${work}/docs.target" CONTENT "${arg_TARGET}")
  add_custom_target(${arg_TARGET} DEPENDS "${LITCUDA_SITE}/results.json")
  add_dependencies(${arg_TARGET} litcuda_examples)
endfunction()
