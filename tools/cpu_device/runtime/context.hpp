// The runtime's state, and the frame around each of its calls.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <map>
#include <mutex>

#include "memory/address_space.hpp"
#include "runtime/queue.hpp"
#include "runtime/stop.hpp"

namespace cpu_device {

struct Context {
  std::recursive_mutex mutex;
  Queue queue;
  std::array<u32, AddressSpace::most_devices> enabled_peers{};
  u32 streams_created = 0;
  bool exiting = false;
};

Context& context();
inline Queue& queue() { return context().queue; }
inline thread_local int current_device = 0;
inline thread_local cudaError_t last_error = cudaSuccess;

int device_count();
void require_device(int device);
const cudaDeviceProp& properties();
Stream& stream_of(cudaStream_t handle);

inline u64 address_of(const void* pointer) { return std::bit_cast<u64>(pointer); }
inline Allocation* allocation_near(const void* pointer) {
  return AddressSpace::instance().nearest(address_of(pointer));
}

// The target of an output parameter.
template <class T>
T& out(T* pointer) {
  require(pointer);
  return *pointer;
}

// For calls that still work after a kernel has failed.
template <class Body>
cudaError_t query(Body body) noexcept {
  const std::scoped_lock lock(context().mutex);
  try {
    body();
    return cudaSuccess;
  } catch (const ApiError& error) {
    if (error.code != cudaErrorNotReady) last_error = error.code;
    return error.code;
  } catch (const std::exception& error) {
    stop(error);
  }
}

template <class Body>
cudaError_t api(Body body) noexcept {
  return query([&] {
    require(!queue().sticky_error, queue().sticky_error);
    body();
  });
}

// Objects that the program holds by an opaque handle.
template <class Handle, class T, cudaError_t error>
class Handles {
 public:
  static Handle add(T object) {
    const auto handle = std::bit_cast<Handle>(++table().count << 4);
    table().objects.emplace(handle, std::move(object));
    return handle;
  }
  static T& at(Handle handle) {
    require(table().objects.contains(handle), error);
    return table().objects.at(handle);
  }
  static void remove(Handle handle) { require(table().objects.erase(handle), error); }

 private:
  struct Table {
    std::map<Handle, T> objects;
    u64 count = 0;
  };
  static Table& table() {
    static auto& instance = *new Table;
    return instance;
  }
};

}  // namespace cpu_device
