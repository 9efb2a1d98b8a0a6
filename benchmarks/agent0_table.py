"""Prints the tables of docs/coevolution.md, from the figures that `agent0_runs.py` recorded."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import agent0_probe as chains
import numpy as np
from agent0_runs import CURRICULA, recorded
from numpy.typing import ArrayLike
from scipy import stats

Runs = dict[str, list[dict[str, Any]]]
"""It holds the runs with each kind of curriculum, in the order of their seeds."""


def interval(values: ArrayLike, sign: str = "") -> str:
    """Describe the mean's 95% t interval. One value has none."""
    sample = np.asarray(values)
    if len(sample) < 2:
        return ""
    reach = stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample)
    return f"{sample.mean() - reach:{sign}.3f} to {sample.mean() + reach:{sign}.3f}"


def table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    first, *rest = ("| " + " | ".join(map(str, row)) + " |" for row in (head, *rows))
    print(first, "|---" * len(head) + "|", *rest, "", sep="\n")


def marks(runs: Runs, decoding: str) -> dict[str, np.ndarray]:
    """Return each condition's share of right answers on `test`, as (seeds, tasks)."""
    sources = {
        "No training": ("frozen", "seed"),
        "Frozen curriculum": ("frozen", "best"),
        "Trained curriculum": ("trained", "best"),
    }
    return {
        name: np.array([run["test"][version][decoding] for run in runs[curriculum]])
        for name, (curriculum, version) in sources.items()
    }


def comparison(runs: Runs) -> None:
    rows = []
    for decoding in ("sampled", "greedy"):
        base, frozen, trained = (found := marks(runs, decoding)).values()
        found |= {"Trained − no training": trained - base, "Trained − frozen": trained - frozen}  # noqa: RUF001
        for index, (name, shares) in enumerate(found.items()):
            sign, seeds = "+" * (index > 2), shares.mean(axis=1)
            each = ", ".join(f"{share:{sign}.3f}" for share in seeds)
            intervals = interval(shares.mean(axis=0), sign), interval(seeds, sign)
            rows.append(
                [decoding * (not index), name, each, f"{seeds.mean():{sign}.3f}", *intervals]
            )
    table(["Test accuracy", "", "By seed", "Mean", "95% over tasks", "95% over seeds"], rows)


def by_level(runs: Runs) -> None:
    lines = (chains.FOLDER / "test.jsonl").read_text().splitlines()
    levels = np.array([json.loads(line)["level"] for line in lines])
    rows = (
        [name, *(f"{shares[:, levels == level].mean():.2f}" for level in chains.LEVELS)]
        for name, shares in marks(runs, "sampled").items()
    )
    table(["Sampled test accuracy at level", *chains.LEVELS], rows)


def posed(runs: Runs) -> None:
    rows = []
    for number, seeds in enumerate(zip(*(run["posed"] for run in runs["trained"]), strict=True)):
        levels, solved = (np.concatenate([s[key] for s in seeds]) for key in ("levels", "solved"))
        each = ", ".join(f"{np.mean(seed['solved']):.2f}" for seed in seeds)
        mean = f"{solved.mean():.3f} ({interval(solved)})"
        rows.append([number, len(levels), f"{levels.mean():.1f}", each, mean])
    table(["Curriculum of round", "Tasks", "Mean level", "Solved, by seed", "Solved (95%)"], rows)


def kept(runs: Runs) -> None:
    rows = []
    for curriculum, seeds in runs.items():
        for number, found in enumerate(zip(*(run["kept"] for run in seeds), strict=True), 1):
            tasks, right, levels = (sum(f[k] for f in found) for k in ("tasks", "right", "levels"))
            shares = (f"{levels / tasks:.1f}", f"{right / tasks:.2f}") if tasks else ("", "")
            val = np.mean([run["val"][number] for run in seeds])
            rows.append([curriculum, number, tasks, *shares, f"{val:.3f}"])
    table(
        ["Curriculum", "Round", "Tasks kept", "Mean level", "Right labels", "Then on `val`"], rows
    )


def main() -> None:
    figures = recorded()
    for model in sorted({name.split("-")[0] for name in figures}):
        names = ([f"{model}-{kind}-{name.split('-')[2]}" for kind in CURRICULA] for name in figures)
        pairs = sorted({tuple(pair) for pair in names if figures.keys() >= set(pair)})
        if pairs:
            print(f"{model}\n")
            runs = {kind: [figures[pair[n]] for pair in pairs] for n, kind in enumerate(CURRICULA)}
            for show in (comparison, by_level, posed, kept):
                show(runs)


if __name__ == "__main__":
    main()
