"""Running one cell, within an actor that is kept for the next."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from avo_ray import engine, runs, session
from avo_ray.cluster.crew import Seat, cluster_crew
from avo_ray.config.sweep import Axis, Cell
from avo_ray.records import Attempt
from avo_ray.report.run import Run
from avo_ray.store.files import read_all
from avo_ray.sweeps.folder import SweepFolder
from avo_ray.sweeps.trace import Trace, finished, trace
from avo_ray.target import Target
from avo_ray.text import one_line
from avo_ray.threads import thread_crew
from avo_ray.worker.attachments import Attachments


@dataclass(frozen=True)
class Order:
    cell: Cell
    target: Target
    """The user's own, whose private paths stay hidden. The cell gets the sweep's copy."""
    attachments: Attachments
    meet: float | None = None
    """Where on the axis to take its winner. By default, at its own limit."""


class CellRunner:
    """With the user's `environ`, a cell runs within this process. Without, on the cluster."""

    def __init__(
        self, sweep: SweepFolder, axis: Axis, environ: Mapping[str, str] | None, seat: int
    ) -> None:
        self._sweep, self._axis, self._environ, self._seat = sweep, axis, environ, Seat(seat)

    def run(self, order: Order) -> Trace:
        """Do what is left to do: make the run, spend its budget, and score its winner afresh."""
        config, folder = order.cell.config, self._sweep.run_of(order.cell)
        if not folder.config.exists():
            files = read_all(self._sweep.target_of(order.cell))
            runs.create(folder, config, order.target, files, order.attachments)
        run = Run(folder)
        found = finished(run.histories(), config.budget, self._axis)
        if found and self._scored(found, order):
            return found
        notify, on_cluster = partial(self._notify, order.cell), self._environ is None
        with runs.rebudgeted(folder, config):
            crew: AbstractContextManager[engine.Crew] = (
                cluster_crew(folder, run.config, None, notify, self._seat)
                if on_cluster
                else thread_crew(folder, run.config, self._environ)
            )
            with crew as hired:
                if found is None:
                    engine.drive(hired, run.config, lambda *_: None, notify)
                    found = trace(run.histories(), self._axis)
                if not self._scored(found, order):
                    winner = self._winner(found, order)
                    engine.errand(hired, winner.island, "score_afresh", winner.commit)
            session.show_best(folder)
        return trace(run.histories(), self._axis)

    def _winner(self, found: Trace, order: Order) -> Attempt:
        own = getattr(order.cell.config.budget, self._axis)
        return found.best_at(next(x for x in (order.meet, own, found.reached) if x is not None))

    def _scored(self, found: Trace, order: Order) -> bool:
        """A try that failed is repeated only for the winner that counts, where the cells meet."""
        winner = self._winner(found, order)
        return winner.commit in found.afresh if order.meet is None else found.is_scored(winner)

    def _notify(self, cell: Cell, text: str) -> None:
        with self._sweep.log.open("a", encoding="utf-8") as log:
            log.write(f"{cell.name}: {one_line(text, 1000)}\n")
