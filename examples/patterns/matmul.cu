// %%
// ---
// summary: Multiply matrices of any size nearly as fast as cuBLAS, by reusing every value loaded.
// order: 40
// prerequisites: [memory/coalescing, memory/transpose]
// ---
// # Matrix multiplication
//
// In the product $C = AB$, each element of $C$ is the dot product of a row of $A$ and a column of
// $B$. $A$ is $m \times k$ and $B$ is $k \times n$, so that is $2mnk$ floating-point operations.
//
// ```{diagram} matmul_tiles
// :alt: A tile of C, the band of rows of A and the band of columns of B that it depends on.
//
// One element of $C$ needs a row and a column. A whole tile of $C$ needs only a band of each.
// ```
//
// A GPU can do dozens of operations in the time that its memory takes to deliver one float. A large
// product has enough of them, because each input is used thousands of times. But a kernel must keep
// a value close by while it reuses it: first in shared memory, then in registers.

// %% [fold] Includes

#include <cstdint>
#include <functional>

#include "arguments.cuh"
#include "cublas_handle.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%

// Three row-major matrices in device memory: c (m x n) = a (m x k) times b (k x n).
struct Product {
  const float *a, *b;
  float* c;
  int m, n, k;
};

// %%
// ## One thread for each element
//
// These two kernels differ only in which thread gets which element. The 32 threads of a warp have
// consecutive values of `threadIdx.x`. In `naive` they take 32 rows, so each load from $A$ touches
// 32 distant places. In `coalesced` they take 32 columns: all read the same element of $A$, and
// their loads from $B$ are [neighbours in memory](../memory/coalescing.cu).

__device__ void compute_element(Product p, size_t row, size_t column) {
  if (row >= p.m || column >= p.n) return;
  float sum = 0;
  for (size_t i = 0; i < p.k; ++i) sum += p.a[row * p.k + i] * p.b[i * p.n + column];
  p.c[row * p.n + column] = sum;
}

constexpr int side = 32;  // blocks are side x side threads

__global__ void naive(Product p) {
  compute_element(p, blockIdx.y * side + threadIdx.x, blockIdx.x * side + threadIdx.y);
}

__global__ void coalesced(Product p) {
  compute_element(p, blockIdx.y * side + threadIdx.y, blockIdx.x * side + threadIdx.x);
}

// %%
// Touching fewer sectors takes the rate from {value}`speed/naive:.1f` to
// {value}`speed/coalesced:.1f` TFLOP/s (trillions of operations a second).
//
// ## Tiles in shared memory
//
// The threads of a block all work on the same 32 rows of $A$ and 32 columns of $B$. So let the
// block walk along $k$, and at each step copy one square of each into shared memory. A value is
// then loaded once and used 32 times. Places outside a matrix are filled with zeros, which add
// nothing to a sum, so any size works.

__global__ void shared_tiles(Product p) {
  __shared__ float a[side][side], b[side][side];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * side + y, column = blockIdx.x * side + x;
  float sum = 0;
  for (int k0 = 0; k0 < p.k; k0 += side) {
    a[y][x] = row < p.m && k0 + x < p.k ? p.a[size_t(row) * p.k + k0 + x] : 0;
    b[y][x] = k0 + y < p.k && column < p.n ? p.b[size_t(k0 + y) * p.n + column] : 0;
    __syncthreads();  // both squares are complete
    for (int i = 0; i < side; ++i) sum += a[y][i] * b[i][x];
    __syncthreads();  // nobody still reads them
  }
  if (row < p.m && column < p.n) p.c[size_t(row) * p.n + column] = sum;
}

// %%
// That gives {value}`speed/shared tiles:.1f` TFLOP/s, still far from what the card can do. Each
// multiply-add reads two floats from shared memory, which cannot deliver them fast enough.
//
// ## Tiles in registers
//
// Only registers are fast enough, so we repeat the trick one level down. A thread that keeps
// 16 × 8 sums reads 16 values of $A$ and 8 of $B$, and multiplies each of the first by each of the
// second. That is 128 multiply-adds for 24 floats, where before it took 256 floats. The block's
// tile grows to match, and at each step it copies only a thin *slice* of each band.
//
// ```{diagram} matmul_registers
// :alt: A tile of C with one thread's eight patches marked, beside the slices of A and B.
//
// A block's tile of $C$, and the sums of one thread. They come in patches of 4 × 4: the thread
// reads four floats with one instruction, and its neighbour reads the next four.
// ```
//
// The slice of $A$ is stored transposed, so that the values which a thread needs together lie
// together. Registers have no addresses, so `sums` stays in them only if every index is a constant:
// hence `#pragma unroll`.

