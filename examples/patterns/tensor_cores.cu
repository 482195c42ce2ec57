// %%
// ---
// summary: Multiply bf16 matrices on the tensor cores, and see what that costs in accuracy.
// order: 50
// prerequisites: [patterns/matmul, memory/dynamic_shared]
// needs: [sm_80]
// ---
// # Tensor cores
//
// A tensor core multiplies two small matrices with one instruction. It does many times the work
// of the ordinary floating-point units, but on short numbers. We use *bf16*, a `float` without its
// last 16 bits: the same range, and two or three decimal digits. It needs compute capability 8.0 or
// newer. The sums stay in `float`.
//
// ```{diagram} tensor_cores_tiles
// :alt: A block's tile splits among four warps, and a warp's part into many small products.
//
// The tiling of the [previous lesson](matmul.cu), with a warp in the place of a thread. The 32
// threads run each instruction together, and share its matrices out among their registers.
// ```
//
// Here $B$ is stored transposed, as the weights of a neural network usually are, so we compute
// $C = AB^T$. Every sum then runs along a row of both inputs, and one piece of code loads either.
// The kernels need whole tiles; other sizes are padded first.

// %% [fold] Includes

#include <cuda_bf16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <functional>

#include "arguments.cuh"
#include "cublas_handle.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%

using bf16 = __nv_bfloat16;

// Row-major matrices from cudaMalloc: c (m x n) = a (m x k) times the transpose of b (n x k).
struct Product {
  const bf16 *a, *b;
  bf16* c;
  int m, n, k;
};

constexpr int tile = 128, depth = 64, threads = 128;  // each of 4 warps takes 64 x 64 of the tile

__device__ unsigned lane() { return threadIdx.x % 32; }
__device__ unsigned warp_row() { return threadIdx.x / 64 * 64; }
__device__ unsigned warp_column() { return threadIdx.x / 32 % 2 * 64; }

// %%
// ## WMMA
//
// The C++ interface is called WMMA, for warp matrix multiply-accumulate. A `fragment` is one
// thread's share of a 16 × 16 matrix, and all the threads of a warp must make each call together.
// Which thread holds which element is not specified, so our sums pass through shared memory on
// their way to becoming bf16. `__syncwarp` is a barrier for one warp.

__global__ void __launch_bounds__(threads) with_wmma(Product p) {
  using namespace nvcuda::wmma;
  const size_t row = blockIdx.y * tile + warp_row(), column = blockIdx.x * tile + warp_column();
  fragment<matrix_a, 16, 16, 16, bf16, row_major> a[4];
  fragment<matrix_b, 16, 16, 16, bf16, col_major> b[4];  // a row of b is a column of its transpose
  fragment<accumulator, 16, 16, 16, float> sums[16];
  for (auto& sum : sums) fill_fragment(sum, 0);

  for (int k0 = 0; k0 < p.k; k0 += 16) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      load_matrix_sync(a[i], p.a + (row + 16 * i) * p.k + k0, p.k);
      load_matrix_sync(b[i], p.b + (column + 16 * i) * p.k + k0, p.k);
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) mma_sync(sums[i], a[i / 4], b[i % 4], sums[i]);
  }

  __shared__ __align__(32) float squares[threads / 32][16 * 16];
  float* square = squares[threadIdx.x / 32];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    store_matrix_sync(square, sums[i], 16, mem_row_major);
    __syncwarp();
    bf16* corner = p.c + (row + i / 4 * 16) * p.n + column + i % 4 * 16;
    for (int at = lane(); at < 16 * 16; at += 32) corner[at / 16 * p.n + at % 16] = square[at];
    __syncwarp();
  }
}

// %%
// This short kernel reaches {value}`speed/WMMA:.0f` TFLOP/s, though its tensor cores spend most of
// their time waiting for global memory. The rest of the lesson is about feeding them.
//
// ## Copies that run by themselves
//
// As in the previous lesson, slices of $A$ and $B$ go through shared memory.
// `__pipeline_memcpy_async`, the instruction `cp.async`, copies 16 bytes there without passing
// through a register, and the thread carries on at once. `__pipeline_commit` closes a group of such
// copies, and `__pipeline_wait_prior(n)` waits for all but the thread's newest `n` groups. We keep
// three *stages*: one being read, and two on their way.
//
// A row of a slice is 128 bytes, exactly once across the [banks](../memory/transpose.cu) of shared
// memory. The tensor cores want the same 16-byte *chunk* of eight rows at once, and all eight
// would lie in the same banks. So we *swizzle*: chunk `c` of row `r` is kept at `c ^ (r % 8)`.
//
// ```{diagram} tensor_cores_swizzle
// :alt: Eight rows of eight chunks. Chunk 0 fills one column, but after swizzling a diagonal.
//
// Chunk `c` of the eight rows now covers all the banks. Unlike padding, this takes no space.
// ```

