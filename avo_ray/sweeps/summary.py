"""Writes summary.json, results.csv and report.html from the cells' results."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avo_ray.config.sweep import Axis
from avo_ray.core.records import FREE, Direction
from avo_ray.core.text import counted
from avo_ray.report.page import write_sweep_page
from avo_ray.report.page.sweep import SUMMARY
from avo_ray.store.disk import replace_file
from avo_ray.sweeps import compare, tables
from avo_ray.sweeps.outcomes import Tally
from avo_ray.sweeps.plan import Plan
from avo_ray.sweeps.results import Result, by
from avo_ray.sweeps.standing import standing
from avo_ray.sweeps.trace import Trace

FORMAT = 1
_POINTS = 100


def write(
    root: Path, plan: Plan, results: Sequence[Result], versions: list[str], running: bool
) -> dict[str, Any]:
    facts = summarise(plan, results) | {"versions": versions}
    replace_file(root / tables.RESULTS, tables.results_table(plan, results).encode())
    # A watcher rewrites the page when the summary changes, and must not meet this write.
    write_sweep_page(facts, root / "report.html", running)
    replace_file(root / SUMMARY, json.dumps(facts, indent=1, allow_nan=False).encode())
    return facts


def summarise(plan: Plan, results: Sequence[Result]) -> dict[str, Any]:
    groups = by(results, lambda cell: cell.group)
    sizes = [len({r.cell.arm for r in group}) for group in groups.values()]
    comparisons = max(sum(size - 1 for size in sizes), 1)
    pairs = max(sum(math.comb(size, 2) for size in sizes), 1)
    totals = [result.spent for result in results if result.spent]
    cost = sum((progress.cost for progress in totals), FREE)
    missing = [result for result in results if result.state != "done"]
    return {
        "format": FORMAT,
        "name": plan.name,
        "axis": plan.settings.equal,
        "confidence": compare.CONFIDENCE,
        "comparisons": comparisons,
        "pair_comparisons": pairs,
        "cells": {
            "total": len(results),
            "done": len(results) - len(missing),
            "missing": [
                {"cell": r.cell.name, "state": r.state, "reason": r.reason} for r in missing
            ],
        },
        "spent": {
            "steps": sum(progress.steps for progress in totals),
            "evaluations": cost.evaluations,
            "tokens": cost.tokens,
            "usd": None if cost.unpriced else cost.usd,
            "seconds": round(sum(progress.elapsed for progress in totals), 3),
        },
        "groups": [
            _group(title, group, plan, comparisons, pairs) for title, group in groups.items()
        ],
    }


def _group(
    title: str, results: list[Result], plan: Plan, comparisons: int, pairs: int
) -> dict[str, Any]:
    arms = by(results, lambda cell: cell.arm)
    reference = plan.settings.reference if plan.settings.reference in arms else next(iter(arms))
    direction: Direction = next((r.trace.direction for r in results if r.trace), "maximize")
    budget = next((r.budget for r in results if r.budget is not None), 0)
    scores = {
        name: {r.cell.config.seed: r.score for r in arm if r.score is not None}
        for name, arm in arms.items()
    }
    tallies = {name: Tally.total(r.tally for r in arm) for name, arm in arms.items()}
    doubt = f"it is compared with {reference}, which has a warning"
    rows = []
    for name, arm in arms.items():
        mean, low, high = compare.interval(list(scores[name].values()))
        versus = compare.versus(scores[name], scores[reference], direction, comparisons)
        versus = None if name == reference else versus
        sentence = _sentence(name, reference, mean, versus)
        gains = [r.improvement for r in arm if r.improvement is not None]
        gain = None
        if plan.settings.improvement and gains:
            gain = dict(zip(("mean", "low", "high"), compare.interval(gains), strict=True))
            sentence += _improvement_sentence(gain, budget, plan.settings.equal)
        if lacking := len(arm) - len(scores[name]):
            sentence += f" No score for {lacking} of its {counted(len(arm), 'cell')}."
        rows.append(
            {
                "name": name,
                "mean": mean,
                "low": low,
                "high": high,
                "cells": [
                    {"seed": r.cell.config.seed, "score": r.score, "run": r.cell.name} for r in arm
                ],
                "curve": _curve([r.trace for r in arm if r.trace], budget, plan.settings.equal),
                "versus": versus and asdict(versus),
                "improvement": gain,
                "sentence": sentence,
                "outcomes": tallies[name].counts,
                "warnings": tallies[name].warnings
                + ([doubt] if versus and tallies[reference].warnings else []),
            }
        )
    return {
        "title": title,
        "direction": direction,
        "budget": budget,
        "scored_on": next((r.fresh.split for r in results if r.fresh), "train"),
        "reference": reference,
        "arms": rows,
        "standing": standing(scores, direction, pairs),
    }


def _sentence(name: str, reference: str, mean: float | None, versus: compare.Versus | None) -> str:
    if mean is None:
        return f"{name} has no result."
    if name == reference:
        return f"{name} is the reference, at {mean:.4g}."
    if versus is None:
        return f"{name} shares no seed with {reference}, so the two cannot be compared."
    span = "" if versus.low is None else f", from {versus.low:+.3g} to {versus.high:+.3g}"
    figures = f"{mean:.4g}, a difference of {versus.difference:+.3g}{span}"
    if versus.verdict == "not distinguishable":
        seeds = counted(versus.pairs, "seed")
        return f"{name} is not distinguishable from {reference} with {seeds}: {figures}."
    return f"{name} is {versus.verdict} than {reference}: {figures}."


def _improvement_sentence(gain: dict[str, float | None], budget: float, axis: Axis) -> str:
    name = f"improvement@{budget:g}" if axis == "steps" else "improvement on the seed"
    span = "" if gain["low"] is None else f", from {gain['low']:+.3g} to {gain['high']:+.3g}"
    return f" Its {name} is {gain['mean']:+.3g}{span}."


def _curve(traces: Sequence[Trace], budget: float, axis: Axis) -> dict[str, list[float | None]]:
    """Return the mean curve of selection's scores, where every run has passed all stages."""
    marks = (budget * index / _POINTS for index in range(_POINTS + 1))
    xs: list[Any] = list(marks if axis in ("usd", "time") else dict.fromkeys(map(round, marks)))
    points = []
    for x in xs:
        scores = [trace.best_at(x).score for trace in traces]
        values = [s.primary for s in scores if s and s.primary is not None and not s.stages_left]
        points.append(compare.interval(values if len(values) == len(traces) else []))
    means, lows, highs = map(list, zip(*points, strict=True))
    return {"x": xs, "mean": means, "low": lows, "high": highs}
