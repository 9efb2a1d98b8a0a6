"""What an evaluation may have besides its checkout: peers, a place for artifacts, and a model."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avo_ray import operators
from avo_ray.config.parts import GatewayPart
from avo_ray.config.target import SPEC, TargetSpec
from avo_ray.errors import RefusedTreeError
from avo_ray.island.peers import PEERS, lay_out
from avo_ray.meter import Meter
from avo_ray.records import FREE, UNLIMITED, Cost, Peer, Score, Split, Wait
from avo_ray.store.files import LINK, Files, snapshot
from avo_ray.target.launch import Launcher

MAX_ARTIFACTS = 32 * 2**20
_CHARGE_EVERY = 10.0
"""Seconds. An evaluation may make thousands of calls, too many for a line of the journal each."""

Evaluate = Callable[[Launcher], Score]


@dataclass(frozen=True)
class Context:
    """The caller's side of a measurement. With no `charge`, its spending is returned instead."""

    peers: Sequence[Peer] = ()
    read: Callable[[str], Files] | None = None
    keep: Callable[[Files], str] | None = None
    charge: Callable[[Cost], None] | None = None
    announce: Callable[[Wait], None] = lambda _: None

    def peers_at(self, folder: Path, split: Split) -> dict[str, str]:
        """Lay the peers out there. Returns the variable that tells a program of them."""
        if not (self.peers and self.read):
            return {}
        return {"AVO_PEERS": str(lay_out(folder, self.peers, split, self.read))}


class Surroundings:
    def __init__(
        self, spec: TargetSpec, gateway: GatewayPart | None, environ: Mapping[str, str]
    ) -> None:
        self._spec, self._environ = spec, environ
        self._model = operators.model(gateway) if gateway and spec.sandbox.model_calls else None

    def around(
        self, evaluate: Evaluate, launcher: Launcher, split: Split, context: Context
    ) -> tuple[Score, Cost]:
        """The score, and what was spent on the model and has not been charged."""
        if not (context.peers or self._spec.artifacts or self._model):
            return evaluate(launcher), FREE
        scratch = launcher.checkout.parent
        variables = context.peers_at(scratch / PEERS, split)
        if self._spec.artifacts:
            (scratch / "artifacts").mkdir()
            variables["AVO_ARTIFACTS"] = str(scratch / "artifacts")
        launcher = replace(launcher, variables=variables)
        score, cost = self._served(evaluate, launcher, context)
        score = replace(score, peers=tuple(peer.commit for peer in context.peers))
        if not (self._spec.artifacts and score.correct):
            return score, cost
        try:
            files = _collect(scratch / "artifacts", launcher)
        except RefusedTreeError as error:
            problem = launcher.scrub(f"{SPEC}: artifacts: {error}")
            return Score(False, failure="evaluator", error=problem), cost
        if files and context.keep:
            score = replace(score, artifacts={split: context.keep(files)})
        return score, cost

    def _served(
        self, evaluate: Evaluate, launcher: Launcher, context: Context
    ) -> tuple[Score, Cost]:
        """The run's budget does not bind here: half an evaluation would be a wrong score."""
        if self._model is None:
            return evaluate(launcher), FREE
        from avo_ray.operators.gateway import Gateway  # slow to import

        tab = _Tab(context.charge)
        meter = Meter(UNLIMITED, tab.add, context.announce)
        gateway = Gateway(
            self._model,
            launcher.checkout.parent / "gateway",
            self._spec.sandbox.model_calls,
            meter,
            self._environ,
            launcher.scrub.conceal,
            self._model.part.patience,
        )
        variables = {**launcher.variables, **gateway.variables}
        try:
            with gateway:
                score = evaluate(replace(launcher, variables=variables, timer=meter.timer))
        finally:
            tab.settle()
        if gateway.refused:
            score = Score(False, failure="crash", error=f"the evaluation was {gateway.refused}")
        return replace(score, model_calls=gateway.calls), tab.owed


class _Tab:
    def __init__(self, charge: Callable[[Cost], None] | None) -> None:
        self.owed, self._charge, self._since = FREE, charge, time.monotonic()

    def add(self, cost: Cost) -> None:
        self.owed += cost
        if time.monotonic() - self._since >= _CHARGE_EVERY:
            self.settle()

    def settle(self) -> None:
        if self._charge and self.owed != FREE:
            self._charge(self.owed)
            self.owed, self._since = FREE, time.monotonic()


def _collect(folder: Path, launcher: Launcher) -> Files:
    """Plain files only, as a link would be followed from outside the sandbox."""
    found = snapshot(folder) if folder.is_dir() and not folder.is_symlink() else {}
    if sum(len(file.data) for file in found.values()) > MAX_ARTIFACTS:
        raise RefusedTreeError(f"they take more than {MAX_ARTIFACTS >> 20} MiB. Store less.")
    return {
        path: file._replace(data=launcher.scrub.without_secrets(file.data))
        for path, file in found.items()
        if file.mode != LINK
    }
