"""Operators and the supervisor get these prompts, which stay bounded as the lineage grows."""

import heapq
import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from avo_ray.config.run import RunConfig
from avo_ray.core import combining, gain
from avo_ray.core.history import History
from avo_ray.core.records import Allowance, Attempt
from avo_ray.core.text import (
    change,
    clip,
    difference,
    duration,
    listed,
    metric_changes,
    number,
    one_line,
    printable,
    vector,
)
from avo_ray.prompts import supervisor
from avo_ray.prompts.memory import Digest
from avo_ray.store.files import Files
from avo_ray.target import Target

VERSIONS_SHOWN = 12
LEADERS_SHOWN = 4
FAILURES_SHOWN = 6
KNOWLEDGE_SHOWN = 40
TRAJECTORY_SHOWN = 30


@dataclass(frozen=True)
class Places:
    """Says where the operator finds things. The last five are commands that only a session has."""

    work: str = "the current folder"
    kb: str = ".avo/kb"
    notes: str = ".avo/NOTES.md"
    evaluate: str = "avo-eval"
    compare: str = "avo-eval --compare"
    profile: str = "avo-eval --profile"
    search: str = "avo-eval --search WORDS"
    prompt: str | None = None
    submit: str | None = None
    revert: str | None = None
    supervisor: str | None = None
    advise: str | None = None


UNATTENDED = Places()


@dataclass(frozen=True)
class Colleague:
    """Says what another agent of the session is doing."""

    name: str
    island: int
    parent: str
    plan: str
    edited: Sequence[str]
    idle: float
    """This many seconds have passed since it last changed a file or took a step."""


@dataclass(frozen=True)
class Team:
    """Holds what a prompt says of a session's other agents."""

    agent: str = ""
    """It names the agent that reads the prompt."""
    colleagues: Sequence[Colleague] = ()
    overtakers: Sequence[Attempt] = ()
    """These versions have come since the step began, and the workspace lacks them."""
    is_offer: bool = False
    """It is True if the step's two parents are gains that were made at the same time."""


