"""A sweep's config lists the arms, the grid and the seeds to run."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from avo_ray.config.fields import Count, Settings, Word
from avo_ray.config.run import Positive

MAX_CELLS = 10_000
GRID = "grid"

Axis = Literal["steps", "evaluations", "tokens", "usd", "time"]
Changes = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


def _seeds(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if not re.fullmatch(r"\d{1,9}", str(value)) or not 0 < int(value) <= MAX_CELLS:
        raise ValueError(f"should be a count from 1 to {MAX_CELLS:,}, or a list of seeds.")
    return range(int(value))


_Seeds = Annotated[tuple[Count, ...], BeforeValidator(_seeds), Field(min_length=1)]


def flat(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of nested mappings, each with its dotted key."""
    for key, value in changes.items():
        if isinstance(value, Mapping) and not key.endswith("labels"):  # their names hold dots
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _grid(value: Any) -> dict[str, list[Any]]:
    if not isinstance(value, Mapping):
        raise ValueError("should be a mapping of keys to lists of values.")
    grid = dict(flat(value))
    for key, values in grid.items():
        if not (isinstance(values, list | tuple | range) and values):
            raise ValueError(f"{key}: should be a list of values. Write them as [A, B].")
    return {key: list(values) for key, values in grid.items()}


def _with_own_grid(changes: dict[str, Any]) -> dict[str, Any]:
    """Gather an arm's grid under one key, whether it was written nested or with dots."""
    own = {key: value for key, value in changes.items() if key.partition(".")[0] == GRID}
    rest = {key: value for key, value in changes.items() if key not in own}
    grid = _grid({key: value for key, value in own.items() if (key, value) != (GRID, None)})
    if GRID in grid:
        raise ValueError(f"{GRID}: should be a mapping of keys to lists of values.")
    return rest | {GRID: {key.removeprefix(f"{GRID}."): values for key, values in grid.items()}}


class SweepConfig(Settings):
    base: Changes = Field(default_factory=dict)
    seeds: _Seeds = tuple(range(10))
    arms: dict[str, Annotated[Changes, AfterValidator(_with_own_grid)]] = Field(
        default_factory=dict
    )
    """Each arm has what it changes in `base`, and under `grid`, the grid that only it runs on."""
    grid: Annotated[dict[str, list[Any]], BeforeValidator(_grid)] = Field(default_factory=dict)
    reference: str | None = None
    """The other arms are compared with this one. The default is the first."""
    equal: Annotated[Axis, Word] = "steps"
    improvement: bool = False
    """If it is True, each cell's seed gets a fresh score too, and the gain over it is reported."""
    max_usd: Annotated[float, Field(gt=0)] | None = None
    parallel: Annotated[Positive, Field(le=1024)] | None = None
