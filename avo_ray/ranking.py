"""The one comparator, and a run's totals over its islands."""

import math
from collections.abc import Sequence

from avo_ray.records import FREE, Direction, Progress, Score, Standing


def rank(direction: Direction, score: Score | None) -> tuple[float, float]:
    """Greater is better: the stage reached, then the score. A failure is last."""
    if score is None or score.primary is None:
        return -math.inf, -math.inf
    return -score.stages_left, score.primary if direction == "maximize" else -score.primary


def leading(standings: Sequence[Standing]) -> list[int]:
    """The islands whose scores are the run's: those on the first's kind of hardware.

    Where they take turns, each has scores of its own kind, and the run's are the last island's.
    """
    if standings[-1].role:
        return [len(standings) - 1]
    return [k for k, s in enumerate(standings) if s.hardware == standings[0].hardware]


def totals(standings: Sequence[Standing]) -> Progress:
    first = standings[0]
    comparable = filter(None, (standings[index].champion for index in leading(standings)))
    return Progress(
        steps=sum(standing.steps for standing in standings),
        elapsed=max(standing.elapsed for standing in standings),
        cost=sum((standing.cost for standing in standings), FREE),
        # Of a commit and its migrated copies, the original.
        champion=max(
            comparable, key=lambda a: (rank(first.direction, a.score), a.own), default=None
        ),
    )
