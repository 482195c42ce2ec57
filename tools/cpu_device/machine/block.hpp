// The state of a block: its warps, shared memory and barriers.
#pragma once

#include <array>
#include <vector>

#include "checks/races.hpp"
#include "machine/launch.hpp"
#include "machine/warp.hpp"

namespace cpu_device {

class Block {
 public:
  struct Barrier {
    u32 arrived = 0;  // masks of warps
    u32 waiting = 0;
    u32 expected_warps = 0;  // 0 means all that have not exited
  };

  Grid* grid = nullptr;
  u64 index = 0;
  std::vector<Warp> warps;
  std::array<Barrier, 16> barriers;
  BlockOrdering ordering;
  RaceCheck shared_check;
  RaceCheck global_check;
  std::array<Region, 8> recent_regions;  // saves asking the address space
  u32 regions_seen = 0;
  u32 frees_seen = 0;
  bool progressed = false;  // it did something that a waiting thread could notice
  u64 ticks = 0;            // what clock() reads

  // A block is used again and again, so that its memory is allocated once.
  void start(Grid& running, u64 block_index);
  const Launch& launch() const { return grid->launch; }
  // Empty if the kernel has no variable in that slot.
  Region shared_region(u32 slot);
  std::string describe_thread(u32 thread, u64 block_index) const;

 private:
  std::vector<u8> shared_data_;
  std::vector<u8> shared_marks_;
  std::vector<History> shared_history_;
};

}  // namespace cpu_device
