"""agent0_difficulty.py PARAMS EXECUTOR CURRICULUM...: scores one executor on each curriculum.

This is the Agent0 paper's check that tasks get harder. The executor and the curricula are exported
versions of a run on chains, whose true answers can be computed. For each curriculum, it prints the
level of each well-formed task and the share of right answers to it, as JSON.
"""

import json
import os
import statistics
import sys
from pathlib import Path

import agent0_probe as chains
import yaml
from huggingface_hub import snapshot_download

TARGET = Path(__file__).parent.parent / "targets/agent0"
sys.path.insert(0, str(TARGET))

import lab  # noqa: E402
from settings import Params  # noqa: E402

PROPOSALS, SAMPLES = 40, 2


def posed(play: lab.SelfPlay, executor: Path, curriculum: Path) -> dict[str, list[float]]:
    tasks = list(filter(None, play.propose(play.model.read(curriculum), PROPOSALS)[1]))
    groups = play.attempt(play.model.read(executor), tasks, SAMPLES)
    solved = [
        statistics.fmean(play.agrees(str(chains.value(task)), rollout) for rollout in group)
        for task, group in zip(tasks, groups, strict=True)
    ]
    return {"levels": list(map(chains.level, tasks)), "solved": solved}


def main(given: str, executor: str, *curricula: str) -> None:
    defaults = yaml.safe_load((TARGET / "target.yaml").read_text())["params"]
    params = Params(**defaults | json.loads(given))
    os.environ["AVO_WEIGHTS"] = snapshot_download(
        params.model, allow_patterns=["*.json", "*.safetensors"]
    )
    with lab.opened(params, 0) as play:
        print(json.dumps([posed(play, Path(executor), Path(path)) for path in curricula]))


if __name__ == "__main__":
    main(*sys.argv[1:])
