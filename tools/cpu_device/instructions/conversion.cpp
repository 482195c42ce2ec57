// cvt. An integer result is extended to the whole register, which may be wider than its type.
#include "instructions/lanewise.hpp"

namespace cpu_device {
namespace {

constexpr u32 to_whole_number = 1;  // in `mode`: .rni, .rzi, .rmi or .rpi

template <class Make>
Handler for_any_integer(Type type, Make make) {
  return for_type<u8, s8, u16, s16, u32, s32, u64, s64>(type, make);
}

template <class T>
u64 saturated(T value, Type type) {
  const int digits = 8 * type.size - type.is_signed();
  const __int128 most = (__int128{1} << digits) - 1, least = type.is_signed() ? -most - 1 : 0;
  return value <= static_cast<T>(least)  ? least
         : value >= static_cast<T>(most) ? most
                                         : static_cast<__int128>(value);
}

double float_input(const Instruction& i, u64 bits) {
  const Type type = i.source_type;
  double x = 0;
  if (type.is_small_float()) x = type.format().widen(bits);
  if (matches<float>(type))
    x = i.flushes ? canonical(flushed(i, std::bit_cast<float>(u32(bits))))
                  : std::bit_cast<float>(u32(bits));
  if (matches<double>(type)) x = std::bit_cast<double>(bits);
  return i.mode == to_whole_number ? round_to_whole(x, i.rounding) : x;
}

u64 float_to_integer(const Instruction& i, u64 bits) {
  const double x = float_input(i, bits);
  if (x == x) return saturated(x, i.type);
  const bool sets_top_bit = i.source_type.size == 8 || i.type.size == 8;
  return sets_top_bit ? extended(u64{1} << (8 * i.type.size - 1), i.type) : 0;
}

u32 to_small_float(const Instruction& i, double x) {
  if (x != x && matches<double>(i.source_type)) return i.type.format().nan_like(x);
  return i.type.format().narrow(clamped(i, x), i.rounding);
}

Handler from_integer(Decoder& d) {
  const Instruction& i = d.instruction();
  return for_any_integer(i.source_type, [&]<class T>(T) {
    if (i.type.is_integer() && i.saturates)
      return lanewise<u64, T>(
          [](const Instruction& i, T a) { return saturated<__int128>(a, i.type); });
    if (i.type.is_integer())
      return lanewise<u64, T>([](const Instruction& i, T a) { return extended(a, i.type); });
    if (i.saturates) throw UnknownForm{};
    if (i.type.is_small_float())
      return lanewise<u32, T>([](const Instruction& i, T a) { return to_small_float(i, a); });
    return in_rounding_mode(d, for_type<float, double>(i.type, []<class To>(To) {
                              return lanewise<To, T>([](T a) { return a; });
                            }));
  });
}

Handler from_float(Decoder& d) {
  const Instruction& i = d.instruction();
  if (i.type.is_integer())
    return lanewise<u64, u64>([](const Instruction& i, u64 a) { return float_to_integer(i, a); });
  if (i.type.count == 2)
    return lanewise<u32, float, float>([](const Instruction& i, float a, float b) {
      return to_small_float(i, a) << 16 | to_small_float(i, b);
    });
  if (i.type.is_small_float())
    return lanewise<u32, u64>(
        [](const Instruction& i, u64 a) { return to_small_float(i, float_input(i, a)); });
  if (i.type.kind == Type::tf32 && d.take("rna"))
    return lanewise<u32, u32>(
        [](u32 a) { return (std::isfinite(std::bit_cast<float>(a)) ? a + 0x1000 : a) & ~0x1fffU; });
  if (matches<double>(i.type))
    return lanewise<double, u64>(
        [](const Instruction& i, u64 a) { return clamped(i, float_input(i, a)); });
  if (!matches<float>(i.type)) throw UnknownForm{};
  return in_rounding_mode(d, lanewise<float, u64>([](const Instruction& i, u64 a) {
                            const float x =
                                clamped(i, flushed(i, static_cast<float>(float_input(i, a))));
                            return i.source_type.size == 8 ? x : canonical(x);
                          }));
}

}  // namespace

Handler decode_conversion(Decoder& d) {
  if (d.opcode() != "cvt") return nullptr;
  Instruction& i = d.instruction();
  take_float_modifiers(d);
  if (const auto rounding = d.take_one_of({"rni", "rzi", "rmi", "rpi"})) {
    i.rounding = static_cast<Rounding>(*rounding);
    i.mode = to_whole_number;
  }
  i.type = d.take_type();
  i.source_type = d.take_type();
  d.output(0);
  for (size_t n = 1; n <= i.type.count; ++n) d.input(n, i.source_type);
  if (i.type.is_integer() && i.source_type.is_integer()) i.flow = Flow::rearranges;
  return i.source_type.is_integer() ? from_integer(d) : from_float(d);
}

}  // namespace cpu_device
