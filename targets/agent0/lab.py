"""Runs the two roles on one model: they propose tasks, answer them, and vote on the answers."""

import json
import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import openblas  # isort: skip

import domain
import mlx.core as mx
import objective
from answers import majority, majority_of_answered
from model import Adapter, Model
from rollout import Rollout, generate
from settings import Params
from toolbox import Toolbox

BAND = 0.3, 0.8
_CLUSTERED = 256
"""Clustering takes quadratic time, so diversity is measured on at most this many tasks."""


@dataclass(frozen=True)
class Vote:
    task: str
    answer: str | None
    p: float
    rollouts: Sequence[Rollout]
    answerable: bool = True
    """It is false if the rollouts give no sign that the task has an answer."""


@dataclass(frozen=True)
class SelfPlay:
    params: Params
    domain: domain.Domain
    model: Model
    tools: Toolbox
    rng: Random

    def peer(self) -> Adapter:
        """Return the adapter of the other role's newest version."""
        [pinned] = json.loads(Path(os.environ["AVO_PEERS"]).read_bytes())
        return self.model.read(Path(pinned["files"]))

    def propose(self, curriculum: Adapter, count: int) -> tuple[list[Rollout], list[str | None]]:
        """Return the curriculum's replies and the task in each, which is None if malformed."""
        self.model.set_adapter(curriculum)
        role = self.domain.curriculum
        [replies] = generate(self.model, role, [""], count, self.rng)
        return replies, [role.task_in(reply.text) for reply in replies]

    def attempt(
        self, executor: Adapter, tasks: Sequence[str], count: int, greedy: int = 0
    ) -> list[list[Rollout]]:
        self.model.set_adapter(executor)
        role = self.domain.executor
        return generate(self.model, role, tasks, count, self.rng, self.tools, greedy)

    def tally(self, task: str, rollouts: Sequence[Rollout]) -> Vote:
        """Return the authors' vote, in which a rollout with no answer counts against the rest."""
        answers = [self.domain.answer_in(rollout.own_text) for rollout in rollouts]
        return Vote(task, *majority(answers, self.domain.same), rollouts)

    def tally_answered(self, task: str, rollouts: Sequence[Rollout]) -> Vote:
        """Return a vote in which a rollout abstains if it has no answer or its last call failed."""
        failed = self.domain.tool_error.search
        answers = [
            None if failed(r.last_output) else self.domain.answer_in(r.own_text) for r in rollouts
        ]
        answer, p = majority_of_answered(answers, self.domain.same)
        return Vote(task, answer, p, rollouts, answerable=answer is not None)

    def poll(self, executor: Adapter, tasks: Sequence[str | None]) -> list[Vote]:
        """Return a vote for each well-formed task. A repeated task is asked only once."""
        unique = list(dict.fromkeys(filter(None, tasks)))
        groups = self.attempt(executor, unique, self.params.votes)
        tally = self.tally_answered if self.params.uncertainty == "answered" else self.tally
        votes = dict(zip(unique, map(tally, unique, groups), strict=True))
        return [votes[task] for task in tasks if task]

    def agrees(self, label: str, rollout: Rollout) -> bool:
        return self.domain.same(label, self.domain.answer_in(rollout.own_text))


@contextmanager
def opened(params: Params, seed: int) -> Iterator[SelfPlay]:
    if openblas.MISSING and mx.default_device() == mx.Device(mx.cpu):
        print("warning: MLX is many times slower without OpenBLAS. Install libopenblas0.")
    chosen = domain.load(params.domain)
    mx.random.seed(seed)
    model = Model(Path(os.environ["AVO_WEIGHTS"]), params)
    with Toolbox(chosen.tools) as tools:
        yield SelfPlay(params, chosen, model, tools, Random(seed))


def rewards(tasks: Sequence[str | None], votes: Sequence[Vote], params: Params) -> list[float]:
    """Return the curriculum's reward for each task, given the votes on the well-formed ones."""
    shares = objective.repetition([vote.task for vote in votes], len(tasks), params.repetition)
    earned = [
        objective.task_reward(vote.p, [rollout.calls for rollout in vote.rollouts], share)
        for vote, share in zip(votes, shares, strict=True)
    ]
    # A repeated easy task earns less than 0, so a flat 0 would make it pay to pose nonsense.
    least = min([0.0, *earned]) if params.uncertainty == "answered" else 0.0
    paid = (gain if vote.answerable else least for vote, gain in zip(votes, earned, strict=True))
    return [next(paid) if task else least for task in tasks]


def metrics(proposed: int, votes: Sequence[Vote]) -> dict[str, float]:
    """Return a batch's metrics. All but `well_formed` cover only its well-formed tasks."""
    sample = [vote.task for vote in votes[:_CLUSTERED]]
    repeated = objective.repetition(sample, len(sample), "templates")
    return {
        "well_formed": len(votes) / proposed,
        "answerable": _mean([vote.answerable for vote in votes]),
        "difficulty": _mean([1 - vote.p for vote in votes if vote.answerable]),
        "diversity": len(set(objective.clusters(sample, "authors"))) / max(len(sample), 1),
        "top_template": max(repeated, default=0.0),
        "in_band": _mean([BAND[0] <= vote.p <= BAND[1] for vote in votes]),
        "tool_use": tool_use(votes),
    }


def tool_use(votes: Sequence[Vote]) -> float:
    """Return the share of rollouts that call a tool."""
    return _mean([rollout.calls > 0 for vote in votes for rollout in vote.rollouts])


def _mean(values: Sequence[float]) -> float:
    return statistics.fmean(values) if values else 0.0


def log(what: str, numbers: dict[str, float]) -> None:
    """Print a line to the step's log."""
    print(f"{what}:", ", ".join(f"{k} {v:.3g}" for k, v in numbers.items()), flush=True)
