"""Trains the curriculum or the executor, when it is that island's turn."""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from random import Random
from typing import TypeVar

import lab
import objective
from inputs import HERE, BadInputError, Labelled, labelled
from lab import SelfPlay, Vote
from learner import Learner, Sample
from model import Adapter
from rollout import replay
from settings import CurriculumOptions, ExecutorOptions

TASKS = "tasks.jsonl"
Item = TypeVar("Item")


@dataclass(frozen=True)
class TrainResult:
    """Says what a step of training did. `adapter` is None if nothing was learnt."""

    summary: str
    adapter: Adapter | None = None
    warnings: Sequence[str] = field(default_factory=list)


def curriculum(play: SelfPlay, version: Path, options: CurriculumOptions) -> TrainResult:
    """Train by GRPO against the frozen executor. A batch has one prompt, so it is one group."""
    if not options.updates:
        return TrainResult("frozen, as updates is 0")
    executor, means = play.peer(), []
    learner = Learner(play.model, play.model.read(version), options)
    for update in range(options.updates):
        replies, tasks = play.propose(learner.adapter, options.tasks)
        votes = play.poll(executor, tasks)
        rewards, seen = lab.rewards(tasks, votes, play.params), lab.metrics(len(tasks), votes)
        means.append(statistics.fmean(rewards))
        lab.log(f"update {update + 1}", {"reward": means[-1], **seen})
        learner.reinforce(list(map(Sample, replies, objective.advantages(rewards))))
    summary = f"GRPO on {options.updates * options.tasks} tasks, reward {means[-1]:.2f} at the end"
    return TrainResult(summary, learner.adapter, warn_collapse(seen))


def executor(play: SelfPlay, version: Path, options: ExecutorOptions) -> TrainResult:
    """Train on those of the frozen curriculum's tasks that are neither too easy nor too hard."""
    if not options.updates:
        return TrainResult("frozen, as updates is 0")
    given = _users_tasks(options)
    learner, kept, warnings = Learner(play.model, play.model.read(version), options), [], []
    if options.pool:
        votes = play.poll(learner.adapter, play.propose(play.peer(), options.pool)[1])
        low, high = options.band
        kept = list({v.task: v for v in votes if v.answer and low <= v.p <= high}.values())
        lab.log("pool", {**(seen := lab.metrics(options.pool, votes)), "kept": len(kept)})
        warnings = warn_collapse(seen) + ([] if kept or not votes else [warn_empty(votes, high)])
        _keep(play, version / TASKS, kept)
    if options.method == "supervised":
        summary = _imitate(play, learner, version / TASKS, given, options)
    else:
        summary = _adpo(play, learner, kept, options) if kept else ""
    adapter = learner.adapter if summary else None
    return TrainResult(summary or "no task to train on", adapter, warnings)


def _adpo(play: SelfPlay, learner: Learner, kept: Sequence[Vote], options: ExecutorOptions) -> str:
    stream, start = _shuffled(kept, play.rng), learner.adapter
    for update in range(options.updates):
        votes = list(islice(stream, options.tasks))
        groups = play.attempt(learner.adapter, [vote.task for vote in votes], options.rollouts)
        samples, agreed = list[Sample](), list[float]()
        for vote, group in zip(votes, groups, strict=True):
            rewards = [float(play.agrees(vote.answer or "", rollout)) for rollout in group]
            scale, upper = objective.adpo(vote.p, options.adpo)
            if len(set(rewards)) > 1:  # a unanimous group teaches nothing
                scaled = (scale * advantage for advantage in objective.advantages(rewards))
                samples += (Sample(*pair, upper) for pair in zip(group, scaled, strict=True))
            agreed += rewards
        lab.log(f"update {update + 1}", {"agreement": statistics.fmean(agreed)})
        learner.reinforce(samples)
    moved = learner.adapter is not start
    return f"ADPO on {len(kept)} tasks, kept from {options.pool}" if moved else ""


def _imitate(
    play: SelfPlay, learner: Learner, path: Path, given: list[Labelled], options: ExecutorOptions
) -> str:
    """Train on labelled solutions. The user's label for a task replaces the majority's."""
    theirs = {row.task for row in given}
    kept = labelled(path, TASKS) if path.exists() else []
    rows = [*(row for row in kept if row.task not in theirs), *given]
    if not rows:
        return ""
    stream, role = _shuffled(rows, play.rng), play.domain.executor
    for update in range(options.updates):
        batch = [
            replay(play.model, role, r.task, _solution(r)) for r in islice(stream, options.tasks)
        ]
        lab.log(f"update {update + 1}", {"loss": learner.imitate(batch)})
    return f"supervised on {len(rows) - len(given)} kept tasks and {len(given)} labelled"


def _users_tasks(options: ExecutorOptions) -> list[Labelled]:
    if not options.labelled:
        return []
    if options.method != "supervised":
        raise BadInputError("operator.labelled: ADPO uses no labels. Set method to supervised.")
    return labelled(HERE / options.labelled, f"operator.labelled: {options.labelled}")


def _solution(row: Labelled) -> str:
    boxed = f"\\boxed{{{row.answer}}}"
    return row.solution if "\\boxed{" in row.solution else f"{row.solution}\n{boxed}".lstrip()


def _keep(play: SelfPlay, path: Path, kept: Sequence[Vote]) -> None:
    """Save each task with its newest label and the shortest rollout that reached that label."""
    lines = path.read_text().splitlines() if path.exists() else []
    rows = {row["task"]: row for row in map(json.loads, lines)}
    for vote in kept:
        agreeing = (r.text for r in vote.rollouts if play.agrees(vote.answer or "", r))
        row = {"task": vote.task, "answer": vote.answer, "p": vote.p}
        rows[vote.task] = row | {"solution": min(agreeing, key=len)}
    if kept:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows.values()))


def _shuffled(items: Sequence[Item], rng: Random) -> Iterator[Item]:
    """Yield the items endlessly, shuffled anew for each epoch."""
    while True:
        yield from rng.sample(items, len(items))


def warn_collapse(seen: dict[str, float]) -> list[str]:
    steady = "islands.each.0.operator.kl or lower islands.each.0.operator.learning_rate"
    if seen["well_formed"] < 0.25:
        return [
            f"Only {seen['well_formed']:.0%} of the curriculum's tasks are well formed. If it has "
            f"collapsed, raise {steady}. If it began so, mend `curriculum` in the domain's file."
        ]
    if seen["diversity"] < 0.25:
        return [
            f"The curriculum has collapsed to diversity {seen['diversity']:.2f}. Raise {steady}."
        ]
    if seen["top_template"] > 0.75:
        return [f"{seen['top_template']:.0%} of the tasks have one template. Raise {steady}."]
    return []


def warn_empty(votes: Sequence[Vote], high: float) -> str:
    easy = sum(vote.p > high for vote in votes)
    unanswerable = sum(not vote.answerable for vote in votes)
    warning = (
        f"The band is empty: {easy} tasks are too easy and {len(votes) - easy - unanswerable} too "
        "hard. Widen islands.each.1.operator.band, or raise islands.each.1.operator.pool or "
        "islands.each.0.operator.updates."
    )
    if unanswerable:
        warning += (
            f" Another {unanswerable} got too few answers that agree. If replies are cut short, "
            "raise executor.max_tokens in the domain's file."
        )
    return warning