ALONE = Team()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("avo_ray.prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number=number, vector=vector, line=one_line, clip=clip)
    templates.filters.update(duration=duration, paired=_paired, own_gain=_own_gain, listed=listed)
    return templates


@dataclass(frozen=True)
class Prompts:
    target: Target
    history: History
    config: RunConfig
    blind: bool
    places: Places
    notes: Digest

    def step(self, step: int, parents: Sequence[str], left: Allowance, team: Team) -> str:
        history, settings = self.history, self.config.supervisor
        chosen = [history[commit] for commit in parents]
        attempts = history.attempts[:1] if self.blind else history.attempts
        versions = attempts if self.blind else history.versions
        leaders = heapq.nlargest(LEADERS_SHOWN, versions, key=lambda v: history.rank(v.score))
        champion = [history.champion] if history.champion and not self.blind else []
        shown = [versions[0], *champion, *leaders, *versions[-VERSIONS_SHOWN:]]
        gained = gain.over_seed(history, champion[0]) if champion else None
        failures = [attempt for attempt in attempts[-50:] if attempt.own and not attempt.version]
        return self._render(
            "step.md.j2",
            step=step,
            parents=chosen,
            team=team,
            versions=_in_order(shown),
            version_count=len(versions),
            failures=failures[-FAILURES_SHOWN:],
            stall=None if self.blind else supervisor.diagnose(history, settings),
            shrunk_gains=supervisor.SHRUNK_GAINS
            * (not self.blind and supervisor.gains_have_shrunk(history, settings)),
            directions=[advice.given for advice in supervisor.directions(history, settings)],
            left=self._left(left),
            shell=self._shell(),
            gain=gained and change(gained),
        )

    def supervisor(self, stall: supervisor.Stall | None) -> str:
        history = self.history
        bests = [attempt for attempt in history.versions if attempt.new_best]
        return self._render(
            "supervisor.md.j2",
            stall=stall,
            bests=_in_order([bests[0], *bests[-TRAJECTORY_SHOWN:]]),
            recent=[attempt for attempt in history.attempts[-TRAJECTORY_SHOWN:] if attempt.step],
            earlier=[a.given for a in supervisor.failed_advice(history)[-3:] if a.given.text],
        )

    def _render(self, template: str, **values: object) -> str:
        knowledge = _index(self.target.knowledge())
        text = (
            _templates()
            .get_template(template)
            .render(
                spec=self.target.spec,
                bounds=self.target.bounds,
                focus=self.config.goal_of(self.history.started.island),
                islands=self.config.islands.count,
                history=self.history,
                blind=self.blind,
                places=self.places,
                notes=self.notes,
                shared_notes=self.config.islands.share_notes,
                knowledge=knowledge[:KNOWLEDGE_SHOWN],
                knowledge_cut=len(knowledge) - KNOWLEDGE_SHOWN,
                **values,
            )
        )
        return printable(text)

    def _shell(self) -> str:
        """Return the line that makes a shell in the workspace use the candidate's own files."""
        settings = self.target.spec.repository
        if settings is None:
            return ""
        folders = [f"$PWD/{folder}".removesuffix("/.") for folder in settings.python_path]
        words = [f'PYTHONPATH="{":".join(folders)}"'] * bool(folders)
        if (named := settings.environment) and self.places.submit:  # a worker sets PATH itself
            base = self.target.root or Path()
            words.append(
                f'PATH={shlex.quote(str(base / os.path.expanduser(named) / "bin"))}:"$PATH"'
            )
        words += [f"{name}={shlex.quote(value)}" for name, value in settings.env.items()]
        lines = [f"export {' '.join(words)}"] * bool(words)
        return "; ".join(lines + [f"cd {shlex.quote(settings.folder)}"] * (settings.folder != "."))

    def _left(self, left: Allowance) -> list[str]:
        words = []
        if (share := self.config.share_of(self.history.started.island)) is not None:
            whose = " on this island" * (self.config.islands.count > 1)
            words.append(f"{max(share - self.history.steps, 0)} of {share} steps{whose}")
        if math.isfinite(left.seconds):
            words.append(duration(max(left.seconds, 0)))
        if math.isfinite(left.usd):
            words.append(f"${max(left.usd, 0):.2f}")
        if math.isfinite(left.tokens):
            words.append(f"{max(left.tokens, 0):,.0f} tokens")
        return words


def _paired(attempt: Attempt, history: History) -> str:
    """Return an attempt's changes from its rival, or nothing if they were not measured in pairs."""
    found = gain.over_rival(attempt)
    if found is None or attempt.score is None or not history.started.noisy:
        return ""
    duel = attempt.score.duels[-1]
    changes = [f"{one_line(n, 40)} {t.split()[0]}" for n, t in metric_changes(duel).items()]
    each = f" [{', '.join(changes[:12])}]" if changes[1:] else ""
    return f"{change(found)} on {history[duel.rival].name}{each}"


def _own_gain(attempt: Attempt, history: History) -> str:
    """Say what an attempt changed from its own parent, which need not have been its rival."""
    if attempt.parents[0] not in history:
        return "from another island"
    ours, theirs = (s and s.primary for s in combining.scores_with_parent(history, attempt))
    about, parent = "about " * history.started.noisy, history[attempt.parents[0]]
    return f"{about}{difference(ours or 0, theirs or 0)} on its parent {parent.name}"


def _in_order(attempts: Sequence[Attempt]) -> list[Attempt]:
    return sorted({attempt.step: attempt for attempt in attempts}.values(), key=lambda a: a.step)


def _index(files: Files) -> list[tuple[str, str]]:
    """Return each file's path, with its first line if it is prose."""
    index = []
    for path, file in sorted(files.items()):
        if not path.startswith("."):
            prose = path.lower().endswith((".md", ".txt", ".rst"))
            text = file.data[:500].decode("utf-8-sig", "replace").strip() if prose else ""
            index.append((path, text.partition("\n")[0].strip("# \r")))
    return index
