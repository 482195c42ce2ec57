/// @file
/// Sub-arrays, transposes and reversals that copy nothing.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <utility>

#include "fail.cuh"

namespace lc {

/// Where an array's elements lie in an allocation. Element `(i, j)` is at
/// `offset + i * strides[0] + j * strides[1]`. Everything counts elements, not bytes.
template <int Rank>
struct StridedLayout {
  ptrdiff_t shape[Rank];    ///< the length of each axis
  ptrdiff_t strides[Rank];  ///< the step along each axis, which may be negative or zero
  ptrdiff_t offset = 0;     ///< from the start of the allocation to element `(0, 0)`

  /// How long an allocation must be: the highest position used, plus one, or 0 for an empty shape.
  /// Exits if a length is negative, or if a position is negative or too large to count.
  size_t required_elements() const {
    bool empty = false;
    for (const ptrdiff_t length : shape) {
      if (length < 0) fail("an axis cannot have length %td", length);
      empty = empty || length == 0;
    }
    if (empty) return 0;
    ptrdiff_t lowest = offset, highest = offset;
    for (int axis = 0; axis < Rank; ++axis) {
      ptrdiff_t reach = 0, &end = strides[axis] < 0 ? lowest : highest;
      if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
          __builtin_add_overflow(end, reach, &end))
        fail("this layout does not fit in any memory");
    }
    if (lowest < 0) fail("this layout reaches position %td, before its allocation", lowest);
    return static_cast<size_t>(highest) + 1;
  }
};

/// A pointer to an allocation, and a StridedLayout. Pass it to kernels by value. It owns nothing,
/// so the allocation must outlive it. Views are made and sliced on the host, which checks them.
///
/// - **How many bytes does it allocate?** None. The allocation that you give it needs
///   `sizeof(T) * layout.required_elements()`, which is
///   `sizeof(T) * (offset + 1 + sum of (shape - 1) * stride over the positive strides)`.
///   That counts the offset and the gaps between rows, and nothing after the last element.
/// - **Is it zeroed?** No. Making a view writes nothing, and neither `cudaMalloc` nor DeviceBuffer
///   clears memory. Call DeviceBuffer::fill_bytes() first.
/// - **Where does a view of a view count its offset from?** The `start` that you give to slice()
///   counts from the parent's first element. The offset() of the result counts from the
///   allocation, however many views lie between.
/// - **Does a kernel get the offset applied?** Yes: `view(i, j)` applies it, and first() points at
///   element `(0, 0)`. Only code that starts from allocation() must add offset() itself.
template <class T, int Rank>
class StridedView {
 public:
  /// Views an allocation of `count` elements. Exits if `layout` reaches outside it.
  StridedView(T* allocation, size_t count, const StridedLayout<Rank>& layout)
      : allocation_(allocation), layout_(layout) {
    const size_t required = layout.required_elements();
    if (required > count) fail("this layout needs %zu elements, and has %zu", required, count);
  }

  /// One element, unchecked. Call it where the memory is: in a kernel, for device memory.
  template <class... Index>
  __host__ __device__ T& operator()(Index... index) const {
    static_assert(sizeof...(index) == Rank, "give one index for each axis");
    const ptrdiff_t indices[] = {static_cast<ptrdiff_t>(index)...};
    ptrdiff_t position = layout_.offset;
    for (int axis = 0; axis < Rank; ++axis) position += indices[axis] * layout_.strides[axis];
    return allocation_[position];
  }

  /// The view of `count` indices along `axis`: `start`, `start + step` and so on. `step` may be
  /// negative, or zero to repeat one index. Exits unless all of them are inside this view.
  StridedView slice(int axis, ptrdiff_t start, ptrdiff_t count, ptrdiff_t step = 1) const {
    check_slice(axis, start, count, step);
    StridedView part = *this;
    part.layout_.shape[axis] = count;
    if (count > 0) part.layout_.offset += start * stride(axis);
    if (count > 1) part.layout_.strides[axis] *= step;
    return part;
  }

  /// The view with `axis` running backwards.
  StridedView reversed(int axis) const {
    check_axis(axis);
    return slice(axis, shape(axis) - 1, shape(axis), -1);
  }

  /// The view with two axes exchanged.
  StridedView transposed(int axis = 0, int other = 1) const {
    check_axis(axis);
    check_axis(other);
    StridedView turned = *this;
    std::swap(turned.layout_.shape[axis], turned.layout_.shape[other]);
    std::swap(turned.layout_.strides[axis], turned.layout_.strides[other]);
    return turned;
  }

  /// The length of an axis.
  __host__ __device__ ptrdiff_t shape(int axis) const { return layout_.shape[axis]; }
  /// The step along an axis, in elements.
  __host__ __device__ ptrdiff_t stride(int axis) const { return layout_.strides[axis]; }
  /// The distance from allocation() to first(), in elements.
  __host__ __device__ ptrdiff_t offset() const { return layout_.offset; }
  /// The start of the allocation, with no offset applied.
  __host__ __device__ T* allocation() const { return allocation_; }
  /// The address of element `(0, 0)`. With a negative stride, other elements lie below it.
  __host__ __device__ T* first() const { return allocation_ + layout_.offset; }

 private:
  static void check_axis(int axis) {
    if (axis < 0 || axis >= Rank) fail("a view with %d axes has no axis %d", Rank, axis);
  }

  void check_slice(int axis, ptrdiff_t start, ptrdiff_t count, ptrdiff_t step) const {
    check_axis(axis);
    if (count == 0) return;
    const auto inside = [&](ptrdiff_t index) { return index >= 0 && index < shape(axis); };
    ptrdiff_t last = 0;
    if (count < 0 || !inside(start) || __builtin_mul_overflow(count - 1, step, &last) ||
        __builtin_add_overflow(start, last, &last) || !inside(last))
      fail("cannot take %td indices from %td in steps of %td: axis %d has length %td", count, start,
           step, axis, shape(axis));
  }

  T* allocation_;
  StridedLayout<Rank> layout_;
};

}  // namespace lc
