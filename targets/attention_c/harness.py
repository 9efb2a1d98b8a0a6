"""Builds a kernel, and runs it or a rival in a process that is paused unless it is being timed."""

import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cpu
import numpy as np
import psutil
from numpy.typing import NDArray

from avo_ray import evalkit
from avo_ray.evalkit import Child, Incorrect, interleave, require
from avo_ray.evalkit.arrays import require_close

Array = NDArray[np.float32]
HERE = Path(__file__).parent
D = 64
TOLERANCE = 2e-4
ROWS = 4096
"""A timed shape has as many heads as fit in this many rows, and no shape has more rows."""

_GUARD = 4096
_SLOT = ROWS * D + _GUARD
_FLAG = re.compile(r"-[OmfDUg][\w=.,+-]*|-W[\w=-]+|-std=\w+|--param=[\w=-]+|-pthread")
_FORBIDDEN_FLAG = re.compile(
    r"-f(openmp|openacc|(pass-)?plugin|profile|dump|tree-parallelize)|-mllvm"
)


class Shape(NamedTuple):
    heads: int
    n: int
    causal: bool

    @property
    def name(self) -> str:
        return f"n{self.n}_{'causal' if self.causal else 'full'}"

    @property
    def flops(self) -> float:
        """Count 4 d for each query and each key that it sees, and nothing for the softmax."""
        return 4 * self.heads * D * self.n * ((self.n + 1) / 2 if self.causal else self.n)


def shapes(lengths: Sequence[int]) -> list[Shape]:
    return [Shape(ROWS // n, n, causal) for n in lengths for causal in (False, True)]


def read_flags(workdir: Path) -> list[str]:
    file = workdir / "cflags.txt"
    try:
        flags = shlex.split(file.read_text("utf-8-sig"), comments=True) if file.is_file() else []
    except ValueError as error:
        raise Incorrect(f"cflags.txt cannot be read: {error}") from error
    for flag in flags:
        require(
            _FLAG.fullmatch(flag) and not _FORBIDDEN_FLAG.match(flag),
            f"cflags.txt: {flag} is not allowed. Flags may tune the compiler, but not add "
            "libraries, OpenMP, plugins or paths.",
        )
    return flags


def build(workdir: Path, scratch: Path, cc: str) -> Path:
    kernel, program = scratch / "attention.o", scratch / "runner"
    for command in (
        ["-O2", *read_flags(workdir), "-c", "attention.c", "-o", str(kernel)],
        ["-O2", str(HERE / "runner.c"), str(kernel), "-o", str(program), "-lm"],
    ):
        argv = [*shlex.split(cc), "-pthread", *command]
        evalkit.build(argv, cwd=workdir, timeout=240, write=[scratch])
    return program


def rival(name: str) -> list[str]:
    return [sys.executable, str(HERE / "rivals.py"), name]


class Kernel:
    """Drives the process of one implementation, which has its own copy of the arrays."""

    def __init__(self, child: Child, memory: Array, clock: Callable[[], float] | None) -> None:
        self._child, self._memory, self._clock = child, memory, clock
        self._shape = Shape(0, 0, False)
        child.call(self._request(1))  # no heads: it answers once it has started
        self._reading = clock() if clock else 0.0

    def _request(self, threads: int) -> bytes:
        heads, n, causal = self._shape
        starts = [_GUARD + slot * _SLOT for slot in range(4)]
        return " ".join(map(str, [*starts, heads, n, D, int(causal), threads])).encode() + b"\n"

    def _array(self, slot: int) -> Array:
        heads, n, _ = self._shape
        start = _GUARD + slot * _SLOT
        return self._memory[start : start + heads * n * D].reshape(heads, n, D)

    def load(self, shape: Shape, inputs: Sequence[Array]) -> None:
        """Copy the inputs in. The rest is NaN, to reveal a stray read or an unwritten output."""
        self._shape, self._inputs = shape, inputs
        self._memory.fill(np.nan)
        for slot, array in enumerate(inputs):
            self._array(slot)[:] = array

    def run(self, threads: int) -> float:
        """Return a call's seconds, by the CPU clock if there is one, and else by the wall's."""
        wall = self._child.timed_call(self._request(threads))
        if not self._clock:
            return wall
        # Counting from the last reading leaves no time uncharged.
        before, self._reading = self._reading, self._clock()
        return self._reading - before

    def reported_seconds(self) -> float:
        """Run an unpaused kernel on one thread, and return the CPU time that it reports."""
        return float(self._child.call(self._request(1)))

    def output(self) -> Array:
        return self._array(3)

    def require_no_stray_writes(self, what: str) -> None:
        for slot, array in enumerate(self._inputs):
            require(np.array_equal(self._array(slot), array), f"{what}: an input was changed")
        written = np.count_nonzero(~np.isnan(self._memory))
        require(written <= 4 * self.output().size, f"{what}: memory outside `out` was written")


@contextmanager
def started(
    argv: Sequence[str | Path],
    name: str,
    env: dict[str, str] | None = None,
    paused: bool = True,
    clock: str = "wall",
) -> Iterator[Kernel]:
    """Start an implementation. On the `cpu` clock it may not fork, as that would hide its work."""
    on_cpu = clock == "cpu"
    earlier = psutil.Process().children() if on_cpu else []
    with tempfile.TemporaryDirectory() as scratch:
        shared = Path(scratch, "arrays")
        memory = np.asarray(np.memmap(shared, np.float32, "w+", shape=(_GUARD + 4 * _SLOT,)))
        with Child(
            [*argv, shared], cwd=Path(scratch), timeout=240, name=name, env=env, forks=not on_cpu
        ) as child:
            kernel = Kernel(child, memory, _clock_of_new_child(earlier) if on_cpu else None)
            if paused:
                child.pause()
            shared.unlink()  # both have it mapped, and no other process is to find it
            yield kernel


def _clock_of_new_child(earlier: list[psutil.Process]) -> Callable[[], float]:
    (process,) = set(psutil.Process().children()) - set(earlier)
    return cpu.clock_of(process.pid)


def draw(rng: np.random.Generator, shape: Shape) -> list[Array]:
    return [rng.standard_normal((shape.heads, shape.n, D), np.float32) for _ in range(3)]


def time_both(
    ours: Kernel, theirs: Kernel, shape: Shape, threads: int, rounds: int, rng: np.random.Generator
) -> list[list[float]]:
    """Return both kernels' times on the same fresh inputs, and check our outputs by theirs."""

    def prepare() -> None:
        inputs = draw(rng, shape)
        ours.load(shape, inputs)
        theirs.load(shape, inputs)

    def check() -> None:
        require_close(ours.output(), theirs.output(), TOLERANCE, f"timed call, {shape.name}")

    return interleave(
        [lambda: ours.run(threads), lambda: theirs.run(threads)],
        prepare=prepare,
        check=check,
        rounds=rounds,
        seconds=0.06 * rounds,
    )


def warm_up(kernel: Kernel, threads: int, rng: np.random.Generator) -> None:
    shape = Shape(2, 256, False)
    kernel.load(shape, draw(rng, shape))
    kernel.run(threads)
