// The life of a graph: capture, instantiation, update and destruction.
#include <thread>

#include "show.cuh"

__global__ void add(int* x, int amount) { *x += amount; }
cudaStream_t stream;
int* x;

template <class Work>
cudaGraph_t graph_of(Work work) {
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  work();
  cudaStreamEndCapture(stream, &graph);
  return graph;
}

void capture_status() {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureMode(7)));
  SHOW(cudaStreamIsCapturing(stream, &status));
  SHOW(status);
  SHOW(cudaStreamIsCapturing(stream, nullptr));
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamIsCapturing(nullptr, &status));
  SHOW(cudaStreamIsCapturing(stream, &status));
  SHOW(status);
  SHOW(cudaStreamQuery(stream));
  SHOW(cudaStreamIsCapturing(stream, &status));
  SHOW(status);
  SHOW(cudaMemsetAsync(x, 0, 4, stream));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamEndCapture(stream, &graph));
}

void ending_in_another_thread(cudaStreamCaptureMode mode) {
  cudaStream_t own;
  cudaGraph_t graph;
  cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), cudaStreamBeginCapture(own, mode);
  std::thread([&] { SHOW(cudaStreamEndCapture(own, &graph)); }).join();
  SHOW(cudaStreamEndCapture(own, &graph));
}

void updates() {
  const cudaGraph_t empty = graph_of([] {});
  const cudaGraph_t one = graph_of([] { add<<<1, 1, 0, stream>>>(x, 1); });
  const cudaGraph_t ten = graph_of([] { add<<<1, 1, 0, stream>>>(x, 10); });
  const cudaGraph_t fill = graph_of([] { cudaMemsetAsync(x, 0, 4, stream); });
  cudaGraphExec_t replay;
  cudaGraphExecUpdateResultInfo info;
  size_t count = 9;
  SHOW(cudaGraphGetNodes(empty, nullptr, &count));
  SHOW(count);
  SHOW(cudaGraphGetNodes(one, nullptr, &count));
  SHOW(count);
  SHOW(cudaGraphGetNodes(one, nullptr, nullptr));
  SHOW(cudaGraphInstantiateWithFlags(&replay, empty, 0));
  SHOW(cudaGraphLaunch(replay, stream));
  SHOW(cudaGraphInstantiateWithFlags(&replay, nullptr, 0));
  SHOW(cudaGraphInstantiateWithFlags(&replay, one, 1 << 20));
  SHOW(cudaGraphInstantiateWithFlags(&replay, one, cudaGraphInstantiateFlagUpload));
  SHOW(cudaGraphInstantiateWithFlags(&replay, one, cudaGraphInstantiateFlagAutoFreeOnLaunch));
  SHOW(cudaGraphDestroy(one));
  SHOW(cudaGraphUpload(replay, stream));
  SHOW(cudaGraphLaunch(replay, stream));
  SHOW(cudaGraphExecUpdate(replay, ten, &info));
  SHOW(info.result);
  SHOW(cudaGraphExecUpdate(replay, empty, &info));
  SHOW(info.result);
  SHOW(cudaGraphExecUpdate(replay, fill, &info));
  SHOW(info.result);
  SHOW(cudaGraphLaunch(replay, stream));
  SHOW(cudaGraphExecDestroy(replay));  // its launches still run
  show_array("sum", x, 1);
  SHOW(cudaGraphUpload(nullptr, stream));
  SHOW(cudaGraphDestroy(nullptr));
  SHOW(cudaGraphExecDestroy(nullptr));
}

int main() {
  cudaStreamCreate(&stream), cudaMalloc(&x, 4), cudaMemset(x, 0, 4);
  updates();
  capture_status();
  ending_in_another_thread(cudaStreamCaptureModeRelaxed);
  ending_in_another_thread(cudaStreamCaptureModeGlobal);
  return cudaDeviceSynchronize();
}
