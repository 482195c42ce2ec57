// %%
// ---
// summary: Match cuBLAS on an H100, with tile copies and tensor cores that work unattended.
// order: 60
// prerequisites: [patterns/tensor_cores]
// needs: [gpu, sm_90a]
// ---
// # Matrix multiplication on Hopper
//
// In the [previous lesson](tensor_cores.cu) the threads carried everything to the tensor cores:
// they worked out an address for every 16 bytes, and loaded every fragment into registers. The
// tensor cores of Hopper cards, such as the H100 and H200, are too fast to be fed like that. So
// each multiprocessor has a unit that copies whole tiles (TMA), and an instruction that multiplies
// straight from shared memory (`wgmma`). Both run in the background, and the threads do little but
// tell them when to start.
//
// ```{diagram} hopper_matmul_ring
// :alt: A producer has TMA fill a ring of four stages, and two consumers empty them with wgmma.
//
// The kernel that we are heading for. Two barriers for each stage pass it back and forth.
// ```
//
// The task is again $C = AB^T$ in bf16. The code runs on compute capability 9.0 and nothing else,
// older or newer, and must be compiled with `-gencode=arch=compute_90a,code=sm_90a`.

// %% [fold] Includes

#include <cuda.h>
#include <cuda_bf16.h>

#include <climits>
#include <functional>

#include "arguments.cuh"
#include "cublas_handle.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%

using bf16 = __nv_bfloat16;
using Sums = float[128];  // one thread's share of a tile

// A row-major matrix of any size. Rows start `pitch` elements apart, which must be a multiple of 8.
struct Matrix {
  bf16* data;
  int rows, columns;
  size_t pitch;
};

constexpr int tile_rows = 128, tile_columns = 256, depth = 64;
constexpr int stages = 4, consumer_warps = 8, consumers = 32 * consumer_warps;

// %%
// ## Copying whole tiles
//
// The *Tensor Memory Accelerator*, TMA, copies a rectangular *box* of a matrix to or from shared
// memory. It applies the swizzle that we wrote by hand in the previous lesson. Beyond the edges of
// the matrix it reads zeros and writes nothing, so awkward sizes need no code. (A store does round
// each row up to 16 bytes, so keep nothing in the gaps between the rows of $C$.)
//
// The host describes the matrix and the box in a *tensor map*. The function for that is in the
// driver API, a layer below our usual calls. Looking up its address saves linking with `libcuda`.

void* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
#else
  CUDA_CHECK(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
  if (!function) lc::fail("the driver has no %s", name);
  return function;
}

CUtensorMap tensor_map(Matrix matrix, unsigned box_rows) {
  static const auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
      driver_function("cuTensorMapEncodeTiled"));
  const cuuint64_t size[] = {cuuint64_t(matrix.columns), cuuint64_t(matrix.rows)};
  const cuuint64_t pitch[] = {matrix.pitch * sizeof(bf16)};
  const cuuint32_t box[] = {64, box_rows}, steps[] = {1, 1};  // 64 wide: the swizzle's 128 bytes
  CUtensorMap map;
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix.data, size, pitch, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    lc::fail("cannot make a tensor map: does every row start at a multiple of 16 bytes?");
  return map;
}

struct Product {
  CUtensorMap a, b, c;
  int tiles_down, tiles, steps;
  __device__ int2 corner_of(int tile) const {
    return {tile / tiles_down * tile_columns, tile % tiles_down * tile_rows};
  }
};

// %%
// A copy reports to an *mbarrier*, a counter in shared memory. Unlike `__syncthreads`, it separates
// arriving from waiting, and it can count bytes. When the set number of threads have arrived and
// the bytes that they announced have landed, one *phase* is complete and the next begins. A thread
// waits for a phase by saying whether that phase's number is even or odd. In the `asm` statements,
// `l` marks a 64-bit register and `n` a constant.

__device__ unsigned shared_address(const void* at) { return __cvta_generic_to_shared(at); }

// Makes this thread's writes to shared memory visible to TMA, which takes another path to it.
__device__ void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

struct Barrier {
  uint64_t state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                 : "memory");
    fence_for_tma();
  }
  __device__ void arrive(int bytes_to_come = 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
                 "r"(bytes_to_come)
                 : "memory");
  }
  __device__ void wait(unsigned phase) {
    for (const long long start = clock64();;) {
      int done;
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
      if (done) return;
      if (clock64() - start > 4'000'000'000) __trap();  // a miscount gives an error, not a hang
    }
  }
};

__device__ void load_box(void* to, const CUtensorMap& map, int row, int column, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier))
      : "memory");
}

