// Every allocation of every device.
//
// Addresses come from one reserved range that the host cannot touch, and are never used twice. So
// a host access to device memory traps, and a stale pointer still names what it once pointed at.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "memory/region.hpp"

namespace cpu_device {

enum class Residence : u8 { device, managed, pinned };

struct Allocation : Region {
  Residence residence = Residence::device;
  int device = 0;
  std::string origin;  // the call that made it, or the variable's name
  u32 number = 0;
  bool freed = false;
  bool is_variable = false;
  bool borrowed = false;  // the program's own memory, from cudaHostRegister
  bool in_heap = false;   // from malloc in a kernel

  std::string describe() const;
  // "offset 16 of allocation ...", or how far outside it the address lies.
  std::string locate(u64 address) const;
};

// What malloc in a kernel draws on.
struct Heap {
  u64 limit = 8 << 20;
  u64 in_use = 0;
  bool fixed = false;  // the limit, by the first malloc
};

class AddressSpace {
 public:
  static constexpr u64 device_bytes = u64{4} << 30;
  static constexpr int most_devices = 16;

  // The one of this process.
  static AddressSpace& instance();

  // Null if the device, or the host, has too little left.
  Allocation* allocate(u64 size, Residence residence, int device, std::string origin);
  // Null if the heap has too little left. Kernels that call malloc run on one core.
  Allocation* allocate_in_heap(u64 size, int device);
  Allocation& allocate_variable(u64 size, Residence residence, int device, const std::string& name);
  Allocation& borrow(u64 base, u64 size, int device);
  void release(Allocation& allocation);
  // All that was allocated while `device` was current, but not its variables. Its heap starts afresh.
  void release_all(int device);

  // The allocation that `address` lies in or strayed from, freed or not. Null for a host address.
  Allocation* nearest(u64 address);
  u64 bytes_in_use(int device) const { return in_use_[device]; }
  Heap& heap(int device) { return heaps_[device]; }

 private:
  AddressSpace();

  std::shared_mutex mutex_;           // kernels call malloc
  std::map<u64, Allocation> by_end_;  // by where the empty stretch after each one ends
  std::map<u64, Allocation> borrowed_;
  u64 start_ = 0;
  u64 next_ = 0;
  u64 in_use_[most_devices] = {};
  Heap heaps_[most_devices];
  u32 count_ = 0;
};

}  // namespace cpu_device
