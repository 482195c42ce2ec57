#include "runtime/library.hpp"

#include "checks/bulk_access.hpp"
#include "checks/settings.hpp"
#include "runtime/context.hpp"

namespace cpu_device {
namespace {

std::string describe(const Operation& operation, bool writes) {
  Touch touch{};
  touch.operation = operation.id;
  return operation.describe(touch, writes);
}

// Calls `visit(bytes, address, offset in the packed array, size)` for each contiguous piece.
template <class Visit>
void for_each_piece(const Operation& operation, const Strided& elements, bool writes, Visit visit) {
  if (elements.count && !allocation_near(elements.start))
    throw Fault("host pointer in a library call",
                describe(operation, writes) + " an address that no CUDA allocation holds");
  const size_t total = elements.count * elements.size,
               piece = elements.stride == 1 ? total : elements.size;
  for (size_t done = 0; done < total; done += piece) {
    const u64 address = address_of(elements.start) + done * elements.stride;
    visit(access_range(operation, address, piece, writes), address, done, piece);
  }
}

}  // namespace

void LibraryMemory::read(const Strided& from, void* to) const {
  for_each_piece(operation_, from, false, [&](Bytes bytes, u64 address, size_t done, size_t size) {
    const u8* gap =
        bytes.marks ? static_cast<u8*>(std::memchr(bytes.marks, unwritten, size)) : nullptr;
    if (gap && settings().uninitialized)
      throw Fault(
          "use of uninitialized memory",
          text(describe(operation_, false), ' ',
               AddressSpace::instance().nearest(address)->locate(address + (gap - bytes.marks))));
    std::memcpy(static_cast<u8*>(to) + done, bytes.data, size);
  });
}

void LibraryMemory::write(const Strided& to, const void* from) const {
  for_each_piece(operation_, to, true, [&](Bytes bytes, u64, size_t done, size_t size) {
    std::memcpy(bytes.data, static_cast<const u8*>(from) + done, size);
    if (bytes.marks) std::memset(bytes.marks, written, size);
  });
}

void LibraryMemory::spoil(const Strided& elements) const {
  for_each_piece(operation_, elements, true, [&](Bytes bytes, u64, size_t, size_t size) {
    std::memset(bytes.data, garbage, size);
    if (bytes.marks) std::memset(bytes.marks, unwritten, size);
  });
}

cudaError_t submit_library_call(cudaStream_t handle, const char* name, bool waits,
                                std::function<void(const LibraryMemory&)> work) {
  return api([&] {
    Stream& stream = stream_of(handle);
    if (waits && stream.capture) stream.capture->invalidated = true;
    queue().submit(stream,
                   {name, [work](const Operation& operation) { work(LibraryMemory(operation)); }});
    if (waits) queue().wait_for(stream.clock);
  });
}

}  // namespace cpu_device
