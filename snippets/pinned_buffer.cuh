/// @file
/// An owner for page-locked host memory.
#pragma once

#include <cstdint>
#include <utility>

#include "cuda_check.cuh"

namespace lc {

/// Owns host memory that the GPU can copy directly, which `cudaMemcpyAsync` needs in order to
/// overlap with other work. Move-only. Allocation is slow, so reuse it. The caller must
/// synchronise before touching memory that a queued copy uses.
template <class T>
class PinnedBuffer {
 public:
  /// Allocates `count` elements. They are **not** zeroed.
  explicit PinnedBuffer(size_t count = 0) : size_(count) {
    if (count > SIZE_MAX / sizeof(T)) fail("%zu elements do not fit in any memory", count);
    CUDA_CHECK(cudaMallocHost(&data_, bytes()));
  }
  /// Takes over the memory of `other`, which is left empty.
  PinnedBuffer(PinnedBuffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  /// Exchanges memory with `other`, which frees the old array in its turn.
  PinnedBuffer& operator=(PinnedBuffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~PinnedBuffer() { cudaFreeHost(data_); }

  /// The host pointer.
  T* data() const { return data_; }
  /// The number of elements.
  size_t size() const { return size_; }
  /// The number of bytes.
  size_t bytes() const { return size_ * sizeof(T); }
  /// One element, unchecked.
  T& operator[](size_t index) const { return data_[index]; }
  /// The start, for standard algorithms.
  T* begin() const { return data_; }
  /// The end, for standard algorithms.
  T* end() const { return data_ + size_; }

 private:
  T* data_ = nullptr;
  size_t size_;
};

}  // namespace lc
