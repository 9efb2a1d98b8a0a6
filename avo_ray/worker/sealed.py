"""Running a script of the evolving program outside an evaluation, and as tightly confined."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avo_ray.config.grants import Grants
from avo_ray.evalkit import toolchain
from avo_ray.records import Ballot, Selection
from avo_ray.sandbox import Finished, Policy, Sandbox, passed_on
from avo_ray.store.files import Files, empty, write_files
from avo_ray.target.launch import LIBRARY, half_of_memory
from avo_ray.text import Scrubber, last_line, one_line


@dataclass(frozen=True)
class Confinement:
    """It has none of the target's grants, and reads only the evaluator library of its folder."""

    folder: Path
    target: Path
    sandbox: Sandbox
    environ: Mapping[str, str]

    def run(
        self,
        files: Files,
        script: str,
        *,
        stdin: str,
        timeout: float | Callable[[], float],
        env: Mapping[str, str],
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
    ) -> Finished:
        """From a copy of `files`, so that it may edit the originals. It starts in `write[0]`."""
        program, library = self.folder / "program", self.target / LIBRARY
        empty(self.folder)
        write_files(program, files)
        search = filter(None, (str(library), self.environ.get("PYTHONPATH")))
        return self.sandbox.run(
            [sys.executable, "-B", "-u", str(program / script)],
            cwd=write[0] if write else program,
            env={
                **toolchain.find(self.environ).env,
                **passed_on(self.environ, ()),
                **dict.fromkeys(("HOME", "TMPDIR"), str(self.folder)),
                "PYTHONPATH": os.pathsep.join(search),
                "PYTHONHASHSEED": "0",
                "PYTHONUTF8": "1",
                **env,
            },
            timeout=timeout,
            policy=Policy(
                write=(self.folder, *write),
                read=(library, *read),
                environ=self.environ,
                memory=half_of_memory(),
                processes=Grants().processes,
            ),
            stdin=stdin,
            keep_tail=True,
        )


def run_selector(
    ballot: Ballot, files: Files, confinement: Confinement, scrub: Scrubber
) -> Selection:
    done = confinement.run(
        files, ballot.script, stdin=ballot.question, timeout=ballot.timeout, env={}
    )

    if done.problem:
        why = f"{ballot.script} {done.problem}. {one_line(last_line(scrub(done.stderr)))}"
        return Selection(ballot.commit, fallback=why.strip())
    return Selection(ballot.commit, one_line(last_line(scrub(done.stdout))))
