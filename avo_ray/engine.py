"""The unattended loop: dispatch, faults and stopping. It holds nothing that the journals lack."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any, Protocol

from avo_ray.config.run import RunConfig
from avo_ray.errors import AvoError, PostponedError, StaleStepError, WorkerLostError
from avo_ray.events import Spent
from avo_ray.island import Island
from avo_ray.records import Attempt, Progress, Wait
from avo_ray.schedule import Job, Schedule
from avo_ray.text import duration, one_line

MAX_ERRORS = 5
"""An island's steps in a row that may end in `error`, or workers that one step may lose."""
FIRST_PAUSE = 0.5
TICK = 1.0
HEARTBEAT = 60.0
"""A long step journals its time this often, so that a kill loses little of the time budget."""

Watcher = Callable[[Attempt, Progress], None]
Notifier = Callable[[str], None]


class Hand(Protocol):
    """A worker, wherever it runs."""

    hardware: str
    """Its kind. Where this is empty, it is offered every island's steps."""

    def start(self, method: str, *args: Any) -> Future[Any]: ...


class Crew(Protocol):
    islands: Sequence[Island]

    def hands(self) -> Sequence[Hand]:
        """The workers that are ready now, busy or not."""

    def tend(self, busy: Collection[Hand]) -> None:
        """Hire and move workers as machines come and go. The busy ones stay."""

    def await_hand(self, hardware: str) -> None:
        """The run is held up for want of such a worker. Raises if none is to be expected."""

    def replace(self, hand: Hand) -> None:
        """This one is lost."""

    def dismiss(self) -> None:
        """End the workers now, with whatever they are running."""


def drive(crew: Crew, config: RunConfig, on_step: Watcher, on_notice: Notifier) -> None:
    """Take steps until the budget is spent. Any other stop is journaled, then raised."""
    try:
        reason = _Loop(crew, config, on_step, on_notice).run()
    except (KeyboardInterrupt, AvoError) as error:
        crew.dismiss()
        for island in crew.islands:
            with suppress(AvoError):  # the island may be gone too, or the disk full
                interrupted = isinstance(error, KeyboardInterrupt)
                island.stop("interrupted" if interrupted else "error", str(error))
        raise
    for island in crew.islands:
        island.stop(reason)


def errand(crew: Crew, island: int, method: str, *args: Any) -> Any:
    """Have a worker that fits the island do what is no step. None may be busy."""
    hardware, losses = crew.islands[island].standing().hardware, 0
    while True:
        crew.tend(())
        hand = next((hand for hand in crew.hands() if hand.hardware in ("", hardware)), None)
        if hand is None:
            crew.await_hand(hardware)
            time.sleep(TICK)
            continue
        try:
            return hand.start(method, island, *args).result()
        except WorkerLostError:
            crew.replace(hand)
            if (losses := losses + 1) >= MAX_ERRORS:
                raise


