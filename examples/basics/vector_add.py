"""Adds two arrays on the GPU. Needs: pip install numpy "cuda-core[cu13]"."""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# extern "C" keeps the compiler from changing the kernel's name.
SOURCE = """
extern "C" __global__ void add_one_each(const float* a, const float* b, float* sum, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}
"""


def check(result: tuple[driver.CUresult]) -> None:
    """Calls in cuda.bindings return their error code, as they do in C."""
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"a CUDA call failed: {result[0].name}")


class Adder:
    """Compiles the kernel once, for the card that is present."""

    def __init__(self) -> None:
        self.device = Device()
        self.device.set_current()
        self.stream = self.device.create_stream()  # a queue: its work runs in order
        program = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{self.device.arch}"))
        self.kernel = program.compile("cubin").get_kernel("add_one_each")

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Adds two contiguous float32 arrays of the same shape, which must not be empty."""
        stream, total = self.stream, np.full_like(a, np.nan)
        buffers = [self.device.allocate(a.nbytes, stream=stream) for _ in range(3)]
        device_a, device_b, device_total = (int(buffer.handle) for buffer in buffers)
        check(driver.cuMemcpyHtoDAsync(device_a, a.ctypes.data, a.nbytes, stream.handle))
        check(driver.cuMemcpyHtoDAsync(device_b, b.ctypes.data, b.nbytes, stream.handle))

        # Nothing checks the arguments against the kernel, so give n the exact type of a size_t.
        config = LaunchConfig(grid=(a.size + 255) // 256, block=256)
        launch(stream, config, self.kernel, *buffers, np.uint64(a.size))

        check(driver.cuMemcpyDtoHAsync(total.ctypes.data, device_total, a.nbytes, stream.handle))
        for buffer in buffers:
            buffer.close(stream)
        stream.sync()
        return total


def main() -> None:
    parser = argparse.ArgumentParser(description="Add two arrays on the GPU.")
    parser.add_argument("--quick", action="store_true", help="check small sizes only")
    sizes = [1, 257, 100_003] + ([] if parser.parse_args().quick else [1 << 24])

    add, random = Adder(), np.random.default_rng(1)
    for n in sizes:
        a, b = random.random((2, n), dtype=np.float32)
        if not np.array_equal(add(a, b), a + b):
            sys.exit(f"wrong answer for {n} elements")
    print(f"{sum(sizes)} sums match NumPy's")

    if folder := os.environ.get("LITCUDA_OUTPUT"):
        with Path(folder, "report.jsonl").open("a") as report:
            print(json.dumps({"kind": "check", "count": sum(sizes)}), file=report)


if __name__ == "__main__":
    main()
