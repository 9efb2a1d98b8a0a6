"""Session mode: the user's own agent is the operator. The same islands and worker, with no Ray."""

import os
import random
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from avo_ray import populations, prompts, runs, supervisor
from avo_ray.config import run as run_config
from avo_ray.errors import InputError, PostponedError
from avo_ray.events import Advised, Spent
from avo_ray.history import History
from avo_ray.island import Island, peers, views
from avo_ray.island.work import WorkTree, holder
from avo_ray.ranking import totals
from avo_ray.records import SESSION, Attempt, Cost, Score, Variation
from avo_ray.sandbox import Sandbox
from avo_ray.schedule import Job, Schedule
from avo_ray.store import journal, lock
from avo_ray.store.files import Files
from avo_ray.store.git import Repo
from avo_ray.store.large import Store
from avo_ray.store.layout import RunFolder
from avo_ray.target import Target
from avo_ray.text import Scrubber, clip
from avo_ray.worker import Worker
from avo_ray.worker.bench import Bench
from avo_ray.worker.candidate import candidate_files
from avo_ray.worker.context import Context

UNCONFINED = (
    "Your own agent runs outside that sandbox. A change to the run's target is caught by its hash."
)

Calls = Callable[[RunFolder, int | None], dict[str, str]]
"""How the agent calls the engine, by field of `Places`. The island is None if it has the turn."""


@dataclass(frozen=True)
class Submission:
    attempt: Attempt
    others: tuple[Attempt, ...]
    """Migrants, and steps that a crash had left proposed, which were judged too."""
    saved: str | None
    """The ref of edits that were made while the submission was being scored."""
    supervisor_recommended: bool
    """For the island whose turn it now is."""


def start(
    source: runs.Source | None,
    overrides: run_config.Overrides,
    *,
    out: Path | None = None,
    resume: Path | None = None,
    start_from: Path | None = None,
) -> RunFolder:
    """Score the seed if need be, and open a step in `work/`. Edits there stay as they are."""
    with (
        runs.opened(source, overrides, out=out, resume=resume, start_from=start_from) as folder,
        _Session.opened(folder) as session,
    ):
        session.work.follow(*session.open_step())
    return folder


def submit(folder: RunFolder, message: str, note: str = "") -> Submission:
    """Judge `work/`, then prepare the next step in it."""
    if not message.strip():
        raise InputError("The message is empty. Say what changed: avo submit -m TEXT.")
    with lock.WriterLock(folder.lock), _Session.opened(folder) as session:
        attempt = session.judge_work(message, note)
        island, parents = session.open_step()
        saved = session.work.reset(island, parents)
        stall = not island.blind and supervisor.diagnose(island.history, island.config.supervisor)
        others = tuple(other for other in session.judged if other != attempt)
        return Submission(attempt, others, saved, bool(stall))


def revert(folder: RunFolder) -> tuple[Attempt, str | None]:
    """Put the next step's parent in `work/`. Returns it, and the ref of what was discarded."""
    with lock.WriterLock(folder.lock), _Session.opened(folder) as session:
        island, parents = session.open_step()
        return island.history[parents[0]], session.work.reset(island, parents)


def finish(folder: RunFolder) -> None:
    """End the run before its budget does, with the test split scored where there is one."""
    with lock.WriterLock(folder.lock), _Session.opened(folder) as session:
        session.catch_up()
        session.stop("finished")


def work_files(folder: RunFolder) -> tuple[Files, Files]:
    """The files that `work/` was given, and those that it would be scored by now."""
    history = _Reader(folder).history
    store = _store(folder)
    parent = _whole_files(folder, history, store)(_work_base(folder, history))
    return parent, store.filled(candidate_files(folder.work, parent, Scrubber({})))


def _store(folder: RunFolder) -> Store:
    return Store(folder.store, Target.load(folder.target).spec.large)


def _whole_files(folder: RunFolder, history: History, store: Store) -> peers.Reader:
    return lambda oid: store.filled(Repo(folder.island(history.started.island).lineage).files(oid))


def evaluate(folder: RunFolder, files: Files | None = None) -> Score:
    """Score `work/` once, or `files` that `work_files` read from it.

    It takes no lock, so the call reaches the journal through the inbox.
    """
    reader = _Reader(folder)
    history = reader.history
    home, kit = folder.island(history.started.island), runs.kit(folder)
    files = work_files(folder)[1] if files is None else files

    def charge(cost: Cost) -> None:
        journal.post(home.inbox, Spent(step=history.next_step, cost=cost))

    with Sandbox(kit.sandbox, kit.hidden) as sandbox:
        bench = Bench(kit.target, sandbox, os.environ, kit.gateway, history.started.island)
        bench.target.bounds.require(files)
        pinned = peers.pinned(history, reader.config.peers) if bench.target.spec.reads_peers else ()
        context = Context(pinned, _whole_files(folder, history, _store(folder)), charge=charge)
        score, cost = bench.measure(files, random.getrandbits(31), context=context)
    charge(cost)
    return score


