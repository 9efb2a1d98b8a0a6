"""Reads the run config that users write, and writes its resolved form for `run.yaml`."""

import copy
import math
import os
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from avo_ray.config import user_classes, yamlfile
from avo_ray.config.fields import Argv, Count, Duration, Settings, Word, validate
from avo_ray.config.parts import GatewayPart, OperatorPart, Part
from avo_ray.config.placement import Placement
from avo_ray.config.target import holds_a_target, nearby_target
from avo_ray.core.errors import InputError
from avo_ray.core.records import Allowance, Progress

FORMAT = 1
"""This is the version of the run folder's format."""

_DEFAULT_KINDS = {"operator": "mutate", "population": "lineage"}
_INTERPRETER = re.compile(r"\{python\}|python[\d.]*|(ba|z|da)?sh|node|perl|ruby")

Source = Path | Mapping[str, Any]
"""A config is a file, or a mapping with the same keys."""
Overrides = Mapping[str, Any]
"""Overrides are values by dotted key, such as {"budget.steps": 100}."""
Positive = Annotated[Count, Field(ge=1)]
Operators = Annotated[
    tuple[OperatorPart, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]
SandboxMode = Annotated[
    Literal["auto", "required", "off", "bubblewrap", "landlock"],
    Word,
    BeforeValidator(lambda value: "off" if value is False else value),
]


class Budget(Settings):
    """Limits the totals over all islands and resumes. None means no limit."""

    steps: Count | None = 40
    time: Duration | None = None
    usd: Annotated[float, Field(gt=0)] | None = None
    tokens: Positive | None = None
    evaluations: Positive | None = None
    """It counts calls of the evaluator, including repeats and an agent's own."""

    def left(self, progress: Progress) -> Allowance:
        return Allowance(
            seconds=(self.time or math.inf) - progress.elapsed,
            usd=(self.usd or math.inf) - progress.cost.usd,
            tokens=(self.tokens or math.inf) - progress.cost.tokens,
        )

    def spent(self, progress: Progress) -> str | None:
        """Return the name of a limit that has been reached, if any."""
        left = self.left(progress)
        steps = math.inf if self.steps is None else self.steps - progress.steps
        amounts = {"steps": steps, "time": left.seconds, "usd": left.usd, "tokens": left.tokens}
        amounts["evaluations"] = (self.evaluations or math.inf) - progress.cost.evaluations
        return next((name for name, amount in amounts.items() if amount <= 0), None)


class Supervision(Settings):
    enabled: bool = True
    patience: Positive = 5
    """This many steps without a new best count as a stall."""
    repeats: Annotated[Count, Field(ge=2)] = 3
    """The same tree or the same failure this many times counts as a cycle."""
    expire: Positive = 10
    """Directions that have not worked leave the prompt after this many steps."""


class IslandSettings(Settings):
    """Holds the settings that apply to one island only."""

    population: Part | None = None
    operator: Operators | None = None
    goal: str = ""


class Islands(Settings):
    count: Annotated[Positive, Field(le=256)] = 1
    topology: Annotated[
        Literal["ring", "star", "full", "none"], Word, BeforeValidator(lambda v: v or "none")
    ] = "ring"
    migrate_every: Count = 10
    wait: bool = True
    """If true, islands wait for their neighbours to migrate, which makes a run reproducible."""
    turns: Annotated[Count, BeforeValidator(lambda v: int(v) if type(v) is bool else v)] = 0
    """An island's turn has this many steps. With turns, islands are peers and none migrates."""
    share_notes: bool = False
    """If true, operators also get the other islands' notes, and can search their attempts."""
    each: tuple[Annotated[IslandSettings, BeforeValidator(lambda value: value or {})], ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _default_count(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and isinstance(data.get("each"), list) and data["each"]:
            return {"count": len(data["each"]), **data}
        return data

    @model_validator(mode="after")
    def _enough_islands(self) -> Self:
        if len(self.each) > self.count:
            raise ValueError(f"each lists {len(self.each)} islands. Raise count to match.")
        if self.turns and self.count < 2:
            raise ValueError("turns needs two islands or more. Raise count.")
        return self


class RunConfig(Settings):
    target: str
    target_params: dict[str, str] = Field(default_factory=dict)
    target_files: str | None = None
    """This folder is laid over the target's before it is frozen."""
    seed: Count = 0
    operator: Operators = Field(
        default_factory=lambda: (OperatorPart(kind=_DEFAULT_KINDS["operator"]),)
    )
    population: Part = Field(default_factory=lambda: Part(kind=_DEFAULT_KINDS["population"]))
    gateway: GatewayPart | None = None
    peers: Annotated[Count, Field(le=256)] = 0
    """An evaluation may read this many of its island's best versions."""
    crossover: Annotated[float, Field(ge=0, le=1)] = 0.0
    islands: Islands = Field(default_factory=Islands)
    workers: Annotated[Positive, Field(le=1024)] | None = None
    in_flight: Annotated[Positive, Field(le=1024)] | None = None
    budget: Budget = Field(default_factory=Budget)
    supervisor: Supervision = Field(default_factory=Supervision)
    sandbox: SandboxMode = "auto"
    placement: Placement = Field(default_factory=Placement)

    @model_validator(mode="after")
    def _one_kind_of_peer(self) -> Self:
        if self.peers and self.islands.turns:
            raise ValueError("peers: with islands.turns, the peers are the other islands. Drop it.")
        return self

    @property
    def steps_in_flight(self) -> int:
        """Return how many steps run at once on each island. A lone island uses all workers."""
        return self.in_flight or (self.workers if self.islands.count == 1 else None) or 1

    @property
    def worker_count(self) -> int:
        useful = (1 if self.islands.turns else self.islands.count) * self.steps_in_flight
        return min(self.workers or useful, useful)

    @property
    def portable_params(self) -> dict[str, str]:
        """Omit params that are paths: someone else's record must not pick a folder to read."""
        return {k: v for k, v in self.target_params.items() if not v.startswith(("/", "~"))}

    @property
    def all_operators(self) -> tuple[OperatorPart, ...]:
        """Return the operators of all islands, each once."""
        parts = (part for k in range(self.islands.count) for part in self.operators_of(k))
        return tuple({part.model_dump_json(): part for part in parts}.values())

    def operators_of(self, island: int) -> tuple[OperatorPart, ...]:
        return self._own(island).operator or self.operator

    def population_of(self, island: int) -> Part:
        return self._own(island).population or self.population

    def goal_of(self, island: int) -> str:
        return self._own(island).goal

    def share_of(self, island: int) -> int | None:
        """Return the island's fixed share of the step budget."""
        if self.budget.steps is None:
            return None
        turn = self.islands.turns or 1
        rounds, rest = divmod(self.budget.steps, turn * self.islands.count)
        return rounds * turn + min(max(rest - island * turn, 0), turn)

    def _own(self, island: int) -> IslandSettings:
        each = self.islands.each
        return each[island] if island < len(each) else IslandSettings()

    def to_yaml(self) -> str:
        data = self.model_dump(mode="json")
        for owner in (data, *data["islands"]["each"]):
            for part in owner["operator"] or ():
                if part["label"] is None:
                    del part["label"]
            if len(owner["operator"] or ()) == 1:
                [owner["operator"]] = owner["operator"]
                del owner["operator"]["weight"]
        return yamlfile.dump({"format": FORMAT, **data})


def shipped(folder: str) -> Path:
    return Path(str(resources.files("avo_ray"))) / folder


def find(name: str | os.PathLike[str]) -> Path:
    """Find a config by its path, or a shipped one as `quickstart` or `configs/quickstart.yaml`."""
    path = Path(os.path.expanduser(name))
    ours = shipped("configs") / f"{path.stem}.yaml"
    ours_meant = str(path.parent) in (".", "configs") and not path.is_file()
    return ours if ours_meant and ours.is_file() else path


def load(source: Source, overrides: Overrides) -> RunConfig:
    """Load a config. A file's paths are relative to it, and others to the current folder."""
    if isinstance(source, Path):
        return resolve(
            yamlfile.read_mapping(source), [overrides], source.parent, str(source), Path()
        )
    return resolve(source, [overrides], Path(), origin(source))


def resolve(
    data: Mapping[str, Any],
    layers: Sequence[Overrides],
    base: Path,
    where: str,
    layers_base: Path | None = None,
) -> RunConfig:
    """Apply each layer of overrides to `data`, and validate it. Paths are relative to `base`."""
    data = copy.deepcopy(dict(data))
    if (found := data.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{where}: format: {found} is newer than this avo-ray reads. Upgrade it.")
    data = {key: anchored(key, value, base) for key, value in data.items()}
    for layer in layers:
        # Another kind takes other options, so it goes first and drops the old ones.
        for key, value in sorted(layer.items(), key=lambda item: not item[0].endswith(".kind")):
            _assign(data, key, anchored(key, copy.deepcopy(value), layers_base or base))
    if data.keys() & {"arms", "grid", "base"}:
        raise InputError(f"{where} is a sweep's config. Run it with `avo sweep`.")
    if "target" not in data:
        if (found := nearby_target()) is None:
            raise InputError(
                f"{where}: target: missing. Give --target; `avo targets` lists ours. For a "
                "repository of your own, run `avo init` first."
            )
        data["target"] = str(found)
    return validate(RunConfig, data, where)


def origin(source: Source) -> str:
    """Return the name that error messages give a config."""
    return str(source) if isinstance(source, Path) else "the run's settings"


def parse_override(assignment: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not (key and equals):
        raise InputError(f"--set {assignment}: write key=value, such as budget.steps=100.")
    command = key.endswith("command")
    if command and not text.startswith("["):
        return key, text
    return key, yamlfile.parse(text, f"--set {key}", verbatim=command)


def _assign(data: Any, dotted: str, value: Any) -> None:
    """Set a dotted key. A number in it picks an item of a list, as in `operator.1.model`."""
    *sections, key = dotted.split(".")
    for section, inner in zip(sections, [*sections, key][1:], strict=True):
        slot = _slot(data, section, dotted)
        present = data[slot] if isinstance(data, list) else data.get(slot)
        # A kind for a whole list of operators replaces the list.
        if not isinstance(present, dict | list) or (isinstance(present, list) and inner == "kind"):
            data[slot] = {"kind": _DEFAULT_KINDS[section]} if section in _DEFAULT_KINDS else {}
        data = data[slot]
    if key == "kind" and str(data.get(key)).lower() != str(value).lower():
        data.clear()
    data[_slot(data, key, dotted)] = value


def _slot(data: Any, key: str, dotted: str) -> Any:
    if not isinstance(data, list):
        return key
    if key.isdecimal() and int(key) < len(data):
        return int(key)
    raise InputError(
        f"--set {dotted}: a list comes before '{key}'. Pick an item, 0 to {len(data) - 1}."
    )


def anchored(dotted: str, value: Any, base: Path) -> Any:
    """Return `value` with its short forms spelt out, and the paths in it made absolute."""
    if dotted.startswith("target_params"):
        return value
    key = dotted.rpartition(".")[2]
    if isinstance(value, type):
        value = user_classes.kind_of(value)
    if key in ("operator", "population", "gateway") and isinstance(value, str):
        value = {"kind": value}
    if key == "islands" and isinstance(value, int | list):
        value = {"count" if isinstance(value, int) else "each": value}
    if isinstance(value, Mapping):
        return {name: anchored(str(name), item, base) for name, item in value.items()}
    if key in ("operator", "each") and isinstance(value, list | tuple):
        return [anchored(key, item, base) for item in value]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if key == "command":
        return _anchored_command(value, base)
    if not isinstance(value, str):
        return value
    if key == "frozen_from":
        value = value.replace("{config}", str(base.absolute()))
    place = (base / os.path.expanduser(value)).absolute()
    if key == "target":
        return str(place) if "/" in value or holds_a_target(place) else value
    if key == "kind" and ":" in value:
        return user_classes.anchored(value, base)
    return str(place) if key in ("target_files", "frozen_from") else value


def _anchored_command(command: Any, base: Path) -> Any:
    """Make the paths of scripts beside the config absolute, as commands run in the workspace."""
    try:
        words = list(TypeAdapter(Argv).validate_python(command))
    except ValidationError:
        return command  # the operator's own class reports it
    programs = [0] if "/" in words[0] else []
    if _INTERPRETER.fullmatch(Path(words[0]).name):
        programs += [index for index, word in enumerate(words) if not word.startswith("-")][1:2]
    for index in programs:
        if os.path.isfile(base / words[index]):
            words[index] = str((base / words[index]).absolute())
    return [word.replace("{config}", str(base.absolute())) for word in words]
