"""Scores a task agent, and the ensemble that it votes in. The answers stay in this process."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import agents
from agents import Member, Prediction, Predictions
from domain import Domain, load
from problem import SPLITS, DomainError, Problem, WrongAnswer

from avo_ray.evalkit import Result, report
from avo_ray.evalkit.intervals import wilson

Credits = dict[str, list[float]]
"""It maps each domain to the credit for each of its problems."""


class Grade(NamedTuple):
    credit: float
    feedback: str = ""


def evaluate(options: argparse.Namespace, artifacts: Path) -> Result:
    split, count = options.split, options.sample or getattr(options, options.split)
    chosen = {} if options.languages == ["all"] else {"languages": options.languages}
    domains = [load(name, split, count, chosen) for name in options.domains]
    wanted = ["agent", "ensemble"] if options.optimize == "both" else [options.optimize]
    credits: dict[str, Credits] = {}
    errors: list[str] = []
    for domain in domains:
        for who, predictions in _predict(options, domain, artifacts, wanted):
            grades = [_grade(domain, p, predictions[p.id]) for p in domain.problems]
            credits.setdefault(who, {})[domain.name] = [grade.credit for grade in grades]
            errors += [p.error for p in predictions.values() if p.error]
            folder = artifacts if who == "agent" else artifacts / who
            agents.store(folder / f"{domain.name}.jsonl", _rows(domain, split, predictions, grades))
    raised = f"\n{len(errors)} problems raised an error" if errors else ""
    raised += f". The first:\n{errors[0]}" if errors and split == "train" else ""
    if options.sample:
        return _sampled(domains, credits[wanted[0]], raised)
    figures = "; ".join(f"{who} {_interval(list(c.values()))}" for who, c in credits.items())
    return Result(
        {f"{who}/{d}": statistics.mean(c) for who in credits for d, c in credits[who].items()},
        notes=f"{figures}, on {split}.\nWhat counts: {' and '.join(wanted)}.{raised}",
        primary=statistics.mean(statistics.mean(c) for w in wanted for c in credits[w].values()),
    )


def _predict(
    options: argparse.Namespace, domain: Domain, artifacts: Path, wanted: list[str]
) -> Iterator[tuple[str, Predictions]]:
    voters = []
    if "agent" in wanted:
        sampled = agents.stored(artifacts, domain)
        own = agents.solve(options.workdir, domain, options.parallel, sampled)
        voters.append(Member("this", None, own))
        yield "agent", own
        if options.sample or not ("ensemble" in wanted or "AVO_PEERS" in os.environ):
            return
    others = agents.members(domain, options.split, options.parallel)
    voters += [m for m in others if all(m.predictions != voter.predictions for voter in voters)]
    yield "ensemble", agents.vote(options.workdir, domain, voters)


def _grade(domain: Domain, problem: Problem, prediction: Prediction) -> Grade:
    try:
        credit = 0.0 if prediction.error else float(problem.grade(prediction.text))
    except WrongAnswer as why:
        return Grade(0.0, str(why))
    if not 0 <= credit <= 1:
        raise DomainError(f"domains/{domain.name}: grade gave {credit}. Return 0 to 1.")
    return Grade(credit)


def _rows(
    domain: Domain, split: str, predictions: Predictions, grades: list[Grade]
) -> Iterator[dict[str, object]]:
    """Yield the rows to store. Held-out rows have no credit, since it would reveal the answers."""
    for problem, (credit, feedback) in zip(domain.problems, grades, strict=True):
        prediction = predictions[problem.id]
        row: dict[str, object] = {"id": problem.id, "prediction": prediction.text}
        if split == "train":
            row |= {"input": problem.input, "answer": problem.answer, "credit": credit}
            row |= {"feedback": feedback} if feedback else {}
        if prediction.error:
            row["error"] = prediction.error if split == "train" else "it raised"
        yield row


def _sampled(domains: list[Domain], credits: Credits, raised: str) -> Result:
    means = {name: statistics.mean(earned) for name, earned in credits.items()}
    short = [
        f"{d.name} must score above {d.threshold:g} on the sample."
        for d in domains
        if not means[d.name] > d.threshold
    ]
    metrics = {f"sample/{name}": mean for name, mean in means.items()}
    return Result(metrics, " ".join(short) + raised, primary=1 - len(short) / len(domains))


def _interval(domains: Sequence[list[float]]) -> str:
    """Describe the mean's Wilson interval. It errs wide if domains differ or give part credit."""
    mean = statistics.mean(map(statistics.mean, domains))
    count = len(domains) ** 2 / sum(1 / len(earned) for earned in domains)
    low, high = wilson(mean, count)
    span = f"{low:.3f} to {high:.3f}"
    return f"{mean:.3f} (95% interval {span}, {sum(map(len, domains))} problems)"


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is no count. Give a whole number above 0.")
    return int(text)


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(text.replace(",", " ").split())) or [""]


def main() -> None:
    parser = argparse.ArgumentParser("target_params", usage=argparse.SUPPRESS)
    parser.add_argument("--workdir", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--domains", type=_names, required=True)
    parser.add_argument("--languages", type=_names, default="all")
    parser.add_argument("--optimize", choices=("agent", "ensemble", "both"), default="agent")
    parser.add_argument("--split", choices=SPLITS, default="train")
    parser.add_argument("--sample", type=_count, help="score only so many, as the sample stage")
    for name in ("parallel", *SPLITS):
        parser.add_argument(f"--{name}", type=_count, default=1)
    options = parser.parse_args()
    artifacts = Path(os.environ.get("AVO_ARTIFACTS") or tempfile.mkdtemp())
    try:
        report(lambda: evaluate(options, artifacts))
    except DomainError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
