#include "machine/meetings.hpp"

#include <utility>

namespace cpu_device {
namespace {

Lanes lanes_in(const Warp& warp, Group::State state) {
  Lanes lanes = 0;
  for (const Group& group : warp.parked) lanes |= group.state == state ? group.lanes : 0;
  return lanes;
}

// The largest part of `lanes` that needs nobody else.
Lanes self_sufficient(const Warp& warp, Lanes lanes) {
  for (Lanes before = 0; std::exchange(before, lanes) != lanes;)
    for (const u32 lane : EachLane{lanes})
      if (warp.partners[lane] & warp.live & ~lanes) lanes &= ~lane_bit(lane);
  return lanes;
}

void order_memory(Warp& warp, Lanes lanes) {
  while (lanes) {
    const Lanes together = warp.partners[first_lane(lanes)] & warp.live;
    warp.block->ordering.synchronize_lanes(warp.index, together, warp.live);
    lanes &= ~together;
  }
}

// Lets `lanes` of the groups in `state` finish the instruction that they wait in, and go on.
template <class Finish>
void release(Warp& warp, Group::State state, Lanes lanes, Finish finish) {
  for (Group& group : std::exchange(warp.parked, {})) {
    if (const Lanes going = group.state == state ? group.lanes & lanes : 0) {
      warp.resume({going, group.frame, group.next});
      warp.active = going;
      finish(group.next - 1);
      warp.park(warp.current);
      group.lanes &= ~going;
    }
    if (group.lanes) warp.park(std::move(group));
  }
}

bool end_meetings(Warp& warp) {
  const Lanes lanes = self_sufficient(warp, lanes_in(warp, Group::meeting));
  if (!lanes) return false;
  order_memory(warp, lanes);
  release(warp, Group::meeting, lanes, [&](const Instruction* i) { i->inner(warp, *i); });
  return true;
}

bool end_convergence(Warp& warp) {
  if (warp.parked.size() != 1 || warp.parked[0].state != Group::converging) return false;
  release(warp, Group::converging, all_lanes, [&](const Instruction* i) { converge(warp, *i); });
  return true;
}

const Register& input(const Group& group, size_t index) {
  const Slot slot = group.next[-1].in[index];
  return slot >= 0 ? group.frame->registers[slot] : group.frame->function->constants[~slot];
}

// A warp arrives as a whole, once all its lanes wait at barriers of one number.
bool arrive(Warp& warp) {
  if (warp.arrived || !warp.live || lanes_in(warp, Group::at_barrier) != warp.live) return false;
  const auto value = [](const Group& g, size_t n) { return input(g, n).low[first_lane(g.lanes)]; };
  const Group& first = warp.parked[0];
  for (const Group& group : warp.parked)
    if (value(group, 0) != value(first, 0)) return false;
  Block::Barrier& barrier = warp.block->barriers[value(first, 0) % warp.block->barriers.size()];
  barrier.arrived |= lane_bit(warp.index);
  barrier.expected_warps = round_up(value(first, 1), warp_size) / warp_size;
  if (first.next[-1].mode == barrier_arrives) {
    wake(warp, Group::at_barrier);
    return true;
  }
  barrier.waiting |= lane_bit(warp.index);
  warp.arrived = true;
  return false;
}

bool end_barrier(Block& block, Block::Barrier& barrier) {
  u32 live = 0;
  for (const Warp& warp : block.warps) live |= warp.live ? lane_bit(warp.index) : 0;
  const bool whole = (live & ~barrier.waiting) == 0;
  const bool counted = barrier.expected_warps && barrier.expected_warps != block.warps.size();
  if (counted ? u32(std::popcount(barrier.arrived)) < barrier.expected_warps
              : live & ~barrier.arrived)
    return false;
  if (whole) {
    block.ordering.whole_barrier();
  } else {
    block.ordering.partial_barrier(barrier.arrived, barrier.waiting);
  }

  u32 threads = 0, yes = 0;
  for (const u32 index : EachLane{barrier.waiting}) {
    for (const Group& group : block.warps[index].parked) {
      if (group.next[-1].mode < barrier_counts) continue;
      const Lanes flip = group.next[-1].negates ? all_lanes : 0;
      threads += std::popcount(group.lanes);
      yes += std::popcount((input(group, 2).true_lanes() ^ flip) & group.lanes);
    }
  }
  for (const u32 index : EachLane{std::exchange(barrier, {}).waiting}) {
    Warp& warp = block.warps[index];
    warp.arrived = false;
    release(warp, Group::at_barrier, all_lanes, [&](const Instruction* i) {
      if (i->out.empty()) return;
      const u32 answer = i->mode == barrier_counts ? yes
                         : i->mode == barrier_all  ? yes == threads
                                                   : yes != 0;
      for (const u32 lane : EachLane{warp.active}) warp.output(i->out[0]).low[lane] = answer;
      warp.set_taint(i->out[0], {});
    });
  }
  return true;
}

}  // namespace

void meet(Warp& warp, const Instruction& instruction) {
  const Register &values = warp[instruction.in[0]], &masks = warp[instruction.in.back()];
  Lanes wanted = 0;
  for (const u32 lane : EachLane{warp.active}) {
    warp.posted.set(lane, values.get<u64>(lane));
    wanted |= warp.partners[lane] = masks.low[lane] | lane_bit(lane);
  }
  warp.posted_taint.assign(warp.active, warp.taint(instruction.in[0]));
  if (wanted & warp.live & ~warp.active)
    return warp.park({warp.active, warp.current.frame, warp.current.next, Group::meeting});
  order_memory(warp, warp.active);
  instruction.inner(warp, instruction);
}

void converge(Warp& warp, const Instruction& instruction) {
  if (warp.active != warp.live)
    return warp.park({warp.active, warp.current.frame, warp.current.next, Group::converging});
  if (warp.live != all_lanes)
    throw Fault(instruction.text + " needs all 32 lanes of the warp",
                warp.describe(instruction, first_lane(warp.active)));
  warp.block->ordering.synchronize_lanes(warp.index, all_lanes, all_lanes);
  instruction.inner(warp, instruction);
  warp.block->ordering.synchronize_lanes(warp.index, all_lanes, all_lanes);
}

void wake(Warp& warp, Group::State state) {
  if (lanes_in(warp, state)) release(warp, state, all_lanes, [](const Instruction*) {});
}

bool settle(Warp& warp) {
  if (end_meetings(warp) || end_convergence(warp)) return true;
  bool ended = arrive(warp);
  for (Block::Barrier& barrier : warp.block->barriers)
    if (barrier.arrived) ended |= end_barrier(*warp.block, barrier);
  return ended;
}

}  // namespace cpu_device