def _commands(folder: RunFolder, island: int | None) -> dict[str, str]:
    run = f"--run {shlex.quote(str(folder.root))}"
    supervise = f"{_avo()} supervisor {run}{'' if island is None else f' --island {island}'}"
    return {
        "evaluate": shlex.quote(str(folder.eval_script)),
        "submit": f'{_avo()} submit {run} -m "what you changed and why"',
        "supervisor": supervise,
        "advise": f'{supervise} -m "1. ..."',
    }


def prompt(folder: RunFolder, calls: Calls = _commands) -> str:
    """The prompt for what `work/` holds. It only reads."""
    reader = _Reader(folder)
    history, budget = reader.history, reader.config.budget
    progress = totals([each.standing() for each in reader.histories])
    base = history.checked_out.commit if history.checked_out else history.head.commit
    asked = history.session_step
    parents = asked.parents if asked and asked.parents[0] == base else (base,)
    step = asked.step if asked else history.next_step
    text = reader.prompts(history, calls).step(step, parents, budget.left(progress))
    if reason := budget.spent(progress):
        return f"{text}\n{_spent(folder, reason)}"
    current = asked.parents[0] if asked else history.head.commit
    if not folder.work.is_dir() or current != base:
        return f"{text}\nThe next parent is {history[current].name}: `avo revert` puts it in work/."
    return text


def supervisor_brief(folder: RunFolder, island: int | None = None, calls: Calls = _commands) -> str:
    """By default, for the island whose turn it is."""
    reader = _Reader(folder)
    history = reader.history if island is None else reader.island(island)
    return reader.prompts(history, calls).supervisor(
        supervisor.diagnose(history, reader.config.supervisor)
    )


def advise(folder: RunFolder, text: str, island: int | None = None) -> list[int]:
    """Put directions in the next prompts, and return the islands that get them.

    In a session they go to the island whose turn it is, and otherwise to all. It takes no lock.
    """
    text = clip(Scrubber({folder.root: "<run>"})(text).strip(), 6000)
    if not text:
        raise InputError("The directions are empty. Write them out: avo supervisor -m TEXT.")
    reader = _Reader(folder)
    in_session = reader.history.session_step is not None
    chosen = [reader.history] if in_session else reader.histories
    chosen = chosen if island is None else [reader.island(island)]
    for history in chosen:
        stall = supervisor.diagnose(history, reader.config.supervisor) if in_session else None
        advice = Advised(text=text, source="person")
        if stall:
            advice = replace(advice, source="supervisor", reason=stall.reason)
        journal.post(folder.island(history.started.island).inbox, advice)
    return [history.started.island for history in chosen]


def show_best(folder: RunFolder) -> None:
    """After an unattended stretch, bring `work/` up to date. The caller holds the run's lock."""
    with _islands(folder) as islands:
        if all(island.history.champion for island in islands):
            WorkTree(folder, islands).follow(*_best_head(islands))


@contextmanager
def _islands(folder: RunFolder) -> Iterator[list[Island]]:
    with ExitStack() as stack:
        indices = range(len(folder.whole().islands()))
        yield [
            stack.enter_context(Island(folder.root, index, in_session=True)) for index in indices
        ]


def _best_head(islands: list[Island]) -> tuple[Island, tuple[str, ...]]:
    champion = totals([island.standing() for island in islands]).champion
    assert champion is not None
    island = islands[champion.island]
    # A lineage's head is at least as good as its champion. An archive's is merely the newest.
    lineage = island.config.population_of(island.index).kind == "lineage"
    return island, ((island.history.head if lineage else champion).commit,)


