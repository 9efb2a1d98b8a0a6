"""A domain's loader yields problems. A candidate is sent only a problem's `input`."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")
Ask = Callable[[str], str]


class DomainError(Exception):
    """A domain's files are wrong. The message names the file, the field and the fix."""


class WrongAnswer(Exception):
    """A grader raises it to give no credit and say why. Operators see that on train only."""


@dataclass(frozen=True)
class Problem:
    input: str
    grade: Callable[[str], float]
    """It returns a prediction's credit, 0 to 1. It must never run the prediction unconfined."""
    answer: str = ""
    """Operators are shown it, on the train split only."""
    play: Callable[[Ask], str] | None = None
    """It plays an episode, asking the agent as often as needed, and returns what `grade` gets."""
    key: str = ""
    """It tells problems with the same input apart."""

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.key}\0{self.input}".encode()).hexdigest()[:16]


def matches(answer: str) -> Callable[[str], float]:
    """Return a grader that gives full credit for the same words, in any case and spacing."""
    return lambda prediction: float(prediction.casefold().split() == answer.casefold().split())


def download(folder: Path, field: str, name: str, source: str = "") -> Path:
    """Return the path of the user's data, which a run's `target_files` lays into the folder."""
    if not (path := folder / str(name)).exists():
        raise DomainError(
            f"domain.yaml: {field}: '{name}' is not there. "
            + (f"Get it from {source}. " if source else "")
            + f"Put it, or a link to it, at DIR/domains/{folder.name}/{name}, and add "
            "`--set target_files=DIR`."
        )
    return path


def split_of(text: str) -> str:
    """Choose a split by content, so that a problem that comes up twice is never in two splits."""
    return SPLITS[int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) % len(SPLITS)]
