"""Which step comes next: fair shares, turns, migration and the budget. Both modes go by it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from avo_ray.config.parts import OperatorPart
from avo_ray.config.run import RunConfig
from avo_ray.island import Island
from avo_ray.populations.migration import senders
from avo_ray.ranking import totals
from avo_ray.records import FREE, Allowance, Attempt, Cost, Progress, Standing
from avo_ray.stats import derive_seed


@dataclass(frozen=True, slots=True)
class Job:
    island: int
    step: int
    operator: OperatorPart | None = None
    """None where the tree exists already."""


@dataclass
class _Lane:
    """`steps` and `open` count own steps by the answers that we have seen, so never one twice."""

    standing: Standing
    steps: int
    new_step: int
    open: set[int]
    running: set[int] = field(default_factory=set)

    @property
    def load(self) -> int:
        return self.steps + len(self.open & self.running)


class Schedule:
    """All that it holds can be worked out again from the journals."""

    def __init__(self, islands: Sequence[Island], config: RunConfig) -> None:
        self._islands, self._config = islands, config
        self._lanes = [
            _Lane(s, s.steps, s.new_step, {p.step for p in s.pending if p.own})
            for s in [island.standing() for island in islands]
        ]
        elapsed = totals(self.standings).elapsed
        self._zero = time.monotonic() - elapsed
        for island in islands:
            island.advance_clock(elapsed)
        self._grants: dict[Job, tuple[Allowance, Cost]] = {}
        self._migrations: dict[tuple[int, int], int] = {}

    @property
    def standings(self) -> list[Standing]:
        return [lane.standing for lane in self._lanes]

    def progress(self) -> Progress:
        return replace(totals(self.standings), elapsed=time.monotonic() - self._zero)

    def spent(self) -> str | None:
        return self._config.budget.spent(self.progress())

    def refresh(self, index: int) -> None:
        lane = self._lanes[index]
        lane.standing = self._islands[index].standing()
        lane.new_step = max(lane.new_step, lane.standing.new_step)

    def next(self, eligible: Callable[[int], bool] = lambda _: True) -> Job | None:
        """The job of the eligible island that is furthest behind."""
        order = sorted(range(len(self._lanes)), key=lambda index: self._lanes[index].load)
        free = [i for i in order if len(self._lanes[i].running) < self._config.steps_in_flight]
        free = list(filter(eligible, free))
        jobs = (choose(index) for choose in (self._to_judge, self._to_make) for index in free)
        return next(filter(None, jobs), None)

    def begin(self, job: Job) -> Allowance:
        """Steps in flight get separate shares of what is left, so that together they keep to it."""
        lane, left = self._lanes[job.island], self._unclaimed()
        lane.running.add(job.step)
        if job.operator is None:
            return left
        lane.open.add(job.step)
        lane.new_step = max(lane.new_step, job.step + 1)
        ways = max(self._config.worker_count - len(self._grants), 1)
        share = Allowance(left.seconds, left.usd / ways, left.tokens / ways)
        self._grants[job] = share, self._cost_of(job)
        return share

    def end(self, job: Job, attempt: Attempt | None) -> None:
        """Without an attempt, the step stays open and comes round again."""
        lane = self._lanes[job.island]
        lane.running.discard(job.step)
        self._grants.pop(job, None)
        if attempt and job.step in lane.open:
            lane.open.remove(job.step)
            lane.steps += 1
        self.refresh(job.island)

    def _to_judge(self, index: int) -> Job | None:
        """A step whose tree exists. Paid work is judged even after the time or money has gone."""
        lane = self._lanes[index]
        if lane.standing.champion is None or (index == 0 and not lane.standing.has_baselines):
            return None if lane.running else self._seed(index)
        for pending in lane.standing.pending:
            waiting = pending.proposed and pending.step not in lane.running
            if waiting and (not pending.own or self._steps_left()):
                return Job(index, pending.step)
        while (sender := self._awaited(index)) is not None and self.spent() in (None, "steps"):
            after = lane.steps if self._config.islands.wait else None
            if (
                self._lanes[sender].steps < (after or 0)
                or not self._lanes[sender].standing.champion
            ):
                return None
            self._migrations[sender, index] = lane.steps
            self._migrate(sender, index, after)
            if lane.standing.pending:
                return Job(index, lane.standing.pending[0].step)
        return None

    def _seed(self, index: int) -> Job | None:
        """Island 0 scores the seed for all. With turns each scores its own, the last first."""
        if self._config.islands.turns:
            if not all(lane.standing.champion for lane in self._lanes[index + 1 :]):
                return None
            self._pin(index)
        elif index:
            if self._lanes[0].standing.champion is None:
                return None
            self._migrate(0, index, 0)
        return Job(index, 0)

    def _to_make(self, index: int) -> Job | None:
        lane, config = self._lanes[index], self._config
        share, left = config.share_of(index), self._unclaimed()
        if (
            lane.standing.champion is None
            or lane.running - lane.open  # a seed or a migrant, which goes first
            or self._awaited(index) is not None
            or not self._has_the_turn(index)
            or not self._steps_left()
            or self.spent()
            or (share is not None and lane.load >= share)
            or min(left.seconds, left.usd, left.tokens) <= 0
        ):
            return None
        step = min(lane.open - lane.running, default=lane.new_step)
        if (
            step not in lane.open
            and lane.open
            and self._migrates_at(index, lane.steps + len(lane.open))
        ):
            return None  # the steps in flight end first, so that the migration has a fixed place
        if config.islands.turns:
            self._pin(index)
        parts = config.operators_of(index)
        rng = Random(derive_seed(config.seed, index, step, "operator"))
        return Job(index, step, rng.choices(parts, [part.weight for part in parts])[0])

    def _has_the_turn(self, index: int) -> bool:
        """Those before it have ended their turns of this round, and the rest those of the last."""
        if not (turn := self._config.islands.turns):
            return True
        rounds = self._lanes[index].load // turn
        return all(
            lane.standing.champion
            and not lane.running
            and lane.steps >= (rounds + (other < index)) * turn
            for other, lane in enumerate(self._lanes)
            if other != index
        )

    def _pin(self, index: int) -> None:
        others = [island.newest() for k, island in enumerate(self._islands) if k != index]
        self._islands[index].pin(others)

    def _migrates_at(self, index: int, steps: int) -> bool:
        islands = self._config.islands
        return bool(steps and senders(islands, index)) and steps % islands.migrate_every == 0

    def _awaited(self, index: int) -> int | None:
        """The neighbour whose migrant this island takes before its next step."""
        lane = self._lanes[index]
        if lane.open or lane.running or not self._migrates_at(index, lane.steps):
            return None
        neighbours = senders(self._config.islands, index)
        return next((s for s in neighbours if self._migrations.get((s, index)) != lane.steps), None)

    def _migrate(self, sender: int, receiver: int, after: int | None) -> None:
        island = self._islands[receiver]
        island.receive(self._islands[sender].emigrant(after, island.landmarks()))
        self.refresh(receiver)

    def _steps_left(self) -> bool:
        limit = self._config.budget.steps
        return limit is None or sum(lane.load for lane in self._lanes) < limit

    def _unclaimed(self) -> Allowance:
        left = self._config.budget.left(self.progress())
        usd, tokens = left.usd, left.tokens
        for job, (share, before) in self._grants.items():
            now = self._cost_of(job)
            if self._config.budget.usd:
                usd -= max(share.usd - (now.usd - before.usd), 0)
            if self._config.budget.tokens:
                tokens -= max(share.tokens - (now.tokens - before.tokens), 0)
        return Allowance(left.seconds, round(usd, 9), round(tokens, 3))

    def _cost_of(self, job: Job) -> Cost:
        pending = self._lanes[job.island].standing.pending
        return next((step.cost for step in pending if step.step == job.step), FREE)
