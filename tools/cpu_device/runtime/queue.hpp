// Streams, and the work that waits in them.
//
// Nothing runs until the host waits for it, and then only what it waits for. So a program that
// forgets to synchronise gets a wrong answer every time, and not just now and then.
#pragma once

#include <driver_types.h>

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "checks/operations.hpp"

namespace cpu_device {

// Thrown inside a runtime call to make it return this error.
struct ApiError {
  cudaError_t code;
};

inline void require(bool holds, cudaError_t code = cudaErrorInvalidValue) {
  if (!holds) throw ApiError{code};
}

struct Work {
  enum Kind : u8 { kernel, copy, fill, host_function };  // as a node of a graph

  const char* name;
  std::function<void(const Operation&)> run;
  Kind kind = kernel;
};

struct GraphNode {
  Work work;
  std::set<u32> after;
};

struct Stream;
struct Capture {
  std::vector<GraphNode> nodes;
  Stream* origin;
  cudaStreamCaptureMode mode;
  bool invalidated = false;
  std::thread::id thread = std::this_thread::get_id();  // that began it

  // Fails the call, and with it the capture.
  [[noreturn]] void spoil(cudaError_t code) {
    invalidated = true;
    throw ApiError{code};
  }
};

struct Stream {
  struct Pending {
    u32 id;
    Clock clock;
    Work work;
  };

  u32 index = 0;
  int device = 0;
  std::string name;
  unsigned flags = 0;
  int priority = 0;
  bool is_default = false;
  bool destroyed = false;
  bool polled = false;
  Clock clock;  // what its next operation comes after
  std::deque<Pending> pending;
  std::shared_ptr<Capture> capture;
  std::set<u32> capture_tail;  // the nodes that its next one comes after

  // The default stream and the blocking streams of a device wait for each other.
  bool waits_for(const Stream& other) const {
    return other.device == device && other.is_default != is_default &&
           !((other.flags | flags) & cudaStreamNonBlocking);
  }
};

class Queue {
 public:
  cudaError_t sticky_error = cudaSuccess;

  Stream& create(int device, unsigned flags, std::string name);
  Stream& default_stream(int device);
  // Null unless `handle` is a live stream.
  Stream* find(const void* handle);
  std::deque<Stream>& streams() { return streams_; }

  // Queues the work, or adds it to the graph that the stream is capturing.
  void submit(Stream& stream, Work work);
  // What an operation queued now would come after.
  Clock position(Stream& stream);

  bool has_reached(const Clock& clock) const { return host_.covers(clock); }
  void wait_for(const Clock& clock);
  // -1 is every device.
  void wait_for_device(int device);
  // For calls that a graph would not repeat. They fail, and spoil each capture whose mode forbids
  // them to this thread.
  void forbid_during_capture();
  // For waits for the whole device, which no mode allows.
  void forbid_captures_on(int device);

 private:
  bool is_concurrent(const Stream& stream, const Clock& clock) const;
  void spoil_captures(const std::function<bool(const Stream&)>& conflicts);

  std::deque<Stream> streams_;
  std::deque<OperationRecord> records_{1};  // 0 is no operation
  Clock host_;                              // what the host has waited for
  Clock executed_;
};

}  // namespace cpu_device
