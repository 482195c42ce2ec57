#include "checks/ordering.hpp"

#include <algorithm>

namespace cpu_device {
namespace {

using Times = std::array<u32, 32>;

// What `members` know together at time `now`.
template <class RowOf>
Times pooled(u32 members, u32 now, RowOf row_of) {
  Times times{};
  for (const u32 member : EachLane{members})
    for (u32 i = 0; i < times.size(); ++i) times[i] = std::max(times[i], row_of(member)[i]);
  for (const u32 member : EachLane{members}) times[member] = now;
  return times;
}

}  // namespace

void BlockOrdering::reset(u32 warps) {
  warps_.resize(warps);
  for (WarpKnowledge& warp : warps_) {
    warp.of_warp = {};
    warp.parted = false;
  }
  released_.assign(size_t{warps} * warp_size, 0);
  now_ = barrier_ = acquired_ = block_released_ = 0;
  any_release_ = false;
}

void BlockOrdering::partial_barrier(u32 arrived, u32 waited) {
  const Times times = pooled(arrived, ++now_, [&](u32 w) -> Times& { return warps_[w].of_warp; });
  for (const u32 warp : EachLane{waited}) warps_[warp].of_warp = times;
}

void BlockOrdering::synchronize_lanes(u32 warp, Lanes lanes, Lanes live) {
  WarpKnowledge& mine = warps_[warp];
  if (lanes == live) {
    mine.of_warp[warp] = ++now_;
    return;
  }
  if (!mine.parted) mine.of_lane = {};
  mine.parted = true;
  const Times times = pooled(lanes, ++now_, [&](u32 lane) -> Times& { return mine.of_lane[lane]; });
  for (const u32 lane : EachLane{lanes}) mine.of_lane[lane] = times;
}

void BlockOrdering::release(u32 warp, Lanes lanes) {
  any_release_ = true;
  block_released_ = barrier_;
  ++now_;
  const WarpKnowledge& mine = warps_[warp];
  const auto raise = [&](u32 other_warp, u32 lane, u32 time) {
    u32& released = released_[other_warp * warp_size + lane];
    released = std::max(released, time);
  };
  for (u32 other = 0; other < warps_.size(); ++other)
    if (mine.of_warp[other] > barrier_)
      for (u32 lane = 0; lane < warp_size; ++lane) raise(other, lane, mine.of_warp[other]);
  for (const u32 lane : EachLane{lanes}) {
    raise(warp, lane, now_);
    for (u32 other = 0; mine.parted && other < warp_size; ++other)
      raise(warp, other, mine.of_lane[lane][other]);
  }
}

void Releases::finish(u32 block) {
  const BlockOrdering& ordering = *running_.extract(block).mapped();
  if (!ordering.any_release()) return;
  std::vector<Stretch>& stretches = finished_[block];
  for (u32 thread = 0; thread < ordering.threads(); ++thread) {
    if (stretches.empty() || stretches.back().time != ordering.released(thread))
      stretches.push_back({0, ordering.released(thread)});
    stretches.back().end_thread = thread + 1;
  }
}

bool Releases::covers(const Touch& earlier) const {
  if (const auto block = running_.find(earlier.block); block != running_.end())
    return earlier.time < block->second->released(earlier.thread);
  const auto block = finished_.find(earlier.block);
  if (block == finished_.end()) return false;
  const u32 thread = earlier.thread;
  return earlier.time <
         std::ranges::upper_bound(block->second, thread, {}, &Stretch::end_thread)->time;
}

}  // namespace cpu_device
