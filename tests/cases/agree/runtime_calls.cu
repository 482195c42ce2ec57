// Allocations, copies, streams, captures and attributes, with the errors that they give.
#include <cstdio>
#include <vector>
#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call)), cudaGetLastError()

__global__ void __launch_bounds__(128) add(unsigned char* x, int amount) { x[threadIdx.x] += amount; }

void digest(const char* name, const unsigned char* bytes, size_t size) {
  unsigned sum = 0;
  for (size_t i = 0; i < size; ++i) sum = sum * 31 + bytes[i];
  printf("%s %08x\n", name, sum);
}

int main() {
  std::vector<unsigned char> host(7 * 5 * 3), back(host.size());
  for (size_t i = 0; i < host.size(); ++i) host[i] = i;
  cudaPitchedPtr volume;
  cudaMalloc3D(&volume, {9, 6, 4}), cudaMemset3D(volume, 200, {9, 6, 4});
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {host.data(), 7, 7, 5}, copy.dstPtr = volume, copy.dstPos = {2, 1, 1};
  copy.extent = {6, 4, 2}, copy.kind = cudaMemcpyHostToDevice;
  SHOW(cudaMemcpy3D(&copy));
  cudaMemset2D(volume.ptr, volume.pitch, 9, 3, 8);
  SHOW(cudaMemcpy2D(back.data(), 7, volume.ptr, volume.pitch, 7, 15, cudaMemcpyDefault));
  digest("pitched", back.data(), back.size());
  SHOW(cudaMemcpy2D(back.data(), 3, volume.ptr, volume.pitch, 7, 2, cudaMemcpyDefault));

  unsigned char *device, *pinned, *managed;
  cudaStream_t stream, other;
  cudaEvent_t event;
  cudaStreamCreate(&stream), cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaMalloc(&device, 64), cudaMallocHost(&pinned, 64), cudaMallocManaged(&managed, 64);
  SHOW(cudaHostRegister(back.data(), back.size(), 0));
  cudaMemcpyAsync(device, host.data(), 64, cudaMemcpyHostToDevice, stream);
  host[0] = 99;  // pageable memory has been read by now
  add<<<1, 64, 0, stream>>>(device, 1);
  cudaEventRecord(event, stream), cudaStreamWaitEvent(other, event);
  cudaMemcpyAsync(pinned, device, 64, cudaMemcpyDeviceToHost, other);
  cudaLaunchHostFunc(other, [](void* p) { digest("host function", (unsigned char*)p, 64); }, pinned);
  add<<<1, 64, 0, other>>>(pinned, 2);
  cudaMemcpyAsync(managed, pinned, 64, cudaMemcpyDefault, other);
  cudaMemcpyAsync(back.data(), managed, 64, cudaMemcpyDefault, other);
  while (cudaStreamQuery(other) == cudaErrorNotReady) continue;
  digest("registered", back.data(), 64);
  SHOW(cudaHostUnregister(back.data()));
  for (const void* pointer : {device, pinned, managed, host.data()}) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    printf("memory type %d\n", attributes.type);
  }

  float ms;
  cudaGraph_t graph;
  SHOW(cudaEventElapsedTime(&ms, event, event));
  SHOW(cudaMemcpy(host.data(), device, 65 << 20, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(host.data(), device, 8, cudaMemcpyHostToDevice));
  SHOW(cudaMemset(host.data(), 0, 8));
  SHOW(cudaMemcpyToSymbol(host[0], device, 1));
  SHOW(cudaFree(host.data()));
  SHOW(cudaFree(device + 8));
  SHOW((add<<<1, 129>>>(device, 0), cudaGetLastError()));
  SHOW(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  SHOW(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamSynchronize(stream));
  SHOW(cudaStreamEndCapture(stream, &graph));
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaEventRecord(event, stream), cudaStreamWaitEvent(other, event);
  add<<<1, 64, 0, other>>>(device, 1);
  SHOW(cudaStreamEndCapture(stream, &graph));
  int blocks = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 128, 0);
  printf("occupancy %d\n", blocks);
  SHOW(cudaFree(device));
  SHOW(cudaFree(device));
}
