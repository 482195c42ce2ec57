// Which accesses within a launch come before which.
//
// A block has one clock, which ticks at each barrier, warp synchronisation and fence. An access at
// time t is ordered before a thread that has since learnt of a time above t from its author.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "memory/region.hpp"

namespace cpu_device {

class BlockOrdering {
 public:
  void reset(u32 warps);
  u32 now() const { return now_; }

  void whole_barrier() { barrier_ = ++now_; }
  // Masks of warps: those that arrived at a named barrier, and those among them that waited.
  void partial_barrier(u32 arrived, u32 waited);
  void synchronize_lanes(u32 warp, Lanes lanes, Lanes live);
  void release(u32 warp, Lanes lanes);
  void acquire() { acquired_ = ++now_; }

  // `earlier` is by this block. Through shared memory, a fence counts only if a thread has since
  // looked for a signal, so that a fence in place of a barrier is still a race.
  bool orders(const Touch& earlier, u32 thread, bool shared) const {
    if (earlier.time < barrier_ || earlier.thread == thread) return true;
    if (earlier.time < known(thread, earlier.thread)) return true;
    return any_release_ && earlier.time < released(earlier.thread) &&
           (!shared || earlier.time < acquired_);
  }

  bool any_release() const { return any_release_; }
  // The time below which a thread's accesses are covered by a fence.
  u32 released(u32 thread) const { return std::max(block_released_, released_[thread]); }
  u32 threads() const { return released_.size(); }

 private:
  struct WarpKnowledge {
    std::array<u32, 32> of_warp;  // what all its lanes know
    bool parted;                  // whether `of_lane` is in use
    std::array<std::array<u32, warp_size>, warp_size> of_lane;
  };

  u32 known(u32 thread, u32 other) const {
    const WarpKnowledge& mine = warps_[thread / warp_size];
    const u32 time = mine.of_warp[other / warp_size];
    if (!mine.parted || thread / warp_size != other / warp_size) return time;
    return std::max(time, mine.of_lane[thread % warp_size][other % warp_size]);
  }

  std::vector<WarpKnowledge> warps_;
  std::vector<u32> released_;
  u32 now_ = 0, barrier_ = 0, acquired_ = 0, block_released_ = 0;
  bool any_release_ = false;
};

// What other blocks have fenced. Only kernels with fences use it, and those run on one core.
class Releases {
 public:
  void begin(u32 block, const BlockOrdering& ordering) { running_[block] = &ordering; }
  void finish(u32 block);
  bool covers(const Touch& earlier) const;

 private:
  struct Stretch {
    u32 end_thread;
    u32 time;
  };
  std::unordered_map<u32, const BlockOrdering*> running_;
  std::unordered_map<u32, std::vector<Stretch>> finished_;
};

}  // namespace cpu_device
