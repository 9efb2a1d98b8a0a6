"""Prints the tables of docs/coevolution.md, from the figures that `agent0_runs.py` recorded."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import agent0_probe as chains
import numpy as np
from agent0_runs import recorded
from numpy.typing import ArrayLike
from scipy import stats

Runs = dict[str, list[dict[str, Any]]]
"""It holds the runs with each kind of curriculum, in the order of their seeds."""


def interval(values: ArrayLike, sign: str = "") -> str:
    """Describe the mean's 95% t interval. Values that are all the same have none."""
    sample = np.asarray(values)
    if not np.ptp(sample):
        return ""
    reach = stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample)
    return f"{sample.mean() - reach:{sign}.3f} to {sample.mean() + reach:{sign}.3f}"


def table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    first, *rest = ("| " + " | ".join(map(str, row)) + " |" for row in (head, *rows))
    print(first, "|---" * len(head) + "|", *rest, "", sep="\n")


def marks(runs: Runs, decoding: str) -> dict[str, np.ndarray]:
    """Return each condition's share of right answers on `test`, as (seeds, tasks)."""
    sources = {"No training": (runs["trained"], "seed")}
    sources |= {f"{kind.title()} curriculum": (runs[kind], "best") for kind in sorted(runs)}
    return {
        name: np.array([run["test"][version][decoding] for run in seeds])
        for name, (seeds, version) in sources.items()
    }


def comparison(runs: Runs) -> None:
    rows = []
    for decoding in ("sampled", "greedy"):
        *controls, (_, trained) = (found := marks(runs, decoding)).items()
        found |= {f"Trained less {name.lower()}": trained - shares for name, shares in controls}
        for index, (name, shares) in enumerate(found.items()):
            sign, seeds = "+" * (index > len(controls)), shares.mean(axis=1)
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


def val_after(run: dict[str, Any], rounds: int) -> float:
    """Return the executor's score after some rounds. A round that kept no task has no score."""
    return [score for score in run["val"][: rounds + 1] if score is not None][-1]


def kept(runs: Runs) -> None:
    rows = []
    for curriculum, seeds in runs.items():
        for number, found in enumerate(zip(*(run["kept"] for run in seeds), strict=True), 1):
            tasks, right, levels = (sum(f[k] for f in found) for k in ("tasks", "right", "levels"))
            shares = (f"{levels / tasks:.1f}", f"{right / tasks:.2f}") if tasks else ("", "")
            val = np.mean([val_after(run, number) for run in seeds])
            rows.append([curriculum, number, tasks, *shares, f"{val:.3f}"])
    table(
        ["Curriculum", "Round", "Tasks kept", "Mean level", "Right labels", "Then on `val`"], rows
    )


def main() -> None:
    models: dict[str, dict[str, dict[str, Any]]] = {}
    for name, run in recorded().items():
        model, kind, seed = name.split("-")
        models.setdefault(model, {}).setdefault(kind, {})[seed] = run
    for model, kinds in models.items():
        paired = sorted(set.intersection(*map(set, kinds.values())))
        print(f"{model}, seeds {', '.join(paired)}\n")
        for show in (comparison, by_level, posed, kept):
            show({kind: [runs[seed] for seed in paired] for kind, runs in kinds.items()})


if __name__ == "__main__":
    main()
