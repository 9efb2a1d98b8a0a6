"""The frozen records that cross the seams."""

import math
from dataclasses import dataclass, field
from typing import Literal

Direction = Literal["maximize", "minimize"]
Outcome = Literal["accepted", "rejected", "incorrect", "unchanged", "error"]
Failure = Literal["gate", "crash", "timeout", "evaluator"]
Split = Literal["train", "val", "test"]
Pack = tuple[tuple[int, bytes], ...]
"""Raw git objects, as (type, content)."""

SESSION = "session"
"""The operator's name on steps that a user's own agent makes."""


@dataclass(frozen=True, slots=True)
class Cost:
    evaluations: int = 0
    evaluator_seconds: float = 0.0
    operator_seconds: float = 0.0
    tokens: int = 0
    usd: float = 0.0
    unpriced: int = 0
    """Calls whose price is unknown. `usd` leaves them out."""
    model_calls: int = 0
    """Those that evolved code made through the gateway."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.evaluations + other.evaluations,
            self.evaluator_seconds + other.evaluator_seconds,
            self.operator_seconds + other.operator_seconds,
            self.tokens + other.tokens,
            round(self.usd + other.usd, 10),  # else ten dimes fall short of a dollar
            self.unpriced + other.unpriced,
            self.model_calls + other.model_calls,
        )


FREE = Cost()


@dataclass(frozen=True, slots=True)
class Allowance:
    """What may still be spent of the run's budget."""

    seconds: float = math.inf
    usd: float = math.inf
    tokens: float = math.inf


UNLIMITED = Allowance()


@dataclass(frozen=True, slots=True)
class Place:
    """Where a step runs. Timed scores are comparable only on the same `hardware`."""

    node: str = ""
    hardware: str = ""


NOWHERE = Place()


@dataclass(frozen=True, slots=True)
class Duel:
    """Interleaved pairs against a rival. `gain` is positive when the candidate is better.

    Without noise it is one pair, to score the rival beside new peers. If the rival fails beside
    them, it has no `rival_primary`.
    """

    rival: str
    pairs: int
    gain: float
    significant: bool
    rival_primary: float | None = None
    rival_metrics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Score:
    """What the evaluator found. Only a correct score has a `primary`, and it is finite."""

    correct: bool
    primary: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    descriptors: dict[str, float] = field(default_factory=dict)
    failure: Failure | None = None
    error: str | None = None
    notes: str = ""
    samples: int = 1
    duels: tuple[Duel, ...] = ()
    fresh: bool = False
    """The figures come from measurements that played no part in choosing this candidate."""
    stage: str | None = None
    """The stage whose threshold it missed. The figures are then that stage's."""
    stages_left: int = 0
    train: float | None = None
    """The score on the train split, where `primary` is from val."""
    train_metrics: dict[str, float] = field(default_factory=dict)
    model_calls: int = 0
    """Through the gateway, in the measurement that gave `primary`."""
    artifacts: dict[Split, str] = field(default_factory=dict)
    """What the evaluator stored on each split, as a commit of its own."""
    peers: tuple[str, ...] = ()
    """The versions that the evaluator was given to read. The figures hold only beside them."""

    def duel_with(self, rival: str) -> Duel | None:
        return next((duel for duel in self.duels if duel.rival == rival), None)


@dataclass(frozen=True, slots=True)
class Peer:
    """Another version, pinned for an evaluation to read."""

    name: str
    commit: str
    """For another island's version, its tree, as its history is not needed."""
    primary: float | None
    metrics: dict[str, float]
    artifacts: dict[Split, str]


@dataclass(frozen=True, slots=True)
class Ballot:
    """An island's call for a worker to run the selector that `commit` holds."""

    commit: str
    script: str
    timeout: float
    question: str


@dataclass(frozen=True, slots=True)
class Selection:
    """What the selector in the commit `by` answered. With `fallback`, why it was not followed."""

    by: str
    answer: str = ""
    fallback: str | None = None


