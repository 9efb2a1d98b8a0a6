"""`avo_ray.sweep` runs every cell of a plan, side by side and within the cost cap."""

import logging
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from avo_ray import cluster
from avo_ray.api import StrPath, signals_interrupt
from avo_ray.cluster import jobs
from avo_ray.cluster.pool import Pool, cluster_pool, local_pool
from avo_ray.config import run as run_config
from avo_ray.core.errors import AvoError, InputError, WorkerLostError, explained
from avo_ray.core.text import counted, dollars, last_line, listed, one_line
from avo_ray.engine.loop import TICK, Notifier
from avo_ray.report.page.sweep import Summary
from avo_ray.runs import preflight
from avo_ray.store.disk import replace_file
from avo_ray.store.layout import RUNS
from avo_ray.sweeps import plan as sweep_config
from avo_ray.sweeps import summary, tables
from avo_ray.sweeps.cells import CellRunner, CellTask
from avo_ray.sweeps.folder import Provenance, SweepFolder
from avo_ray.sweeps.plan import Cell, Plan
from avo_ray.sweeps.results import Result, with_common_budget
from avo_ray.sweeps.trace import Trace
from avo_ray.target import Target
from avo_ray.worker.attachments import Attachments

TRIES = 3
"""A cell whose actor dies is tried this many times in all."""
WRITE_EVERY = 30.0
_LOG = logging.getLogger("avo_ray")

CellWatcher = Callable[[Result, int, int], None]
"""It is called with a cell that has ended, how many have ended, and how many there are."""


@dataclass(frozen=True)
class Sweep:
    path: Path
    summary: dict[str, Any]
    """It is what summary.json holds."""

    def plot(self, file: StrPath | None = None, kind: str | None = None) -> Path:
        """Draw it as PDF, PNG or SVG, by default to its plot.png. `kind` is curves or scores."""
        from avo_ray.report.plot.sweep import save_sweep_plot  # matplotlib is slow to import

        path = self.path / "plot.png" if file is None else Path(file)
        with explained():
            save_sweep_plot(Summary.model_validate(self.summary), path, kind)
        return path

    def share(self, out: StrPath) -> None:
        """Write the record that `avo export --share` does to a new or empty folder."""
        from avo_ray.sweeps.share import share

        with explained():
            share(self.path, Path(out))


def sweep(
    config: StrPath | Mapping[str, Any],
    *,
    out: StrPath | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    on_cell: CellWatcher | None = None,
    on_notice: Notifier = _LOG.info,
) -> Sweep:
    """Run the cells that `out` does not hold yet, and compare the arms.

    A cell that fails is listed in the summary. Wrong input raises InputError.
    """
    on_cluster = cluster.is_wanted(address)
    with explained(), signals_interrupt(), jobs.upload_explained():
        plan, tasks = prepare(config, overrides or {}, on_cluster)
        folder = SweepFolder(jobs.run_path(Path(out or RUNS / plan.name)).absolute())
        with folder.opened(plan, {task.cell.group: task.target for task in tasks}) as code:
            on_notice(f"Sweeping {counted(len(tasks), 'cell')} in {folder.root}")
            if code.versions[1:]:
                on_notice(f"Several versions of avo-ray have run it: {', '.join(code.versions)}.")
            notices = (
                n for cell in plan.layouts for n in preflight.notices(cell.config, on_cluster)
            )
            for notice in dict.fromkeys([*jobs.upload_notices(), *notices]):
                on_notice(notice)
            environ = None if on_cluster else dict(os.environ)
            runner = partial(CellRunner, folder, plan.settings.equal, environ)
            open_pool = partial(cluster_pool, address) if on_cluster else local_pool
            loop = _Loop(plan, folder, code, on_cell or (lambda *_: None), on_notice)
            loop.write()
            try:
                with open_pool(runner, plan.settings.parallel, len(tasks)) as pool:
                    loop.run(pool, tasks)
            finally:
                facts = loop.write(running=False)
                steps = tables.steps_table(plan, folder.histories(plan))
                replace_file(folder.root / tables.STEPS, steps.encode())
    return Sweep(folder.root, facts)


def prepare(
    config: StrPath | Mapping[str, Any], overrides: Mapping[str, Any], on_cluster: bool
) -> tuple[Plan, list[CellTask]]:
    """Refuse what can be refused before any work."""
    source = config if isinstance(config, Mapping) else run_config.find(config)
    plan, models = sweep_config.load(source, overrides), {}
    for cell in plan.layouts:
        settings, where = cell.config, f"{sweep_config.origin(source)}: {cell.arm}"
        target = Target.of(settings)
        preflight.check(
            settings, target, where, target.seed_files(), preflight.Use(True, on_cluster)
        )
        files = Attachments.of(settings, target, source, overrides) if on_cluster else None
        with_seed = plan.settings.improvement
        models[cell.group, cell.arm] = CellTask(cell, target, files or Attachments(), with_seed)
    return plan, [replace(models[cell.group, cell.arm], cell=cell) for cell in plan.cells]


