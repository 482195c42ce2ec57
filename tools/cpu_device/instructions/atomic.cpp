// atom, red and fences.
#include "instructions/lanewise.hpp"
#include "machine/access.hpp"

namespace cpu_device {
namespace {

enum Update : u8 {
  add,
  increment,
  decrement,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  exchange,
  swap
};

u64 float_sum(const Instruction& i, u64 a, u64 b, Space space) {
  if (matches<double>(i.type)) {
    const auto x = std::bit_cast<double>(a), y = std::bit_cast<double>(b);
    return y != y ? b : x != x ? a : std::bit_cast<u64>(x + y);
  }
  if (matches<float>(i.type)) {
    // Global memory's adder flushes subnormal numbers; shared memory's does not.
    const auto seen = [&](float x) { return space == Space::shared ? x : flushed(i, x); };
    return std::bit_cast<u32>(
        canonical(seen(seen(std::bit_cast<float>(u32(a))) + seen(std::bit_cast<float>(u32(b))))));
  }
  u64 sum = 0;
  for (u32 n = 0; n < i.type.count; ++n)
    sum |= u64{i.type.format().narrow(small_float(i, i.type, a, n) + small_float(i, i.type, b, n))}
           << 16 * n;
  return sum;
}

u64 updated(const Instruction& i, u64 old, u64 b, u64 c, Space space) {
  const bool below = i.type.is_signed() ? s64(old) < s64(b) : old < b;
  switch (i.mode) {
    case add: return i.type.is_integer() ? old + b : float_sum(i, old, b, space);
    case increment: return below ? old + 1 : 0;
    case decrement: return old == 0 || old > b ? b : old - 1;
    case minimum: return below ? old : b;
    case maximum: return below ? b : old;
    case bit_and: return old & b;
    case bit_or: return old | b;
    case bit_xor: return old ^ b;
    case exchange: return b;
    default: return old == b ? c : old;
  }
}

void atomic(Warp& warp, const Instruction& i) {
  if (i.releases) warp.block->ordering.release(warp.index, warp.active);
  Access access(warp, i, Access::update);
  if (!i.out.empty()) note_poll(warp, access.address(first_lane(warp.active)));
  warp.require_written(i, i.in[1], "feeds an atomic");
  const u32 size = i.type.size * i.type.count;
  Lanes unwritten_lanes = 0;
  for (const u32 lane : EachLane{warp.active}) {
    const Access::Place place = access.prepare_write(lane, access.address(lane), size, nullptr);
    if (place.is_unwritten(size)) unwritten_lanes |= lane_bit(lane);
    u64 old = 0;
    std::memcpy(&old, place.data, size);
    const auto operand = [&](Slot slot) { return extended(warp[slot].get<u64>(lane), i.type); };
    old = extended(old, i.type);
    const u64 fresh = updated(i, old, operand(i.in[1]), operand(i.in.back()), access.space());
    std::memcpy(place.data, &fresh, size);
    warp.block->progressed |= fresh != old;
    if (place.marks && (i.mode == exchange || !has_lane(unwritten_lanes, lane)))
      std::memset(place.marks, written, size);
    if (!i.out.empty()) warp.output(i.out[0]).set(lane, old);
  }
  if (i.mode != exchange && !i.in_library)
    warp.require_unmarked(i, unwritten_lanes, "is updated by an atomic");
  if (!i.out.empty()) warp.set_taint(i.out[0], {unwritten_lanes});
}

void fence(Warp& warp, const Instruction&) {
  ++warp.polls;
  warp.block->ordering.release(warp.index, warp.active);
}

}  // namespace

Handler decode_atomic(Decoder& d) {
  const std::string& op = d.opcode();
  Traits& traits = d.function.traits;
  if (op == "membar" || op == "fence") {
    d.ignore({"cta", "gl", "gpu", "sys", "sc", "acq_rel", "acquire", "release"});
    traits.fences = true;
    return fence;
  }
  if (op != "atom" && op != "red") return nullptr;
  Instruction& i = d.instruction();
  take_memory_modifiers(d);
  i.is_atomic = true;
  i.mode = d.require_one_of({"add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"});
  i.flushes = !d.take("noftz");
  i.type = d.take_type();
  const size_t first = op == "atom";
  const bool result_used = first && d.is_read_anywhere(d.operand(0));
  if (result_used) d.output(0);
  d.address(first);
  d.input(first + 1, i.type);
  if (i.mode == swap) d.input(first + 2, i.type);
  traits.swaps |= i.mode >= exchange;
  traits.order_dependent |=
      !i.shared_window && (result_used || i.mode >= exchange || !i.type.is_integer());
  return atomic;
}

}  // namespace cpu_device