@dataclass(frozen=True, slots=True)
class Variation:
    """An operator's account of its edit. With `error` set, the edit is kept but not scored."""

    summary: str = ""
    note: str = ""
    cost: Cost = FREE
    """Besides what it has reported to its meter."""
    error: str | None = None
    ignored_mate: bool = False
    """It took nothing from the second parent, so the commit has only the first."""
    warnings: tuple[str, ...] = ()
    """For the person who runs it."""


@dataclass(frozen=True, slots=True)
class Verdict:
    admitted: bool
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Proposal:
    """A tree, with the objects that its first parent lacks. `refusal` says why it is unfit."""

    tree: str
    pack: Pack
    variation: Variation
    refusal: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """An order to a worker. A seed, a migrant or a recovered step comes with its proposal."""

    island: int
    id: int
    attempt: int
    seed: int
    parents: tuple[str, ...]
    operator: str
    proposal: Proposal | None = None
    blind: bool = False
    """The operator is to know nothing of other attempts."""


@dataclass(frozen=True, slots=True)
class Request:
    """An island's call for a measurement: the first, a duel with `rival`, or a fresh figure."""

    tree: str
    score: Score | None = None
    rival: str | None = None
    peers: tuple[Peer, ...] = ()
    stale: bool = False
    """The rival has not met these peers, so it may fail beside them."""
    candid: bool = False
    """A failure would end the run, so no operator will read why."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """A step that has been told."""

    island: int
    step: int
    commit: str
    tree: str
    parents: tuple[str, ...]
    """A migrant's may be commits that this island has never judged."""
    outcome: Outcome
    version: str | None
    new_best: bool
    score: Score | None
    summary: str
    reason: str
    operator: str
    cost: Cost
    elapsed: float = 0.0
    """The run's clock when it was told."""
    note: str = ""
    place: Place = NOWHERE
    origin: int | None = None
    """The island that sent it, if it is a migrant."""
    selection: Selection | None = None
    warnings: tuple[str, ...] = ()

    @property
    def migrant(self) -> bool:
        return self.origin is not None

    @property
    def own(self) -> bool:
        """Made by an operator here. Only such steps count against the budget."""
        return self.step > 0 and self.origin is None

    @property
    def primary(self) -> float | None:
        return self.score.primary if self.score else None

    @property
    def metrics(self) -> dict[str, float]:
        return self.score.metrics if self.score else {}

    @property
    def name(self) -> str:
        return self.version or f"step {self.step}"


@dataclass(frozen=True, slots=True)
class Cursor:
    """How much of an island a worker has mirrored."""

    attempts: int = 0
    notes_edition: int = 0
    notes_parts: int = 0


@dataclass(frozen=True, slots=True)
class Changes:
    """What an agent may read of an island, beyond a cursor."""

    cursor: Cursor
    pack: Pack
    refs: dict[str, str]
    scores: str
    notes: str
    """The whole text if the cursor's edition has changed, else the part to add."""
    evaluations: dict[int, str]
    """By step, the artifacts from the train split. Those from val never go to an operator."""


@dataclass(frozen=True, slots=True)
class Pending:
    """A step that is open."""

    step: int
    own: bool
    proposed: bool
    cost: Cost


@dataclass(frozen=True, slots=True)
class Wait:
    reason: str
    until: float
    """Unix time."""


@dataclass(frozen=True, slots=True)
class Standing:
    """An island's state, as far as the engine decides on it."""

    direction: Direction
    hardware: str
    """The kind that a timed target's scores here belong to, or else empty."""
    role: str
    """Empty, unless the islands take turns. Scores of different roles are not comparable."""
    steps: int
    new_step: int
    pending: tuple[Pending, ...]
    elapsed: float
    cost: Cost
    champion: Attempt | None
    has_baselines: bool
    wait: Wait | None


@dataclass(frozen=True, slots=True)
class Progress:
    """A run's totals, over all islands and resumes."""

    steps: int
    elapsed: float
    cost: Cost
    champion: Attempt | None
