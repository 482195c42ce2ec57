find_package(CUDAToolkit REQUIRED)
add_compile_definitions(OFFSET=1)

add_library(names OBJECT name.cpp)
set_source_files_properties(name.cpp PROPERTIES COMPILE_DEFINITIONS NAME="scaling")

add_library(kernels STATIC $<$<PLATFORM_ID:Linux>:factor.cu> $<$<PLATFORM_ID:Windows>:windows.cu>)
set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES 90-real)
target_compile_definitions(kernels PRIVATE $<IF:$<CONFIG:Debug>,FACTOR=3,FACTOR=2>)
target_link_libraries(kernels PRIVATE CUDA::cudart_static)

configure_file(version.cpp.in version.cpp)
add_library(api version.cpp $<TARGET_OBJECTS:names>)
add_library(scaling::api ALIAS api)
target_link_libraries(api PRIVATE $<BUILD_INTERFACE:kernels>)
target_include_directories(api PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                           $<INSTALL_INTERFACE:include>)
