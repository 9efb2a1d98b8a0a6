"""An operator has one method, and gets a workspace for each step."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, Protocol

from avo_ray.config.parts import GatewayPart
from avo_ray.core.meter import Meter
from avo_ray.core.records import Score, Step, Variation
from avo_ray.llm.session import SessionClient
from avo_ray.sandbox import Finished
from avo_ray.store.files import Files


class Operator(Protocol):
    """An operator may also have any of these methods, and the attributes in `operators.Traits`.

    - `check(seed_files)` raises InputError if it cannot vary this program.
    - `check_target(spec, where)` raises InputError if the target lacks something that it needs.
    - `check_machine(environ)` raises InputError if the worker's machine does.
    - `announce(budget)` returns what a user is told at the start, such as that it costs money.
    - `advise(workspace)` returns an answer to the supervisor's brief, which `workspace.brief()`
      gives. It is not called if the attribute `advises` is False.

    An exception costs one step. An AvoError, such as for a bad key, stops the run.
    """

    def vary(self, workspace: "Workspace") -> Variation:
        """Change the files in `workspace.path`, and say what was done."""


class Workspace(Protocol):
    path: Path
    """This folder has the first parent's files. What it holds when `vary` returns is the child."""
    step: Step
    parents: Sequence[Files]
    rng: Random
    """It is seeded by the run and the step, so that an operator that uses it is reproducible."""
    meter: Meter
    environ: Mapping[str, str]
    """Programs run with this: the user's environment, with AVO_* set and avo-eval on PATH."""
    memory: dict[str, Any]
    """It is kept for the operator's next step on this island, as a cache that may be emptied."""
    state: Path
    """Programs may write in this folder, which is kept and lost together with `memory`."""
    gateway: GatewayPart | None
    """It is the run's model for evolved code."""

    def brief(self) -> str:
        """Return the prompt, and add what it speaks of: git history, notes, kb and avo-eval."""

    def evaluate(self, compare: bool = False) -> Score:
        """Score the files as they are now. `compare` adds a duel with the champion."""

    def profile(self) -> str:
        """Return what the target's `profile` command prints for the files as they are now."""

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float | Callable[[], float],
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        on_line: Callable[[str], bool | None] | None = None,
    ) -> Finished:
        """Run a program in `path`, confined. It may write there, in `state` and in `writable`.

        `timeout` is in seconds, or one of the meter's timers. `on_line` gets each line of stdout
        as it comes, and ends the program by returning True.
        """

    def run_evolved(
        self, files: Files, script: str, *, timeout: float, writable: Path, env: Mapping[str, str]
    ) -> Finished:
        """Run a Python script from a copy of `files`, in `path` and with the prompt on stdin.

        It is confined as an evaluation is: no network, no key and none of the user's files.
        """

    def train(self, options: Mapping[str, object]) -> Finished:
        """Run the target's `train` command on the files, which change only if it succeeds.

        It is confined as an evaluation is, and cannot read the target's private paths.
        """

    def seed_files(self) -> Files:
        """Return the files of v0."""

    def session_client(self) -> SessionClient:
        """Return what a gateway of kind `session` sends this step's requests through."""

    def steps_left(self) -> int | None:
        """Return the island's remaining steps, this one included, or None if there is no limit."""

    def log(self, text: str) -> None:
        """Add to the step's transcript in `logs/`, with secrets and paths replaced."""

    def conceal(self, name: str, secret: str) -> None:
        """Keep one more secret out of the run folder, besides those in the environment."""
