"""One step, the same in every mode."""

import os
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from avo_ray import events, judging, machine, operators
from avo_ray.config.parts import OperatorPart
from avo_ray.errors import AvoError, PostponedError, RefusedTreeError, explained
from avo_ray.island import peers
from avo_ray.records import (
    UNLIMITED,
    Allowance,
    Attempt,
    Cost,
    Place,
    Proposal,
    Request,
    Score,
    Step,
    Variation,
)
from avo_ray.sandbox import Sandbox
from avo_ray.stats import derive_seed
from avo_ray.store.files import Files, snapshot
from avo_ray.store.git import Repo
from avo_ray.store.large import Store
from avo_ray.text import clip
from avo_ray.worker.bench import Bench
from avo_ray.worker.candidate import candidate_files
from avo_ray.worker.kit import Kit
from avo_ray.worker.sealed import run_selector
from avo_ray.worker.workspace import Station, StepWorkspace

if TYPE_CHECKING:
    from avo_ray.island import Island

Answer = TypeVar("Answer")
_REMEMBERED = 10_000
_LARGE_FILES_KEPT = 32


class Worker:
    """Serves a run's islands, which may be the plain class or its proxies on another machine."""

    def __init__(
        self,
        islands: Sequence["Island"],
        kit: Kit,
        environ: Mapping[str, str] | None = None,
        node: str = "local",
    ) -> None:
        self.place = Place(node, machine.hardware())
        self._islands, self._kit = islands, kit
        self._environ = environ = dict(os.environ if environ is None else environ)
        with ExitStack() as stack:
            sandbox = stack.enter_context(Sandbox(kit.sandbox, kit.hidden))
            benches = [
                Bench(kit.target, sandbox, environ, kit.gateway, k) for k in range(kit.roles)
            ]
            self._cache = Repo.create(sandbox.scratch / "cache.git")
            self._open = stack.pop_all()
        large = benches[0].target.spec.large
        self._store = Store(sandbox.scratch / "store", large, lambda d: islands[0].stored(d))
        self._stations = [
            Station(
                island,
                sandbox.scratch / f"i{index}",
                sandbox,
                benches[index % kit.roles],
                environ,
                kit,
                partial(self._files, index),
                self._store,
            )
            for index, island in enumerate(islands)
        ]
        self._fetched: dict[int, str] = {}
        self._trees: dict[str, str] = {}
        """Of the commits that it has judged, which it then need not fetch."""
        self._operators: dict[str, operators.Operator] = {}

    def run_step(
        self, island: int, step_id: int, part: OperatorPart | None, allowance: Allowance = UNLIMITED
    ) -> Attempt:
        """`part` is None for a step whose tree exists: a seed, a migrant or a recovered one."""
        home = self._islands[island]
        step = self.ask(island, step_id, part.name if part else "seed")
        proposal = step.proposal
        if proposal is None:
            assert part is not None
            proposal = self._vary(step, part, self._consult(step, part, allowance))
        attempt = self.judge(step, proposal)
        if (island, step_id) == (0, 0) and not home.standing().has_baselines:
            home.record(self._stations[0].bench.baselines())
        return attempt

    def ask(self, island: int, step_id: int, operator: str) -> Step:
        """Open a step. Where the selector evolves it runs here, as an island runs no candidate."""
        home, selection = self._islands[island], None
        if self._kit.ballots and (ballot := home.ballot(step_id)):
            station, files = self._stations[island], self._files(island, ballot.commit)
            selection = run_selector(ballot, files, station.confinement, station.scrub)
        return home.ask(step_id, operator, None, self.place, selection)

    def judge(self, step: Step, proposal: Proposal) -> Attempt:
        """Propose a tree, and measure it until the island has its verdict."""
        island, station = self._islands[step.island], self._stations[step.island]
        answer = island.propose(step, proposal)
        while isinstance(answer, Request):
            context = station.context(step.id, answer.peers, self._keep)
            measure = partial(
                station.bench.select, before=answer.score, context=context, candid=answer.candid
            )
            score, cost = self._fulfil(step.island, answer, measure, step.seed)
            if artifacts := [*score.artifacts.values()]:
                held = [self._held(step.island, oid) for oid in artifacts]
                island.keep(artifacts, peers.packed(self._cache, held))
            answer = island.tell(step, score, cost)
        self._trees[answer.commit] = answer.tree
        if len(self._trees) > _REMEMBERED:
            del self._trees[next(iter(self._trees))]
        self._store.trim(_LARGE_FILES_KEPT)
        return answer

    def test(self, island: int) -> None:
        """Score the island's champion and seed on the test split, if there is one."""
        for commit in self._islands[island].untested():
            self.score_afresh(island, commit)

    def score_afresh(self, island: int, commit: str) -> events.Tested:
        """With the whole evaluator, and on the test split where there is one."""
        home, station = self._islands[island], self._stations[island]
        target = station.bench.target
        home.require_hardware(self.place)
        split = "test" if "test" in target.spec.splits else target.selecting_split
        context = station.context(None, home.peers(commit) if self._kit.peers else ())
        measure = partial(station.bench.measure, split=split, stages_left=0, context=context)
        request = Request(commit, Score(True) if target.spec.score.noisy else None)
        score, cost = self._fulfil(island, request, measure, derive_seed(home.step(0).seed, split))
        home.record(tested := events.Tested(commit=commit, score=score, split=split, cost=cost))
        return tested

    def capture(self, folder: Path, island: int, parent: str, variation: Variation) -> Proposal:
        """A folder's files as a proposal. An edit out of bounds is kept, with its refusal."""
        station, home = self._stations[island], self._islands[island]
        files = candidate_files(folder, self._files(island, parent), station.scrub)
        files = self._store.filled(files)
        refusal, files = station.bench.target.bounds.violation(files), self._store.emptied(files)
        if digests := set(self._store.hashes(files).values()):
            for digest in home.lacks(digests):
                home.stow(self._store.get(digest))
        tree = self._cache.store(files)
        return Proposal(
            tree, self._cache.pack(tree, self._held(island, parent)), variation, refusal
        )

    def _vary(self, step: Step, part: OperatorPart, allowance: Allowance) -> Proposal:
        station, operator = self._stations[step.island], self._operator(part)
        workspace = self._workspace(step, part, allowance)
        began = time.monotonic()
        try:
            made = _guarded(operator.vary, workspace, lambda error: Variation(error=error))
        except PostponedError as error:
            if snapshot(workspace.path, workspace.parents[0]) == workspace.parents[0]:
                raise
            made = Variation(summary=f"(cut short: {error})")  # what it left is still judged
        finally:
            added = workspace.close()
        made = made or Variation()
        variation = replace(
            made,
            summary=station.scrub(made.summary),
            note=station.scrub("\n\n".join(filter(None, (added.strip(), made.note)))),
            cost=made.cost + Cost(operator_seconds=round(time.monotonic() - began, 4)),
            error=made.error and station.scrub(made.error),
            warnings=tuple(map(station.scrub, made.warnings)),
        )
        try:
            return self.capture(workspace.path, step.island, step.parents[0], variation)
        except RefusedTreeError as error:
            tree = self._cache.tree_of(self._held(step.island, step.parents[0]))
            return Proposal(tree, (), variation, refusal=station.scrub(str(error)))

    def _consult(self, step: Step, part: OperatorPart, allowance: Allowance) -> Allowance:
        """Have the operator answer the supervisor's brief if one is due. Returns what is left."""
        station, advise = self._stations[step.island], operators.adviser(self._operator(part))
        if advise is None or (due := station.island.consultation(step)) is None:
            return allowance
        reason, brief = due
        workspace = self._workspace(step, part, allowance, brief)
        try:
            workspace.log(f"--- the supervisor: {reason}\n")
            text = clip(station.scrub(_guarded(advise, workspace, lambda _: "")).strip(), 6000)
            workspace.log("--- the operator\n")
        finally:
            workspace.close()
        advice = events.Advised(text=text, source="supervisor", reason=reason, step=step.id)
        station.island.record(advice)
        if spent := workspace.meter.exhausted():
            raise PostponedError(f"The supervisor used the last of the budget ({spent}).")
        return workspace.meter.left()

    def _workspace(
        self, step: Step, part: OperatorPart, allowance: Allowance, brief: str | None = None
    ) -> StepWorkspace:
        parents = [self._files(step.island, parent) for parent in step.parents]
        station = self._stations[step.island]
        return StepWorkspace(station, step, parents, part.model_dump_json(), allowance, brief)

    def _operator(self, part: OperatorPart) -> operators.Operator:
        key = part.model_dump_json()
        if key not in self._operators:
            operator = operators.build(part, "run.yaml")
            operators.check_machine(operator, self._environ)
            self._operators[key] = operator
        return self._operators[key]

    def _fulfil(
        self,
        island: int,
        request: Request,
        measure: Callable[[Files, int], tuple[Score, Cost]],
        seed: int,
    ) -> tuple[Score, Cost]:
        costs = []

        def once(oid: str, seed: int) -> Score:
            score, cost = measure(self._files(island, oid), seed)
            costs.append(cost)
            return score

        score = judging.fulfil(request, once, seed, self._stations[island].bench.target.spec.score)
        return score, sum(costs, Cost())

    def _keep(self, artifacts: Files) -> str:
        return self._cache.commit(self._cache.store(artifacts), (), "artifacts\n", 0)

    def _files(self, island: int, oid: str) -> Files:
        return self._store.filled(self._cache.files(self._held(island, oid)))

    def _held(self, island: int, oid: str) -> str:
        """Its name in the cache. It is fetched as the difference from the last that was sent."""
        if (oid := self._trees.get(oid, oid)) not in self._cache:
            self._cache.unpack(self._islands[island].pack(oid, self._fetched.get(island)))
            self._fetched[island] = oid
        return oid

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _guarded(
    work: Callable[[StepWorkspace], Answer],
    workspace: StepWorkspace,
    failed: Callable[[str], Answer],
) -> Answer:
    """An operator's own bugs cost the step, not the run."""
    try:
        with explained():
            return work(workspace)
    except AvoError:
        raise
    except Exception as error:  # noqa: BLE001
        workspace.log(traceback.format_exc())
        return failed(f"the operator raised {error!r}")
