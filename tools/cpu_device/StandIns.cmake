# The shared libraries that take the place of NVIDIA's.

find_package(Eigen3 NO_MODULE)
if(NOT Eigen3_FOUND)
  message(FATAL_ERROR "The CPU device needs Eigen; install it with `apt install libeigen3-dev`")
endif()

# Has the real library's soname and every one of its functions. Those that the sources leave out
# stop the program and name the call.
function(add_stand_in name)
  if(NOT TARGET CUDA::${name})
    return()
  endif()
  get_target_property(real CUDA::${name} IMPORTED_LOCATION)
  execute_process(COMMAND "${CMAKE_NM}" --dynamic --defined-only "${real}" OUTPUT_VARIABLE symbols
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "lib${name}\\.so\\.([0-9]+)" soname "${symbols}")
  set(version ${CMAKE_MATCH_1})
  string(REGEX MATCHALL " T _*cu[A-Za-z0-9_]+" calls "${symbols}")
  list(REMOVE_DUPLICATES calls)
  list(TRANSFORM calls REPLACE " T (.*)" "MISSING(\\1)\n")
  list(JOIN calls "" calls)
  file(CONFIGURE OUTPUT missing_${name}.cpp CONTENT "#include \"runtime/missing.hpp\"\n${calls}")
  file(CONFIGURE OUTPUT ${name}.map
       CONTENT "${soname} { global: cu*; __cuda*; extern \"C++\" { cpu_device::*; }; local: *; };\n")

  set(missing "${CMAKE_CURRENT_BINARY_DIR}/missing_${name}.cpp")
  set_source_files_properties("${missing}" PROPERTIES COMPILE_OPTIONS -O0)
  add_library(${name} SHARED "${missing}" ${ARGN})
  set_target_properties(${name} PROPERTIES SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY lib
                        CXX_VISIBILITY_PRESET default)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${name}.map")
  if(name STREQUAL cudart)
    target_link_libraries(cudart PRIVATE cpu_device_core)
  else()
    target_link_libraries(${name} PRIVATE cudart Eigen3::Eigen)
    target_include_directories(${name} PRIVATE .)
    target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_options(${name} PRIVATE -Wall -Wextra)
  endif()
endfunction()

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_executable(error_texts generate/error_texts.cpp)
target_compile_features(error_texts PRIVATE cxx_std_20)
target_link_libraries(error_texts PRIVATE CUDA::cudart_static)
add_custom_command(OUTPUT error_texts.inc COMMAND error_texts error_texts.inc DEPENDS error_texts)
add_stand_in(cudart ${runtime_sources} error_texts.inc)
target_include_directories(cudart PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
add_stand_in(cufft libraries/cufft.cpp)
add_stand_in(cublas libraries/cublas.cpp)
foreach(name cublasLt curand cusolver cusparse)
  add_stand_in(${name})
endforeach()
