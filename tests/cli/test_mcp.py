"""A real MCP client calls the server over stdio, or in this process where that tells as much."""

import base64
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters
from projects import ANSWERS, repository, with_cost

from avo_ray import session
from avo_ray.cli.mcp.server import Server
from avo_ray.report.run import open_run
from avo_ray.session.work_tree import WorkTree
from support import (
    events,
    eventually,
    git,
    make_target,
    outcomes,
    processes_with,
    start,
    submit,
    write,
)

pytestmark = pytest.mark.anyio
SERVER = [sys.executable, "-P", "-m", "avo_ray", "mcp"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Agent:
    def __init__(self, client):
        self.client = client

    async def once(self, tool, error=False, **arguments):
        result = await self.client.call_tool(f"avo_{tool}", arguments)
        assert result.is_error == error, result.content
        return result.content[-1].text

    async def __call__(self, tool, error=False, **arguments):
        """Repeat the call, as the server asks."""
        with anyio.fail_after(200):
            while True:
                result = await self.client.call_tool(f"avo_{tool}", arguments)
                text = result.content[-1].text
                if result.is_error or "is still running, after" not in text:
                    assert result.is_error == error, text
                    return text


@asynccontextmanager
async def connected(wait=0.05):
    async with Client(Server(wait)) as client:
        yield Agent(client)


@asynccontextmanager
async def over_stdio(cwd):
    env = {"AVO_TIMING_LOCK": os.environ["AVO_TIMING_LOCK"]}
    command = StdioServerParameters(command=SERVER[0], args=SERVER[1:], cwd=cwd, env=env)
    async with Client(command) as client:
        yield Agent(client)


def held(x, marker):
    """Return a program whose evaluation lasts until `release`, with a process that marks it."""
    nap = [sys.executable, "-S", "-c", "import time; time.sleep(200)"]
    mark = f"{marker[:4]!r} + {marker[4:]!r}"
    return f"import subprocess\nsubprocess.run({nap!r} + [{mark}])\nx = {x}\n"


async def holding(marker):
    return await anyio.to_thread.run_sync(eventually, lambda: processes_with(marker))


async def release(marker):
    for process in await holding(marker):
        process.kill()


async def test_a_client_drives_a_whole_run_through_a_stall_and_out_of_it(toy, tmp_path):
    noisy = "from avo_ray.populations.lineage import Lineage\nprint('noise')\nMine = Lineage\n"
    here = write(tmp_path / "any folder", {"mcp.py": "raise SystemExit(7)", "mine.py": noisy})
    async with over_stdio(here) as agent:
        tools = (await agent.client.list_tools()).tools
        assert {tool.name.removeprefix("avo_") for tool in tools} == {
            *("list_targets", "start_run", "next_step", "evaluate", "submit", "revert"),
            *("status", "lineage", "supervisor_brief", "record_supervisor", "plot"),
            *("init", "apply", "search", "next_request", "answer"),
        }
        assert "game2048 (maximize" in await agent("list_targets")
        settings = {"population.kind": "mine.py:Mine"}
        prompt = await agent("start_run", target=str(toy), max_steps=7, settings=settings)
        [folder] = (here / "runs").iterdir()
        work, run = folder / "work", open_run(folder)
        assert "Raise x." in prompt and str(work) in prompt
        assert f'avo_submit(run="{folder}", message=' in prompt and "avo submit" not in prompt

        write(work, {"program.py": "x = 3"})
        assert "score 3" in await agent("evaluate")
        assert "refs/discarded/1" in await agent("revert")
        write(work, {"program.py": "x = 20"})
        verdict = await agent("submit", message="up", note="bigger is better")
        assert "accepted as v1, a new best" in verdict and "`avo_next_step`" in verdict
        for x in range(5):
            assert "supervisor" not in verdict
            write(work, {"program.py": f"x = {x + 1}"})
            verdict = await agent("submit", message="down")
        assert "a supervisor is recommended: `avo_supervisor_brief`" in verdict
        assert "avo_supervisor_brief(run=" in await agent("next_step")
        assert "`avo supervisor` is avo_supervisor_brief" in await agent("status")
        brief = await agent("supervisor_brief")
        assert "no new best in 5 steps" in brief and "avo_record_supervisor(run=" in brief
        assert "Recorded" in await agent("record_supervisor", message="1. Go far up.")
        prompt = await agent("next_step")
        assert "1. Go far up." in prompt and "bigger is better" in prompt
        assert "stalled" not in prompt

        write(work, {"program.py": "x = 500"})
        verdict = await agent("submit", message="far up")
        assert "a new best" in verdict and "the step budget is spent" in verdict
        assert "`settings`" in await agent("submit", error=True, message="more")
        assert "v2 at step 7: 500" in await agent("status")
        assert len((await agent("lineage")).splitlines()) == 3
        assert "The newest 2 of 8" in await agent("lineage", all=True, last=2)
        picture = (await agent.client.call_tool("avo_plot", {})).content[0]
        assert picture.mime_type == "image/png"
        assert base64.b64decode(picture.data) == run.folder.plot.read_bytes()
        prompt = await agent("start_run", resume=str(folder), settings={"budget.steps": 8})
        assert "1 of 8 steps" in prompt and "1. Go far up." not in prompt
    assert outcomes(run) == ["accepted", *["rejected"] * 5, "accepted"]
    assert [event["source"] for event in events(run, "advised")] == ["supervisor"]


async def test_a_slow_start_is_picked_up_and_becomes_the_default_run(toy, tmp_path, marker):
    start(toy, tmp_path / "runs/older")
    slow = {"target": str(make_target(tmp_path / "slow", seed=held(7, marker)))}
    async with connected() as agent:
        assert "runs/older" in await agent("status")
        assert "still running" in await agent.once("start_run", **slow)
        assert "avo_start_run is still running" in await agent.once("status", error=True)
        await release(marker)
        assert "score 7" in await agent("start_run", **slow)
        assert len(list((tmp_path / "runs").iterdir())) == 2
        start(toy, tmp_path / "runs/newer")
        assert "v0 at step 0: 7" in await agent("status")
    async with connected() as agent:
        assert "runs/newer" in await agent("status")


async def test_a_slow_evaluation_outlives_a_cancelled_call_and_runs_once(run, marker):
    write(run.folder.work, {"program.py": held(30, marker)})
    before = run.status()["evaluations"]
    async with connected(wait=200) as agent:
        async with anyio.create_task_group() as calls:
            calls.start_soon(lambda: agent.once("evaluate", run=str(run.path)))
            await holding(marker)
            calls.cancel_scope.cancel()
        await agent("status", run=str(run.path))  # by now the server has seen the cancellation
        await release(marker)
        await anyio.to_thread.run_sync(eventually, lambda: run.status()["evaluations"] > before)
        assert "score 30" in await agent("evaluate", run=str(run.path))
    assert run.status()["evaluations"] == before + 1


@pytest.mark.parametrize("finished", [False, True])
async def test_an_evaluation_of_files_edited_since_is_never_returned(run, marker, finished):
    os.chdir(run.path)
    write(run.folder.work, {"program.py": held(30, marker)})
    async with connected(wait=200 if finished else 0.05) as agent:
        answers = []

        async def ask():
            answers.append(await agent.once("evaluate"))

        async with anyio.create_task_group() as calls:
            calls.start_soon(ask)
            await holding(marker)
            write(run.folder.work, {"program.py": "x = 40"})
            if finished:
                await release(marker)
        if not finished:
            assert "still running" in answers[0]
            answers.append(await agent("evaluate"))
        assert "score 40" in answers[-1]
        eventually(lambda: not processes_with(marker))


async def test_a_slow_submit_spends_one_step_however_it_is_repeated(run, marker):
    os.chdir(run.path)
    write(run.folder.work, {"program.py": held(30, marker)})
    async with connected() as agent:
        assert "still running" in await agent.once("evaluate")
        [evaluating] = await holding(marker)
        assert "still running" in await agent.once("submit", message="up")
        eventually(lambda: evaluating not in processes_with(marker))
        await holding(marker)
        assert "still running" in await agent.once("submit", message="up, reworded")
        for tool in ("evaluate", "revert", "next_step"):
            assert "avo_submit has not given its result" in await agent.once(tool, error=True)
        assert "running" in await agent("status")
        await release(marker)
        verdict = await agent("submit", message="up, reworded again")
        assert "Step 1: accepted" in verdict and "the earlier call" in verdict
        assert "Step 1: accepted" in await agent("submit", message="up")
        assert outcomes(run) == ["accepted"]
        assert "Step 2: unchanged" in await agent("submit", message="no idea")


@pytest.mark.parametrize("islands", [1, 2])
@pytest.mark.parametrize("x", [5, 50])
@pytest.mark.parametrize("cut_off", [False, True])
async def test_a_new_server_repeats_a_verdict_that_never_arrived(
    toy, tmp_path, monkeypatch, islands, x, cut_off
):
    run = start(toy, tmp_path / "runs/a", islands=islands)
    message = f" Edit {run.folder.work}/program.py\n"
    with monkeypatch.context() as patch:
        if cut_off:  # with the next step's files written, and that not yet recorded
            patch.setattr(WorkTree, "_attach", lambda *_: sys.exit())
            with pytest.raises(SystemExit):
                submit(run, f"x = {x}", message)
        else:
            submit(run, f"x = {x}", message)
    async with connected() as agent:
        verdict = await agent("submit", message=message)
        assert "no further step was spent" in verdict and f"score {x}" in verdict
        assert run.status()["steps"] == 1
        write(run.folder.work, {"program.py": "x = 60"})
        assert "score 60" in await agent("submit", message=message)
        assert run.status()["steps"] == 2


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM, "closed stdin"])
async def test_a_server_that_dies_leaves_no_process_and_loses_no_work(toy, tmp_path, marker, end):
    runs = [start(toy, tmp_path / name) for name in ("submitted", "evaluated")]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    messages = [
        ("initialize", hello | {"clientInfo": {"name": "test", "version": "0"}}),
        ("tools/call", {"name": "avo_submit", "arguments": {"run": "submitted", "message": "up"}}),
        ("tools/call", {"name": "avo_evaluate", "arguments": {"run": "evaluated"}}),
    ]
    for run in runs:
        write(run.folder.work, {"program.py": held(30, marker)})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SERVER, "--wait", "0"], **pipes) as server:
        for number, (method, params) in enumerate(messages):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            assert not json.loads(server.stdout.readline())["result"].get("isError")
        eventually(lambda: len(processes_with(marker)) == 2)
        children = psutil.Process(server.pid).children()
        server.stdin.close() if end == "closed stdin" else server.send_signal(end)
        server.wait(60)
        assert server.stdout.read() == ""
    eventually(lambda: not processes_with(marker))
    assert children
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))

    write(runs[0].folder.work, {"program.py": "x = 99"})
    async with connected() as agent:
        verdict = await agent("submit", run="submitted", message="up")
    assert "score 99" in verdict and "refs/discarded/1" in verdict
    assert outcomes(runs[0]) == ["accepted"]
    assert git(runs[0].folder.work, "show", "refs/discarded/1:program.py").endswith("x = 30")


