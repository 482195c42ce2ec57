// Allocations, pools, copies and fills, with ordinary, empty and bad arguments.
#include "show.cuh"

constexpr int absent = 99;  // a device that no machine has
constexpr auto up = cudaMemcpyHostToDevice, down = cudaMemcpyDeviceToHost;
__device__ int table[4] = {1, 2, 3, 4};
cudaStream_t stream;
alignas(4096) char pageable[4096];

void allocations() {
  void *p, *mapped;
  size_t pitch = 1, available, total;
  SHOW(cudaHostAlloc(&p, 64, 0x40));
  SHOW(cudaHostAlloc(&p, 0, cudaHostAllocDefault));
  SHOW(cudaHostAlloc(&p, 64, cudaHostAllocMapped | cudaHostAllocPortable));
  SHOW(cudaHostGetDevicePointer(&mapped, p, 0));
  SHOW(mapped == p);
  SHOW(cudaHostGetDevicePointer(&mapped, p, 1));
  SHOW(cudaHostGetDevicePointer(&mapped, pageable, 0));
  SHOW(cudaHostRegister(p, 64, 0));
  SHOW(cudaHostRegister(pageable, 0, 0));
  SHOW(cudaHostRegister(pageable, 4096, 0x40));
  SHOW(cudaMallocManaged(&p, 64, 0));
  SHOW(cudaMallocManaged(&p, 64, cudaMemAttachSingle));
  SHOW(cudaMallocManaged(&p, 64, cudaMemAttachHost));
  SHOW(cudaMallocManaged(&p, 0));
  SHOW(cudaMallocPitch(&p, &pitch, 100, 3));
  SHOW(pitch >= 100);
  SHOW(cudaMallocPitch(&p, &pitch, 0, 3));
  SHOW(p == nullptr);
  SHOW(cudaMallocPitch(&p, &pitch, 100, 0));
  SHOW(p == nullptr);
  SHOW(cudaMallocPitch(&p, nullptr, 100, 3));
  SHOW(cudaMallocPitch(&p, &pitch, 1 << 20, 1 << 30));
  SHOW(cudaMemGetInfo(&available, &total));
  SHOW(available > 0 && available <= total);
}

void pools() {
  cudaMemPool_t pool, current;
  unsigned long long threshold = 1;
  void* p;
  SHOW(cudaDeviceGetDefaultMemPool(&pool, 0));
  SHOW(cudaDeviceGetMemPool(&current, 0));
  SHOW(pool == current);
  SHOW(cudaDeviceGetDefaultMemPool(&current, absent));
  SHOW(cudaDeviceGetMemPool(&current, absent));
  SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  SHOW(threshold);
  threshold = 64 << 20;
  SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  threshold = 0;
  SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  SHOW(threshold);
  SHOW(cudaMallocFromPoolAsync(&p, 0, pool, stream));
  SHOW(p == nullptr);
  SHOW(cudaMallocFromPoolAsync(&p, 64, nullptr, stream));
  SHOW(cudaMallocFromPoolAsync(&p, 64, pool, stream));
  SHOW(cudaFreeAsync(p, stream));
  SHOW(cudaFreeAsync(nullptr, stream));
  SHOW(cudaFreeAsync(pageable, stream));
  SHOW(cudaMemPoolTrimTo(pool, 0));
  SHOW(cudaMemPoolTrimTo(nullptr, 0));
}

void advice() {
  const cudaMemLocation gpu{cudaMemLocationTypeDevice, 0}, host{cudaMemLocationTypeHost, 0};
  const cudaMemLocation missing{cudaMemLocationTypeDevice, absent}, nowhere{};
  char *managed, *plain;
  cudaMallocManaged(&managed, 4096), cudaMalloc(&plain, 4096);
  SHOW(cudaMemPrefetchAsync(managed, 4096, gpu, 0, stream));
  SHOW(cudaMemPrefetchAsync(managed, 4096, host, 0, stream));
  SHOW(cudaMemPrefetchAsync(managed, 4096, missing, 0, stream));
  SHOW(cudaMemPrefetchAsync(managed, 4096, nowhere, 0, stream));
  SHOW(cudaMemPrefetchAsync(managed, 4096, gpu, 1, stream));
  SHOW(cudaMemPrefetchAsync(managed, 0, gpu, 0, stream));
  SHOW(cudaMemPrefetchAsync(plain, 4096, gpu, 0, stream));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, gpu));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, missing));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetAccessedBy, nowhere));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, gpu));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, missing));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemAdviseSetReadMostly, nowhere));
  SHOW(cudaMemAdvise(managed, 4096, cudaMemoryAdvise(0), gpu));
  SHOW(cudaMemAdvise(managed, 0, cudaMemAdviseSetReadMostly, gpu));
  SHOW(cudaMemAdvise(plain, 4096, cudaMemAdviseSetReadMostly, gpu));
}

