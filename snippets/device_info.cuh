/// @file
/// Sizes work for the card that is present.
#pragma once

#include "cuda_check.cuh"

namespace lc {

/// How many groups of `group` it takes to cover `count`: the usual number of blocks.
__host__ __device__ constexpr size_t ceil_div(size_t count, size_t group) {
  return count / group + (count % group != 0);
}

/// One attribute of the current device, such as `cudaDevAttrMultiProcessorCount`.
inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0, answer = 0;
  CUDA_CHECK(cudaGetDevice(&device));
  CUDA_CHECK(cudaDeviceGetAttribute(&answer, attribute, device));
  return answer;
}

/// The compute capability of the current device as one number: 80 for sm_80.
inline int compute_capability() {
  return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
         device_attribute(cudaDevAttrComputeCapabilityMinor);
}

/// Nine tenths of the free memory on the current device. Libraries need some of the rest.
inline size_t usable_device_bytes() {
  size_t free = 0, total = 0;
  CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return free / 10 * 9;
}

/// Halves `count` until that many items of `bytes_each` fit on the device. For default sizes.
inline size_t shrink_to_fit(size_t count, size_t bytes_each) {
  const size_t most = usable_device_bytes() / bytes_each;
  while (count > most && count > 1) count /= 2;
  return count;
}

/// Exits with one line unless `bytes` fit on the device. For sizes that a user chose.
inline void require_device_bytes(double bytes) {
  const auto usable = static_cast<double>(usable_device_bytes());
  if (bytes > usable)
    fail("this size needs %.1f GB of device memory, and %.1f GB can be used", bytes * 1e-9,
         usable * 1e-9);
}

}  // namespace lc
