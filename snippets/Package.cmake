# The snippets as the target LiterateCuda::snippets, for FetchContent and for find_package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(headers "${CMAKE_INSTALL_INCLUDEDIR}/literate_cuda")
add_library(literate_cuda_snippets INTERFACE)
add_library(LiterateCuda::snippets ALIAS literate_cuda_snippets)
set_target_properties(literate_cuda_snippets PROPERTIES EXPORT_NAME snippets)
target_compile_features(literate_cuda_snippets INTERFACE cuda_std_17)
target_include_directories(literate_cuda_snippets INTERFACE
                           "$<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}>"
                           "$<INSTALL_INTERFACE:${headers}>")

set(package_folder "${CMAKE_INSTALL_DATADIR}/cmake/LiterateCuda")
write_basic_package_version_file(LiterateCudaConfigVersion.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/" DESTINATION "${headers}" FILES_MATCHING PATTERN *.cuh)
install(TARGETS literate_cuda_snippets EXPORT LiterateCuda)
install(EXPORT LiterateCuda NAMESPACE LiterateCuda:: FILE LiterateCudaConfig.cmake
        DESTINATION "${package_folder}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/LiterateCudaConfigVersion.cmake"
        DESTINATION "${package_folder}")
