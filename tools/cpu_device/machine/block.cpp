#include "machine/block.hpp"

#include "checks/settings.hpp"
#include "program/addresses.hpp"

namespace cpu_device {

void Block::start(Grid& running, u64 block_index) {
  grid = &running;
  index = block_index;
  barriers = {};
  recent_regions = {};
  ticks = 0;

  const Kernel& kernel = *launch().kernel;
  const size_t bytes = kernel.dynamic_shared_offset + launch().dynamic_shared_bytes;
  shared_data_.assign(bytes, garbage);
  shared_marks_.assign(bytes, unwritten);
  // Old histories may stay: they name another launch or block, so they conflict with nothing.
  shared_history_.resize(bytes / 4 + 1);

  const bool has_locks = kernel.traits.fences || kernel.traits.swaps;
  const auto when = [&](bool is_on) { return is_on ? &ordering : nullptr; };
  shared_check = {&grid->operation, when(settings().shared_races), &grid->releases, true,
                  has_locks};
  global_check = {&grid->operation, when(settings().global_races), &grid->releases, false,
                  has_locks};

  warps.resize(round_up(launch().block.count(), warp_size) / warp_size);
  ordering.reset(warps.size());
  for (u32 i = 0; i < warps.size(); ++i) warps[i].start(*this, i);
}

Region Block::shared_region(u32 slot) {
  const Kernel& kernel = *launch().kernel;
  u32 offset = kernel.dynamic_shared_offset, size = launch().dynamic_shared_bytes;
  if (slot != dynamic_shared_slot) {
    const auto variable = kernel.shared.find(slot);
    if (variable == kernel.shared.end()) return {};
    offset = variable->second.offset;
    size = variable->second.size;
  }
  return {.base = shared_window + slot * slot_spacing,
          .size = size,
          .data = shared_data_.data() + offset,
          .marks = shared_marks_.data() + offset,
          .history = shared_history_.data() + offset / 4,
          .space = Space::shared};
}

std::string Block::describe_thread(u32 thread, u64 block_index) const {
  return text("thread ", launch().block.describe(thread), " of block ",
              launch().grid.describe(block_index));
}

}  // namespace cpu_device
