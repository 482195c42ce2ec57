// Calls of every kind, every memory space, device printf, and the maths library.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cassert>
#include <cstdio>

struct Shape {
  __device__ virtual int area(int side) const { return side; }
  __device__ virtual ~Shape() {}
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Padded {
  char tag;
  double weight;
  short counts[3];
};

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* second = &table[1];
__constant__ float scales[2] = {1.5f, 2.5f};
__managed__ int total = 7;

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Padded grown(Padded p, int n) {
  p.counts[n % 3] += n;
  return n ? grown(p, n - 1) : p;
}
__device__ __noinline__ void bump(int* anywhere) { ++*anywhere; }
__device__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int warp_sum(int x) { return __reduce_add_sync(~0u, x); }
__device__ int (*const choices[])(int) = {twice, fibonacci};

__global__ void calls(int* out, Padded given) {
  __shared__ int shared[32];
  extern __shared__ int dynamic[];
  const int t = threadIdx.x;
  int local[8];
  for (int i = 0; i < 8; ++i) local[i] = i * t;
  shared[t] = dynamic[t] = t;
  bump(t % 3 == 0 ? &local[t % 8] : t % 3 == 1 ? &shared[t] : &dynamic[t]);
  Shape* shape = t % 2 ? new Square : new Shape;
  int sum = shape->area(t) + choices[t % 2](t % 9) + grown(given, t % 5).counts[1];
  delete shape;
  sum += local[t % 8] + shared[t] * dynamic[t] + *second + int(scales[t % 2] * 2);
  // Lanes meet although they are in different calls.
  sum += t < 10 ? warp_sum(t) : 2 * warp_sum(-t);
  out[t] = sum;
  atomicAdd(&total, t);
}

// A struct that is only partly written may be copied whole.
__global__ void copy_padded(Padded* scratch, int* out) {
  scratch[0].tag = 5;
  scratch[0].counts[2] = 9;
  __syncwarp();
  memcpy(&scratch[1], &scratch[0], sizeof(Padded));
  __syncwarp();
  *out = scratch[1].tag + scratch[1].counts[2];
}

__global__ void print(float x, double y) {
  printf("%5d|%-4u|%lld|%#x|%c|%s|%.2s|%%|%8.3f|%e\n", -3, 4u, 1ll << 40, 255, 'z', "text", "text", x, y);
  printf("%.4f %.4f %.4f %.4f %.4f %.4f\n", sinf(x * 1e6f), expf(x), logf(x), powf(x, x), atan2f(x, 2), erff(x));
  printf("%.3f %.3f %.3f %.3f %.3f\n", __sinf(x), __expf(x), rsqrtf(x), tanhf(x), fmodf(100, x));
  printf("%.12f %.12f %.12f %.12f %.12f %.12f\n", sin(y * 1e9), exp(y), log(y), pow(y, y), cbrt(y), rsqrt(y));
  printf("%.12f %.12f %.12f %ld\n", atan(y), tgamma(y), hypot(y, 3.), lround(y * 100));
  const half h = x;
  const nv_bfloat16 b = x;
  printf("%.2f %.2f %.2f %.2f\n", float(h * h + h), float(hsqrt(h) / h), float(b * b - b), float(hexp(b)));
}

__global__ void insist(int x) { assert(x > 0); }

int main() {
  int *out, host[32];
  Padded* scratch;
  cudaMalloc(&out, sizeof host), cudaMalloc(&scratch, 2 * sizeof(Padded));
  const float halved = 1.25f;
  cudaMemcpyToSymbol(scales, &halved, sizeof halved, sizeof halved);
  total += 1;
  calls<<<1, 32, sizeof host>>>(out, {1, 2., {3, 4, 5}});
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  for (int value : host) printf("%d ", value);
  printf("\ntotal %d\n", total);
  copy_padded<<<1, 1>>>(scratch, out);
  cudaMemcpy(host, out, sizeof(int), cudaMemcpyDeviceToHost);
  printf("padded %d\n", host[0]);
  print<<<1, 1>>>(1.75f, 2.3);
  cudaDeviceSynchronize();
  insist<<<1, 1>>>(0);
  printf("%s, ", cudaGetErrorName(cudaDeviceSynchronize()));
  printf("then %s\n", cudaGetErrorName(cudaMalloc(&out, 4)));
}
