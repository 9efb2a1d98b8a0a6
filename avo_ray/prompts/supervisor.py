"""These functions say when an island needs new directions, and which directions still hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from avo_ray.config.run import Supervision
from avo_ray.core.history import Advice, History
from avo_ray.core.records import Attempt
from avo_ray.core.text import counted, one_line

_LOOK_BACK = 200
_DIRECTIONS_SHOWN = 3
_SMALL_GAIN = 0.01
SHRUNK_GAINS = (
    "The last gain was under 1%, so tuning this design has little left to give. Before you spend "
    "more on it, work out what limits the score now, and list ways to remove that work altogether. "
    "Take the one with the largest estimated gain, and tune again only when the list is empty."
)


@dataclass(frozen=True, slots=True)
class Stall:
    reason: str
    level: int
    """It starts at 1, and goes up for each set of directions that has failed to end the stall."""


def diagnose(history: History, settings: Supervision) -> Stall | None:
    """Look for a stall in the island's own steps since its last new best or its last advice."""
    if not settings.enabled or history.champion is None:
        return None
    advised = history.advice[-1].step if history.advice else 0
    recent = _own(history.attempts[-max(_LOOK_BACK, 2 * settings.patience) :], advised)
    window = recent[-history.stall :] if history.stall else []
    reason = _cycle(history, window, settings.repeats)
    if reason is None and len(window) >= settings.patience:
        reason = f"no new best in {counted(history.stall, 'step')}"
    return Stall(reason, len(failed_advice(history)) + 1) if reason else None


def gains_have_shrunk(history: History, settings: Supervision) -> bool:
    """Return whether the latest step found a small gain, where the one before was large.

    An agent that keeps finding small gains never stalls, so no supervisor would question it.
    """
    if not settings.enabled or history.attempts[-1] is not history.champion:
        return False
    bests = [version.primary for version in history.versions if version.new_best][-3:]
    if len(bests) < 3 or None in bests:
        return False
    first, second, third = (best or 0.0 for best in bests)
    was_large = abs(second - first) >= _SMALL_GAIN * abs(first)
    return was_large and abs(third - second) < _SMALL_GAIN * abs(second)


def failed_advice(history: History) -> list[Advice]:
    """Return the supervisor's directions since the last new best."""
    best = history.champion.step if history.champion else 0
    return [a for a in history.advice if a.step > best and a.given.source == "supervisor"]


def directions(history: History, settings: Supervision) -> list[Advice]:
    """Advice holds until a step that was shown it finds a new best, or `expire` have not."""
    holding = []
    for advice in history.advice[-_DIRECTIONS_SHOWN:]:
        later = history.attempts[advice.told : advice.told + settings.expire + _LOOK_BACK]
        shown = _own(later, advice.step)
        if advice.given.text and len(shown) < settings.expire:
            holding += [] if any(attempt.new_best for attempt in shown) else [advice]
    # The supervisor's newest replace its older ones, which did not work. A person's stay.
    older = [advice for advice in holding if advice.given.source == "supervisor"][:-1]
    return [advice for advice in holding if advice not in older]


def _own(attempts: Sequence[Attempt], first_step: int) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.own and attempt.step >= first_step]


def _cycle(history: History, window: Sequence[Attempt], repeats: int) -> str | None:
    undoing = [attempt.step for attempt in window if _undoes(history, attempt)]
    if len(undoing) >= repeats - 1:
        return f"edits undo each other, at steps {', '.join(map(str, undoing))}"
    failures = Counter(
        re.sub(r"0x[0-9a-f]+|\d+", "N", attempt.reason)
        for attempt in window
        if attempt.outcome in ("incorrect", "error")
    )
    for reason, count in failures.most_common(1):
        if count >= repeats:
            return f"the same failure {count} times: {one_line(reason)}"
    for _, count in Counter(attempt.tree for attempt in window).most_common(1):
        if count >= repeats:
            return f"the same files were proposed {count} times"
    return None


def _undoes(history: History, attempt: Attempt) -> bool:
    """Return whether it went back to the files of one of its parent's last few ancestors."""
    ancestor = history[attempt.parents[0]]
    if ancestor.tree == attempt.tree:
        return False
    for _ in range(4):
        if not ancestor.parents or ancestor.parents[0] not in history:
            return False
        ancestor = history[ancestor.parents[0]]
        if ancestor.tree == attempt.tree:
            return True
    return False