void symbols() {
  int host[4] = {7, 8}, *address;
  size_t size;
  SHOW(cudaGetSymbolSize(&size, table));
  SHOW(size);
  SHOW(cudaGetSymbolSize(&size, host));
  SHOW(cudaGetSymbolAddress((void**)&address, host));
  SHOW(cudaGetSymbolAddress((void**)&address, table));
  SHOW(cudaMemcpyToSymbolAsync(table, host, 8, 4, up, stream));
  show_array("table", address, 4);
  SHOW(cudaMemcpyToSymbolAsync(table, host, 8, 12, up, stream));
  SHOW(cudaMemcpyToSymbolAsync(table, host, 8, 0, down, stream));
  SHOW(cudaMemcpyToSymbolAsync(table, host, 8, 0, cudaMemcpyHostToHost, stream));
  SHOW(cudaMemcpyToSymbolAsync(table, host, 0, 64, up, stream));
  SHOW(cudaMemcpyFromSymbol(host, table, 8, 8));
  SHOW(cudaMemcpyFromSymbolAsync(host + 2, table, 8, 0, cudaMemcpyDefault, stream));
  show_array("host", host, 4);
  SHOW(cudaMemcpyFromSymbol(host, table, 8, 0, up));
  SHOW(cudaMemcpyFromSymbol(host, table, 0, 0, up));
  SHOW(cudaMemcpyFromSymbol(host, table, 20));
}

void copies_and_fills() {
  char host[24], *x, *y;
  for (int i = 0; i < 24; ++i) host[i] = char(i);
  cudaMalloc(&x, 24), cudaMalloc(&y, 24), cudaMemset(x, 0, 24), cudaMemset(y, 0, 24);
  SHOW(cudaMemcpy2DAsync(x, 4, host, 3, 2, 3, up, stream));
  SHOW(cudaMemset2DAsync(x + 3, 4, 0x163, 1, 2, stream));
  show_array("rows", x, 12);
  SHOW(cudaMemcpy2DAsync(x, 4, host, 3, 0, 3, up, stream));
  SHOW(cudaMemcpy2DAsync(x, 4, host, 3, 4, 2, up, stream));
  SHOW(cudaMemcpy2DAsync(x, 4, host, 3, 4, 1, up, stream));
  SHOW(cudaMemcpy2DAsync(x, 0, host, 0, 4, 1, up, stream));
  SHOW(cudaMemcpy2D(x, 3, host, 4, 4, 1, up));
  SHOW(cudaMemcpy2DAsync(x, 4, host, 3, 4, 0, up, stream));
  SHOW(cudaMemset2DAsync(x, 4, 0, 5, 2, stream));
  SHOW(cudaMemset2DAsync(x, 4, 0, 5, 1, stream));
  SHOW(cudaMemset2DAsync(nullptr, 4, 0, 0, 2, stream));

  const cudaPitchedPtr box{x, 4, 4, 3};
  cudaMemcpy3DParms p{};
  p.srcPtr = {host, 4, 4, 3}, p.dstPtr = box, p.dstPos = {1, 1, 0}, p.extent = {2, 2, 2};
  p.kind = up;
  SHOW(cudaMemset3DAsync(box, 50, cudaExtent{4, 3, 2}, stream));
  SHOW(cudaMemcpy3DAsync(&p, stream));
  show_array("box", x, 24);
  SHOW(cudaMemset3DAsync(box, 0, cudaExtent{4, 3, 0}, stream));
  SHOW(cudaMemset3DAsync(box, 0, cudaExtent{5, 2, 2}, stream));
  p.extent = {5, 1, 2};
  SHOW(cudaMemcpy3DAsync(&p, stream));
  p.extent = {4, 1, 1};  // with its position, past the end of a row
  SHOW(cudaMemcpy3DAsync(&p, stream));
  p.extent = {2, 3, 2};  // and past the end of a slice
  SHOW(cudaMemcpy3DAsync(&p, stream));
  p.extent = {2, 3, 1};
  SHOW(cudaMemcpy3DAsync(&p, stream));
  p.extent = {2, 0, 2};
  SHOW(cudaMemcpy3DAsync(&p, stream));
  p.srcPtr = {host, 0, 0, 0}, p.dstPtr = {x, 0, 0, 0}, p.dstPos = {}, p.extent = {4, 1, 1};
  SHOW(cudaMemcpy3DAsync(&p, stream));
  SHOW(cudaMemcpy3DAsync(nullptr, stream));

  cudaMemcpy(x, host, 24, up);
  SHOW(cudaMemcpyPeer(y, 0, x + 1, 0, 2));
  SHOW(cudaMemcpyPeerAsync(y + 2, 0, x + 8, 0, 2, stream));
  show_array("from a peer", y, 5);
  SHOW(cudaMemcpyPeer(y, 0, x, 0, 0));
  SHOW(cudaMemcpyPeer(y, absent, x, 0, 2));
  SHOW(cudaMemcpyPeerAsync(y, 0, x, absent, 2, stream));
}

int main() {
  cudaStreamCreate(&stream);
  allocations();
  pools();
  advice();
  symbols();
  copies_and_fills();
  return cudaDeviceSynchronize();
}
