// cuBLAS in double and half precision, on small integers, so that every result is exact.
#include <cublas_v2.h>

#include "show.cuh"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;

int main() {
  const double one = 1, two = 2;
  double *a, *c, result;
  int index;
  cublasHandle_t blas;
  cublasCreate(&blas), cudaMallocManaged(&a, 64), cudaMallocManaged(&c, 64);
  for (int i = 0; i < 8; ++i) a[i] = i % 3 ? i : -i;

  SHOW(cublasDcopy(blas, 8, a, 1, c, -1));
  SHOW(cublasDaxpy(blas, 4, &two, a, 2, c, 1));
  show_array("c", c, 8);
  SHOW(cublasDdot(blas, 4, a, 2, c, 1, &result));
  SHOW(result);
  SHOW(cublasDasum(blas, 3, a, 3, &result));
  SHOW(result);
  SHOW(cublasIdamax(blas, 7, a, 1, &index));
  SHOW(index);
  SHOW(cublasDgemv(blas, T, 2, 3, &two, a, 2, a, 1, &one, c, 2));
  SHOW(cublasDger(blas, 2, 2, &two, a + 1, 1, a + 2, 3, c, 4));
  show_array("c", c, 8);
  SHOW(cublasDgemmStridedBatched(blas, T, N, 2, 2, 2, &one, a, 2, 4, a, 2, 1, &two, c, 2, 4, 2));
  show_array("c", c, 8);
  SHOW(cublasDgeam(blas, T, N, 2, 4, &two, a, 4, &one, c, 2, c, 2));
  SHOW(cublasDgeam(blas, N, N, 0, 4, &two, nullptr, 1, &one, nullptr, 1, c, 1));
  show_array("c", c, 8);

  const __half half_one = 1.0f, half_two = 2.0f;
  __half* h;
  cudaMallocManaged(&h, 8 * sizeof *h);
  for (int i = 0; i < 8; ++i) h[i] = float(i - 2);
  SHOW(cublasHgemm(blas, N, T, 2, 2, 2, &half_two, h, 2, h, 2, &half_one, h + 4, 2));
  cudaDeviceSynchronize();
  for (int i = 4; i < 8; ++i) printf("%g\n", float(h[i]));
  return cublasDestroy(blas);
}
