// The heap of malloc in kernels, and what cudaDeviceReset starts afresh.
#include "show.cuh"

__device__ void* kept;
__constant__ int factor = 3;
alignas(4096) char pageable[4096];

__global__ void take(size_t mebibytes) {
  kept = malloc(mebibytes << 20);
  printf("%d MiB: %s, factor %d\n", int(mebibytes), kept ? "given" : "null", factor);
}
__global__ void give_back() { free(kept); }

int main() {
  const int other_factor = 4;
  size_t bytes;
  cudaMemcpyToSymbol(factor, &other_factor, sizeof factor);
  SHOW(cudaHostRegister(pageable, 4096, 0));
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
  take<<<1, 1>>>(40), give_back<<<1, 1>>>(), take<<<1, 1>>>(40), take<<<1, 1>>>(40);
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
  SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 32 << 20));

  SHOW(cudaDeviceReset());
  SHOW(cudaHostRegister(pageable, 4096, 0));
  SHOW(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
  SHOW(bytes);
  SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
  take<<<1, 1>>>(40), take<<<1, 1>>>(20);
  return cudaDeviceSynchronize();
}
