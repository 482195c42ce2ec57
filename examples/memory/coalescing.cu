// %%
// ---
// summary: Why neighbouring threads should read neighbouring addresses, counted and measured.
// thumbnail: stride
// order: 10
// prerequisites: [basics/vector_add, basics/timing]
// runs:
//   traffic: {args: [--once], device: cpu, profile: true}
// ---
// # Coalescing
//
// Two kernels can read the same number of floats and differ many times in speed. What counts is
// which addresses are read *together*.
//
// The 32 threads of a warp run a load as one instruction, which makes one *request* to *global
// memory*, the memory that `cudaMalloc` gives you. That memory does not deliver single floats. It
// delivers *sectors*: pieces of 32 bytes that start at multiples of 32. The hardware merges, or
// *coalesces*, the warp's 32 addresses into a list of sectors, and fetches each one whole.
//
// ```{diagram} coalescing_sectors
// :alt: Eight threads that read neighbouring floats need one sector. Spread out, they need more.
// Eight of a warp's threads. Coloured floats are used; the grey ones are fetched with them.
// ```
//
// So the cost of a load is its number of **sectors per request**. For 32 different floats the best
// is 4, and the worst is 32.

// %% [fold] Includes

#include "arguments.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%
// ## Consecutive addresses
//
// When thread `i` reads element `i`, every byte fetched is used. The pictures on this page are
// drawn from a run: they show what the first warp touched. A *lane* is one of its 32 threads.

__device__ size_t thread_index() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

__global__ void read_consecutive(const float* in, float* out, size_t n) {
  const size_t i = thread_index();
  if (i < n) out[i] = in[i];
}

// %%
// ```{warp-picture} traffic
// :kernel: read_consecutive
// :access: load
// ```
//
// This kernel moves {value}`consecutive:,.0f` GB/s, where a `cudaMemcpy` within the device moves
// {value}`memcpy:,.0f`. As in [vector addition](../basics/vector_add.cu), one float for each thread
// keeps too few loads under way. But it is our baseline, and only its addresses will change. Speeds
// count the *useful* bytes, those that the threads asked for.
//
// ## An offset costs little
//
// `cudaMalloc` returns addresses that are multiples of 256. Start one float later and the warp's
// 128 bytes straddle five sectors.

__global__ void read_shifted(const float* in, float* out, size_t n, size_t offset) {
  const size_t i = thread_index();
  if (i < n) out[i] = in[i + offset];
}

// %%
// ```{warp-picture} traffic
// :kernel: read_shifted
// :access: load
// An offset of 1.
// ```
//
// That looks like a quarter more traffic. But the next warp wants the rest of the fifth sector, and
// finds it in a cache, so the memory chips still deliver each sector about once. The slowest offset
// keeps {value}`worst_offset:.0%` of the speed of offset 0.
//
// ```{chart} offset
// :x: offset in floats
// :y: useful GB/s
// ```
//
// ## A stride costs a lot
//
// Now let the threads read every second float, or every eighth. This is what happens when they walk
// down a column of a matrix that is stored by rows. Nobody wants the floats between, so no cache
// can help.

__global__ void read_strided(const float* in, float* out, size_t n, size_t stride) {
  const size_t i = thread_index();
  if (i < n) out[i] = in[i * stride];
}

// %%
// ```{warp-picture} traffic
// :kernel: read_strided
// :access: load
// A stride of 2.
// ```
//
// Counting sectors predicts the speed. With stride $s$ a warp reads $4s$ sectors, up to 32, and
// still writes 4. Suppose that sectors move as fast as they do in `cudaMemcpy`. That is too hopeful
// for the smallest strides, which share the baseline's shortage of loads.
//
// ```{chart} stride
// :x: stride in floats
// :y: useful GB/s
// :log: x
// :peer: predicted from sectors
// ```
//
// From a stride of 8, each thread has a sector to itself and the count stops growing. The measured
// speed can fall further, because the cache may fetch a sector's neighbour with it, and memory
// chips are slower at scattered accesses. At a stride of 32 it is {value}`widest_stride:.0%` of the
// baseline.
//
// ## Strides in disguise: arrays of structures
//
// Few programs have a variable called `stride`. Many have an array of structures. This one is 32
// bytes long, so reading `x` from consecutive particles is a stride of 8 floats.

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};

__global__ void move_structures(Particle* particles, size_t n, float dt) {
  const size_t i = thread_index();
  if (i < n) particles[i].x += particles[i].vx * dt;
}

