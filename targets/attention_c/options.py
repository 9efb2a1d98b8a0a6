"""Parses the command-line options that the target's scripts share."""

import argparse
import os
import sys

from harness import ROWS

SCORED_LENGTHS = "257,512,1000,2047"


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def lengths(text: str) -> list[int]:
    found = sorted({positive(part) for part in text.split(",")})
    if found[-1] > ROWS:
        raise argparse.ArgumentTypeError(f"{found[-1]} is over the longest length, {ROWS}")
    return found


def threads(text: str) -> int:
    if text != "auto":
        return positive(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


def clock(text: str) -> str:
    if text == "cpu" and sys.platform != "linux":
        raise argparse.ArgumentTypeError("cpu needs Linux, so use wall")
    return text


def add_lengths(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--lengths",
        type=lengths,
        default=default,
        help="the sequence lengths, each timed full and causal (default: %(default)s)",
    )


def add_scoring(parser: argparse.ArgumentParser) -> None:
    """Add the options on which the evaluator and the baselines must agree."""
    add_lengths(parser, SCORED_LENGTHS)
    parser.add_argument(
        "--threads",
        type=threads,
        default="auto",
        help="for both sides (default: auto, which is the cores, up to 4)",
    )
    parser.add_argument(
        "--clock",
        type=clock,
        choices=["wall", "cpu"],
        default="wall",
        help="cpu sums all threads' time: use it with one thread on a busy machine (default: wall)",
    )