class _Session:
    """The run, open for writing for the length of one command."""

    def __init__(self, folder: RunFolder, islands: list[Island], worker: Worker) -> None:
        self.work = WorkTree(folder, islands)
        self.judged: list[Attempt] = []
        self._folder, self._islands, self._worker = folder, islands, worker
        self._config = islands[0].config

    @classmethod
    @contextmanager
    def opened(cls, folder: RunFolder) -> Iterator["_Session"]:
        with _islands(folder) as islands, Worker(islands, runs.kit(folder)) as worker:
            yield cls(folder, islands, worker)

    def catch_up(self) -> tuple[Job | None, str | None]:
        """Judge all that needs no operator. Returns the next job, and the budget that is spent."""
        schedule = Schedule(self._islands, self._config)
        while (job := schedule.next()) and job.operator is None:
            schedule.begin(job)
            attempt = None
            with suppress(PostponedError):
                attempt = self._worker.run_step(job.island, job.step, None)
                self.judged.append(attempt)
            schedule.end(job, attempt)
        return job, schedule.spent()

    def judge_work(self, message: str, note: str) -> Attempt:
        island = self.work.holder
        history, asked = island.history, island.history.session_step
        base = _work_base(self._folder, history)
        island.require_hardware(self._worker.place)
        waited = round(island.journal.elapsed - asked.elapsed, 3) if asked else 0.0
        variation = Variation(message, note, Cost(operator_seconds=waited))
        proposal = self._worker.capture(self._folder.work, island.index, base, variation)
        if proposal.refusal:
            raise InputError(f"{proposal.refusal} No step was spent.")
        job, spent = self.catch_up()
        if history.submitted and history.submitted.tree == proposal.tree:
            return history.submitted  # this repeats a submit that was cut off
        # A step that was opened in time is judged, however long the agent took.
        if spent == "steps" or (spent and not asked):
            raise InputError(f"{_spent(self._folder, spent)} Your edits are still in work/.")
        if job and job.island != island.index and self._config.islands.turns:
            raise InputError(
                f"work/ holds island {island.index}'s files, and it is island {job.island}'s turn. "
                "`avo revert` saves your edits and opens that one's step."
            )
        if asked and asked.parents[0] == base:
            step = island.step(asked.step)
        else:
            step_id = asked.step if asked else history.next_step
            step = island.ask(step_id, SESSION, [base], self._worker.place)
        return self._worker.judge(step, proposal)

    def open_step(self) -> tuple[Island, tuple[str, ...]]:
        """Open the next step if the budget allows one. Returns what `work/` should hold."""
        job, spent = self.catch_up()
        if job is None:
            self.stop(spent or "steps")
            return _best_head(self._islands)
        island = self._islands[job.island]
        asked = island.history.session_step
        if asked and asked.step == job.step and island.history.stopped is None:
            return island, asked.parents
        return island, self._worker.ask(job.island, job.step, SESSION).parents

    def stop(self, reason: str) -> None:
        self._worker.test(_best_head(self._islands)[0].index)
        for island in self._islands:
            if island.history.stopped is None or island.history.stopped.reason != reason:
                island.stop(reason)


class _Reader:
    """The run, for commands that take no lock."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self.config = folder, run_config.load(folder.whole().config, {})
        self.histories = [journal.read_with_inbox(h.journal, h.inbox) for h in folder.islands()]
        if not all(history.champion for history in self.histories):
            raise InputError(f"The seed has no score yet. Run `avo start --resume {folder.root}`.")
        self.history = self.histories[holder(self.histories)]

    def island(self, index: int) -> History:
        if not 0 <= index < len(self.histories):
            raise InputError(f"--island {index}: choose from 0 to {len(self.histories) - 1}.")
        return self.histories[index]

    def prompts(self, history: History, calls: Calls) -> prompts.Prompts:
        folder, index = self._folder, history.started.island
        if edit := views.edit_to_notes(folder.island(index), history):
            history.apply(edit)
        places = prompts.Places(
            work=str(folder.work),
            kb=str(folder.kb),
            notes=str(folder.island(index).notes),
            **calls(folder, None if history is self.history else index),
        )
        population = populations.build(self.config.population_of(index), str(folder.config))
        blind = populations.is_blind(population)
        target = Target.load(folder.target).on_island(index)
        return prompts.Prompts(target, history, self.config, blind, places)


def _spent(folder: RunFolder, reason: str) -> str:
    return (
        f"The budget is spent ({reason}). To go on, raise it: "
        f"avo start --resume {shlex.quote(str(folder.root))} --set budget.{reason}=N."
    )


def _work_base(folder: RunFolder, history: History) -> str:
    if history.checked_out is None or not folder.work.is_dir():
        raise InputError(f"{folder.work} is not set up. `avo revert` makes it.")
    return history.checked_out.commit


def _avo() -> str:
    """This installation's command, as a shell with this PATH can run it."""
    ours = Path(sys.executable).with_name("avo")
    if shutil.which("avo") == str(ours):
        return "avo"
    return shlex.quote(str(ours)) if ours.exists() else f"{shlex.quote(sys.executable)} -m avo_ray"
