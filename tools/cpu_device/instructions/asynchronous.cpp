// cp.async and mbarrier.
#include "instructions/lanewise.hpp"
#include "machine/access.hpp"

namespace cpu_device {
namespace {

// Inputs: the shared address, the global address, and how many bytes to take from there, or else
// a predicate that says to take none.
// Until the copy lands its destination holds garbage, so a missing wait cannot pass.
template <bool by_predicate>
void begin_copy(Warp& warp, const Instruction& i) {
  const u32 size = i.mode;
  warp.require_written(i, i.in[1], "forms an address");
  {
    Access source(warp, i, Access::load);
    for (const u32 lane : EachLane{warp.active}) {
      PendingCopy copy{&i, warp.copy_batch[lane], size, source.address(lane), {}, {}};
      copy.marks.fill(written);
      const u64 from = warp[i.in[1]].get<u64>(lane) + warp[i.in[3]].get<u64>(lane);
      const u32 last = warp[i.in[2]].low[lane];
      const u32 wanted = !by_predicate ? std::min(last, size) : (last != 0) == i.negates ? size : 0;
      const u32 piece = wanted == size || from % size ? size : 1;
      for (u32 at = 0; at < wanted; at += piece) {
        const Access::Place place = source.read(lane, from + at, piece);
        std::memcpy(&copy.data[at], place.data, piece);
        if (place.marks) std::memcpy(&copy.marks[at], place.marks, piece);
      }
      warp.copies[lane].push_back(copy);
    }
  }
  Access destination(warp, i, Access::store);
  std::array<u8, 16> junk{};
  junk.fill(garbage);
  const std::array<u8, 16> marks{};
  for (const u32 lane : EachLane{warp.active})
    destination.write(lane, warp.copies[lane].back().destination, size, junk.data(), marks.data());
}

// Lands all but the newest `keep` committed batches. -1 lands uncommitted copies too.
void land_copies(Warp& warp, s32 keep) {
  for (const u32 lane : EachLane{warp.active}) {
    std::erase_if(warp.copies[lane], [&](const PendingCopy& copy) {
      if (static_cast<s32>(warp.copy_batch[lane] - copy.batch) <= keep) return false;
      Access access(warp, *copy.instruction, Access::store);
      access.leave_uncounted();
      access.write(lane, copy.destination, copy.size, copy.data.data(), copy.marks.data());
      return true;
    });
  }
}

// The opaque 8 bytes of an mbarrier. An arrival returns them as its token.
struct BarrierState {
  u64 pending : 21;
  u64 expected : 21;
  u64 phase : 1;
};

template <class Change>
void update_barriers(Warp& warp, const Instruction& i, Change change) {
  Access access(warp, i, Access::update);
  for (const u32 lane : EachLane{warp.active}) {
    const Access::Place place = access.prepare_write(lane, access.address(lane), 8, nullptr);
    if (place.is_unwritten(8)) warp.require_unmarked(i, lane_bit(lane), "is used as an mbarrier");
    auto state = load_bytes<BarrierState>(place.data);
    const u64 result = change(state, lane);
    std::memcpy(place.data, &state, sizeof state);
    if (!i.out.empty()) warp.output(i.out[0]).set(lane, result);
  }
  if (!i.out.empty()) warp.set_taint(i.out[0], {});
}

void initialize(Warp& warp, const Instruction& i) {
  Access access(warp, i, Access::store);
  for (const u32 lane : EachLane{warp.active}) {
    const u32 count = warp[i.in[1]].low[lane];
    const BarrierState state{count, count, 0};
    const Access::Place place = access.prepare_write(lane, access.address(lane), 8, nullptr);
    std::memcpy(place.data, &state, sizeof state);
    if (place.marks) std::memset(place.marks, written, sizeof state);
  }
}

template <bool drops>
void arrive(Warp& warp, const Instruction& i) {
  warp.block->ordering.release(warp.index, warp.active);
  warp.block->progressed = true;
  update_barriers(warp, i, [&](BarrierState& state, u32 lane) {
    const auto token = load_bytes<u64>(&state);
    const u32 count = warp[i.in[1]].low[lane];
    if (drops) state.expected -= count;
    state.pending -= count;
    if (state.pending == 0) state = {state.expected, state.expected, !state.phase};
    return token;
  });
}

template <bool by_parity>
void test_wait(Warp& warp, const Instruction& i) {
  note_poll(warp, 0);
  update_barriers(warp, i, [&](const BarrierState& state, u32 lane) {
    const auto token = warp[i.in[1]].get<u64>(lane);
    return state.phase != (by_parity ? token & 1 : load_bytes<BarrierState>(&token).phase);
  });
}

Handler decode_copy(Decoder& d) {
  Instruction& i = d.instruction();
  if (!d.take("async")) throw UnknownForm{};
  if (d.take("commit_group"))
    return [](Warp& warp, const Instruction&) {
      for (const u32 lane : EachLane{warp.active}) ++warp.copy_batch[lane];
    };
  if (d.take("wait_all")) return [](Warp& warp, const Instruction&) { land_copies(warp, -1); };
  if (d.take("wait_group")) {
    i.mode = d.operand(0).bits;
    return [](Warp& warp, const Instruction& i) { land_copies(warp, s32(i.mode)); };
  }
  take_memory_modifiers(d);
  d.address(0);
  if (d.take("mbarrier") && d.take("arrive") && d.take("b64")) {
    i.is_atomic = d.function.traits.fences = true;
    i.in.push_back(d.constant(d.take("noinc")));  // otherwise it adds one and takes it off again
    return [](Warp& warp, const Instruction& i) {
      land_copies(warp, -1);
      arrive<false>(warp, i);
    };
  }
  d.require_one_of({"ca", "cg"});
  d.require_one_of({"global"});
  const u64 destination_offset = i.offset;
  d.address(1);
  i.mode = d.operand(2).bits;
  if (i.mode != 4 && i.mode != 8 && i.mode != 16) throw UnknownForm{};
  const bool has_length =
      d.operand_count() > (i.text.find("cache_hint") == std::string::npos ? 3 : 4);
  d.input(has_length ? 3 : 2, {});
  i.in.push_back(d.constant(std::exchange(i.offset, destination_offset)));
  return has_length && d.is_predicate(d.operand(3)) ? begin_copy<true> : begin_copy<false>;
}

Handler decode_barrier(Decoder& d) {
  enum Action : u8 { init, inval, arrives, drops, tests };
  Instruction& i = d.instruction();
  const u32 action = d.require_one_of({"init", "inval", "arrive", "arrive_drop", "test_wait"});
  take_memory_modifiers(d);
  d.ignore({"b64", "noComplete"});
  d.function.traits.fences = true;
  i.is_atomic = action >= arrives;
  const size_t address = action >= arrives;
  if (address) d.output(0);
  d.address(address);
  i.in.push_back(d.operand_count() > address + 1 ? d.value(d.operand(address + 1), {})
                                                 : d.constant(1));
  if (action == tests) return d.take("parity") ? test_wait<true> : test_wait<false>;
  return action == arrives ? arrive<false> : action == drops ? arrive<true> : initialize;
}

}  // namespace

Handler decode_asynchronous(Decoder& d) {
  if (d.opcode() == "cp") return decode_copy(d);
  return d.opcode() == "mbarrier" ? decode_barrier(d) : nullptr;
}

}  // namespace cpu_device
