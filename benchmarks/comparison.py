"""Scores the runs that `metered_shell.py` recorded, and draws their best against the budget spent.

    python benchmarks/comparison.py score RESULTS ARM FOLDER --file PATH --check COMMAND
    python benchmarks/comparison.py plot RESULTS PICTURE

`score` puts each kept copy at PATH, in a clean clone of the task, and runs COMMAND there. That must
print the score last. FOLDER/final is the result of the run. Only figures are written to RESULTS.
"""

import argparse
import json
import subprocess
from itertools import accumulate
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from metered_shell import read_calls

from avo_ray.report.plot.style import SERIES, STYLE

AXES = {"calls": "shell calls", "cpu_seconds": "CPU seconds", "model_minutes": "model minutes"}


def score_of(copy: Path, file: Path, check: str) -> float | None:
    """Return the score of one version of the file, or None if it fails the check."""
    before = file.read_bytes()
    file.write_bytes(copy.read_bytes())
    try:
        done = subprocess.run(check, shell=True, cwd=file.parent, capture_output=True, check=False)
    finally:
        file.write_bytes(before)
    return None if done.returncode else float(done.stdout.split()[-1])


def score_run(folder: Path, file: Path, check: str) -> dict:
    """Return what a run had spent after each call, and the lowest score of its files by then."""
    calls, scores, ended = read_calls(folder), {}, {}
    best, thinking = [], []
    for call in calls:
        for name in set(call["copies"]) - scores.keys():
            scores[name] = score_of(folder / "copies" / name, file, check)
        best.append(min(filter(None, scores.values()), default=None))
        thinking.append((call["began"] - ended.get(call["agent"], call["began"])) / 60)
        ended[call["agent"]] = call["ended"]
    return {
        "final": score_of(folder / "final", file, check),
        "calls": list(range(1, len(calls) + 1)),
        "cpu_seconds": [round(x, 1) for x in accumulate(call["cpu_seconds"] for call in calls)],
        "model_minutes": [round(x, 1) for x in accumulate(thinking)],
        "best": best,
    }


def plot(results: dict[str, dict], picture: Path) -> None:
    """Draw a line for each run on each axis of the budget, near the best score of all."""
    finals = [run["final"] for run in results.values()]
    low, span = min(finals), max(max(finals) - min(finals), min(finals) / 100)
    colours = dict(zip(dict.fromkeys(run["arm"] for run in results.values()), SERIES, strict=False))
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(11, 3.6), layout="constrained")
        panels = figure.subplots(1, len(AXES), sharey=True)
        for panel, (axis, label) in zip(panels, AXES.items(), strict=True):
            for run in results.values():
                colour = colours[run["arm"]]
                panel.step(run[axis], run["best"], where="post", color=colour, alpha=0.8)
                panel.plot(run[axis][-1], run["final"], "o", color=colour, label=run["arm"])
            panel.set(xlabel=label, xlim=(0, None), ylim=(low - span / 4, low + 3 * span))
            panel.grid()
        panels[0].set_ylabel("best so far (lower is better)")
        handles, labels = panels[0].get_legend_handles_labels()
        arms = dict(zip(labels, handles, strict=True))
        figure.legend(arms.values(), arms, loc="outside upper center", ncols=5, frameon=False)
        figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    scoring, plotting = commands.add_parser("score"), commands.add_parser("plot")
    for each in (scoring, plotting):
        each.add_argument("results", type=Path)
    scoring.add_argument("arm")
    scoring.add_argument("folder", type=Path)
    scoring.add_argument("--file", type=Path, required=True)
    scoring.add_argument("--check", required=True)
    plotting.add_argument("picture", type=Path)
    options = parser.parse_args()
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    if options.command == "plot":
        plot(results, options.picture)
        return
    run = score_run(options.folder, options.file, options.check)
    results[options.folder.name] = {"arm": options.arm, **run}
    rows = (f"{json.dumps(name)}: {json.dumps(run)}" for name, run in sorted(results.items()))
    options.results.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    print(options.folder.name, run["final"])


if __name__ == "__main__":
    main()
