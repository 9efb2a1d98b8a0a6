"""A trace says where, on a sweep's axis of comparison, a run found each new best."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from avo_ray.config.run import Budget
from avo_ray.config.sweep import Axis
from avo_ray.core.events import Tested
from avo_ray.core.history import History
from avo_ray.core.progress import leading, totals
from avo_ray.core.records import Attempt, Direction, Progress
from avo_ray.sweeps.outcomes import Tally


@dataclass(frozen=True)
class Trace:
    direction: Direction
    hardware: str
    progress: Progress
    reached: float
    """It says how far along the axis the run got."""
    bests: tuple[tuple[float, Attempt], ...]
    afresh: Mapping[str, Tested]
    tally: Tally

    @property
    def seed(self) -> Attempt:
        return self.bests[0][1]

    def best_at(self, budget: float) -> Attempt:
        """Return the best within `budget`. The seed counts as found at 0, whatever it cost."""
        return self.bests[bisect.bisect_right(self.bests, budget, key=lambda best: best[0]) - 1][1]

    def is_scored(self, winner: Attempt) -> bool:
        """Return whether it has a fresh verdict. A crash or a timeout is worth another try."""
        tested = self.afresh.get(winner.commit)
        return tested is not None and tested.score.failure in (None, "gate")


def trace(histories: Sequence[History], axis: Axis) -> Trace:
    standings = [history.standing() for history in histories]
    first = histories[leading(standings)[0]]
    bests, spent = [(0.0, first.attempts[0])], 0.0
    for _, spent, best in timeline(histories, axis):
        if best is not bests[-1][1]:
            bests.append((round(spent, 9), best))
    ends = (history.stopped.elapsed for history in histories if history.stopped)
    return Trace(
        direction=first.started.direction,
        hardware=first.hardware,
        progress=totals(standings),
        reached=max(ends, default=spent) if axis == "time" else round(spent, 9),
        bests=tuple(bests),
        afresh={commit: e for history in histories for commit, e in history.afresh.items()},
        tally=Tally.of(histories),
    )


def timeline(histories: Sequence[History], axis: Axis) -> Iterator[tuple[Attempt, float, Attempt]]:
    """Yield each attempt of a run, with how far along the axis it ended and the best by then."""
    comparable = leading([history.standing() for history in histories])
    first = histories[comparable[0]]
    best, spent = first.attempts[0], 0.0
    for _, attempt in sorted(_rounds(histories, axis), key=lambda item: item[0]):
        if axis == "time":
            spent = attempt.elapsed
        else:
            spent += attempt.own if axis == "steps" else getattr(attempt.cost, axis)
        if attempt.new_best and attempt.island in comparable and _improves(first, attempt, best):
            best = attempt
        yield attempt, spent, best


def finished(histories: Sequence[History], budget: Budget, axis: Axis) -> Trace | None:
    """Return the trace of a run that ended by its budget, unless `budget` leaves it more to do."""
    if all(h.stopped and h.stopped.reason == "exhausted" for h in histories):
        found = trace(histories, axis)  # the rest of the budget would have found nothing more
        return replace(found, reached=getattr(budget, axis) or found.reached)
    if not all(h.stopped and h.stopped.reason in Budget.model_fields for h in histories):
        return None
    found = trace(histories, axis)
    return found if budget.spent(found.progress) else None


def _improves(history: History, attempt: Attempt, best: Attempt) -> bool:
    # An island's own verdict stands, as under noise it rests on a duel and not on the two figures.
    return attempt.island == best.island or history.rank(attempt.score) > history.rank(best.score)


def _rounds(
    histories: Sequence[History], axis: Axis
) -> Iterator[tuple[tuple[float, ...], Attempt]]:
    """Islands count as taking turns, so that the order does not depend on the clock."""
    for history in histories:
        taken = 0
        for attempt in history.attempts:
            taken += attempt.own
            turn = (taken, attempt.migrant, attempt.island)
            yield (attempt.elapsed,) if axis == "time" else turn, attempt
