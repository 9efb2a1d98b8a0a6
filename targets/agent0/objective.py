"""Computes rewards, advantages and clip ranges. It needs no model."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

from sacrebleu.metrics.bleu import BLEU
from scipy.cluster.hierarchy import fcluster, linkage

CLIP = 0.2
TOOL_BONUS, PAID_CALLS = 0.05, 4
CLUSTER_DISTANCE = 0.5
Form = Literal["authors", "squared"]
Repetition = Literal["templates", "authors"]

_BLEU = BLEU(tokenize="none", smooth_method="floor", smooth_value=0.1, effective_order=True)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def bleu_distance(first: str, second: str) -> float:
    """Return 1 - BLEU over words. BLEU is not symmetric, so both directions are averaged."""
    both = _BLEU.sentence_score(first, [second]).score + _BLEU.sentence_score(second, [first]).score
    return max(1 - both / 200, 0.0)


def template_distance(first: str, second: str) -> float:
    """Return 0 for tasks that differ only in numbers, spacing and case, and else BLEU distance."""
    return 0.0 if _template(first) == _template(second) else bleu_distance(first, second)


def _template(task: str) -> str:
    return "".join(_NUMBER.sub("0", task).casefold().split())


def clusters(tasks: Sequence[str], form: Repetition) -> list[int]:
    """Label each task by average-linkage clustering. Clusters 0.5 or more apart stay apart."""
    if len(tasks) < 2:
        return [1] * len(tasks)
    distance = template_distance if form == "templates" else bleu_distance
    tree = linkage([distance(*pair) for pair in combinations(tasks, 2)], "average")
    return [int(label) for label in fcluster(tree, CLUSTER_DISTANCE - 1e-9, "distance")]


def repetition(tasks: Sequence[str], batch: int, form: Repetition) -> list[float]:
    """Return the share of the batch in each task's cluster. `batch` counts malformed tasks too."""
    labels = clusters(tasks, form)
    sizes = Counter(labels)
    return [sizes[label] / batch for label in labels]


def task_reward(p: float, calls: Sequence[int], repeated: float) -> float:
    """Return a well-formed task's reward. `calls` counts the tool calls in each of its answers."""
    tools = statistics.fmean(min(count, PAID_CALLS) for count in calls)
    return 1 - 2 * abs(p - 0.5) + TOOL_BONUS * tools - repeated


def advantages(rewards: Sequence[float]) -> list[float]:
    """Return GRPO's advantages: each reward less the mean, in sample standard deviations."""
    if len(set(rewards)) < 2:
        return [0.0] * len(rewards)
    mean, spread = statistics.fmean(rewards), statistics.stdev(rewards)
    return [(reward - mean) / (spread + 1e-6) for reward in rewards]


def adpo(p: float, form: Form) -> tuple[float, float]:
    """Return the advantages' scale and the upper clip, for a label with the vote share `p`."""
    if form == "squared":
        return p**2, CLIP * (1 - p)
    return 0.5 + 0.5 * _clamp((p - 0.3) / 0.5), CLIP + 0.1 * _clamp((0.8 - p) / 0.5)


def _clamp(value: float) -> float:
    return min(max(value, 0.0), 1.0)
