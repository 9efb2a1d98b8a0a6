"""Finds a rollout's answer, and the majority answer among several rollouts."""

import re
from collections.abc import Callable, Sequence

Same = Callable[[str, str], bool]
MAX_ANSWER = 300


def last_boxed(text: str) -> str | None:
    """Return the last `\\boxed{}`'s content, or None if it is empty, too long or never closed."""
    _, found, rest = text.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", rest[: MAX_ANSWER + 1] if found else ""):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return rest[: brace.start()].strip() or None
    return None


def majority(answers: Sequence[str | None], same: Same) -> tuple[str | None, float]:
    """Return the commonest answer (the earliest in a tie) and its share of all, None included."""
    votes: dict[str, int] = {}
    for answer in filter(None, answers):
        known = answer if answer in votes else next((v for v in votes if same(v, answer)), answer)
        votes[known] = votes.get(known, 0) + 1
    best = max(votes, key=votes.__getitem__, default=None)
    return best, votes[best] / len(answers) if best else 0.0


def majority_of_answered(answers: Sequence[str | None], same: Same) -> tuple[str | None, float]:
    """Return the commonest answer and its share of those that are not None.

    If under half answered, or no two agree, there is no sign that the task has an answer, and the
    result is (None, 0).
    """
    given = list(filter(None, answers))
    best, share = majority(given, same)
    supported = 2 * len(given) >= len(answers) and round(share * len(given)) >= 2
    return (best, share) if supported else (None, 0.0)
