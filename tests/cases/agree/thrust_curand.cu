// Thrust's algorithms on a size that leaves partial tiles, and cuRAND's device generators.
#include <curand_kernel.h>
#include <thrust/binary_search.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/host_vector.h>
#include <thrust/partition.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <cstdio>
constexpr int n = 10007;
using Vector = thrust::device_vector<unsigned>;

__global__ void draw(unsigned* keys, unsigned* values) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  curandStatePhilox4_32_10_t philox;
  curand_init(1, i, 3, &philox);
  keys[i] = curand(&philox) % 500;
  values[i] = curand_uniform(&philox) * 1000;
  if (i >= 8) return;
  curandState xorwow;
  curand_init(2, i, 0, &xorwow);
  values[i] = curand(&xorwow) % 1000 + int(100 + 10 * curand_normal(&xorwow));
}

struct Odd {
  __device__ bool operator()(unsigned x) const { return x % 2; }
};
struct ByLastDigit {
  __device__ bool operator()(unsigned a, unsigned b) const { return a % 10 < b % 10; }
};

void show(const char* name, const Vector& device, size_t count = n) {
  const thrust::host_vector<unsigned> host = device;
  unsigned digest = 0;
  for (size_t i = 0; i < count; ++i) digest = (digest ^ host[i]) * 16777619u + 1;
  printf("%s %zu %08x\n", name, count, digest);
}

int main() {
  Vector keys(n), values(n), a(n), b(n);
  draw<<<(n + 127) / 128, 128>>>(keys.data().get(), values.data().get());
  show("random", values);
  printf("largest at %td\n", thrust::max_element(values.begin(), values.end()) - values.begin());
  show("copy_if", a, thrust::copy_if(values.begin(), values.end(), a.begin(), Odd()) - a.begin());
  thrust::stable_sort_by_key(keys.begin(), keys.end(), values.begin());
  show("radix sort", values);
  const auto ends = thrust::reduce_by_key(keys.begin(), keys.end(), values.begin(), a.begin(), b.begin());
  show("reduce_by_key", b, ends.second - b.begin());
  thrust::inclusive_scan_by_key(keys.begin(), keys.end(), values.begin(), a.begin());
  show("scan_by_key", a);
  thrust::stable_sort(values.begin(), values.end(), ByLastDigit());
  show("merge sort", values);
  show("unique", keys, thrust::unique(keys.begin(), keys.end()) - keys.begin());
  thrust::stable_partition(values.begin(), values.end(), Odd());
  show("partition", values);
}
