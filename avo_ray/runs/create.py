"""This module writes a new run: the frozen target, each island's journal, and last the config."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from avo_ray.config.run import RunConfig
from avo_ray.config.target import CONTROLS
from avo_ray.core import VERSION, events
from avo_ray.core.errors import InputError
from avo_ray.core.text import printable
from avo_ray.engine import turns
from avo_ray.island import artifacts, peers
from avo_ray.runs.inheritance import Inheritance
from avo_ray.store import journal
from avo_ray.store.disk import replace_file, sync_path
from avo_ray.store.files import Files, digest, remove, write_files
from avo_ray.store.git import Repo
from avo_ray.store.large import LargeFiles
from avo_ray.store.layout import ISLANDS, LOCK, IslandFolder, RunFolder
from avo_ray.target import Target
from avo_ray.worker.attachments import PARTS, Attachments, portable

_FOR_REPOSITORY = (".repository", ".gitignore", "conftest.py")


def _made_first(folder: RunFolder) -> list[Path]:
    """Return what a creation that was cut short may have left, besides the lock."""
    home = IslandFolder(folder.root)
    names = (folder.target.name, folder.origin.name, ISLANDS, home.lineage.name, home.journal.name)
    return [folder.root / name for name in (*names, PARTS, folder.store.name, *_FOR_REPOSITORY)]


def require_empty(folder: RunFolder) -> None:
    """Raise InputError unless the folder is new, or holds only a creation that was cut short."""
    root = folder.root
    root.mkdir(parents=True, exist_ok=True)
    present = {path for path in root.iterdir() if not path.name.endswith(".partial")}
    present -= {folder.requests} if (folder.requests / "waiting").is_dir() else set()
    record = folder.island().journal
    if record.exists() and (folder.config.exists() or journal.read(record).attempts):
        raise InputError(
            f"{root} already holds a run. Go on with `--resume {root}`, or change --out."
        )
    if present and not (root / LOCK in present and present <= {root / LOCK, *_made_first(folder)}):
        raise InputError(f"{root} is not empty. Choose a new or empty folder for --out.")


def create(
    folder: RunFolder,
    config: RunConfig,
    target: Target,
    files: Files,
    attached: Attachments,
    inherited: Sequence[Inheritance] = (),
) -> None:
    """Write a run whose target was frozen to `files`. The caller holds the folder's lock."""
    require_empty(folder)
    for leftover in _made_first(folder):
        remove(leftover)
    write_files(folder.target, files)
    if target.spec.private or (target.folder / CONTROLS).exists():
        folder.origin.write_bytes(b"\0".join(map(os.fsencode, target.origins)))
    if target.root:
        _tie_to_repository(folder, target)
    if config.islands.count > 1:
        (folder.root / ISLANDS).mkdir()
    scoring, target_hash = target.spec.score, digest(files)
    for index, role in enumerate(turns.roles(config, target)):
        home, earlier = folder.island(index), inherited[index] if inherited else None
        if earlier:
            earlier.copy_large_files(LargeFiles(folder.store, target.spec.large))
        members, pack = (earlier.peers, earlier.pack) if earlier else ((), ())
        artifacts.keep(Repo.create(home.lineage), peers.commits(members), pack)
        started = events.Started(
            at=round(time.time(), 3),
            island=index,
            target=printable(target.spec.name),
            target_hash=target_hash,
            direction=scoring.direction,
            noisy=scoring.noisy,
            timed=scoring.is_timed,
            max_regression=scoring.max_regression,
            inherited=earlier.commit if earlier else None,
            peers=members,
            role=role,
            engine=VERSION,
            confirms=target.spec.confirm is not None,
            base_commit=target.git_seed.commit if target.git_seed else None,
            split="train" if "train" in target.on_island(index).spec.splits else "val",
        )
        first: list[events.Event] = [started]
        first += [events.Noted(text=earlier.notes, replace=False)] if earlier else []
        if earlier and earlier.warning and (role or index == 0):
            first.append(events.Warned(text=earlier.warning))
        replace_file(home.journal, b"".join(map(journal.encode, first)))
    for path in folder.root.rglob("*"):
        sync_path(path)
    write_config(folder, attached.keep(folder, config))  # without this, the folder is no run yet


def _tie_to_repository(folder: RunFolder, target: Target) -> None:
    """Note where the user's checkout is, and keep the run out of its `git status` and tests."""
    folder.repository.write_bytes(os.fsencode(target.root or ""))
    (folder.root / ".gitignore").write_text("*\n")
    if target.spec.repository and target.spec.repository.python_path:
        (folder.root / "conftest.py").write_text('collect_ignore = ["work", "agents", "target"]\n')


def write_config(folder: RunFolder, config: RunConfig) -> None:
    frozen = portable(folder, config).model_copy(
        update={"target": folder.target.name, "target_files": None}
    )
    replace_file(folder.config, frozen.to_yaml().encode(), durable=True)
