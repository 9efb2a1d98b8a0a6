"""The workspace of an unattended step, and what a worker keeps for an island between steps."""

import itertools
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avo_ray import events
from avo_ray.island.peers import PEERS
from avo_ray.meter import Meter
from avo_ray.records import Allowance, Cost, Peer, Score, Step, Wait
from avo_ray.sandbox import Finished, Policy, Sandbox, ways_out
from avo_ray.stats import derive_seed
from avo_ray.store.files import PRIVATE, Files, empty, remove, snapshot, write_files
from avo_ray.store.git import attach_clone
from avo_ray.store.large import Store
from avo_ray.text import Scrubber, one_line
from avo_ray.worker.bench import Bench
from avo_ray.worker.candidate import candidate_files
from avo_ray.worker.context import Context
from avo_ray.worker.desk import Desk
from avo_ray.worker.kit import Kit
from avo_ray.worker.mirror import Mirror
from avo_ray.worker.sealed import Confinement

if TYPE_CHECKING:
    from avo_ray.island import Island

# As set within a git hook, these would turn an agent's git on another repository.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# With these, it could have Ray run anything outside the sandbox.
_RAYS = ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH")
# avo-eval and the agents' hosts. In a Ray job they may lie in Ray's folder, which is hidden.
_OUR_SCRIPTS = (Path(__file__).parent, Path(__file__).parent.with_name("operators").resolve())
_SOCKET = "eval.sock"
_STEP_VARIABLES = ("AVO_STEP", "AVO_ISLAND", "AVO_SEED", "AVO_NOTES", "PATH")


class Station:
    """A worker's folder for one island. Its paths are fixed, as clients key sessions by them."""

    def __init__(
        self,
        island: "Island",
        folder: Path,
        sandbox: Sandbox,
        bench: Bench,
        environ: Mapping[str, str],
        kit: Kit,
        read: Callable[[str], Files],
        store: Store,
    ) -> None:
        self.kit, self._read, self.store = kit, read, store
        self.island, self.folder, self.sandbox, self.bench = island, folder, sandbox, bench
        self.environ = {k: v for k, v in environ.items() if k not in (*_ELSEWHERE, *_RAYS)}
        self.hidden, self.shown = (*kit.hidden, *ways_out(environ)), kit.shown
        self.work = folder / "work"
        self.scrub = Scrubber({self.work: ".", sandbox.scratch: "<scratch>"}, environ)
        self._memories: dict[str, tuple[dict[str, Any], Path]] = {}

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.folder / "mirror.git")

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement(
            self.folder / "cell", self.bench.target.folder, self.sandbox, self.environ
        )

    def context(
        self, step: int | None, peers: Sequence[Peer], keep: Callable[[Files], str] | None = None
    ) -> Context:
        """For an evaluation whose spending goes straight to the journal."""
        charge, announce = partial(self.charge, step), partial(self.announce, step or 0)
        return Context(peers, self._read, keep, charge, announce)

    def charge(self, step: int | None, cost: Cost) -> None:
        self.island.record(events.Spent(step=step, cost=cost, letter=uuid.uuid4().hex[:12]))

    def announce(self, step: int, wait: Wait) -> None:
        wait = replace(wait, reason=one_line(self.scrub(wait.reason), 300))
        self.island.record(events.Waited(step=step, wait=wait))

    def memory(self, operator: str, fresh: bool) -> tuple[dict[str, Any], Path]:
        place = self.folder / f"state-{len(self._memories)}"
        memory, state = self._memories.setdefault(operator, ({}, place))
        if fresh:
            memory.clear()
            remove(state)
        if not state.is_dir():
            state.mkdir(parents=True)
        return memory, state


