"""Runs one cell of a sweep, in an actor that is reused for the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from avo_ray.cluster import on_cluster
from avo_ray.cluster.actors import ActorCache
from avo_ray.config.sweep import Axis
from avo_ray.core.records import Attempt
from avo_ray.core.text import one_line
from avo_ray.engine import loop
from avo_ray.engine.executor import on_threads
from avo_ray.report.run import Run
from avo_ray.runs.create import create, require_empty
from avo_ray.runs.resume import take_limits
from avo_ray.session.steps import show_best
from avo_ray.store.files import read_all
from avo_ray.store.lock import writer_lock
from avo_ray.sweeps.folder import SweepFolder
from avo_ray.sweeps.plan import Cell
from avo_ray.sweeps.trace import Trace, finished, trace
from avo_ray.target import Target
from avo_ray.worker import reporting
from avo_ray.worker.attachments import Attachments


@dataclass(frozen=True)
class CellTask:
    cell: Cell
    target: Target
    """It is the user's own, whose private paths stay hidden. The cell gets the sweep's copy."""
    attachments: Attachments
    with_seed: bool = False
    """If it is True, the seed is scored again as well as the winner."""
    common_budget: float | None = None
    """The winner is taken at this point on the axis. By default it is the cell's own limit."""

    def unscored(self, found: Trace, axis: Axis) -> list[Attempt]:
        """Return what lacks a fresh score. A failed score is retried only at the common budget."""
        budgets = (self.common_budget, getattr(self.cell.config.budget, axis), found.reached)
        winner = found.best_at(next(budget for budget in budgets if budget is not None))
        wanted = {each.commit: each for each in (winner, *[found.seed] * self.with_seed)}
        if self.common_budget is None:
            return [each for each in wanted.values() if each.commit not in found.afresh]
        return [each for each in wanted.values() if not found.is_scored(each)]


class CellRunner:
    """Runs cells in this process if it has the user's `environ`, and otherwise on the cluster."""

    def __init__(
        self, sweep: SweepFolder, axis: Axis, environ: Mapping[str, str] | None, slot: int
    ) -> None:
        self._sweep, self._axis, self._environ = sweep, axis, environ
        self._actors = ActorCache(slot)

    def run(self, task: CellTask) -> Trace:
        """Do what is left to do: make the run, spend its budget, and score its winner again."""
        config, folder = task.cell.config, self._sweep.run_of(task.cell)
        if not folder.config.exists():
            files = read_all(self._sweep.target_of(task.cell))
            require_empty(folder)
            with writer_lock(folder.lock):
                create(folder, config, task.target, files, task.attachments)
        run = Run(folder)
        found = finished(run.histories(), config.budget, self._axis)
        if found and not task.unscored(found, self._axis):
            return found
        notify = partial(self._notify, task.cell)
        with writer_lock(folder.lock):
            take_limits(folder, config)
            with (
                on_cluster(folder, run.config, None, notify, self._actors)
                if self._environ is None
                else on_threads(folder, run.config.worker_count, self._environ)
            ) as executor:
                if found is None:
                    loop.drive(executor, run.config, lambda *_: None, notify)
                    found = trace(run.histories(), self._axis)
                for each in task.unscored(found, self._axis):
                    score = partial(reporting.score_again, index=each.island, commit=each.commit)
                    loop.on_worker(executor, each.island, score)
            show_best(folder)
        return trace(run.histories(), self._axis)

    def _notify(self, cell: Cell, text: str) -> None:
        with self._sweep.log.open("a", encoding="utf-8") as log:
            log.write(f"{cell.name}: {one_line(text, 1000)}\n")
