// cuFFT on Eigen's FFT. It computes in double precision, whatever the type.
#include <cuda_runtime_api.h>
#include <cufft.h>

#include <algorithm>
#include <array>
#include <complex>
#include <map>
#include <memory>
#include <mutex>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "runtime/library.hpp"

using cpu_device::LibraryMemory;
using cpu_device::Strided;

namespace {

using Complex = std::complex<double>;
using Shape = std::array<long long, 3>;  // the last axis is the fastest; unused ones lead, as 1

struct Layout {
  Shape embed{};  // all 0 for the basic layout
  long long stride = 1;
  long long distance = 0;
};

struct Plan {
  bool made = false;
  bool allocates = true;
  cufftType type{};
  Shape shape{};
  long long batch = 0;
  Layout input, output;
  cudaStream_t stream = nullptr;
  void* own_work_area = nullptr;
  void* work_area = nullptr;

  bool is_double() const { return type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D; }
  bool real_input() const { return type == CUFFT_R2C || type == CUFFT_D2Z; }
  bool real_output() const { return type == CUFFT_C2R || type == CUFFT_Z2D; }
  long long complex_width() const {
    return real_input() || real_output() ? shape[2] / 2 + 1 : shape[2];
  }
  size_t work_bytes() const {
    return batch * shape[0] * shape[1] * complex_width() * (is_double() ? 16 : 8);
  }
};

// Transforms every line along one axis of a packed array.
void transform_axis(std::vector<Complex>& values, long long length, long long step, bool inverse) {
  if (length == 1) return;
  static auto& fft = *new Eigen::FFT<double>({}, Eigen::FFT<double>::Unscaled);
  std::vector<Complex> line(length), result(length);
  for (size_t group = 0; group < values.size(); group += length * step) {
    for (size_t start = group; start < group + step; ++start) {
      for (long long i = 0; i < length; ++i) line[i] = values[start + i * step];
      inverse ? fft.inv(result.data(), line.data(), length)
              : fft.fwd(result.data(), line.data(), length);
      for (long long i = 0; i < length; ++i) values[start + i * step] = result[i];
    }
  }
}

// Keeps the first `to` columns, or completes each row by conjugate symmetry.
std::vector<Complex> with_width(const std::vector<Complex>& values, long long from, long long to) {
  std::vector<Complex> result;
  for (size_t row = 0; row < values.size(); row += from)
    for (long long x = 0; x < to; ++x)
      result.push_back(x < from ? values[row + x] : std::conj(values[row + to - x]));
  return result;
}

template <class Real>
void execute(const Plan& plan, const LibraryMemory& memory, void* input, void* output,
             bool inverse) {
  const auto [depth, height, length] = plan.shape;
  const long long width = plan.complex_width();
  const auto rows_of = [&](void* start, Layout layout, bool real) {
    if (!layout.embed[2]) {
      layout.embed = {plan.shape[0], plan.shape[1],
                      !real             ? width
                      : input == output ? 2 * width
                                        : plan.shape[2]};
      layout.distance = layout.embed[0] * layout.embed[1] * layout.embed[2];
    }
    const size_t size = sizeof(Real) * (real ? 1 : 2);
    std::vector<Strided> rows;
    for (long long b = 0; b < plan.batch; ++b)
      for (long long z = 0; z < plan.shape[0]; ++z)
        for (long long y = 0; y < plan.shape[1]; ++y) {
          const long long first =
              b * layout.distance + (z * layout.embed[1] + y) * layout.embed[2] * layout.stride;
          rows.push_back({static_cast<char*>(start) + first * size, size,
                          size_t(real ? plan.shape[2] : width), layout.stride});
        }
    return rows;
  };

  std::vector<Complex> values;
  std::vector<Real> parts(2 * length);
  const std::vector<Strided> sources = rows_of(input, plan.input, plan.real_input());
  for (const Strided& row : sources) {
    memory.read(row, parts.data());
    for (size_t x = 0; x < row.count; ++x)
      values.push_back(plan.real_input() ? Complex(parts[x])
                                         : Complex(parts[2 * x], parts[2 * x + 1]));
  }
  if (!plan.real_output()) {
    transform_axis(values, length, 1, inverse);
    values = with_width(values, length, width);
  }
  transform_axis(values, height, width, inverse);
  transform_axis(values, depth, height * width, inverse);
  if (plan.real_output()) {
    values = with_width(values, width, length);
    transform_axis(values, length, 1, inverse);
    // cuFFT may use the input of a complex-to-real transform as scratch space.
    if (input != output)
      for (const Strided& row : sources) memory.spoil(row);
  }
  const Complex* next = values.data();
  for (const Strided& row : rows_of(output, plan.output, plan.real_output())) {
    Real* part = parts.data();
    for (size_t x = 0; x < row.count; ++x, ++next) {
      *part++ = static_cast<Real>(next->real());
      if (!plan.real_output()) *part++ = static_cast<Real>(next->imag());
    }
    memory.write(row, parts.data());
  }
  // One plan in two unordered streams shares this area, which is a race.
  if (plan.work_area) memory.spoil({plan.work_area, 1, plan.work_bytes()});
}

std::mutex mutex;
auto& plans = *new std::map<cufftHandle, Plan>;

template <class Body>
cufftResult with_plan(cufftHandle handle, Body body) {
  const std::scoped_lock lock(mutex);
  const auto found = plans.find(handle);
  return found == plans.end() ? CUFFT_INVALID_PLAN : body(found->second);
}

template <class Int>
cufftResult make(cufftHandle handle, int rank, const Int* n, const Int* in_embed, Int in_stride,
                 Int in_distance, const Int* out_embed, Int out_stride, Int out_distance,
                 cufftType type, Int batch, size_t* work_bytes) {
  return with_plan(handle, [&](Plan& plan) {
    constexpr std::array types{CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z};
    if (plan.made) return CUFFT_INVALID_PLAN;
    if (std::ranges::find(types, type) == types.end()) return CUFFT_INVALID_TYPE;
    if (rank < 1 || rank > 3) return CUFFT_INVALID_VALUE;
    if (!n || batch < 1 || *std::min_element(n, n + rank) < 1) return CUFFT_INVALID_SIZE;
    const auto padded = [&](const Int* sizes) {
      Shape shape{1, 1, 1};
      std::copy_n(sizes, rank, shape.end() - rank);
      return shape;
    };
    plan.type = type;
    plan.shape = padded(n);
    plan.batch = batch;
    if (in_embed && out_embed) {
      plan.input = {padded(in_embed), in_stride, in_distance};
      plan.output = {padded(out_embed), out_stride, out_distance};
      // A single axis has no use for its embedding, which programs often leave as 0.
      if (rank == 1) plan.input.embed[2] = plan.output.embed[2] = 1;
    }
    if (work_bytes) *work_bytes = plan.work_bytes();
    if (plan.allocates && cudaMalloc(&plan.own_work_area, plan.work_bytes()))
      return CUFFT_ALLOC_FAILED;
    plan.work_area = plan.own_work_area;
    plan.made = true;
    return CUFFT_SUCCESS;
  });
}

cufftResult submit(const char* name, cufftHandle handle, cufftType type, void* input, void* output,
                   int direction) {
  return with_plan(handle, [&](const Plan& plan) {
    if (!plan.made) return CUFFT_INVALID_PLAN;
    if (plan.type != type) return CUFFT_INVALID_TYPE;
    if (!input || !output || (direction != CUFFT_FORWARD && direction != CUFFT_INVERSE))
      return CUFFT_INVALID_VALUE;
    if (!plan.work_area) return CUFFT_NO_WORKSPACE;
    const auto work = [=](const LibraryMemory& memory) {
      (plan.is_double() ? execute<double> : execute<float>)(plan, memory, input, output,
                                                            direction == CUFFT_INVERSE);
    };
    return cpu_device::submit_library_call(plan.stream, name, false, work) ? CUFFT_EXEC_FAILED
                                                                           : CUFFT_SUCCESS;
  });
}

template <class Change>
cufftResult change(cufftHandle handle, Change change) {
  return with_plan(handle, [&](Plan& plan) {
    change(plan);
    return CUFFT_SUCCESS;
  });
}

}  // namespace

