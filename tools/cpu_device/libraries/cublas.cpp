// The common real-valued cuBLAS calls, on Eigen. They compute in double precision.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <numeric>

#include "libraries/device_matrix.hpp"

using namespace cpu_device;
using Eigen::MatrixXd;
using Memory = const LibraryMemory&;

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
};

namespace {

template <class T>
constexpr cudaDataType type_of = sizeof(T) == 2   ? CUDA_R_16F
                                 : sizeof(T) == 4 ? CUDA_R_32F
                                                  : CUDA_R_64F;

bool on_host(cublasHandle_t handle) {
  return !handle || handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
}

// alpha or beta. One on the host is read at once, and one on the device when the work runs.
class Scalar {
 public:
  Scalar(cublasHandle_t handle, const void* pointer, cudaDataType type)
      : on_device_{on_host(handle) ? nullptr : pointer, type, 1},
        value_(on_host(handle) && pointer ? widen(pointer, type) : 0),
        is_given_(pointer) {}
  template <class T>
  Scalar(cublasHandle_t handle, const T* pointer) : Scalar(handle, pointer, type_of<T>) {}
  bool is_given() const { return is_given_; }
  double operator()(Memory memory) const {
    return on_device_.start ? on_device_.read(memory)(0) : value_;
  }

 private:
  DeviceMatrix on_device_;
  double value_;
  bool is_given_;
};

template <class T>
DeviceMatrix vector(const T* start, int n, int step) {
  return {start, type_of<T>, std::max(n, 0), 1, 0, step};
}

// The calls that take a single vector find it empty unless its step is positive.
template <class T>
DeviceMatrix sole_vector(const T* start, int n, int step) {
  return vector(start, step > 0 ? n : 0, step);
}

// An operand that is `rows` by `columns` once `operation` is applied. An unknown operation
// makes it invalid.
DeviceMatrix operand(const void* start, cudaDataType type, cublasOperation_t operation, int rows,
                     int columns, int leading) {
  const bool transposed = operation != CUBLAS_OP_N, is_known = operation <= CUBLAS_OP_C;
  return {start,
          type,
          transposed ? columns : rows,
          transposed ? rows : columns,
          is_known ? leading : 0,
          1,
          transposed};
}

cublasStatus_t submit(cublasHandle_t handle, const char* name, bool valid,
                      const std::function<void(Memory)>& work, bool waits = false) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!valid) return CUBLAS_STATUS_INVALID_VALUE;
  return submit_library_call(handle->stream, name, waits, work) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                                : CUBLAS_STATUS_SUCCESS;
}

// A result on the host makes the call wait.
template <class T, class Compute>
cublasStatus_t reduce(cublasHandle_t handle, const char* name, T* result, Compute compute) {
  const bool to_host = on_host(handle);
  const auto work = [=](Memory memory) {
    const auto value = static_cast<T>(compute(memory));
    to_host ? void(*result = value) : memory.write({result, sizeof(T), 1}, &value);
  };
  return submit(handle, name, result, work, to_host);
}

// No square is formed, so none overflows or vanishes.
double norm(const MatrixXd& x) {
  return std::accumulate(x.data(), x.data() + x.size(), 0.0,
                         [](double a, double b) { return std::hypot(a, b); });
}

int index_of_largest(const MatrixXd& x) {
  return x.size()
             ? int(std::max_element(x.data(), x.data() + x.size(),
                                    [](double a, double b) { return std::abs(a) < std::abs(b); }) -
                   x.data()) +
                   1
             : 0;
}

struct Batch {
  s64 a = 0, b = 0, c = 0;  // the strides
  int count = 1;
};

cublasStatus_t multiply(cublasHandle_t handle, const char* name, bool valid, const Scalar& alpha,
                        const DeviceMatrix& a, const DeviceMatrix& b, const Scalar& beta,
                        const DeviceMatrix& c, Batch batch = {}) {
  const bool is_empty = !c.rows || !c.columns;  // then nothing is read, not even alpha
  const bool has_factors = is_empty || (alpha.is_given() && beta.is_given());
  return submit(handle, name, valid && has_factors && batch.count >= 0, [=](Memory m) {
    if (is_empty) return;
    for (int i = 0; i < batch.count; ++i) {
      const DeviceMatrix result = c.shifted(i * batch.c);
      result.write(m, a.shifted(i * batch.a).scaled(m, alpha(m)) *
                              b.shifted(i * batch.b).scaled(m, alpha(m) != 0) +
                          result.scaled(m, beta(m)));
    }
  });
}

