// %%
// ---
// summary: Compute running totals in one pass over memory, and use them to filter an array.
// order: 20
// prerequisites: [patterns/reduction]
// ---
// # Scan
//
// A **scan**, or prefix sum, replaces each element by the total so far: `3 1 4 1` becomes
// `3 4 8 9`. It answers a question that parallel programs ask all the time. If every thread has a
// different amount to write, where does mine go? Filtering, radix sorting and building sparse
// matrices all rest on it.
//
// Each total seems to need the one before. But as in a [reduction](reduction.cu), we may regroup
// the additions. Let every element add its neighbour on the left, then the one two places left,
// then four. The stretch that each element has summed doubles at every step.
//
// ```{diagram} scan_steps
// :alt: Eight numbers become running totals in three steps, adding from 1, 2 and 4 places left.
//
// The green totals are complete.
// ```

// %% [fold] Includes

#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <numeric>

#include "arguments.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "parallel_for.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%
// ## A warp, then a block
//
// In a warp, each row of the picture is one shuffle. `__shfl_up_sync` reads from a lower lane, and
// `__shfl_sync` from the lane that we name. It is handiest to get back two sums: that of the lanes
// before this one, and that of all lanes. The first is known as the **exclusive** scan; adding the
// lane's own value gives the **inclusive** one, as in the picture.

constexpr int block_size = 256;
constexpr unsigned all_lanes = 0xffffffff;

template <class T>
struct Sums {
  T before, total;
};

// Every lane must call this.
template <class T>
__device__ Sums<T> warp_scan(T value) {
  const int lane = threadIdx.x % 32;
  for (int distance = 1; distance < 32; distance *= 2) {
    const T left = __shfl_up_sync(all_lanes, value, distance);
    if (lane >= distance) value += left;
  }
  const T left = __shfl_up_sync(all_lanes, value, 1);
  return {lane > 0 ? left : 0, __shfl_sync(all_lanes, value, 31)};
}

// %%
// Every larger scan is built the same way: scan the parts, scan the parts' totals, and add to each
// part the total of those before it. In a block the parts are warps. There are only eight, so a
// plain loop will do for their totals.

// Every thread must call this, with the total of its warp. Put a barrier between two calls.
template <class T>
__device__ Sums<T> scan_of_warps(T warp_total) {
  __shared__ T totals[block_size / 32];
  if (threadIdx.x % 32 == 0) totals[threadIdx.x / 32] = warp_total;
  __syncthreads();
  Sums<T> sums{};
  for (unsigned warp = 0; warp < block_size / 32; ++warp) {
    if (warp == threadIdx.x / 32) sums.before = sums.total;
    sums.total += totals[warp];
  }
  return sums;
}

// %%
// ## Many blocks
//
// One level up, the parts are blocks, and the three steps are three launches. The middle one is
// itself a scan, of an array 256 times shorter, so the function calls itself.

template <class T>
__global__ void scan_each_block(const T* in, size_t n, T* out, T* totals) {
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  const T value = i < n ? in[i] : 0;
  const Sums<T> lanes = warp_scan(value), warps = scan_of_warps(lanes.total);
  if (i < n) out[i] = warps.before + lanes.before + value;
  if (threadIdx.x == 0) totals[blockIdx.x] = warps.total;
}

template <class T>
__global__ void add_earlier_blocks(T* out, size_t n, const T* scanned_totals) {
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  if (blockIdx.x > 0 && i < n) out[i] += scanned_totals[blockIdx.x - 1];
}

