// cuFFT and cuBLAS. Results are printed as weighted sums, rounded well above their error.
#include <cublas_v2.h>
#include <cufft.h>

#include <cstdio>
#include <vector>
constexpr int room = 4096;

template <class T>
T* filled(int seed) {
  std::vector<T> host(room);
  for (int i = 0; i < room; ++i) host[i] = (i * 37 + seed * 11) % 13 - 6;
  T* device;
  cudaMalloc(&device, room * sizeof(T));
  cudaMemcpy(device, host.data(), room * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T>
void show(const char* name, int status, const T* device, int count = room) {
  std::vector<T> host(count);
  cudaDeviceSynchronize();
  cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost);
  double sum = 0.25;
  for (int i = 0; i < count; ++i) sum += host[i] * (i % 7 + 1);
  printf("%s: %d, %.0f\n", name, status, sum);
}

template <class T, class C, class ComplexCall, class ForwardCall, class InverseCall>
void transforms(cufftType c2c, cufftType r2c, cufftType c2r, ComplexCall complex, ForwardCall forward, InverseCall inverse) {
  T *in = filled<T>(1), *out = filled<T>(2), *back = filled<T>(3);
  cufftHandle plan, reverse;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cufftPlan1d(&plan, 17, c2c, 3), cufftSetStream(plan, stream);
  show("1D batch", complex(plan, (C*)in, (C*)out, CUFFT_FORWARD), out);
  show("in place", complex(plan, (C*)out, (C*)out, CUFFT_INVERSE), out);
  cufftPlan3d(&plan, 3, 4, 6, r2c), cufftPlan3d(&reverse, 3, 4, 6, c2r);
  show("3D real", forward(plan, in, (C*)out), out, 3 * 4 * 4 * 2);
  show("and back", inverse(reverse, (C*)out, back), back);
  cufftPlan2d(&plan, 5, 9, r2c);
  show("2D real in place", forward(plan, back, (C*)back), back);
  int n[] = {4, 5}, in_embed[] = {6, 7}, out_embed[] = {4, 8};
  cufftPlanMany(&plan, 2, n, in_embed, 2, 100, out_embed, 3, 1, c2c, 3);
  out = filled<T>(4);
  show("strides", complex(plan, (C*)in, (C*)out, CUFFT_FORWARD), out);
  printf("size 0: %d\n", cufftPlan1d(&plan, 0, c2c, 1));
}

int main() {
  transforms<float, cufftComplex>(CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, cufftExecC2C, cufftExecR2C, cufftExecC2R);
  transforms<double, cufftDoubleComplex>(CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D, cufftExecZ2Z, cufftExecD2Z, cufftExecZ2D);

  cublasHandle_t h;
  cublasCreate(&h);
  float *a = filled<float>(1), *b = filled<float>(2), *c = filled<float>(3), two = 2, minus = -1, result;
  double *da = filled<double>(4), *dc = filled<double>(5), three = 3, zero = 0;
  const auto N = CUBLAS_OP_N, T = CUBLAS_OP_T;
  show("axpy", cublasSaxpy(h, 50, &two, a, 2, c, -3), c);
  show("scal", cublasDscal(h, 50, &three, dc, 3), dc);
  show("copy", cublasScopy(h, 20, b, 1, c, 5), c);
  show("gemv", cublasSgemv(h, T, 7, 5, &two, a, 9, b, 2, &minus, c, 1), c);
  show("ger", cublasSger(h, 7, 5, &two, a, 1, b, 2, c, 8), c);
  show("gemm", cublasSgemm(h, T, N, 7, 5, 9, &two, a, 10, b, 11, &minus, c, 8), c);
  show("dgemm", cublasDgemm(h, N, T, 7, 5, 9, &three, da, 7, da, 6, &zero, dc, 7), dc);
  show("batched", cublasSgemmStridedBatched(h, N, N, 3, 4, 5, &two, a, 3, 20, b, 5, 0, &minus, c, 3, 12, 4), c);
  show("geam", cublasSgeam(h, T, N, 7, 5, &two, a, 6, &minus, b, 7, c, 9), c);
  int largest;
  cublasSdot(h, 99, a, 1, b, 2, &result), printf("dot %.0f\n", result);
  cublasSnrm2(h, 99, a, 1, &result), printf("nrm2 %.2f\n", result);
  cublasSasum(h, 99, a, 3, &result), printf("asum %.0f\n", result);
  cublasIsamax(h, 99, c, 1, &largest), printf("amax %d\n", largest);
  cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE);
  show("device pointers", cublasSdot(h, 9, a, 1, b, 1, c) + cublasSscal(h, 9, c, c + 1, 1), c);
  return cublasDestroy(h);
}
