# Stand-ins for the CUDA runtime and its libraries, which run programs on the CPU.
cmake_minimum_required(VERSION 3.25)
project(CpuDevice LANGUAGES CXX CUDA)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(CUDAToolkit 13 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS base/*.cpp ptx/*.cpp program/*.cpp memory/*.cpp checks/*.cpp
     machine/*.cpp instructions/*.cpp loader/*.cpp scheduler/*.cpp)
add_library(cpu_device_core STATIC ${core_sources})
target_include_directories(cpu_device_core PUBLIC .)
target_include_directories(cpu_device_core SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cpu_device_core PUBLIC Threads::Threads)
# Results must match a GPU's bit for bit: no fused operations but those asked for, and wrapping.
target_compile_options(cpu_device_core PUBLIC -Wall -Wextra -ffp-contract=off -fwrapv -fno-math-errno)

include(CheckCXXSourceRuns)
check_cxx_source_runs([[int main() {
  return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2"));
}]] host_has_avx2)
if(host_has_avx2)
  target_compile_options(cpu_device_core PUBLIC -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
endif()

include(StandIns.cmake)
