"""Runs agent0 on chains with a trained and a frozen curriculum, and records each run's figures.

    python benchmarks/agent0_runs.py FOLDER [--model 360M] [--seeds 0 1 2] [--true-labels]

Runs that FOLDER already holds are resumed, and runs that agent0_results.json has are skipped.
`agent0_table.py` makes the tables of docs/coevolution.md from that file.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import agent0_probe as chains

import avo_ray

HERE = Path(__file__).parent
RESULTS = HERE / "agent0_results.json"
CURRICULA = {"trained": {}, "frozen": {"islands.each.0.operator.updates": 0}}


def finished(folder: Path, overrides: dict[str, Any]) -> avo_ray.Run:
    if folder.exists():
        return avo_ray.run(resume=folder)
    return avo_ray.run(HERE.parent / "configs/agent0_chains.yaml", overrides=overrides, out=folder)


def true_label_files(folder: Path) -> Path:
    """Write the files that make the target train its executor on true labels."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE.parent / "targets/agent0/train.py", folder / "majority_train.py")
    shutil.copy(HERE / "agent0_true_labels.py", folder / "train.py")
    shutil.copy(HERE / "agent0_probe.py", folder)
    return folder.resolve()


def export_rounds(run: avo_ray.Run, island: int, folder: Path) -> list[Path]:
    """Export the island's seed, and its newest version after each round."""
    version, paths = "v0", []
    for attempt in run.history(island).attempts:
        version = attempt.version or version
        paths.append(folder / f"{island}-{len(paths)}")
        run.export(paths[-1], island=island, version=version)
    return paths


def labels(executor: Path) -> dict[str, str]:
    path = executor / "tasks.jsonl"
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {row["task"]: row["answer"] for row in rows}


def kept(before: Path, after: Path) -> dict[str, float]:
    """Describe the tasks that were first kept, or labelled anew, between two executors."""
    new = labels(after).items() - labels(before).items()
    return {
        "tasks": len(new),
        "right": sum(int(answer) == chains.value(task) for task, answer in new),
        "levels": sum(chains.level(task) for task, _ in new),
    }


def marks(notes: str) -> dict[str, list[float]]:
    """Return each task's share of right answers, from the evaluator's notes."""
    found = re.search(r"right of (\d+) samples, by task: (.*)\n.*by task: (\d+)", notes)
    assert found, notes
    sampled = [int(count) / int(found[1]) for count in found[2].split()]
    return {"sampled": sampled, "greedy": list(map(int, found[3]))}


def figures(run: avo_ray.Run, trained: bool) -> dict[str, Any]:
    status = run.status()
    test = {line["task"] for line in map(json.loads, (chains.FOLDER / "test.jsonl").open())}
    with tempfile.TemporaryDirectory() as scratch:
        curricula, executors = (export_rounds(run, island, Path(scratch)) for island in (0, 1))
        found = {
            "val": [a.primary and round(a.primary, 3) for a in run.history(1).attempts],
            "best": status["best"]["version"],
            "test": {name: marks(score["notes"]) for name, score in status["test"].items()},
            "kept": list(map(kept, executors, executors[1:])),
            "kept_in_test": len(test & labels(executors[-1]).keys()),
        }
        if trained:  # in a process of its own, which frees the model's memory when it ends
            params = json.dumps(run.config.target_params)
            argv = [sys.executable, HERE / "agent0_difficulty.py", params, executors[1], *curricula]
            found["posed"] = json.loads(subprocess.check_output(argv).splitlines()[-1])
    return found


def recorded() -> dict[str, Any]:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def record(name: str, found: dict[str, Any]) -> None:
    runs = sorted((recorded() | {name: found}).items())
    lines = (f'"{key}": {json.dumps(run, separators=(",", ":"))}' for key, run in runs)
    (partial := RESULTS.with_suffix(".partial")).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    partial.replace(RESULTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=["135M", "360M"], default="135M")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--true-labels", action="store_true", help="in place of the majority's")
    given = parser.parse_args()
    series = given.model + "_true_labels" * given.true_labels
    shared = {"target_params.model": f"HuggingFaceTB/SmolLM2-{given.model}-Instruct"}
    if given.true_labels:
        shared["target_files"] = str(true_label_files(given.folder / "true_labels"))
    for seed in given.seeds:
        for curriculum, overrides in CURRICULA.items():
            if (name := f"{series}-{curriculum}-{seed}") not in recorded():
                run = finished(given.folder / name, shared | overrides | {"seed": seed})
                record(name, found := figures(run, curriculum == "trained"))
                print(name, f"{statistics.fmean(found['test']['best']['sampled']):.3f}", flush=True)


if __name__ == "__main__":
    main()
