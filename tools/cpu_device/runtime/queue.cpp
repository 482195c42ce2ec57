#include "runtime/queue.hpp"

#include "checks/settings.hpp"

namespace cpu_device {

Stream& Queue::create(int device, unsigned flags, std::string name) {
  Stream& stream = streams_.emplace_back();
  stream.index = streams_.size() - 1;
  stream.device = device;
  stream.flags = flags;
  stream.name = std::move(name);
  return stream;
}

Stream& Queue::default_stream(int device) {
  for (Stream& stream : streams_)
    if (stream.is_default && stream.device == device) return stream;
  const std::string owner = settings().devices > 1 ? text(" of device ", device) : "";
  Stream& stream = create(device, cudaStreamDefault, "the default stream" + owner);
  stream.is_default = true;
  return stream;
}

Stream* Queue::find(const void* handle) {
  for (Stream& stream : streams_)
    if (&stream == handle && !stream.destroyed) return &stream;
  return nullptr;
}

Clock Queue::position(Stream& stream) {
  Clock clock = stream.clock;
  clock.merge(host_);
  for (Stream& other : streams_) {
    if (!stream.waits_for(other)) continue;
    if (other.capture) other.capture->spoil(cudaErrorStreamCaptureImplicit);
    clock.merge(other.clock);
  }
  return clock;
}

void Queue::submit(Stream& stream, Work work) {
  if (stream.capture) {
    require(!stream.capture->invalidated, cudaErrorStreamCaptureInvalidated);
    stream.capture->nodes.push_back({std::move(work), stream.capture_tail});
    stream.capture_tail = {static_cast<u32>(stream.capture->nodes.size() - 1)};
    return;
  }
  stream.clock = position(stream);
  stream.clock.set(stream.index, stream.clock[stream.index] + 1);
  records_.push_back({stream.index, stream.clock[stream.index], work.name, stream.name.c_str()});
  stream.pending.push_back({static_cast<u32>(records_.size() - 1), stream.clock, std::move(work)});
}

// Work queued later comes after this wait, so only what exists now can be unordered with it.
bool Queue::is_concurrent(const Stream& stream, const Clock& clock) const {
  return settings().streams && std::ranges::any_of(streams_, [&](const Stream& other) {
           return executed_[other.index] > clock[other.index] ||
                  (!other.pending.empty() &&
                   other.pending.front().clock[stream.index] < clock[stream.index]);
         });
}

void Queue::wait_for(const Clock& clock) {
  for (;;) {
    Stream* oldest = nullptr;
    for (Stream& stream : streams_)
      if (executed_[stream.index] < clock[stream.index] &&
          (!oldest || stream.pending.front().id < oldest->pending.front().id))
        oldest = &stream;
    if (!oldest) break;
    const Stream::Pending next = std::move(oldest->pending.front());
    oldest->pending.pop_front();
    executed_.set(oldest->index, next.clock[oldest->index]);
    try {
      if (!sticky_error)
        next.work.run({next.id, &next.clock, &records_, is_concurrent(*oldest, next.clock)});
    } catch (const Trap& trap) {
      sticky_error = trap.from_assert ? cudaErrorAssert : cudaErrorLaunchFailure;
    }
  }
  host_.merge(clock);
  require(!sticky_error, sticky_error);
}

void Queue::wait_for_device(int device) {
  Clock all;
  for (const Stream& stream : streams_)
    if (device < 0 || stream.device == device) all.merge(stream.clock);
  wait_for(all);
}

void Queue::spoil_captures(const std::function<bool(const Stream&)>& conflicts) {
  bool spoiled = false;
  for (const Stream& stream : streams_)
    if (stream.capture && conflicts(stream)) spoiled = stream.capture->invalidated = true;
  require(!spoiled, cudaErrorStreamCaptureUnsupported);
}

void Queue::forbid_during_capture() {
  spoil_captures([](const Stream& stream) {
    const Capture& capture = *stream.capture;
    return capture.thread == std::this_thread::get_id()
               ? capture.mode != cudaStreamCaptureModeRelaxed
               : capture.mode == cudaStreamCaptureModeGlobal;
  });
}

void Queue::forbid_captures_on(int device) {
  spoil_captures([&](const Stream& stream) { return stream.device == device; });
}

}  // namespace cpu_device
