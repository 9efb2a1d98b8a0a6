"""These are the types of what `Run.status()` and `Run.lineage()` return, and `--json` prints."""

from typing import Any, TypedDict

from avo_ray.core.records import Direction, Outcome


class Row(TypedDict):
    """Describes one attempt."""

    island: int
    step: int
    outcome: Outcome
    new_best: bool
    version: str | None
    migrant: bool
    origin: int | None
    commit: str
    parents: list[str]
    primary: float | None
    metrics: dict[str, float]
    stage: str | None
    train: float | None
    summary: str
    reason: str
    warnings: list[str]
    operator: str
    node: str
    model_calls: int
    change: dict[str, Any] | None
    recheck: bool
    selection: dict[str, Any] | None
    agent: str | None
    injected: bool
    disqualified: str | None


class IslandStatus(TypedDict):
    island: int
    steps: int
    versions: int
    best: Row | None
    hardware: str | None
    role: str | None
    warnings: list[str]
    population: dict[str, Any]
    stall: str | None
    interventions: int


class Status(TypedDict):
    """Describes a run. `best`, `head` and `seed` are None until the seed has a score."""

    run: str
    target: str
    engine: str | None
    direction: Direction
    running: bool
    paused: bool
    stopping: bool
    injections_waiting: int
    requests_waiting: int
    disqualified: list[dict[str, str]]
    agents: list[dict[str, Any]]
    waiting: dict[str, Any] | None
    stop_reason: str | None
    stop_detail: str | None
    damage: str | None
    steps: int
    versions: int
    outcomes: dict[str, int]
    steps_since_best: int
    supervisor_recommended: bool
    best: Row | None
    head: Row | None
    seed: Row | None
    noisy: bool
    gain: dict[str, Any] | None
    measuring: dict[str, int] | None
    seed_met_other_peers: bool
    test: dict[str, Any] | None
    baselines: dict[str, float | None]
    baselines_error: str | None
    population: dict[str, Any]
    islands: list[IslandStatus]
    budget: dict[str, float | None]
    elapsed: float
    evaluations: int
    tokens: int
    model_calls: int | None
    usd: float | None
    usd_known: float