extern "C" {

cufftResult cufftCreate(cufftHandle* handle) {
  static cufftHandle count = 0;
  const std::scoped_lock lock(mutex);
  if (!handle) return CUFFT_INVALID_VALUE;
  plans[*handle = ++count];
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  return change(handle, [&](const Plan& plan) {
    cudaFree(plan.own_work_area);
    plans.erase(handle);
  });
}

cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int* n, int* in_embed, int in_stride,
                              int in_distance, int* out_embed, int out_stride, int out_distance,
                              cufftType type, int batch, size_t* work_bytes) {
  return make(plan, rank, n, in_embed, in_stride, in_distance, out_embed, out_stride, out_distance,
              type, batch, work_bytes);
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long* n, long long* in_embed,
                                long long in_stride, long long in_distance, long long* out_embed,
                                long long out_stride, long long out_distance, cufftType type,
                                long long batch, size_t* work_bytes) {
  return make(plan, rank, n, in_embed, in_stride, in_distance, out_embed, out_stride, out_distance,
              type, batch, work_bytes);
}

cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch,
                            size_t* work_bytes) {
  return cufftMakePlanMany(plan, 1, &nx, nullptr, 1, 0, nullptr, 1, 0, type, batch, work_bytes);
}

cufftResult cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type, size_t* work_bytes) {
  return cufftMakePlanMany(plan, 2, std::array{nx, ny}.data(), nullptr, 1, 0, nullptr, 1, 0, type,
                           1, work_bytes);
}

