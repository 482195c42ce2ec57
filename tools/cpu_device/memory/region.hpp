// A stretch of memory, and what the checks remember about it.
#pragma once

#include "base/lanes.hpp"
#include "base/sites.hpp"

namespace cpu_device {

// One access to a 4-byte word. All zeros is no access.
struct Touch {
  u32 operation;  // the launch or copy
  u32 block;
  u32 time;  // on the block's clock
  Site site;
  u16 thread : 10;
  u16 bytes : 4;
  u16 atomic : 1;
  u16 repeated : 1;  // unordered threads all wrote this value
};

// The earliest and the latest of the reads that nothing orders stand for all of them.
struct History {
  Touch write;
  Touch first_read;
  Touch last_read;
};
static_assert(sizeof(History) == 48, "with the marks, bookkeeping is 13 times the data");

enum class Space : u8 { global, constant, shared, local, parameter };

// One byte for each byte of data. Memory starts as `unwritten`, so that its marks cost nothing.
enum Mark : u8 { unwritten = 0, written = 1 };

// What fresh memory holds. As a float or an int it is large and negative.
constexpr u8 garbage = 0xcd;

struct Region {
  u64 base = 0;
  u64 size = 0;
  u8* data = nullptr;
  u8* marks = nullptr;         // null where the host can write unseen
  History* history = nullptr;  // null where nothing can race
  u32 lane_stride = 0;         // local memory has a copy for each lane
  Space space = Space::global;

  bool holds(u64 address, u64 bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }
};

}  // namespace cpu_device