class _Loop:
    def __init__(
        self, crew: Crew, config: RunConfig, on_step: Watcher, on_notice: Notifier
    ) -> None:
        self._crew, self._on_step, self._on_notice = crew, on_step, on_notice
        self._schedule = Schedule(crew.islands, config)
        self._workers = config.worker_count
        self._seeded = {s.role for s in self._schedule.standings if s.champion}
        self._running: dict[Future[Attempt], tuple[Job, Hand]] = {}
        self._last_hand: dict[int, Hand] = {}
        self._errors: Counter[int] = Counter()
        self._broken: set[tuple[int, str]] = set()
        self._losses: Counter[tuple[int, int]] = Counter()
        self._paused_until: dict[int, float] = {}
        self._waits: dict[int, Wait | None] = dict(
            enumerate(s.wait for s in self._schedule.standings)
        )
        self._looked = self._beat = time.monotonic()

    def run(self) -> str:
        while True:
            self._crew.tend(self._busy())
            while job := self._schedule.next(self._can_start):
                self._start(job)
            if not self._running and not self._schedule.next() and (why := self._schedule.spent()):
                self._test()
                return why
            now = time.monotonic()
            patience = min([TICK, *(at - now for at in self._paused_until.values() if at > now)])
            if not self._running:
                if stranded := self._schedule.next(lambda island: not self._fit(island)):
                    self._crew.await_hand(self._schedule.standings[stranded.island].hardware)
                time.sleep(patience)
            for future in wait(self._running, patience, FIRST_COMPLETED).done:
                self._finish(future)
            self._look_around()

    def _can_start(self, island: int) -> bool:
        rested = time.monotonic() >= self._paused_until.get(island, 0)
        return rested and len(self._running) < self._workers and bool(self._idle(island))

    def _busy(self) -> list[Hand]:
        return [hand for _, hand in self._running.values()]

    def _idle(self, island: int) -> list[Hand]:
        busy = self._busy()
        return [hand for hand in self._fit(island) if hand not in busy]

    def _fit(self, island: int) -> list[Hand]:
        kind = self._schedule.standings[island].hardware or self._roomiest()
        return [hand for hand in self._crew.hands() if hand.hardware in ("", kind)]

    def _roomiest(self) -> str:
        """The kind of hardware for an island that has none yet: they spread by its workers."""
        workers = Counter(hand.hardware for hand in self._crew.hands())
        if len(workers) < 2:
            return next(iter(workers), "")
        kinds = [standing.hardware for standing in self._schedule.standings]
        for job, hand in self._running.values():
            kinds[job.island] = hand.hardware
        return min(workers, key=lambda k: (kinds.count(k) / workers[k], -workers[k], k))

    def _start(self, job: Job) -> None:
        """An island keeps its worker where it can, as that holds the agent's conversation."""
        last, taken = self._last_hand.get(job.island), self._last_hand.values()
        hand = min(self._idle(job.island), key=lambda hand: (hand is not last, hand in taken))
        self._last_hand[job.island] = hand
        allowance = self._schedule.begin(job)
        future = hand.start("run_step", job.island, job.step, job.operator, allowance)
        self._running[future] = job, hand

    def _finish(self, future: Future[Attempt]) -> None:
        job, hand = self._running.pop(future)
        try:
            attempt = future.result()
        except PostponedError:
            self._schedule.end(job, None)
            return
        except (WorkerLostError, StaleStepError):  # these cost only the attempt
            if self._lose(hand, job.island, job.step):
                raise
            self._schedule.end(job, None)
            return
        self._schedule.end(job, attempt)
        del self._losses[job.island, job.step]
        role = self._schedule.standings[job.island].role
        if attempt.step or role not in self._seeded:
            self._seeded.add(role)
            self._on_step(attempt, self._schedule.progress())
        for warning in attempt.warnings:
            self._on_notice(f"Warning: {warning}")
        if attempt.outcome != "error":
            self._errors[job.island] = 0
            return
        maker = job.island, attempt.parents[0] if attempt.parents else ""
        if job.operator and job.operator.kind == "self" and not attempt.score:
            if maker not in self._broken:  # the fault is that parent's, and the next may be sound
                self._errors[job.island] = 0
            self._broken.add(maker)
        self._errors[job.island] += 1
        if self._back_off(job.island, self._errors[job.island]):
            raise AvoError(
                f"{MAX_ERRORS} steps in a row ended in an error, the last with: "
                f"{one_line(attempt.reason, 600)}\nMend the cause, then use `avo run --resume`."
            )

    def _lose(self, hand: Hand, island: int, step: int) -> bool:
        """Losses count by step, as a node takes all its workers with it at once."""
        self._crew.replace(hand)
        self._losses[island, step] += 1
        return self._back_off(island, self._losses[island, step])

    def _back_off(self, island: int, faults: int) -> bool:
        """Returns whether that many faults are too many."""
        self._paused_until[island] = time.monotonic() + FIRST_PAUSE * 2 ** (faults - 1)
        return faults >= MAX_ERRORS

    def _look_around(self) -> None:
        """Tell the user of outages, and keep the clock in the journal."""
        now = time.monotonic()
        if now - self._looked < TICK:
            return
        self._looked = now
        for island in {job.island for job, _ in self._running.values()}:
            self._schedule.refresh(island)
            latest = self._schedule.standings[island].wait
            if latest and latest != self._waits[island]:
                left = duration(max(round(latest.until - time.time()), 0))
                self._on_notice(f"Waiting {left}, with no step spent: {latest.reason}")
            self._waits[island] = latest
        if now - self._beat >= HEARTBEAT:
            self._beat = now
            self._crew.islands[0].record(Spent())

    def _test(self) -> None:
        champion = self._schedule.progress().champion
        if champion and self._crew.islands[champion.island].untested():
            errand(self._crew, champion.island, "test")
