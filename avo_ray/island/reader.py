"""Workers and session commands read an island through this class."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from avo_ray import populations
from avo_ray.config import run as run_config
from avo_ray.core import combining, judging
from avo_ray.core.errors import InputError
from avo_ray.core.history import History, OpenStep
from avo_ray.core.records import Allowance, Attempt, Changes, Cursor, Pack, Peer, Place, Score
from avo_ray.core.seeds import derive_seed
from avo_ray.island import artifacts, peers, views
from avo_ray.prompts import memory, supervisor
from avo_ray.prompts.render import ALONE, UNATTENDED, Places, Prompts, Team
from avo_ray.store import journal
from avo_ray.store.files import Files
from avo_ray.store.git import Repo
from avo_ray.store.large import LargeFiles
from avo_ray.store.layout import RunFolder
from avo_ray.store.model_queue import ModelQueue, ModelRequest
from avo_ray.target import Target

LOGS_SHOWN = 10
"""An operator gets the evaluation logs of this many steps. The run folder keeps them all."""


class IslandReader:
    """Answers questions about an island and changes nothing, so it needs no lock."""

    def __init__(self, run: RunFolder, history: History) -> None:
        self.run, self.history, self.index = run, history, history.started.island
        self.folder = run.island(self.index)

    @classmethod
    def open(cls, run: RunFolder, index: int) -> Self:
        """Read the island as its writer will see it, with its inbox and edits to its notes."""
        folder = run.island(index)
        history = journal.read_with_inbox(folder.journal, folder.inbox)
        if edit := views.edit_to_notes(folder, history):
            history.apply(edit)
        return cls(run, history)

    @cached_property
    def config(self) -> run_config.RunConfig:
        return run_config.load(self.run.config, {})

    @cached_property
    def target(self) -> Target:
        return Target.load(self.run.target).on_island(self.index)

    @cached_property
    def population(self) -> populations.Population:
        return populations.build(self.config.population_of(self.index), str(self.run.config))

    @cached_property
    def repo(self) -> Repo:
        return Repo(self.folder.lineage, durable=True)

    @cached_property
    def large_files(self) -> LargeFiles:
        return LargeFiles(self.run.store, self.target.spec.large)

    @property
    def blind(self) -> bool:
        return populations.is_blind(self.population)

    @property
    def head_is_best(self) -> bool:
        return bool(getattr(self.population, "head_is_best", False))

    def budget(self) -> run_config.Budget:
        return self.config.budget

    # What becomes of a step when others are judged, or disqualified, while it is open.

    def overtakers(self, step: OpenStep | Attempt) -> list[Attempt]:
        """Return the versions that have come since a session's step began, and that it lacks."""
        found = combining.overtakers(self.history, step.parents, step.meanwhile)
        return [] if self.blind else [v for v in found if v.new_best or self.head_is_best]

    def is_outdated(self, step: OpenStep) -> bool:
        """Return whether a step that is begun again should get new parents."""
        objection = self.history.disqualifications.objection(step.parents)
        return not step.proposed and bool(objection or self.overtakers(step))

    def next_step_of(self, agent: str) -> int:
        """Return the id of an agent's open step, or else of the step that it would get."""
        open_steps = self.history.in_flight.items()
        own = (id for id, step in open_steps if step.own and step.asked.agent == agent)
        return min(own, default=self.history.new_step)

    def offer(self, agent: str) -> tuple[Attempt, Attempt] | None:
        """Return two gains for the agent to combine, if its last step overlapped another's."""
        return None if self.blind else combining.offer(self.history, agent, self.head_is_best)

    def migrants_from(self, ancestor: str) -> tuple[str, ...]:
        """Return the migrants, judged or not, that descend from a commit."""
        history = self.history
        commits = [attempt.commit for attempt in history.attempts if attempt.migrant]
        commits += [step.arrived.commit for step in history.in_flight.values() if step.arrived]
        return tuple(commit for commit in commits if self.repo.descends_from(commit, ancestor))

    # The program's files.

    def files(self, oid: str) -> Files:
        """Return a commit's files, with each large file's hash replaced by its content."""
        return self.large_files.with_contents(self.repo.files(oid))

    def pack(self, oid: str, base: str | None) -> Pack:
        return self.repo.pack(oid, base)

    def large_file(self, digest: str) -> bytes:
        return self.large_files.get(digest)

    def poll_model_queue(self, request: ModelRequest | str) -> str | None:
        return ModelQueue(self.run.requests).poll(request)

    def missing_large_files(self, digests: Collection[str]) -> list[str]:
        return [digest for digest in digests if digest not in self.large_files]

    # What an operator is shown.

    def prompt(
        self,
        step: int,
        parents: Sequence[str],
        left: Allowance,
        places: Places = UNATTENDED,
        team: Team = ALONE,
    ) -> str:
        return self._prompts(places).step(step, parents, left, team)

    def supervisor_brief(self, places: Places = UNATTENDED) -> str:
        stall = supervisor.diagnose(self.history, self.config.supervisor)
        return self._prompts(places).supervisor(stall)

    def _prompts(self, places: Places) -> Prompts:
        notes = memory.digest(self._remembered())
        return Prompts(self.target, self.history, self.config, self.blind, places, notes)

    def search(self, words: str) -> str:
        """Return the notes and attempts that an operator may see and that have these words."""

        def diff(attempt: Attempt) -> str:
            path = self.run.island(attempt.island).rejected / views.diff_name(attempt)
            return path.read_text("utf-8", "replace") if path.exists() else ""

        return memory.search(self._remembered(), words, diff)

    def _remembered(self) -> list[History]:
        """Return the histories whose notes an operator here may read, with this island's first."""
        if self.blind:
            return []
        islands = self.config.islands
        others = [k for k in range(islands.count) if islands.share_notes and k != self.index]
        return [self.history, *(IslandReader.open(self.run, k).history for k in others)]

    def stall(self) -> supervisor.Stall | None:
        """Return the stall that calls for the supervisor. A blind island has no supervisor."""
        return None if self.blind else supervisor.diagnose(self.history, self.config.supervisor)

    def steps_left(self) -> int | None:
        """Return what is left of this island's share of the steps, those in flight included."""
        share = self.config.share_of(self.index)
        return None if share is None else max(share - self.history.steps, 0)

    def changes(self, cursor: Cursor, with_objects: bool) -> Changes:
        """Return what an operator may see that is newer than `cursor`.

        A caller that reads this island's own repository needs no git objects, and also gets the
        refs of discarded edits.
        """
        history, first = self.history, cursor.attempts == 0
        attempts = history.attempts[cursor.attempts : 1 if self.blind else None]
        refs = views.attempt_refs(attempts) | (views.inherited_ref(history) if first else {})
        evaluations, pack = artifacts.on_train(attempts), list[tuple[int, bytes]]()
        if with_objects:
            unsent = {attempt.commit for attempt in attempts}
            for commit in dict.fromkeys(refs.values()):
                pack += self.repo.pack_history(commit, lambda c: c in history and c not in unsent)
                unsent.discard(commit)
            pack += artifacts.packed(self.repo, evaluations.values())
        else:
            refs |= views.discarded_refs(history)
        logs = ((a.step, views.evaluation_log(self.folder, a.step)) for a in attempts[-LOGS_SHOWN:])
        notes = [] if self.blind else history.note_parts
        same_notes = cursor.notes_edition == history.notes_edition
        seen, ruled_out = cursor.attempts + len(attempts), len(history.disqualifications.given)
        listed = attempts if ruled_out == cursor.disqualifications else history.attempts[:seen]
        return Changes(
            cursor=Cursor(seen, history.notes_edition, len(notes), ruled_out),
            pack=tuple(pack),
            refs=refs,
            scores=views.scores(listed),
            notes="".join(notes[cursor.notes_parts if same_notes else 0 :]),
            evaluations=evaluations,
            logs={step: path.read_text("utf-8", "replace") for step, path in logs if path.exists()},
        )

    # What a measurement needs.

    def random_seed(self, purpose: str, step: int) -> int:
        """Return the random seed for one choice. Stored runs depend on each `purpose` label."""
        return derive_seed(self.config.seed, self.index, step, purpose)

    def peers(self, score: Score | None = None) -> tuple[Peer, ...]:
        """Return the peers that `score` was taken with, or those of a new candidate."""
        reads = self.target.spec.reads_peers
        return peers.choose(self.history, self.config.peers, score) if reads else ()

    def peers_of(self, commit: str) -> tuple[Peer, ...]:
        return self.peers(self.history[commit].score)

    def trial_peers(self) -> tuple[Peer, ...]:
        """Return the peers of an operator's trial. If it is blind, none is from this island."""
        return () if self.blind and not self.pinned() else self.peers()

    def trial_rival(self) -> Attempt:
        """Return the version that a trial is compared with. A blind operator has only the seed."""
        return (
            self.history.versions[0] if self.blind else self.history.champion or self.history.head
        )

    def shortfall(self, score: Score) -> str | None:
        return judging.shortfall_in(self.history, score)

    def pinned(self) -> tuple[Peer, ...]:
        """Return the other islands' versions, where islands take turns."""
        return self.history.pinned

    def untested(self) -> list[str]:
        """Return those of the champion and the seed that still need a score on the test split."""
        history = self.history
        if "test" not in self.target.spec.splits or history.champion is None:
            return []
        wanted = dict.fromkeys((history.champion.commit, history.versions[0].commit))
        if history.started.noisy and history.champion.commit not in history.tested:
            return list(wanted)  # the seed's figure must come from the same pairs
        return [commit for commit in wanted if commit not in history.tested]

    def uncompared(self, commit: str) -> tuple[Attempt, Attempt] | None:
        """Return a version and the seed, if noise calls for fresh pairs of the two for a report."""
        history = self.history
        version, seed = history[commit], history.versions[0]
        stages = {history.rank(each.score)[0] for each in (version, seed)}
        wanted = history.started.noisy and version.tree != seed.tree and len(stages) == 1
        return (version, seed) if wanted and commit not in history.compared else None

    def require_hardware(self, place: Place) -> None:
        """Raise InputError if timings from `place` cannot be compared with this island's."""
        if place.hardware and self.history.hardware not in ("", place.hardware):
            raise InputError(
                f"This run's scores were timed on {self.history.hardware}, and this machine is "
                f"{place.hardware}, so they cannot be compared. Go back to that machine, or begin "
                "a new run from this one's best with --from."
            )
