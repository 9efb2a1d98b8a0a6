"""Describes each cell's result, and finds the budget at which a group is compared. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from avo_ray.config.sweep import Axis
from avo_ray.core.events import Tested
from avo_ray.core.records import Attempt, Progress
from avo_ray.sweeps.outcomes import Tally
from avo_ray.sweeps.plan import Cell
from avo_ray.sweeps.trace import Trace


@dataclass(frozen=True)
class Result:
    """A cell is done once its winner has a fresh score."""

    cell: Cell
    spent: Progress | None = None
    trace: Trace | None = None
    """Only a run that has ended by its budget has one."""
    budget: float | None = None
    """The cell's group is compared at this point on the axis."""
    failure: str | None = None
    held_back: str = "the sweep has not come to it"
    tally: Tally = field(default_factory=Tally)

    @property
    def winner(self) -> Attempt | None:
        return self.trace.best_at(self.budget) if self.trace and self.budget is not None else None

    @property
    def fresh(self) -> Tested | None:
        return self.trace.afresh.get(self.winner.commit) if self.trace and self.winner else None

    @property
    def score(self) -> float | None:
        return self.fresh.score.primary if self.fresh else None

    @property
    def improvement(self) -> float | None:
        """Return how much better the winner's fresh score is than the seed's, if both have one."""
        seed = self.trace and self.trace.afresh.get(self.trace.seed.commit)
        if not (self.trace and seed) or seed.score.primary is None or self.score is None:
            return None
        sign = 1 if self.trace.direction == "maximize" else -1
        return sign * (self.score - seed.score.primary)

    @property
    def state(self) -> Literal["done", "failed", "not run"]:
        if self.score is not None:
            return "done"
        return "failed" if self.fresh or self.failure else "not run"

    @property
    def reason(self) -> str:
        if self.fresh:
            error = self.fresh.score.error
            return f"its winner fails on the {self.fresh.split} split: {error}" if error else ""
        unscored = "its winner is yet to be scored afresh"
        return self.failure or (unscored if self.trace else self.held_back)


def by(results: Iterable[Result], key: Callable[[Cell], str]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result.cell)].append(result)
    return groups


def with_common_budget(results: Sequence[Result], axis: Axis) -> list[Result]:
    """Give each result its group's budget: the furthest point that all reached within limits."""
    settled: dict[str, Result] = {}
    for group in by(results, lambda cell: cell.group).values():
        group = _fail_on_other_hardware([_fail_without_spending(result, axis) for result in group])
        ends = [(r.trace.reached, getattr(r.cell.config.budget, axis)) for r in group if r.trace]
        budget = min((end for pair in ends for end in pair if end is not None), default=None)
        settled |= {r.cell.name: replace(r, budget=budget) for r in group}
    return [settled[result.cell.name] for result in results]


def _fail_without_spending(result: Result, axis: Axis) -> Result:
    """Fail a cell that recorded no spending. It would set the budget to 0, where all are seeds."""
    if result.trace and result.trace.progress.steps and not result.trace.reached:
        why = f"it recorded no {axis}, so it cannot meet the others. Choose another `equal`"
        return replace(result, trace=None, failure=why)
    return result


def _fail_on_other_hardware(group: list[Result]) -> list[Result]:
    kinds = Counter(result.trace.hardware for result in group if result.trace)
    usual = max(kinds, key=kinds.__getitem__, default="")
    return [
        replace(r, trace=None, failure=f"timed on {r.trace.hardware}, and the rest on {usual}")
        if r.trace and r.trace.hardware != usual
        else r
        for r in group
    ]
