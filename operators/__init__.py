"""Operators edit a workspace. They never report a score."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

from avo_ray.config.parts import GatewayPart, Part
from avo_ray.config.run import Budget
from avo_ray.config.target import TargetSpec
from avo_ray.records import Variation
from avo_ray.store.files import Files
from avo_ray.workspace import Workspace

if TYPE_CHECKING:
    from avo_ray.operators.gateway import Model

BUILT_IN = {
    "mutate": "avo_ray.operators.mutate:Mutate",
    "command": "avo_ray.operators.command:Command",
    "mock": "avo_ray.operators.command:Command",
    "claude_cli": "avo_ray.operators.claude_cli:ClaudeCli",
    "agent_sdk": "avo_ray.operators.agent_sdk:AgentSdk",
    "api": "avo_ray.operators.api:Api",
    "openai": "avo_ray.operators.openai:OpenAI",
    "self": "avo_ray.operators.self_improve:SelfImprove",
    "train": "avo_ray.operators.train:Train",
}


class Operator(Protocol):
    """It may also have these methods. The first four raise InputError before a run begins.

    - `check(seed_files)`: can it vary this program?
    - `check_target(spec, where)`: does the target have what it needs?
    - `check_machine(environ)`: does the worker's machine have what it needs?
    - `announce(budget) -> str | None`: what a user is told at the start, such as that it costs.
    - `advise(workspace) -> str`: answers the supervisor's brief, which `workspace.brief()` gives.
      It is skipped where `advises` is False.

    A fault that only a person can mend, such as a bad key, is an AvoError: it stops the run.
    """

    def vary(self, workspace: Workspace) -> Variation:
        """Change the files in `workspace.path`, and say what was done."""


def build(part: Part, where: str) -> Operator:
    operator: Operator = part.build(BUILT_IN, Operator, where, "operator")
    return operator


def model(part: GatewayPart, where: str = "run.yaml") -> "Model":
    """A gateway's settings, checked."""
    from avo_ray.operators.gateway import Model  # slow to import, and most runs have none

    return Model(part, where)


def check(operator: Operator, spec: TargetSpec, seed: Files, where: str) -> None:
    if hasattr(operator, "check_target"):
        operator.check_target(spec, where)
    if hasattr(operator, "check"):
        operator.check(seed)


def check_machine(operator: Operator, environ: Mapping[str, str]) -> None:
    if hasattr(operator, "check_machine"):
        operator.check_machine(environ)


def announce(operator: Operator, budget: Budget) -> str | None:
    return operator.announce(budget) if hasattr(operator, "announce") else None


def adviser(operator: Operator) -> Callable[[Workspace], str] | None:
    return getattr(operator, "advise", None) if getattr(operator, "advises", True) else None