constexpr int stages = 3;

struct alignas(128) Slice {
  bf16 rows[tile][depth];
  __device__ bf16* chunk(unsigned r, unsigned c) { return &rows[r][(c ^ (r % 8)) * 8]; }
};
struct Stage {
  Slice a, b;
};
extern __shared__ Stage ring[];

__device__ void start_copy(Slice& slice, const bf16* corner, size_t row_length) {
  const unsigned row = threadIdx.x / 8, c = threadIdx.x % 8;
#pragma unroll
  for (int down = 0; down < tile; down += threads / 8)
    __pipeline_memcpy_async(slice.chunk(row, c) + down * depth,
                            corner + (row + down) * row_length + c * 8, 16);
}

__device__ void start_step(Product p, unsigned step) {
  if (step * depth < p.k) {
    start_copy(ring[step % stages].a, p.a + size_t{blockIdx.y} * tile * p.k + step * depth, p.k);
    start_copy(ring[step % stages].b, p.b + size_t{blockIdx.x} * tile * p.k + step * depth, p.k);
  }
  __pipeline_commit();  // even an empty group, so that the wait below counts right to the end
}

__device__ void wait_for_oldest_step() {
  __pipeline_wait_prior(stages - 2);  // this thread's copies
  __syncthreads();                    // and everyone else's
}

// %%
// ## `ldmatrix` and `mma`
//
// WMMA cannot read a swizzled slice, so we use the two instructions beneath it. They are written
// in PTX, the GPU's assembly language. In an `asm` statement, `%0`, `%1`, ... stand for the
// operands listed after the text: `r` is a 32-bit register, `f` a float, `=` marks an output and
// `+` one that is also read.
//
// `ldmatrix` loads four 8 × 8 matrices. Each lane names one of their 32 rows, and receives two
// neighbouring elements of each matrix, packed into one of the four words of a `uint4`, just where
// `mma` expects them. `mma` adds the product of a 16 × 16 and a 16 × 8 matrix to 16 × 8 sums. Its
// entry in the [PTX manual](https://docs.nvidia.com/cuda/parallel-thread-execution/) draws who
// holds what.

__device__ void ldmatrix(uint4& to, const bf16* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))  // its shared address
               : "memory");
}

__device__ void mma(float4& sums, uint4 a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

// A warp's 64 rows of each slice, for one part of it that is 16 deep.
struct Fragments {
  uint4 a[4], b[4];

  __device__ void load(Stage& stage, int part) {
    const bf16* from_a = stage.a.chunk(warp_row() + lane() % 16, 2 * part + lane() / 16);
    const bf16* from_b =
        stage.b.chunk(warp_column() + lane() / 16 * 8 + lane() % 8, 2 * part + lane() / 8 % 2);
#pragma unroll
    for (int i = 0; i < 4; ++i) ldmatrix(a[i], from_a + 16 * i * depth);
#pragma unroll
    for (int i = 0; i < 4; ++i) ldmatrix(b[i], from_b + 16 * i * depth);
  }
};

// A warp's 64 x 64 sums, in pieces of 16 x 8.
struct Sums {
  float4 pieces[4][8] = {};

  __device__ void add(const Fragments& from) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        mma(pieces[i][2 * j], from.a[i], from.b[j].x, from.b[j].y);
        mma(pieces[i][2 * j + 1], from.a[i], from.b[j].z, from.b[j].w);
      }
  }

  // Of each piece, a lane holds two neighbours in row lane / 4, and the two that lie 8 rows below.
  __device__ void store(Product p) const {
    const size_t row = blockIdx.y * tile + warp_row() + lane() / 4;
    const size_t column = blockIdx.x * tile + warp_column() + lane() % 4 * 2;
    const auto store_pair = [&](int down, int across, float left, float right) {
      bf16* to = p.c + (row + down) * p.n + column + across;
      *reinterpret_cast<__nv_bfloat162*>(to) = __floats2bfloat162_rn(left, right);
    };
#pragma unroll
    for (int i = 0; i < 4; ++i)
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        store_pair(16 * i, 8 * j, pieces[i][j].x, pieces[i][j].y);
        store_pair(16 * i + 8, 8 * j, pieces[i][j].z, pieces[i][j].w);
      }
  }
};

// %%
// One barrier for each step does two jobs. After it, this step's stage is complete, and every warp
// has finished with the stage before, which can therefore be refilled.

constexpr int parts = depth / 16;

__global__ void __launch_bounds__(threads, 2) staged(Product p) {
  Sums sums;
  Fragments fragments;
  for (int step = 0; step < stages - 1; ++step) start_step(p, step);
  for (unsigned step = 0; step * depth < p.k; ++step) {
    wait_for_oldest_step();
    start_step(p, step + stages - 1);
#pragma unroll
    for (int part = 0; part < parts; ++part) {
      fragments.load(ring[step % stages], part);
      sums.add(fragments);
    }
  }
  sums.store(p);
}

