"""Each MCP tool calls what the matching CLI command calls. Its docstring is for the agent."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from anyio.to_thread import run_sync
from mcp.server.mcpserver import Image
from pydantic import Field

from avo_ray import sandbox, session
from avo_ray.authoring.check import check
from avo_ray.authoring.init import Answers, init
from avo_ray.cli import options, session_text, show
from avo_ray.cli.machine import describe_targets
from avo_ray.cli.mcp import evaluation, submitting
from avo_ray.cli.mcp.hints import calls, with_tool_hints
from avo_ray.cli.mcp.jobs import Job
from avo_ray.cli.repository import added
from avo_ray.config import run as run_config
from avo_ray.core.errors import AvoError, InputError
from avo_ray.core.records import Score
from avo_ray.core.text import comparison_lines, printable
from avo_ray.report.branch import apply
from avo_ray.report.run import Run
from avo_ray.session import agents, answering
from avo_ray.session.reading import UNCONFINED, work_files
from avo_ray.store.files import digest
from avo_ray.store.layout import RUNS, RunFolder, workspace_name

RunDir = Annotated[
    str, Field(description="The run's folder. Default: the one started here, else the newest.")
]
Agent = Annotated[
    str,
    Field(description="Your name, if several agents share the run. Each has its own workspace."),
]
Island = Annotated[int | None, Field(description="Default: the island whose turn it is.")]
_now = time.monotonic


class Tools:
    """A job stays here until a call has delivered its result, so a cancelled call loses none."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._started: Path | None = None
        self._starts: dict[object, Job[RunFolder]] = {}
        self._inits: dict[object, Job[str]] = {}
        self._writers: dict[object, Job[str]] = {}
        self._evaluations: dict[object, Job[Score | str]] = {}

    def avo_list_targets(self) -> str:
        """List the shipped targets.

        Any folder with a target.yaml is a target too, as is an OpenEvolve, Shinka or CORAL task.
        """
        return printable(
            "\n".join(
                f"{row['name']} ({row['direction']}{', noisy' if row['noisy'] else ''}): "
                + row["description"]
                + "".join(f" Needs {program}, which is missing." for program in row["missing"])
                for row in describe_targets()
            )
        )

    async def avo_init(
        self,
        repo: Annotated[str, Field(description="The full path of the git repository.")],
        test: Annotated[str, Field(description="A shell line that runs its tests.")],
        bench: Annotated[str, Field(description="A shell line that runs its benchmark.")],
        setup: Annotated[str, Field(description="Installs things, once, with the network.")] = "",
        build: Annotated[str, Field(description="Builds an edit, before its tests.")] = "",
        full_test: Annotated[str, Field(description="Slow tests, for an edit to be kept.")] = "",
        editable: Annotated[list[str] | None, Field(description="Such as ['src/'].")] = None,
        metric: Annotated[str, Field(description="A regex whose first group is the score.")] = "",
        direction: Annotated[str, Field(description="minimize or maximize.")] = "",
        goal: Annotated[str, Field(description="What the operator is to achieve.")] = "",
        out: Annotated[str, Field(description="Default: avo-target/ in the repository.")] = "",
    ) -> str:
        """Write a target for a repository, and check it. The score is the benchmark's time.

        Only committed files count. If it is still running, make the same call again.
        """
        answers = Answers(
            test, bench, setup, build, full_test, editable or (), metric, direction, goal
        )

        def work() -> str:
            target = init(Path(repo).expanduser(), answers, _path(out))
            findings = list(check(target))
            failed = any(finding.state == "fail" for finding in findings)
            then = (
                "Mend what failed, and call this again."
                if failed
                else f"Next: avo_start_run(target={str(target.folder)!r})"
            )
            return "\n".join([*(finding.line for finding in findings), then])

        key = repr((repo, answers, out))
        job = self._inits.get(key) or self._inits.setdefault(key, Job("avo_init", key, work))
        if not await job.wait(_now() + self._wait):
            return job.still_running()
        _forget(self._inits, job)
        return with_tool_hints(job.result())

    async def avo_start_run(
        self,
        target: Annotated[str, Field(description="A shipped target's name, or a folder.")] = "",
        config: Annotated[str, Field(description="A run config file, or a shipped one.")] = "",
        max_steps: Annotated[int | None, Field(description="Steps in all, over resumes.")] = None,
        time: Annotated[str, Field(description="Time in all, such as 90s or 1h30m.")] = "",
        out: Annotated[str, Field(description="The new run's folder. Default: under runs/.")] = "",
        resume: Annotated[str, Field(description="Go on with the run in this folder.")] = "",
        start_from: Annotated[str, Field(description="Begin from this run's best.")] = "",
        settings: Annotated[
            dict[str, Any] | None, Field(description='Config keys, such as {"islands.count": 2}.')
        ] = None,
    ) -> str:
        """Begin or resume a run: score the seed, and return the first step's prompt.

        Give `target`, `config` or `resume`. If it is still running, make the same call again.
        """
        flags = {"target": target or None, "budget.steps": max_steps, "budget.time": time or None}
        overrides = options.overrides(None, flags) | (settings or {})
        key = repr((config, sorted(overrides.items()), out, resume, start_from))

        def start() -> RunFolder:
            if not (out or resume or os.access(RUNS if RUNS.exists() else ".", os.W_OK)):
                raise InputError(f"Cannot write {RUNS.absolute()}. Name a new folder in `out`.")
            source = run_config.find(config) if config else None
            folder = session.start(
                source,
                overrides,
                out=_path(out),
                resume=_path(resume),
                start_from=_path(start_from),
            )
            self._started = folder.root
            return folder

        if key not in self._starts:
            self._starts[key] = Job("avo_start_run", key, start)
        job = self._starts[key]
        if not await job.wait(_now() + self._wait):
            return job.still_running()
        try:
            text = await run_sync(_first_answer, job.result())
        except Exception:
            _forget(self._starts, job)
            raise
        _forget(self._starts, job)
        self._started = job.result().root
        return text

    async def avo_next_step(self, run: RunDir = "", agent: Agent = "") -> str:
        """The prompt for the open step: goal, lineage, failed attempts, notes and directions.

        A new `agent` gets a workspace of its own, which the prompt names.
        """
        folder, agent = self._whose(run, agent)

        def work() -> str:
            session.join(folder, agent)
            return with_tool_hints(session.prompt(folder, calls, agent))

        if agent:  # it may have to wait for another agent's submit
            return await self._write("avo_next_step", folder, agent, (), work)
        self._require_no_writer(folder, agent)
        return await run_sync(work)

    def avo_search(
        self,
        words: Annotated[str, Field(description="A match has all of them, in any case.")],
        run: RunDir = "",
        agent: Agent = "",
    ) -> str:
        """Search the notes, and every attempt with the reason that it failed."""
        folder, agent = self._whose(run, agent)
        return printable(session.search(folder, words, agent))

    async def avo_evaluate(
        self,
        run: RunDir = "",
        compare: Annotated[bool, Field(description="Measure in pairs with the champion.")] = False,
        profile: Annotated[bool, Field(description="Show where the time goes instead.")] = False,
        agent: Agent = "",
    ) -> str:
        """Score the files in work/ as they are now. This spends no step.

        If it is still running, make the same call again. An edit meanwhile makes it start over.
        """
        deadline, (folder, agent) = _now() + self._wait, self._whose(run, agent)
        mode: evaluation.Mode = "profile" if profile else "compare" if compare else "score"
        place, job, notice = folder.workspace(agent).resolve(), None, ""
        while True:
            self._require_no_writer(folder, agent)
            given, files = await run_sync(work_files, folder, agent)
            key = (mode, await run_sync(list, map(digest, (given, files))))
            self._require_no_writer(folder, agent)
            if job and job.key == key and not job.stopped:
                break
            if (job := self._evaluations.get(place)) is None or job.key != key:
                if job:
                    job.stop()
                    notice = (
                        f"{workspace_name(agent)} or the call has changed, "
                        "so the evaluation began again.\n"
                    )
                job = self._evaluations[place] = evaluation.begin(folder, agent, files, mode, key)
            if not await job.wait(deadline):
                return notice + job.still_running()
        _forget(self._evaluations, job)
        if isinstance(score := job.result(), str):
            return printable(notice + score)
        if score.failure == "evaluator":
            raise InputError(score.error)
        return printable(notice + comparison_lines(score) + session_text.overtaken(folder, agent))

    async def avo_submit(
        self,
        message: Annotated[str, Field(description="What you changed, and why.")],
        note: Annotated[str, Field(description="Something to add to the notes.")] = "",
        run: RunDir = "",
        agent: Agent = "",
    ) -> str:
        """End the step: the engine judges work/, records the verdict and resets it for the next.

        If it is still running, leave work/ alone and make the same call again. Repeating a call
        never spends a second step.
        """
        folder, agent = self._whose(run, agent)
        work = partial(submitting.submit, folder, agent, message, note)
        return await self._write("avo_submit", folder, agent, (message, note), work)

    async def avo_revert(self, run: RunDir = "", agent: Agent = "") -> str:
        """Undo the edits in work/. They are saved under a git ref, and no step is spent."""
        folder, agent = self._whose(run, agent)

        def work() -> str:
            return session_text.reverted(*session.revert(folder, agent), agent)

        return await self._write("avo_revert", folder, agent, (), work)

    async def avo_apply(
        self,
        branch: Annotated[str, Field(description="A new branch's name. Default: avo/RUN.")] = "",
        version: Annotated[str, Field(description="Such as v3. Default: the best.")] = "",
        squash: Annotated[bool, Field(description="Make one commit.")] = False,
        run: RunDir = "",
    ) -> str:
        """Add the best version to the user's repository as a branch, and return its summary.

        It leaves their working tree alone. If it is still running, make the same call again.
        """
        folder = self._find(run)

        def work() -> str:
            applied = apply(Run(folder), branch or None, None, version or None, squash)
            return f"{added(applied)}\n\n{applied.summary}"

        return await self._write("avo_apply", folder, "", (branch, version, squash), work)

    def avo_status(self, run: RunDir = "") -> str:
        """The best version, the totals, any stall, and why the run stopped."""
        folder = self._find(run)
        return with_tool_hints(f"{show.status_lines(Run(folder).status())}\n{_folder_line(folder)}")

    def avo_lineage(
        self,
        all: Annotated[bool, Field(description="Every attempt, kept or not.")] = False,
        last: Annotated[int, Field(ge=1, description="How many of the newest to list.")] = 100,
        run: RunDir = "",
    ) -> str:
        """List the versions, each with its step, score and summary."""
        rows = Run(self._find(run)).lineage(all=all)
        several = any(row["island"] for row in rows)
        newest = sorted(rows, key=lambda row: row["step"])[-last:]
        cut = [f"The newest {last} of {len(rows)}; raise `last` for more."] * (len(rows) > last)
        return printable("\n".join(cut + [show.attempt_line(row, several) for row in newest]))

    def avo_supervisor_brief(
        self, island: Island = None, run: RunDir = "", agent: Agent = ""
    ) -> str:
        """The whole trajectory, for finding new directions after a stall. A subagent with a fresh
        context is the best reader. Answer with avo_record_supervisor."""
        folder, agent = self._whose(run, agent)
        return printable(session.supervisor_brief(folder, island, calls, agent))

    def avo_record_supervisor(
        self,
        message: Annotated[str, Field(description="Three to five numbered, concrete directions.")],
        island: Island = None,
        run: RunDir = "",
        agent: Agent = "",
    ) -> str:
        """Record directions. They enter the next prompts until they work or expire."""
        folder, agent = self._whose(run, agent)
        return session_text.advised(session.advise(folder, message, island, agent), Run(folder))

    def avo_plot(
        self,
        kind: Annotated[
            str, Field(description="trajectory, tree, islands, grid, pareto or splits.")
        ] = "",
        run: RunDir = "",
    ) -> list[Image | str]:
        """A picture of the running best, its metrics, the baselines and the failed attempts."""
        path = Run(self._find(run)).plot(None, kind or None)
        return [Image(data=path.read_bytes(), format="png"), printable(f"Saved as {path}")]

    async def avo_next_request(
        self,
        after: Annotated[str, Field(description="Show only what follows this request.")] = "",
        run: RunDir = "",
    ) -> str:
        """Wait for a request that the evolving program makes of you, as its model.

        Only a run with a gateway of kind `session` makes any. Reply with avo_answer.
        """
        cell = await run_sync(answering.asking_cell, _path(run), after, self._wait)
        folder = RunFolder.find(cell or self._started)  # The seed may be waiting for it.
        offers = await run_sync(answering.waiting, folder, after or None, self._wait)
        return with_tool_hints(answering.describe(folder, offers[:1], after or None))

    async def avo_answer(
        self,
        request: Annotated[str, Field(description="The id that avo_next_request gave.")],
        text: Annotated[str, Field(description="The model's whole reply, and nothing else.")],
        follow: Annotated[bool, Field(description="Wait for the conversation to go on.")] = False,
        run: RunDir = "",
    ) -> str:
        """Answer a request from its messages alone. Repeating the same answer is harmless."""
        cell = answering.asking_cell(_path(run), request)
        answering.answer(RunFolder.find(cell or self._started), request, text)
        then = f"\n{await self.avo_next_request(request, run)}" if follow else ""
        return f"Answered {request}.{then}"

    def _find(self, run: str) -> RunFolder:
        if not run and not all(job.done for job in list(self._starts.values())):
            raise AvoError("avo_start_run is still running. Repeat that call until it answers.")
        return RunFolder.find(_path(run) or self._started)

    def _whose(self, run: str, agent: str) -> tuple[RunFolder, str]:
        folder = self._find(run)
        return folder, agents.named(folder, agent)

    def _require_no_writer(self, folder: RunFolder, agent: str, but: str = "") -> None:
        if (job := self._writers.get(folder.workspace(agent).resolve())) and job.tool != but:
            raise AvoError(f"{job.tool} has not given its result yet. Call it again to get that.")

    async def _write(
        self, tool: str, folder: RunFolder, agent: str, key: object, work: Callable[[], str]
    ) -> str:
        """Run one writing job at a time for each workspace.

        A call picks up its tool's job whatever the arguments, as an agent may reword a repeat.
        """
        deadline, place = _now() + self._wait, folder.workspace(agent).resolve()
        self._require_no_writer(folder, agent, but=tool)
        if place not in self._writers:
            if evaluating := self._evaluations.pop(place, None):
                evaluating.stop()  # on a timed target it would hold up the judging
            self._writers[place] = Job(tool, key, work)
        job = self._writers[place]
        if not await job.wait(deadline):
            return job.still_running()
        lines = ["This answers the earlier call, whose arguments stand."] * (job.key != key)
        with suppress(AvoError, OSError):
            if tool != "avo_next_step" and await run_sync(submitting.is_edited, folder, agent):
                lines.append(
                    f"{workspace_name(agent)} has been edited since. That takes another {tool}."
                )
        _forget(self._writers, job)
        return printable("\n".join([job.result(), *lines]))


def _forget(jobs: dict[object, Job[Any]], job: Job[Any]) -> None:
    for key in [key for key, other in jobs.items() if other is job]:
        del jobs[key]


def _path(text: str) -> Path | None:
    return Path(os.path.expanduser(text)) if text else None


def _folder_line(folder: RunFolder) -> str:
    return f"The run's folder is {folder.root}"


def _first_answer(folder: RunFolder) -> str:
    run = Run(folder)
    lines = [_folder_line(folder), sandbox.describe(run.config.sandbox), UNCONFINED]
    lines += session_text.cautions(run)
    return with_tool_hints("\n".join([*lines, "", session.prompt(folder, calls)]))
