// The memory accesses of one instruction, lane by lane, with every check.
#pragma once

#include <atomic>

#include "checks/traffic.hpp"
#include "machine/block.hpp"
#include "program/addresses.hpp"

namespace cpu_device {

class Access {
 public:
  enum Kind : u8 { load, store, update };
  struct Place {
    u8* data;
    u8* marks;  // may be null

    bool is_unwritten(u32 size) const {
      return marks && std::all_of(marks, marks + size, [](u8 mark) { return mark == unwritten; });
    }
  };

  Access(Warp& warp, const Instruction& instruction, Kind kind);
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();

  // The generic address in the instruction's first input.
  u64 address(u32 lane) const {
    if (!instruction_.shared_window) return addresses_.get<u64>(lane) + instruction_.offset;
    return shared_window + static_cast<u32>(addresses_.low[lane] + instruction_.offset);
  }

  // `size` is a power of two. The place stays safe from other cores until the next call.
  [[gnu::always_inline]] Place read(u32 lane, u64 address, u32 size) {
    const Place place = find(lane, address, size);
    check_words(lane, address, size, [&](History& history, const Touch& now, u32) {
      return check_->read(history, now);
    });
    return place;
  }

  // Checks a write that the caller then makes. `value` is null for an atomic update.
  [[gnu::always_inline]] Place prepare_write(u32 lane, u64 address, u32 size, const u8* value) {
    const Place place = find(lane, address, size);
    check_words(lane, address, size, [&](History& history, const Touch& now, u32 at) {
      const bool unchanged = value && !std::memcmp(place.data + at, value + at, std::min(size, 4U));
      return check_->write(history, now, unchanged);
    });
    return place;
  }

  [[gnu::always_inline]] void write(u32 lane, u64 address, u32 size, const u8* value,
                                    const u8* marks) {
    const Place place = prepare_write(lane, address, size, value);
    std::memcpy(place.data, value, size);
    if (place.marks) std::memcpy(place.marks, marks, size);
  }

  Space space() const { return region_.space; }
  void leave_uncounted() { counts_ = false; }

 private:
  [[gnu::always_inline]] Place find(u32 lane, u64 address, u32 size) {
    if (!region_.holds(address, size) || address % size) [[unlikely]]
      enter_region(lane, address, size);
    if (locks_ && address / locked_bytes != locked_page_) lock(address / locked_bytes);
    const u64 offset = address - region_.base + u64{lane} * region_.lane_stride;
    if (counts_) [[unlikely]]
      count(lane, offset, size);
    return {region_.data + offset, region_.marks ? region_.marks + offset : nullptr};
  }

  template <class Check>
  [[gnu::always_inline]] void check_words(u32 lane, u64 address, u32 size, Check check) {
    if (!region_.history) return;
    const u64 offset = address - region_.base;
    Touch now = touch_;
    now.thread = warp_.thread(lane);
    now.bytes = size >= 4 ? 0xf : ((1U << size) - 1) << offset % 4;
    for (u32 at = 0; at < size; at += 4)
      if (const Conflict conflict = check(region_.history[(offset + at) / 4], now, at)) [[unlikely]]
        report_race(lane, address, size, conflict);
  }

  void enter_region(u32 lane, u64 address, u32 size);
  Region region_near(u32 lane, u64 address, u32 size);
  Region global_region(u32 lane, u64 address, u32 size);
  void lock(u64 page);
  void unlock();
  void count(u32 lane, u64 offset, u32 size);
  void flush_count();
  std::string describe(u32 lane, u64 address, u32 size) const;
  std::string locate(u64 address) const;
  [[noreturn]] void report_race(u32 lane, u64 address, u32 size, Conflict conflict) const;

  static constexpr u64 locked_bytes = 4096, no_page = ~u64{0};

  Warp& warp_;
  const Instruction& instruction_;
  const Register& addresses_;
  Kind kind_;
  Region region_;
  const RaceCheck* check_ = nullptr;
  Touch touch_{};
  bool locks_ = false;
  u64 locked_page_ = no_page;
  bool counts_;
  Space counted_space_ = Space::global;
  Request request_;
};

}  // namespace cpu_device
