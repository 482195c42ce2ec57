#include <gtest/gtest.h>

#include "base/small_floats.hpp"
#include "checks/ordering.hpp"
#include "checks/traffic.hpp"
#include "memory/address_space.hpp"

using namespace cpu_device;

namespace {

Touch touch(u32 thread, const BlockOrdering& ordering) {
  Touch made{};
  made.thread = thread;
  made.time = ordering.now();
  return made;
}

Request strided(u32 width, s64 step, s64 start = 0) {
  Request request{{}, width};
  for (u32 lane = 0; lane < warp_size; ++lane) request.offsets[lane] = start + lane * step;
  return request;
}

TEST(Ordering, PassesFromLaneToLaneThroughPartialSynchronizations) {
  BlockOrdering ordering;
  ordering.reset(2);
  const Touch write = touch(0, ordering);
  ordering.synchronize_lanes(0, 0b011, all_lanes);
  EXPECT_FALSE(ordering.orders(write, 2, true));
  ordering.synchronize_lanes(0, 0b110, all_lanes);
  EXPECT_TRUE(ordering.orders(write, 2, true));
  EXPECT_FALSE(ordering.orders(write, 32, true));
}

TEST(Ordering, AFenceCoversThoseWhoPassedABarrierWithItsThread) {
  BlockOrdering ordering;
  ordering.reset(2);
  Releases releases;
  releases.begin(0, ordering);
  const Touch before = touch(40, ordering);
  ordering.whole_barrier();
  const Touch after = touch(40, ordering), own = touch(0, ordering);
  EXPECT_FALSE(releases.covers(before));
  ordering.release(0, 1);
  releases.finish(0);
  EXPECT_TRUE(releases.covers(before));
  EXPECT_TRUE(releases.covers(own));
  EXPECT_FALSE(releases.covers(after));
}

TEST(Traffic, CountsSectors) {
  EXPECT_EQ(count_sectors(strided(4, 4)), 4U);
  EXPECT_EQ(count_sectors(strided(4, 4, 4)), 5U);
  EXPECT_EQ(count_sectors(strided(4, 128)), 32U);
}

TEST(Traffic, CountsBankConflicts) {
  EXPECT_EQ(count_bank_conflicts(strided(4, 0)), 0U);
  EXPECT_EQ(count_bank_conflicts(strided(4, 128)), 31U);
  EXPECT_EQ(count_bank_conflicts(strided(4, 132)), 0U);
  EXPECT_EQ(count_bank_conflicts(strided(16, 16)), 0U);
  EXPECT_EQ(count_bank_conflicts(strided(16, 32)), 4U);
}

TEST(AddressSpace, NamesWhatAStrayOrStalePointerCameFrom) {
  AddressSpace& space = AddressSpace::instance();
  Allocation* first = space.allocate(100, Residence::device, 1, "cudaMalloc");
  space.release(*first);
  Allocation* second = space.allocate(100, Residence::device, 1, "cudaMalloc");
  EXPECT_EQ(space.nearest(first->base + 5000), first);
  EXPECT_TRUE(first->freed);
  EXPECT_EQ(space.nearest(second->base - 4), second);
  EXPECT_EQ(space.nearest(std::bit_cast<u64>(&space)), nullptr);
}

TEST(AddressSpace, RefusesMoreThanTheDeviceHolds) {
  AddressSpace& space = AddressSpace::instance();
  Allocation* all = space.allocate(AddressSpace::device_bytes, Residence::device, 2, "cudaMalloc");
  ASSERT_NE(all, nullptr);
  EXPECT_EQ(space.allocate(1, Residence::device, 2, "cudaMalloc"), nullptr);
  space.release(*all);
  EXPECT_EQ(space.bytes_in_use(2), 0U);
}

TEST(SmallFloats, EveryNumberSurvivesWideningAndNarrowing) {
  for (const SmallFloat& format : {half_format, bfloat_format}) {
    for (u32 bits = 0; bits <= 0xffff; ++bits) {
      const bool is_nan = (bits & 0x7fff) > format.infinity();
      ASSERT_EQ(format.narrow(format.widen(bits)), is_nan ? 0x7fff : bits);
    }
  }
}

}  // namespace
