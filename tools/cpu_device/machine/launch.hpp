// A kernel, and one launch of it.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "checks/operations.hpp"
#include "checks/ordering.hpp"
#include "program/instruction.hpp"

namespace cpu_device {

constexpr u32 multiprocessors = 4;

struct Extent {
  std::array<u32, 3> size{1, 1, 1};

  u64 count() const { return u64{size[0]} * size[1] * size[2]; }
  u32 coordinate(u64 index, u64 axis) const {
    return axis == 0   ? index % size[0]
           : axis == 1 ? index / size[0] % size[1]
                       : index / size[0] / size[1];
  }
  std::string describe(u64 index) const {
    return text('(', coordinate(index, 0), ',', coordinate(index, 1), ',', coordinate(index, 2),
                ')');
  }
};

struct SharedVariable {
  std::string name;
  u32 offset;  // in the block's memory
  u32 size;
};

// An entry function, with what all the functions that it can reach need.
struct Kernel {
  std::string name;
  const Function* entry = nullptr;
  std::map<u64, const Function*> by_address;  // for indirect calls
  std::map<u32, SharedVariable> shared;       // by slot
  u32 static_shared_bytes = 0;                // as a GPU would count them
  u32 dynamic_shared_offset = 0;
  u64 max_threads = 0;  // from __launch_bounds__, or 0
  Traits traits;
};

struct Launch {
  const Kernel* kernel = nullptr;
  Extent grid;
  Extent block;
  u32 dynamic_shared_bytes = 0;
  std::vector<u8> parameters;
  int device = 0;
  u32 reachable_devices = 1;  // a mask: its own, and the peers that it has enabled
  u32 resident_blocks = 1;    // how many fit on the device at once
  u64 grid_workspace = 0;     // for grid.sync(), in a cooperative launch
};

// What the blocks of a running launch share.
struct Grid {
  const Launch& launch;
  const Operation& operation;
  std::string& printed;
  bool parallel = false;
  u32 frees = 0;  // by the kernel itself
  Releases releases{};
};

}  // namespace cpu_device
