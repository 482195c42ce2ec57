// Which calls each mode of capture forbids, in the capturing thread and in another.
#include <thread>

#include "show.cuh"

__global__ void nothing() {}
void ignore(cudaStream_t, cudaError_t, void*) {}
alignas(4096) char pageable[4096], registered[4096];
cudaStream_t stream, other;
cudaEvent_t earlier, captured;
void *p, *spare;
float ms;

template <class Call>
void during_capture(const char* name, Call call) {
  printf("%s\n", name);
  for (const int mode : {0, 1, 2}) {
    for (const bool elsewhere : {false, true}) {
      cudaGraph_t graph;
      cudaError_t result;
      cudaMalloc(&spare, 4), cudaHostRegister(registered, 4096, 0), cudaGetLastError();
      cudaStreamBeginCapture(stream, cudaStreamCaptureMode(mode));
      nothing<<<1, 1, 0, stream>>>();
      cudaEventRecord(captured, stream);
      const auto attempt = [&] { result = call(); };
      elsewhere ? std::thread(attempt).join() : attempt();
      const char* modes[] = {"global", "thread-local", "relaxed"};
      printf("  %s, %s thread: %s, then %s\n", modes[mode], elsewhere ? "another" : "same",
             cudaGetErrorName(result), cudaGetErrorName(cudaStreamEndCapture(stream, &graph)));
      cudaHostUnregister(pageable);
      cudaGetLastError();
    }
  }
}
#define DURING_CAPTURE(...) during_capture(#__VA_ARGS__, [] { return __VA_ARGS__; })

int main() {
  cudaStreamCreate(&stream), cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaEventCreate(&earlier), cudaEventCreate(&captured);
  nothing<<<1, 1>>>(), cudaEventRecord(earlier), cudaDeviceSynchronize();
  DURING_CAPTURE(cudaMalloc(&p, 4));
  DURING_CAPTURE(cudaMallocHost(&p, 4));
  DURING_CAPTURE(cudaFree(spare));
  DURING_CAPTURE(cudaFree(nullptr));
  DURING_CAPTURE(cudaMallocAsync(&p, 4, other));
  DURING_CAPTURE(cudaHostRegister(pageable, 4096, 0));
  DURING_CAPTURE(cudaMemset(spare, 0, 4));
  DURING_CAPTURE(cudaDeviceSynchronize());
  DURING_CAPTURE(cudaStreamSynchronize(stream));
  DURING_CAPTURE(cudaStreamSynchronize(other));
  DURING_CAPTURE(cudaStreamQuery(other));
  DURING_CAPTURE(cudaStreamAddCallback(stream, ignore, nullptr, 0));
  DURING_CAPTURE(cudaStreamWaitEvent(stream, earlier));
  DURING_CAPTURE(cudaEventQuery(earlier));
  DURING_CAPTURE(cudaEventSynchronize(earlier));
  DURING_CAPTURE(cudaEventQuery(captured));
  DURING_CAPTURE(cudaEventSynchronize(captured));
  DURING_CAPTURE(cudaEventElapsedTime(&ms, earlier, earlier));
  DURING_CAPTURE(cudaEventElapsedTime(&ms, earlier, captured));
  DURING_CAPTURE(cudaFreeAsync(spare, other));
  DURING_CAPTURE(cudaFreeHost(nullptr));
  DURING_CAPTURE(cudaHostUnregister(registered));
  DURING_CAPTURE(cudaDeviceSetLimit(cudaLimitStackSize, 1024));
  DURING_CAPTURE(cudaStreamSynchronize(nullptr));

  printf("In a stream that does not wait for the default stream\n");
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  DURING_CAPTURE(cudaMemset(spare, 0, 4));
  DURING_CAPTURE(cudaMemcpy(pageable, spare, 4, cudaMemcpyDeviceToHost));
  DURING_CAPTURE(cudaMemcpyAsync(pageable, spare, 4, cudaMemcpyDeviceToHost, other));
  DURING_CAPTURE(cudaStreamSynchronize(nullptr));
  DURING_CAPTURE(cudaDeviceSynchronize());
  return cudaDeviceSynchronize();
}
