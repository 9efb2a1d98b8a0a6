"""eval.py ROLE PARAMS: scores the version in the current folder.

The executor is scored on the labelled probe, and the curriculum by its reward against the executor
that is pinned beside it. All versions in a run are sampled with the same random numbers.
"""

import json
import os
import statistics
import sys
from pathlib import Path

import lab
from inputs import HERE, BadInputError, Labelled, checked, labelled
from lab import SelfPlay
from settings import Params

from avo_ray.evalkit import Result, report
from avo_ray.evalkit.intervals import wilson

_LISTED = 500
"""Up to this many tasks, the notes give each one's result, for paired comparisons."""
_MAX_LEVELS = 20


def curriculum(play: SelfPlay) -> Result:
    _, tasks = play.propose(play.model.read(Path.cwd()), play.params.proposals)
    votes = play.poll(play.peer(), tasks)
    reward = statistics.fmean(lab.rewards(tasks, votes, play.params))
    shown = [f"p = {vote.p:.1f}: {' '.join(vote.task.split())[:200]}" for vote in votes[:12]]
    return Result({"reward": reward, **lab.metrics(len(tasks), votes)}, "\n".join(shown), reward)


def executor(play: SelfPlay, probe: list[Labelled]) -> Result:
    adapter, count = play.model.read(Path.cwd()), play.params.samples
    groups = play.attempt(adapter, [row.task for row in probe], 1 + count, greedy=1)
    marks = [[play.agrees(row.answer, r) for r in g] for row, g in zip(probe, groups, strict=True)]
    solved = {
        "sampled": [statistics.fmean(row[1:]) for row in marks],
        "greedy": [float(row[0]) for row in marks],
    }
    votes = [play.tally(row.task, group[1:]) for row, group in zip(probe, groups, strict=True)]
    metrics = {f"{name}_accuracy": statistics.fmean(shares) for name, shares in solved.items()}
    metrics["self_consistency"] = statistics.fmean(vote.p for vote in votes)
    metrics["tool_use"] = lab.tool_use(votes)
    notes = "; ".join(_interval(name, shares) for name, shares in solved.items())
    levels = by_level(probe, solved["sampled"])
    if len(levels) <= _MAX_LEVELS:
        metrics |= levels
    else:
        notes += f"\n\nAccuracy by level is left out. Give the probe at most {_MAX_LEVELS} levels."
    if len(probe) <= _LISTED:
        sampled, greedy = " ".join(str(sum(m[1:])) for m in marks), (int(m[0]) for m in marks)
        notes += f"\n\nright of {count} samples, by task: {sampled}"
        notes += f"\nright when greedy, by task: {''.join(map(str, greedy))}"
    return Result(metrics, notes, metrics["sampled_accuracy"])


def by_level(probe: list[Labelled], shares: list[float]) -> dict[str, float]:
    """Return the accuracy at each level of the probe. A task with no level counts in none."""
    levels: dict[str, list[float]] = {}
    for row, share in zip(probe, shares, strict=True):
        if row.level:
            levels.setdefault(f"accuracy_level_{row.level}", []).append(share)
    return {name: statistics.fmean(found) for name, found in levels.items()}


def _interval(name: str, shares: list[float]) -> str:
    """Describe the Wilson interval. A task counts once however often sampled, so it errs wide."""
    share = statistics.fmean(shares)
    low, high = wilson(share, len(shares))
    return f"{name} accuracy {share:.3f} (95%: {low:.3f} to {high:.3f})"


def probe(domain: str, split: str) -> list[Labelled]:
    """Return a split's tasks. All splits are checked, so a fault in `test` shows with the seed."""
    names = {part: f"probes/{domain}/{part}.jsonl" for part in ("val", "test")}
    parts = {part: labelled(HERE / name, name) for part, name in names.items()}
    for part, rows in parts.items():
        if not rows:
            raise BadInputError(f"{names[part]} has no tasks. Add some.")
    seen = {_plain(row): name for part, name in names.items() for row in parts[part]}
    others = {f"labelled/{path.name}": path for path in HERE.glob("labelled/*.jsonl")}
    read = {names["val"]: parts["val"]} | {n: labelled(path, n) for n, path in others.items()}
    for name, rows in read.items():
        if shared := [other for row in rows if (other := seen.get(_plain(row), name)) != name]:
            raise BadInputError(
                f"{name}: {len(shared)} of its tasks are also in {shared[0]}. Take them out of one."
            )
    return parts[split]


def _plain(row: Labelled) -> str:
    return "".join(row.task.casefold().split())


def main(role: str, given: str) -> Result:
    params = checked(Params, json.loads(given), "target_params.")
    split = os.environ["AVO_SPLIT"]
    with lab.opened(params, int(os.environ["AVO_SEED"]) if split == "test" else 0) as play:
        if role == "curriculum":
            return curriculum(play)
        return executor(play, probe(params.domain, split))


if __name__ == "__main__":
    try:
        report(lambda: main(*sys.argv[1:]))
    except BadInputError as error:
        sys.exit(str(error))