// %%
// ```{warp-picture} traffic
// :kernel: move_structures
// :access: store
// ```
//
// On a CPU this layout is often good, since one thread goes on to use the rest of the structure.
// For a warp, turn it inside out. A *structure of arrays* keeps each field in an array of its own,
// so a kernel fetches only the fields that it uses, and fetches them from consecutive addresses.

struct Particles {
  float *x, *y, *z, *vx, *vy, *vz, *mass, *charge;
};

__global__ void move_arrays(Particles particles, size_t n, float dt) {
  const size_t i = thread_index();
  if (i < n) particles.x[i] += particles.vx[i] * dt;
}

// %%
// ```{chart} layout
// :x: useful GB/s
// ```
//
// With no unwanted fields to move, the same arithmetic is {value}`layout_gain:.1f` times as fast.
// The rule to take away: make `threadIdx.x` step through the index that is consecutive in memory.
// When a kernel must read one way and write the other, see [transposing](transpose.cu).
//
// ## Counting sectors yourself
//
// You need no GPU for this. The [CPU device](../../docs/cpu-device.md) counts the sectors of each
// source line:
//
// ```console
// $ litcuda run --profile examples/memory/coalescing.cu -- --once
// ```
//
// ```{output} results
// :run: traffic
// ```
//
// ```{profile} traffic
// :kernel: read_
// ```
//
// ```{profile} traffic
// :kernel: move_
// ```
//
// On a GPU, NVIDIA's profiler [Nsight Compute](https://docs.nvidia.com/nsight-compute/) reads the
// same figure from the hardware's counters. This is for loads; put `st` in place of `ld` for
// stores.
//
// ```console
// $ SECTORS=l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio
// $ ncu --metrics $SECTORS ./coalescing --once
// ```

// %% [fold] Checks and benchmarks

constexpr unsigned threads = 256;
constexpr uint32_t seed = 1;
enum class Pattern { consecutive, shifted, strided };

// Returns useful GB/s if `timed`, and otherwise launches once.
template <class Launch>
double run(bool timed, double useful_bytes, Launch launch) {
  if (timed) return lc::giga_per_second(useful_bytes, lc::time_gpu_ms(launch));
  launch();
  CUDA_CHECK(cudaGetLastError());
  return 0;
}

// Compares all of a small array with `want(i)`, and the ends and middle of a large one.
template <class Want>
void check(const char* name, const lc::DeviceBuffer<float>& got, size_t n, Want want) {
  const size_t count = std::min<size_t>(n, 1 << 14);
  for (const size_t first : {size_t{0}, (n - count) / 2, n - count}) {
    std::vector<float> wanted(count);
    for (size_t i = 0; i < count; ++i) wanted[i] = want(first + i);
    lc::expect_equal(name, got.download(first, count), wanted);
    if (count == n) break;
  }
}

double run_read(Pattern pattern, size_t amount, const lc::DeviceBuffer<float>& in,
                lc::DeviceBuffer<float>& out, size_t n, bool timed) {
  const size_t offset = pattern == Pattern::shifted ? amount : 0;
  const size_t stride = pattern == Pattern::strided ? amount : 1;
  const unsigned blocks = lc::ceil_div(n, threads);
  out.fill_bytes(0xff);
  const double rate = run(timed, 2.0 * n * sizeof(float), [&] {
    if (pattern == Pattern::consecutive)
      read_consecutive<<<blocks, threads>>>(in.data(), out.data(), n);
    if (pattern == Pattern::shifted)
      read_shifted<<<blocks, threads>>>(in.data(), out.data(), n, offset);
    if (pattern == Pattern::strided)
      read_strided<<<blocks, threads>>>(in.data(), out.data(), n, stride);
  });
  check("read", out, n,
        [&](size_t i) { return lc::random_value<float>(offset + i * stride, seed); });
  return rate;
}