class StepWorkspace:
    """See `avo_ray.workspace.Workspace`. With a `supervisor_brief`, it is read-only."""

    def __init__(
        self,
        station: Station,
        step: Step,
        parents: Sequence[Files],
        operator: str,
        allowance: Allowance,
        supervisor_brief: str | None = None,
    ) -> None:
        self.path, self.step, self.parents = station.work, step, parents
        self.gateway = station.kit.gateway
        self.meter = Meter(
            allowance, partial(station.charge, step.id), partial(station.announce, step.id)
        )
        self._station, self._prompt, self._advising = (
            station,
            supervisor_brief,
            bool(supervisor_brief),
        )
        self.memory, self.state = station.memory(
            "supervisor" if self._advising else operator, fresh=self._advising or step.blind
        )
        self._desk: Desk | None = None
        self._trials = itertools.count()
        self._temporary = station.folder / "tmp"
        private = self.path / PRIVATE
        self.environ: Mapping[str, str] = station.environ | {
            "AVO_STEP": str(step.id),
            "AVO_ISLAND": str(step.island),
            "AVO_SEED": str(step.seed),
            "AVO_NOTES": str(private / "NOTES.md"),
            "PATH": f"{private}{os.pathsep}{station.environ.get('PATH', os.defpath)}",
            "PWD": str(self.path),
            "TMPDIR": str(self._temporary),
        }
        empty(self.path)
        remove(self._temporary)
        write_files(self.path, parents[0])

    def brief(self) -> str:
        station = self._station
        if self._desk is None:
            station.mirror.update(station.island)
            attach_clone(self.path, station.mirror.repo, station.mirror.refs, self.step.parents)
            kb, socket = station.bench.target.knowledge(), station.folder / _SOCKET
            evaluate = None if self._advising else self.evaluate
            self._desk = Desk(self.path, station.mirror, kb, socket, evaluate)
            self._pinned().peers_at(self.path / PRIVATE / PEERS, "train")
        self._prompt = self._prompt or station.island.prompt(self.step, self.meter.left())
        return self._prompt

    def evaluate(self) -> Score:
        station, bench = self._station, self._station.bench
        files = station.store.filled(candidate_files(self.path, self.parents[0], station.scrub))
        bench.target.bounds.require(files)
        seed = derive_seed(self.step.seed, "trial", next(self._trials))
        told = station.kit.peers and (not self.step.blind or station.island.pinned())
        peers = station.island.peers() if told else ()
        context = replace(station.context(self.step.id, peers), charge=self.meter.spend)
        score, cost = bench.measure(files, seed, resting=self.meter.resting, context=context)
        self.meter.spend(cost)
        return score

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
        station = self._station
        self._temporary.mkdir(exist_ok=True)
        return station.sandbox.run(
            argv,
            cwd=self.path,
            env=self.environ if env is None else env,
            timeout=timeout if callable(timeout) else self.meter.timer(timeout),
            policy=Policy(
                write=(
                    self.state,
                    self._temporary,
                    *writable,
                    *([] if self._advising else [self.path]),
                ),
                read=(station.folder, *station.shown, *_OUR_SCRIPTS),
                hide=station.hidden,
                home=True,
                network=True,
            ),
            stdin=stdin,
            keep_tail=True,
            on_line=on_line,
        )

    def run_evolved(
        self, files: Files, script: str, *, timeout: float, writable: Path, env: Mapping[str, str]
    ) -> Finished:
        station, prompt = self._station, self.brief()
        ours = {k: v for k, v in self.environ.items() if k in _STEP_VARIABLES}
        desk = (station.mirror.repo.path, station.mirror.evaluations, station.folder / _SOCKET)
        return station.confinement.run(
            files,
            script,
            stdin=prompt,
            timeout=self.meter.timer(timeout),
            env=ours | dict(env),
            read=(*desk, Path(__file__).with_name("eval_client.py")),
            write=(self.path, writable),
        )

    def train(self, options: Mapping[str, object]) -> Finished:
        before = snapshot(self.path, self.parents[0])
        done, after = self._station.bench.train(
            before,
            self.step.seed,
            options,
            self._pinned(),
            self.meter,
            lambda line: self.log(f"{line.rstrip()}\n"),
        )
        self.log(done.stderr)
        write_files(self.path, after, before)
        return done

    def _pinned(self) -> Context:
        station = self._station
        return station.context(self.step.id, station.island.pinned() if station.kit.peers else ())

    def seed_files(self) -> Files:
        self.brief()
        mirror = self._station.mirror
        return self._station.store.filled(mirror.repo.files(mirror.refs["refs/tags/v0"]))

    def steps_left(self) -> int | None:
        return self._station.island.steps_left()

    def log(self, text: str) -> None:
        if text:
            self._station.island.log(self.step.id, self._station.scrub(text))

    def conceal(self, name: str, secret: str) -> None:
        self._station.scrub.conceal(name, secret)

    def close(self) -> str:
        """Returns what was added to the notes."""
        return self._desk.close() if self._desk else ""
