"""Sum, minimum, maximum and a reduction of our own, with CuPy."""

import argparse
import json
import os
import sys
from pathlib import Path

import cupy as cp
import numpy as np

# CuPy builds the kernel from these pieces, and compiles it at the first call.
sum_of_squares = cp.ReductionKernel(
    in_params="float32 x",
    out_params="float32 total",
    map_expr="x * x",
    reduce_expr="a + b",
    post_map_expr="total = a",
    identity="0",
    name="sum_of_squares",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a small array")
    n = 1_001 if parser.parse_args().quick else 1_000_003
    host = np.random.default_rng(1).random(n, dtype=np.float32)
    x = cp.asarray(host)  # a copy on the GPU

    # Each result stays on the GPU until float() waits for it and fetches it.
    exact = host.astype(np.float64)
    results = [
        ("sum", float(x.sum()), exact.sum()),
        ("minimum", float(x.min()), exact.min()),
        ("maximum", float(x.max()), exact.max()),
        ("sum of squares", float(sum_of_squares(x)), exact @ exact),
    ]
    for name, got, want in results:
        if not abs(got - want) <= 1e-6 * want:
            sys.exit(f"wrong answer: the {name} is {got}, expected {want}")
        print(f"{name:<15}{got:.7g}")
    print(f"{len(results)} results over {n} floats agree with NumPy")

    if folder := os.environ.get("LITCUDA_OUTPUT"):
        with Path(folder, "report.jsonl").open("a", encoding="utf-8") as report:
            print(json.dumps({"kind": "check", "count": len(results)}), file=report)


if __name__ == "__main__":
    main()
