"""Reads and steers a run through its folder, even while the run goes on."""

import os
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avo_ray import populations
from avo_ray.config import run as run_config
from avo_ray.core import gain
from avo_ray.core.errors import InputError, explained
from avo_ray.core.history import History
from avo_ray.core.progress import progress_of
from avo_ray.core.records import Attempt, Score
from avo_ray.prompts import supervisor
from avo_ray.report.schema import IslandStatus, Row, Status
from avo_ray.store import damage, journal, lock
from avo_ray.store.layout import RunFolder
from avo_ray.store.model_queue import ModelQueue


def open_run(path: str | os.PathLike[str] | None = None) -> "Run":
    """Open the run at `path`, or the newest under runs/. It may still be going on."""
    return Run(RunFolder.find(None if path is None else Path(path)))


class Run:
    """Gives access to a run. Every call reads the folder again."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.path = folder.root

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def config(self) -> run_config.RunConfig:
        return run_config.load(self.folder.config, {})

    def history(self, island: int = 0) -> History:
        if not 0 <= island < len(homes := self.folder.islands()):
            raise InputError(f"island {island}: choose from 0 to {len(homes) - 1}.")
        return journal.read_with_inbox(homes[island].journal, homes[island].inbox)

    def histories(self) -> list[History]:
        return [journal.read_with_inbox(h.journal, h.inbox) for h in self.folder.islands()]

    @property
    def best(self) -> Attempt | None:
        """Return the champion of all islands."""
        return progress_of(self.histories()).champion

    def status(self) -> Status:
        """Return what `avo status --json` prints."""
        histories, config = self.histories(), self.config
        progress = progress_of(histories)
        champion, cost, baselines = progress.champion, progress.cost, histories[0].baselines
        leader = histories[champion.island if champion else 0]
        stopped = leader.stopped if all(history.stopped for history in histories) else None
        running = lock.holder(self.folder.lock) is not None
        waits = [h.wait for h in histories if running and h.wait and h.wait.until > time.time()]
        islands = [_island_status(history, config) for history in histories]
        gained = champion and gain.over_seed(leader, champion)
        steps = (step for history in histories for step in history.in_flight.values())
        measuring = [{"step": s.asked.step, "runs": len(s.samples)} for s in steps if s.samples]
        tested = leader.tested if champion and champion.commit in leader.tested else {}
        damages = (damage.describe(self.folder, history) for history in histories)
        return {
            "run": str(self.path),
            "target": leader.started.target,
            "engine": leader.started.engine,
            "direction": leader.started.direction,
            "running": running,
            "paused": histories[0].steering == "pause",
            "stopping": histories[0].steering == "stop" and not stopped,
            "injections_waiting": sum(len(history.injections) for history in histories),
            "requests_waiting": len(ModelQueue(self.folder.requests).waiting()),
            "disqualified": [
                {"version": event.name, "commit": event.commit, "reason": event.reason}
                for event in histories[0].disqualifications.given
            ],
            "agents": _agents(histories),
            "waiting": {"reason": waits[0].reason, "until": waits[0].until} if waits else None,
            "stop_reason": stopped.reason if stopped else None,
            "stop_detail": stopped.detail if stopped else None,
            "damage": next(filter(None, damages), None),
            "steps": progress.steps,
            "versions": sum(island["versions"] for island in islands),
            "outcomes": dict(sum((history.outcomes() for history in histories), Counter[str]())),
            "steps_since_best": leader.stall,
            "supervisor_recommended": any(island["stall"] for island in islands),
            "best": row(champion) if champion else None,
            "head": row(leader.head) if champion else None,
            "seed": row(leader.versions[0]) if champion else None,
            "noisy": leader.started.noisy,
            "gain": asdict(gained) if gained else None,
            "measuring": measuring[0] if measuring else None,
            "seed_met_other_peers": bool(champion) and _met_other_peers(leader),
            "test": {
                "best": _figures(tested.get(champion.commit)),
                "seed": _figures(tested.get(leader.versions[0].commit)),
            }
            if champion and tested
            else None,
            "baselines": {n: s.primary for n, s in baselines.scores.items()} if baselines else {},
            "baselines_error": baselines.error if baselines else None,
            "population": islands[leader.started.island]["population"],
            "islands": islands,
            "budget": config.budget.model_dump(),
            "elapsed": progress.elapsed,
            "evaluations": cost.evaluations,
            "tokens": cost.tokens,
            "model_calls": cost.model_calls if config.gateway or cost.model_calls else None,
            "usd": None if cost.unpriced else cost.usd,
            "usd_known": cost.usd,
        }

    def lineage(self, all: bool = False) -> list[Row]:
        """Return a row for each version, or for every attempt, island by island."""
        return [row(a) for h in self.histories() for a in h.attempts if all or a.version]

    def plot(self, file: str | os.PathLike[str] | None = None, kind: str | None = None) -> Path:
        """Draw a picture as PDF, PNG or SVG, by default to plot.png in the run folder.

        `kind` is trajectory, tree, islands, grid, pareto, splits or rounds.
        """
        from avo_ray.report.plot import save_plot  # matplotlib is slow to import

        path = self.folder.plot if file is None else Path(file)
        with explained():
            save_plot(self.histories(), self.config, path, kind)
        return path

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        share: bool = False,
        island: int | None = None,
        version: str | None = None,
    ) -> Attempt:
        """Write the champion's files to `out`, or with `share`, the record of the whole run.

        `island` picks that island's champion instead, and `version` one of its versions.
        """
        from avo_ray.report.export import export

        with explained():
            return export(self.folder.require_complete(), Path(out), share, island, version)

    def pause(self) -> None:
        """Let the steps in flight end, and begin no other until `resume`."""
        from avo_ray.session import steering

        with explained():
            steering.steer(self.folder, "pause")

    def resume(self) -> None:
        """Undo `pause` or `stop`. It starts no process: `avo_ray.run(resume=...)` does that."""
        from avo_ray.session import steering

        with explained():
            steering.steer(self.folder, "resume")

    def stop(self) -> None:
        """Have the run end once the steps in flight have. This does not wait for that."""
        from avo_ray.session import steering

        with explained():
            steering.steer(self.folder, "stop")

    def set_budget(self, **limits: float | str | None) -> run_config.Budget:
        """Change the budget's `steps`, `time`, `usd`, `tokens` or `evaluations`. None lifts one."""
        from avo_ray.session import steering

        with explained():
            return steering.set_budget(self.folder, limits)

    def inject(
        self, source: str | os.PathLike[str], message: str = "", *, island: int | None = None
    ) -> Attempt | None:
        """Have a folder or a commit judged. Return the verdict, or None if the run is going on."""
        from avo_ray.session import steering

        with explained():
            return steering.inject(self.folder, os.fspath(source), message, island).attempt

    def disqualify(self, version: str, why: str, *, island: int | None = None) -> list[Attempt]:
        """Rule out a version and its descendants, and return the versions that this takes away."""
        from avo_ray.session import steering

        with explained():
            return steering.disqualify(self.folder, version, why, island)


