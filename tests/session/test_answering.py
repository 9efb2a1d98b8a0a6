"""An agent is the model of a real run, through the CLI, MCP and the queue's own functions."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client

from avo_ray import InputError
from avo_ray.cli.mcp.server import Server
from avo_ray.report.run import open_run
from avo_ray.session import answering
from avo_ray.store import model_queue
from avo_ray.store.layout import RunFolder
from avo_ray.store.lock import holder
from avo_ray.store.model_queue import ModelQueue, ModelRequest
from support import AVO, avo, eventually, evolve, make_target, outcomes, start, write

META = """\
import os, sys
from avo_ray.evalkit import model
chat = [{"role": "user", "content": f"{sys.stdin.read()}Name a digit in {os.getcwd()}."}]
first = model.ask(chat)
chat += [{"role": "assistant", "content": first}, {"role": "user", "content": "And another."}]
open("program.py", "w").write(f"x = {first.strip()}{model.ask(chat, max_tokens=5)}")
"""
ASKS_TWICE = """\
import json
from avo_ray.evalkit import model
x = int(model.ask("A digit?")) * 10 + int(model.ask("A digit?"))
print(json.dumps({"correct": True, "metrics": {"x": x}}))
"""
RUN = RunFolder(Path("run"))
ID = "0123456789ab"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def self_improving(**options):
    target = write(make_target(Path("toy2")), {"seed/meta_agent.py": META})
    operator = {"kind": "self", "gateway": {"kind": "session"}, **options}
    return {"target": str(target), "operator": operator, "budget": {"steps": 1}}


def asking(**spec):
    target = make_target(Path("toy2"), evaluator=ASKS_TWICE, sandbox={"model_calls": 2}, **spec)
    return {"target": str(target), "gateway": "session"}


def next_id():
    return eventually(ModelQueue(RUN.requests).waiting)[0]


def answer_all(*texts):
    for text in texts:
        answering.answer(RUN, next_id(), text)


def test_a_killed_run_loses_no_answer_and_asks_nothing_twice():
    Path("config.yaml").write_text(yaml.safe_dump(self_improving()))
    with subprocess.Popen([*AVO, "run", "config.yaml", "--out", "run"]) as process:
        try:
            first = next_id()
            assert "1 request to answer" in avo("status", "--run", "run").stdout
            shown = avo("request", "--run", "run").stdout
            assert "has no request" in avo("answer", ID, "--run", "run", status=2).stderr
            assert "Raise x." in shown and f"avo answer {first}" in shown
            then = avo("answer", first, "--run", "run", "--wait", 60, input="\ufeff4\r\n").stdout
            assert "And another." in then and "at most 5 tokens" in then and "Raise x." not in then
            [second] = json.loads(avo("request", "--run", "run", "--json").stdout)["requests"]
            assert [each["content"] for each in second["messages"][1:]] == ["4\n", "And another."]
        finally:
            process.kill()
    avo("answer", second["id"], "--run", "run", "-m", "2")  # while nothing is running
    lock = RUN.island().lock
    eventually(lambda: holder(lock) is None)
    assert evolve(resume=RUN.root).best.primary == 42
    assert len(list(RUN.requests.glob("*.json"))) == 2
    assert avo("request", first, "--run", "run").stdout.split()[-1] == "4"


def test_an_agent_that_follows_a_conversation_gets_its_side_requests_and_is_told_its_end():
    config = self_improving()
    side = META.replace("chat +=", "model.ask('By the way?')\nchat +=")
    write(config["target"], {"seed/meta_agent.py": side})
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(evolve, config, out=RUN.root)
        id, seen = next_id(), []
        for text in ("4", "no", "2"):
            said = avo("answer", id, "--run", "run", "--wait", 3600, "-m", text).stdout
            seen.append(said)
            id = id if "has ended" in said else next_id()
    assert "By the way?" in seen[0] and "And another." in seen[1] and "has ended" in seen[2]
    assert done.result().best.primary == 42


def test_waiting_for_an_answer_counts_against_no_timeout():
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(evolve, self_improving(timeout="2s"), out=RUN.root)
        next_id()
        time.sleep(2.5)
        answer_all("4", "2")
    status = done.result().status()
    assert (outcomes(done.result()), status["model_calls"], status["usd"]) == (["accepted"], 2, 0)


def test_the_time_budget_ends_a_wait():
    run = evolve(self_improving() | {"budget": {"time": "2s"}}, out=RUN.root)
    assert (run.status()["stop_reason"], run.best.primary) == ("time", 10)


@pytest.mark.anyio
async def test_over_mcp_the_agent_answers_while_its_own_start_is_running():
    Path("config.yaml").write_text(yaml.safe_dump(asking()))
    async with Client(Server(0.2)) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(f"avo_{tool}", arguments)).content[-1].text

        assert "still running" in await call("start_run", config="config.yaml", out="run")
        for digit in "73":  # The same question, asked again, gets an answer of its own.
            id = next_id()
            assert f"({id}) ---\nA digit?" in await call("next_request", run="run")
            assert await call("answer", request=id, text=digit, run="run") == f"Answered {id}."
        while "still running" in await call("start_run", config="config.yaml", out="run"):
            pass
    assert open_run("run").best.primary == 73
    assert "73" in avo("evaluate", "--run", "run").stdout  # which reuses both answers


def test_a_noisy_targets_evaluations_do_not_share_answers():
    config = asking(score={"noisy": True, "pairs": 4})
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(start, config.pop("target"), RUN.root, **config)
        while not done.done():
            for id in ModelQueue(RUN.requests).waiting():
                answering.answer(RUN, id, "1")
            time.sleep(0.02)
    evaluations = done.result().status()["evaluations"]
    assert len(list(RUN.requests.glob("*.txt"))) == 2 * evaluations > 2


def test_answers_outlive_a_seed_that_fails_and_the_next_start_reuses_them():
    config = asking()
    target = config.pop("target")
    with ThreadPoolExecutor(1) as pool:
        failed = pool.submit(start, target, RUN.root, **config)
        answer_all("4")
        answering.answer(RUN, wrong := next_id(), "two")
        with pytest.raises(InputError, match="answers are kept in"):
            failed.result()
        (RUN.requests / f"{wrong}.txt").unlink()
        again = pool.submit(start, target, RUN.root, **config)
        answer_all("2")
    assert again.result().best.primary == 42


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match=r"gateway.max_usd: `session` has no such option"):
        evolve(asking() | {"gateway": {"kind": "session", "max_usd": 1}})


def test_a_run_with_no_such_gateway_is_refused(run):
    with pytest.raises(InputError, match="gateway: none is of kind `session`"):
        answering.waiting(run.folder, None, 60)


@pytest.mark.parametrize(
    ("id", "text", "problem"),
    [
        (ID, " \n", "is empty"),
        (ID, "x" * (2**20 + 1), "over 1 MiB"),
        (ID, "another", "another answer already"),
        ("../" + ID, "yes", "has no request"),
    ],
    ids=["empty", "long", "second", "path"],
)
def test_a_bad_answer_is_refused_and_the_first_stands(id, text, problem):
    queue = ModelQueue(Path("requests"))
    queue.poll(ModelRequest(ID, [], None))
    queue.answer(ID, "yes")
    queue.answer(ID, "yes")
    with pytest.raises(InputError, match=problem):
        queue.answer(id, text)
    assert (queue.poll(ID), queue.waiting()) == ("yes", [])


def test_a_request_is_offered_only_while_its_caller_polls(monkeypatch):
    queue = ModelQueue(Path("requests"))
    queue.poll(ModelRequest(ID, [], None))
    assert queue.waiting() == [ID]
    monkeypatch.setattr(model_queue, "ABANDONED_AFTER", -1)
    assert queue.waiting() == []


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(question=st.text(), reply=st.text().filter(str.strip))
def test_any_text_is_stored_as_it_is(tmp_path_factory, question, reply):
    queue = ModelQueue(tmp_path_factory.mktemp("requests"))
    request = ModelRequest(ID, [{"role": "user", "content": question}], 7)
    assert queue.poll(request) is None
    queue.answer(ID, reply)
    assert (queue.read(ID), queue.poll(request)) == (request, reply)
