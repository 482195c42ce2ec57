#include "scheduler/interpreter.hpp"

#include <set>
#include <utility>

#include "machine/meetings.hpp"

namespace cpu_device {
namespace {

// Lanes inside a call, and then lanes that lag, go first, so that the others wait where they meet.
bool goes_first(const Group& a, const Group& b) {
  if (a.frame->depth != b.frame->depth) return a.frame->depth > b.frame->depth;
  return a.next->rank < b.next->rank;
}

bool resume_next_group(Warp& warp) {
  auto best = warp.parked.end();
  for (auto group = warp.parked.begin(); group != warp.parked.end(); ++group)
    if (group->state == Group::ready && (best == warp.parked.end() || goes_first(*group, *best)))
      best = group;
  if (best == warp.parked.end()) return false;
  warp.resume(std::move(*best));
  warp.parked.erase(best);
  return true;
}

void pass_on_marks(Warp& warp, const Instruction& i) {
  Taint any, all{all_lanes, 0};
  bool reads_register = false;
  for (const Slot slot : i.in) {
    if (slot < 0) continue;
    reads_register = true;
    any.marked |= warp.taint(slot).marked;
    all = {all.marked & warp.taint(slot).marked, all.computed | warp.taint(slot).computed};
  }
  any.computed = all_lanes;
  for (const Slot slot : i.out)
    warp.set_taint(slot, i.flow == Flow::rearranges && reads_register ? all : any);
}

void run_group(Warp& warp) {
  for (Group& group = warp.current; group.lanes;) {
    const Instruction& i = *group.next++;
    warp.active = group.lanes;
    if (i.guarded) {
      warp.require_written(i, i.guard, "decides a branch");
      warp.active &= warp[i.guard].true_lanes() ^ (i.guard_negated ? all_lanes : 0);
    }
    if (warp.active) {
      if (warp.tainted && i.flow != Flow::custom) pass_on_marks(warp, i);
      i.run(warp, i);
    }
    if (!warp.parked.empty() && group.lanes && group.next->starts_block) warp.park(group);
  }
}

// True if it ran anything.
bool run_warp(Warp& warp) {
  bool ran = warp.current.lanes != 0;
  for (run_group(warp);; ran = true) {
    if (resume_next_group(warp)) {
      run_group(warp);
    } else if (!settle(warp)) {
      return ran;
    }
  }
}

}  // namespace

bool run_turn(Block& block) {
  for (Warp& warp : block.warps) wake(warp, Group::yielded);
  for (bool ran = true; std::exchange(ran, false);)
    for (Warp& warp : block.warps) ran |= warp.live && run_warp(warp);

  bool waits = false;
  for (const Warp& warp : block.warps) {
    for (const Group& group : warp.parked) {
      if (group.state == Group::yielded) return false;
      waits = true;
    }
  }
  if (waits) throw Fault("deadlock: a barrier can never complete", describe_waits(block));
  return true;
}

std::string describe_waits(Block& block) {
  std::string lines;
  std::set<const Instruction*> seen;
  for (Warp& warp : block.warps) {
    for (const Group& group : warp.parked) {
      const bool spins = group.state == Group::yielded;
      const Instruction& at = group.next[spins ? 0 : -1];
      warp.resume(group);
      if (seen.insert(&at).second)
        lines += text(lines.empty() ? "" : "\n  ", warp.describe(at, first_lane(group.lanes)),
                      spins ? " spins" : " waits at " + at.text);
    }
  }
  return lines;
}

}  // namespace cpu_device
