"""This is the worker's side of a step. Start reading at `Worker.run_step`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from avo_ray import operators
from avo_ray.config.parts import OperatorPart
from avo_ray.core.handle import Handle
from avo_ray.core.records import (
    UNLIMITED,
    Allowance,
    Place,
    Proposal,
    Request,
    SelectorRequest,
    Step,
    StepResult,
)
from avo_ray.island import Island
from avo_ray.sandbox import Sandbox
from avo_ray.worker import variation
from avo_ray.worker.client import IslandClient, ObjectCache
from avo_ray.worker.config import WorkerConfig
from avo_ray.worker.evolved import run_selector


class Worker(ExitStack):
    """Takes steps for any of a run's islands. Use it in a `with` block."""

    def __init__(
        self,
        islands: Sequence[Handle[Island]],
        config: WorkerConfig,
        environ: Mapping[str, str] | None = None,
        node: str = "local",
        lineages: Sequence[Path] = (),
    ) -> None:
        """A worker in the islands' own process may read their `lineages`, and copy nothing."""
        super().__init__()
        self._environ = environ = dict(os.environ if environ is None else environ)
        self._operators: dict[str, operators.Operator] = {}
        with ExitStack() as opening:
            sandbox = opening.enter_context(Sandbox(config.sandbox, config.hidden))
            evaluators = [config.evaluator(sandbox, environ, role) for role in range(config.roles)]
            self.place = Place(node, evaluators[0].devices.hardware)
            large = evaluators[0].target.spec.large
            self._cache = ObjectCache(sandbox.scratch, large, islands[0], lineages)
            self._relocate = config.attachments.unpack(sandbox.scratch)
            self.clients = [
                IslandClient(index, island, config, evaluators[index % config.roles], self._cache)
                for index, island in enumerate(islands)
            ]
            self.push(opening.pop_all())

    def run_step(
        self, index: int, step_id: int, part: OperatorPart | None, allowance: Allowance = UNLIMITED
    ) -> StepResult:
        """Take one step on island `index`: ask for it, vary its parent, and have it judged.

        `part` names the operator. A seed, a migrant or a step that was proposed before a crash
        already has its tree, and needs none.
        """
        client = self.clients[index]
        step = self.ask(index, step_id, part.name if part else "seed")
        proposal = step.proposal
        if proposal is None:
            assert part is not None
            key = part.model_dump_json()
            proposal = variation.vary(client, step, self._operator(key, part), key, allowance)
        result = self.judge(step, proposal)
        if (index, step_id) == (0, 0) and not result.standing.has_baselines:
            champion = result.standing.champion
            start = client.files(champion.commit) if champion else None
            client.island.call(Island.record, client.evaluator.baselines(start))
            result = replace(result, standing=client.island.call(Island.standing))
        return result

    def ask(self, index: int, step_id: int, operator: str, agent: str = "") -> Step:
        """Open a step, and run the program's own selector first if the island requests that."""
        client = self.clients[index]
        answer = client.island.call(Island.ask, step_id, operator, self.place, None, agent)
        while isinstance(answer, SelectorRequest):
            files = client.files(answer.commit)
            selection = run_selector(answer, files, client.script_runner, client.scrub)
            answer = client.island.call(Island.ask, step_id, operator, self.place, selection, agent)
        return answer

    def judge(self, step: Step, proposal: Proposal) -> StepResult:
        """Propose a tree, then take the measurements that the island requests until it decides."""
        client = self.clients[step.island]
        answer = client.island.call(Island.propose, step, proposal)
        while isinstance(answer, Request):
            score, cost = client.measure(answer, step.seed, step.id)
            client.send_artifacts(score)
            answer = client.island.call(Island.tell, step, score, cost)
        self._cache.remember(answer.attempt)
        return answer

    def _operator(self, key: str, part: OperatorPart) -> operators.Operator:
        if key not in self._operators:
            operator = operators.build(self._relocate(part), "run.yaml")
            operators.check_machine(operator, self._environ)
            self._operators[key] = operator
        return self._operators[key]
