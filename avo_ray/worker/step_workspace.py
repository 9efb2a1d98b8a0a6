"""An operator gets this workspace in an unattended step."""

import difflib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from random import Random

from avo_ray.core.meter import Meter
from avo_ray.core.records import Allowance, Score, Step
from avo_ray.core.seeds import derive_seed
from avo_ray.island import Island
from avo_ray.llm.session import SessionClient
from avo_ray.sandbox import Finished, Policy, escape_paths
from avo_ray.store.files import PRIVATE, Files, empty, remove, snapshot, write_files
from avo_ray.worker.attachments import PARTS
from avo_ray.worker.client import IslandClient
from avo_ray.worker.eval_server import CLIENT, EvalServer
from avo_ray.worker.trial import trial

# Git's variables would point an agent's git at another repository. With Ray's token, an agent
# could have Ray run anything outside the sandbox.
_WITHHELD = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH")
# These hold avo-eval and the agents' hosts. In a Ray job they lie in Ray's folder, which is hidden.
_OUR_SCRIPTS = (CLIENT.parent, CLIENT.parent.with_name("operators").resolve())


class StepWorkspace:
    """Implements `operators.protocol.Workspace`. With a `supervisor_brief`, it is read-only."""

    def __init__(
        self,
        client: IslandClient,
        step: Step,
        memory_key: str,
        allowance: Allowance,
        supervisor_brief: str | None = None,
    ) -> None:
        self.path, self.step, self.gateway = client.work, step, client.config.gateway
        self.rng = Random(step.seed)
        self.parents: Sequence[Files] = [client.files(parent) for parent in step.parents]
        charge, announce = partial(client.charge, step.id), partial(client.announce, step.id)
        self.meter = Meter(allowance, charge, announce)
        self._client, self._prompt = client, supervisor_brief
        self._read_only = supervisor_brief is not None
        self.memory, self.state = client.memory(memory_key, fresh=self._read_only or step.blind)
        self._private, self._notes = self.path / PRIVATE, self.path / PRIVATE / "NOTES.md"
        self._temporary, self._socket = client.folder / "tmp", client.folder / "eval.sock"
        self._notes_before: str | None = None
        self._server: EvalServer | None = None
        self._trials = itertools.count()
        inherited = {k: v for k, v in client.evaluator.environ.items() if k not in _WITHHELD}
        inherited |= client.evaluator.devices.for_operator()
        self._variables = {
            "AVO_STEP": str(step.id),
            "AVO_ISLAND": str(step.island),
            "AVO_SEED": str(step.seed),
            "AVO_NOTES": str(self._notes),
            "PATH": f"{self._private}{os.pathsep}{inherited.get('PATH', os.defpath)}",
        }
        places = {"PWD": str(self.path), "TMPDIR": str(self._temporary)}
        self.environ: Mapping[str, str] = inherited | self._variables | places
        empty(self.path)
        remove(self._temporary)
        write_files(self.path, self.parents[0])
        if tools := client.evaluator.tools:
            tools.link_into(self.path)
            # Go's usual cache is in the home folder, which an operator cannot write.
            added = {"GOCACHE": str(self.state / "go"), **tools.variables(self.path)}
            path = f"{self._private}{os.pathsep}{added.get('PATH', inherited.get('PATH', ''))}"
            self.environ = {**self.environ, **added, "PATH": path}

    def brief(self) -> str:
        client, step = self._client, self.step
        if self._notes_before is None:
            client.mirror.attach(self.path, step.parents)
            # A session has these three in the run folder, which an unattended operator cannot read.
            write_files(self._private / "kb", client.evaluator.target.knowledge())
            self._notes.write_text(client.mirror.notes, "utf-8")
            if not self._read_only:
                script = self._private / "avo-eval"
                self._server = EvalServer(script, self._socket, self, self._search)
            self._notes_before = client.mirror.notes
        left = self.meter.left()
        self._prompt = self._prompt or client.island.call(
            Island.prompt, step.id, step.parents, left
        )
        return self._prompt

    def evaluate(self, compare: bool = False) -> Score:
        client, files = self._client, self._files()
        seed = derive_seed(self.step.seed, "trial", next(self._trials))
        evaluator, logs = client.evaluator, client.mirror.logs
        return trial(evaluator, client.island, client.files, self.meter, files, seed, logs, compare)

    def profile(self) -> str:
        return self._client.evaluator.profile(self._files(), self.meter.resting)

    def _search(self, words: str) -> str:
        return self._client.island.call(Island.search, words)

    def _files(self) -> Files:
        client = self._client
        return client.cache.large_files.with_contents(client.candidate(self.path, self.parents[0]))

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
        client, sandbox = self._client, self._client.evaluator.sandbox
        self._temporary.mkdir(exist_ok=True)
        policy = Policy(
            write=(self.state, self._temporary, *writable, *[self.path] * (not self._read_only)),
            read=(client.folder, sandbox.scratch / PARTS, *_OUR_SCRIPTS),
            hide=(*client.config.hidden, *escape_paths(client.evaluator.environ)),
            home=True,
            network=True,
            gpu=client.evaluator.target.spec.uses_gpu,
        )
        return sandbox.run(
            argv,
            cwd=self.path,
            env=self.environ if env is None else env,
            timeout=timeout if callable(timeout) else self.meter.timer(timeout),
            policy=policy,
            stdin=stdin,
            keep_tail=True,
            on_line=on_line,
        )

    def run_evolved(
        self, files: Files, script: str, *, timeout: float, writable: Path, env: Mapping[str, str]
    ) -> Finished:
        mirror = self._client.mirror
        return self._client.script_runner.run(
            files,
            script,
            stdin=self.brief(),
            timeout=self.meter.timer(timeout),
            env=self._variables | dict(env),
            read=(mirror.repo.path, mirror.evaluations, self._socket, CLIENT),
            write=(self.path, writable),
        )

    def train(self, options: Mapping[str, object]) -> Finished:
        client, before = self._client, snapshot(self.path, self.parents[0])
        context = client.context(self.step.id, client.island.call(Island.pinned))
        done, after = client.evaluator.train(
            before, self.step.seed, options, context, self.meter, self.log
        )
        self.log(done.stderr)
        write_files(self.path, after, before)
        return done

    def seed_files(self) -> Files:
        self.brief()
        return self._client.files(self._client.mirror.refs["refs/tags/v0"])

    def session_client(self) -> SessionClient:
        client = self._client
        return SessionClient(client.poll_model_queue, self.step.seed, client.scrub, self.step)

    def steps_left(self) -> int | None:
        return self._client.island.call(Island.steps_left)

    def log(self, text: str) -> None:
        if text:
            self._client.island.call(Island.log, self.step.id, self._client.scrub(text))

    def conceal(self, name: str, secret: str) -> None:
        self._client.scrub.conceal(name, secret)

    def close(self) -> str:
        """Stop serving `avo-eval`, and return the text that the operator added to the notes."""
        if self._server:
            self._server.close()
        if self._notes_before is None or self._notes.is_symlink() or not self._notes.is_file():
            return ""
        with self._notes.open(encoding="utf-8", errors="replace") as file:
            return _added_lines(self._notes_before, file.read(len(self._notes_before) + 2**20))


def _added_lines(before: str, after: str) -> str:
    """Return only the additions, because other steps may be adding to the notes too."""
    if after.startswith(before):
        return after[len(before) :]
    old, new = before.splitlines(), after.splitlines()
    edits = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return "\n".join(line for op, _, _, i, j in edits if op != "equal" for line in new[i:j])
