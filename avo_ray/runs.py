"""Creating a run folder, changing the settings of one that exists, and fitting out its workers."""

import itertools
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from avo_ray import events, operators
from avo_ray.config import run as run_config
from avo_ray.config import yamlfile
from avo_ray.config.run import Overrides, RunConfig
from avo_ray.config.target import CONTROLS
from avo_ray.errors import InputError
from avo_ray.inheritance import Earlier, Legacy
from avo_ray.island import peers
from avo_ray.island.frozen import frozen_files
from avo_ray.populations import ballots
from avo_ray.preflight import Use, check
from avo_ray.store import journal
from avo_ray.store.disk import replace_file, sync_path
from avo_ray.store.files import PRIVATE, Files, digest, remove, write_files
from avo_ray.store.git import Repo
from avo_ray.store.large import Store
from avo_ray.store.layout import ISLANDS, LOCK, RUNS, SWEEP, IslandFolder, RunFolder
from avo_ray.store.lock import WriterLock
from avo_ray.target import Target
from avo_ray.text import printable
from avo_ray.worker import Kit
from avo_ray.worker.attachments import PARTS, Attachments, portable

Source = Path | Mapping[str, Any]
LIMITS = ("budget", "placement", "sandbox")
"""The settings that say how long and where a run goes on, and not what it does."""


@contextmanager
def opened(
    source: Source | None,
    overrides: Overrides,
    *,
    out: Path | None = None,
    resume: Path | None = None,
    start_from: Path | None = None,
    unattended: bool = False,
    on_cluster: bool = False,
    job_runs: Path | None = None,
) -> Iterator[RunFolder]:
    """A locked run folder that is ready for its islands: a new one, or `resume` with new settings.

    A new one is taken back if its seed turns out wrong, so that the mended target can have it.
    `job_runs` is where a Ray job keeps its runs. There, an `out` that holds a run goes on with it.
    """
    use = Use(unattended, on_cluster)
    if resume is not None:
        if source is not None or out is not None or start_from is not None:
            raise InputError(
                "--resume takes no config, no --out and no --from. Change settings with --set."
            )
    elif job_runs and out and RunFolder(out).config.exists():
        resume = out
    if resume is not None:
        folder = RunFolder.find(resume).whole()
        with WriterLock(folder.lock):
            _reconfigure(folder, source, overrides, use)
            yield folder
        return
    earlier = None if start_from is None else Earlier(RunFolder.find(start_from))
    if source is None:
        source = earlier.settings("target" not in overrides) if earlier else {}
    config = run_config.load(source, overrides)
    target = Target.of(config)
    legacies = [earlier.legacy(r, config.peers) for r in _roles(config, target)] if earlier else []
    seed = legacies[0].files if legacies else target.seed_files()
    check(config, target, run_config.origin(source), seed, use)
    files = target.freeze()
    attached = attachments(config, target, source, overrides) if on_cluster else Attachments()
    existed = out is not None and out.exists()
    folder = RunFolder((out or _new_name(job_runs or RUNS, target.spec.name)).absolute())
    _require_empty(folder)
    with WriterLock(folder.lock):
        _require_empty(folder)
        _create(folder, config, target, files, attached, legacies)
        try:
            yield folder
        except InputError:
            if journal.read(folder.island().journal).champion is None:  # with turns, the last
                for path in list(folder.root.iterdir()) if existed else [folder.root]:
                    remove(path)
            raise


def create(
    folder: RunFolder, config: RunConfig, target: Target, files: Files, attached: Attachments
) -> None:
    """A new run, from settings that have been checked and `files` that `target` was frozen to."""
    _require_empty(folder)
    with WriterLock(folder.lock):
        _create(folder, config, target, files, attached, [])


@contextmanager
def rebudgeted(folder: RunFolder, config: RunConfig) -> Iterator[None]:
    """Lock a run, and give it the LIMITS of `config`."""
    with WriterLock(folder.lock):
        before = run_config.load(folder.config, {})
        after = before.model_copy(update={key: getattr(config, key) for key in LIMITS})
        if after != before:
            _write_config(folder, after)
        yield


def kit(folder: RunFolder) -> Kit:
    target = frozen_files(folder, journal.started(folder.island().journal).target_hash)
    home = folder.sweep() or folder.root
    beside = list(home.parent.iterdir())
    hidden = [home, *(other for other in beside if other != home and os.path.exists(other / SWEEP))]
    spec = Target.load(folder.target).spec
    copies = [other / "target" for other in beside]
    with suppress(FileNotFoundError):
        copies += map(Path, os.fsdecode(folder.origin.read_bytes()).split("\0"))
    hidden += filter(os.path.exists, (copy / path for copy in copies for path in spec.secrets))
    config = run_config.load(folder.config, {})
    parts = map(config.population_of, range(config.islands.count))
    return Kit(
        target,
        config.sandbox,
        tuple(hidden),
        gateway=config.gateway,
        roles=len(spec.roles) or 1,
        peers=bool(config.peers or config.islands.turns),
        ballots=any(map(ballots.is_evolved, parts)),
    )


def attachments(
    config: RunConfig,
    target: Target,
    source: Source | None,
    overrides: Overrides,
    kept: Path | None = None,
) -> Attachments:
    """The user's files that workers on other machines need, but for those that a run has `kept`."""
    base, written = Path(), source
    if isinstance(source, Path):
        base, written = source.parent, yamlfile.read_mapping(source)
    leave = [origin / path for origin in target.origins for path in target.spec.secrets]
    leave = [Path(os.path.abspath(path)) for path in (*leave, *filter(None, [kept]))]
    return Attachments.named_by(config, base, f"{written} {overrides}", leave)