constexpr int tile = 128, depth = 16;  // a slice is tile x depth
constexpr int thread_rows = 16, thread_columns = 8;
constexpr int threads_down = tile / thread_rows, threads_across = tile / thread_columns;
constexpr int threads = threads_down * threads_across;
using Sums = float[thread_rows][thread_columns];

struct alignas(16) Slices {
  float a[depth][tile + 4];  // the padding spreads the transposing writes over more banks
  float b[depth][tile];
};

// Where this thread's sums[i][j] lies in the tile.
__device__ int row_of(int i) { return (i / 4 * threads_down + threadIdx.y) * 4 + i % 4; }
__device__ int column_of(int j) { return (j / 4 * threads_across + threadIdx.x) * 4 + j % 4; }

__device__ void accumulate(const Slices& slices, Sums& sums) {
#pragma unroll
  for (int d = 0; d < depth; ++d)
#pragma unroll
    for (int i = 0; i < thread_rows; ++i)
#pragma unroll
      for (int j = 0; j < thread_columns; ++j)
        sums[i][j] += slices.a[d][row_of(i)] * slices.b[d][column_of(j)];  // each is read once
}

// %%
// A slice reaches shared memory in two moves: `fetch` loads a thread's share of it into registers,
// and `deposit` stores that. With `whole` set they use `float4` loads and test no bounds, which is
// right only if the matrices are aligned and divide into whole tiles. The other version of the
// template takes any size.

template <bool whole>
__device__ float4 load_four(const float* matrix, int rows, int columns, int row, int column) {
  const size_t first = size_t(row) * columns + column;
  if constexpr (whole) return *reinterpret_cast<const float4*>(matrix + first);
  const auto at = [&](int i) { return row < rows && column + i < columns ? matrix[first + i] : 0; };
  return {at(0), at(1), at(2), at(3)};
}

struct Share {
  static constexpr int count = tile * depth / 4 / threads;
  float4 a[count], b[count];

  // Where this thread's i-th float4 starts, counting the floats of a slice row by row.
  __device__ static unsigned start(int i) {
    return (i * threads + threadIdx.y * threads_across + threadIdx.x) * 4;
  }

  template <bool whole>
  __device__ void fetch(Product p, int k0) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const unsigned at = start(i);
      a[i] = load_four<whole>(p.a, p.m, p.k, blockIdx.y * tile + at / depth, k0 + at % depth);
      b[i] = load_four<whole>(p.b, p.k, p.n, k0 + at / tile, blockIdx.x * tile + at % tile);
    }
  }

  __device__ void deposit(Slices& slices) const {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const unsigned at = start(i), row = at / depth, d = at % depth;
      slices.a[d][row] = a[i].x;
      slices.a[d + 1][row] = a[i].y;
      slices.a[d + 2][row] = a[i].z;
      slices.a[d + 3][row] = a[i].w;
      *reinterpret_cast<float4*>(&slices.b[at / tile][at % tile]) = b[i];
    }
  }
};

template <bool whole>
__device__ void store(Product p, const Sums& sums) {
#pragma unroll
  for (int i = 0; i < thread_rows; ++i)
#pragma unroll
    for (int j = 0; j < thread_columns; ++j) {
      const int row = blockIdx.y * tile + row_of(i), column = blockIdx.x * tile + column_of(j);
      if (whole || (row < p.m && column < p.n)) p.c[size_t(row) * p.n + column] = sums[i][j];
    }
}

// %%
// The kernel has the same outline as `shared_tiles`. `__launch_bounds__` tells the compiler the
// block size, and that two blocks should fit on a multiprocessor, so it knows how many registers a
// thread may use.

template <bool whole>
__global__ void __launch_bounds__(threads, 2) register_tiles(Product p) {
  __shared__ Slices slices;
  Sums sums = {};
  Share share;
  for (int k0 = 0; k0 < p.k; k0 += depth) {
    share.fetch<whole>(p, k0);
    share.deposit(slices);
    __syncthreads();
    accumulate(slices, sums);
    __syncthreads();
  }
  store<whole>(p, sums);
}

