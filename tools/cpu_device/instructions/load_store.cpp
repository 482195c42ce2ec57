// ld and st, of one element or a vector.
#include "instructions/lanewise.hpp"
#include "machine/access.hpp"

namespace cpu_device {
namespace {

constexpr u32 polls_memory = 1;  // in `mode`

template <class T, u32 count>
void load(Warp& warp, const Instruction& i) {
  Access access(warp, i, Access::load);
  if (i.mode == polls_memory) note_poll(warp, access.address(first_lane(warp.active)));
  Register* out[count];
  for (u32 n = 0; n < count; ++n) out[n] = &warp.output(i.out[n]);
  Lanes unwritten_lanes[count] = {};
  for (const u32 lane : EachLane{warp.active}) {
    const Access::Place place = access.read(lane, access.address(lane), count * sizeof(T));
    for (u32 n = 0; n < count; ++n) {
      out[n]->template set<u64>(lane, load_bytes<T>(place.data + n * sizeof(T)));
      // A partly written value may be a struct with padding, so it counts as written.
      if (place.marks && load_bytes<T>(place.marks + n * sizeof(T)) == 0)
        unwritten_lanes[n] |= lane_bit(lane);
    }
  }
  for (u32 n = 0; n < count; ++n) warp.set_taint(i.out[n], {unwritten_lanes[n]});
}

template <class T, u32 count>
void store(Warp& warp, const Instruction& i) {
  if (i.releases) warp.block->ordering.release(warp.index, warp.active);
  Access access(warp, i, Access::store);
  const Register* in[count];
  Lanes marked[count], computed = 0;
  for (u32 n = 0; n < count; ++n) {
    in[n] = &warp[i.in[1 + n]];
    marked[n] = warp.taint(i.in[1 + n]).marked;
    computed |= i.in_library ? 0 : warp.taint(i.in[1 + n]).computed;
  }
  for (const u32 lane : EachLane{warp.active}) {
    T values[count];
    u8 marks[sizeof values];
    for (u32 n = 0; n < count; ++n) {
      values[n] = in[n]->template get<T>(lane);
      std::memset(marks + n * sizeof(T), has_lane(marked[n], lane) ? unwritten : written,
                  sizeof(T));
    }
    access.write(lane, access.address(lane), sizeof values, reinterpret_cast<u8*>(values), marks);
    if (has_lane(computed, lane) && access.space() != Space::local)
      warp.require_unmarked(i, lane_bit(lane), "feeds a result that is stored");
  }
}

// Every thread reads the same kernel parameter, and nothing can go wrong.
template <class T>
void load_parameter(Warp& warp, const Instruction& i) {
  const u8* parameter = warp.block->launch().parameters.data() + i.offset;
  write_lanes<u64>(warp, i.out[0], [value = load_bytes<T>(parameter)](u32) { return value; });
}

bool names_kernel_parameter(Decoder& d) {
  const Instruction& i = d.instruction();
  if (i.in[0] >= 0 || i.out.size() != 1 || d.function.signature.arguments.empty()) return false;
  const u64 offset =
      d.function.constants[~i.in[0]].get<u64>(0) + i.offset - kernel_parameter_window;
  const Parameter last = d.function.signature.arguments.back();
  if (offset >= slot_spacing || offset + i.type.size > last.offset + last.size) return false;
  d.instruction().offset = offset;
  return true;
}

}  // namespace

void take_memory_modifiers(Decoder& d) {
  Instruction& i = d.instruction();
  const auto space = d.take_one_of({"shared", "shared::cta", "global", "local", "const", "param"});
  i.shared_window = space && *space <= 1;
  i.is_volatile = d.take("volatile");
  const auto ordering = d.take_one_of({"relaxed", "acquire", "release", "acq_rel"});
  i.is_atomic = ordering.has_value();
  i.releases = ordering >= 2U;
  d.function.traits.fences |= i.releases;
  d.ignore({"weak", "cta", "gpu", "sys", "nc", "L1::", "L2::"});
  i.flow = Flow::custom;
}

void note_poll(Warp& warp, u64 address) {
  ++warp.polls;
  warp.block->ordering.acquire();
  warp.block->progressed |= std::exchange(warp.last_polled, address) != address;
}

Handler decode_load_store(Decoder& d) {
  const std::string& op = d.opcode();
  if (op != "ld" && op != "ldu" && op != "st") return nullptr;
  Instruction& i = d.instruction();
  take_memory_modifiers(d);
  const bool skips_l1 = d.take_one_of({"cg", "cv"}).has_value();
  d.take_one_of({"ca", "cs", "lu", "wb", "wt"});
  const u32 count = d.take("v4") ? 4 : d.take("v2") ? 2 : 1;
  i.type = d.take_type();
  const Type element{i.type.is_signed() ? Type::signed_int : Type::bits,
                     static_cast<u8>(i.type.size * i.type.count)};
  if (op == "st") {
    // CUB publishes a tile's status with no fence, relying on the value's dependence on its loads.
    i.releases |= i.in_library && (i.is_atomic || i.is_volatile) && !i.shared_window;
    d.function.traits.fences |= i.releases;
    d.address(0);
    d.input(1, i.type);
    if (i.in.size() != 1 + count) throw UnknownForm{};
    return for_type<u8, u16, u32, u64>({Type::bits, element.size}, [&]<class T>(T) -> Handler {
      return count == 1 ? store<T, 1> : count == 2 ? store<T, 2> : store<T, 4>;
    });
  }
  d.output(0);
  d.address(1);
  if (i.out.size() != count) throw UnknownForm{};
  if (i.is_atomic || i.is_volatile || skips_l1) i.mode = polls_memory;
  d.function.traits.order_dependent |= (i.is_atomic || i.is_volatile) && !i.shared_window;
  return for_type<u8, s8, u16, s16, u32, s32, u64, s64>(element, [&]<class T>(T) -> Handler {
    if (!names_kernel_parameter(d))
      return count == 1 ? load<T, 1> : count == 2 ? load<T, 2> : load<T, 4>;
    i.flow = Flow::computes;
    return load_parameter<T>;
  });
}

}  // namespace cpu_device