struct alignas(1024) Stage {  // the swizzle repeats every 8 rows of 128 bytes
  bf16 a[tile_rows][depth], b[tile_columns][depth];
};

// Called by one thread. `full` completes a phase when both slices have landed.
__device__ void start_loads(const Product& p, int2 corner, int step, Stage& stage, Barrier& full) {
  full.arrive(sizeof stage);
  load_box(stage.a, p.a, corner.y, step * depth, full);
  load_box(stage.b, p.b, corner.x, step * depth, full);
}

// %%
// ## One instruction for four warps
//
// Four consecutive warps form a *warpgroup*. Together they issue `wgmma`, which adds the product
// of a 64 × 16 and a 16 × 256 matrix to sums in their registers, 128 for each thread. Two
// warpgroups cover our tile. Each input is given by a *descriptor*, which packs its address and
// layout into 64 bits. The instruction only starts the work: as with `cp.async`, we commit a group
// and wait for it later, and until then must touch neither the sums nor the stage.

__device__ uint64_t descriptor(const bf16* corner) {
  constexpr uint64_t eight_rows = 8 * depth * sizeof(bf16), swizzle_128_bytes = 1;
  return shared_address(corner) / 16 | (eight_rows / 16) << 32 | swizzle_128_bytes << 62;
}

// An asm statement cannot take an array, so every register is listed.
#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)

__device__ void wgmma(Sums& sums, uint64_t a, uint64_t b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "
      "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "
      "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, "
      "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, "
      "%87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, "
      "%104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, "
      "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "
      "%128, %129, 1, 1, 1, 0, 0;"  // add to the sums; negate and transpose neither input
      : SUMS_64(0), SUMS_64(64)
      : "l"(a), "l"(b)
      : "memory");
}

__device__ void start_products(Sums& sums, const Stage& stage) {
  const uint64_t a = descriptor(stage.a[threadIdx.x / 128 * 64]), b = descriptor(stage.b[0]);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");  // earlier uses of the sums come first
#pragma unroll
  for (int chunk = 0; chunk < depth / 8; chunk += 2) wgmma(sums, a + chunk, b + chunk);  // 16 deep
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the newest `pending` groups.
template <int pending>
__device__ void wait_for_products(Sums& sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
  if constexpr (pending == 0) asm volatile("" : SUMS_64(0), SUMS_64(64));  // read them only now
}

// %%
// ## Results leave by TMA too
//
// Each warp ends up with 16 rows of the tile, in pairs of neighbours, laid out as `mma` left them
// in the previous lesson. Storing those pairs straight to $C$ would send many small writes while
// the tensor cores stand idle. Instead a warp lays 16 × 64 results out in shared memory, swizzled,
// and leaves the rest to TMA. It has two such boxes, and fills one while the other is being read.

struct Shared {
  Stage ring[stages];
  bf16 outgoing[consumer_warps][2][16][64];
  Barrier full[stages], empty[stages];
};
extern __shared__ Shared shared[];

__device__ void store(const Product& p, int2 corner, const Sums& sums) {
  const unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
#pragma unroll
  for (int quarter = 0; quarter < 4; ++quarter) {
    auto& box = shared->outgoing[warp][quarter % 2];
    asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");  // TMA is done with this box
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const unsigned row = lane / 4 + i % 2 * 8, chunk = (i / 2) ^ (lane / 4);
      *reinterpret_cast<__nv_bfloat162*>(&box[row][8 * chunk + lane % 4 * 2]) =
          __floats2bfloat162_rn(sums[32 * quarter + 2 * i], sums[32 * quarter + 2 * i + 1]);
    }
    fence_for_tma();
    __syncwarp();
    if (lane == 0)
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
          "cp.async.bulk.commit_group;" ::"l"(&p.c),
          "r"(corner.x + 64 * quarter), "r"(corner.y + 16 * warp), "r"(shared_address(box))
          : "memory");
  }
}

// A block must not end while TMA still reads its shared memory.
__device__ void finish_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// %%
// That is enough for a first kernel, which loads, waits, multiplies and waits. A
// `__grid_constant__` parameter is not copied for each thread, so TMA can be given its address.

__global__ void __launch_bounds__(consumers) one_stage(const __grid_constant__ Product p) {
  if (threadIdx.x == 0) shared->full[0].init(1);
  const int2 corner = p.corner_of(blockIdx.x);
  Sums sums = {};
  for (int step = 0; step < p.steps; ++step) {
    __syncthreads();  // the barrier is set up, and nobody still reads the stage
    if (threadIdx.x == 0) start_loads(p, corner, step, shared->ring[0], shared->full[0]);
    shared->full[0].wait(step);
    start_products(sums, shared->ring[0]);
    wait_for_products<0>(sums);
  }
  store(p, corner, sums);
  finish_stores();
}

