"""Formats facts for people. Text from agents and evaluators is printed, never interpreted."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from avo_ray.core.gain import Gain
from avo_ray.core.text import (
    change,
    counted,
    dollars,
    duration,
    number,
    one_line,
    printable,
    vector,
)

Row = Mapping[str, Any]

_STOPS = {
    "steps": "the step budget is spent",
    "time": "the time budget is spent",
    "usd": "the dollar budget is spent",
    "tokens": "the token budget is spent",
    "evaluations": "the evaluation budget is spent",
    "exhausted": "step after step found no program that had not been scored",
    "finished": "by `avo finish`",
    "stopped": "by `avo stop`. `avo run --resume` or `avo start --resume` goes on",
    "interrupted": "by a signal",
}


def say(text: str) -> None:
    print(printable(text))


def working(text: str) -> None:
    """Tell a person at a terminal why nothing is happening yet."""
    if sys.stderr.isatty():
        print(printable(text), file=sys.stderr)


def say_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def say_as(as_json: bool, data: Any, lines: Callable[[Any], str]) -> None:
    """Print the data as JSON, or as the text that `lines` makes of it."""
    if as_json:
        say_json(data)
    else:
        say(lines(data))


def short(path: str | Path) -> str:
    """Return the path relative to the current folder, if it is inside that."""
    path, here = Path(path), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _change(facts: Row) -> str:
    return change(Gain(*(facts[key] for key in ("ratio", "difference", "low", "high", "pairs"))))


def _figure(row: Row) -> str:
    """Return a row's score, or if it was measured in pairs, its change from its rival's."""
    return (
        _change(row["change"] | {"low": None, "high": None})
        if row["change"]
        else number(row["primary"])
    )


def attempt_line(row: Row, with_island: bool = False) -> str:
    outcome = "new best" if row["new_best"] and row["step"] else row["outcome"]
    why = f" ({one_line(row['reason'], 160)})" if row["outcome"] in ("incorrect", "error") else ""
    where = f"island {row['island']:<2} " if with_island else ""
    marks = f"[from island {row['origin']}] " if row["migrant"] else ""
    marks += f"[{row['agent']}] " if row["agent"] else "[injected] " * row["injected"]
    marks += "[disqualified] " if row["disqualified"] else ""
    marks += f"[stage {one_line(row['stage'], 30)}] " if row["stage"] else ""
    marks += "[selector fell back] " if row["selection"] and row["selection"]["fallback"] else ""
    return (
        f"{where}step {row['step']:<4} {outcome:<9} {row['version'] or '':<4} "
        f"{_figure(row):>10}  {marks}{one_line(row['summary'], 100)}{why}"
    ).rstrip()


def status_lines(status: Row, plot: Path | None = None) -> str:
    limit, outcomes = status["budget"]["steps"], sorted(status["outcomes"].items())
    steps = f"{status['steps']}{'' if limit is None else f' of {limit}'}"
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes)
    spent = [duration(status["elapsed"]), counted(status["evaluations"], "evaluation")]
    spent += [] if status["model_calls"] is None else [counted(status["model_calls"], "model call")]
    spent += [f"{status['tokens']:,} tokens"] if status["tokens"] else []
    spent += [dollars(status["usd_known"], status["usd"] is None)] if status["usd"] != 0 else []
    rows = [
        ["run", f"{short(status['run'])} ({status['target']})"],
        ["steps", f"{steps} ({counts})" if counts else steps],
        ["spent", ", ".join(spent)],
        *(_best_rows(status) if status["best"] else []),
    ]
    baselines = ", ".join(f"{name} {number(value)}" for name, value in status["baselines"].items())
    if baselines or status["baselines_error"]:
        failure = f"failed: {one_line(status['baselines_error'] or '', 400)}"
        rows.append(["baselines", baselines or failure])
    rows += [*_island_rows(status), *_steering_rows(status), _state_row(status)]
    if plot:
        rows.append(["plot", short(plot)])
    return table(rows)


def _best_rows(status: Row) -> list[list[str]]:
    best, head, seed, test = (status[key] for key in ("best", "head", "seed", "test"))
    comparable = min(seed["primary"], best["primary"]) > 0 and seed["stage"] == best["stage"]
    times = best["primary"] / seed["primary"] if comparable else 0
    ratio = f", {times:{'.2g' if times < 0.1 else '.2f'}}x" if comparable else ""
    gain = f" (seed {number(seed['primary'])}{ratio})" if best["step"] else ""
    # Under noise the two figures were taken at different times, and only pairs compare them.
    gain = "" if status["seed_met_other_peers"] or status["noisy"] else gain
    where = f" of island {best['island']}" if len(status["islands"]) > 1 else ""
    stage = f" at the stage {best['stage']}" if best["stage"] else ""
    figure = f"{number(best['primary'])}{stage}{gain}{' when it was measured' * status['noisy']}"
    rows = [["best", f"{best['version']}{where} at step {best['step']}: {figure}"]]
    if best["recheck"]:
        rows.append(["", f"It is {best['summary']}, which it won. That spent no step."])
    if len(best["metrics"]) > 1:
        rows.append(["", vector(best["metrics"], 12)])
    if paired := status["gain"]:
        pairs = paired["pairs"]
        source = f"{pairs} fresh pairs" if paired["fresh"] else f"the {pairs} pairs that chose it"
        better = "higher" if status["direction"] == "maximize" else "lower"
        rows.append(["change", f"{_change(paired)} on the seed, in {source}; {better} is better"])
    if best["train"] is not None:
        rows.append(["train", f"{number(best['train'])} (the scores above are on val)"])
    if test:
        ours, first = (
            score and (one_line(score["error"]) if score["error"] else number(score["primary"]))
            for score in (test["best"], test["seed"])
        )
        rows.append(["test", f"{ours} (seed {first})" if first and best["step"] else ours])
        opening = test["best"]["notes"].partition("\n\n")[0]
        rows += [["", one_line(opening, 300)]] if opening else []
        if status["model_calls"] is not None:
            ours, first = (s and f"{s['model_calls']:,}" for s in (test["best"], test["seed"]))
            seeds = f" (seed {first})" if first and best["step"] else ""
            rows.append(["", f"{ours} model calls{seeds}"])
    if head != best and status["population"]["kind"] == "lineage":
        rows.append(["head", f"{head['version']}: {_figure(head)}"])
    return rows


def _island_rows(status: Row) -> list[list[str]]:
    rows, several = [], len(status["islands"]) > 1
    for island in status["islands"]:
        figures = dict(island["population"])
        facts = [
            figures.pop("kind"),
            *(f"{k.replace('_', ' ')} {number(v)}" for k, v in figures.items()),
        ]
        if several:
            facts = [island["role"], *facts] if island["role"] else facts
            best = number(island["best"] and island["best"]["primary"])
            facts += [
                counted(island["steps"], "step"),
                f"best {best}",
                *filter(None, [island["hardware"]]),
            ]
        if len(facts) > 1:
            rows.append(
                [f"island {island['island']}" if several else "population", ", ".join(facts)]
            )
        rows += [["warning", warning] for warning in island["warnings"]]
        if island["stall"] and not status["stop_reason"]:
            rows.append(["stalled", f"{one_line(island['stall'])}: see `avo supervisor`"])
    return rows


def _steering_rows(status: Row) -> list[list[str]]:
    """Describe agents and steering. The head of a cluster may run a release that has neither."""
    rows = [
        [
            f"agent {a['name']}",
            f"{counted(a['steps'], 'step')}, {counted(a['new_bests'], 'new best')}",
        ]
        for a in status.get("agents", ())
    ]
    for each in status.get("disqualified", ()):
        rows.append(["disqualified", f"{each['version']}: {one_line(each['reason'], 300)}"])
    if waiting := status.get("requests_waiting"):
        rows.append(["model", f"{counted(waiting, 'request')} to answer: see `avo request`"])
    if waiting := status.get("injections_waiting"):
        rows.append(["injected", f"{counted(waiting, 'candidate')} still to be judged"])
    return rows


def _state_row(status: Row) -> list[str]:
    if status.get("stopping"):
        return ["state", "stopping, once the steps in flight have ended"]
    if status.get("paused"):
        return ["state", "paused: no new step begins until `avo resume`"]
    if wait := status["waiting"]:
        left = duration(max(round(wait["until"] - time.time()), 0))
        return ["state", f"waiting {left} more: {wait['reason']}"]
    if status["running"]:
        step = status["measuring"]
        return [
            "state",
            f"measuring step {step['step']}, {step['runs']} runs so far" if step else "running",
        ]
    if status.get("damage"):
        return ["damaged", status["damage"]]
    if reason := status["stop_reason"]:
        return ["stopped", f"{reason}: {_STOPS.get(reason) or one_line(status['stop_detail'])}"]
    return ["state", "open: go on with `avo submit`, or unattended with `avo run --resume`"]
