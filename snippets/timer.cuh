/// @file
/// Benchmark timers: warm up, repeat, take the median.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "stream.cuh"

namespace lc {

/// The middle sample, or the upper of the two middle ones. Unlike a mean, it ignores outliers.
inline double median(std::vector<double> samples) {
  if (samples.empty()) fail("a median needs at least one sample");
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

/// The median GPU time of `work()`, in milliseconds, after one untimed call.
///
/// `work` must queue everything on `stream`, and need not synchronise. All repeats are queued
/// before the first is waited for, so the GPU does not sit idle while the host launches.
template <class Work>
double time_gpu_ms(Work&& work, int repeats = 15, cudaStream_t stream = nullptr) {
  const std::vector<Event> marks(std::max(repeats, 0) + 1);
  for (const Event& mark : marks) {
    work();
    mark.record(stream);
  }
  CUDA_CHECK(cudaGetLastError());
  std::vector<double> samples;
  for (int i = 0; i < repeats; ++i) samples.push_back(marks[i + 1].ms_since(marks[i]));
  return median(samples);
}

/// The median wall-clock time of `work()`, in milliseconds, after one untimed call.
/// If `work` uses the GPU, it must synchronise before it returns.
template <class Work>
double time_host_ms(Work&& work, int repeats = 5) {
  using Clock = std::chrono::steady_clock;
  work();
  std::vector<double> samples;
  for (int i = 0; i < repeats; ++i) {
    const auto start = Clock::now();
    work();
    samples.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return median(samples);
}

/// Billions a second: GB/s if `count` is bytes, GFLOP/s if it is operations.
inline double giga_per_second(double count, double ms) { return count / ms * 1e-6; }

}  // namespace lc
