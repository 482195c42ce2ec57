// Streams, events and host functions.
#include <chrono>
#include <utility>

#include "runtime/context.hpp"

using namespace cpu_device;

namespace {

using Time = std::chrono::steady_clock::time_point;
constexpr int highest_priority = -5;

struct Event {
  unsigned flags = 0;
  int device = 0;
  bool polled = false;
  Clock clock{};
  std::shared_ptr<Time> time{};  // null until it is recorded
  std::weak_ptr<Capture> capture{};
  std::set<u32> capture_tail{};
};
using Events = Handles<cudaEvent_t, Event, cudaErrorInvalidResourceHandle>;

Stream& outside_capture(cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  if (stream.capture) stream.capture->invalidated = true;
  require(!stream.capture, cudaErrorStreamCaptureUnsupported);
  return stream;
}

// The first look finds the work unfinished, as it well might on a GPU. The next one runs it.
void poll(const Clock& clock, bool& polled) {
  require(queue().has_reached(clock) || std::exchange(polled, true), cudaErrorNotReady);
  polled = false;
  queue().wait_for(clock);
}

template <class Call>
cudaError_t submit_host_call(cudaStream_t stream, Call call) {
  return api([&] {
    queue().submit(stream_of(stream), {"a host function", [=](const Operation&) {
                                         if (!context().exiting)
                                           call();  // its data may be gone by then
                                       }});
  });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* handle, unsigned flags, int priority) {
  return api([&] {
    require(handle && flags <= cudaStreamNonBlocking);
    Stream& stream =
        queue().create(current_device, flags, text("stream ", ++context().streams_created));
    stream.priority = std::clamp(priority, highest_priority, 0);
    *handle = reinterpret_cast<cudaStream_t>(&stream);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return cudaStreamCreateWithPriority(handle, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t* handle) {
  return cudaStreamCreateWithFlags(handle, cudaStreamDefault);
}
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&] { out(flags) = stream_of(stream).flags; });
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return api([&] { out(priority) = stream_of(stream).priority; });
}
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return api([&] { out(device) = stream_of(stream).device; });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api([&] {
    if (least) *least = 0;
    if (greatest) *greatest = highest_priority;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return api([&] {
    require(queue().find(handle), cudaErrorInvalidResourceHandle);
    stream_of(handle).destroyed = true;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&] { queue().wait_for(queue().position(outside_capture(stream))); });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return api([&] {
    Stream& stream = outside_capture(handle);
    poll(queue().position(stream), stream.polled);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t awaited, unsigned) {
  return api([&] {
    Stream& stream = stream_of(handle);
    const Event& event = Events::at(awaited);
    const auto capture = event.capture.lock();
    if (!capture) {
      require(!stream.capture || !event.time, cudaErrorStreamCaptureIsolation);
      return stream.clock.merge(event.clock);
    }
    require(!stream.is_default, cudaErrorStreamCaptureImplicit);
    require(!stream.capture || stream.capture == capture, cudaErrorStreamCaptureMerge);
    stream.capture = capture;
    stream.capture_tail.insert(event.capture_tail.begin(), event.capture_tail.end());
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return submit_host_call(stream, [=] { function(data); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned) {
  return submit_host_call(stream, [=] { function(stream, cudaSuccess, data); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api([&] { out(event) = Events::add({flags, current_device}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&] { Events::remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream_handle) {
  return api([&] {
    Event& event = Events::at(handle);
    Stream& stream = stream_of(stream_handle);
    require(stream.device == event.device, cudaErrorInvalidResourceHandle);
    event = {event.flags, event.device, false, {}, {}, stream.capture, stream.capture_tail};
    if (stream.capture) return;
    event.time = std::make_shared<Time>();
    queue().submit(stream, {"cudaEventRecord",
                            [time = event.time](const Operation&) { *time = Time::clock::now(); }});
    event.clock = stream.clock;
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags != cudaEventRecordDefault) stop(Unsupported("external event nodes"));
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&] {
    require(Events::at(event).capture.expired(), cudaErrorCapturedEvent);
    queue().wait_for(Events::at(event).clock);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api([&] { poll(Events::at(event).clock, Events::at(event).polled); });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return api([&] {
    const Event &first = Events::at(start), &last = Events::at(end);
    require(first.time && last.time && first.device == last.device &&
                !((first.flags | last.flags) & cudaEventDisableTiming),
            cudaErrorInvalidResourceHandle);
    require(queue().has_reached(first.clock) && queue().has_reached(last.clock), cudaErrorNotReady);
    out(ms) = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
  });
}

}  // extern "C"
