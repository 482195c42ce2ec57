// %%
// ---
// summary: Calls a library from a kernel.
// inputs: [number.txt]
// runs:
//   on_a_card: {needs: [gpu], args: [again]}
//   stray: {defines: [STRAY], device: cpu, fails: {stage: run, message: out-of-bounds write}}
//   too_wide: {defines: [TOO_WIDE], fails: {stage: compile, message: too wide}}
// ---
// # Scaling
//
// It gives {value}`answer`, at {value}`vs_peer:.1f` times its peer's count.

#include <scaling.h>

#include <cstdio>

#include "reporting.h"

#ifdef TOO_WIDE
static_assert(sizeof(int) == 1, "too wide");
#endif

__global__ void scale(int* x) {
  *x = scaled(*x);
#ifdef STRAY
  x[1] = 0;
#endif
}

int main() {
  int number = 0, *x;
  std::ifstream("number.txt") >> number;
  cudaMalloc(&x, sizeof number);
  cudaMemcpy(x, &number, sizeof number, cudaMemcpyHostToDevice);
  scale<<<1, 1>>>(x);
  cudaMemcpy(&number, x, sizeof number, cudaMemcpyDeviceToHost);
  printf("== answer ==\n%s on %s: %d\n", name(), version(), number);
  const std::string text = std::to_string(number);
  std::ofstream("dot.pgm") << "P2 1 1 255 " << number << '\n';
  report(R"("kind": "check", "count": 1)");
  report(R"("kind": "value", "name": "answer", "value": )" + text);
  report(R"("kind": "peer", "peer": "ten", "theirs": 10, "unit": "counts", "ours": )" + text);
  report(R"("kind": "bar", "chart": "counts", "label": "scaled", "value": )" + text);
  report(R"("kind": "picture", "name": "dot", "frames": 1, "file": "dot.pgm")");
  return number != 41;
}

// %%
// ```{output} answer
// ```
//
// ```{chart} counts
// ```
//
// ```{picture} dot
// :alt: One grey pixel.
// ```
//
// ```{gpu-verdict} stray
// ```