// %%
// Reading a tenth as many floats from shared memory, it reaches {value}`speed/register tiles:.1f`
// TFLOP/s.
//
// ## Load the next slice while multiplying this one
//
// A GPU usually hides the wait for memory by running other warps. With so many registers for each
// thread, few warps fit, so each must hide its own wait. It can, because a load does not stop a
// thread; only the first use of the value does. So we fetch one step ahead, and do a whole step of
// arithmetic before the deposit. With two buffers used in turn, a fast warp can deposit while a
// slow one still reads, and one of the two barriers goes.

template <bool whole>
__global__ void __launch_bounds__(threads, 2) pipelined(Product p) {
  __shared__ Slices slices[2];
  Sums sums = {};
  Share share;
  share.fetch<whole>(p, 0);
  for (int k0 = 0, turn = 0; k0 < p.k; k0 += depth, turn ^= 1) {
    share.deposit(slices[turn]);
    // The last fetch is wasted, but costs less than a branch. It must not leave the matrices.
    share.fetch<whole>(p, whole ? min(k0 + depth, p.k - depth) : k0 + depth);
    __syncthreads();
    accumulate(slices[turn], sums);
  }
  store<whole>(p, sums);
}

bool has_whole_tiles(Product p) {
  const auto aligned = [](const float* x) { return reinterpret_cast<uintptr_t>(x) % 16 == 0; };
  return p.m % tile == 0 && p.n % tile == 0 && p.k % depth == 0 && aligned(p.a) && aligned(p.b);
}

dim3 grid_for(Product p, int size) {
  return dim3(lc::ceil_div(p.n, size), lc::ceil_div(p.m, size));
}

// Any m, n and k from 1 up, as long as the grid is at most 65535 tiles high.
void multiply(Product p) {
  const auto kernel = has_whole_tiles(p) ? pipelined<true> : pipelined<false>;
  kernel<<<grid_for(p, tile), dim3(threads_across, threads_down)>>>(p);
  CUDA_CHECK(cudaGetLastError());
}

// %% [companion]
// ## In real work: cuBLAS
//
// [cuBLAS](https://docs.nvidia.com/cuda/cublas/#cublas-t-gemm) computes $\alpha AB + \beta C$, and
// expects matrices stored column by column. Ours need no copying. Read that way, a row-major matrix
// appears transposed, and $C^T = B^T A^T$. So pass $B$ first, swap $m$ and $n$, and give each
// matrix's row length as its *leading dimension*. From Python, CuPy's `@` calls cuBLAS.

void multiply_with_cublas(cublasHandle_t blas, Product p) {
  const float alpha = 1, beta = 0;
  CUBLAS_CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, p.n, p.m, p.k, &alpha, p.b, p.n, p.a,
                           p.k, &beta, p.c, p.n));
}

// %% [fold] Checks and benchmark

struct Method {
  std::string name;
  std::function<void(Product)> run;
};

std::vector<Method> all_methods(cublasHandle_t blas) {
  const auto by_element = [](void (*kernel)(Product)) {
    return [=](Product p) { kernel<<<grid_for(p, side), dim3(side, side)>>>(p); };
  };
  const auto in_registers = [](Product p) {
    const auto kernel = has_whole_tiles(p) ? register_tiles<true> : register_tiles<false>;
    kernel<<<grid_for(p, tile), dim3(threads_across, threads_down)>>>(p);
  };
  return {{"naive", by_element(naive)},
          {"coalesced", by_element(coalesced)},
          {"shared tiles", by_element(shared_tiles)},
          {"register tiles", in_registers},
          {"pipelined", multiply},
          {"cuBLAS", [=](Product p) { multiply_with_cublas(blas, p); }}};
}

// Checks against the CPU, in double precision. A shift moves a matrix off its 16-byte alignment.
void check(const std::vector<Method>& methods, int m, int n, int k, int a_shift = 0,
           int b_shift = 0) {
  const auto a = lc::random_vector<float>(a_shift + m * k, 1);
  const auto b = lc::random_vector<float>(b_shift + k * n, 2);
  std::vector<double> want(m * n);
  for (int at = 0; at < m * n; ++at)
    for (int i = 0; i < k; ++i)
      want[at] += double{a[a_shift + at / n * k + i]} * b[b_shift + i * n + at % n];
  lc::DeviceBuffer<float> device_a(a), device_b(b), c(want.size());
  for (const Method& method : methods) {
    c.fill_bytes(0xff);
    method.run({device_a.data() + a_shift, device_b.data() + b_shift, c.data(), m, n, k});
    CUDA_CHECK(cudaGetLastError());
    lc::expect_close(method.name, c.download(), want, lc::tolerance<float>(k));
  }
}