class _Loop:
    def __init__(
        self,
        plan: Plan,
        folder: SweepFolder,
        code: Provenance,
        on_cell: CellWatcher,
        on_notice: Notifier,
    ) -> None:
        self._plan, self._folder, self._on_cell, self._on_notice = plan, folder, on_cell, on_notice
        self._code = code
        paid = any(cell.most_usd for cell in plan.layouts)
        self._spent = folder.spending() if paid else {}
        self._results = {c.name: folder.stored_result(c, plan.settings.equal) for c in plan.cells}
        self._running: dict[Future[Trace], tuple[int, CellTask]] = {}
        self._losses: Counter[str] = Counter()
        self._faults: list[AvoError] = []
        self._ended, self._written = 0, time.monotonic()
        folder.log.touch()
        self._log_offset = folder.log.stat().st_size

    def run(self, pool: Pool[CellRunner], tasks: list[CellTask]) -> None:
        self._run_tasks(pool, tasks)
        wrong_input = [fault for fault in self._faults if isinstance(fault, InputError)]
        if len(wrong_input) == len(tasks):
            raise wrong_input[0]
        # Only now is the common budget known, and so which winners lack a fresh score.
        unscored = []
        for task, result in zip(tasks, self._current_results(), strict=True):
            final = replace(task, common_budget=result.budget)
            if result.trace and final.unscored(result.trace, self._plan.settings.equal):
                unscored.append(final)
        self._run_tasks(pool, unscored)

    def write(self, running: bool = True) -> dict[str, Any]:
        self._written = time.monotonic()
        for _, task in self._running.values():
            self._recount(task.cell)
        results = self._current_results()
        return summary.write(self._folder.root, self._plan, results, self._code.versions, running)

    def _current_results(self) -> list[Result]:
        return with_common_budget(list(self._results.values()), self._plan.settings.equal)

    def _run_tasks(self, pool: Pool[CellRunner], tasks: list[CellTask]) -> None:
        queue = list(tasks)
        while queue or self._running:
            idle = set(range(len(pool.slots))) - {slot for slot, _ in self._running.values()}
            while queue and idle and self._affordable(queue[0].cell):
                task = queue.pop(0)
                if edited := self._code.edited(task.cell):
                    self._hold_back(task.cell, f"{listed(edited)} changed while the sweep ran")
                    continue
                slot = idle.pop()
                self._running[pool.slots[slot].submit(CellRunner.run, task)] = slot, task
            if queue and not self._running:
                cap = dollars(self._plan.settings.max_usd or 0, 0)
                why = f"it could take the sweep past max_usd ({cap}). Raise that to go on"
                self._hold_back(queue.pop(0).cell, why)
                continue
            for future in wait(self._running, TICK, FIRST_COMPLETED).done:
                queue[:0] = self._finish(pool, future)
            self._relay_notices()
            if time.monotonic() - self._written > WRITE_EVERY:
                self.write()

    def _finish(self, pool: Pool[CellRunner], future: Future[Trace]) -> list[CellTask]:
        """Record a cell's result, or return its task if that is to be tried again."""
        slot, task = self._running.pop(future)
        cell = task.cell
        try:
            found = future.result()
            result = Result(cell, found.progress, found, tally=found.tally)
        except AvoError as error:
            if isinstance(error, WorkerLostError):
                pool.replace(slot)
                self._losses[cell.name] += 1
                if self._losses[cell.name] < TRIES:
                    self._recount(cell)
                    return [task]
            self._faults.append(error)
            result = self._failed(cell, str(error))
        except Exception as error:  # noqa: BLE001 (a user's own class can raise anything)
            _LOG.debug("%s failed", cell.name, exc_info=True)
            result = self._failed(cell, last_line(str(error)))
        self._results[cell.name] = result
        if result.spent:
            self._spent[cell.name] = result.spent
        if task.common_budget is None:
            self._ended += 1
            self._on_cell(result, self._ended, len(self._results))
        return []

    def _recount(self, cell: Cell) -> None:
        """Update what an unfinished cell has spent so far."""
        now = self._folder.stored_result(cell, self._plan.settings.equal)
        if now.spent:
            self._spent[cell.name] = now.spent
            before = self._results[cell.name]
            self._results[cell.name] = replace(before, spent=now.spent, tally=now.tally)

    def _failed(self, cell: Cell, why: str) -> Result:
        why = one_line(why.replace(f"{self._folder.root}/", ""), 1000)
        so_far = self._folder.stored_result(cell, self._plan.settings.equal)
        return replace(so_far, trace=None, failure=why)

    def _may_yet_cost(self, cell: Cell) -> float:
        so_far = self._spent.get(cell.name)
        if so_far is None:
            return cell.most_usd
        ended = cell.config.budget.spent(so_far)
        return 0.0 if ended else max(cell.most_usd - so_far.cost.usd, 0.0)

    def _affordable(self, cell: Cell) -> bool:
        """A cell starts only if it and those running could all spend their budgets."""
        cap = self._plan.settings.max_usd
        if cap is None or not self._may_yet_cost(cell):
            return True
        cells = [cell, *(task.cell for _, task in self._running.values())]
        gone = (progress.cost.usd for progress in self._spent.values())
        return round(math.fsum([*gone, *map(self._may_yet_cost, cells)]), 9) <= cap

    def _hold_back(self, cell: Cell, why: str) -> None:
        self._results[cell.name] = replace(self._results[cell.name], held_back=why)

    def _relay_notices(self) -> None:
        with self._folder.log.open("rb") as log:
            log.seek(self._log_offset)
            for line in log:
                if line.endswith(b"\n"):
                    self._log_offset += len(line)
                    self._on_notice(line.decode(errors="replace").rstrip())