def _new_name(home: Path, target: str) -> Path:
    slug = re.sub(r"[^\w.-]+", "_", target)[:60]
    stem = f"{slug}-{time.strftime('%Y%m%d-%H%M%S')}"
    for count in itertools.count(1):
        path = home / (stem if count == 1 else f"{stem}-{count}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path


def _made_first(folder: RunFolder) -> list[Path]:
    """What a creation that was cut short may have left, besides the lock."""
    home = IslandFolder(folder.root)
    names = (folder.target.name, folder.origin.name, ISLANDS, home.lineage.name, home.journal.name)
    return [folder.root / name for name in (*names, PARTS, folder.store.name)]


def _require_empty(folder: RunFolder) -> None:
    root = folder.root
    root.mkdir(parents=True, exist_ok=True)
    present = {path for path in root.iterdir() if not path.name.endswith(".partial")}
    record = folder.island().journal
    if record.exists() and (folder.config.exists() or journal.read(record).attempts):
        raise InputError(
            f"{root} already holds a run. Go on with `--resume {root}`, or change --out."
        )
    if present and not (root / LOCK in present and present <= {root / LOCK, *_made_first(folder)}):
        raise InputError(f"{root} is not empty. Choose a new or empty folder for --out.")


def _create(
    folder: RunFolder,
    config: RunConfig,
    target: Target,
    files: Files,
    attached: Attachments,
    legacies: Sequence[Legacy],
) -> None:
    """run.yaml comes last: a folder without it is a creation that was cut short."""
    for leftover in _made_first(folder):
        remove(leftover)
    write_files(folder.target, files)
    if target.spec.private or (target.folder / CONTROLS).exists():
        folder.origin.write_bytes(b"\0".join(map(os.fsencode, target.origins)))
    if config.islands.count > 1:
        (folder.root / ISLANDS).mkdir()
    scoring, target_hash = target.spec.score, digest(files)
    for index, role in enumerate(_roles(config, target)):
        home, earlier = folder.island(index), legacies[index] if legacies else None
        if earlier:
            earlier.hand_over(Store(folder.store, target.spec.large))
        members, pack = (earlier.peers, earlier.pack) if earlier else ((), ())
        peers.keep(Repo.create(home.lineage), peers.commits(members), pack)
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
            split="train" if "train" in target.on_island(index).spec.splits else "val",
        )
        notes = journal.encode(events.Noted(text=earlier.notes, replace=False)) if earlier else b""
        replace_file(home.journal, journal.encode(started) + notes)
    for path in folder.root.rglob("*"):
        sync_path(path)
    _write_config(folder, attached.keep(folder, config))


def _roles(config: RunConfig, target: Target) -> list[str]:
    """For each island. They are empty unless the islands take turns."""
    names = [target.on_island(k).role or f"island {k}" for k in range(config.islands.count)]
    return names if config.islands.turns else [""] * len(names)


def _write_config(folder: RunFolder, config: RunConfig) -> None:
    frozen = portable(folder, config).model_copy(
        update={"target": folder.target.name, "target_files": None}
    )
    replace_file(folder.config, frozen.to_yaml().encode(), durable=True)


def _identity(config: RunConfig) -> dict[str, object]:
    """The settings that cannot change within a run."""
    parts = [config.population_of(index) for index in range(config.islands.count)]
    return {
        "target": config.target,
        "target_params": config.target_params,
        "seed": config.seed,
        "peers": config.peers,
        "islands.count": config.islands.count,
        "islands.turns": config.islands.turns,
        "target_files": config.target_files,
        "population": [(part.name, part.options) for part in parts],
    }


def _model(config: RunConfig) -> str | None:
    return operators.model(config.gateway).name if config.gateway else None


def _reconfigure(folder: RunFolder, source: Source | None, overrides: Overrides, use: Use) -> None:
    """`source` is the config of a job that has been submitted again."""
    before = run_config.load(folder.config, {})
    after = run_config.load(folder.config if source is None else source, overrides)
    where = run_config.origin(folder.config if source is None else source)
    target = given = Target.load(folder.target)
    if resubmitted := source is not None or (use.on_cluster and "target" in overrides):
        given = Target.of(after)
        after = after.model_copy(update={"target": before.target, "target_files": None})
    attached = Attachments()
    if use.on_cluster:
        attached = attachments(after, given, source, overrides, folder.root)
    fixed = _identity(before) | {"islands.count": len(folder.islands())}
    changed = [key for key, value in _identity(after).items() if value != fixed[key]]
    if resubmitted:
        changed += edits(target, given, [*attached.places, where])
    history = journal.read(folder.island().journal)
    if history.champion and target.spec.sandbox.model_calls and _model(after) != _model(before):
        changed.append("gateway.model")  # the scores so far are that model's
    for what in changed:
        raise InputError(
            f"{where}: {what} cannot change within a run. Begin a new one from this "
            f"run's best with `--from {folder.root}`."
        )
    head = Repo(folder.island().lineage).files(history.head.commit) if history.champion else None
    check(after, target, where, head or target.seed_files(), use)
    after = attached.keep(folder, after)
    if after != before:
        _write_config(folder, after)


def edits(frozen: Target, given: Target, settings: Sequence[str]) -> list[str]:
    """The target's files that differ now. The config and its scripts may lie among them."""
    now, free = given.freeze(), {os.path.relpath(path, given.folder) for path in settings}
    return [
        f"the target's {path}"
        for path, file in frozen.freeze().items()
        if path not in free and not path.startswith(f"{PRIVATE}/")
        if path not in now or now[path].data != file.data
    ]
