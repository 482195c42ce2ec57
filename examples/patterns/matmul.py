"""A matrix product with CuPy, which hands it to cuBLAS."""

import argparse
import json
import os
import sys
from pathlib import Path

import cupy as cp
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use small matrices")
    m, n, k = (37, 70, 67) if parser.parse_args().quick else (1000, 700, 1300)
    random = np.random.default_rng(1)
    a = random.standard_normal((m, k), dtype=np.float32)  # NumPy's default would be float64
    b = random.standard_normal((k, n), dtype=np.float32)

    # CuPy arrays are row-major, like NumPy's, and CuPy arranges the call to suit.
    on_gpu = cp.asarray(a) @ cp.asarray(b)
    c = on_gpu.get()  # waits for the GPU, and copies the result back

    want = a.astype(np.float64) @ b.astype(np.float64)
    error = np.abs(c - want).max() / np.abs(want).max()
    if not error <= 8 * np.finfo(np.float32).eps * np.sqrt(k):
        sys.exit(f"wrong answer: the relative error is {error:.1e}")
    print(f"{m} x {k} times {k} x {n}: {c.size} values agree with NumPy")

    if folder := os.environ.get("LITCUDA_OUTPUT"):
        with Path(folder, "report.jsonl").open("a", encoding="utf-8") as report:
            print(json.dumps({"kind": "check", "count": c.size}), file=report)


if __name__ == "__main__":
    main()
