// %%
// ---
// summary: Square a thousand numbers, one for each thread.
// ---
// # Squares
//
// A comment that starts with `%%` is Markdown for this page. Everything else is the program.

#include <cstdio>
#include <vector>

__global__ void square(int* squares, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) squares[i] = i * i;
}

// %%
// A non-zero exit status fails the build, so the program checks its own answer.

int main() {
  constexpr int n = 1000;
  std::vector<int> squares(n);
  int* device = nullptr;
  cudaMalloc(&device, n * sizeof(int));
  square<<<(n + 255) / 256, 256>>>(device, n);
  cudaMemcpy(squares.data(), device, n * sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(device);
  if (const cudaError_t error = cudaGetLastError()) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }
  for (int i = 0; i < n; ++i) {
    if (squares[i] != i * i) {
      std::fprintf(stderr, "wrong answer: element %d is %d\n", i, squares[i]);
      return 1;
    }
  }
  std::printf("%d squared is %d\n", n - 1, squares.back());
}

// %%
// ```{output}
// ```
