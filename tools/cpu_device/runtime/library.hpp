// What the stand-ins for cuFFT and cuBLAS need from the runtime.
#pragma once

#include <driver_types.h>

#include <cstddef>
#include <functional>

namespace cpu_device {

struct Operation;

// `count` elements of `size` bytes, `stride` elements apart.
struct Strided {
  const void* start;
  size_t size;
  size_t count;
  std::ptrdiff_t stride = 1;
};

// Device memory as a library call sees it, with every check. The host's side is packed.
class LibraryMemory {
 public:
  explicit LibraryMemory(const Operation& operation) : operation_(operation) {}
  void read(const Strided& from, void* to) const;
  void write(const Strided& to, const void* from) const;
  // Leaves the elements as if nothing had written them.
  void spoil(const Strided& elements) const;

 private:
  const Operation& operation_;
};

// With `waits`, returns once the work is done.
cudaError_t submit_library_call(cudaStream_t stream, const char* name, bool waits,
                                std::function<void(const LibraryMemory&)> work);

}  // namespace cpu_device
