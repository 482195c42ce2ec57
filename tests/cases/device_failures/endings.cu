// Each argument is one step of a program whose `main` returns 0.
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__global__ void asserts(int x) { assert(x == 42); }
__global__ void traps() { __trap(); }
__global__ void writes(int* x) { *x = 1; }
__global__ void prints() { printf("from the kernel\n"); }

void take(const std::string& step) {
  static cudaError_t waited;
  if (step == "sound") asserts<<<1, 1>>>(42);
  if (step == "assert") asserts<<<1, 1>>>(0);
  if (step == "trap") traps<<<1, 1>>>();
  if (step == "fault") writes<<<1, 1>>>(nullptr);
  if (step == "print") prints<<<1, 1>>>();
  if (step == "refused") asserts<<<1, 2048>>>(42);
  if (step == "refused_in_thread") std::thread(take, "refused").join();
  if (step == "refused_call") {
    int x = 42;
    void* arguments[] = {&x};
    if (!cudaLaunchKernel((void*)asserts, 1, 2048, arguments)) std::abort();
  }
  if (step == "assert_in_graph") {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    asserts<<<1, 1, 0, stream>>>(0);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph);
    cudaGraphLaunch(ready, stream);
  }
  if (step == "other_error") cudaSetDevice(99);
  if (step == "wait") waited = cudaDeviceSynchronize();
  if (step == "get") cudaGetLastError();
  if (step == "peek") cudaPeekAtLastError();
  if (step == "string") cudaGetErrorString(waited);
  if (step == "name") cudaGetErrorName(waited);
  if (step == "reset") cudaDeviceReset();
  if (step == "exit") std::exit(0);
  if (step == "exit_in_thread") std::thread(std::exit, 0).join();
  if (step == "_exit") _exit(0);
  if (step == "quick_exit") std::quick_exit(0);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) take(argv[i]);
}
