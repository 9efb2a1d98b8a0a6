"""Populations pick parents, name the rival and admit. They are pure: no I/O and no state."""

from collections.abc import Sequence
from random import Random
from typing import Protocol

from avo_ray.config.parts import Part
from avo_ray.history import History
from avo_ray.populations.guard import Guarded
from avo_ray.records import Attempt, Score, Verdict

BUILT_IN = {
    "lineage": "avo_ray.populations.lineage:Lineage",
    "archive": "avo_ray.populations.archive:Archive",
    "map_elites": "avo_ray.populations.map_elites:MapElites",
    "pareto": "avo_ray.populations.pareto:Pareto",
    "best_of_n": "avo_ray.populations.best_of_n:BestOfN",
}


class Population(Protocol):
    """It may also have `check(seed)`, which raises InputError if the seed's score shows that it
    cannot work; and `blind = True`, which keeps all other attempts, the notes and the supervisor
    from the operator. A built-in one may have `summary(history)`, its figures for `avo status`.
    """

    def select(self, history: History, rng: Random) -> Sequence[Attempt]:
        """The parents of the next step. The workspace starts as the first."""

    def rival(self, history: History, score: Score) -> Attempt | None:
        """Whom a correct candidate must face. On a noisy target, the two are measured in pairs."""

    def admit(self, history: History, score: Score) -> Verdict:
        """Whether a correct candidate becomes a version. A new champion always does."""


def build(part: Part, where: str) -> Population:
    population: Population = part.build(BUILT_IN, Population, where, "population")
    return population if part.kind in BUILT_IN else Guarded(population, part.kind)


def is_blind(population: Population) -> bool:
    return bool(getattr(population, "blind", False))