// %%
// ## Fragments ahead of time
//
// `staged` reaches {value}`speed/staged:.0f` TFLOP/s. After each barrier, though, the tensor cores
// have nothing to do until the first fragments arrive. So we load those one part ahead as well,
// into a second set of registers. The barrier moves to just before a step's last part, whose
// arithmetic then covers the first loads of the next step.

__global__ void __launch_bounds__(threads, 2) prefetching(Product p) {
  Sums sums;
  Fragments fragments[2];
  for (int step = 0; step < stages - 1; ++step) start_step(p, step);
  wait_for_oldest_step();
  fragments[0].load(ring[0], 0);
  for (unsigned step = 0; step * depth < p.k; ++step) {
#pragma unroll
    for (int part = 0; part < parts; ++part) {
      const int next = part + 1;
      if (next == parts) wait_for_oldest_step();
      // The very last load is of a stage that holds nothing new, and is never used.
      fragments[next % 2].load(ring[(step + next / parts) % stages], next % parts);
      if (part == 0) start_step(p, step + stages - 1);
      sums.add(fragments[part % 2]);
    }
  }
  sums.store(p);
}

// %%
// ## Other sizes
//
// Zeros add nothing to a sum, so a product of any size can be done on copies that are padded to
// whole tiles. The copies take time: one reason why neural networks have round dimensions.

void copy_corner(bf16* to, size_t to_length, const bf16* from, size_t from_length, int rows,
                 int columns) {
  CUDA_CHECK(cudaMemcpy2D(to, to_length * sizeof(bf16), from, from_length * sizeof(bf16),
                          columns * sizeof(bf16), rows, cudaMemcpyDeviceToDevice));
}