// `totals` needs room for one value a block, at every level.
template <class T>
void scan_then_add(const T* in, size_t n, T* out, T* totals) {
  const size_t blocks = lc::ceil_div(n, block_size);
  scan_each_block<<<blocks, block_size>>>(in, n, out, totals);
  CUDA_CHECK(cudaGetLastError());
  if (blocks == 1) return;
  scan_then_add(totals, blocks, totals, totals + blocks);
  add_earlier_blocks<<<blocks, block_size>>>(out, n, totals);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ## Larger tiles
//
// This reaches {value}`bandwidth/scan then add:,.0f` GB/s, if we count only the one read and one
// write that a scan cannot avoid. It really reads and writes everything twice. And it has the fault
// that slowed the first reductions: one small load for each thread.
//
// So give each block a large **tile** of the array, to hold in registers. A warp takes its stretch
// of the tile in rows of 128 elements, four neighbours to a lane, which makes each row one
// coalesced load, of 16 bytes a lane. A lane sums its four alone, and the warp scans only those
// sums. A tile that is cut short by the end of the array, or is not aligned, moves one element at a
// time.

constexpr int rows = 12, tile_size = block_size * rows * 4;

template <class T>
struct Tile {
  struct alignas(4 * sizeof(T)) Quad {
    T at[4];
  };
  Quad mine[rows];  // this thread's running totals, counted from the start of its warp's stretch
  Sums<T> warps;
  size_t first;  // where mine[0] is in the array
  bool whole;

  // Loads and scans tile number `tile`. Every thread must call this.
  __device__ Tile(const T* in, size_t n, size_t tile)
      : first(tile * tile_size + threadIdx.x / 32 * rows * 128 + threadIdx.x % 32 * 4),
        whole((tile + 1) * tile_size <= n) {
    if (whole && reinterpret_cast<uintptr_t>(in) % sizeof(Quad) == 0) {
      for (int r = 0; r < rows; ++r) mine[r] = *reinterpret_cast<const Quad*>(in + first + r * 128);
    } else {
      for (int r = 0; r < rows; ++r)
        for (size_t k = 0, i = first + r * 128; k < 4; ++k, ++i) mine[r].at[k] = i < n ? in[i] : 0;
    }
    T earlier_rows = 0;
#pragma unroll
    for (Quad& quad : mine) {
      for (int k = 1; k < 4; ++k) quad.at[k] += quad.at[k - 1];
      const Sums<T> lanes = warp_scan(quad.at[3]);
      for (T& element : quad.at) element += earlier_rows + lanes.before;
      earlier_rows += lanes.total;
    }
    warps = scan_of_warps(earlier_rows);
  }

  __device__ void store(T* out, size_t n, T earlier_tiles) {
    for (Quad& quad : mine)
      for (T& element : quad.at) element += earlier_tiles + warps.before;
    if (whole && reinterpret_cast<uintptr_t>(out) % sizeof(Quad) == 0) {
      for (int r = 0; r < rows; ++r) *reinterpret_cast<Quad*>(out + first + r * 128) = mine[r];
    } else {
      for (int r = 0; r < rows; ++r)
        for (size_t k = 0, i = first + r * 128; k < 4; ++k, ++i)
          if (i < n) out[i] = mine[r].at[k];
    }
  }
};

// %%
// We can also save a write. Let the first launch store only each tile's total. Once those are
// scanned, the last launch loads each tile again and stores its finished values.

template <class T>
__global__ void total_each_tile(const T* in, size_t n, T* totals) {
  const Tile<T> tile(in, n, blockIdx.x);
  if (threadIdx.x == 0) totals[blockIdx.x] = tile.warps.total;
}

template <class T>
__global__ void scan_each_tile(const T* in, size_t n, T* out, const T* scanned_totals) {
  Tile<T>(in, n, blockIdx.x).store(out, n, blockIdx.x > 0 ? scanned_totals[blockIdx.x - 1] : 0);
}

template <class T>
void total_then_scan(const T* in, size_t n, T* out, T* totals) {
  const size_t tiles = lc::ceil_div(n, tile_size);
  total_each_tile<<<tiles, block_size>>>(in, n, totals);
  scan_then_add(totals, tiles, totals, totals + tiles);
  scan_each_tile<<<tiles, block_size>>>(in, n, out, totals);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ## A single pass
//
// That still reads the input twice. To read it once, a block must keep its tile in registers while
// it learns the sum of all earlier tiles from blocks that are running beside it. If each block
// waited for the one before to finish, they would run in single file. The way out is Duane Merrill
// and Michael Garland's **decoupled look-back**. Each tile posts its own total as soon as it has
// it, which depends on nobody. Then it walks back over earlier tiles, adding their totals, until it
// meets one that has posted a complete running total. Last, it posts its own running total.
//
// ```{diagram} scan_look_back
// :alt: Tile 4 adds the own totals of tiles 3 and 2 to the running total of tile 1, and stops.
// ```
//
// A post holds a state and a sum in eight bytes, which `cuda::atomic_ref`, the device's version of
// `std::atomic_ref`, loads and stores whole. Nobody can see a new state with an old sum, so we need
// no fence, and ask for the cheapest ordering, `relaxed`. One warp does the walk, 32 tiles at a
// step. `__ballot_sync` gathers one bit from each lane, and `__ffs` finds the lowest bit set,
// counting from 1.

enum State : int { nothing_yet, own_total, running_total };

template <class T>
struct alignas(8) Post {
  State state;
  T sum;
};

// Every lane of one warp must call this. Each gets the sum of all earlier tiles.
template <class T>
__device__ T look_back(Post<T>* posts, int tile, T total) {
  static_assert(sizeof(Post<T>) == 8, "T must fit in four bytes");
  using Atomic = cuda::atomic_ref<Post<T>, cuda::thread_scope_device>;
  const int lane = threadIdx.x;
  if (lane == 0) Atomic(posts[tile]).store({own_total, total}, cuda::memory_order_relaxed);
  T before = 0;
  unsigned complete = 0;
  for (int other = tile - 1 - lane; !complete; other -= 32) {
    Post<T> post{other < 0 ? running_total : nothing_yet, 0};
    while (post.state == nothing_yet) post = Atomic(posts[other]).load(cuda::memory_order_relaxed);
    complete = __ballot_sync(all_lanes, post.state == running_total);
    before += warp_scan(!complete || lane < __ffs(complete) ? post.sum : 0).total;
  }
  if (lane == 0)
    Atomic(posts[tile]).store({running_total, before + total}, cuda::memory_order_relaxed);
  return before;
}

// %%
// Waiting for another block is dangerous. CUDA may start blocks in any order, and if those that
// fill the card all wait for one that has not started, they wait for ever. So a block ignores
// `blockIdx` and draws its tile number from a counter. Every lower number then belongs to a block
// that has already started.
//
// A waiting block moves no data, so its multiprocessor needs other blocks to run meanwhile.
// Blocks share its fixed supply of registers, and `__launch_bounds__` tells the compiler to use few
// enough that three blocks fit.

template <class T>
__global__ void __launch_bounds__(block_size, 3)
    scan_single_pass(const T* in, size_t n, T* out, Post<T>* posts, int* tiles_taken) {
  __shared__ int number;
  __shared__ T earlier_tiles;
  if (threadIdx.x == 0) number = atomicAdd(tiles_taken, 1);
  __syncthreads();
  Tile<T> tile(in, n, number);
  if (threadIdx.x < 32) {
    const T before = look_back(posts, number, tile.warps.total);
    if (threadIdx.x == 0) earlier_tiles = before;
  }
  __syncthreads();
  tile.store(out, n, earlier_tiles);
}

// `in` and `out` are on the device, and may be the same. `scratch` grows when it has to.
template <class T>
void inclusive_scan(const T* in, size_t n, T* out, lc::DeviceBuffer<char>& scratch) {
  if (n == 0) return;
  const size_t tiles = lc::ceil_div(n, tile_size), bytes = tiles * sizeof(Post<T>) + sizeof(int);
  if (bytes > scratch.size()) scratch = lc::DeviceBuffer<char>(bytes);
  CUDA_CHECK(cudaMemsetAsync(scratch.data(), 0, bytes));  // nothing posted, no tile taken
  auto* posts = reinterpret_cast<Post<T>*>(scratch.data());
  scan_single_pass<<<tiles, block_size>>>(in, n, out, posts, reinterpret_cast<int*>(posts + tiles));
  CUDA_CHECK(cudaGetLastError());
}

// %%
// How far a block walks back depends on timing, so with floats the last digits can differ from run
// to run. Integer sums never differ.
//
// ## A use: compaction
//
// **Compaction** keeps the elements that pass a test, in order and without gaps. Mark each with 1
// or 0 and scan the marks. The total at a kept element is its place in the output, counting from 1,
// and the last total is how many were kept.

__global__ void mark_positive(const int* in, size_t n, int* marks) {
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  if (i < n) marks[i] = in[i] > 0;
}

__global__ void place_positive(const int* in, size_t n, const int* places, int* out) {
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  if (i < n && in[i] > 0) out[places[i] - 1] = in[i];
}

// `in` holds at least one element, and fewer than 2^31.
lc::DeviceBuffer<int> keep_positive(const lc::DeviceBuffer<int>& in) {
  const size_t n = in.size(), blocks = lc::ceil_div(n, block_size);
  lc::DeviceBuffer<int> places(n);
  lc::DeviceBuffer<char> scratch;
  mark_positive<<<blocks, block_size>>>(in.data(), n, places.data());
  inclusive_scan(places.data(), n, places.data(), scratch);
  lc::DeviceBuffer<int> out(places.download(n - 1, 1)[0]);
  place_positive<<<blocks, block_size>>>(in.data(), n, places.data(), out.data());
  CUDA_CHECK(cudaGetLastError());
  return out;
}

// %%
// ```{output} compaction
// ```
//
// ## In real work: CUB
//
// `cub::DeviceScan` uses the same look-back, for any type and any associative operation.
// `cub::DeviceSelect::If` compacts in a single pass, without ever storing the marks.

template <class T>
void scan_with_cub(const T* in, size_t n, T* out, lc::DeviceBuffer<char>& scratch) {
  size_t bytes = 0;
  CUDA_CHECK(cub::DeviceScan::InclusiveSum(nullptr, bytes, in, out, n));
  if (bytes > scratch.size()) scratch = lc::DeviceBuffer<char>(bytes);
  CUDA_CHECK(cub::DeviceScan::InclusiveSum(scratch.data(), bytes, in, out, n));
}

// %% [fold] Checks and benchmark

// Calls `visit(name, launch)` for each way to scan `in` into `out`.
template <class Visit>
void for_each_method(const float* in, size_t n, float* out, Visit visit) {
  lc::DeviceBuffer<float> totals(n / (block_size - 1) + 8);
  lc::DeviceBuffer<char> scratch;
  visit("scan then add", [&] { scan_then_add(in, n, out, totals.data()); });
  visit("total then scan", [&] { total_then_scan(in, n, out, totals.data()); });
  visit("single pass", [&] { inclusive_scan(in, n, out, scratch); });
  visit("CUB", [&] { scan_with_cub(in, n, out, scratch); });
}

// Scans all but the first `skip` values. Sums of small whole numbers are exact in any order.
void check_scan(size_t n, size_t skip) {
  std::vector<float> values(skip + n), want(n);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1 + lc::random_bits(i, 1) % 9;
  std::partial_sum(values.begin() + skip, values.end(), want.begin());
  lc::DeviceBuffer<float> in(values), out(skip + n);
  for_each_method(in.data() + skip, n, out.data() + skip, [&](const char* name, auto launch) {
    out.fill_bytes(0xff);
    launch();
    lc::expect_equal(name + (" of " + std::to_string(n)), out.download(skip, n), want);
  });
}

// Long walks happen only by chance, so stage one: 70 own totals after a running total.
__global__ void stage_look_back(Post<int>* posts, int* out) {
  for (int i = threadIdx.x; i < 80; i += 32) posts[i] = {i < 10 ? running_total : own_total, i};
  __syncwarp();
  out[threadIdx.x] = look_back(posts, 80, 0);
}

void check_compaction(size_t n, bool show) {
  std::vector<int> values = lc::random_vector<int>(n, 3), want;
  for (int& value : values)
    if ((value %= 10) > 0) want.push_back(value);
  const std::vector<int> got = keep_positive(lc::DeviceBuffer<int>(values)).download();
  lc::expect_equal("compaction", got, want);
  if (!show) return;
  lc::section("compaction");
  for (const bool kept : {false, true}) {
    std::printf("%-6s", kept ? "kept" : "input");
    for (const int value : kept ? got : values) std::printf("%3d", value);
    std::printf("\n");
  }
}

void benchmark(size_t n) {
  const auto in = lc::random_buffer<float>(n, 2);
  lc::DeviceBuffer<float> out(n);
  std::vector<double> want(1024);  // the running totals at the ends of equal parts
  const size_t part_size = n / want.size();
  lc::parallel_for(want.size(), [&](size_t part) {
    double sum = 0;
    for (size_t i = 0; i < part_size; ++i) sum += lc::random_value<float>(part * part_size + i, 2);
    want[part] = sum;
  });
  std::partial_sum(want.begin(), want.end(), want.begin());
  double ours = 0;
  lc::section("speed");
  std::printf("scan of %zu floats\n", n);
  for_each_method(in.data(), n, out.data(), [&](const std::string& name, auto launch) {
    out.fill_bytes(0xff);
    const double speed = lc::giga_per_second(2.0 * in.bytes(), lc::time_gpu_ms(launch));
    std::vector<float> got;
    for (size_t end = part_size; end <= n; end += part_size)
      got.push_back(out.download(end - 1, 1)[0]);
    lc::expect_close(name, got, want, lc::tolerance<float>(1024));
    std::printf("%-16s %7.1f GB/s\n", name.c_str(), speed);
    lc::bar("bandwidth", name, speed);
    if (name == "single pass") ours = speed;
    if (name == "CUB") lc::versus_peer(ours, "cub::DeviceScan", speed, "GB/s");
  });
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  arguments.done();
  for (const int n : {1, 33, 257, tile_size - 1, tile_size, 5 * tile_size + 5}) check_scan(n, 0);
  check_scan(tile_size + 1, 1);  // not aligned for 16-byte loads
  lc::DeviceBuffer<Post<int>> posts(81);
  lc::DeviceBuffer<int> sums(32);
  stage_look_back<<<1, 32>>>(posts.data(), sums.data());
  lc::expect_equal("look-back", sums.download(), std::vector(32, (9 + 79) * 71 / 2));
  check_compaction(2 * tile_size + 77, false);
  check_compaction(16, true);
  lc::section("checks");
  std::printf("%zu values are exact\n", lc::values_compared());
  if (!arguments.quick()) benchmark(lc::shrink_to_fit(size_t{1} << 28, 9));
}

// %%
// ## Results
//
// ```{chart} bandwidth
// :x: GB/s, counting one read and one write
// :peer: CUB
// ```
//
// Our three versions move each element four, three and two times, and only two of those count as
// useful. The single pass runs at {value}`vs_peer:.2f` times the speed of CUB.
//
// ```{output} speed
// :fold: The figures, as the program prints them
// ```
//
// ```{output} checks
// ```
//
// ## Things to try
//
// - Set `rows` to 4, then to 1. Smaller tiles mean more look-backs, and fewer loads under way
//   while a block waits.
// - Make the scan exclusive, so that `3 1 4 1` becomes `0 3 4 8`.
// - Compact in one kernel: make the marks as `Tile` loads, and place the elements as it stores.
