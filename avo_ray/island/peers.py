"""Peers, the versions that an evaluation may read, and the artifacts that evaluations leave."""

import heapq
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from avo_ray.history import History
from avo_ray.records import Attempt, Pack, Peer, Score, Split
from avo_ray.store.files import Files, write_files
from avo_ray.store.git import Repo

EVALUATIONS = "evaluations"
"""The folder in `.avo/` where operators find the train split's artifacts."""
PEERS = "peers"
"""The one where they find the other islands' versions."""
Reader = Callable[[str], Files]


def pinned(history: History, count: int, score: Score | None = None) -> tuple[Peer, ...]:
    """The inherited peers and the `count` best versions, or those that `score` was taken with.

    With turns they are always the other islands' newest, so the seed and the champion are tested
    beside the same.
    """
    if history.started.role:
        return history.pinned
    if not count:
        return ()
    if score is None:
        best = heapq.nlargest(count, history.versions, key=lambda v: history.rank(v.score))
        return (*history.started.peers, *map(_as_peer, best))
    inherited = history.started.peers
    own = (history[commit] for commit in score.peers[len(inherited) :])
    return (*inherited, *map(_as_peer, own))


def _as_peer(version: Attempt) -> Peer:
    artifacts = version.score.artifacts if version.score else {}
    return Peer(version.name, version.commit, version.primary, version.metrics, artifacts)


def commits(peers: Iterable[Peer]) -> list[str]:
    return [oid for peer in peers for oid in (peer.commit, *peer.artifacts.values())]


def refs(history: History) -> dict[str, str]:
    """For all that a later run could take as peers."""
    return {_ref(oid): oid for oid in commits(history.started.peers)} | {
        _ref(oid): oid for v in history.versions if v.score for oid in v.score.artifacts.values()
    }


def _ref(oid: str) -> str:
    return f"refs/kept/{oid}"


def packed(repo: Repo, artifacts: Iterable[str]) -> Pack:
    return tuple(item for oid in artifacts for item in repo.pack(oid, None))


def packed_whole(repo: Repo, peers: Sequence[Peer]) -> Pack:
    packs = (repo.pack_history(oid, lambda _: False) for oid in commits(peers))
    return tuple(dict.fromkeys(item for pack in packs for item in pack))


def keep(repo: Repo, oids: Iterable[str], pack: Pack) -> None:
    """Store a pack, and hold those commits of it against `git gc`."""
    repo.unpack(pack)
    for oid in oids:
        repo.set_ref(_ref(oid), oid)


def lay_out(folder: Path, peers: Sequence[Peer], split: Split, read: Reader) -> Path:
    """Only this split's artifacts, since what is said of train reaches operators."""
    listing = []
    for index, peer in enumerate(peers):
        home, stored = folder / str(index), peer.artifacts.get(split)
        write_files(home / "files", read(peer.commit))
        write_files(home / "artifacts", read(stored) if stored else {})
        facts = {"name": peer.name, "primary": peer.primary, "metrics": peer.metrics}
        listing.append(facts | {part: str(home / part) for part in ("files", "artifacts")})
    (folder / "peers.json").write_text(json.dumps(listing))
    return folder / "peers.json"


def evaluations(attempts: Iterable[Attempt]) -> dict[int, str]:
    """By step, the artifacts that an operator may see."""
    scored = ((a.step, a.score.artifacts) for a in attempts if a.score)
    return {step: artifacts["train"] for step, artifacts in scored if "train" in artifacts}


def write_evaluations(folder: Path, repo: Repo, found: Mapping[int, str]) -> None:
    for step, oid in found.items():
        write_files(folder / str(step), repo.files(oid))
