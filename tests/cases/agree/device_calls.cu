// Calls about errors, devices, limits and kernels, with ordinary and bad arguments.
#include "show.cuh"

constexpr int absent = 99;  // a device that no machine has

__global__ void __launch_bounds__(128) reverse(int* x) {
  __shared__ int tile[4];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[3 - threadIdx.x];
}

void errors_and_versions() {
  int version = 0;
  SHOW(cudaGetErrorString(cudaSuccess));
  SHOW(cudaGetErrorString(cudaErrorMemoryAllocation));
  SHOW(cudaGetErrorString(cudaError_t(987)));
  cudaSetDevice(absent);
  const cudaError_t first = cudaPeekAtLastError(), second = cudaPeekAtLastError();
  SHOW(first);
  SHOW(second);
  SHOW(cudaPeekAtLastError());
  SHOW(cudaRuntimeGetVersion(&version));
  SHOW(version / 1000);
  SHOW(cudaDriverGetVersion(&version));
  SHOW(version >= 13000);
  SHOW(cudaRuntimeGetVersion(nullptr));
  SHOW(cudaDriverGetVersion(nullptr));
}

void devices() {
  int value = -1;
  cudaDeviceProp properties;
  SHOW(cudaGetDeviceCount(&value));
  SHOW(value > 0);
  SHOW(cudaGetDevice(&value));
  SHOW(value);
  SHOW(cudaGetDevice(nullptr));
  SHOW(cudaGetDeviceProperties(&properties, 0));
  SHOW(cudaGetDeviceProperties(&properties, absent));
  SHOW(cudaGetDeviceProperties(nullptr, 0));
  SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  SHOW(value == properties.multiProcessorCount);
  SHOW(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, -1));
  SHOW(cudaDeviceGetAttribute(&value, cudaDeviceAttr(0), 0));
  SHOW(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
  SHOW(cudaSetDeviceFlags(1 << 20));
  SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
  SHOW(cudaDeviceSetCacheConfig(cudaFuncCache(9)));
  SHOW(cudaDeviceCanAccessPeer(&value, 0, 0));
  SHOW(value);
  SHOW(cudaDeviceCanAccessPeer(&value, 0, absent));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  SHOW(cudaDeviceEnablePeerAccess(absent, 0));
  SHOW(cudaDeviceDisablePeerAccess(0));
  SHOW(cudaDeviceDisablePeerAccess(absent));
}

void limits() {
  size_t bytes = 0;
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitStackSize));
  SHOW(bytes);
  SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 16 << 20));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitPrintfFifoSize));
  SHOW(bytes >= 16 << 20);
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitDevRuntimePendingLaunchCount));
  SHOW(bytes);
  SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 32));
  SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 256));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitPersistingL2CacheSize));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimit(77)));
  SHOW(cudaDeviceSetLimit(cudaLimit(77), 1));
  SHOW(cudaDeviceGetLimit(nullptr, cudaLimitStackSize));
}

cudaError_t occupancy(int* blocks, int threads, size_t shared, unsigned flags) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, reverse, threads, shared,
                                                                flags);
}

void kernels() {
  const void* no_kernel = reinterpret_cast<void*>(limits);
  cudaFuncAttributes attributes;
  int blocks = -1;
  SHOW(cudaFuncGetAttributes(&attributes, reverse));
  SHOW(attributes.sharedSizeBytes);
  SHOW(attributes.maxThreadsPerBlock);
  SHOW(attributes.maxDynamicSharedSizeBytes);
  SHOW(cudaFuncGetAttributes(nullptr, reverse));
  SHOW(cudaFuncGetAttributes(&attributes, no_kernel));
  SHOW(cudaFuncSetCacheConfig(reverse, cudaFuncCachePreferL1));
  SHOW(cudaFuncSetCacheConfig(reverse, cudaFuncCache(9)));
  SHOW(cudaFuncSetCacheConfig(no_kernel, cudaFuncCachePreferL1));
  SHOW(occupancy(&blocks, 128, 0, cudaOccupancyDisableCachingOverride));
  SHOW(blocks > 0);
  SHOW(occupancy(&blocks, 128, 1 << 20, cudaOccupancyDefault));
  SHOW(blocks);
  SHOW(occupancy(&blocks, 2048, 0, cudaOccupancyDefault));
  SHOW(blocks);
  SHOW(occupancy(&blocks, 0, 0, cudaOccupancyDefault));
  SHOW(occupancy(&blocks, 128, 0, 8));

  int* x;
  cudaMallocManaged(&x, 4 * sizeof(int));
  for (int i = 0; i < 4; ++i) x[i] = i;
  void* arguments[] = {&x};
  cudaKernel_t handle, none;
  cudaLaunchConfig_t config{dim3(1), dim3(4)};
  SHOW(cudaGetKernel(&handle, reverse));
  SHOW(cudaGetKernel(&none, no_kernel));
  SHOW(cudaLaunchKernelExC(&config, handle, arguments));
  show_array("reversed", x, 4);
  SHOW(cudaLaunchKernelExC(&config, no_kernel, arguments));
  SHOW(cudaLaunchKernelExC(&config, nullptr, arguments));
  config.gridDim = 0;
  SHOW(cudaLaunchKernelExC(&config, handle, arguments));
}

int main() {
  errors_and_versions();
  devices();
  limits();
  kernels();
  return cudaDeviceSynchronize();
}
