"""A trial scores an operator's unfinished edit and spends no step. Both modes' trials come here."""

from pathlib import Path

from avo_ray.core.handle import Handle
from avo_ray.core.measuring import Sampler
from avo_ray.core.meter import Meter
from avo_ray.core.records import Cost, Request, Score
from avo_ray.island import IslandReader, peers
from avo_ray.store.disk import replace_file
from avo_ray.store.files import Files
from avo_ray.store.model_queue import ModelRequest
from avo_ray.worker.eval_context import EvalContext
from avo_ray.worker.evaluator import Evaluator
from avo_ray.worker.repeats import Repeats

_SHARE = 0.25
"""A trial's comparison gets this share of the pairs and the time that judging may take."""


def trial(
    evaluator: Evaluator,
    island: Handle[IslandReader],
    read: peers.Reader,
    meter: Meter,
    files: Files,
    seed: int,
    logs: Path,
    compare: bool = False,
) -> Score:
    """Score `files` on the train split: once, or with `compare` in pairs with the champion."""
    evaluator.target.bounds.require(files)
    visible = island.call(IslandReader.trial_peers)

    def log(text: str) -> None:
        replace_file(logs / "trial.log", text.encode())

    def poll(request: ModelRequest | str) -> str | None:
        return island.call(IslandReader.poll_model_queue, request)

    log("")
    context = EvalContext(visible, read, None, meter.spend, meter.announce, poll, log)
    score, cost = evaluator.measure(files, seed, resting=meter.resting, context=context)
    meter.spend(cost)
    if problem := island.call(IslandReader.shortfall, score):
        return Score(False, failure="gate", error=problem)
    rival = island.call(IslandReader.trial_rival) if compare and score.correct else None
    if not (rival and rival.score and rival.score.stages_left == score.stages_left):
        return score
    trees = {"edit": files, rival.commit: read(rival.commit)}
    request = Request("edit", score, rival.commit)

    def measure(name: str, seed: int) -> tuple[Score, Cost]:
        return evaluator.measure(
            trees[name], seed, "train", score.stages_left, meter.resting, context, repeat=True
        )

    repeats = Repeats(request, measure, lambda cost, _: meter.spend(cost))
    sampling = evaluator.target.spec.score.sampling
    sampling = sampling if sampling.fixed else sampling.scaled(_SHARE)
    with evaluator.devices.hold(meter.resting):
        compared = Sampler(repeats.measure, sampling, seed, lambda: repeats.seconds).fulfil(request)
    meter.spend(repeats.unsaved_cost)
    return compared
