// Moves real matrices of any precision between device memory and Eigen.
#pragma once

#include <library_types.h>

#include <Eigen/Core>
#include <vector>

#include "base/small_floats.hpp"
#include "runtime/library.hpp"
#include "runtime/missing.hpp"

namespace cpu_device {

inline size_t size_of(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  if (type != CUDA_R_32F && type != CUDA_R_64F)
    stop_at_unsupported_call("to cuBLAS with integer or complex data");
  return type == CUDA_R_32F ? 4 : 8;
}

inline double widen(const void* element, cudaDataType type) {
  if (type == CUDA_R_32F) return load_bytes<float>(element);
  if (type == CUDA_R_64F) return load_bytes<double>(element);
  return (type == CUDA_R_16F ? half_format : bfloat_format).widen(load_bytes<u16>(element));
}

inline u64 narrow(double x, cudaDataType type) {
  if (type == CUDA_R_32F) return std::bit_cast<u32>(static_cast<float>(x));
  if (type == CUDA_R_64F) return std::bit_cast<u64>(x);
  return (type == CUDA_R_16F ? half_format : bfloat_format).narrow(x);
}

// Column-major. A vector is one column, whose elements are `step` apart.
struct DeviceMatrix {
  const void* start;
  cudaDataType type;
  s64 rows;
  s64 columns = 1;
  s64 leading = 0;
  s64 step = 1;
  bool transposed = false;  // as the operation sees it

  Eigen::MatrixXd read(const LibraryMemory& memory) const {
    Eigen::MatrixXd matrix(rows, columns);
    std::vector<u8> packed(rows * size_of(type));
    for (s64 c = 0; c < columns; ++c) {
      memory.read(column(c), packed.data());
      for (s64 r = 0; r < rows; ++r) matrix(r, c) = widen(&packed[r * size_of(type)], type);
    }
    if (transposed) matrix.transposeInPlace();
    return matrix;
  }

  // BLAS does not read an operand that it would multiply by zero.
  Eigen::MatrixXd scaled(const LibraryMemory& memory, double factor) const {
    if (factor != 0) return factor * read(memory);
    return Eigen::MatrixXd::Zero(transposed ? columns : rows, transposed ? rows : columns);
  }

  void write(const LibraryMemory& memory, const Eigen::MatrixXd& matrix) const {
    std::vector<u8> packed(rows * size_of(type));
    for (s64 c = 0; c < columns; ++c) {
      for (s64 r = 0; r < rows; ++r) {
        const u64 bits = narrow(matrix(r, c), type);
        std::memcpy(&packed[r * size_of(type)], &bits, size_of(type));
      }
      memory.write(column(c), packed.data());
    }
  }

  DeviceMatrix shifted(s64 elements) const {
    DeviceMatrix other = *this;
    other.start = static_cast<const u8*>(start) + elements * s64(size_of(type));
    return other;
  }

  bool is_valid() const { return rows >= 0 && columns >= 0 && leading >= std::max<s64>(rows, 1); }

 private:
  // With a negative step, BLAS begins at the far end.
  Strided column(s64 c) const {
    return {shifted(c * leading - (step < 0 ? (rows - 1) * step : 0)).start, size_of(type),
            size_t(rows), step};
  }
};

}  // namespace cpu_device
