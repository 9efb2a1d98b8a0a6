"""This module decides whether a command begins a run or resumes one, and locks its folder."""

import itertools
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avo_ray.config import run as run_config
from avo_ray.config import user_classes
from avo_ray.config.run import Overrides, Source
from avo_ray.core.errors import InputError
from avo_ray.engine import turns
from avo_ray.runs import preflight, sources
from avo_ray.runs.create import create, require_empty
from avo_ray.runs.inheritance import EarlierRun
from avo_ray.runs.resume import lift_stop, reconfigure
from avo_ray.store import journal
from avo_ray.store.files import remove
from avo_ray.store.layout import RUNS, RunFolder
from avo_ray.store.lock import writer_lock
from avo_ray.target import Target
from avo_ray.worker.attachments import Attachments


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
    """Yield a locked run folder: a new one, or `resume` with its new settings.

    A new folder is removed again if its seed is wrong, so that the mended target can use it.
    `job_runs` is where a Ray job keeps its runs. There, an `out` that holds a run goes on with it.
    """
    if user_classes.importing:
        raise InputError("It begins a run. Put that under `if __name__ == '__main__':`")
    use = preflight.Use(unattended, on_cluster)
    if resume is not None:
        if source is not None or out is not None or start_from is not None:
            raise InputError(
                "--resume takes no config, no --out and no --from. Change settings with --set."
            )
    elif job_runs and out and RunFolder(out).config.exists():
        resume = out
    if resume is not None:
        folder = RunFolder.find(resume).require_complete()
        with writer_lock(folder.lock):
            reconfigure(folder, source, overrides, use)
            lift_stop(folder)
            if unattended:
                sources.keep(folder)
            yield folder
        return
    earlier = None if start_from is None else EarlierRun(start_from)
    if source is None:
        source = earlier.settings("target" not in overrides) if earlier else {}
    config = run_config.load(source, overrides)
    target = Target.of(config)
    roles = turns.roles(config, target)
    if earlier:
        earlier.require_same_base(target)
    inherited = [earlier.inheritance(role, config.peers) for role in roles] if earlier else []
    seed = inherited[0].files if inherited else target.seed_files()
    preflight.check(config, target, run_config.origin(source), seed, use)
    files = target.freeze()
    attached = Attachments.of(config, target, source, overrides) if on_cluster else Attachments()
    existed = out is not None and out.exists()
    folder = RunFolder((out or _new_folder(job_runs or RUNS, target.spec.name)).absolute())
    require_empty(folder)
    with writer_lock(folder.lock):
        create(folder, config, target, files, attached, inherited)
        sources.keep(folder)
        try:
            yield folder
        except InputError as error:
            if journal.read(folder.island().journal).champion:  # with turns, the last
                raise
            has_answers = any(folder.requests.glob("*.txt"))
            for path in list(folder.root.iterdir()) if existed or has_answers else [folder.root]:
                if not (has_answers and path == folder.requests):
                    remove(path)
            if not has_answers:
                raise
            raise InputError(
                f"{error}\nThe model's answers are kept in {folder.requests}, each as ID.txt. "
                f"Delete any that is wrong. A start with `--out {folder.root}` reuses the rest."
            ) from error


def _new_folder(home: Path, target: str) -> Path:
    slug = re.sub(r"[^\w.-]+", "_", target)[:60]
    stem = f"{slug}-{time.strftime('%Y%m%d-%H%M%S')}"
    for count in itertools.count(1):
        path = home / (stem if count == 1 else f"{stem}-{count}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path
