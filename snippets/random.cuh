/// @file
/// Test data that depends only on the index and a seed, so host and device make the same numbers.
/// For simulations, use cuRAND.
#pragma once

#include <cstdint>
#include <vector>

#include "device_buffer.cuh"

namespace lc {

/// 64 well-mixed bits for an index (the SplitMix64 mixing function).
__host__ __device__ inline uint64_t random_bits(uint64_t index, uint32_t seed) {
  uint64_t bits = (index + 1 + (uint64_t{seed} << 40)) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// A uniform value: any bit pattern for an integer `T`, and from -1 up to 1 for other types.
template <class T>
__host__ __device__ T random_value(uint64_t index, uint32_t seed) {
  const uint64_t bits = random_bits(index, seed);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else {
    return static_cast<T>(static_cast<float>(bits >> 40) * 0x1p-23f - 1.f);
  }
}

/// A host array whose element `i` is `random_value<T>(i, seed)`.
template <class T>
std::vector<T> random_vector(size_t count, uint32_t seed) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = random_value<T>(i, seed);
  return values;
}

/// @cond
template <class T>
__global__ void fill_random(T* values, size_t count, uint32_t seed) {
  const size_t step = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step)
    values[i] = random_value<T>(i, seed);
}
/// @endcond

/// The same array, made on the device by a kernel on the default stream.
template <class T>
DeviceBuffer<T> random_buffer(size_t count, uint32_t seed) {
  DeviceBuffer<T> values(count);
  fill_random<<<count / 8192 + 1, 256>>>(values.data(), count, seed);
  CUDA_CHECK(cudaGetLastError());
  return values;
}

}  // namespace lc
