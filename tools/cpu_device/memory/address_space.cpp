#include "memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.hpp"

namespace cpu_device {
namespace {

constexpr u64 reserved_bytes = u64{1} << 42;
constexpr u64 smallest_gap = 1 << 20;
constexpr u64 most_garbage = 16 << 20;  // a larger fill would touch memory that may never be used

u64 pages(u64 bytes) { return round_up(bytes, getpagesize()); }

// The system provides each page when it is first touched.
u8* map(u64 at, u64 bytes, int access) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  void* start = mmap(std::bit_cast<void*>(at), bytes, access, flags, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<u8*>(start);
}

u64 history_bytes(u64 size) { return pages((size / 4 + 2) * sizeof(History)); }

u64 backing_bytes(const Allocation& allocation) {
  const bool on_device = allocation.residence == Residence::device;
  return history_bytes(allocation.size) + (on_device ? 2 * pages(allocation.size) : 0);
}

bool add_backing(Allocation& allocation) {
  u8* backing = map(0, backing_bytes(allocation), PROT_READ | PROT_WRITE);
  if (!backing) return false;
  allocation.history = reinterpret_cast<History*>(backing);
  allocation.data = std::bit_cast<u8*>(allocation.base);
  if (allocation.residence == Residence::device) {
    allocation.marks = backing + history_bytes(allocation.size);
    allocation.data = allocation.marks + pages(allocation.size);
  }
  return true;
}

}  // namespace

std::string Allocation::describe() const {
  if (is_variable) return text("the variable ", origin, " (", size, " bytes)");
  return text("allocation ", number, " (", size, " bytes from ", origin, ')');
}

std::string Allocation::locate(u64 address) const {
  if (address < base) return text(base - address, " bytes before the start of ", describe());
  return text("offset ", address - base, " of ", describe());
}

AddressSpace& AddressSpace::instance() {
  static auto& space = *new AddressSpace;  // outlives the program's own static objects
  return space;
}

AddressSpace::AddressSpace() : start_(std::bit_cast<u64>(map(0, reserved_bytes, PROT_NONE))) {
  if (!start_) throw Unsupported("a limit on address space (ulimit -v) below 4 TiB");
  next_ = start_;
}

Allocation* AddressSpace::allocate(u64 size, Residence residence, int device, std::string origin) {
  const std::unique_lock lock(mutex_);
  const u64 host_bytes = u64(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  if (size > (residence == Residence::device ? device_bytes - in_use_[device] : host_bytes))
    return nullptr;
  const u64 gap = std::max(pages(size), smallest_gap), end = next_ + pages(size) + 2 * gap;
  if (end > start_ + reserved_bytes) return nullptr;

  Allocation fresh;
  fresh.base = next_ + gap;
  fresh.size = size;
  fresh.residence = residence;
  fresh.device = device;
  fresh.origin = std::move(origin);
  if (residence != Residence::device && !map(fresh.base, pages(size), PROT_READ | PROT_WRITE))
    return nullptr;
  if (!add_backing(fresh)) return nullptr;
  if (residence == Residence::device) {
    std::memset(fresh.data, garbage, std::min(size, most_garbage));
    in_use_[device] += size;
  }
  fresh.number = ++count_;
  next_ = end;
  return &(by_end_[end] = std::move(fresh));
}

Allocation* AddressSpace::allocate_in_heap(u64 size, int device) {
  Heap& heap = heaps_[device];
  heap.fixed = true;
  if (size > heap.limit - heap.in_use) return nullptr;
  Allocation* made = allocate(size, Residence::device, device, "malloc");
  if (!made) return nullptr;
  made->in_heap = true;
  heap.in_use += size;
  return made;
}

Allocation& AddressSpace::allocate_variable(u64 size, Residence residence, int device,
                                            const std::string& name) {
  Allocation* variable = allocate(std::max<u64>(size, 1), residence, device, readable_name(name));
  if (!variable) throw Unsupported(text("the variable ", name, ", which exceeds the memory"));
  --count_;  // numbers count the program's own calls
  variable->is_variable = true;
  std::memset(variable->data, 0, size);
  if (variable->marks) std::memset(variable->marks, written, size);
  return *variable;
}

Allocation& AddressSpace::borrow(u64 base, u64 size, int device) {
  const std::unique_lock lock(mutex_);
  Allocation& allocation = borrowed_[base + size];
  allocation.base = base;
  allocation.size = size;
  allocation.residence = Residence::pinned;
  allocation.device = device;
  allocation.origin = "cudaHostRegister";
  allocation.number = ++count_;
  allocation.borrowed = true;
  if (!add_backing(allocation)) throw std::bad_alloc();
  return allocation;
}

void AddressSpace::release(Allocation& allocation) {
  const std::unique_lock lock(mutex_);
  munmap(allocation.history, backing_bytes(allocation));
  allocation.freed = true;
  if (allocation.borrowed) {
    borrowed_.erase(allocation.base + allocation.size);
  } else if (allocation.residence == Residence::device) {
    in_use_[allocation.device] -= allocation.size;
    if (allocation.in_heap) heaps_[allocation.device].in_use -= allocation.size;
  } else {
    map(allocation.base, pages(allocation.size), PROT_NONE);
  }
}

void AddressSpace::release_all(int device) {
  for (auto& [end, allocation] : by_end_)
    if (allocation.device == device && !allocation.freed && !allocation.is_variable)
      release(allocation);
  for (auto next = borrowed_.begin(); next != borrowed_.end();)
    if (Allocation& allocation = (next++)->second; allocation.device == device) release(allocation);
  heaps_[device] = {};
}

Allocation* AddressSpace::nearest(u64 address) {
  const std::shared_lock lock(mutex_);
  if (address >= start_ && address < next_) return &by_end_.upper_bound(address)->second;
  const auto found = borrowed_.upper_bound(address);
  return found != borrowed_.end() && found->second.base <= address ? &found->second : nullptr;
}

}  // namespace cpu_device
