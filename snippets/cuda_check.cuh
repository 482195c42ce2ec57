/// @file
/// Stops at the first CUDA runtime call that fails.
#pragma once

#include <cuda_runtime.h>

#include "fail.cuh"

/// Runs a CUDA runtime call. If it fails, exits with the file, line, expression and error.
/// A kernel launch returns nothing, so follow it with `CUDA_CHECK(cudaGetLastError())`.
#define CUDA_CHECK(call) ::lc::check_cuda((call), #call, __FILE__, __LINE__)

namespace lc {

/// The function behind #CUDA_CHECK.
inline void check_cuda(cudaError_t error, const char* call, const char* file, int line) {
  if (error == cudaSuccess) return;
  fail("%s:%d: %s failed: %s (%s)", file, line, call, cudaGetErrorString(error),
       cudaGetErrorName(error));
}

}  // namespace lc
