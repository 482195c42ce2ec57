/// @file
/// Owners for streams and events.
#pragma once

#include <memory>

#include "cuda_check.cuh"

namespace lc {

/// Owns a stream on the current device. Move-only. Queued work outlives it and still finishes.
class Stream {
 public:
  /// Creates a stream. With `cudaStreamNonBlocking` it does not wait for the default stream,
  /// nor the default stream for it.
  explicit Stream(unsigned flags = cudaStreamDefault) {
    cudaStream_t stream = nullptr;
    CUDA_CHECK(cudaStreamCreateWithFlags(&stream, flags));
    stream_.reset(stream);
  }

  /// The handle, for launches and any CUDA call.
  operator cudaStream_t() const { return stream_.get(); }
  /// Blocks the host until everything queued so far has finished.
  void synchronize() const { CUDA_CHECK(cudaStreamSynchronize(*this)); }
  /// Makes work queued from now on wait for the last record of `event`. The host does not wait.
  void wait(cudaEvent_t event) const { CUDA_CHECK(cudaStreamWaitEvent(*this, event)); }

 private:
  struct Destroy {
    void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
  };
  std::unique_ptr<CUstream_st, Destroy> stream_;
};

/// Owns an event: a marker in a stream that can be waited for and timed. Move-only.
class Event {
 public:
  /// Creates an event. `cudaEventDisableTiming` makes a cheaper one that only orders work.
  explicit Event(unsigned flags = cudaEventDefault) {
    cudaEvent_t event = nullptr;
    CUDA_CHECK(cudaEventCreateWithFlags(&event, flags));
    event_.reset(event);
  }

  /// The handle, for any CUDA call.
  operator cudaEvent_t() const { return event_.get(); }
  /// Places the marker after everything queued on `stream` so far.
  void record(cudaStream_t stream = nullptr) const { CUDA_CHECK(cudaEventRecord(*this, stream)); }
  /// Blocks the host until the GPU reaches the marker.
  void synchronize() const { CUDA_CHECK(cudaEventSynchronize(*this)); }
  /// Waits for this event, then returns the milliseconds from `start` to it.
  float ms_since(cudaEvent_t start) const {
    synchronize();
    float ms = 0;
    CUDA_CHECK(cudaEventElapsedTime(&ms, start, *this));
    return ms;
  }

 private:
  struct Destroy {
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  };
  std::unique_ptr<CUevent_st, Destroy> event_;
};

}  // namespace lc