// %%
// It reaches {value}`speed/one stage:.0f` TFLOP/s, with copying and multiplying taking turns.
//
// ## A producer and two consumers
//
// To do both jobs at once, we give them to different warps. One thread of an extra warp, the
// *producer*, does nothing but start loads, up to four stages ahead. The two warpgroups, the
// *consumers*, do nothing but multiply. They meet only at the barriers: `full` says that a stage's
// data has landed, and `empty` that all eight consumer warps have finished with it. Both sides
// count the slices that have passed; slice `i` uses stage `i % stages`, in phase `i / stages`.
// A consumer starts the products of one slice *before* it waits for those of the slice before, so
// the tensor cores always have work queued.

__device__ void produce(const Product& p) {
  unsigned slice = 0;
  for (int tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    const int2 corner = p.corner_of(tile);
    for (int step = 0; step < p.steps; ++step, ++slice) {
      const unsigned stage = slice % stages;
      if (slice >= stages) shared->empty[stage].wait(slice / stages - 1);
      start_loads(p, corner, step, shared->ring[stage], shared->full[stage]);
    }
  }
}

__device__ void consume(const Product& p) {
  unsigned slice = 0;
  const bool first_lane = threadIdx.x % 32 == 0;
  for (int tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    const int2 corner = p.corner_of(tile);
    Sums sums = {};
    for (int step = 0; step < p.steps; ++step, ++slice) {
      shared->full[slice % stages].wait(slice / stages);
      start_products(sums, shared->ring[slice % stages]);
      wait_for_products<1>(sums);
      if (first_lane && step > 0) shared->empty[(slice - 1) % stages].arrive();
    }
    wait_for_products<0>(sums);
    if (first_lane) shared->empty[(slice - 1) % stages].arrive();
    store(p, corner, sums);
  }
  finish_stores();
}

__global__ void __launch_bounds__(consumers + 32) specialised(const __grid_constant__ Product p) {
  if (threadIdx.x < stages) {
    shared->full[threadIdx.x].init(1);
    shared->empty[threadIdx.x].init(consumer_warps);
  }
  __syncthreads();
  // Unless the compiler can see that whole warps branch together, it makes each wgmma wait.
  if (threadIdx.x / 32 != consumer_warps)
    consume(p);
  else if (threadIdx.x == consumers)
    produce(p);
}

// %%
// With the two jobs overlapped, and one block for each tile, this runs at
// {value}`speed/specialised:.0f` TFLOP/s.
//
// ## Blocks that stay
//
// A block takes nearly all of a multiprocessor's shared memory, so the next cannot start until it
// has ended, and then starts with an empty ring. That is why both sides loop over tiles. If we
// launch only one *persistent* block for each multiprocessor, its producer loads the first slices
// of the next tile while its consumers are still storing this one.

void launch(void (*kernel)(Product), int most_blocks, int threads, Matrix a, Matrix b, Matrix c) {
  const int down = lc::ceil_div(c.rows, tile_rows), steps = lc::ceil_div(a.columns, depth);
  const int tiles = down * lc::ceil_div(c.columns, tile_columns);
  const Product p{
      tensor_map(a, tile_rows), tensor_map(b, tile_columns), tensor_map(c, 16), down, tiles, steps};
  CUDA_CHECK(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)));
  kernel<<<std::min(tiles, most_blocks), threads, sizeof(Shared)>>>(p);
  CUDA_CHECK(cudaGetLastError());
}

// c (m x n) = a (m x k) times the transpose of b (n x k), for any m, n and k from 1 up.
void multiply(Matrix a, Matrix b, Matrix c) {
  const int multiprocessors = lc::device_attribute(cudaDevAttrMultiProcessorCount);
  launch(specialised, multiprocessors, consumers + 32, a, b, c);
}

// %% [fold] The cuBLAS call, checks and benchmark

