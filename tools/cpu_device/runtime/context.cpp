#include "runtime/context.hpp"

#include "checks/settings.hpp"
#include "checks/traffic.hpp"

namespace cpu_device {
namespace {

// Work that nobody waited for still gets checked. As on a GPU, what it prints is lost.
void finish() {
  context().exiting = true;
  api([] { queue().wait_for_device(-1); });
  if (!settings().profile.empty()) write_traffic(settings().profile);
}

[[gnu::constructor]] void start() {
  watch_host_accesses();
  std::atexit(finish);
}

}  // namespace

Context& context() {
  static auto& instance = *new Context;  // outlives the program's own static objects
  return instance;
}

int device_count() { return std::min(settings().devices, AddressSpace::most_devices); }

void require_device(int device) {
  require(device >= 0 && device < device_count(), cudaErrorInvalidDevice);
}

Stream& stream_of(cudaStream_t handle) {
  if (!handle || handle == cudaStreamLegacy) return queue().default_stream(current_device);
  if (handle == cudaStreamPerThread) {
    thread_local std::array<Stream*, AddressSpace::most_devices> own{};
    Stream*& stream = own[current_device];
    if (!stream) stream = &queue().create(current_device, cudaStreamDefault, "a per-thread stream");
    return *stream;
  }
  Stream* stream = queue().find(handle);
  require(stream, cudaErrorInvalidResourceHandle);
  return *stream;
}

}  // namespace cpu_device
