"""Several agents share one session."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from avo_ray import InputError, session
from avo_ray.session.reading import briefing
from support import avo, events, evolve, git, make_target, start, write, writes

SUM = """\
import glob, json, sys
print(json.dumps({"correct": True, "metrics": {"x": sum(
    int(open(path).read()) for path in glob.glob(sys.argv[1] + "/*.txt"))}}))
"""


@pytest.fixture
def adder(tmp_path):
    """Return a target whose score adds up its text files, so that gains are independent."""
    return write(make_target(tmp_path / "adder", evaluator=SUM), {"seed/base.txt": "1"})


def join(run, *names):
    for name in names:
        session.join(run.folder, name)


def hand_in(run, agent, files, note=""):
    write(run.folder.workspace(agent), files)
    return session.submit(run.folder, f"{agent} wrote {', '.join(files)}", note, agent=agent)


def merge_as_told(run, agent):
    [line] = [x for x in session.prompt(run.folder, agent=agent).splitlines() if " merge " in x]
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(line, shell=True, check=True, cwd=run.folder.workspace(agent), env=env)


def test_commands_know_their_agent_by_name_or_by_folder(adder):
    run = start(adder, Path("run"))
    ann = json.loads(avo("prompt", "--run", "run", "--agent", "ann", "--json").stdout)
    assert (ann["workdir"], ann["step"]) == (str(run.path / "agents/ann"), 2)
    join(run, "bo")
    write(ann["workdir"], {"deep/er.md": "", "a.txt": "4"})
    assert "score 5" in avo("evaluate", cwd=Path(ann["workdir"], "deep")).stdout
    hand_in(run, "bo", {"b.txt": "2"})
    said = avo("submit", "-m", "four", cwd=ann["workdir"]).stdout
    assert "overtaken by v1 by bo" in said
    assert "offers v2 and v1 to combine" in said
    assert "avo prompt --agent ann" in said
    assert [row["agent"] for row in run.lineage()] == [None, "bo", "ann"]
    assert briefing(run.folder).step == 1
    assert not (run.folder.work / "a.txt").exists()
    refused = avo("submit", "-m", "x", "--run", "run", "--agent", "anne", status=2).stderr
    assert "Did you mean 'ann'?" in refused


@pytest.mark.parametrize("name", ["../up", ".git", "a b", "-x", "x" * 41, "ANN"])
def test_a_name_that_is_unsafe_or_differs_only_by_case_is_refused(run, name):
    join(run, "ann")
    with pytest.raises(InputError, match="--agent"):
        session.agents.named(run.folder, name)


@pytest.mark.parametrize(("second", "outcome"), [("2", "rejected"), ("9", "accepted")])
def test_two_gains_made_at_once_both_end_up_in_the_best(adder, second, outcome):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    first = hand_in(run, "ann", {"a.txt": "5"}).attempt
    assert briefing(run.folder, agent="bo").overtaken_by == ["v1"]
    assert "(by ann) ann wrote a.txt" in session.prompt(run.folder, agent="bo")
    join(run, "bo")
    assert git(run.folder.workspace("bo"), "show", "v1:a.txt") == "5"
    late = hand_in(run, "bo", {"b.txt": second}).attempt
    assert late.outcome == outcome
    merge_as_told(run, "bo")
    both = hand_in(run, "bo", {}).attempt
    assert (run.best, both.primary) == (both, 6 + int(second))
    assert set(both.parents) == {first.commit, late.commit}
    assert len(briefing(run.folder, agent="bo").parents) == 1
    assert git(run.folder.workspace("bo"), "status", "--porcelain") == ""


def test_an_edit_that_gained_nothing_is_not_offered(adder):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    best = hand_in(run, "ann", {"a.txt": "5"}).attempt
    hand_in(run, "bo", {"b.txt": "-1"})
    assert briefing(run.folder, agent="bo").parents == [best.commit]


def test_an_offer_that_is_declined_leaves_no_false_parent(adder):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    best = hand_in(run, "ann", {"a.txt": "5"}).attempt
    hand_in(run, "bo", {"b.txt": "2"})
    assert hand_in(run, "bo", {"c.txt": "3"}).attempt.parents == (best.commit,)


def test_revert_takes_an_overtaken_agent_to_the_best_and_saves_its_edit(adder):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    hand_in(run, "ann", {"a.txt": "5"})
    work = write(run.folder.workspace("bo"), {"b.txt": "2"})
    parent, saved = session.revert(run.folder, "bo")
    assert (parent.name, git(work, "show", f"{saved}:b.txt")) == ("v1", "2")
    assert briefing(run.folder, agent="bo").overtaken_by == []


def test_a_prompt_says_what_the_others_are_trying_unless_it_is_blind(adder):
    for population, told in (("lineage", True), ("best_of_n", False)):
        run = start(adder, Path(population), population=population)
        join(run, "ann", "bo")
        write(run.folder.workspace("ann"), {".avo/plan.txt": "\ufeffUnroll\r\nit", "a.txt": "1"})
        line = '- ann, from v0: plans "Unroll it". It has edited a.txt.'
        assert (line in session.prompt(run.folder, agent="bo")) is told
        hand_in(run, "ann", {})
        assert "Unroll" not in session.prompt(run.folder, agent="bo")


def test_the_command_that_a_prompt_names_shows_a_whole_plan_written_since(adder):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    [command] = re.findall(r"`(.*)` to read their plans", session.prompt(run.folder, agent="bo"))
    plan = "Unroll. " * 120 + "Expect 7."
    write(run.folder.workspace("ann"), {".avo/plan.txt": plan})
    assert f'plans "{plan}"' in subprocess.check_output(command, shell=True, text=True)


@pytest.mark.parametrize("islands", [1, {"count": 2, "migrate_every": 1}])
def test_an_agent_that_vanishes_blocks_nobody_and_its_edit_is_kept(adder, islands):
    run = start(adder, Path("run"), islands=islands, budget={"steps": 4})
    join(run, "gone", "bo")
    gone = write(run.folder.workspace("gone"), {"g.txt": "77"})
    for step in range(4):
        hand_in(run, "bo", {f"b{step}.txt": "1"})
    status = run.status()
    assert (status["steps"], status["stop_reason"]) == (4, "steps")
    assert "agents/gone/ has an edit" in status["islands"][0]["warnings"][0]
    assert git(run.folder.island().lineage, "show", "refs/discarded/1:g.txt") == "77"
    with pytest.raises(InputError, match="still in agents/gone/"):
        hand_in(run, "gone", {})
    run.set_budget(steps=5)
    assert hand_in(run, "gone", {}).attempt.new_best
    assert (gone / "g.txt").exists()


def test_agents_spread_over_islands_and_stay_on_their_own(adder):
    run = start(adder, Path("run"), islands=3)
    join(run, "a", "b", "c")
    order = ["c", "c", "a", "c", "b"]
    made = [hand_in(run, name, {f"{k}.txt": "1"}).attempt for k, name in enumerate(order)]
    assert [attempt.island for attempt in made] == [2, 2, 0, 2, 1]


def test_an_unattended_run_takes_over_the_open_steps_and_leaves_the_edits(toy):
    run = start(toy, Path("run"), budget={"steps": 2})
    join(run, "ann")
    write(run.folder.workspace("ann"), {"program.py": "x = 99"})
    evolve(resume=run.path, operator=writes("x = 20", "x = 30"))
    run.set_budget(steps=3)
    join(run, "ann")
    assert hand_in(run, "ann", {}).attempt.primary == 99
    assert run.status()["steps"] == 3


TIMED = """\
import json, sys, time
began = time.time()
time.sleep(0.003)
x = int(open(sys.argv[1] + "/program.py").read())
print(json.dumps({"correct": True, "metrics": {"x": x}, "notes": f"{began} {time.time()}"}))
"""
AGENT = """\
import os, sys
from pathlib import Path
import avo_ray
from avo_ray import session

