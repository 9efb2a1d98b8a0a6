"""ask, propose, tell. The journal decides, git holds the content, and all else is a view."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Self

from avo_ray import events, judging, populations, prompts, supervisor
from avo_ray.config import run as run_config
from avo_ray.errors import AvoError, InputError, PostponedError, StaleStepError
from avo_ray.island import exchange, peers, views
from avo_ray.island.frozen import FrozenTarget
from avo_ray.populations import ballots
from avo_ray.populations.migration import choose_parents
from avo_ray.records import (
    FREE,
    NOWHERE,
    Allowance,
    Attempt,
    Ballot,
    Changes,
    Cost,
    Cursor,
    Pack,
    Peer,
    Place,
    Proposal,
    Request,
    Score,
    Selection,
    Standing,
    Step,
    Variation,
)
from avo_ray.stats import derive_seed
from avo_ray.store import journal
from avo_ray.store.files import Files
from avo_ray.store.git import Repo
from avo_ray.store.large import Store
from avo_ray.store.layout import RunFolder
from avo_ray.store.lock import WriterLock
from avo_ray.text import Scrubber, clip, one_line

Record = events.Letter | events.Waited | events.Baselines | events.Tested


class Island:
    """Opening one takes its lock and repairs what a crash left. Calls are idempotent."""

    def __init__(self, root: Path, index: int = 0, *, in_session: bool = False) -> None:
        run = RunFolder(root)
        self.index, self.folder = index, run.island(index)
        with ExitStack() as stack:
            stack.enter_context(WriterLock(self.folder.lock))
            self.journal = journal.Journal(self.folder.journal)
            stack.callback(self.journal.close)
            self.history = self.journal.history
            if in_session and self.history.session_step and not self.history.stopped:
                self.journal.count_absence()  # the user's agent has been at work
            self._frozen = FrozenTarget(run, self.history.started.target_hash)
            self.target = self._frozen.target.on_island(index)
            self.store = Store(run.store, self.target.spec.large)
            self.config = run_config.load(run.config, {})
            self._population = populations.build(self.config.population_of(index), str(run.config))
            self.blind = populations.is_blind(self._population)
            self._scrub = Scrubber({root: "<run>"})
            self._consulting: int | None = None
            self.repo = Repo(self.folder.lineage, durable=True)
            self._catch_up()
            views.rebuild(self.folder, self.repo, self.history)
            if index == 0:
                views.furnish_run(run, self.target)
            self._open = stack.pop_all()

    def ask(
        self,
        step_id: int,
        operator: str,
        parents: Sequence[str] | None = None,
        place: Place = NOWHERE,
        selection: Selection | None = None,
    ) -> Step:
        """Open a step, or reissue an open one under a new attempt number."""
        self._catch_up()
        self._frozen.watch()
        if self.history.told(step_id):
            return self.step(step_id)
        self.require_hardware(place)
        before = self.history.in_flight.get(step_id)
        if before and (before.proposed or parents is None):
            parents, selection = before.asked.parents, before.asked.selection
        if before and before.proposed:
            operator = before.asked.operator
        if parents is None:
            chosen, selection = ballots.count(self.history, self._population, selection)
            parents = self._select(step_id, chosen) if step_id else ()
        attempt = before.asked.attempt + 1 if before else 1
        self.journal.append(
            events.Asked(
                step=step_id,
                attempt=attempt,
                parents=(*parents,),
                operator=operator,
                place=place,
                selection=selection,
            )
        )
        return self.step(step_id)

    def ballot(self, step_id: int) -> Ballot | None:
        """For a new step whose parent an evolved selector is to choose. `ask` takes the answer."""
        if step_id == 0 or step_id in self.history.in_flight or self.history.told(step_id):
            return None
        seed = self._seed("ballot", step_id)
        return ballots.issue(self.history, self._population, seed, self.steps_left())

    def _select(self, step_id: int, first: Attempt | None) -> list[str]:
        rng = Random(self._seed("select", step_id))
        chosen = choose_parents(self.history, self._population, self.config.crossover, rng, first)
        return [parent.commit for parent in chosen]

    def require_hardware(self, place: Place) -> None:
        if place.hardware and self.history.hardware not in ("", place.hardware):
            raise InputError(
                f"This run's scores were timed on {self.history.hardware}, and this machine is "
                f"{place.hardware}, so they cannot be compared. Go back to that machine, or begin "
                "a new run from this one's best with --from."
            )

    def step(self, step_id: int) -> Step:
        """A step that has been asked, as it stands."""
        seed = self._seed("step", step_id)
        if told := self.history.told(step_id):
            made = Proposal(told.tree, (), Variation())
            return Step(self.index, step_id, 0, seed, told.parents, told.operator, made)
        state, proposal = self.history.in_flight[step_id], None
        if state.proposed:
            proposal = Proposal(state.proposed.tree, (), Variation())
        elif step_id == 0:
            proposal = exchange.seed_proposal(self.repo, self.store, self.history, self.target)
        asked = state.asked
        return Step(
            self.index,
            step_id,
            asked.attempt,
            seed,
            asked.parents,
            asked.operator,
            proposal,
            self.blind,
        )

    def propose(self, step: Step, proposal: Proposal) -> Attempt | Request:
        """Make an operator's work safe. Answers with the verdict, or the measurement to take."""
        if told := self._fence(step):
            return told
        if self.history.in_flight[step.id].proposed is None:
            variation = proposal.variation
            self._catch_up()
            self.repo.unpack(proposal.pack)
            self.repo.set_ref(views.pending_ref(step.id), proposal.tree)
            proposed = events.Proposed(
                step=step.id,
                tree=proposal.tree,
                summary=clip(self._scrub(variation.summary).strip(), 4000),
                note=clip(self._scrub(variation.note).strip(), 50_000),
                error=variation.error and clip(self._scrub(variation.error).strip(), 4000),
                refusal=proposal.refusal and self._scrub(proposal.refusal),
                ignored_mate=variation.ignored_mate,
                warnings=tuple(one_line(self._scrub(w), 600) for w in variation.warnings[:10]),
                cost=variation.cost,
            )
            self.journal.append(proposed)
            if proposed.note:
                views.write_notes(self.folder, self.history)
        answer = judging.screen(self.history, self._population, self.history.in_flight[step.id])
        if isinstance(answer, Request):
            return self._with_peers(answer)
        return self._commit(step, answer, FREE)

    def tell(self, step: Step, score: Score, cost: Cost) -> Attempt | Request:
        """Take a measurement in. Answers with the verdict, or the next measurement to take."""
        if told := self._fence(step):
            return told
        answer = judging.rule(self.history, self._population, self._proposed(step).tree, score)
        if isinstance(answer, Request):
            self.journal.append(events.Spent(step=step.id, cost=cost))
            return self._with_peers(answer)
        return self._commit(step, answer, cost)

    def _with_peers(self, request: Request) -> Request:
        history = self.history
        own_seed = not history.champion and (history.disinherited or not history.started.inherited)
        return replace(request, peers=self._peers(request.score), candid=bool(own_seed))

    def _peers(self, score: Score | None) -> tuple[Peer, ...]:
        reads = self.target.spec.reads_peers
        return peers.pinned(self.history, self.config.peers, score) if reads else ()

    def _commit(self, step: Step, ruling: judging.Ruling, cost: Cost) -> Attempt:
        if step.id == 0 and ruling.outcome != "accepted":
            raise self._unfit_seed(ruling, cost)
        state, proposed = self.history.in_flight[step.id], self._proposed(step)
        version = self.history.next_version if ruling.outcome == "accepted" else None
        if state.arrived:
            commit = state.arrived.commit
        else:
            message = views.commit_message(step, proposed.summary, version, ruling)
            commit = self.repo.commit(proposed.tree, state.parents, message, step.id)
        self.repo.add_ref(views.step_ref(step.id), commit)
        self.journal.append(  # the commit point: what follows is rebuilt after a crash
            events.Told(
                step=step.id,
                commit=commit,
                outcome=ruling.outcome,
                version=version,
                new_best=ruling.new_best,
                score=ruling.score,
                reason=ruling.reason,
                cost=cost,
            )
        )
        attempt = self.history[commit]
        views.after_attempt(self.folder, self.repo, self.history, attempt)
        return attempt

    def _unfit_seed(self, ruling: judging.Ruling, cost: Cost) -> AvoError:
        history, spec = self.history, self.target.spec
        own_seed = self.index == 0 or history.started.role
        if own_seed and history.started.inherited and not history.disinherited:
            self.journal.append(events.Disinherited(reason=ruling.reason, cost=cost))
            return PostponedError("The target's own seed is next.")
        role = self.target.role and f", as the {self.target.role},"
        return InputError(
            f"The seed of {spec.name}{role} "
            f"{'could not be scored' if ruling.outcome == 'error' else 'fails its gate'}: "
            f"{ruling.reason}\nA run needs a correct seed. Mend {spec.seed}/ or the evaluator, "
            "then start again."
        )

    def _fence(self, step: Step) -> Attempt | None:
        """The verdict if there is one already. A superseded attempt is turned away."""
        told = self.history.told(step.id)
        if told is None and self.history.in_flight[step.id].asked.attempt != step.attempt:
            raise StaleStepError(f"Step {step.id} was reissued after attempt {step.attempt}.")
        return told

    def _proposed(self, step: Step) -> events.Proposed:
        proposed = self.history.in_flight[step.id].proposed
        if proposed is None:
            raise AvoError(f"Step {step.id} was told before it was proposed.")
        return proposed

    def _seed(self, purpose: str, step_id: int) -> int:
        return derive_seed(self.config.seed, self.index, step_id, purpose)

    def _catch_up(self) -> None:
        """Take in what arrived from outside: the inbox, and edits to NOTES.md."""
        for path, event in journal.letters(self.folder.inbox):
            self.record(event)
            path.unlink()
        if edit := views.edit_to_notes(self.folder, self.history):
            self.journal.append(replace(edit, text=self._scrub(edit.text)))
            views.write_notes(self.folder, self.history)

    def record(self, event: Record) -> None:
        """Journal what is no part of a verdict. Its text has been scrubbed."""
        if not (isinstance(event, events.Letter) and event.letter in self.history.letters):
            self.journal.append(event)

    def log(self, step_id: int, text: str) -> None:
        views.add_to_log(self.folder, step_id, self._scrub(text))

    # For workers.

    def pack(self, oid: str, base: str | None) -> Pack:
        return self.repo.pack(oid, base)

    def keep(self, artifacts: Collection[str], pack: Pack) -> None:
        """Store an evaluation's artifacts, before the score that names them is told."""
        peers.keep(self.repo, artifacts, pack)

    def peers(self, commit: str | None = None) -> tuple[Peer, ...]:
        """Those that a commit was scored with, or that a new candidate would be."""
        return self._peers(self.history[commit].score if commit else None)

    def pinned(self) -> tuple[Peer, ...]:
        """The other islands' versions, for an operator."""
        return self.history.pinned

    def stored(self, digest: str) -> bytes:
        return self.store.get(digest)

    def lacks(self, digests: Collection[str]) -> list[str]:
        return [digest for digest in digests if digest not in self.store]

    def stow(self, data: bytes) -> None:
        """Store a large file, before the tree that names it is proposed."""
        self.store.put(data)

    def steps_left(self) -> int | None:
        """Of this island's share, with those in flight."""
        share = self.config.share_of(self.index)
        return None if share is None else max(share - self.history.steps, 0)

    def changes(self, cursor: Cursor) -> Changes:
        return exchange.changes(self.repo, self.history, cursor, self.blind)

    def prompt(self, step: Step, left: Allowance) -> str:
        return self._prompts(prompts.Places()).step(step.id, step.parents, left)

    def consultation(self, step: Step) -> tuple[str, str] | None:
        """The stall and the supervisor's brief, if one is due and no other step is asking."""
        stall = None if self.blind else supervisor.diagnose(self.history, self.config.supervisor)
        if stall is None or (
            self._consulting != step.id and self._consulting in self.history.in_flight
        ):
            return None
        self._consulting = step.id
        return stall.reason, self._prompts(prompts.Places()).supervisor(stall)

    def _prompts(self, places: prompts.Places) -> prompts.Prompts:
        return prompts.Prompts(self.target, self.history, self.config, self.blind, places)

    def untested(self) -> list[str]:
        """The commits that the final report still needs on the test split."""
        history = self.history
        if "test" not in self.target.spec.splits or history.champion is None:
            return []
        wanted = dict.fromkeys((history.champion.commit, history.versions[0].commit))
        return [commit for commit in wanted if commit not in history.tested]

    def files(self, oid: str) -> Files:
        """With the large ones whole."""
        return self.store.filled(self.repo.files(oid))

    # For other islands.

    def landmarks(self) -> set[str]:
        """Some commits that a neighbour need not send again."""
        return exchange.landmarks(self.history)

    def emigrant(self, after: int | None, known: Collection[str]) -> exchange.Migrant:
        """The champion as of that many own steps, or of now."""
        history = self.history
        chosen = (
            (history.champion or history.head) if after is None else history.champion_after(after)
        )
        return exchange.migrant(self.repo, history, chosen, known)

    def receive(self, migrant: exchange.Migrant) -> None:
        """Open a step for a migrant, unless this island has seen its commit before."""
        arrived = replace(migrant.arrived, step=self.history.new_step)
        expected = (s.arrived.commit for s in self.history.in_flight.values() if s.arrived)
        if arrived.commit not in self.history and arrived.commit not in expected:
            self.keep(arrived.score.artifacts.values() if arrived.score else (), migrant.pack)
            self.repo.set_ref(views.pending_ref(arrived.step), arrived.commit)
            self.journal.append(arrived)

    def newest(self) -> tuple[Peer, Pack]:
        return exchange.newest(self.repo, self.store, self.history, self.target)

    def pin(self, others: Sequence[tuple[Peer, Pack]]) -> None:
        """Take the other islands' newest versions as the peers of the steps to come."""
        if (pinned := tuple(peer for peer, _ in others)) != self.history.pinned:
            for peer, pack in others:
                peers.keep(self.repo, [peer.commit], pack)
            self.journal.append(events.Pinned(peers=pinned))

    # For the engine.

    def standing(self) -> Standing:
        return replace(self.history.standing(), elapsed=self.journal.elapsed)

    def advance_clock(self, elapsed: float) -> None:
        self.journal.advance_clock(elapsed)

    def stop(self, reason: str, detail: str = "") -> None:
        self._catch_up()
        self.journal.append(events.Stopped(reason=reason, detail=self._scrub(detail)))

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
