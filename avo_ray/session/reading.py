"""These commands take no lock, so they work during a run. What they add goes to the inbox."""

import os
import random
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from avo_ray.core.errors import InputError
from avo_ray.core.events import Advised, Spent
from avo_ray.core.handle import DirectHandle
from avo_ray.core.meter import Meter
from avo_ray.core.progress import progress_of
from avo_ray.core.records import UNLIMITED, Attempt, Cost, Score
from avo_ray.core.text import clip
from avo_ray.island import IslandReader
from avo_ray.prompts import supervisor
from avo_ray.prompts.render import Places
from avo_ray.sandbox import Sandbox
from avo_ray.session import agents
from avo_ray.session.work_tree import base_of, command
from avo_ray.store import journal
from avo_ray.store.files import PRIVATE, Files
from avo_ray.store.layout import RunFolder, workspace_name
from avo_ray.store.scrub import Scrubber
from avo_ray.worker import WorkerConfig
from avo_ray.worker.candidate import candidate_files
from avo_ray.worker.evaluator import Evaluator
from avo_ray.worker.mirror import LOGS
from avo_ray.worker.trial import trial

UNCONFINED = (
    "Your own agent runs outside that sandbox. A change to the run's target is caught by its hash."
)

Calls = Callable[[RunFolder, int | None, str], dict[str, str]]
"""Returns the calls in `Places` for an agent, on a given island or on the one that it is on."""


@dataclass(frozen=True)
class Briefing:
    """`avo prompt --json` prints this."""

    prompt: str
    run: str
    agent: str | None
    workdir: str
    island: int
    step: int | None
    """It is None if a submit would be refused, and `held_back` then says why."""
    parents: list[str]
    overtaken_by: list[str]
    held_back: str | None


def _commands(folder: RunFolder, island: int | None, agent: str) -> dict[str, str]:
    whose = f" --agent {agent}" * bool(agent)
    run = f"--run {shlex.quote(str(folder.root))}{whose}"
    supervise = f"{_avo()} supervisor {run}{'' if island is None else f' --island {island}'}"
    return {
        "evaluate": (script := shlex.quote(str(folder.eval_script)) + whose),
        "compare": f"{script} --compare",
        "profile": f"{script} --profile",
        "search": f"{_avo()} search {run} WORDS",
        "submit": f'{_avo()} submit {run} -m "what you changed and why"'
        + ' --note "what you learnt"' * bool(agent),
        "prompt": f"{_avo()} prompt {run}",
        "revert": f"{_avo()} revert {run}",
        "supervisor": supervise,
        "advise": f'{supervise} -m "1. ..."',
    }


def prompt(folder: RunFolder, calls: Calls = _commands, agent: str = "") -> str:
    return briefing(folder, calls, agent).prompt


def briefing(folder: RunFolder, calls: Calls = _commands, agent: str = "") -> Briefing:
    """Return the prompt for the version that an agent's workspace holds, with its facts."""
    islands, island = _open(folder, agent)
    history, work = island.history, folder.workspace(agent)
    checkout, state = history.checkouts.get(agent), history.step_of(agent)
    base = checkout.commit if checkout else history.head.commit
    asked = state.asked if state and not state.proposed else None
    parents = asked.parents if asked and asked.parents[0] == base else (base,)
    team = agents.team(islands, island, agent)
    team = replace(team, is_offer=team.is_offer and len(parents) > 1)
    step, places = island.next_step_of(agent), _places(island, agent, calls(folder, None, agent))
    left = island.config.budget.left(progress_of([each.history for each in islands]))
    text, reason = island.prompt(step, parents, left, places, team), _obstacle(islands)
    current, revert = asked.parents[0] if asked else history.head.commit, command("revert", agent)
    if reason and not (asked and reason in ("paused", "stopped")):
        notice = held_back(folder, reason)
        text = f"{notice} Do no further step.\n\n" * bool(agent) + f"{text}\n{notice}"
    elif why := history.disqualifications.objection([base]):
        text += f"\nAn edit of these files is refused, as {why}\n`{revert}` starts from the best."
    elif not work.is_dir() or current != base:
        name, place = history[current].name, workspace_name(agent)
        text += f"\nThe next parent is {name}: `{revert}` puts it in {place}."
    refused = reason if reason == "steps" or not asked else None
    return Briefing(
        prompt=text,
        run=str(folder.root),
        agent=agent or None,
        workdir=str(work),
        island=island.index,
        step=None if refused else step,
        parents=list(parents),
        overtaken_by=[version.name for version in team.overtakers],
        held_back=refused,
    )


def needs_step(folder: RunFolder, agent: str) -> bool:
    """Return whether a named agent's workspace must be prepared before it gets a prompt."""
    islands, island = _open(folder, agent, may_be_new=True)
    history, step = island.history, island.history.step_of(agent)
    set_up = agent in history.checkouts and folder.workspace(agent).is_dir()
    if not set_up or agent in history.submissions:
        return True
    if step is None:
        return not _obstacle(islands)
    return bool(step.proposed or history.disqualifications.objection(step.parents))


def _obstacle(islands: Sequence[IslandReader]) -> str | None:
    """Return why no new step may be opened: a limit of the budget, `paused` or `stopped`."""
    spent = islands[0].config.budget.spent(progress_of([each.history for each in islands]))
    return spent or {"pause": "paused", "stop": "stopped"}.get(islands[0].history.steering or "")


