"""Builds the kernel, gates it, and times it against a rival on fresh inputs."""

import argparse
import statistics
import tempfile
from pathlib import Path

import one_blas_thread  # isort: split

import gate
import harness
import numpy as np
import options

from avo_ray.evalkit import Result, report, speedup


def evaluate(
    workdir: Path, cc: str, against: str, threads: int, rounds: int, lengths: list[int], clock: str
) -> Result:
    rng = np.random.default_rng()  # unseeded, so that no input can be known beforehand
    metrics, rates = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        program = harness.build(workdir, Path(scratch), cc)
        with harness.started([program], "the kernel", env={}, clock=clock) as kernel:
            worst = gate.check(kernel, rng)
            with harness.started(
                harness.rival(against), against, one_blas_thread.env(against), clock=clock
            ) as rival:
                harness.warm_up(rival, threads, rng)
                for shape in harness.shapes(lengths):
                    ours, theirs = harness.time_both(kernel, rival, shape, threads, rounds, rng)
                    metrics[shape.name] = speedup(ours, theirs)
                    rate, their_rate = (
                        shape.flops / statistics.median(times) / 1e9 for times in (ours, theirs)
                    )
                    rates.append(f"{shape.name} {rate:.1f}/{their_rate:.1f}")
    return Result(
        metrics,
        notes=f"{statistics.geometric_mean(metrics.values()):.3g}x {against} at threads={threads}, "
        f"by {clock} time. "
        f"GFLOP/s, kernel/{against}: {', '.join(rates)}. "
        f"Worst gate error {worst:.1e} of {harness.TOLERANCE:g} allowed.",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workdir", type=Path, required=True, help="the folder with attention.c")
    add("--cc", default="cc", help="the compiler, such as clang (default: cc)")
    add(
        "--against",
        choices=["numpy", "torch"],
        default="numpy",
        help="the rival: runs are scored against numpy; torch is its SDPA, where installed",
    )
    options.add_scoring(parser)
    add(
        "--rounds",
        type=options.positive,
        default=4,
        help="the most timed calls a shape (default: 4)",
    )
    args = parser.parse_args()
    workdir = args.workdir.resolve()
    report(
        lambda: evaluate(
            workdir, args.cc, args.against, args.threads, args.rounds, args.lengths, args.clock
        )
    )
