"""OpenCV's GPU blur beside the lesson's kernel. Needs CuPy, and an OpenCV built with CUDA."""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import cupy as cp
import cv2
import numpy as np

RADIUS, SIGMA = 8, 3.0
SQUARE = (2 * RADIUS + 1, 2 * RADIUS + 1)
EDGES = cv2.BORDER_REPLICATE  # the nearest pixel; OpenCV's default is a mirror image

Launch = Callable[[], object]


def blur_with_opencv(picture: cp.ndarray, out: cp.ndarray) -> Launch:
    """Makes a filter once. The function returned queues it on CuPy's current stream."""
    gaussian = cv2.cuda.createGaussianFilter(
        cv2.CV_32F, cv2.CV_32F, SQUARE, SIGMA, rowBorderMode=EDGES, columnBorderMode=EDGES
    )
    # A GpuMat can wrap memory that is already on the GPU. From NumPy, use GpuMat.upload.
    source, target = (
        cv2.cuda.createGpuMatFromCudaMemory(*array.shape, cv2.CV_32F, array.data.ptr)
        for array in (picture, out)
    )
    # Without a stream, OpenCV waits for the GPU after every kernel.
    stream = cv2.cuda.wrapStream(cp.cuda.get_current_stream().ptr)
    return lambda: gaussian.apply(source, target, stream)


def blur_with_our_kernel(picture: cp.ndarray, out: cp.ndarray) -> Launch:
    module = cp.RawModule(code=KERNEL, options=("-std=c++17",), name_expressions=["blur_fused"])
    kernel = module.get_function("blur_fused")
    weights = cv2.getGaussianKernel(SQUARE[0], SIGMA, cv2.CV_32F)
    cp.ndarray(weights.shape, np.float32, module.get_global("constant_weights")).set(weights)
    height, width = picture.shape
    plane = np.dtype([("data", np.uintp), ("width", np.int32), ("height", np.int32)])
    planes = tuple(np.array([(array.data.ptr, width, height)], plane) for array in (picture, out))
    grid = (-(-width // (128 - 2 * RADIUS)), -(-height // 32))
    return lambda: kernel(grid, (128,), planes)


def time_in_turns(launches: list[Launch], rounds: int = 15) -> list[float]:
    """The median milliseconds of each, after a round that warms them up."""
    events = [cp.cuda.Event() for _ in range((1 + rounds) * len(launches))]
    for event, launch in zip(events, launches * (1 + rounds), strict=True):
        launch()
        event.record()
    events[-1].synchronize()
    count = len(launches)
    times = [cp.cuda.get_elapsed_time(*events[i - 1 : i + 1]) for i in range(count, len(events))]
    return [statistics.median(times[i::count]) for i in range(count)]


def compare(width: int, height: int, timed: bool) -> None:
    """Checks every pixel from both against OpenCV's CPU filter."""
    host = np.random.default_rng(1).random((height, width), dtype=np.float32)
    picture = cp.asarray(host)
    methods = {"OpenCV": blur_with_opencv, "fused": blur_with_our_kernel}
    outs = {name: cp.full_like(picture, np.nan) for name in methods}
    launches = [prepare(picture, outs[name]) for name, prepare in methods.items()]
    for launch in launches:
        launch()
    times = dict(zip(methods, time_in_turns(launches), strict=True)) if timed else {}

    want = cv2.GaussianBlur(host, SQUARE, SIGMA, borderType=EDGES)
    for name, out in outs.items():
        error = np.abs(out.get() - want).max()
        if not error <= 2e-6:
            sys.exit(f"wrong answer: {name} is off by {error:.1e} on {width} x {height} pixels")
        report(kind="check", count=want.size)
    print(f"{width} x {height} floats: both agree with the CPU filter of OpenCV {cv2.__version__}")
    for name, ms in times.items():
        print(f"  {name:<7}{ms:6.3f} ms")
        report(kind="measurement", name=name, value=ms)
    if timed:
        report(kind="measurement", name="gain", value=times["OpenCV"] / times["fused"])


def report(**entry: object) -> None:
    if folder := os.environ.get("LITCUDA_OUTPUT"):
        with Path(folder, "report.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="check small sizes only")
    quick = parser.parse_args().quick
    if not hasattr(cv2.cuda, "createGaussianFilter"):
        sys.exit(f"{cv2.__file__} has no CUDA filters: conf/build-opencv.sh builds them")
    with cp.cuda.Stream():
        for width, height in (3, 70), (115, 37), (228, 67):
            compare(width, height, timed=False)
        if not quick:
            compare(8192, 8192, timed=True)


# The lesson's last kernel, without its comments.
KERNEL = """
using uintptr_t = size_t;
constexpr int radius = 8, taps = 2 * radius + 1;
__constant__ float constant_weights[taps];
constexpr int fused_threads = 128, fused_width = fused_threads - 2 * radius, fused_height = 32;

struct Plane {
  float* data;
  int width, height;

  __device__ float nearest(int x, int y) const {
    return data[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  }
  __device__ void set_if_inside(int x, int y, float value) const {
    if (x < width && y < height) data[y * width + x] = value;
  }
};

__device__ float weigh(const float* values) {
  float sum = 0;
#pragma unroll
  for (int k = 0; k < taps; ++k) sum += constant_weights[k] * values[k];
  return sum;
}

__global__ void __launch_bounds__(fused_threads, 4) blur_fused(Plane in, Plane out) {
  static_assert(fused_width % 4 == 0, "the radius must be even");
  __shared__ __align__(16) float half_done[fused_height][fused_threads];
  const int left = blockIdx.x * fused_width, top = blockIdx.y * fused_height;

  float column[fused_height + 2 * radius];
#pragma unroll
  for (int y = 0; y < fused_height + 2 * radius; ++y)
    column[y] = in.nearest(left + threadIdx.x - radius, top + y - radius);
#pragma unroll
  for (int y = 0; y < fused_height; ++y) half_done[y][threadIdx.x] = weigh(column + y);
  __syncthreads();

  const int x = threadIdx.x % (fused_threads / 4) * 4;
  if (x >= fused_width || left + x >= out.width) return;
  const bool aligned = out.width % 4 == 0 && reinterpret_cast<uintptr_t>(out.data) % 16 == 0;
  for (int y = threadIdx.x / (fused_threads / 4); y < min(fused_height, out.height - top); y += 4) {
    float row[4 + 2 * radius], sums[4];
#pragma unroll
    for (int k = 0; k < 4 + 2 * radius; ++k) row[k] = half_done[y][x + k];
#pragma unroll
    for (int k = 0; k < 4; ++k) sums[k] = weigh(row + k);
    if (aligned) {
      *reinterpret_cast<float4*>(&out.data[(top + y) * out.width + left + x]) =
          make_float4(sums[0], sums[1], sums[2], sums[3]);
    } else {
      for (int k = 0; k < 4; ++k) out.set_if_inside(left + x + k, top + y, sums[k]);
    }
  }
}
"""

if __name__ == "__main__":
    main()