cufftResult cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                            size_t* work_bytes) {
  return cufftMakePlanMany(plan, 3, std::array{nx, ny, nz}.data(), nullptr, 1, 0, nullptr, 1, 0,
                           type, 1, work_bytes);
}

cufftResult cufftPlan1d(cufftHandle* plan, int nx, cufftType type, int batch) {
  return cufftCreate(plan) ? CUFFT_INVALID_VALUE : cufftMakePlan1d(*plan, nx, type, batch, nullptr);
}

cufftResult cufftPlan2d(cufftHandle* plan, int nx, int ny, cufftType type) {
  return cufftCreate(plan) ? CUFFT_INVALID_VALUE : cufftMakePlan2d(*plan, nx, ny, type, nullptr);
}

cufftResult cufftPlan3d(cufftHandle* plan, int nx, int ny, int nz, cufftType type) {
  return cufftCreate(plan) ? CUFFT_INVALID_VALUE
                           : cufftMakePlan3d(*plan, nx, ny, nz, type, nullptr);
}

cufftResult cufftPlanMany(cufftHandle* plan, int rank, int* n, int* in_embed, int in_stride,
                          int in_distance, int* out_embed, int out_stride, int out_distance,
                          cufftType type, int batch) {
  if (cufftCreate(plan)) return CUFFT_INVALID_VALUE;
  return cufftMakePlanMany(*plan, rank, n, in_embed, in_stride, in_distance, out_embed, out_stride,
                           out_distance, type, batch, nullptr);
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  return change(plan, [&](Plan& p) { p.stream = stream; });
}
cufftResult cufftSetAutoAllocation(cufftHandle plan, int allocates) {
  return change(plan, [&](Plan& p) { p.allocates = allocates; });
}
cufftResult cufftSetWorkArea(cufftHandle plan, void* area) {
  return change(plan, [&](Plan& p) { p.work_area = area; });
}
cufftResult cufftGetSize(cufftHandle plan, size_t* bytes) {
  return with_plan(plan, [&](const Plan& p) {
    if (!p.made) return CUFFT_INVALID_PLAN;
    if (!bytes) return CUFFT_INVALID_VALUE;
    *bytes = p.work_bytes();
    return CUFFT_SUCCESS;
  });
}

cufftResult cufftGetVersion(int* version) {
  if (version) *version = CUFFT_VERSION;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int direction) {
  return submit(__func__, plan, CUFFT_C2C, in, out, direction);
}
cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
  return submit(__func__, plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
  return submit(__func__, plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int direction) {
  return submit(__func__, plan, CUFFT_Z2Z, in, out, direction);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
  return submit(__func__, plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
  return submit(__func__, plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}

}  // extern "C"