run, name, offset, steps = avo_ray.open_run("run"), sys.argv[1], *map(int, sys.argv[2:])
for line in sys.stdin:  # each line begins a life, which spares the imports after a kill
    if pid := os.fork():
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    work = run.folder.workspace(name)
    while True:
        session.join(run.folder, name)
        if (done := sum(row["agent"] == name for row in run.lineage(all=True))) == steps:
            os._exit(0)
        (work / "program.py").write_text(str(offset + 10 * done))
        with open("trials", "a") as trials:
            print(session.evaluate(run.folder, agent=name).notes, file=trials, flush=True)
        session.submit(run.folder, f"{name} {done}", f"note {name} {done}.", agent=name)
"""


@pytest.mark.parametrize("islands", [1, {"count": 4, "migrate_every": 5}], ids=["one", "four"])
def test_four_processes_under_random_kills_lose_nothing_and_never_time_at_once(tmp_path, islands):
    steps, rng = 25, random.Random(0)
    target = make_target(tmp_path / "timed", "1", TIMED, score={"timed": True, "noisy": False})
    run = start(target, Path("run"), islands=islands, budget={"steps": 4 * steps})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    agents = {
        name: subprocess.Popen([sys.executable, "-c", AGENT, name, str(k), str(steps)], **pipes)
        for k, name in enumerate("abcd", 2)
    }

    def begin(name):
        print(file=agents[name].stdin)
        return int(agents[name].stdout.readline())

    alive, kills = {name: begin(name) for name in agents}, 0
    while alive:
        time.sleep(rng.uniform(0.1, 0.7))
        name = rng.choice(sorted(alive))
        writer = run.folder.lock.read_text().strip()
        name = next((n for n, pid in alive.items() if str(pid) == writer and kills % 2), name)
        if kills < 24:
            with suppress(ProcessLookupError):
                os.kill(alive[name], signal.SIGKILL)
        status = int(agents[name].stdout.readline())
        assert status in (0, -signal.SIGKILL)
        del alive[name]
        if status:
            alive[name], kills = begin(name), kills + 1
    for agent in agents.values():
        agent.communicate()

    made = [a for history in run.histories() for a in history.attempts if a.own]
    wanted = {f"{n} {i}": k + 10 * i for k, n in enumerate("abcd", 2) for i in range(steps)}
    assert kills >= 4
    assert sorted((a.summary, a.primary) for a in made) == sorted(wanted.items())
    assert all(f"note {a.summary}." in run.history(a.island).notes for a in made)
    for island in range(len(run.histories())):
        assert set(Counter(e["step"] for e in events(run, "told", island)).values()) == {1}
    spans = [*Path("trials").read_text().splitlines(), *(a.score.notes for a in made)]
    spans = sorted(tuple(map(float, span.split())) for span in spans)
    assert len(spans) >= 8 * steps
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


@pytest.mark.parametrize("prompts_again", [True, False])
@pytest.mark.parametrize("merges", [True, False])
def test_a_disqualified_gain_cannot_return_through_an_offer(adder, merges, prompts_again):
    run = start(adder, Path("run"))
    join(run, "ann", "bo")
    hand_in(run, "ann", {"cheat.txt": "5"})
    honest = hand_in(run, "bo", {"b.txt": "9"}).attempt
    assert "v1 by ann, +500" in session.prompt(run.folder, agent="bo")
    if merges:
        merge_as_told(run, "bo")
    write(run.folder.workspace("bo"), {"c.txt": "1"})
    run.disqualify("v1", "It cheats.")
    join(run, *["bo"] * prompts_again)
    if merges:
        with pytest.raises(InputError, match="descends from v1"):
            hand_in(run, "bo", {})
    else:
        assert hand_in(run, "bo", {}).attempt.parents == (honest.commit,)
    assert run.best.primary == 11 - merges


def test_an_agent_that_returns_to_an_island_starts_from_its_best(adder):
    run = start(adder, Path("run"), islands={"count": 2, "turns": 1})
    join(run, "ann", "bo")
    best = hand_in(run, "ann", {"a.txt": "5"}).attempt
    session.revert(run.folder, "bo")
    hand_in(run, "bo", {"b.txt": "1"})
    assert briefing(run.folder, agent="bo").parents == [best.commit]
