"""A worker has one client for each island, and a cache that spares it calls to them."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from avo_ray.core import events
from avo_ray.core.handle import Handle
from avo_ray.core.measuring import Sampler
from avo_ray.core.records import (
    Attempt,
    Cost,
    Peer,
    Proposal,
    Request,
    Sample,
    Score,
    Variation,
    Wait,
)
from avo_ray.core.text import one_line
from avo_ray.island import Island, artifacts
from avo_ray.store.files import Files, remove
from avo_ray.store.git import Repo
from avo_ray.store.large import LargeFiles
from avo_ray.store.model_queue import ModelRequest
from avo_ray.store.scrub import Scrubber
from avo_ray.worker.candidate import candidate_files
from avo_ray.worker.config import WorkerConfig
from avo_ray.worker.eval_context import EvalContext
from avo_ray.worker.evaluator import Evaluator, Measure
from avo_ray.worker.evolved import ScriptRunner
from avo_ray.worker.mirror import Mirror
from avo_ray.worker.repeats import Repeats

_COMMITS_KEPT = 10_000
_LARGE_FILES_KEPT = 32


class ObjectCache:
    """Holds the git objects and large files that a worker has made or fetched, for all islands."""

    def __init__(
        self, folder: Path, large: Sequence[str], any_island: Handle[Island], borrow: Sequence[Path]
    ) -> None:
        self.repo = Repo.create(folder / "cache.git", borrow=borrow)
        self.large_files = LargeFiles(
            folder / "store", large, lambda digest: any_island.call(Island.large_file, digest)
        )
        self.trees: dict[str, str] = {}
        """It maps each commit that this worker had judged to its tree, which is here already."""

    def remember(self, attempt: Attempt) -> None:
        self.trees[attempt.commit] = attempt.tree
        if len(self.trees) > _COMMITS_KEPT:
            del self.trees[next(iter(self.trees))]
        self.large_files.trim(_LARGE_FILES_KEPT)

    def store_artifacts(self, files: Files) -> str:
        return self.repo.commit(self.repo.store(files), (), "artifacts\n", 0)


class IslandClient:
    """Moves files and costs to and from one island, and owns the folder for its steps."""

    def __init__(
        self,
        index: int,
        island: Handle[Island],
        config: WorkerConfig,
        evaluator: Evaluator,
        cache: ObjectCache,
    ) -> None:
        self.island, self.config, self.evaluator, self.cache = island, config, evaluator, cache
        scratch = evaluator.sandbox.scratch
        # These paths stay the same from step to step, as agents key their conversations by them.
        self.folder, self.work = scratch / f"i{index}", scratch / f"i{index}" / "work"
        self.scrub = Scrubber({self.work: ".", scratch: "<scratch>"}, evaluator.environ)
        self._memories: dict[str, tuple[dict[str, Any], Path]] = {}
        self._last_fetched: str | None = None

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.island, self.files, self.folder)

    @cached_property
    def script_runner(self) -> ScriptRunner:
        return ScriptRunner(self.folder / "script", self.evaluator)

    def memory(self, key: str, fresh: bool) -> tuple[dict[str, Any], Path]:
        """Return the dict and the folder that one operator keeps between steps."""
        place = self.folder / f"state-{len(self._memories)}"
        memory, state = self._memories.setdefault(key, ({}, place))
        if fresh:
            memory.clear()
            remove(state)
        state.mkdir(parents=True, exist_ok=True)
        return memory, state

    def files(self, oid: str) -> Files:
        """Return a commit's files, with each large file's hash replaced by its content."""
        return self.cache.large_files.with_contents(self.cache.repo.files(self._fetch(oid)))

    def tree_of(self, commit: str) -> str:
        return self.cache.repo.tree_of(self._fetch(commit))

    def _fetch(self, oid: str) -> str:
        """Bring a commit or a tree into the cache if it is missing, and return its id there."""
        if (oid := self.cache.trees.get(oid, oid)) not in self.cache.repo:
            self.cache.repo.unpack(self.island.call(Island.pack, oid, self._last_fetched))
            self._last_fetched = oid
        return oid

    def candidate(self, folder: Path, parent: Files) -> Files:
        return candidate_files(folder, parent, self.scrub, self.evaluator.target.spec.ignored)

    def capture(self, folder: Path, parent: str, variation: Variation) -> Proposal:
        """Turn a folder into a proposal. An edit out of bounds is kept, with its refusal."""
        repo, large = self.cache.repo, self.cache.large_files
        files = large.with_contents(self.candidate(folder, self.files(parent)))
        refusal, files = self.evaluator.target.bounds.violation(files), large.with_hashes(files)
        if digests := set(large.hashes(files).values()):
            for digest in self.island.call(Island.missing_large_files, digests):
                self.island.call(Island.store_large_file, large.get(digest))
        tree = repo.store(files)
        return Proposal(tree, repo.pack(tree, self._fetch(parent)), variation, refusal)

    def measure(self, request: Request, seed: int, step: int) -> tuple[Score, Cost]:
        """Do what an island requests. Return the score, and the cost that is not yet journaled."""
        context = self.context(step, request.peers, keep=self.cache.store_artifacts)
        context = replace(
            context, log=lambda text: self.island.call(Island.log_evaluation, step, text)
        )
        if request.score and request.confirm:
            files = self.files(request.tree)
            return self.evaluator.confirm(files, seed, request.score, context.log)
        measure = partial(
            self.evaluator.score, before=request.score, context=context, candid=request.candid
        )
        sampler, repeats = self.sampler(request, measure, seed, step)
        with self.evaluator.devices.hold():  # so that both sides of each pair get the same GPU
            return sampler.fulfil(request), repeats.unsaved_cost

    def sampler(
        self, request: Request, measure: Measure, seed: int, step: int | None = None
    ) -> tuple[Sampler, Repeats]:
        """Return a sampler that measures this island's commits, and what counts its cost."""
        save = partial(self.charge, step)
        repeats = Repeats(request, lambda oid, seed: measure(self.files(oid), seed), save)
        sampling = self.evaluator.target.spec.score.sampling
        return Sampler(repeats.measure, sampling, seed, lambda: repeats.seconds), repeats

    def send_artifacts(self, score: Score) -> None:
        """Have the island store a score's artifacts, before the score that names them is told."""
        if commits := list(score.artifacts.values()):
            pack = artifacts.packed(self.cache.repo, map(self._fetch, commits))
            self.island.call(Island.store_artifacts, commits, pack)

    def context(
        self, step: int | None, peers: Sequence[Peer], keep: Callable[[Files], str] | None = None
    ) -> EvalContext:
        """Return the context of an evaluation whose spending goes straight to the journal."""
        charge, announce = partial(self.charge, step), partial(self.announce, step or 0)
        return EvalContext(peers, self.files, keep, charge, announce, self.poll_model_queue)

    def poll_model_queue(self, request: ModelRequest | str) -> str | None:
        return self.island.call(Island.poll_model_queue, request)

    def charge(self, step: int | None, cost: Cost, samples: tuple[Sample, ...] = ()) -> None:
        kept = () if step is None else samples
        spent = events.Spent(step=step, cost=cost, letter=uuid.uuid4().hex[:12], samples=kept)
        self.island.call(Island.record, spent)

    def announce(self, step: int, wait: Wait) -> None:
        wait = replace(wait, reason=one_line(self.scrub(wait.reason), 300))
        self.island.call(Island.record, events.Waited(step=step, wait=wait))
