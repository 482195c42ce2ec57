/// @file
/// A loop on all CPU cores, for fair baselines and quick references.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace lc {

/// How many threads parallel_for() uses.
inline unsigned host_threads() { return std::max(1u, std::thread::hardware_concurrency()); }

/// Calls `body(i)` for every `i` below `count`, and returns when all calls have.
/// Threads take one index at a time, so make each a good piece of work, such as a row.
template <class Body>
void parallel_for(size_t count, Body&& body) {
  std::atomic<size_t> next{0};
  std::vector<std::thread> threads;
  for (size_t t = 0; t < std::min<size_t>(host_threads(), count); ++t)
    threads.emplace_back([&] {
      for (size_t i = next++; i < count; i = next++) body(i);
    });
  for (std::thread& thread : threads) thread.join();
}

}  // namespace lc
