// Prints a call as it is written, and what it returned.
#pragma once

#include <cstdio>

#define SHOW(...) show(#__VA_ARGS__, __VA_ARGS__)

inline void show(const char* call, cudaError_t error) {
  printf("%s: %s\n", call, cudaGetErrorName(error));
  cudaGetLastError();
}
inline void show(const char* call, const char* text) { printf("%s: %s\n", call, text); }
template <class Number>
void show(const char* call, Number number) {
  printf("%s: %.10g\n", call, double(number));
}

// An array in any kind of memory.
template <class T>
void show_array(const char* name, const T* array, int count) {
  T copy[64];
  cudaDeviceSynchronize();
  cudaMemcpy(copy, array, count * sizeof(T), cudaMemcpyDefault);
  printf("%s:", name);
  for (int i = 0; i < count; ++i) printf(" %g", double(copy[i]) + 0.0);
  printf("\n");
}
