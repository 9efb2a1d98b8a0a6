"""Besides its checkout, an evaluation may get peers, a folder for artifacts, and a model."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avo_ray.config.parts import GatewayPart
from avo_ray.config.target import SPEC, TargetSpec
from avo_ray.core.errors import InputError, RefusedTreeError
from avo_ray.core.meter import Meter
from avo_ray.core.records import FREE, UNLIMITED, Cost, Peer, Score, Split, Wait
from avo_ray.island import peers
from avo_ray.llm.gateway import Gateway, GatewayModel
from avo_ray.llm.session import SessionClient
from avo_ray.store.files import LINK, Files, snapshot
from avo_ray.store.model_queue import Poll
from avo_ray.target.launch import Launcher

MAX_ARTIFACTS = 32 * 2**20
_CHARGE_EVERY = 10.0
"""Model calls are journaled every so many seconds, as an evaluation may make thousands."""

Evaluate = Callable[[Launcher], Score]


def _no_queue(_: object) -> None:
    raise InputError("gateway.kind: `session` needs a run, which holds its requests. Start one.")


@dataclass(frozen=True)
class EvalContext:
    """The caller supplies these to a measurement. With no `charge`, its spending is returned."""

    peers: Sequence[Peer] = ()
    read: Callable[[str], Files] = lambda _: {}
    keep: Callable[[Files], str] | None = None
    charge: Callable[[Cost], None] | None = None
    announce: Callable[[Wait], None] = lambda _: None
    poll: Poll = _no_queue
    log: Callable[[str], None] = lambda _: None
    """It gets what the commands print on the train split. Repeats that pass are left out."""


class Extras:
    def __init__(
        self, spec: TargetSpec, gateway: GatewayPart | None, environ: Mapping[str, str]
    ) -> None:
        self._spec, self._environ = spec, environ
        self._model = GatewayModel(gateway) if gateway and spec.sandbox.model_calls else None

    def are_used(self, context: EvalContext) -> bool:
        return bool(context.peers or self._spec.artifacts or self._model)

    def evaluate(
        self, evaluate: Evaluate, launcher: Launcher, split: Split, seed: int, context: EvalContext
    ) -> tuple[Score, Cost]:
        """Return the score, and any spending on the model that has not been charged."""
        if not self.are_used(context):
            return evaluate(launcher), FREE
        scratch = launcher.checkout.parent
        variables = peers.write(scratch, context.peers, split, context.read)
        if self._spec.artifacts:
            (scratch / "artifacts").mkdir()
            variables["AVO_ARTIFACTS"] = str(scratch / "artifacts")
        launcher = replace(launcher, variables=variables)
        score, cost = self._with_gateway(evaluate, launcher, seed, context)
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

    def _with_gateway(
        self, evaluate: Evaluate, launcher: Launcher, seed: int, context: EvalContext
    ) -> tuple[Score, Cost]:
        """Serve model calls with no budget, because half an evaluation would be a wrong score."""
        if self._model is None:
            return evaluate(launcher), FREE
        charges = _BatchedCharges(context.charge)
        meter = Meter(UNLIMITED, charges.add, context.announce)
        # Only a noisy target's evaluations need answers of their own. Others share them.
        session = SessionClient(context.poll, seed if self._spec.score.noisy else 0, launcher.scrub)
        gateway = Gateway(
            self._model,
            launcher.checkout.parent / "gateway",
            self._spec.sandbox.model_calls,
            meter,
            self._environ,
            launcher.scrub.conceal,
            session,
            self._model.part.patience,
        )
        variables = {**launcher.variables, **gateway.variables}
        try:
            with gateway:
                score = evaluate(replace(launcher, variables=variables, timer=meter.timer))
        finally:
            charges.flush()
        if gateway.refused:
            score = Score(False, failure="crash", error=f"the evaluation was {gateway.refused}")
        return replace(score, model_calls=gateway.calls), charges.pending


class _BatchedCharges:
    def __init__(self, charge: Callable[[Cost], None] | None) -> None:
        self.pending, self._charge, self._since = FREE, charge, time.monotonic()

    def add(self, cost: Cost) -> None:
        self.pending += cost
        if time.monotonic() - self._since >= _CHARGE_EVERY:
            self.flush()

    def flush(self) -> None:
        if self._charge and self.pending != FREE:
            self._charge(self.pending)
            self.pending, self._since = FREE, time.monotonic()


def _collect(folder: Path, launcher: Launcher) -> Files:
    """Read the artifacts. Links are dropped, as they would be followed outside the sandbox."""
    found = snapshot(folder) if folder.is_dir() and not folder.is_symlink() else {}
    if sum(len(file.data) for file in found.values()) > MAX_ARTIFACTS:
        raise RefusedTreeError(f"they take more than {MAX_ARTIFACTS >> 20} MiB. Store less.")
    return {
        path: file._replace(data=launcher.scrub.without_secrets(file.data))
        for path, file in found.items()
        if file.mode != LINK
    }