cublasStatus_t gemm(cublasHandle_t handle, const char* name, const Scalar& alpha,
                    const DeviceMatrix& a, const DeviceMatrix& b, const Scalar& beta,
                    const DeviceMatrix& c, Batch batch = {}) {
  return multiply(handle, name, a.is_valid() && b.is_valid() && c.is_valid(), alpha, a, b, beta, c,
                  batch);
}

cudaDataType scalar_type(cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) return CUDA_R_16F;
  return compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC ? CUDA_R_64F
                                                                                 : CUDA_R_32F;
}

// Both factors have one type. It is the type of the sums, or else 16 bits wide with sums in float.
bool can_multiply(cudaDataType a, cudaDataType b, cudaDataType c, cudaDataType sums) {
  const bool widens = size_of(a) == 2 && sums == CUDA_R_32F;
  return a == b && (a == sums || widens) && (c == a || c == sums);
}

// geam may write over an operand only if both have the same layout.
bool may_share(const DeviceMatrix& operand, const DeviceMatrix& result) {
  return operand.start != result.start || !result.start ||
         (!operand.transposed && operand.leading == result.leading);
}

template <class T>
cublasStatus_t get(cublasHandle_t handle, T cublasContext::* setting, T* value) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!value) return CUBLAS_STATUS_INVALID_VALUE;
  *value = handle->*setting;
  return CUBLAS_STATUS_SUCCESS;
}

template <class Change>
cublasStatus_t change(cublasHandle_t handle, Change change) {
  if (handle) change();
  return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t transfer(int rows, int columns, int size, const void* from, int from_leading,
                        void* to, int to_leading) {
  if (rows < 0 || columns < 0 || size <= 0 || from_leading <= 0 || to_leading <= 0)
    return CUBLAS_STATUS_INVALID_VALUE;
  const size_t bytes = size;
  return cudaMemcpy2D(to, to_leading * bytes, from, from_leading * bytes, rows * bytes, columns,
                      cudaMemcpyDefault)
             ? CUBLAS_STATUS_MAPPING_ERROR
             : CUBLAS_STATUS_SUCCESS;
}

struct StatusText {
  cublasStatus_t status;
  const char* name;
  const char* description;
};

// The words are the real library's, since programs print them.
StatusText text_of(cublasStatus_t status) {
#define STATUS(name, description) {CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, description}
  static constexpr StatusText texts[] = {
      STATUS(SUCCESS, "success"),
      STATUS(NOT_INITIALIZED, "the library was not initialized"),
      STATUS(ALLOC_FAILED, "the resource allocation failed"),
      STATUS(INVALID_VALUE, "an unsupported value or parameter was passed to the function"),
      STATUS(ARCH_MISMATCH,
             "the function requires an architectural feature absent from the device"),
      STATUS(MAPPING_ERROR, "an access to GPU memory space failed"),
      STATUS(EXECUTION_FAILED, "the function failed to launch on the GPU"),
      STATUS(INTERNAL_ERROR, "an internal operation failed"),
      STATUS(NOT_SUPPORTED, "the requested functionality is not supported"),
      STATUS(LICENSE_ERROR, "the license check failed"),
  };
#undef STATUS
  const auto* found = std::ranges::find(texts, status, &StatusText::status);
  return found != std::end(texts) ? *found : StatusText{status, "<unknown>", "<unknown>"};
}

}  // namespace

// clang-format off
#define GEMM(name, T) \
  cublasStatus_t name(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
                      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) { \
    return gemm(h, __func__, {h, alpha}, operand(a, type_of<T>, op_a, m, k, lda), \
                operand(b, type_of<T>, op_b, k, n, ldb), {h, beta}, {c, type_of<T>, m, n, ldc}); \
  }

