"""Prints the baselines: NumPy, which is 1 by definition, and torch's SDPA if it is installed."""

import argparse
import importlib.util
import json

import one_blas_thread  # isort: split

import harness
import numpy as np
import options

from avo_ray.evalkit import speedup

ROUNDS = 12


def torch_over_numpy(shapes: list[harness.Shape], threads: int, clock: str) -> dict[str, float]:
    rng = np.random.default_rng()
    with (
        harness.started(
            harness.rival("torch"), "torch", one_blas_thread.env("torch"), clock=clock
        ) as torch,
        harness.started(harness.rival("numpy"), "numpy", clock=clock) as numpy,
    ):
        for kernel in (torch, numpy):
            harness.warm_up(kernel, threads, rng)
        return {
            shape.name: speedup(*harness.time_both(torch, numpy, shape, threads, ROUNDS, rng))
            for shape in shapes
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_scoring(parser)
    args = parser.parse_args()
    shapes = harness.shapes(args.lengths)
    scores = {"numpy": {shape.name: 1.0 for shape in shapes}}
    if importlib.util.find_spec("torch"):
        scores["torch_sdpa"] = torch_over_numpy(shapes, args.threads, args.clock)
    print(json.dumps(scores))
