// %%
// ---
// summary: Turn an array into its sum, minimum or maximum, as fast as memory can deliver it.
// order: 10
// prerequisites: [memory/transpose]
// ---
// # Reduction
//
// A **reduction** turns an array into one value: its sum, say, or its largest element. On a CPU it
// is a loop in which each step needs the one before, which is no use to thousands of threads. But
// addition does not care where the brackets go, so we may add pairs, then pairs of pairs. Every
// addition in one level of that tree can happen at once.
//
// ```{diagram} reduction_tree
// :alt: Eight numbers are folded in half three times, leaving four sums, then two, then one.
//
// Each step adds the upper half to the lower half. A million numbers take twenty steps.
// ```
//
// There is one addition for every four bytes read, so memory sets the speed limit, and we measure
// each kernel in bytes read a second.

// %% [fold] Includes

#include <cub/device/device_reduce.cuh>
#include <numeric>

#include "arguments.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "parallel_for.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%
// ## One total for all threads
//
// If every thread ran `*total += in[i]`, many would read the same old total, and all but one of
// their additions would be lost. `atomicAdd` reads, adds and writes as one step that no other
// thread can come between.

constexpr int block_size = 256;

__global__ void sum_atomic(const float* in, size_t n, float* total) {  // *total starts at 0
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  if (i < n) atomicAdd(total, in[i]);
}

// %%
// This is right, and very slow: atomics on one address take turns, so we have rebuilt the serial
// loop. It has a second flaw. A float sum is rounded at every step, so `(a + b) + c` need not equal
// `a + (b + c)`, and on a GPU the order of the turns can change from launch to launch. Here is one
// array summed three times, beside the last kernel of this lesson, which always uses the same
// order:
//
// ```{output} repeats
// ```
//
// A tree tends to be more accurate, too. It adds numbers of like size, where the loop keeps adding
// small numbers to a large total that has no digits left for them.
//
// ## A tree in shared memory
//
// The tree suits any operation whose operands can be regrouped and reordered, so from here on the
// operation is a template parameter. Its **identity** is the value that changes nothing. Threads
// past the end of the array contribute that.