// The calls that differ only in their letter: S or s for float, D or d for double.
#define FOR_PRECISION(X, letter, T) \
  GEMM(cublas##X##gemm_v2, T) \
  cublasStatus_t cublas##X##axpy_v2(cublasHandle_t h, int n, const T* alpha, const T* x, int incx, T* y, int incy) { \
    return submit(h, __func__, alpha || n <= 0, [=, a = Scalar(h, alpha)](Memory m) { \
      vector(y, n, incy).write(m, vector(x, n, incx).scaled(m, a(m)) + vector(y, n, incy).read(m)); }); \
  } \
  cublasStatus_t cublas##X##scal_v2(cublasHandle_t h, int n, const T* alpha, T* x, int incx) { \
    return submit(h, __func__, alpha || n <= 0, [=, a = Scalar(h, alpha)](Memory m) { \
      sole_vector(x, n, incx).write(m, a(m) * sole_vector(x, n, incx).read(m)); }); \
  } \
  cublasStatus_t cublas##X##copy_v2(cublasHandle_t h, int n, const T* x, int incx, T* y, int incy) { \
    return submit(h, __func__, true, [=](Memory m) { vector(y, n, incy).write(m, vector(x, n, incx).read(m)); }); \
  } \
  cublasStatus_t cublas##X##dot_v2(cublasHandle_t h, int n, const T* x, int incx, const T* y, int incy, T* result) { \
    return reduce(h, __func__, result, [=](Memory m) { \
      return vector(x, n, incx).read(m).cwiseProduct(vector(y, n, incy).read(m)).sum(); }); \
  } \
  cublasStatus_t cublas##X##nrm2_v2(cublasHandle_t h, int n, const T* x, int incx, T* result) { \
    return reduce(h, __func__, result, [=](Memory m) { return norm(sole_vector(x, n, incx).read(m)); }); \
  } \
  cublasStatus_t cublas##X##asum_v2(cublasHandle_t h, int n, const T* x, int incx, T* result) { \
    return reduce(h, __func__, result, [=](Memory m) { return sole_vector(x, n, incx).read(m).cwiseAbs().sum(); }); \
  } \
  cublasStatus_t cublasI##letter##amax_v2(cublasHandle_t h, int n, const T* x, int incx, int* result) { \
    return reduce(h, __func__, result, [=](Memory m) { return index_of_largest(sole_vector(x, n, incx).read(m)); }); \
  } \
  cublasStatus_t cublas##X##gemv_v2(cublasHandle_t h, cublasOperation_t op, int m, int n, const T* alpha, const T* a, \
                                    int lda, const T* x, int incx, const T* beta, T* y, int incy) { \
    const DeviceMatrix matrix{a, type_of<T>, m, n, lda, 1, op != CUBLAS_OP_N}; \
    if (h && matrix.is_valid() && (!m || !n)) return CUBLAS_STATUS_SUCCESS; /* unlike gemm, it does not scale y */ \
    return multiply(h, __func__, matrix.is_valid() && incx && incy, {h, alpha}, matrix, \
                    vector(x, op ? m : n, incx), {h, beta}, vector(y, op ? n : m, incy)); \
  } \
  cublasStatus_t cublas##X##ger_v2(cublasHandle_t h, int m, int n, const T* alpha, const T* x, int incx, \
                                   const T* y, int incy, T* a, int lda) { \
    const DeviceMatrix matrix{a, type_of<T>, m, n, lda}, row{y, type_of<T>, n, 1, 0, incy, true}; \
    const T one = 1; \
    return multiply(h, __func__, matrix.is_valid() && incx && incy, {h, alpha}, vector(x, m, incx), row, {nullptr, &one}, matrix); \
  } \
  cublasStatus_t cublas##X##gemmStridedBatched(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, \
      int k, const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb, long long stride_b, \
      const T* beta, T* c, int ldc, long long stride_c, int count) { \
    return gemm(h, __func__, {h, alpha}, operand(a, type_of<T>, op_a, m, k, lda), operand(b, type_of<T>, op_b, k, n, ldb), \
                {h, beta}, {c, type_of<T>, m, n, ldc}, {stride_a, stride_b, stride_c, count}); \
  } \
  cublasStatus_t cublas##X##geam(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, \
      const T* alpha, const T* a, int lda, const T* beta, const T* b, int ldb, T* c, int ldc) { \
    const DeviceMatrix left = operand(a, type_of<T>, op_a, m, n, lda), right = operand(b, type_of<T>, op_b, m, n, ldb); \
    const DeviceMatrix sum{c, type_of<T>, m, n, ldc}; \
    const bool valid = left.is_valid() && right.is_valid() && sum.is_valid() && may_share(left, sum) && may_share(right, sum); \
    return submit(h, __func__, valid && ((alpha && beta) || !m || !n), \
                  [=, p = Scalar(h, alpha), q = Scalar(h, beta)](Memory memory) { \
      if (m && n) sum.write(memory, left.scaled(memory, p(memory)) + right.scaled(memory, q(memory))); }); \
  }
