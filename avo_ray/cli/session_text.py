"""Formats the answers of the commands of session mode."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from avo_ray.cli import show
from avo_ray.core.combining import is_offer
from avo_ray.core.history import History
from avo_ray.core.records import Attempt, Score
from avo_ray.core.text import listed, metric_changes, number, one_line, score_lines
from avo_ray.report.run import Run, row
from avo_ray.store.layout import RunFolder, workspace_name

if TYPE_CHECKING:
    from avo_ray.session.steps import Submission


class Hints(NamedTuple):
    """Names the commands, or the tools, that the reader should call next."""

    prompt: str
    supervisor: str
    agent: str
    """It is added to either for a named agent, whose name replaces the braces."""


COMMANDS = Hints(prompt="avo prompt", supervisor="avo supervisor", agent=" --agent {}")


def cautions(run: Run) -> list[str]:
    """Return what a user is told as a session starts, besides which sandbox it has."""
    from avo_ray.runs.preflight import gateway_notice
    from avo_ray.target import Target

    told = [gateway_notice(run.config), *Target.load(run.folder.target).warnings]
    for history in run.histories():
        told += [*history.attempts[-1].warnings, *history.warnings] if history.attempts else []
    if problem := run.status()["baselines_error"]:
        told.append(f"Going on without baselines: {problem}")
    return list(filter(None, told))


def submission_row(submitted: "Submission") -> dict[str, Any]:
    more = {"supervisor_recommended": submitted.supervisor_recommended, "files": submitted.files}
    return {
        **row(submitted.attempt),
        **more,
        "overtaken_by": [v.name for v in submitted.overtakers],
    }


def submission(submitted: "Submission", run: Run, hints: Hints = COMMANDS) -> str:
    from avo_ray.island.views import diff_name, evaluation_log
    from avo_ray.prompts import supervisor
    from avo_ray.session.agents import holder

    attempt, histories = submitted.attempt, run.histories()
    several, work = len(histories) > 1, workspace_name(attempt.agent)
    kept = f" as {attempt.version}" if attempt.version else ""
    best = f", a new best{' there' * several}" if attempt.new_best else ""
    where = f" on island {attempt.island}" if several else ""
    lines = [f"Step {attempt.step}{where}: {attempt.outcome}{kept}{best}: {attempt.reason}"]
    for how in ("changed", "added", "deleted"):
        paths = [path for path, what in submitted.files.items() if what == how]
        lines += [f"  {how}: {listed(paths, 20)}"] if paths else []
    lines += [_overtaken(submitted.overtakers)] if submitted.overtakers else []
    lines += [f"Warning: {warning}" for warning in attempt.warnings]
    if attempt.score and (attempt.score.correct or attempt.score.notes):
        lines.append(_score_text(attempt.score, histories[0].started.noisy))
    home = run.folder.island(attempt.island)
    log = evaluation_log(home, attempt.step)
    if attempt.outcome in ("incorrect", "error") and log.exists():
        lines.append(f"The evaluation's whole output is in {log}")
    if attempt.version is None and attempt.outcome != "unchanged":
        back = f"To get the edit back, in {work}: {_restore(f'refs/steps/{attempt.step}')}"
        lines.append(
            f"The edit is kept in {home.rejected / diff_name(attempt)}" if several else back
        )
    if submitted.saved and not submitted.saved.startswith("refs/"):
        lines.append(_moved(submitted.saved, work))
    elif submitted.saved and several:
        lines.append(
            f"Edits made meanwhile are {submitted.saved} in {shlex.quote(str(home.lineage))}"
        )
    elif submitted.saved:
        lines.append(f"Edits made meanwhile were saved. In {work}: {_restore(submitted.saved)}")
    for other in submitted.others:
        why = f" ({other.reason})" if other.outcome == "rejected" else ""
        lines.append(f"Also judged: {show.attempt_line(row(other), several)}{why}")
    history = histories[holder(histories, attempt.agent)]
    if history.stopped:
        lines.append(summary(run))
    else:
        lines += _next_step(history, submitted, several, hints)
        if supervisor.gains_have_shrunk(history, run.config.supervisor):
            lines.append(supervisor.SHRUNK_GAINS)
    return "\n".join(lines)


def _next_step(history: History, submitted: "Submission", several: bool, hints: Hints) -> list[str]:
    agent, best = submitted.attempt.agent, history.champion or history.head
    step, whose = history.step_of(agent), hints.agent.format(agent) * bool(agent)
    figure = "" if history.started.noisy else f" at {number(best.primary)}"
    island = f"island {history.started.island}'s " if several else ""
    parent = history[history.checkouts[agent].commit]
    holds = (
        f"{workspace_name(agent)} now holds {island}{parent.name}; "
        f"{'its' if several else 'the'} best is {best.name}{figure}."
    )
    if step is None:
        return [f"{holds} The run is paused, so no step is open. Wait for `avo resume`."]
    lines = [f"{holds} `{hints.prompt}{whose}` prints step {step.asked.step}."]
    if is_offer(history, step):
        names = " and ".join(history[parent].name for parent in step.parents)
        lines.append(f"That step offers {names} to combine, as each lacks the other's gain.")
    if submitted.supervisor_recommended:
        lines.append(
            f"The search has stalled, so a supervisor is recommended: `{hints.supervisor}{whose}`."
        )
    return lines


def overtaken(folder: RunFolder, agent: str) -> str:
    """Return a line to add to a trial's result, if the workspace's parent has been overtaken."""
    from avo_ray.session import reading

    versions = reading.overtaken(folder, agent)
    return f"\n{_overtaken(versions)}" if versions else ""


def _overtaken(versions: Sequence[Attempt]) -> str:
    newest = versions[-1]
    more = f", the newest of {len(versions)}" * (len(versions) > 1)
    author = f" by {newest.agent}" * bool(newest.agent)
    return (
        f"Your parent was overtaken by {newest.name}{author}{more}, at {number(newest.primary)}: "
        f"{one_line(newest.summary)}"
    )


def _score_text(score: Score, noisy: bool) -> str:
    if not (noisy and score.duels and (changes := metric_changes(score.duels[-1]))):
        return score_lines(score) if score.correct else score.notes
    rows = show.table([["", name, text] for name, text in changes.items()])
    return f"Changes in those pairs, with 95% intervals:\n{rows}\n{score.notes}".rstrip()


def reverted(parent: Attempt, saved: str | None, agent: str) -> str:
    work = workspace_name(agent)
    back = f"\nTo get the edit back, in {work}: {_restore(saved)}" if saved else ""
    if saved and not saved.startswith("refs/"):
        back = f"\n{_moved(saved, work)}"
    return f"{work} now holds {parent.name}.{back}"


def advised(islands: list[int], run: Run) -> str:
    whose = f" of island {', '.join(map(str, islands))}" if len(run.folder.islands()) > 1 else ""
    return (
        f"Recorded. The next prompts{whose} show these directions, until a step finds a new best "
        f"or {run.config.supervisor.expire} have not."
    )


def summary(run: Run, *, draw: bool = True) -> str:
    """Return the lines that say how a run ended."""
    return f"\n{show.status_lines(run.status(), run.plot() if draw else run.folder.plot)}"


def _moved(folder: str, work: str) -> str:
    return f"What {work} held could not be put in git, so it was moved to {folder}"


def _restore(ref: str) -> str:
    return f"git restore --source={ref} ."