double run_move(bool structures, size_t n, bool timed) {
  constexpr float dt = 0.25f;  // a power of two, so the host rounds as the GPU does
  auto fields = lc::random_buffer<float>(8 * n, seed);
  float* f = fields.data();
  const Particles arrays{f,         f + n,     f + 2 * n, f + 3 * n,
                         f + 4 * n, f + 5 * n, f + 6 * n, f + 7 * n};
  const unsigned blocks = lc::ceil_div(n, threads);
  int steps = 0;
  const double rate = run(timed, 3.0 * n * sizeof(float), [&] {
    if (structures) move_structures<<<blocks, threads>>>(reinterpret_cast<Particle*>(f), n, dt);
    if (!structures) move_arrays<<<blocks, threads>>>(arrays, n, dt);
    ++steps;
  });
  check("move", fields, 8 * n, [&](size_t i) {
    float field = lc::random_value<float>(i, seed);
    if (structures ? i % 8 == 0 : i < n)
      for (int step = 0; step < steps; ++step)
        field += lc::random_value<float>(i + 3 * (structures ? 1 : n), seed) * dt;
    return field;
  });
  return rate;
}

void check_each_kernel(size_t n, size_t offset, size_t stride) {
  const auto in = lc::random_buffer<float>(offset + n * stride, seed);
  lc::DeviceBuffer<float> out(n);
  run_read(Pattern::consecutive, 0, in, out, n, false);
  run_read(Pattern::shifted, offset, in, out, n, false);
  run_read(Pattern::strided, stride, in, out, n, false);
  for (const bool structures : {true, false}) run_move(structures, n, false);
}

void benchmark_reads(size_t n) {
  const auto in = lc::random_buffer<float>(n + 32, seed);
  lc::DeviceBuffer<float> out(n);
  const double copy = run(true, 2.0 * out.bytes(), [&] {
    CUDA_CHECK(cudaMemcpyAsync(out.data(), in.data(), out.bytes(), cudaMemcpyDeviceToDevice));
  });
  lc::measurement("memcpy", copy);
  const double baseline = run_read(Pattern::consecutive, 0, in, out, n, true);
  lc::measurement("consecutive", baseline);

  std::vector<double> rates;
  for (size_t offset = 0; offset <= 32; ++offset) {
    rates.push_back(run_read(Pattern::shifted, offset, in, out, n, true));
    lc::point("offset", "measured", offset, rates.back());
  }
  const double worst = *std::min_element(rates.begin(), rates.end());
  lc::measurement("worst_offset", worst / rates[0]);
  std::printf("%-20s %7.0f GB/s\n%-20s %7.0f GB/s\n", "consecutive", baseline, "slowest offset",
              worst);

  for (const size_t stride : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}) {
    const double rate = run_read(Pattern::strided, stride, in, out, n / stride, true);
    lc::point("stride", "measured", stride, rate);
    lc::point("stride", "predicted from sectors", stride,
              copy * 8 / (std::min<size_t>(4 * stride, 32) + 4));
    if (stride == 32) lc::measurement("widest_stride", rate / baseline);
    std::printf("stride %-13zu %7.0f GB/s\n", stride, rate);
  }
}

int main(int argc, char** argv) {
  constexpr size_t default_n = 1 << 28;
  lc::Arguments args(argc, argv);
  size_t n = args.number<size_t>("--n", default_n, 32, size_t{1} << 38, "floats in the benchmarks");
  const bool once =
      args.flag("--once", "launch each kernel once, on a small array, for a profiler");
  args.done();
  if (n == default_n) n = lc::shrink_to_fit(n, 2 * sizeof(float));
  lc::require_device_bytes(2.0 * n * sizeof(float));

  lc::section("results");
  if (once) {
    check_each_kernel(1024, 1, 2);
  } else {
    check_each_kernel(1, 0, 1);
    check_each_kernel(1001, 5, 3);
  }
  if (!once && !args.quick()) {
    benchmark_reads(n);
    const double structures = run_move(true, n / 8, true), arrays = run_move(false, n / 8, true);
    lc::bar("layout", "array of structures", structures);
    lc::bar("layout", "structure of arrays", arrays);
    std::printf("array of structures  %7.0f GB/s\n", structures);
    std::printf("structure of arrays  %7.0f GB/s\n", arrays);
    lc::measurement("layout_gain", arrays / structures);
  }
  std::printf("%zu values are right\n", lc::values_compared());
}

// %%
// ```{output} results
// ```
//
// ## Things to try
//
// - Read `in[i ^ 31]` in `read_consecutive`, which reverses each warp's addresses, and profile it
//   as above. The check will object, but does the order within a warp change the count?
// - Move the stride from the read to the write. A sector that is only partly written must be merged
//   with what memory held. What does that do to the speed?
// - Make both particle kernels update `y` and `z` too. How much of the gap is left, and why?