void multiply_with_cublas(cublasHandle_t blas, Matrix a, Matrix b, Matrix c) {
  const float alpha = 1, beta = 0;
  CUBLAS_CHECK(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, c.columns, c.rows, a.columns, &alpha,
                            b.data, CUDA_R_16BF, b.pitch, a.data, CUDA_R_16BF, a.pitch, &beta,
                            c.data, CUDA_R_16BF, c.pitch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

struct Method {
  std::string name;
  std::function<void(Matrix, Matrix, Matrix)> run;
};
constexpr double bf16_spacing = 0x1p-7;  // the most that two neighbours differ by, relatively

// Random matrices. The gaps between rows are random too, so reading them gives a wrong answer.
struct Problem {
  int m, n, k;
  size_t in_pitch = lc::ceil_div(k, 8) * 8, out_pitch = lc::ceil_div(n, 8) * 8;
  lc::DeviceBuffer<bf16> a = lc::random_buffer<bf16>(m * in_pitch, 1);
  lc::DeviceBuffer<bf16> b = lc::random_buffer<bf16>(n * in_pitch, 2), c{m * out_pitch};

  void run(const Method& by) {
    by.run({a.data(), m, k, in_pitch}, {b.data(), n, k, in_pitch}, {c.data(), m, n, out_pitch});
  }
  std::vector<bf16> answer(const Method& method) {
    c.fill_bytes(0xff);
    run(method);
    std::vector<bf16> all = c.download(), packed;
    for (auto row = all.begin(); row != all.end(); row += out_pitch)
      packed.insert(packed.end(), row, row + n);
    return packed;
  }
};

void check(const std::vector<Method>& methods, Problem p) {
  const std::vector<bf16> a = p.a.download(), b = p.b.download();
  std::vector<double> want(p.m * p.n);
  for (int at = 0; at < p.m * p.n; ++at)
    for (int i = 0; i < p.k; ++i)
      want[at] += double(a[at / p.n * p.in_pitch + i]) * double(b[at % p.n * p.in_pitch + i]);
  for (const Method& method : methods)
    lc::expect_close(method.name, p.answer(method), want, bf16_spacing);
}

void benchmark(const std::vector<Method>& methods, Problem p) {
  const std::vector<bf16> want = p.answer(methods.back());
  std::vector<double> rates;
  std::printf("%d x %d x %d\n", p.m, p.n, p.k);
  for (const Method& method : methods) {
    lc::expect_close(method.name, p.answer(method), want, bf16_spacing);
    const double ms = lc::time_gpu_ms([&] { p.run(method); });
    rates.push_back(lc::giga_per_second(2.0 * p.m * p.n * p.k, ms) / 1000);
    lc::bar("speed", method.name, rates.back());
    std::printf("  %-12s %7.3f ms %5.0f TFLOP/s\n", method.name.c_str(), ms, rates.back());
  }
  lc::versus_peer(rates.end()[-2], "cublasGemmEx", rates.back(), "TFLOP/s");
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  const int size = arguments.number<int>("--size", 4096, 1, 16384, "m, n and k of the benchmark");
  arguments.done();
  if (lc::compute_capability() != 90) lc::fail("this program needs compute capability 9.0");
  lc::require_device_bytes(3.0 * size * (size + 7) * sizeof(bf16));
  const lc::BlasHandle blas;
  const std::vector<Method> methods = {
      {"one stage", [](auto... abc) { launch(one_stage, INT_MAX, consumers, abc...); }},
      {"specialised", [](auto... abc) { launch(specialised, INT_MAX, consumers + 32, abc...); }},
      {"persistent", multiply},
      {"cuBLAS", [&](auto... abc) { multiply_with_cublas(blas, abc...); }}};

  check(methods, {1, 1, 1});
  check(methods, {131, 259, 67});
  check(methods, {256, 512, 9 * depth});      // more than twice round the ring
  check(methods, {300 * tile_rows, 9, 131});  // several tiles for each persistent block
  lc::section("results");
  std::printf("%zu values agree with the CPU\n", lc::values_compared());
  if (!arguments.quick()) benchmark(methods, {size, size, size});
}

// %%
// ## Results
//
// ```{chart} speed
// :x: TFLOP/s
// :peer: cuBLAS
// :format: .0f
// ```
//
// ```{output} results
// :fold: The figures, as the program prints them
// ```
//
// The persistent kernel runs at {value}`vs_peer:.0%` of the speed of `cublasGemmEx`. In real work,
// call that, or build on [CUTLASS](https://github.com/NVIDIA/cutlass), which has these parts as
// templates. The [PTX manual](https://docs.nvidia.com/cuda/parallel-thread-execution/) has details.
//
// ## Things to try
//
// 1. Set `stages` to 3, then 2. How far ahead must the producer be?
// 2. Tiles that are in progress together share their slices through the L2 cache. Make `corner_of`
//    number the tiles along rows. Does the order matter?
// 3. Initialise `empty` with one arrival too many, and see what the limit in `wait` makes of it.
