// The carry flag between additions and subtractions, and the fast division at its edges.
#include <cstdio>

// The second instruction shows the flag that it gets, and the third the one that the second leaves.
#define CHAIN(first, second)                                                  \
  asm volatile(first " %0, %3, %4; " second " %1, %4, %4; addc.u32 %2, 0, 0;" \
               : "=&r"(x), "=&r"(y), "=&r"(flag)                              \
               : "r"(a), "r"(b));                                             \
  printf(first ", " second " of %x and %x: %x %x %x\n", a, b, x, y, flag)

__global__ void chains(unsigned a, unsigned b) {
  unsigned x, y, flag;
  CHAIN("add.cc.u32", "addc.cc.u32");
  CHAIN("add.cc.u32", "subc.cc.u32");
  CHAIN("sub.cc.u32", "addc.cc.u32");
  CHAIN("sub.cc.u32", "subc.cc.u32");
}

__global__ void divide(float x, float y) {
  float plain, flushing, full;
  asm("div.approx.f32 %0, %1, %2;" : "=f"(plain) : "f"(x), "f"(y));
  asm("div.approx.ftz.f32 %0, %1, %2;" : "=f"(flushing) : "f"(x), "f"(y));
  asm("div.full.f32 %0, %1, %2;" : "=f"(full) : "f"(x), "f"(y));
  printf("%g / %g: %.4g %.4g %.4g\n", x, y, plain, flushing, full);
}

int main() {
  for (const unsigned a : {0U, 1U, ~0U})
    for (const unsigned b : {0U, 1U, ~0U}) chains<<<1, 1>>>(a, b);
  for (const float x : {-0x1p100f, 0x1p-130f, INFINITY})
    for (const float y : {0x1p126f, 0x1.8p126f, -0x1p127f, 0x1p-130f, INFINITY})
      divide<<<1, 1>>>(x, y);
  return cudaDeviceSynchronize();
}