void multiply(Product p, void (*kernel)(Product) = prefetching) {
  const int m = lc::ceil_div(p.m, tile) * tile, n = lc::ceil_div(p.n, tile) * tile;
  const int k = lc::ceil_div(p.k, depth) * depth;
  if (m != p.m || n != p.n || k != p.k) {
    lc::DeviceBuffer<bf16> a(size_t(m) * k), b(size_t(n) * k), c(size_t(m) * n);
    a.fill_bytes(0);
    b.fill_bytes(0);
    copy_corner(a.data(), k, p.a, p.k, p.m, p.k);
    copy_corner(b.data(), k, p.b, p.k, p.n, p.k);
    multiply({a.data(), b.data(), c.data(), m, n, k}, kernel);
    copy_corner(p.c, p.n, c.data(), n, p.m, p.n);
    return;
  }
  const int bytes = kernel == with_wmma ? 0 : stages * sizeof(Stage);
  CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  kernel<<<dim3(n / tile, m / tile), threads, bytes>>>(p);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ## In real work: cuBLAS
//
// `cublasGemmEx` takes a type for each matrix and one for the sums, and uses the tensor cores
// whenever those allow it. As [before](matmul.cu), $B$ goes first because our data is row-major.

void multiply_with_cublas(cublasHandle_t blas, Product p) {
  const float alpha = 1, beta = 0;
  CUBLAS_CHECK(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, p.n, p.m, p.k, &alpha, p.b, CUDA_R_16BF,
                            p.k, p.a, CUDA_R_16BF, p.k, &beta, p.c, CUDA_R_16BF, p.n,
                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

// %% [fold] Checks, accuracy and benchmark

struct Method {
  std::string name;
  std::function<void(Product)> run;
};

constexpr double bf16_spacing = 0x1p-7;  // the most that two neighbours differ by, relatively

// The product on the CPU, with the running sum rounded to Sum after each term.
template <class Sum, class Input>
std::vector<double> on_cpu(const std::vector<Input>& a, const std::vector<Input>& b, size_t k) {
  const std::vector<float> x(a.begin(), a.end()), y(b.begin(), b.end());
  std::vector<double> c;
  for (size_t row = 0; row < x.size(); row += k)
    for (size_t column = 0; column < y.size(); column += k) {
      Sum sum{};
      for (size_t i = 0; i < k; ++i) sum = Sum(double(sum) + double(x[row + i]) * y[column + i]);
      c.push_back(sum);
    }
  return c;
}

std::vector<bf16> on_gpu(const Method& method, int m, int n, int k) {
  const auto a = lc::random_buffer<bf16>(m * k, 1), b = lc::random_buffer<bf16>(n * k, 2);
  lc::DeviceBuffer<bf16> c(m * n);
  c.fill_bytes(0xff);
  method.run({a.data(), b.data(), c.data(), m, n, k});
  return c.download();
}

void check(const std::vector<Method>& methods, int m, int n, int k) {
  const auto want =
      on_cpu<double>(lc::random_vector<bf16>(m * k, 1), lc::random_vector<bf16>(n * k, 2), k);
  for (const Method& method : methods)
    lc::expect_close(method.name, on_gpu(method, m, n, k), want, bf16_spacing);
}

void show_accuracy(const Method& ours) {
  const int size = 32, k = 4096;
  const auto a = lc::random_vector<float>(size * k, 1), b = lc::random_vector<float>(size * k, 2);
  const std::vector<bf16> short_a(a.begin(), a.end()), short_b(b.begin(), b.end());
  const std::vector<double> exact = on_cpu<double>(a, b, k);
  const auto show = [&](const char* name, const char* label, const auto& got) {
    double error = 0, total = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      error += std::pow(double(got[i]) - exact[i], 2);
      total += std::pow(exact[i], 2);
    }
    lc::value(name, std::sqrt(error / total));
    std::printf("%-38s %.1e\n", label, std::sqrt(error / total));
  };
  lc::section("accuracy");
  std::printf("inputs  sums   result  computed on     relative error, k = %d\n", k);
  show("float_error", "float   float  float   CPU", on_cpu<float>(a, b, k));
  show("input_error", "bf16    float  float   CPU", on_cpu<float>(short_a, short_b, k));
  show("our_error", "bf16    float  bf16    tensor cores", on_gpu(ours, size, size, k));
  show("short_sum_error", "bf16    bf16   bf16    CPU", on_cpu<bf16>(short_a, short_b, k));
}

void benchmark(const std::vector<Method>& methods, int size) {
  const size_t count = size_t(size) * size;
  lc::require_device_bytes(6.0 * count * sizeof(bf16));  // with room for padded copies
  const std::vector<bf16> want = on_gpu(methods.back(), size, size, size);
  const auto a = lc::random_buffer<bf16>(count, 1), b = lc::random_buffer<bf16>(count, 2);
  lc::DeviceBuffer<bf16> c(count);
  const Product p{a.data(), b.data(), c.data(), size, size, size};
  std::vector<double> rates;
  std::printf("%d x %d x %d\n", size, size, size);
  for (const Method& method : methods) {
    c.fill_bytes(0xff);
    const double ms = lc::time_gpu_ms([&] { method.run(p); });
    lc::expect_close(method.name, c.download(), want, bf16_spacing);
    rates.push_back(lc::giga_per_second(2.0 * count * size, ms) / 1000);
    lc::bar("speed", method.name, rates.back());
    std::printf("  %-12s %7.3f ms %5.0f TFLOP/s\n", method.name.c_str(), ms, rates.back());
  }
  lc::versus_peer(rates.end()[-2], "cublasGemmEx", rates.back(), "TFLOP/s");
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  const int size = arguments.number<int>("--size", 4096, 1, 16384, "m, n and k of the benchmark");
  arguments.done();
  const lc::BlasHandle blas;
  const std::vector<Method> methods = {
      {"WMMA", [](Product p) { multiply(p, with_wmma); }},
      {"staged", [](Product p) { multiply(p, staged); }},
      {"prefetching", [](Product p) { multiply(p); }},
      {"cuBLAS", [&](Product p) { multiply_with_cublas(blas, p); }}};

  check(methods, 1, 1, 1);
  check(methods, 131, tile, depth);
  check(methods, tile, 259, 2 * depth);
  check(methods, tile, tile, 67);
  check(methods, 2 * tile, 2 * tile, 5 * depth);
  lc::section("results");
  std::printf("%zu values agree with the CPU\n", lc::values_compared());
  if (!arguments.quick()) benchmark(methods, size);
  show_accuracy(methods.end()[-2]);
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
// Our best kernel runs at {value}`vs_peer:.0%` of the speed of cuBLAS. On an A100, cuBLAS uses
// these same instructions. An H100 or H200 has newer ones, without which its tensor cores cannot
// reach full speed; they are the subject of the [next lesson](hopper_matmul.cu).
//
// ## What bf16 costs
//
// Here is one product of random floats, done four ways and compared with double precision. The
// error is the root mean square of the differences, over that of the right answers.
//
// ```{output} accuracy
// ```
//
// Rounding the inputs does most of the harm, before a tensor core is involved. With the result
// rounded too, the error is {value}`our_error:.2%`. A neural network tolerates that, and a solver
// for ill-conditioned equations does not. The last line shows why the sums are floats: a bf16 total
// soon grows too coarse to take in a small term, and ends up wrong by {value}`short_sum_error:.0%`.
//
// ## Things to try
//
// 1. Remove the swizzle: make `chunk` return `&rows[r][c * 8]`. The answers stay right. What do the
//    bank conflicts cost?
// 2. Set `stages` to 2, so that only one stage is ever on its way. Which kernel suffers more?
// 3. Change `k` in `show_accuracy`. Which errors grow with the length of the sums?
