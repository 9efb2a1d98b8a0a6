"""Gets predictions from a version's task agent or ensemble, each in its own process."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domain import Domain
from problem import Problem

from avo_ray.evalkit import Incorrect, PythonCandidate, require

MAX_ANSWER = 50_000
_NO_LIMIT = 1e7
"""Only the stage's timeout applies, as only that one pauses during an outage."""


@dataclass(frozen=True)
class Prediction:
    text: str
    error: str = ""


Predictions = dict[str, Prediction]
"""The keys are problem ids."""
Call = Callable[..., str]


class _ProblemFailed(Exception):
    """The candidate failed on one problem, and loses only that problem."""


def solve(workdir: Path, domain: Domain, parallel: int, known: Predictions) -> Predictions:
    """Return the task agent's predictions. Those that are `known` are not asked for again."""

    def one(call: Call, problem: Problem) -> str:
        def ask(text: str) -> str:
            return call(domain.task(text))

        return problem.play(ask) if problem.play else ask(problem.input)

    todo = [problem for problem in domain.problems if problem.id not in known]
    return known | _each(workdir, "task_agent", "solve", todo, parallel, one)


def _each(
    workdir: Path,
    module: str,
    function: str,
    problems: Sequence[Problem],
    parallel: int,
    one: Callable[[Call, Problem], str],
) -> Predictions:
    def work(candidate: PythonCandidate, share: Sequence[Problem]) -> Predictions:
        def call(*arguments: object) -> str:
            try:
                answer = candidate.call(function, *arguments)
            except Incorrect as error:
                if not str(error).startswith(f"{function} failed"):
                    raise
                raise _ProblemFailed(str(error).replace(f"{workdir}/", "")) from None
            if not isinstance(answer, str | int | float):
                raise _ProblemFailed(f"{function} must return text, not {type(answer).__name__}")
            return str(answer).strip()[:MAX_ANSWER]

        found = {}
        for problem in share:
            try:
                found[problem.id] = Prediction(one(call, problem))
            except _ProblemFailed as error:
                found[problem.id] = Prediction("", str(error))
        return found

    shares = [problems[start::parallel] for start in range(min(parallel, len(problems)))]
    with ExitStack() as stack:
        copies = [
            stack.enter_context(PythonCandidate(workdir, module, timeout=_NO_LIMIT)) for _ in shares
        ]
        with ThreadPoolExecutor(parallel) as pool:
            return {id: p for found in pool.map(work, copies, shares) for id, p in found.items()}


@dataclass(frozen=True)
class Member:
    name: str
    score: float | None
    """This is its agent's recorded score in the domain. The candidate has none yet."""
    predictions: Predictions


def members(domain: Domain, split: str, parallel: int) -> list[Member]:
    """Return the peers that were scored in this domain, best first, without exact repeats."""
    listing, metric = os.environ.get("AVO_PEERS"), f"agent/{domain.name}"
    peers: list[dict[str, Any]] = json.loads(Path(listing).read_text()) if listing else []
    found: list[Member] = []
    for peer in sorted(peers, key=lambda peer: -peer["metrics"].get(metric, 0)):
        if metric not in peer["metrics"]:
            continue
        predictions = stored(Path(peer["artifacts"]), domain)
        if split == "test":  # nothing has been run on it before
            with suppress(Incorrect):
                predictions = solve(Path(peer["files"]), domain, parallel, predictions)
        if predictions and all(predictions != member.predictions for member in found):
            found.append(Member(peer["name"], peer["metrics"][metric], predictions))
    return found


def vote(workdir: Path, domain: Domain, voters: Sequence[Member]) -> Predictions:
    require(
        all(any(p.id in voter.predictions for voter in voters) for p in domain.problems),
        f"the ensemble alone needs an existing archive with predictions for {domain.name}. Begin "
        "with --from RUN, set `peers` in the config, and keep that run's domains and sizes.",
    )

    def one(call: Call, problem: Problem) -> str:
        cast = ((voter, voter.predictions.get(problem.id)) for voter in voters)
        votes = [
            {"member": voter.name, "score": voter.score, "prediction": prediction.text}
            for voter, prediction in cast
            if prediction and not prediction.error
        ]
        return call(domain.task(problem.input), votes)

    return _each(workdir, "ensemble", "combine", domain.problems, 1, one)


def stored(folder: Path, domain: Domain) -> Predictions:
    path = folder / f"{domain.name}.jsonl"
    rows = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {row["id"]: Prediction(row["prediction"], row.get("error", "")) for row in rows}


def store(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
