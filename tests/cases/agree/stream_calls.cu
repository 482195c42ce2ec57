// Streams, events and callbacks, with ordinary and bad arguments.
#include "show.cuh"

void note(cudaStream_t, cudaError_t status, void* seen) { *static_cast<int*>(seen) = 100 + status; }

int main() {
  int least, greatest, value = -1;
  unsigned flags = 9;
  cudaStream_t stream, other;
  SHOW(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  SHOW(cudaDeviceGetStreamPriorityRange(nullptr, nullptr));
  SHOW(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1000));
  SHOW(cudaStreamGetPriority(stream, &value));
  SHOW(value == greatest);
  SHOW(cudaStreamCreateWithPriority(&other, cudaStreamDefault, 1000));
  SHOW(cudaStreamGetPriority(other, &value));
  SHOW(value == least);
  SHOW(cudaStreamGetPriority(other, nullptr));
  SHOW(cudaStreamGetFlags(stream, &flags));
  SHOW(flags);
  SHOW(cudaStreamGetFlags(cudaStreamPerThread, &flags));
  SHOW(flags);
  SHOW(cudaStreamGetFlags(stream, nullptr));
  SHOW(cudaStreamGetDevice(nullptr, &value));
  SHOW(value);

  SHOW(cudaStreamAddCallback(stream, note, &value, 1));
  SHOW(cudaStreamAddCallback(stream, nullptr, &value, 0));
  SHOW(cudaStreamAddCallback(stream, note, &value, 0));

  cudaEvent_t event, shared;
  float ms;
  SHOW(cudaEventCreateWithFlags(&shared, cudaEventInterprocess));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventBlockingSync));
  SHOW(cudaEventQuery(event));
  SHOW(cudaEventSynchronize(event));
  SHOW(cudaStreamWaitEvent(other, event, 0));
  SHOW(cudaEventRecordWithFlags(event, stream, 4));
  SHOW(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
  SHOW(cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault));
  SHOW(cudaStreamWaitEvent(other, event, 4));
  SHOW(cudaStreamWaitEvent(other, event, cudaEventWaitExternal));
  SHOW(cudaStreamDestroy(stream));  // its work still runs
  SHOW(cudaEventSynchronize(event));
  SHOW(value);
  SHOW(cudaEventQuery(event));
  SHOW(cudaEventElapsedTime(nullptr, event, event));
  SHOW(cudaEventElapsedTime(&ms, event, event));
  SHOW(ms);
  SHOW(cudaEventQuery(nullptr));
  SHOW(cudaEventSynchronize(nullptr));
  SHOW(cudaStreamDestroy(nullptr));
  return cudaDeviceSynchronize();
}
