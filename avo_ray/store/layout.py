"""Names the paths in a run folder, and finds run folders."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from avo_ray.config import run as run_config
from avo_ray.core.errors import InputError, suggestion
from avo_ray.store.journal import started, started_at

RUNS = Path("runs")
CONFIG = "run.yaml"
JOURNAL = "trajectory.jsonl"
ISLANDS = "islands"
AGENTS = "agents"
LOCK = ".avo.lock"
SWEEP = "sweep.json"
CELLS = "cells"


def _child(name: str) -> cached_property[Path]:
    return cached_property(lambda folder: folder.root / name)


@dataclass(frozen=True)
class IslandFolder:
    root: Path

    journal = _child(JOURNAL)
    lineage = _child("lineage.git")
    bundle = _child("lineage.bundle")
    """It holds the lineage in a record that was exported for sharing."""
    notes = _child("NOTES.md")
    rejected = _child("rejected")
    logs = _child("logs")
    inbox = _child("inbox")
    lock = _child(".island.lock")

    def parked_clone(self, agent: str) -> Path:
        """Return where this island's `.git` waits while an agent's workspace is on another."""
        return self.root / AGENTS / f".{agent}.git" if agent else self.root / "work.git"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    config = _child(CONFIG)
    target = _child("target")
    kb = _child("kb")
    work = _child("work")
    agents = _child(AGENTS)
    """It has a workspace for each agent that has a name."""
    store = _child("store")
    """It holds the large files of all islands, by hash."""
    requests = _child("requests")
    """It holds what was asked of a gateway of kind `session`, and the answers."""
    sources = _child("sources")
    """It has copies of the user's own operator and population, for the record."""
    eval_script = _child("avo-eval")
    plot = _child("plot.png")
    lock = _child(LOCK)
    queue = _child(".queue.lock")
    """A session's commands wait here for each other, before they take `lock`."""
    origin = _child(".target-origin")
    """It names the folders that the target was copied from, whose private paths stay hidden."""
    repository = _child(".repository")
    """It names the user's own checkout, if the seed is a commit of theirs."""

    @classmethod
    def find(cls, path: Path | None) -> Self:
        """Find the run at `path`, or else the one we are in, or else the newest under runs/."""
        if path is not None:
            if os.path.isfile(path / SWEEP):
                raise InputError(
                    f"{path} is a sweep. Name one of the runs under its cells/, or see all of them "
                    f"with `avo report --run {path}`."
                )
            if not _is_run(path):
                beside = [str(other) for other in path.parent.glob("*") if _is_run(other)]
                cure = suggestion(str(path), beside[-20:]) if beside else "Check the path."
                raise InputError(f"{path} is not a run folder: it has no {CONFIG}. {cure}")
            return cls(path.absolute())
        here = Path.cwd()
        if around := next(filter(_is_run, (here, *here.parents)), None):
            return cls(around)
        if runs := list(filter(_is_run, RUNS.glob("*"))):
            found = (cls(run.absolute()) for run in runs)
            return max(found, key=lambda run: started_at(run.island().journal))
        raise InputError(
            f"There is no run under {RUNS}/. Name one with --run DIR, or begin one with "
            "`avo start` or `avo run`."
        )

    def require_complete(self) -> Self:
        """Return self, or raise if it is a shared record, which can be read but not continued."""
        for part in (self.target, self.island().lineage):
            if not part.is_dir():
                raise InputError(f"{self.root} has no {part.name}/. Use the original run folder.")
        return self

    def workspace(self, agent: str) -> Path:
        return self.agents / agent if agent else self.work

    def workspace_lock(self, agent: str) -> Path:
        return self.agents / f".{agent}.lock" if agent else self.root / ".work.lock"

    def sweep(self) -> Path | None:
        """Return the folder of the sweep that this run is a cell of, if any."""
        return next((path for path in self.root.parents[3:4] if (path / SWEEP).exists()), None)

    def island(self, index: int = 0) -> IslandFolder:
        """Return an island's folder. With only one island, that is the run's own folder."""
        several = (self.root / ISLANDS).is_dir() and not (self.root / JOURNAL).exists()
        return IslandFolder(self.root / ISLANDS / str(index) if several else self.root)

    def islands(self) -> list[IslandFolder]:
        """Return as many islands' folders as the config has islands."""
        if (first := self.island()).root == self.root:
            return [first]
        count = run_config.load(self.config, {}).islands.count
        *homes, extra = (self.island(index) for index in range(count + 1))
        for home in homes:
            if not home.journal.exists():
                raise InputError(
                    f"{self.config}: islands.count is {count}, but {home.journal} is missing. "
                    "Restore it, or set the count back, as it cannot change within a run."
                )
        if started_at(extra.journal) and started(extra.journal).island == count:
            raise InputError(
                f"{self.config}: islands.count cannot change within a run, and there are more than "
                f"{count}. Set it back."
            )
        return homes


def workspace_name(agent: str) -> str:
    """Return what messages call an agent's workspace."""
    return f"{AGENTS}/{agent}/" if agent else "work/"


def _is_run(path: Path) -> bool:
    return os.path.isfile(path / CONFIG) and os.path.isfile(RunFolder(path).island().journal)