// clang-format on

extern "C" {

FOR_PRECISION(S, s, float)
FOR_PRECISION(D, d, double)
GEMM(cublasHgemm, __half)

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t h, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType type_a,
                                          int lda, long long stride_a, const void* b,
                                          cudaDataType type_b, int ldb, long long stride_b,
                                          const void* beta, void* c, cudaDataType type_c, int ldc,
                                          long long stride_c, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t) {
  if (h && !can_multiply(type_a, type_b, type_c, scalar_type(compute)))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return gemm(h, "cublasGemmEx", {h, alpha, scalar_type(compute)},
              operand(a, type_a, op_a, m, k, lda), operand(b, type_b, op_b, k, n, ldb),
              {h, beta, scalar_type(compute)}, {c, type_c, m, n, ldc},
              {stride_a, stride_b, stride_c, count});
}

cublasStatus_t cublasGemmEx(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType type_a,
                            int lda, const void* b, cudaDataType type_b, int ldb, const void* beta,
                            void* c, cudaDataType type_c, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(h, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b,
                                    ldb, 0, beta, c, type_c, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t h) {
  return change(h, [&] {
    cudaDeviceSynchronize();  // as the real call does
    delete h;
  });
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t h, cudaStream_t stream) {
  return change(h, [&] { h->stream = stream; });
}
cublasStatus_t cublasGetStream_v2(cublasHandle_t h, cudaStream_t* stream) {
  return get(h, &cublasContext::stream, stream);
}
cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t h, cublasPointerMode_t mode) {
  if (h && mode > CUBLAS_POINTER_MODE_DEVICE) return CUBLAS_STATUS_INVALID_VALUE;
  return change(h, [&] { h->pointer_mode = mode; });
}
cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t h, cublasPointerMode_t* mode) {
  return get(h, &cublasContext::pointer_mode, mode);
}
cublasStatus_t cublasSetMathMode(cublasHandle_t h, cublasMath_t mode) {
  return change(h, [&] { h->math_mode = mode; });
}
cublasStatus_t cublasGetMathMode(cublasHandle_t h, cublasMath_t* mode) {
  return get(h, &cublasContext::math_mode, mode);
}
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* version) {
  if (!version) return CUBLAS_STATUS_INVALID_VALUE;
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t h, void*, size_t) {
  return change(h, [] {});
}  // it needs none

cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* a, int lda, void* b,
                               int ldb) {
  return transfer(rows, columns, size, a, lda, b, ldb);
}
cublasStatus_t cublasGetMatrix(int rows, int columns, int size, const void* a, int lda, void* b,
                               int ldb) {
  return transfer(rows, columns, size, a, lda, b, ldb);
}
cublasStatus_t cublasSetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return transfer(1, n, size, x, incx, y, incy);
}
cublasStatus_t cublasGetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return transfer(1, n, size, x, incx, y, incy);
}

const char* cublasGetStatusName(cublasStatus_t status) { return text_of(status).name; }
const char* cublasGetStatusString(cublasStatus_t status) { return text_of(status).description; }

}  // extern "C"
