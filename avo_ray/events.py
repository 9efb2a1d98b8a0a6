"""The events that a journal holds, one a line."""

from dataclasses import dataclass
from typing import Literal

from avo_ray.records import (
    FREE,
    NOWHERE,
    Cost,
    Direction,
    Outcome,
    Peer,
    Place,
    Score,
    Selection,
    Split,
    Wait,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Event:
    event: str
    at: float = 0.0
    """Unix time."""
    elapsed: float = 0.0
    """Seconds that the run has worked, over all resumes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Started(_Event):
    event: Literal["started"] = "started"
    island: int
    target: str
    target_hash: str
    direction: Direction
    noisy: bool
    timed: bool = False
    max_regression: float | None = None
    inherited: str | None = None
    """The best commit of the run that this one began from."""
    peers: tuple[Peer, ...] = ()
    """That run's best versions, if this one has `peers`."""
    role: str = ""
    """Empty, unless the islands take turns."""
    split: Split = "train"
    """The first that a candidate is scored on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pinned(_Event):
    """The other islands' newest versions, which this island's steps meet from here on."""

    event: Literal["pinned"] = "pinned"
    peers: tuple[Peer, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked(_Event):
    event: Literal["asked"] = "asked"
    step: int
    attempt: int
    parents: tuple[str, ...]
    operator: str
    place: Place = NOWHERE
    selection: Selection | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposed(_Event):
    event: Literal["proposed"] = "proposed"
    step: int
    tree: str
    summary: str
    note: str = ""
    error: str | None = None
    refusal: str | None = None
    ignored_mate: bool = False
    warnings: tuple[str, ...] = ()
    cost: Cost = FREE


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrived(_Event):
    """Another island's commit: a step that is asked and proposed at once."""

    event: Literal["arrived"] = "arrived"
    step: int
    origin: int
    commit: str
    tree: str
    parents: tuple[str, ...]
    summary: str
    note: str
    score: Score | None
    hardware: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Told(_Event):
    event: Literal["told"] = "told"
    step: int
    commit: str
    outcome: Outcome
    version: str | None
    new_best: bool
    score: Score | None
    reason: str
    cost: Cost = FREE


@dataclass(frozen=True, slots=True, kw_only=True)
class Disinherited(_Event):
    """The earlier run's best fails this target, so the target's own seed takes its place."""

    event: Literal["disinherited"] = "disinherited"
    reason: str
    cost: Cost = FREE


@dataclass(frozen=True, slots=True, kw_only=True)
class Spent(_Event):
    event: Literal["spent"] = "spent"
    step: int | None = None
    cost: Cost = FREE
    letter: str | None = None
    """A name of its own, so that it counts once however often it is delivered."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Advised(_Event):
    """Directions for the next steps."""

    event: Literal["advised"] = "advised"
    text: str
    source: Literal["supervisor", "person"]
    reason: str = ""
    step: int | None = None
    """The open step that will be shown them. By default, the next to read its prompt."""
    letter: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Waited(_Event):
    event: Literal["waited"] = "waited"
    step: int
    wait: Wait


@dataclass(frozen=True, slots=True, kw_only=True)
class Noted(_Event):
    """Notes from outside any step: an edit to NOTES.md itself, or an earlier run's."""

    event: Literal["noted"] = "noted"
    text: str
    replace: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Baselines(_Event):
    event: Literal["baselines"] = "baselines"
    scores: dict[str, Score]
    error: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Tested(_Event):
    """A score taken afresh for a report. It never reaches a prompt or a population."""

    event: Literal["tested"] = "tested"
    commit: str
    score: Score
    split: Split = "test"
    cost: Cost = FREE


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckedOut(_Event):
    """`work/` now holds this commit. Among islands, the one with the highest `turn` has it."""

    event: Literal["checked_out"] = "checked_out"
    commit: str
    turn: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Discarded(_Event):
    """Unsubmitted edits, saved as this commit before `work/` was reset."""

    event: Literal["discarded"] = "discarded"
    commit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Stopped(_Event):
    event: Literal["stopped"] = "stopped"
    reason: str
    detail: str = ""


Letter = Spent | Advised
"""What may reach a journal through its inbox."""

Event = (
    Started
    | Pinned
    | Asked
    | Proposed
    | Arrived
    | Told
    | Disinherited
    | Spent
    | Advised
    | Waited
    | Noted
    | Baselines
    | Tested
    | CheckedOut
    | Discarded
    | Stopped
)
