#include "strided_view.cuh"

#include <gtest/gtest.h>

#include <cstdint>
#include <numeric>
#include <vector>

#include "device_buffer.cuh"

namespace {

using Layout = lc::StridedLayout<2>;
using View = lc::StridedView<int, 2>;
using Values = std::vector<int>;

Values elements(View view) {
  Values all;
  for (int i = 0; i < view.shape(0); ++i)
    for (int j = 0; j < view.shape(1); ++j) all.push_back(view(i, j));
  return all;
}

__global__ void number_elements(View view) {
  view(threadIdx.y, threadIdx.x) = 1 + threadIdx.y * blockDim.x + threadIdx.x;
}

// A 4 x 6 array in host memory, in which each element holds its own position.
class StridedViewTest : public testing::Test {
 protected:
  StridedViewTest() { std::iota(memory, memory + 24, 0); }
  int memory[24];
  const View whole{memory, 24, {{4, 6}, {6, 1}}};
};

class StridedViewDeathTest : public StridedViewTest {
 protected:
  // A forked child cannot use a CUDA runtime that its parent started.
  StridedViewDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  const testing::ExitedWithCode fails{1};
};

TEST(StridedLayoutTest, RequiresOneMoreThanTheHighestPosition) {
  EXPECT_EQ((Layout{{3, 4}, {4, 1}}.required_elements()), 12u);
  EXPECT_EQ((Layout{{3, 4}, {6, 1}}.required_elements()), 16u);
  EXPECT_EQ((Layout{{3, 4}, {6, 1}, 7}.required_elements()), 23u);
  EXPECT_EQ((Layout{{3, 4}, {-6, 1}, 12}.required_elements()), 16u);
  EXPECT_EQ((Layout{{3, 4}, {0, 1}}.required_elements()), 4u);
  EXPECT_EQ((Layout{{3, 0}, {6, 1}, 7}.required_elements()), 0u);
  EXPECT_EQ((Layout{{1 << 20, 1 << 20}, {1 << 20, 1}}.required_elements()), size_t{1} << 40);
}

TEST_F(StridedViewTest, SliceStartsFromTheParentAndStoresAnOffsetFromTheAllocation) {
  const View parent = whole.slice(0, 1, 3).slice(1, 1, 4);
  const View child = parent.slice(0, 1, 2).slice(1, 1, 2);
  EXPECT_EQ(parent.offset(), 7);
  EXPECT_EQ(child.offset(), 14);
  EXPECT_EQ(child.allocation(), memory);
  EXPECT_EQ(child.first(), memory + 14);
  EXPECT_EQ(elements(child), (Values{14, 15, 20, 21}));
}

TEST_F(StridedViewTest, StepsMultiply) {
  const View row = whole.slice(0, 1, 1);
  EXPECT_EQ(elements(row.slice(1, 1, 3, 2)), (Values{7, 9, 11}));
  EXPECT_EQ(elements(row.slice(1, 1, 3, 2).slice(1, 2, 2, -2)), (Values{11, 7}));
  EXPECT_EQ(elements(row.slice(1, 2, 3, 0)), (Values{8, 8, 8}));
}

TEST_F(StridedViewTest, ReversesAndTransposes) {
  const View corner = whole.slice(0, 0, 2).slice(1, 0, 3);
  EXPECT_EQ(elements(corner.reversed(0)), (Values{6, 7, 8, 0, 1, 2}));
  EXPECT_EQ(corner.reversed(0).stride(0), -6);
  EXPECT_EQ(elements(corner.reversed(1).reversed(1)), elements(corner));
  EXPECT_EQ(elements(corner.transposed()), (Values{0, 6, 1, 7, 2, 8}));
}

TEST_F(StridedViewTest, AnEmptySliceKeepsItsOffset) {
  const View empty = whole.slice(0, 4, 0).reversed(0);
  EXPECT_EQ(empty.shape(0), 0);
  EXPECT_EQ(empty.offset(), 0);
}

TEST_F(StridedViewTest, TakesAnyRankAndConstElements) {
  const lc::StridedView<const int, 3> cube(memory, 24, {{2, 3, 4}, {12, 4, 1}});
  EXPECT_EQ(cube(1, 2, 3), 23);
  EXPECT_EQ(cube.transposed(0, 2)(3, 1, 0), 7);
  EXPECT_EQ((lc::StridedView<int, 1>(memory, 24, {{5}, {-2}, 8})(size_t{4})), 0);
}

TEST(StridedViewKernelTest, WritesItsOwnElementsAndNoOthers) {
  lc::DeviceBuffer<int> memory(Values(12, -1));
  const View whole(memory.data(), memory.size(), {{3, 4}, {4, 1}});
  number_elements<<<1, dim3(2, 2)>>>(whole.slice(0, 1, 2).slice(1, 3, 2, -2));
  ASSERT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(memory.download(), (Values{-1, -1, -1, -1, -1, 2, -1, 1, -1, 4, -1, 3}));
}

TEST_F(StridedViewDeathTest, RefusesALayoutOutsideItsAllocation) {
  EXPECT_EXIT(View(memory, 24, {{4, 6}, {6, 1}, 1}), fails, "needs 25 elements, and has 24");
  EXPECT_EXIT(View(memory, 24, {{4, 6}, {-6, 1}, 17}), fails, "position -1");
  EXPECT_EXIT(View(memory, 24, {{0, -1}, {6, 1}}), fails, "length -1");
  EXPECT_EXIT(View(memory, 24, {{4, 6}, {PTRDIFF_MAX, 1}}), fails, "any memory");
  EXPECT_EXIT(View(memory, 24, {{2, 2}, {PTRDIFF_MAX, 1}}), fails, "any memory");
}

TEST_F(StridedViewDeathTest, RefusesASliceOutsideItsParent) {
  const View parent = whole.slice(1, 1, 4);
  EXPECT_EXIT(parent.slice(1, 1, 4), fails, "axis 1 has length 4");
  EXPECT_EXIT(parent.slice(1, -1, 2), fails, "cannot take");
  EXPECT_EXIT(parent.slice(1, 1, 3, -1), fails, "cannot take");
  EXPECT_EXIT(parent.slice(1, 3, -1), fails, "cannot take");
  EXPECT_EXIT(parent.slice(1, 0, 5, ptrdiff_t{1} << 62), fails, "cannot take");
}

TEST_F(StridedViewDeathTest, RefusesAMissingAxis) {
  EXPECT_EXIT(whole.slice(2, 0, 1), fails, "no axis 2");
  EXPECT_EXIT(whole.reversed(-1), fails, "no axis -1");
  EXPECT_EXIT(whole.transposed(0, 2), fails, "no axis 2");
}

}  // namespace
