"""Loads games of NetHack as text, through the NetHack Learning Environment."""

import itertools
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from episodes import WASTED, episodes
from nle import nethack
from nle.env import NLE
from problem import Ask, DomainError, Problem

_COMPASS = {"north": "k", "south": "j", "east": "l", "west": "h"}
_COMPASS |= {"northeast": "u", "northwest": "y", "southeast": "n", "southwest": "b"}
KEYS = {
    **_COMPASS,
    **{f"far-{way}": key.upper() for way, key in _COMPASS.items()},
    **{"down": ">", "up": "<", "wait": ".", "search": "s", "open": "o", "kick": "\x04"},
    **{"pickup": ",", "eat": "e", "quaff": "q", "read": "r", "zap": "z", "throw": "t"},
    **{"wield": "w", "wear": "W", "pray": "\xf0", "cancel": "\x1b"},
}
"""The game runs in the evaluator, so it gets no key that saves, sets options or reads a file."""
_OBSERVED = (
    *("chars", "screen_descriptions", "tty_chars", "blstats", "message", "misc"),
    *("inv_strs", "inv_letters"),
)
_PLAIN = ("", "wall", "floor of a room", "dark part of a room", "corridor", "lit corridor")
_RECALLED = 20


def problems(
    folder: Path, split: str, seed: int, max_steps: int = 100, full_score: int = 200
) -> Iterator[Problem]:
    """A game's credit is the highest score that NetHack gave it, as a share of `full_score`."""
    if type(full_score) is not int or full_score < 1:
        raise DomainError("domain.yaml: full_score: give a whole number above 0.")
    return episodes(partial(_episode, full_score), "NetHack", split, seed, max_steps)


def _episode(full_score: int, world: int, max_steps: int, ask: Ask) -> tuple[list[str], float]:
    game = NLE(
        character="val-dwa-law-fem",
        max_episode_steps=max_steps + 1,
        observation_keys=_OBSERVED,
        actions=range(256),
        allow_all_yn_questions=True,
        fix_moon_phase=True,  # or else the date would change a replay
    )
    with closing(game):
        game.seed(world % 2**63, world % 2**63, reseed=False)
        seen, _ = game.reset()
        taken: list[str] = []
        score, ended = 0, False
        while len(taken) < max_steps and not ended:
            action = _action(ask(_describe(seen, taken)), asked=bool(seen["misc"][0]))
            taken.append(action)
            if action != WASTED:
                seen, _, ended, _, _ = game.step(ord(KEYS.get(action, action)))
                score = max(score, int(seen["blstats"][nethack.NLE_BL_SCORE]))
    return taken, min(1.0, score / full_score)


def _action(reply: str, asked: bool) -> str:
    """Return the action that a reply names. A letter is one only where the game asks a question."""
    if asked and re.fullmatch("[a-zA-Z$-]", reply := reply.strip()):
        return reply
    word = "-".join(reply.lower().split())
    return word if word in KEYS else WASTED


def _describe(seen: dict[str, Any], taken: list[str]) -> str:
    rows = (_text(row) for row in seen["chars"])
    carried = zip(seen["inv_letters"], seen["inv_strs"], strict=True)
    heading = "The game asks" if seen["misc"][0] else "Message"
    lines = [
        f"{heading}: {_text(seen['message']) or '(none)'}",
        "Map:",
        "\n".join(rows).strip("\n"),
        *(" ".join(_text(row).split()) for row in seen["tty_chars"][-2:]),
        *_sights(seen),
        *(f"You carry: {chr(letter)} - {_text(thing)}" for letter, thing in carried if letter),
        f"Your last actions: {' '.join(taken[-_RECALLED:]) or '(no actions)'}",
    ]
    return "\n".join(lines)


def _sights(seen: dict[str, Any]) -> Iterator[str]:
    """Yield what is on the map and where, other than walls and floors."""
    x, y = (int(seen["blstats"][index]) for index in (nethack.NLE_BL_X, nethack.NLE_BL_Y))
    names = seen["screen_descriptions"]
    for row, column in itertools.product(*map(range, names.shape[:2])):
        if (row, column) == (y, x) or seen["chars"][row, column] == ord(" "):
            continue
        if (thing := _text(names[row, column])) not in _PLAIN:
            ways = [f"{abs(row - y)} {'south' if row > y else 'north'}"] * (row != y)
            ways += [f"{abs(column - x)} {'east' if column > x else 'west'}"] * (column != x)
            yield f"You see: {thing}, {', '.join(ways)}"


def _text(characters: Any) -> str:
    return bytes(characters).partition(b"\0")[0].decode("latin-1").rstrip()
