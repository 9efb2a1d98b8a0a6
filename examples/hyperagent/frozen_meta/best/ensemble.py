"""Makes one answer from those of several versions."""

from collections import Counter
from typing import Any


def combine(task: dict[str, str], votes: list[dict[str, Any]]) -> str:
    """The commonest prediction, and of equals the first. Votes have member, score, prediction."""
    counts = Counter(str(vote["prediction"]) for vote in votes)
    return counts.most_common(1)[0][0] if counts else ""
