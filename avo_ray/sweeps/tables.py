"""Formats results.csv and steps.csv. A numeric column holds only numbers and empty cells."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from avo_ray.config.sweep import GRID
from avo_ray.core.history import History
from avo_ray.core.records import FREE, Attempt, Cost
from avo_ray.core.text import one_line
from avo_ray.sweeps.plan import Cell, Plan
from avo_ray.sweeps.results import Result
from avo_ray.sweeps.trace import timeline

RESULTS, STEPS = "results.csv", "steps.csv"
_Row = dict[str, object]
_OF_A_STEP = (
    *("step", "island", "island_step", "outcome", "score", "stage", "best"),
    *("evaluations", "tokens", "usd", "usd_known", "seconds"),
)


def results_table(plan: Plan, results: Sequence[Result]) -> str:
    """Return a row for every cell, done or not."""
    keys = plan.grid_keys
    rows = [_result(result) | _arm_and_grid(result.cell, keys) for result in results]
    for row, result in zip(rows, results, strict=True) if plan.settings.improvement else ():
        row["improvement"] = result.improvement
    return _csv(list(rows[0]), rows)


def steps_table(plan: Plan, runs: Iterable[tuple[Cell, Sequence[History]]]) -> str:
    """Return a row for each step of each cell. Step 0 is the seed, and spending is cumulative."""
    keys = plan.grid_keys

    def names(cell: Cell) -> _Row:
        return _names(cell) | _arm_and_grid(cell, keys)

    def rows() -> Iterator[_Row]:
        for cell, histories in runs:
            yield from map(names(cell).__or__, _steps(plan, histories))

    return _csv([*names(plan.cells[0]), *_OF_A_STEP], rows())


def _csv(columns: list[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _names(cell: Cell) -> _Row:
    return {"group": _text(cell.group), "arm": _text(cell.arm), "seed": cell.config.seed}


def _arm_and_grid(cell: Cell, keys: Sequence[str]) -> _Row:
    values = {
        f"{GRID}.{key}": _value(cell.point[key]) if key in cell.point else None for key in keys
    }
    return {"config_arm": _text(cell.config_arm), **values}


def _result(result: Result) -> _Row:
    winner, spent = result.winner, result.spent
    cost = spent.cost if spent else None
    return {
        **_names(result.cell),
        "state": result.state,
        "budget": result.budget,
        "score": result.score,
        "selected_score": winner and winner.primary,
        "commit": winner and winner.commit,
        "steps": spent and spent.steps,
        "evaluations": cost and cost.evaluations,
        "tokens": cost and cost.tokens,
        "usd": cost and _usd(cost),
        "seconds": spent and spent.elapsed,
        "run": result.cell.name,
        "reason": _text(result.reason),
        "usd_known": cost and cost.usd,
        **{outcome: spent and count for outcome, count in result.tally.counts.items()},
    }


def _steps(plan: Plan, histories: Sequence[History]) -> list[_Row]:
    """A migration or a recheck spends no step, so it counts towards the row before it."""
    rows: list[_Row] = []
    cost, seconds = FREE, 0.0
    for attempt, _, best in timeline(histories, plan.settings.equal):
        cost, seconds = cost + attempt.cost, max(seconds, attempt.elapsed)
        if attempt.own or not rows:
            rows.append(_step(len(rows), attempt))
        rows[-1] |= {
            "best": None if best.score is None or best.score.stages_left else best.primary,
            "evaluations": cost.evaluations,
            "tokens": cost.tokens,
            "usd": _usd(cost),
            "usd_known": cost.usd,
            "seconds": seconds,
        }
    return rows


def _step(step: int, attempt: Attempt) -> _Row:
    return {
        "step": step,
        "island": attempt.island,
        "island_step": attempt.step,
        "outcome": attempt.outcome,
        "score": attempt.primary,
        "stage": attempt.score and _text(attempt.score.stage or ""),
    }


def _usd(cost: Cost) -> float | None:
    return None if cost.unpriced else cost.usd


def _value(value: Any) -> object:
    """Return a grid's value as a number, as text, or else as JSON."""
    if type(value) in (int, float):
        return value
    return _text(value if isinstance(value, str) else json.dumps(value, default=str))


def _text(text: str) -> str:
    """Quote text that starts like a formula, because a spreadsheet would run it."""
    text = one_line(text, 1000)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