def work_files(folder: RunFolder, agent: str = "") -> tuple[Files, Files]:
    """Return the files that a workspace was given, and those that it would be scored by now."""
    _, island = _open(folder, agent)
    parent, ignored = (
        island.files(base_of(folder, island.history, agent)),
        island.target.spec.ignored,
    )
    edited = candidate_files(folder.workspace(agent), parent, Scrubber({}), ignored)
    return parent, island.large_files.with_contents(edited)


def evaluate(
    folder: RunFolder, files: Files | None = None, compare: bool = False, agent: str = ""
) -> Score:
    """Score a workspace, or the `files` that `work_files` read from it, and spend no step.

    With `compare`, they are measured beside the champion.
    """
    (_, island), seed = _open(folder, agent), random.getrandbits(31)
    files = work_files(folder, agent)[1] if files is None else files

    def charge(cost: Cost) -> None:
        spent = Spent(step=island.next_step_of(agent), cost=cost)
        journal.write_to_inbox(island.folder.inbox, spent)

    meter = Meter(UNLIMITED, charge, lambda _: None)
    handle, logs = DirectHandle(island), folder.workspace(agent) / PRIVATE / LOGS
    with _evaluator(island) as evaluator:
        return trial(evaluator, handle, island.files, meter, files, seed, logs, compare)


def overtaken(folder: RunFolder, agent: str) -> list[Attempt]:
    """Return the versions that have come since an agent's step began, and that it lacks."""
    island = _open(folder, agent)[1]
    return island.overtakers(step) if (step := island.history.step_of(agent)) else []


def profile(folder: RunFolder, agent: str = "") -> str:
    """Return what the target's profiler says of a workspace."""
    with _evaluator(_open(folder, agent)[1]) as evaluator:
        return evaluator.profile(work_files(folder, agent)[1])


def search(folder: RunFolder, words: str, agent: str = "", island: int | None = None) -> str:
    """Search the notes and attempts that an agent, or the operator of an island, may see."""
    islands, current = _open(folder, agent)
    return (current if island is None else pick(islands, island)).search(words)


@contextmanager
def _evaluator(island: IslandReader) -> Iterator[Evaluator]:
    config = WorkerConfig.of(island.run)
    with Sandbox(config.sandbox, config.hidden) as sandbox:
        yield config.evaluator(sandbox, os.environ, island.index)


def supervisor_brief(
    folder: RunFolder, island: int | None = None, calls: Calls = _commands, agent: str = ""
) -> str:
    """Return the supervisor's brief for an island, by default the one that the agent is on."""
    islands, current = _open(folder, agent)
    chosen = current if island is None else pick(islands, island)
    commands = calls(folder, None if chosen is current else island, agent)
    return chosen.supervisor_brief(_places(chosen, agent, commands))


def advise(folder: RunFolder, text: str, island: int | None = None, agent: str = "") -> list[int]:
    """Put directions in the next prompts, and return the islands that get them.

    By default they go to the island that the agent is on in a session, and otherwise to all.
    """
    text = clip(Scrubber({folder.root: "<run>"})(text).strip(), 6000)
    if not text:
        raise InputError("The directions are empty. Write them out: avo supervisor -m TEXT.")
    islands, current = _open(folder, agent)
    in_session = current.history.session_step is not None
    leads_team = not agent and agents.names([each.history for each in islands])
    chosen = [current] if in_session and not leads_team else islands
    chosen = chosen if island is None else [pick(islands, island)]
    for each in chosen:
        advice = Advised(text=text, source="person")
        if in_session and (stall := supervisor.diagnose(each.history, each.config.supervisor)):
            advice = replace(advice, source="supervisor", reason=stall.reason)
        journal.write_to_inbox(each.folder.inbox, advice)
    return [each.index for each in chosen]


def held_back(folder: RunFolder, reason: str) -> str:
    """Say why no new step may be opened, and how to go on."""
    run = shlex.quote(str(folder.root))
    if reason in ("paused", "stopped"):
        return (
            f"The person running this has {reason} it. They can go on with: avo resume --run {run}."
        )
    return (
        f"The budget is spent ({reason}). To go on, raise it: "
        f"avo start --resume {run} --set budget.{reason}=N."
    )


def readers(folder: RunFolder) -> list[IslandReader]:
    """Open all islands of a run whose seed has been scored."""
    islands = [
        IslandReader.open(folder, k) for k in range(len(folder.require_complete().islands()))
    ]
    if not all(island.history.champion for island in islands):
        raise InputError(f"The seed has no score yet. Run `avo start --resume {folder.root}`.")
    return islands


def _open(
    folder: RunFolder, agent: str, may_be_new: bool = False
) -> tuple[list[IslandReader], IslandReader]:
    """Return all the islands, and the one whose version is in the agent's workspace."""
    islands = readers(folder)
    histories = [island.history for island in islands]
    if not may_be_new:
        agents.require_known(histories, agent)
    return islands, islands[agents.holder(histories, agent)]


def pick(islands: list[IslandReader], index: int) -> IslandReader:
    if not 0 <= index < len(islands):
        raise InputError(f"--island {index}: choose from 0 to {len(islands) - 1}.")
    return islands[index]


def _places(island: IslandReader, agent: str, commands: dict[str, str]) -> Places:
    run = island.run
    return Places(str(run.workspace(agent)), str(run.kb), str(island.folder.notes), **commands)


def _avo() -> str:
    """Return this installation's command, in a form that a shell with this PATH can run."""
    ours = Path(sys.executable).with_name("avo")
    if shutil.which("avo") == str(ours):
        return "avo"
    return shlex.quote(str(ours)) if ours.exists() else f"{shlex.quote(sys.executable)} -m avo_ray"