class FinishedRun(Run):
    """`avo_ray.run` returns this. Its seed has been scored, so it has a champion."""

    @property
    def best(self) -> Attempt:
        champion = super().best
        assert champion is not None
        return champion


def _island_status(history: History, config: run_config.RunConfig) -> IslandStatus:
    index = history.started.island
    part, blind = config.population_of(index), False
    summary: dict[str, float] = {}
    if part.kind in populations.BUILT_IN and history.champion:  # a reader runs no user's code
        population = populations.build(part, "run.yaml")
        summary = population.summary(history) if hasattr(population, "summary") else {}
        blind = populations.is_blind(population)
    stall = None if blind else supervisor.diagnose(history, config.supervisor)
    return {
        "island": index,
        "steps": history.steps,
        "versions": len(history.versions),
        "best": row(history.champion) if history.champion else None,
        "hardware": history.hardware or None,
        "role": history.started.role or None,
        "warnings": [*(w for a in history.attempts[-1:] for w in a.warnings), *history.warnings],
        "population": {"kind": part.name, **summary},
        "stall": stall.reason if stall else None,
        "interventions": len(history.advice),
    }


def _agents(histories: list[History]) -> list[dict[str, Any]]:
    made = [attempt for history in histories for attempt in history.attempts]
    names = sorted({name for history in histories for name in history.checkouts if name})
    return [
        {
            "name": name,
            "steps": sum(a.agent == name for a in made),
            "new_bests": sum(a.agent == name and a.new_best for a in made),
        }
        for name in names
    ]


def _met_other_peers(history: History) -> bool:
    """Return whether the seed and the champion had different peers, and so cannot be compared."""
    met = {a.score.peers for a in (history.versions[0], history.champion) if a and a.score}
    return bool(history.started.role) and len(met) > 1


def _figures(score: Score | None) -> dict[str, Any] | None:
    if score is None:
        return None
    keys = ("primary", "metrics", "error", "notes", "model_calls")
    return {key: getattr(score, key) for key in keys}


def _change(attempt: Attempt) -> dict[str, Any] | None:
    """Return how the score differed from the rival's, if the two were measured in pairs."""
    found = gain.over_rival(attempt)
    if found is None or found.pairs < 2 or attempt.score is None:
        return None
    return asdict(found) | {"stop": attempt.score.duels[-1].stop}


def row(attempt: Attempt) -> Row:
    return {
        "island": attempt.island,
        "step": attempt.step,
        "outcome": attempt.outcome,
        "new_best": attempt.new_best,
        "version": attempt.version,
        "migrant": attempt.migrant,
        "origin": attempt.origin,
        "commit": attempt.commit,
        "parents": list(attempt.parents),
        "primary": attempt.primary,
        "metrics": attempt.metrics,
        "stage": attempt.score.stage if attempt.score else None,
        "train": attempt.score.train if attempt.score else None,
        "summary": attempt.summary,
        "reason": attempt.reason,
        "warnings": list(attempt.warnings),
        "operator": attempt.operator,
        "node": attempt.place.node,
        "model_calls": attempt.score.model_calls if attempt.score else 0,
        "change": _change(attempt),
        "recheck": attempt.recheck,
        "selection": asdict(attempt.selection) if attempt.selection else None,
        "agent": attempt.agent or None,
        "injected": attempt.injected,
        "disqualified": attempt.disqualified,
    }
