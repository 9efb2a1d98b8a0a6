"""What is refused, and what the user is told, before a run does any work."""

import os
from dataclasses import dataclass

from avo_ray import operators, populations, sandbox
from avo_ray.config.parts import OperatorPart, Part
from avo_ray.config.run import RunConfig
from avo_ray.config.target import SPEC
from avo_ray.errors import InputError
from avo_ray.populations import ballots
from avo_ray.store.files import Files
from avo_ray.target import Target


@dataclass(frozen=True)
class Use:
    unattended: bool
    on_cluster: bool


def notices(config: RunConfig, on_cluster: bool = False) -> list[str]:
    """What a user is told as an unattended run starts."""
    told = [operators.announce(operator, config.budget) for operator in _operators(config, "")]
    told.append(gateway_notice(config))
    told += Target.find(config.target).warnings
    if (config.workers or 0) > config.worker_count:
        told.append(
            f"{config.worker_count} of {config.workers} workers have work, as each island keeps "
            f"{config.steps_in_flight} step in flight. Raise in_flight to use more."
        )
    if not on_cluster:  # where each node tells of its own sandbox
        if config.placement.platform or config.placement.labels:
            told.append("placement is for a cluster, so every step runs on this machine.")
        told.append(sandbox.describe(config.sandbox))
    return list(dict.fromkeys(filter(None, told)))


def gateway_notice(config: RunConfig) -> str | None:
    return operators.model(config.gateway).announce(config.budget) if config.gateway else None


def operator_parts(config: RunConfig) -> tuple[OperatorPart, ...]:
    parts = (part for k in range(config.islands.count) for part in config.operators_of(k))
    return tuple({part.model_dump_json(): part for part in parts}.values())


def _operators(config: RunConfig, where: str) -> list[operators.Operator]:
    return [operators.build(part, where) for part in operator_parts(config)]


def check(config: RunConfig, target: Target, where: str, seed: Files, use: Use) -> None:
    """Refuse what can be refused before any work. On a cluster, each node checks itself."""
    if not use.on_cluster:
        target.check_machine(os.environ)
    roles, islands = target.spec.roles, config.islands
    if roles and not (islands.turns and islands.count == len(roles)):
        raise InputError(
            f"{where}: islands: {target.spec.name} has the roles {', '.join(roles)}, which take "
            f"turns. Set islands to {{count: {len(roles)}, turns: 1}}."
        )
    for index in range(islands.count):
        _check_island(config, target.on_island(index), index, where, seed, use)
    if config.gateway:
        model = operators.model(config.gateway, where)
        model.announce(config.budget)
        if not use.on_cluster:
            model.check_machine(os.environ)
    elif target.spec.sandbox.model_calls:
        raise InputError(
            f"{where}: gateway: missing, and {target.spec.name} calls a model. Give one, such as "
            "{kind: api} or {kind: openai, base_url: URL, model: NAME}."
        )
    for operator in _operators(config, where):
        if use.unattended:
            if not use.on_cluster:
                operators.check_machine(operator, os.environ)
            operators.announce(operator, config.budget)


def _check_island(
    config: RunConfig, target: Target, index: int, where: str, seed: Files, use: Use
) -> None:
    _ = target.bounds  # which refuses markers that do not pair up
    files = target.seed_files() if target.role else seed
    population = populations.build(config.population_of(index), where)
    if config.islands.turns and target.spec.reads_peers:
        _require_no_old_scores(config.population_of(index), target, where)
    ballots.check(population, lambda name: name in files or name in target.seed_files(), where)
    alike = index and not target.role and config.operators_of(index) == config.operators_of(0)
    for part in config.operators_of(index) if use.unattended and not alike else ():
        operators.check(operators.build(part, where), target.spec, files, where)


def _require_no_old_scores(part: Part, target: Target, where: str) -> None:
    """With turns, only a rival is scored again, so nothing else may rest on earlier figures."""
    by_chance = str(part.options.get("select")).lower() in ("latest", "random")
    if part.kind in ("pareto", "map_elites") or (part.kind == "archive" and not by_chance):
        raise InputError(
            f"{where}: population: {part.name} would compare scores that were taken beside "
            "different peers. With turns, use lineage, or an archive with `select: latest`."
        )
    if any(stage.threshold is not None for stage in target.spec.stages):
        raise InputError(
            f"{target.spec.name}/{SPEC}: stages: a threshold that was passed beside one peer says "
            "nothing of the next. With turns, drop it, or set reads_peers to false."
        )
