"""What crosses an island's border: migrants, peers, an earlier run's best, and mirrors."""

from collections.abc import Collection
from dataclasses import dataclass

from avo_ray.events import Arrived
from avo_ray.history import History
from avo_ray.island import peers, views
from avo_ray.records import Attempt, Changes, Cursor, Pack, Peer, Proposal, Variation
from avo_ray.store.git import Repo
from avo_ray.store.large import Store
from avo_ray.target import Target
from avo_ray.text import one_line

_LANDMARKS = 32


@dataclass(frozen=True, slots=True)
class Migrant:
    arrived: Arrived
    pack: Pack


def migrant(repo: Repo, history: History, attempt: Attempt, known: Collection[str]) -> Migrant:
    # A score that was taken beside this island's versions means nothing on another.
    score = None if attempt.score is None or attempt.score.peers else attempt.score
    arrived = Arrived(
        step=0,
        origin=history.started.island,
        commit=attempt.commit,
        tree=attempt.tree,
        parents=attempt.parents,
        summary=attempt.summary,
        note=attempt.note,
        score=score,
        hardware=attempt.place.hardware,
    )
    artifacts = peers.packed(repo, score.artifacts.values() if score else ())
    return Migrant(arrived, repo.pack_history(attempt.commit, known.__contains__) + artifacts)


def landmarks(history: History) -> set[str]:
    """What has lately come from a neighbour, or may have gone to one."""

    def add(found: list[str], attempt: Attempt) -> None:
        if attempt.new_best or attempt.migrant:
            found.append(attempt.commit)

    found = history.fold("landmarks", list[str], add)
    return {*found[:1], *found[-_LANDMARKS:]}


def seed_proposal(repo: Repo, store: Store, history: History, target: Target) -> Proposal:
    """The target's seed, or the best of the run that this one began from."""
    inherited, unfit = history.started.inherited, history.disinherited
    if inherited and not unfit:
        files, made = repo.files(inherited), Variation("the earlier run's best")
        if lack := store.lack(files):
            return Proposal(repo.store(files), (), made, lack)
        files = target.bounds.transplant(store.filled(files))
        return Proposal(repo.store(store.emptied(files)), (), made, target.bounds.violation(files))
    summary = "seed"
    if unfit:
        summary = f"seed, as the earlier run's best fails here: {one_line(unfit.reason, 600)}"
    return Proposal(repo.store(store.emptied(target.seed_files())), (), Variation(summary))


def newest(repo: Repo, store: Store, history: History, target: Target) -> tuple[Peer, Pack]:
    """The head as another island's peer. Until there is one, the target's own seed."""
    role = history.started.role
    if history.champion:
        head = history.head
        peer = Peer(f"{role} {head.name}", head.tree, head.primary, head.metrics, {})
    else:
        peer = Peer(f"{role} v0", repo.store(store.emptied(target.seed_files())), None, {}, {})
    return peer, repo.pack(peer.commit, None)


def changes(repo: Repo, history: History, cursor: Cursor, blind: bool) -> Changes:
    """Its size depends on what is new, not on the length of the lineage."""
    attempts = history.attempts[cursor.attempts : 1 if blind else None]
    later = {attempt.commit for attempt in attempts}
    refs = views.attempt_refs(attempts)
    tips = [attempt.commit for attempt in attempts]
    if cursor.attempts == 0 and (inherited := history.started.inherited):
        refs[views.INHERITED] = inherited
        tips.append(inherited)
    pack: list[tuple[int, bytes]] = []
    for commit in tips:
        pack += repo.pack_history(commit, lambda oid: oid in history and oid not in later)
        later.discard(commit)
    evaluations = peers.evaluations(attempts)
    pack += peers.packed(repo, evaluations.values())
    parts = [] if blind else history.note_parts
    same_notes = cursor.notes_edition == history.notes_edition
    return Changes(
        cursor=Cursor(cursor.attempts + len(attempts), history.notes_edition, len(parts)),
        pack=tuple(pack),
        refs=refs,
        scores=views.scores(attempts),
        notes="".join(parts[cursor.notes_parts if same_notes else 0 :]),
        evaluations=evaluations,
    )