async def test_errors_reach_the_agent_with_their_cure(toy, tmp_path, monkeypatch):
    async with connected() as agent:

        async def refusal(tool, **arguments):
            return await agent(tool, error=True, **arguments)

        assert "`avo start` is avo_start_run" in await refusal("status")
        assert "Did you mean 'game2048'" in await refusal("start_run", target="game2084")
        assert "Did you mean 'max_steps'" in await refusal("start_run", max_step=3)
        assert "Did you mean 'avo_status'" in await refusal("statu")
        assert "max_steps" in await refusal("start_run", max_steps="many")
        monkeypatch.setenv("HOME", str(tmp_path))
        arguments = {"target": "~/toy", "out": "~/run", "config": None}
        seed = toy / "seed/program.py"
        seed.write_text("x = ")
        assert "SyntaxError" in await refusal("start_run", **arguments)
        seed.write_text("x = 1")
        assert "Raise x." in await agent("start_run", **arguments)
        assert "--resume is avo_start_run's `resume`" in await refusal("start_run", **arguments)
        assert "the argument `message`" in await refusal("submit", message=" ")
        assert "choose from 0 to 0" in await refusal("supervisor_brief", island=3)
        write(tmp_path / "run/target", {"eval.py": "print(1)"})
        assert "target" in await refusal("evaluate")
        monkeypatch.setattr(session, "prompt", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in await refusal("next_step")


async def test_a_client_takes_a_repository_to_a_branch(tmp_path):
    repo = repository(tmp_path / "calc")
    async with connected() as agent:
        assert "Next: avo_start_run" in await agent("init", repo=str(repo), **ANSWERS)
        await agent("start_run", target=str(repo / "avo-target"), out="run")
        with_cost(open_run("run"), 50)
        assert "-50.0%, better" in await agent("evaluate", compare=True)
        await agent("submit", message="halve it")
        assert "from 100 to 50" in await agent("apply", branch="faster")
    assert git(repo, "log", "-1", "--format=%s", "faster") == "Halve it"


async def test_one_server_serves_two_agents_at_once(run):
    async def work(agent, name, x):
        whose = {"run": str(run.path), "agent": name}
        assert f'agent="{name}", message=' in await agent("next_step", **whose)
        write(run.folder.workspace(name), {"program.py": f"x = {x}"})
        assert f"score {x}" in await agent("evaluate", **whose)
        await agent("submit", message="the same words", note=f"{name} tried {x}", **whose)
        assert "repeats the last" in await agent("submit", message="the same words", **whose)

    async with connected() as agent:
        async with anyio.create_task_group() as group:
            group.start_soon(work, agent, "ann", 20)
            group.start_soon(work, agent, "bo", 30)
        assert "bo tried 30" in await agent("search", words="BO tried", run=str(run.path))
        assert "'ann'" in await agent("revert", error=True, run=str(run.path), agent="anne")
    made = {(row["agent"], row["primary"]) for row in run.lineage(all=True)}
    assert made == {(None, 10), ("ann", 20), ("bo", 30)}
