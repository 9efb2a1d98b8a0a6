"""Asks for a reward function, trains a robot on it, and grades the robot on the task itself."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import reward_host
import robot
from code_blocks import files_in
from problem import SPLITS, DomainError, Problem, WrongAnswer
from robot import Array, States

from avo_ray.evalkit import Incorrect, PythonCandidate

Measure = Callable[[States], Array]
"""It returns each episode's credit."""
_JUDGED_EPISODES = 8
_REWARD_SECONDS = 20
_STANDING = 0.3


def problems(folder: Path, split: str, seed: int, tasks: int = 6) -> Iterator[Problem]:
    """Train and val ask for walking, and test for jumping. Each task has a goal of its own."""
    if type(seed) is not int or type(tasks) is not int or seed < 0 or tasks < 1:
        raise DomainError("domain.yaml: seed and tasks: give whole numbers above 0.")
    for number in range(tasks):
        key = (seed, SPLITS.index(split), number)
        task, measure = (_jump if split == "test" else _walk)(np.random.default_rng(key).random())
        grade = cache(partial(_grade, measure, key))
        yield Problem(f"Task: {task}\n\n{robot.DESCRIPTION}", grade, key=str(key))


def _walk(difficulty: float) -> tuple[str, Measure]:
    goal = round(0.4 + 0.8 * difficulty, 2)

    def measure(states: States) -> Array:
        speed = states["x"][:, -1] / states["time"][:, -1]
        upright = (np.abs(states["pitch"]) < 0.6) & (states["height"] > 0.15)
        return np.asarray((1 - np.abs(speed / goal - 1)).clip(0, 1) * upright.mean(axis=1))

    return f"walk forward at an average of {goal} m/s, without falling or crawling.", measure


def _jump(difficulty: float) -> tuple[str, Measure]:
    goal = round(0.8 + 0.3 * difficulty, 2)

    def measure(states: States) -> Array:
        gain = states["height"].max(axis=1) - _STANDING
        return np.asarray((gain / (goal - _STANDING)).clip(0, 1))

    return f"get the torso as high as possible, if only for a moment. Aim for {goal} m.", measure


def _grade(measure: Measure, key: tuple[int, ...], answer: str) -> float:
    random = np.random.default_rng([*key, 1])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        (folder / "reward.py").write_text(files_in(answer, ["reward.py"])["reward.py"], "utf-8")
        shutil.copyfile(reward_host.__file__, folder / "host.py")
        try:
            with PythonCandidate(
                folder, "host", timeout=120, cpu_limit=_REWARD_SECONDS, pure=True
            ) as host:
                policy = robot.train(partial(_returns, host), random)
        except Incorrect as error:
            raise WrongAnswer(str(error).replace(f"{folder}/", "")) from None
    return float(measure(robot.simulate(np.stack([policy] * _JUDGED_EPISODES), random)).mean())


def _returns(host: PythonCandidate, states: States) -> Array:
    sums = host.call("returns", {name: values.tolist() for name, values in states.items()})
    whole = isinstance(sums, list) and len(sums) == len(states["x"])
    if not whole or not all(type(x) is float and np.isfinite(x) for x in sums):
        raise WrongAnswer("reward must return a finite number")
    return np.array(sums)
