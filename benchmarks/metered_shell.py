"""Runs an agent's shell script from stdin, within a run's budget of calls and CPU time.

    python benchmarks/metered_shell.py FOLDER AGENT < script

FOLDER/budget.json holds `calls` for each agent by name, `cpu_seconds` for all of them together, and
`watch`, a list of patterns for the files to keep a copy of after each call. The script runs in
FOLDER/project. Each call is added to FOLDER/calls.jsonl, which `comparison.py` reads.
It needs Linux.
"""

import ctypes
import hashlib
import json
import os
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}


def read_calls(folder: Path) -> list[dict]:
    """Return the calls that have been made in `folder`, oldest first."""
    log = folder / "calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def open_cpu_counter() -> int:
    """Return a descriptor that counts the CPU nanoseconds of this process and its descendants.

    `getrusage` would not do: it misses the processes of a sandbox with its own PID namespace.
    """
    software, task_clock, inherit = 1, 1, 2
    attributes = struct.pack("IIQ24xQ16x", software, 64, task_clock, inherit)
    libc = ctypes.CDLL(None, use_errno=True)
    counter = libc.syscall(PERF_EVENT_OPEN[os.uname().machine], attributes, 0, -1, -1, 0)
    if counter < 0:
        raise OSError(ctypes.get_errno(), "perf_event_open failed: see kernel.perf_event_paranoid")
    return counter


def run_script(script: str, cwd: Path, cpu_seconds: float) -> tuple[str, float]:
    """Return a script's output and CPU time. Each of its processes may use `cpu_seconds`."""
    limit = int(cpu_seconds) + 1
    counter = open_cpu_counter()
    with tempfile.NamedTemporaryFile("w") as source, tempfile.TemporaryFile() as output:
        source.write(script)
        source.flush()
        shell = subprocess.Popen(
            ["bash", source.name],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
        )
        shell.wait()
        with suppress(ProcessLookupError):  # No work goes on between calls.
            os.killpg(shell.pid, signal.SIGKILL)
        (nanoseconds,) = struct.unpack("Q", os.read(counter, 8))
        output.seek(0)
        return output.read().decode(errors="replace"), nanoseconds / 1e9


def keep_copies(folder: Path, patterns: list[str]) -> list[str]:
    """Copy the watched files to `copies/`, each named by its hash, and return the hashes."""
    (folder / "copies").mkdir(exist_ok=True)
    hashes = set()
    for pattern in patterns:
        for path in (folder / "project").glob(pattern):
            with suppress(FileNotFoundError):  # Another agent's submit may be resetting it.
                content = path.read_bytes()
                name = hashlib.sha256(content).hexdigest()[:16]
                (folder / "copies" / name).write_bytes(content)
                hashes.add(name)
    return sorted(hashes)


def main() -> None:
    folder, agent = Path(sys.argv[1]), sys.argv[2]
    budget = json.loads((folder / "budget.json").read_text())
    calls = read_calls(folder)
    calls_left = budget["calls"][agent] - sum(call["agent"] == agent for call in calls)
    cpu_left = budget["cpu_seconds"] - sum(call["cpu_seconds"] for call in calls)
    if calls_left <= 0 or cpu_left <= 0:
        sys.exit("The budget is spent, and nothing was run. Stop now.")
    script, began = sys.stdin.read(), time.time()
    output, cpu = run_script(script, folder / "project", cpu_left)
    call = {"agent": agent, "began": began, "ended": time.time(), "cpu_seconds": cpu}
    call |= {"script": script, "output": output, "copies": keep_copies(folder, budget["watch"])}
    with (folder / "calls.jsonl").open("a") as log:
        log.write(json.dumps(call) + "\n")
    cpu_left = budget["cpu_seconds"] - sum(call["cpu_seconds"] for call in read_calls(folder))
    print(f"{output}\n[left: {calls_left - 1} calls, {max(cpu_left, 0):.0f} CPU seconds]")


if __name__ == "__main__":
    main()
