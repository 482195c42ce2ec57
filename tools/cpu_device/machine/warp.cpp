#include "machine/warp.hpp"

#include "checks/settings.hpp"
#include "machine/block.hpp"
#include "program/addresses.hpp"

namespace cpu_device {

void Warp::start(Block& owner, u32 warp_index) {
  block = &owner;
  index = warp_index;
  const u64 threads = block->launch().block.count() - thread(0);
  live = threads >= warp_size ? all_lanes : lane_bit(threads) - 1;
  parked.clear();
  tainted = arrived = false;
  polls = 0;
  for (auto& pending : copies) pending.clear();
  const Function& entry = *block->launch().kernel->entry;
  prepare(*root_, entry);
  resume({live, root_, entry.code.data()});
}

void Warp::resume(Group group) {
  current = std::move(group);
  registers_ = current.frame->registers.data();
  constants_ = current.frame->function->constants.data();
}

void Warp::park(Group group) {
  current.lanes &= ~group.lanes;
  for (Group& other : parked) {
    if (other.next == group.next && other.frame == group.frame && other.state == group.state) {
      other.lanes |= group.lanes;
      return;
    }
  }
  parked.push_back(std::move(group));
}

std::shared_ptr<Frame> Warp::new_frame(const Function& function, const Instruction& call) {
  auto frame = std::make_shared<Frame>();
  frame->caller = current.frame;
  frame->call = &call;
  frame->depth = current.frame->depth + 1;
  if (local_slot(frame->depth, true) >= slot_count)
    throw Fault("stack overflow",
                text(describe(call, first_lane(active)), " is ", frame->depth, " calls deep"));
  prepare(*frame, function);
  return frame;
}

void Warp::prepare(Frame& frame, const Function& function) const {
  frame.function = &function;
  if (frame.registers.size() < function.registers) frame.registers.resize(function.registers);
  frame.taints.assign(function.registers, {});
  frame.memory.assign(size_t{frame.lane_stride()} * warp_size, garbage);
  frame.marks.assign(frame.memory.size(), written);
  for (const Preset& preset : function.presets)
    for (u32 lane = 0; lane < warp_size; ++lane)
      frame.registers[preset.slot].set(lane, preset_value(preset, frame, lane));
}

u64 Warp::preset_value(const Preset& preset, const Frame& frame, u32 lane) const {
  const Launch& launch = block->launch();
  const u64 argument = preset.argument;
  const Lanes self = lane_bit(lane), below = self - 1;
  switch (preset.kind) {
    case Preset::tid: return launch.block.coordinate(thread(lane), argument);
    case Preset::ntid: return launch.block.size[argument];
    case Preset::ctaid: return launch.grid.coordinate(block->index, argument);
    case Preset::nctaid: return launch.grid.size[argument];
    case Preset::laneid: return lane;
    case Preset::warpid: return index;
    case Preset::nwarpid: return 64;
    case Preset::smid: return block->index % multiprocessors;
    case Preset::nsmid: return multiprocessors;
    case Preset::gridid: return block->grid->operation.id;
    case Preset::lanemask_eq: return self;
    case Preset::lanemask_lt: return below;
    case Preset::lanemask_le: return below | self;
    case Preset::lanemask_gt: return ~(below | self);
    case Preset::lanemask_ge: return ~below;
    case Preset::dynamic_smem_size: return launch.dynamic_shared_bytes;
    case Preset::envreg:  // cooperative groups read the workspace's address from these two
      return argument == 1   ? launch.grid_workspace >> 32
             : argument == 2 ? launch.grid_workspace
                             : 0;
    default:
      const u32 slot = local_slot(frame.depth, preset.kind == Preset::parameter_address);
      return local_window + slot * slot_spacing + argument;
  }
}

Site Warp::callers_site(const Instruction& instruction) const {
  for (const Frame* frame = current.frame.get(); frame->call; frame = frame->caller.get())
    if (frame->call->user_site) return frame->call->site;
  return instruction.site;
}

std::string Warp::describe(const Instruction& instruction, u32 lane) const {
  return text(source_line(site(instruction)).describe(), ": ",
              block->describe_thread(thread(lane), block->index), " in kernel ",
              block->launch().kernel->name);
}

void Warp::require_unmarked(const Instruction& instruction, Lanes marked, const char* use) const {
  if ((marked & active) && settings().uninitialized)
    throw Fault("use of uninitialized memory",
                text(describe(instruction, first_lane(marked & active)),
                     "\n  a value that nothing wrote ", use));
}

}  // namespace cpu_device
