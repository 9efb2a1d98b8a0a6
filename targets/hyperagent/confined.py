"""Runs a command on code that a model wrote, confined and with limits of its own."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil
from problem import WrongAnswer

from avo_ray.evalkit.apart import Argv, start
from avo_ray.evalkit.model import GATEWAY

# These are below the evaluation's limits, so that a runaway answer loses only its own problem.
MAX_MEMORY = 2 * 2**30
MAX_PROCESSES = 64
MAX_OUTPUT = 8 * 2**20
_SHOWN = 1000


@dataclass(frozen=True)
class Shell:
    """Its commands read only the machine's programs and `folder`, and cannot call the model."""

    folder: Path
    timeout: float

    def run(
        self,
        argv: Argv,
        env: Mapping[str, str] | None = None,
        write: Sequence[Path] = (),
    ) -> tuple[int, str]:
        """Return the exit status and the output. The command may also write `write`."""
        env = {**{k: v for k, v in os.environ.items() if k != GATEWAY}, **(env or {})}
        with ExitStack() as stack:
            log = stack.enter_context(tempfile.TemporaryFile())
            process = start(stack, argv, self.folder, env, (), write, stdout=log)
            stack.callback(process.end)
            deadline, status = time.monotonic() + self.timeout, None
            while status is None:
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(0.05)
                if status is None and time.monotonic() > deadline:
                    raise WrongAnswer(f"it took more than {self.timeout:g} s")
                _check_limits(process.pid, log)
            log.seek(0)
            output = log.read(MAX_OUTPUT).decode(errors="replace")
        return status, output.replace(f"{self.folder}/", "")

    def build(
        self,
        argv: Argv,
        env: Mapping[str, str] | None = None,
        write: Sequence[Path] = (),
    ) -> None:
        status, output = self.run(argv, env, write)
        if status:
            raise WrongAnswer(f"it does not compile:\n{both_ends(output)}")


def both_ends(output: str) -> str:
    output = output.strip()
    return f"{output[:_SHOWN]}\n...\n{output[-_SHOWN:]}" if len(output) > 2 * _SHOWN else output


def _check_limits(pid: int, log: IO[bytes]) -> None:
    if os.fstat(log.fileno()).st_size > MAX_OUTPUT:
        raise WrongAnswer(f"it printed more than {MAX_OUTPUT >> 20} MiB")
    with suppress(psutil.Error):  # one has just ended
        leader = psutil.Process(pid)
        tree = [leader, *leader.children(recursive=True)]
        if len(tree) > MAX_PROCESSES:
            raise WrongAnswer(f"it started more than {MAX_PROCESSES} processes")
        if sum(process.memory_info().rss for process in tree) > MAX_MEMORY:
            raise WrongAnswer(f"it used more than {MAX_MEMORY >> 30} GiB of memory")
