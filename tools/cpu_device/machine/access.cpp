#include "machine/access.hpp"

#include <thread>
#include <utility>

#include "checks/settings.hpp"
#include "memory/address_space.hpp"

namespace cpu_device {
namespace {

// Blocks on different cores take turns at a page, for its data and its history alike.
struct alignas(64) PageLock {
  std::atomic_flag held;
};
std::array<PageLock, 1024> page_locks;

Region frame_region(Frame* frame, u32 slot) {
  const bool parameters = slot % 2 == 0;
  while (frame && local_slot(frame->depth, parameters) != slot) frame = frame->caller.get();
  if (!frame) return {};
  const Function& function = *frame->function;
  const u32 offset = parameters ? function.local_bytes : 0;
  return {.base = local_window + slot * slot_spacing,
          .size = parameters ? function.parameter_bytes : function.local_bytes,
          .data = frame->memory.data() + offset,
          .marks = frame->marks.data() + offset,
          .lane_stride = frame->lane_stride(),
          .space = Space::local};
}

}  // namespace

Access::Access(Warp& warp, const Instruction& instruction, Kind kind)
    : warp_(warp),
      instruction_(instruction),
      addresses_(warp[instruction.in[0]]),
      kind_(kind),
      counts_(!settings().profile.empty()) {
  warp.require_written(instruction, instruction.in[0], "forms an address");
  touch_.operation = warp.block->grid->operation.id;
  touch_.block = warp.block->index;
  touch_.time = warp.block->ordering.now();
  touch_.site = warp.site(instruction);
}

Access::~Access() {
  unlock();
  flush_count();
}

void Access::enter_region(u32 lane, u64 address, u32 size) {
  Block& block = *warp_.block;
  if (std::exchange(block.frees_seen, block.grid->frees) != block.grid->frees)
    block.recent_regions = {};
  const auto* recent = std::ranges::find_if(
      block.recent_regions, [&](const Region& region) { return region.holds(address, size); });
  const bool is_recent = recent != block.recent_regions.end();
  region_ = is_recent ? *recent : region_near(lane, address, size);
  if (!region_.holds(address, size))
    throw Fault(kind_ == load ? "out-of-bounds read" : "out-of-bounds write",
                describe(lane, address, size));
  if (address % size) throw Fault("misaligned address", describe(lane, address, size));
  if (kind_ != load && (space() == Space::constant || space() == Space::parameter))
    throw Fault("write to read-only memory", describe(lane, address, size));
  if (!is_recent && space() != Space::local)
    block.recent_regions[block.regions_seen++ % block.recent_regions.size()] = region_;

  const bool shared = space() == Space::shared;
  check_ = shared ? &block.shared_check : &block.global_check;
  // Without a fence, `volatile` in shared memory is the old bet that a warp runs in lockstep.
  touch_.atomic =
      instruction_.is_atomic || (instruction_.is_volatile && (!shared || check_->has_locks));
  locks_ = block.grid->parallel && space() == Space::global;
  block.progressed |= kind_ == store && space() != Space::local;
}

Region Access::region_near(u32 lane, u64 address, u32 size) {
  const std::vector<u8>& parameters = warp_.block->launch().parameters;
  switch (window_of(address)) {
    case shared_window: return warp_.block->shared_region(nearest_slot(address));
    case local_window: return frame_region(warp_.current.frame.get(), nearest_slot(address));
    case kernel_parameter_window:
      return {.base = kernel_parameter_window,
              .size = parameters.size(),
              .data = const_cast<u8*>(parameters.data()),
              .space = Space::parameter};
    default: return global_region(lane, address, size);
  }
}

Region Access::global_region(u32 lane, u64 address, u32 size) {
  constexpr u64 null_page = 1 << 20, host_limit = u64{1} << 48;
  const Allocation* allocation = AddressSpace::instance().nearest(address);
  if (!allocation) {
    if (address >= host_limit) return {};
    throw Fault(address < null_page ? "null pointer in a kernel" : "host pointer in a kernel",
                describe(lane, address, size));
  }
  if (allocation->freed) throw Fault("use after free", describe(lane, address, size));
  if (allocation->residence == Residence::device &&
      !has_lane(warp_.block->launch().reachable_devices, allocation->device))
    throw Fault(text("memory of device ", allocation->device, ", used without peer access"),
                describe(lane, address, size));
  Region region = *allocation;
  if (region.space == Space::constant) region.history = nullptr;
  return region;
}

void Access::lock(u64 page) {
  unlock();
  std::atomic_flag& held = page_locks[page % page_locks.size()].held;
  for (u32 tries = 1; held.test_and_set(std::memory_order_acquire); ++tries)
    if (tries % 256 == 0) std::this_thread::yield();
  locked_page_ = page;
}

void Access::unlock() {
  if (locked_page_ == no_page) return;
  page_locks[locked_page_ % page_locks.size()].held.clear(std::memory_order_release);
  locked_page_ = no_page;
}

void Access::count(u32 lane, u64 offset, u32 size) {
  if (space() != Space::global && space() != Space::shared) return;
  if (request_.width && (space() != counted_space_ || request_.offsets[lane] != Request::idle))
    flush_count();
  if (!request_.width) request_.offsets.fill(Request::idle);
  counted_space_ = space();
  request_.width = size;
  request_.offsets[lane] = static_cast<s64>(region_.base + offset) & ((s64{1} << 48) - 1);
}

void Access::flush_count() {
  if (!request_.width) return;
  const char* access = kind_ == load ? "load" : kind_ == store ? "store" : "atomic";
  count_traffic(warp_.block->launch().kernel->name, touch_.site, counted_space_, access, request_);
  request_.width = 0;
}

std::string Access::describe(u32 lane, u64 address, u32 size) const {
  return text(warp_.describe(instruction_, lane), kind_ == load ? " reads " : " writes ", size,
              size == 1 ? " byte" : " bytes", "\n  at ", locate(address));
}

std::string Access::locate(u64 address) const {
  const u32 slot = nearest_slot(address);
  const auto offset = static_cast<s32>(address - slot * slot_spacing);
  const auto within = [&](const std::string& what, u64 size) {
    return text("offset ", offset, " of ", what, " (", size, " bytes)");
  };
  const Launch& launch = warp_.block->launch();
  switch (window_of(address)) {
    case shared_window:
      if (slot == dynamic_shared_slot)
        return within("dynamic shared memory", launch.dynamic_shared_bytes);
      if (const auto found = launch.kernel->shared.find(slot); found != launch.kernel->shared.end())
        return within("the shared variable " + found->second.name, found->second.size);
      return "an address outside every shared variable";
    case local_window:
      return within("local memory", frame_region(warp_.current.frame.get(), slot).size);
    case kernel_parameter_window:
      return within("the kernel's parameters", launch.parameters.size());
    default:
      const Allocation* allocation = AddressSpace::instance().nearest(address);
      return allocation ? allocation->locate(address) : "an address that no CUDA allocation holds";
  }
}

void Access::report_race(u32 lane, u64 address, u32 size, Conflict conflict) const {
  const Touch& earlier = *conflict.earlier;
  const Operation& operation = warp_.block->grid->operation;
  if (earlier.operation != operation.id)
    throw Fault(unordered_streams,
                text(describe(lane, address, size), "\n  ",
                     operation.describe(earlier, conflict.earlier_wrote),
                     " there too, and no event or synchronisation orders the two"));
  throw Fault(space() == Space::shared ? "race in shared memory" : "race in global memory",
              text(describe(lane, address, size), "\n  ", source_line(earlier.site).describe(),
                   ": ", warp_.block->describe_thread(earlier.thread, earlier.block),
                   conflict.earlier_wrote ? " writes" : " reads",
                   " there too, and nothing orders the two"));
}

}  // namespace cpu_device