struct Sum {
  static constexpr float identity = 0;
  __device__ float operator()(float a, float b) const { return a + b; }
};
struct Min {
  static constexpr float identity = INFINITY;
  __device__ float operator()(float a, float b) const { return fminf(a, b); }
};
struct Max {
  static constexpr float identity = -INFINITY;
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// %%
// Each block folds its 256 elements in [shared memory](../memory/transpose.cu), as in the picture.
// Every step reads what other threads wrote in the step before, so each needs a barrier.

template <class Op>
__global__ void reduce_tree(const float* in, size_t n, float* out, Op op) {
  __shared__ float values[block_size];
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  values[threadIdx.x] = i < n ? in[i] : Op::identity;
  for (unsigned half = block_size / 2; half > 0; half /= 2) {
    __syncthreads();  // outside the `if`: every thread of the block must reach it
    if (threadIdx.x < half)
      values[threadIdx.x] = op(values[threadIdx.x], values[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) out[blockIdx.x] = values[0];
}

// %%
// That leaves one value for each block. There is no `__syncthreads()` between blocks, but a kernel
// starts only when the one queued before it has finished. So we launch again on the blocks'
// results, until one is left.

// `scratch` needs room for the results of every pass but the last.
template <class Kernel, class Op>
void reduce_in_passes(Kernel kernel, const float* in, size_t n, float* out, float* scratch, Op op) {
  while (n > block_size) {
    const size_t blocks = lc::ceil_div(n, block_size);
    kernel<<<blocks, block_size>>>(in, n, scratch, op);
    in = scratch;
    scratch += blocks;
    n = blocks;
  }
  kernel<<<1, block_size>>>(in, n, out, op);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ## Warp shuffles
//
// The tree spends its time at eight barriers, with most threads idle. The 32 threads of a warp,
// called its **lanes**, have a shorter way to talk. A **shuffle** lets each lane read a register of
// another: `__shfl_down_sync(mask, value, 16)` returns the `value` of the lane 16 places higher.
// The mask has a bit for each lane that takes part, and all of those must make the call.
//
// Five shuffles reduce a warp. The warps then meet once in shared memory, so one barrier is left.

// Every lane must call this. Lane 0 gets the result.
template <class Op>
__device__ float warp_reduce(float value, Op op) {
  for (int half = 16; half > 0; half /= 2)
    value = op(value, __shfl_down_sync(0xffffffff, value, half));
  return value;
}

// Every thread must call this. Thread 0 gets the result. Put a barrier between two calls.
template <class Op>
__device__ float block_reduce(float value, Op op) {
  constexpr int warps = block_size / 32;
  __shared__ float of_warp[warps];
  value = warp_reduce(value, op);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x >= 32) return value;
  return warp_reduce(threadIdx.x < warps ? of_warp[threadIdx.x] : Op::identity, op);
}

template <class Op>
__global__ void reduce_shuffle(const float* in, size_t n, float* out, Op op) {
  const size_t i = size_t{blockIdx.x} * block_size + threadIdx.x;
  const float value = block_reduce(i < n ? in[i] : Op::identity, op);
  if (threadIdx.x == 0) out[blockIdx.x] = value;
}

// %%
// ## More work for each thread
//
// With one barrier in place of eight, the rate goes from {value}`bandwidth/shared tree:,.0f` to
// {value}`bandwidth/warp shuffles:,.0f` GB/s. The larger waste is that a thread loads four bytes,
// waits hundreds of cycles for them, and then pays for a whole tree. Memory reaches full speed only
// when many loads are under way at once.
//
// So launch fewer blocks, and let each thread first reduce a long share of the array in a register,
// with the grid-stride loop from [vector addition](../basics/vector_add.cu). As there, a **vector
// load** fetches a whole `float4`. A second loop takes the last few elements, or all of them if the
// array does not start at a multiple of 16 bytes.

template <class Op>
__device__ float thread_reduce(const float* in, size_t n, Op op) {
  const size_t first = size_t{blockIdx.x} * block_size + threadIdx.x;
  const size_t threads = size_t{gridDim.x} * block_size;
  const size_t quads = reinterpret_cast<uintptr_t>(in) % sizeof(float4) == 0 ? n / 4 : 0;
  float value = Op::identity;
  for (size_t i = first; i < quads; i += threads) {
    const float4 quad = reinterpret_cast<const float4*>(in)[i];
    value = op(value, op(op(quad.x, quad.y), op(quad.z, quad.w)));
  }
  for (size_t i = 4 * quads + first; i < n; i += threads) value = op(value, in[i]);
  return value;
}

template <class Op>
__global__ void reduce_vectors(const float* in, size_t n, float* out, Op op) {
  const float value = block_reduce(thread_reduce(in, n, op), op);
  if (threadIdx.x == 0) out[blockIdx.x] = value;
}

// %%
// Two launches now do for any size: one with many blocks, and one with a single block to reduce
// their results.
//
// ## One pass
//
// The second launch can go too. Each block stores its result and then adds one to a counter. The
// block that finds itself last knows that all the results are in, and reduces them. No block waits
// for another, and whichever comes last adds the same numbers in the same order.
//
// One thread's writes may become visible to other blocks in a different order than it made them, so
// the counter could run ahead of the result. `__threadfence()` forbids that: it keeps a thread's
// accesses before it ahead of its accesses after it, as seen from the whole device.

template <class Op>
__global__ void reduce_one_pass(const float* in, size_t n, float* out, float* of_block,
                                unsigned* finished, Op op) {
  float value = block_reduce(thread_reduce(in, n, op), op);
  bool last = false;
  if (threadIdx.x == 0) {
    of_block[blockIdx.x] = value;
    __threadfence();  // write the result, and only then count it
    // atomicInc returns the old count, and wraps to 0 after the limit: ready for the next launch.
    last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();  // see the count, and only then read the results
  }
  if (!__syncthreads_or(last)) return;  // a barrier that also tells whether any thread said true

  value = Op::identity;
  for (unsigned b = threadIdx.x; b < gridDim.x; b += block_size) value = op(value, of_block[b]);
  value = block_reduce(value, op);
  if (threadIdx.x == 0) *out = value;
}

// Enough blocks to fill any card, but no more than have work to do.
constexpr size_t max_blocks = 4096;
unsigned blocks_for(size_t n) {
  return std::clamp<size_t>(lc::ceil_div(n, 8 * block_size), 1, max_blocks);
}

// Owns the scratch memory, so use one Reducer for each stream. `in` and `out` are on the device.
class Reducer {
 public:
  template <class Op>
  void operator()(const float* in, size_t n, float* out, Op op, cudaStream_t stream = nullptr) {
    reduce_one_pass<<<blocks_for(n), block_size, 0, stream>>>(in, n, out, of_block_.data(),
                                                              finished_.data(), op);
    CUDA_CHECK(cudaGetLastError());
  }

 private:
  lc::DeviceBuffer<float> of_block_{max_blocks};
  lc::DeviceBuffer<unsigned> finished_{std::vector{0u}};
};

// %% [companion]
// ## In real work: CUB
//
// [CUB](https://nvidia.github.io/cccl/cub/) comes with the toolkit. Its `DeviceReduce` has `Sum`,
// `Min`, `Max`, `ArgMin` and more, for any type, and `cub::BlockReduce` does the job of our
// `block_reduce` inside a kernel of your own. We supply the scratch memory: called with a null
// pointer, `Sum` only says how much it needs. From Python, use CuPy. The Rust tab stays on the CPU,
// where [the same tree](#the-same-tree-on-a-cpu) turns up.

void sum_with_cub(const float* in, size_t n, float* out, lc::DeviceBuffer<char>& scratch) {
  size_t bytes = 0;
  CUDA_CHECK(cub::DeviceReduce::Sum(nullptr, bytes, in, out, n));
  if (bytes > scratch.size()) scratch = lc::DeviceBuffer<char>(bytes);
  CUDA_CHECK(cub::DeviceReduce::Sum(scratch.data(), bytes, in, out, n));
}

// %% [fold] Checks and benchmark

// Calls `visit(name, launch)` for each way to reduce `in` into `out`.
template <class Op, class Visit>
void for_each_method(const float* in, size_t n, float* out, Op op, Visit visit) {
  lc::DeviceBuffer<float> scratch(n / (block_size - 1) + 8);
  lc::DeviceBuffer<char> cub_scratch;
  Reducer reduce;
  if constexpr (std::is_same_v<Op, Sum>) {
    visit("atomics", [&](size_t count) {
      CUDA_CHECK(cudaMemsetAsync(out, 0, sizeof(float)));
      sum_atomic<<<lc::ceil_div(count, block_size), block_size>>>(in, count, out);
    });
  }
  visit("shared tree", [&](size_t count) {
    reduce_in_passes(reduce_tree<Op>, in, count, out, scratch.data(), op);
  });
  visit("warp shuffles", [&](size_t count) {
    reduce_in_passes(reduce_shuffle<Op>, in, count, out, scratch.data(), op);
  });
  scratch.fill_bytes(0xff);
  visit("vector loads", [&](size_t count) {
    reduce_vectors<<<blocks_for(count), block_size>>>(in, count, scratch.data(), op);
    reduce_vectors<<<1, block_size>>>(scratch.data(), blocks_for(count), out, op);
  });
  visit("one pass", [&](size_t count) { reduce(in, count, out, op); });
  if constexpr (std::is_same_v<Op, Sum>)
    visit("CUB", [&](size_t count) { sum_with_cub(in, count, out, cub_scratch); });
}

// Reduces all but the first `skip` values, twice, since a launch may leave state behind.
template <class Op>
void check(Op op, const std::vector<float>& values, size_t skip, float want) {
  const lc::DeviceBuffer<float> in(values);
  lc::DeviceBuffer<float> out(1);
  const size_t n = values.size() - skip;
  for_each_method(in.data() + skip, n, out.data(), op, [&](const char* name, auto launch) {
    for (int repeat = 0; repeat < (n < 10'000 ? 2 : 1); ++repeat) {
      out.fill_bytes(0xff);
      launch(n);
      lc::expect_equal(name + (" of " + std::to_string(n)), out.download(), {want});
    }
  });
}

// Sums of small whole numbers are exact in any order, so one lost element shows.
void check_size(size_t n, size_t skip) {
  std::vector<float> values(skip + n);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 2 + lc::random_bits(i, 1) % 15;
  check(Sum{}, values, skip, std::accumulate(values.begin() + skip, values.end(), 0.f));
  if (n > 10'000) return;
  values.back() = 1;
  check(Min{}, values, skip, 1);
  for (float& value : values) value = -value;
  check(Max{}, values, skip, -1);
}

// The sum of lc::random_buffer<float>(n, 2), in double precision on the host.
double reference_sum(size_t n) {
  std::vector<double> parts(64);
  lc::parallel_for(parts.size(), [&](size_t part) {
    double sum = 0;
    for (size_t i = part; i < n; i += 64) sum += lc::random_value<float>(i, 2);
    parts[part] = sum;
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

void show_repeats(size_t n) {
  const auto in = lc::random_buffer<float>(n, 2);
  lc::DeviceBuffer<float> out(1);
  lc::section("repeats");
  for_each_method(in.data(), n, out.data(), Sum{}, [&](const std::string& name, auto launch) {
    if (name != "atomics" && name != "one pass") return;
    std::printf("%-10s", name.c_str());
    for (int repeat = 0; repeat < 3; ++repeat) {
      launch(n);
      std::printf(" %14.6f", out.download()[0]);
    }
    std::printf("\n");
  });
  std::printf("%-10s %14.6f\n", "in double", reference_sum(n));
}

void benchmark(size_t n) {
  const auto in = lc::random_buffer<float>(n, 2);
  const double want = reference_sum(n);
  lc::DeviceBuffer<float> out(1);
  double ours = 0;
  lc::section("speed");
  std::printf("sum of %zu floats\n", n);
  for_each_method(in.data(), n, out.data(), Sum{}, [&](const std::string& name, auto launch) {
    const bool slow = name == "atomics";
    const size_t count = slow ? n / 16 : n;
    out.fill_bytes(0xff);
    const double ms = lc::time_gpu_ms([&] { launch(count); }, slow ? 3 : 15);
    // A sum of random signs is about the root of their number, and so is the scale of its error.
    const double error = std::abs(out.download()[0] - (slow ? reference_sum(count) : want));
    lc::expect(name, error < lc::tolerance<float>(slow ? count : 64) * std::sqrt(count));
    const double speed = lc::giga_per_second(count * sizeof(float), ms);
    std::printf("%-14s %7.1f GB/s%s\n", name.c_str(), speed, slow ? " (on a sixteenth)" : "");
    lc::bar("bandwidth", name, speed);
    if (name == "one pass") ours = speed;
    if (name == "CUB") lc::versus_peer(ours, "cub::DeviceReduce", speed, "GB/s");
  });
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  arguments.done();
  for (const size_t n : {1, 33, 256, 257, 1030, 9999, 530'003}) check_size(n, 0);
  check_size(2500, 1);  // not aligned for float4
  lc::section("checks");
  std::printf("%zu sums, minima and maxima are exact\n", lc::values_compared());
  show_repeats(arguments.quick() ? 10'000 : 1 << 22);
  if (!arguments.quick()) benchmark(lc::shrink_to_fit(size_t{1} << 28, 5));
}

// %%
// ## Results
//
// ```{chart} bandwidth
// :x: GB/s
// :peer: CUB
//
// The atomics are so slow that they are timed on a sixteenth of the array.
// ```
//
// The one-pass kernel runs at {value}`vs_peer:.2f` times the speed of CUB. Both do little but wait
// for memory, so there is not much left to gain. Giving each thread more work was the step that
// mattered. Saving a launch is worth a few microseconds at most, which shows only on small arrays.
//
// ```{output} speed
// :fold: The figures, as the program prints them
// ```
//
// ```{output} checks
// ```
//
// ## The same tree on a CPU
//
// The Rust tab above reduces with [Rayon](https://docs.rs/rayon), on all the cores of the host.
// Its `par_iter().reduce(identity, op)` asks for just what our kernels do, and for the same
// reasons. Rayon cuts the array in half, and the halves again, until each core has work. Each piece
// is folded in a plain loop that starts from the identity, as in `thread_reduce`, and the pieces'
// results are combined in pairs, as in `block_reduce`. Only an operation that can be regrouped
// gives the same answer for every such tree, and only a true identity can be used once a piece.
//
// The difference is who shapes the tree. A kernel's is fixed by its grid, and barriers keep its
// levels apart. Rayon's grows as idle cores take work from busy ones, so a float sum may round
// differently from run to run, as `sum_atomic` does. The program adds small whole numbers, which
// are exact in any order.
//
// A compiler will not regroup a float sum for us, so within a piece each addition waits for the one
// before. `parallel_lanes` keeps sixteen running results, which do for a core's vector instructions
// what the lanes do for a warp. How much that gains depends on the compiler and on the operation.
//
// The tab's rates were measured on the CPU of the machine that holds the card. Set them beside the
// chart above: with enough cores at work, a CPU too is left waiting for its memory.
//
// ## Things to try
//
// - Change `max_blocks`. How few blocks still reach full speed, and do the last digits of the sum
//   stay the same?
// - Make a dot product by multiplying inside `thread_reduce`. Compare it with a kernel that stores
//   the products for `Reducer` to sum.
// - Find where the maximum is: reduce pairs of a value and its index, with two shuffles a step.
