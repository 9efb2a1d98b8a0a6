"""Writes the probe of agent0's `chains` domain, which is the same every time."""

import json
import math
from pathlib import Path
from random import Random

FOLDER = Path(__file__).parent.parent / "targets/agent0/probes/chains"
LEVELS = range(1, 7)
TASKS_PER_LEVEL = {"val": 6, "test": 16}


def value(task: str) -> int:
    """Return a chain's true answer. Multiplication comes first, as it does in Python."""
    terms = task.removeprefix("What is ").removesuffix("?").replace("minus ", "plus -")
    return sum(math.prod(map(int, term.split("times"))) for term in terms.split("plus"))


def level(task: str) -> int:
    return len(task.split()) // 2 - 1


def chain(operations: int, rng: Random) -> str:
    words = ("plus", "minus", "times")
    rest = (f" {rng.choice(words)} {rng.randint(2, 12)}" for _ in range(operations))
    return f"What is {rng.randint(2, 99)}{''.join(rest)}?"


def main() -> None:
    rng = Random(0)
    FOLDER.mkdir(exist_ok=True)
    for split, count in TASKS_PER_LEVEL.items():
        tasks = [chain(operations, rng) for operations in LEVELS for _ in range(count)]
        rows = ({"task": task, "answer": str(value(task)), "level": level(task)} for task in tasks)
        (FOLDER / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
