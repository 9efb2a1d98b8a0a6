"""In a rollout the model writes, stops at a tool's block, and goes on after the tool's output."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from random import Random
from typing import Protocol

from domain import RoleConfig
from toolbox import Toolbox

MAX_CALLS = 4
_OUTPUT = re.compile(r"(?<=```)(\s*\n```output\n.*?\n```\n?)", re.DOTALL)


@dataclass(eq=False)
class Rollout:
    prompt: tuple[int, ...]
    rng: Random | None = None
    """If it is None, decoding is greedy."""
    tokens: list[int] = field(default_factory=list)
    logp: list[float] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    """It holds 1 for the model's own tokens, and 0 for a tool's."""
    pieces: list[str] = field(default_factory=list)
    """The model's text and the tools' outputs alternate here, and the model's comes first."""
    call: Future[str] | None = None
    """The rollout is waiting for this tool call."""

    def add(self, token: int, logp: float = 0.0, *, own: bool = True) -> None:
        self.tokens.append(token)
        self.logp.append(logp)
        self.mask.append(int(own))

    @property
    def calls(self) -> int:
        return len(self.pieces) // 2

    @property
    def own_text(self) -> str:
        return "\n".join(self.pieces[::2])

    @property
    def last_output(self) -> str:
        return self.pieces[2 * self.calls - 1] if self.calls else ""

    @property
    def text(self) -> str:
        return "".join(self.pieces)


Pause = Callable[[Rollout, str, bool], bool]


class Writer(Protocol):
    """Describes what a rollout needs from a model."""

    end: int
    batch: int

    def prompt(self, role: RoleConfig, task: str) -> tuple[int, ...]: ...

    def encode(self, text: str) -> list[int]: ...

    def write(self, rollouts: Sequence[Rollout], pause: Pause) -> None:
        """Add tokens to each until `pause(rollout, the new text, whether it ended)` is true."""


def generate(
    writer: Writer,
    role: RoleConfig,
    tasks: Sequence[str],
    count: int,
    rng: Random,
    tools: Toolbox | None = None,
    greedy: int = 0,
) -> list[list[Rollout]]:
    """Return `count` rollouts of each task. The first `greedy` take the likeliest tokens.

    A tool's call starts at once, while the rest of the batch goes on writing. The batch resumes
    together, so that the result does not depend on how long a call takes.
    """
    groups = [
        [Rollout(prompt, None if n < greedy else Random(rng.getrandbits(64))) for n in range(count)]
        for prompt in (writer.prompt(role, task) for task in tasks)
    ]

    def pause(rollout: Rollout, new: str, ended: bool) -> bool:
        text = new if rollout.pieces else role.begin + new
        block = tools.block(text) if tools else None
        ended = ended or sum(rollout.mask) >= role.max_tokens
        if not (block or ended or (role.stop and role.stop.search(text))):
            return False
        if tools and block and not ended and rollout.calls < MAX_CALLS:
            rollout.call = tools.submit(*block)
        rollout.pieces.append(text)
        return True

    everyone = [rollout for group in groups for rollout in group]
    for start in range(0, len(everyone), writer.batch):
        active = everyone[start : start + writer.batch]
        while active:
            writer.write(active, pause)
            active = [rollout for rollout in active if _resumed(writer, rollout)]
    return groups


def _resumed(writer: Writer, rollout: Rollout) -> bool:
    call, rollout.call = rollout.call, None
    if call:
        output = call.result().replace("```", "'''")
        gap = "" if rollout.pieces[-1].endswith("\n") else "\n"
        _append(writer, rollout, f"{gap}```output\n{output}\n```\n", own=False)
    return call is not None


def replay(writer: Writer, role: RoleConfig, task: str, solution: str) -> Rollout:
    """Return a solution as a rollout that the model wrote, with its output blocks masked."""
    rollout = Rollout(writer.prompt(role, task))
    for index, piece in enumerate(_OUTPUT.split(solution.removeprefix(role.begin))):
        _append(writer, rollout, piece, own=index % 2 == 0)
    rollout.add(writer.end)
    return rollout


def _append(writer: Writer, rollout: Rollout, text: str, *, own: bool) -> None:
    rollout.pieces.append(text)
    for token in writer.encode(text):
        rollout.add(token, own=own)
