"""An evaluator scores files on a clean checkout, with the worker's own copy of the target."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from avo_ray.config.parts import GatewayPart
from avo_ray.config.target import SPEC
from avo_ray.core.errors import AvoError, InputError, RefusedTreeError
from avo_ray.core.events import Baselines
from avo_ray.core.meter import Meter
from avo_ray.core.records import NO_VALID_REPORT, Cost, Peer, Score, Split
from avo_ray.island import peers
from avo_ray.sandbox import Finished, Sandbox
from avo_ray.store.files import Files, snapshot, write_files
from avo_ray.target import Target, denials, scoring
from avo_ray.target.checkout import Checkout, Checkouts
from avo_ray.target.launch import Launcher, fill
from avo_ray.target.weights import Weights, locate
from avo_ray.worker.devices import Claim, Devices, Resting
from avo_ray.worker.eval_context import EvalContext, Extras
from avo_ray.worker.timing_lock import timing_lock

Measure = Callable[[Files, int], tuple[Score, Cost]]
"""Scores files once, with a random seed."""


class Evaluator:
    def __init__(
        self,
        target_files: Files,
        sandbox: Sandbox,
        environ: Mapping[str, str],
        gateway: GatewayPart | None = None,
        island: int = -1,
        root: Path | None = None,
        claim: Claim | None = None,
    ) -> None:
        """`island` picks the role, if there are several. `root` is the user's own checkout."""
        if not (folder := sandbox.scratch / "target").exists():
            write_files(folder, target_files)
        whole = replace(Target.load(folder), root=root)
        self.target = whole.on_island(island)
        self._others = {role.role: role for role in whole.role_targets if role is not self.target}
        self.target.check_machine(environ)
        self.sandbox, self.environ = sandbox, environ
        self.devices = Devices(self.target.spec.requires, environ, claim)
        self._extras = Extras(self.target.spec, gateway, environ)
        self.tools = self.target.tools(environ)
        self._checkouts = Checkouts(sandbox.scratch, self._launcher)

    def measure(
        self,
        files: Files,
        seed: int,
        split: Split = "train",
        stages_left: int | None = None,
        resting: Resting = nullcontext,
        context: EvalContext | None = None,
        repeat: bool = False,
    ) -> tuple[Score, Cost]:
        """Score once on one split. `resting` surrounds any wait for a timing lock."""
        if split not in self.target.spec.splits:
            return Score(False, failure="evaluator", error=f"there is no {split} split"), Cost()
        context = context or self._among_seeds()
        # With peers, artifacts or a model, a stage may depend on more than the tree.
        with self.checkout(files, resting, reuse=not self._extras.are_used(context)) as checkout:
            began, launcher = time.monotonic(), checkout.launcher

            def evaluate(launcher: Launcher) -> Score:
                return scoring.evaluate(launcher, checkout, seed, split, stages_left, repeat)

            score, spent = self._extras.evaluate(evaluate, launcher, split, seed, context)
            seconds = round(time.monotonic() - began, 4)
            if score.error and files == self.target.seed_files():
                score = replace(score, error=denials.explain(score.error, launcher))
            if split == "train" and launcher.printed and not (repeat and score.correct):
                context.log(launcher.transcript())
        return score, replace(spent, evaluations=1, evaluator_seconds=seconds)

    def score(
        self,
        files: Files,
        seed: int,
        before: Score | None,
        context: EvalContext | None = None,
        candid: bool = False,
    ) -> tuple[Score, Cost]:
        """Return the score that judging uses: train's, then val's if the target has that split.

        With `before`, this repeats the last part of that measurement. Val's text is withheld,
        except for errors if `candid` is set and there is no train split to explain a failure.
        """
        split, cost = self.target.selecting_split, Cost()
        val_only = "train" not in self.target.spec.splits
        if val_only:
            before = before or Score(True)
        elif before is None:
            before, cost = self.measure(files, seed, context=context)
            if split == "train" or not before.correct or before.stages_left:
                return before, cost
            before = replace(before, train=before.primary, train_metrics=before.metrics)
        left = before.stages_left
        score, more = self.measure(files, seed, split, left, context=context, repeat=True)
        score = replace(score, counts=before.counts) if score.correct else score
        if split == "val" and not before.stages_left:
            # A candidate could put held-out data in its error, or have it put in the notes.
            error = score.error and (_BROKEN if score.failure in NO_VALID_REPORT else _UNTOLD)
            score = replace(
                score,
                notes=before.notes,
                error=score.error if val_only and candid else error,
                train=before.train,
                train_metrics=before.train_metrics,
                artifacts=before.artifacts | score.artifacts,
            )
        return score, cost + more

    def confirm(
        self, files: Files, seed: int, score: Score, log: Callable[[str], None] = lambda _: None
    ) -> tuple[Score, Cost]:
        """Run the target's slow check. Return `score` as confirmed, or else the failure."""
        with self.checkout(files) as checkout:
            began, launcher = time.monotonic(), checkout.launcher
            if (found := scoring.build(launcher, checkout, seed)).correct:
                found = scoring.confirm(launcher, seed)
            if launcher.printed:
                log(launcher.transcript())
            cost = Cost(evaluations=1, evaluator_seconds=round(time.monotonic() - began, 4))
        return replace(score, confirmed=found.counts) if found.correct else found, cost

    def profile(self, files: Files, resting: Resting = nullcontext) -> str:
        """Return what the target's profiler prints for these files."""
        if self.target.spec.profile is None:
            raise InputError(f"{self.target.spec.name}/{SPEC} has no `profile` command to run.")
        self.target.bounds.require(files)
        with self.checkout(files, resting) as checkout:
            if error := scoring.build(checkout.launcher, checkout, 0).error:
                raise AvoError(error)
            return scoring.profile(checkout.launcher, 0)

    def train(
        self,
        files: Files,
        seed: int,
        options: Mapping[str, object],
        context: EvalContext,
        meter: Meter,
        log: Callable[[str], None],
    ) -> tuple[Finished, Files]:
        """Run the target's trainer as an evaluation is run, but with its private paths hidden."""
        target, spec = self.target, self.target.spec
        assert spec.train is not None
        options = {**spec.train.options, **options}
        with self.checkout(files, meter.resting, reuse=False) as checkout:
            launcher, scrub = checkout.launcher, checkout.launcher.scrub
            done = replace(
                launcher,
                variables=peers.write(
                    launcher.checkout.parent, context.peers, "train", context.read
                ),
                timer=meter.timer,
                hidden=tuple(target.folder / path for path in spec.private),
            ).run(spec.train, seed, "train", options, lambda line: log(f"{scrub(line).rstrip()}\n"))
            done = replace(done, stdout=scrub(done.stdout), stderr=scrub(done.stderr))
            try:
                return done, files if done.problem else snapshot(launcher.checkout, files)
            except RefusedTreeError as error:
                return replace(done, problem=f"left files that are refused: {error}"), files

    def _among_seeds(self) -> EvalContext:
        """Outside a run, a role's peers are the other roles' seeds."""
        names = self._others if self.target.spec.reads_peers else ()
        seeds = [Peer(f"{name} v0", name, None, {}, {}) for name in names]
        return EvalContext(seeds, lambda name: self._others[name].seed_files())

    @cached_property
    def _weights(self) -> Weights | None:
        spec = self.target.spec
        return locate(*fill((spec.weights,), spec.params)) if spec.weights else None

    def baselines(self, start: Files | None = None) -> Baselines:
        """Score the target's baselines, and profile the files that the run starts from."""
        found, seed = Baselines(scores={}), self.target.seed_files
        if self.target.spec.baselines:
            with self.checkout(seed(), reuse=False) as checkout:
                found = scoring.baselines(checkout.launcher, self.target.selecting_split)
        with suppress(AvoError):  # an agent that asks for a profile is told why there is none
            profile = self.profile(start or seed()) if self.target.spec.profile else ""
            return replace(found, profile=profile)
        return found

    @contextmanager
    def checkout(
        self, files: Files, resting: Resting = nullcontext, reuse: bool = True
    ) -> Iterator[Checkout]:
        """Yield a clean checkout. The target's GPUs are held too, or else a timed one's machine."""
        with ExitStack() as stack:
            checkout = stack.enter_context(self._checkouts.open(files, reuse))
            checkout.launcher.printed.clear()
            stack.enter_context(self.devices.hold(resting))
            if self.target.spec.times_the_machine:
                with resting():
                    stack.enter_context(timing_lock(self.environ))
            yield checkout

    def _launcher(self, tree: Path) -> Launcher:
        if self.tools:
            self.tools.set_up(self.sandbox)
        target = self.target
        return Launcher(
            target.folder,
            target.spec,
            tree,
            self.sandbox,
            self.environ,
            role=target.role,
            weights=self._weights,
            tools=self.tools,
            devices=self.devices.for_evaluation,
        )


@contextmanager
def evaluator_for(target: Target, island: int = -1) -> Iterator[Evaluator]:
    """Yield an evaluator for measurements outside any run."""
    hidden = (target.folder / path for path in target.spec.secrets)
    with Sandbox(hidden=[path for path in hidden if path.exists()]) as sandbox:
        yield Evaluator(target.freeze(), sandbox, os.environ, island=island, root=target.root)


_UNTOLD = "it fails on val, whose details are held out"
_BROKEN = "the evaluator gave no valid report on val, whose details are held out"
