"""Makes problems of a game's episodes. A prediction is a list of actions, which is replayed."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from problem import SPLITS, Ask, DomainError, Problem

WASTED = "none"
"""It stands for a reply that was no action."""
Episode = Callable[[Ask], tuple[list[str], float]]
"""It plays one world from its start, and returns the actions taken and the credit."""
Game = Callable[[int, int, Ask], tuple[list[str], float]]
"""It is an episode that is also given its world's seed and the most steps that it may take."""


def episodes(game: Game, name: str, split: str, seed: int, max_steps: int) -> Iterator[Problem]:
    """Yield a problem for each world of the split. No world is in two splits."""
    if type(seed) is not int or type(max_steps) is not int or seed < 0 or max_steps < 1:
        raise DomainError("domain.yaml: seed and max_steps: give whole numbers above 0.")
    for world in itertools.count(seed + SPLITS.index(split), len(SPLITS)):
        episode = partial(game, world, max_steps)
        yield Problem(
            _first_view(partial(game, world, 1)),
            grade=partial(_replay, episode),
            play=partial(_play, episode),
            key=f"{name} {world}",
        )


def _first_view(episode: Episode) -> str:
    views = []

    def look(view: str) -> str:
        views.append(view)
        return WASTED

    episode(look)
    return views[0]


def _play(episode: Episode, ask: Ask) -> str:
    return " ".join(episode(ask)[0])


def _replay(episode: Episode, prediction: str) -> float:
    actions = iter(prediction.split())
    return episode(lambda _: next(actions, WASTED))[1]
