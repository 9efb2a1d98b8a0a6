"""Asks the system about the CPU: its name, a core to stay on, and a process's time on it."""

import ctypes
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

_DETAILS = ("cpu family", "model", "CPU implementer", "CPU part")


def name() -> str:
    """Return the CPU's name with its model numbers, as a virtual machine may hide the rest."""
    if sys.platform == "darwin":
        argv = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(argv, capture_output=True, text=True).stdout.strip() or "a Mac"
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    details = [f"{key} {fields[key]}" for key in _DETAILS if key in fields]
    return ", ".join([fields.get("model name", platform.machine()), *details])


def keep_to_one_core() -> None:
    """Pin this process and its later children, where the system allows it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def clock_of(pid: int) -> Callable[[], float]:
    """Return a clock of the CPU time of all threads of another process. It needs Linux."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return lambda: time.clock_gettime(clock.value)
