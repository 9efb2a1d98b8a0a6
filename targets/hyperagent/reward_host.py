"""Adds up a model's reward function over episodes. A copy of this file runs beside it, confined."""

import importlib
from typing import Any


def returns(states: dict[str, list[list[Any]]]) -> list[float]:
    reward = importlib.import_module("reward").reward
    return [
        sum(
            float(reward(dict(zip(states, row, strict=True)))) for row in zip(*episode, strict=True)
        )
        for episode in zip(*states.values(), strict=True)
    ]
