/// @file
/// An error check for cuBLAS, and an owner for its handles. Link with `-lcublas`.
#pragma once

#include <cublas_v2.h>

#include <memory>

#include "fail.cuh"

/// Runs a cuBLAS call. If it fails, exits with the file, line, expression and error.
#define CUBLAS_CHECK(call) ::lc::check_cublas((call), #call, __FILE__, __LINE__)

namespace lc {

/// The function behind #CUBLAS_CHECK.
inline void check_cublas(cublasStatus_t status, const char* call, const char* file, int line) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail("%s:%d: %s failed: %s", file, line, call, cublasGetStatusName(status));
}

/// Owns a cuBLAS handle. Move-only. Making one is slow, so keep it, one for each stream.
class BlasHandle {
 public:
  /// Creates a handle on the current device, whose calls go to `stream`.
  explicit BlasHandle(cudaStream_t stream = nullptr) {
    cublasHandle_t handle = nullptr;
    CUBLAS_CHECK(cublasCreate(&handle));
    handle_.reset(handle);
    CUBLAS_CHECK(cublasSetStream(handle, stream));
  }

  /// The handle, for any cuBLAS call.
  operator cublasHandle_t() const { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(cublasHandle_t handle) const { cublasDestroy(handle); }
  };
  std::unique_ptr<cublasContext, Destroy> handle_;
};

}  // namespace lc
