"""Loads minigrid's BabyAI levels as text. A prediction is a list of actions, which is replayed."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from episodes import WASTED, episodes
from minigrid.core.actions import Actions
from minigrid.core.constants import IDX_TO_COLOR, IDX_TO_OBJECT
from problem import Ask, DomainError, Problem

ACTIONS = ("left", "right", "forward", "pickup", "drop", "toggle")
_DOORS = ("open", "closed", "locked")


def problems(
    folder: Path, split: str, level: str, seed: int, max_steps: int = 30
) -> Iterator[Problem]:
    if not str(level).startswith("BabyAI-") or level not in gymnasium.registry:
        raise DomainError(f"domain.yaml: level: '{level}' is unknown. Try BabyAI-GoToLocal-v0.")
    return episodes(partial(_episode, level), level, split, seed, max_steps)


def _episode(level: str, world: int, max_steps: int, ask: Ask) -> tuple[list[str], float]:
    """Play an episode, which earns full credit if it completes the mission, or else none."""
    env = gymnasium.make(level)
    seen, _ = env.reset(seed=world)
    taken: list[str] = []
    while len(taken) < max_steps:
        action = ask(_describe(seen, taken)).strip().lower()
        taken.append(action if action in ACTIONS else WASTED)
        if action in ACTIONS:
            seen, reward, ended, cut, _ = env.step(Actions[action])
            if ended or cut:
                return taken, float(float(reward) > 0)
    return taken, 0.0


def _describe(seen: dict[str, Any], taken: list[str]) -> str:
    """Describe the square view. The agent is in the middle of its last row, facing the first."""
    view = seen["image"]
    middle, last = len(view) // 2, len(view) - 1
    lines = [f"Mission: {seen['mission']}"]
    for column, row in itertools.product(range(len(view)), range(last, -1, -1)):
        kind, colour, state = map(int, view[column][row])
        thing, ahead, right = IDX_TO_OBJECT[kind], last - row, column - middle
        if thing in ("unseen", "empty", "floor") or (thing == "wall" and ahead and right):
            continue
        if thing != "wall":
            thing = f"{IDX_TO_COLOR[colour]} {thing}" + (f" ({_DOORS[state]})" * (thing == "door"))
        ways = [f"{ahead} ahead"] if ahead else []
        ways += [f"{abs(right)} {'right' if right > 0 else 'left'}"] if right else []
        lines.append(f"You see: {thing}, {', '.join(ways)}" if ways else f"You carry: {thing}")
    return "\n".join([*lines, f"Your actions so far: {' '.join(taken) or '(no actions)'}"])
