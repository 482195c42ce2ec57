// cuFFT's plans made in steps, with work areas of the program's own, and with bad arguments.
#include <cufft.h>

#include "show.cuh"

cufftComplex* data;
size_t bytes;

cufftHandle fresh() {
  cufftHandle plan;
  cufftCreate(&plan);
  return plan;
}

// Eight points, in whatever shape the plan gives them.
void transform(cufftHandle plan) {
  for (int i = 0; i < 8; ++i) data[i] = {float(i * i), 1};
  SHOW(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  cudaDeviceSynchronize();
  for (int i = 0; i < 8; ++i) printf(" (%ld %ld)", lroundf(data[i].x), lroundf(data[i].y));
  printf("\n");
  SHOW(cufftDestroy(plan));
}

void shapes() {
  cufftHandle plan;
  int n = 4;
  long long wide = 2;
  SHOW(cufftCreate(&plan));
  SHOW(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  transform(plan);
  SHOW(cufftMakePlan2d(plan = fresh(), 2, 4, CUFFT_C2C, &bytes));
  transform(plan);
  SHOW(cufftMakePlan3d(plan = fresh(), 2, 2, 2, CUFFT_C2C, &bytes));
  transform(plan);
  SHOW(cufftMakePlanMany(plan = fresh(), 1, &n, &n, 2, 1, &n, 2, 1, CUFFT_C2C, 2, &bytes));
  transform(plan);
  plan = fresh();
  SHOW(cufftMakePlanMany64(plan, 1, &wide, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 4, &bytes));
  transform(plan);
}

void own_work_area() {
  const cufftHandle plan = fresh();
  size_t asked = 1;
  void* area;
  SHOW(cufftSetAutoAllocation(plan, 0));
  SHOW(cufftMakePlan1d(plan, 4, CUFFT_C2C, 2, &bytes));
  SHOW(cufftGetSize(plan, &asked));
  SHOW(asked == bytes);
  cudaMalloc(&area, bytes + 1);
  SHOW(cufftSetWorkArea(plan, area));
  transform(plan);
}

void bad_arguments() {
  constexpr cufftHandle unknown = 12345;
  int version, n[] = {2, 2, 2, 2};
  SHOW(cufftGetVersion(&version));
  SHOW(version / 1000);
  SHOW(cufftGetVersion(nullptr));
  SHOW(cufftMakePlan1d(fresh(), 0, CUFFT_C2C, 1, &bytes));
  SHOW(cufftMakePlan1d(fresh(), 8, CUFFT_C2C, 0, &bytes));
  SHOW(cufftMakePlan1d(fresh(), 8, cufftType(1), 1, &bytes));
  SHOW(cufftMakePlanMany(fresh(), 4, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1, &bytes));
  SHOW(cufftMakePlanMany(fresh(), 0, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1, &bytes));
  SHOW(cufftMakePlan1d(unknown, 8, CUFFT_C2C, 1, &bytes));
  SHOW(cufftSetAutoAllocation(unknown, 0));
  SHOW(cufftSetWorkArea(unknown, data));
  SHOW(cufftGetSize(unknown, &bytes));
  SHOW(cufftDestroy(unknown));
  const cufftHandle plan = fresh();
  SHOW(cufftGetSize(plan, &bytes));
  SHOW(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  SHOW(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes));
  SHOW(cufftGetSize(plan, nullptr));
}

int main() {
  cudaMallocManaged(&data, 8 * sizeof *data);
  shapes();
  own_work_area();
  bad_arguments();
  return cudaDeviceSynchronize();
}