// Checks each method against cuBLAS, and returns their rates in TFLOP/s.
std::vector<double> measure(const std::vector<Method>& methods, cublasHandle_t blas, int size) {
  const size_t count = size_t(size) * size;
  const auto a = lc::random_buffer<float>(count, 1), b = lc::random_buffer<float>(count, 2);
  lc::DeviceBuffer<float> c(count);
  const Product p{a.data(), b.data(), c.data(), size, size, size};
  multiply_with_cublas(blas, p);
  const std::vector<float> want = c.download();
  std::vector<double> rates;
  std::printf("%d x %d x %d\n", size, size, size);
  for (const Method& method : methods) {
    c.fill_bytes(0xff);
    const double ms = lc::time_gpu_ms([&] { method.run(p); }, method.name == "naive" ? 1 : 15);
    lc::expect_close(method.name, c.download(), want, lc::tolerance<float>(size));
    rates.push_back(lc::giga_per_second(2.0 * count * size, ms) / 1000);
    std::printf("  %-15s %8.2f ms %6.1f TFLOP/s\n", method.name.c_str(), ms, rates.back());
  }
  return rates;
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  const int size = arguments.number<int>("--size", 4096, 2, 16384, "m, n and k of the benchmark");
  arguments.done();
  const lc::BlasHandle blas;
  const std::vector<Method> methods = all_methods(blas);
  const std::vector<Method> tiled(methods.end() - 3, methods.end() - 1);

  check(methods, 1, 1, 1);
  check(methods, 37, 70, 67);
  check(tiled, 131, 259, 35);
  check(tiled, 2 * tile, 2 * tile, 3 * depth);
  // Each of these misses one condition of the fast path.
  check(tiled, tile - 1, tile, depth);
  check(tiled, tile, tile - 4, depth);
  check(tiled, tile, tile, depth + 4);
  check(tiled, tile, tile, depth, 1, 0);
  check(tiled, tile, tile, depth, 0, 1);
  lc::section("checks");
  std::printf("%zu values agree with the CPU\n", lc::values_compared());
  if (arguments.quick()) return 0;

  lc::require_device_bytes(3.0 * sizeof(float) * size * size);
  lc::section("speed");
  const std::vector<double> rates = measure(methods, blas, size);
  for (size_t i = 0; i < rates.size(); ++i) lc::bar("speed", methods[i].name, rates[i]);
  lc::versus_peer(rates.end()[-2], "cublasSgemm", rates.back(), "TFLOP/s");
  const std::vector<double> odd = measure({methods.end() - 2, methods.end()}, blas, size - 1);
  lc::measurement("odd_vs_peer", odd[0] / odd[1]);
}

// %%
// ## Results
//
// ```{output} checks
// ```
//
// ```{chart} speed
// :x: TFLOP/s
// :peer: cuBLAS
// :format: .1f
// ```
//
// ```{output} speed
// :fold: The figures, as the program prints them
// ```
//
// `pipelined` runs at {value}`vs_peer:.0%` of the speed of cuBLAS. With one row and column fewer,
// it takes the version that tests its bounds, and reaches {value}`odd_vs_peer:.0%` of cuBLAS at
// that size. Our tile suits large matrices only, while cuBLAS picks a kernel by shape and by card.
//
// The ordinary floating-point units have little more to give. To go much faster, give up some
// precision and use the [tensor cores](tensor_cores.cu).
//
// ## Things to try
//
// 1. Set `thread_rows` to 8. A block gets twice the threads, and each reads more floats for a
//    multiply-add. Compile with `-Xptxas -v` to see how many registers each version uses.
// 2. Run with `--size 512`. How many blocks is that, and how many multiprocessors has your card?
// 3. Make `store` write `fmaxf(sums[i][j], 0)`, and the check expect it. A step fused in like this
//    saves a pass over $C$, and is the usual reason to write your own product.
