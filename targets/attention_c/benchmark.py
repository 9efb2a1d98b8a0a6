"""Measures kernels, torch's SDPA and the FMA peak on one core, interleaved in one run."""

import argparse
import importlib.metadata
import importlib.util
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import one_blas_thread  # isort: split

import cpu
import gate
import harness
import numpy as np
import options
from harness import Kernel, Shape

from avo_ray.evalkit import Incorrect
from avo_ray.evalkit.arrays import require_close

LENGTHS = "256,257,300,383,512,641,777,1000,1024,1500,2047,2048"
REPEATS = 3
"""Each contestant is called this many times in a row, on one load of the inputs."""
FLOPS = (
    "Only useful FLOPs count: 4 d for each query and each key that it sees, with d = 64. "
    "The softmax, masked keys and padding count for nothing."
)
TIMING = (
    "Calls run on one thread and are timed in CPU time. A rate is the 90th percentile of a shape's "
    "calls, and the peak is that of all calls of bare FMAs."
)


@dataclass(frozen=True)
class Row:
    """Holds one shape's rates in GFLOP/s. `gflops` and both ratios are keyed by kernel."""

    shape: str
    heads: int
    gflops: dict[str, float]
    torch_gflops: float | None
    share_of_peak: dict[str, float]
    times_torch: dict[str, float]


@dataclass(frozen=True)
class Report:
    """Holds what `--json` writes."""

    cpu: str
    compiler: str
    torch: str | None
    method: str
    calls_per_shape: int
    vector_bits: int
    peak_gflops: float
    rows: list[Row]


def start(stack: ExitStack, workdir: Path, cc: str) -> Kernel:
    program = harness.build(workdir, Path(stack.enter_context(tempfile.TemporaryDirectory())), cc)
    return stack.enter_context(harness.started([program], str(workdir), env={}, paused=False))


def sample(
    contestants: dict[str, Kernel], shapes: list[Shape], seconds: float
) -> dict[Shape, dict[str, list[float]]]:
    """Return the GFLOP/s of every call, by shape and contestant.

    Every sweep visits all shapes, so that a slow phase of the machine cannot spoil any one of them.
    """
    rng = np.random.default_rng(0)
    inputs = {shape: harness.draw(rng, shape) for shape in shapes}
    rates: dict[Shape, dict[str, list[float]]] = {shape: defaultdict(list) for shape in shapes}
    first, deadline = True, time.monotonic() + seconds
    while first or time.monotonic() < deadline:
        for shape in shapes:
            for name, kernel in contestants.items():
                kernel.load(shape, inputs[shape])
                for _ in range(REPEATS):
                    rates[shape][name].append(
                        shape.flops / max(kernel.reported_seconds(), 1e-9) / 1e9
                    )
            if first:
                check(contestants, shape, inputs[shape])
        first = False
    return rates


def near_best(rates: list[float]) -> float:
    """Return the 90th percentile, since a virtual machine now and then undercounts CPU time."""
    return float(np.quantile(rates, 0.9, method="lower"))


def check(contestants: dict[str, Kernel], shape: Shape, inputs: list[harness.Array]) -> None:
    """Compare the last head of each output with float64."""
    q, k, v = (array[-1:] for array in inputs)
    expected = gate.reference(q, k, v, shape.causal)
    for name, kernel in contestants.items():
        if name != "peak":
            require_close(
                kernel.output()[-1:], expected, harness.TOLERANCE, f"{name}, {shape.name}"
            )


def measure(workdirs: list[Path], cc: str, shapes: list[Shape], seconds: float) -> Report:
    torch = importlib.metadata.version("torch") if importlib.util.find_spec("torch") else None
    cpu.keep_to_one_core()
    with ExitStack() as stack:
        contestants = {f"kernel {path}": start(stack, path.resolve(), cc) for path in workdirs}
        contestants["peak"] = start(stack, harness.HERE / "peak", cc)
        if torch:
            argv, env = harness.rival("torch"), one_blas_thread.env("torch")
            rival = harness.started(argv, "torch", env, paused=False)
            contestants["torch"] = stack.enter_context(rival)
        samples = sample(contestants, shapes, seconds)
        bits = int(contestants["peak"].output().flat[0])
    if not bits:
        sys.exit("This CPU has neither AVX2 with FMA nor NEON, so its peak cannot be measured.")
    peak = near_best([rate for by_name in samples.values() for rate in by_name["peak"]])
    calls = len(samples[shapes[0]]["peak"])
    rows = []
    for shape, by_name in samples.items():
        rate = {name: near_best(rates) for name, rates in by_name.items()}
        ours, theirs = {str(path): rate[f"kernel {path}"] for path in workdirs}, rate.get("torch")
        shares = {name: value / peak for name, value in ours.items()}
        ratios = {name: value / theirs for name, value in ours.items()} if theirs else {}
        rows.append(Row(shape.name, shape.heads, ours, theirs, shares, ratios))
    return Report(cpu.name(), version(cc), torch, f"{FLOPS} {TIMING}", calls, bits, peak, rows)


def version(cc: str) -> str:
    done = subprocess.run([*shlex.split(cc), "--version"], capture_output=True, text=True)
    return done.stdout.partition("\n")[0]


def table(report: Report, kernel: str) -> list[str]:
    def line(label: str, rate: float, ratio: float | None) -> str:
        text = f"  {label:<16}{rate:>8.1f}{rate / report.peak_gflops:>9.1%}"
        return text + (f"{rate / ratio:>8.1f}{ratio:>8.2f}x" if ratio else "")

    rows = [(row.shape, row.gflops[kernel], row.times_torch.get(kernel)) for row in report.rows]
    ratios = [ratio for _, _, ratio in rows if ratio]
    mean_rate = statistics.geometric_mean(rate for _, rate, _ in rows)
    rows.append(
        ("geometric mean", mean_rate, statistics.geometric_mean(ratios) if ratios else None)
    )
    heading = f"  {'shape':<16} GFLOP/s  of peak" + ("   torch    ratio" if ratios else "")
    return ["", kernel, heading, *(line(*row) for row in rows)]


def text(report: Report) -> str:
    lines = [
        f"{report.cpu}; {report.compiler}; torch {report.torch or 'is not installed'}",
        f"FMA peak: {report.peak_gflops:.1f} GFLOP/s, with {report.vector_bits}-bit vectors. "
        f"Calls a shape: {report.calls_per_shape}.",
        FLOPS,
        TIMING,
    ]
    for kernel in report.rows[0].gflops:
        lines += table(report, kernel)
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workdir", type=Path, nargs="+", required=True, help="folders with an attention.c")
    add("--cc", default="cc", help="the compiler, such as clang (default: cc)")
    options.add_lengths(parser, LENGTHS)
    add("--seconds", type=float, default=50, help="begin no sweep after this long (default: 50)")
    add("--json", type=Path, metavar="FILE", help="write the figures here too")
    args = parser.parse_args()
    for workdir in args.workdir:
        if not (workdir / "attention.c").is_file():
            parser.error(f"--workdir: {workdir} has no attention.c")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a folder")
    try:
        report = measure(args.workdir, args.cc, harness.shapes(args.lengths), args.seconds)
    except Incorrect as failure:
        sys.exit(str(failure))
    print(text(report))
    if args.json:
        args.json.write_text(json.dumps(asdict(report), indent=1) + "\n")


if __name__ == "__main__":
    main()
