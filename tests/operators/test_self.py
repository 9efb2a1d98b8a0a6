"""These tests run the `self` operator on a toy whose meta agent is a few lines."""

import json
from pathlib import Path

import pytest
import sandboxes
from scripted_api import KEY, say

from avo_ray import AvoError, InputError
from support import evolve, make_target, outcomes, write

PRELUDE = "import json, os, socket, subprocess, sys\nstep = int(os.environ['AVO_STEP'])\n"
RAISE_X = "open('program.py', 'w').write(f'x = {10 + step}')\n"


def improving(meta, steps, select="latest", config=None, **options):
    target = write(make_target(Path("toy2")), {"seed/meta_agent.py": PRELUDE + meta})
    settings = {"target": target, "operator": {"kind": "self", **options}}
    settings |= {"population": {"kind": "archive", "select": select}, "budget": {"steps": steps}}
    return evolve(settings | (config or {}), out=Path("run"))


@pytest.mark.parametrize(("frozen", "made"), [(False, ["3", "2+", "1++"]), (True, ["3", "2", "1"])])
def test_a_child_is_made_by_its_parents_script_unless_that_is_frozen(frozen, made):
    grow = """open('meta_agent.py', 'a').write("print('+', end='')\\n")\n"""
    run = improving(grow + "print(os.environ['AVO_STEPS_LEFT'], end='')\n", 3, frozen=frozen)
    assert [row["summary"] for row in run.lineage()[1:]] == made


def test_a_script_from_another_program_makes_every_child_and_changes_no_start():
    given = {"meta_agent.py": f"{PRELUDE}import lesson\n{RAISE_X}", "lesson.py": "print('mine')"}
    write(Path("evolved"), given | {"program.py": "x = 500"})
    run = improving("raise SystemExit(1)", 2, frozen_from="evolved")
    assert [row["primary"] for row in run.lineage()] == [10, 11, 12]
    assert run.best.summary == "mine"


def test_a_folder_without_the_script_is_refused():
    with pytest.raises(InputError, match=r"operator.frozen_from: .*absent has no meta_agent.py"):
        improving("", 1, frozen_from="absent")


def test_an_empty_change_is_not_evaluated():
    run = improving("print('nothing to do')", 2)
    assert (outcomes(run), run.status()["evaluations"]) == (["unchanged"] * 2, 1)


def test_parents_whose_scripts_are_broken_are_set_aside_and_the_run_goes_on():
    # Each of v1 to v6 works once, so the run meets six broken parents in a row.
    meta = f"""\
born = int(open('born').read()) if os.path.exists('born') else 0
if born and step > 6:
    raise SystemExit('worn out')
open('born', 'w').write(str(step))
{RAISE_X}"""
    run = improving(meta, 13)
    assert outcomes(run) == ["accepted"] * 6 + ["error"] * 6 + ["accepted"]
    rows = run.lineage(all=True)
    assert "worn out" in rows[7]["reason"] and rows[13]["parents"] == [rows[0]["commit"]]


def test_a_run_with_no_sound_parent_stops():
    with pytest.raises(AvoError, match=r"meta_agent.py timed out"):
        improving("import time; time.sleep(60)", 9, timeout="0.05s")


@pytest.mark.parametrize("name", sandboxes.HERE)
def test_it_has_a_model_and_the_lineage_but_no_key_network_or_run_folder(backend_for, name):
    backend = backend_for("api")
    backend.api.script = iter([say("hello")])
    meta = f"""\
from avo_ray.evalkit import model
def works(act, *arguments):
    try:
        return bool(act(*arguments))
    except OSError:
        return False
print(json.dumps([
    model.ask(sys.stdin.read()),
    subprocess.getoutput('git show v0:program.py')[:6],
    {KEY[:9]!r} in str(os.environ),
    works(socket.create_connection, ('127.0.0.1', {backend.api.server_port})),
    works(open, {str(Path("run/trajectory.jsonl").absolute())!r}),
    works(open, {str(Path("toy2/eval.py").absolute())!r}),
]))"""
    with sandboxes.using(name) as mode:
        run = improving(meta, 1, config={"sandbox": mode}, gateway=backend.operator())
    assert json.loads(run.lineage(all=True)[1]["summary"]) == ["hello", "x = 10", *[False] * 4]
    assert "Raise x." in backend.requests[0].text
    assert (run.status()["tokens"], run.status()["usd"]) == backend.bill


def test_a_cap_is_no_fault_of_the_parents(backend_for):
    backend = backend_for("openai")
    backend.api.script = iter([say("more")] * 2)
    meta = f"from avo_ray.evalkit import model\n{RAISE_X}"
    meta += "assert 'score 11' in subprocess.getoutput('avo-eval')\nwhile True: model.ask('a')"
    run = improving(meta, 1, config={"gateway": backend.operator()}, max_calls=2)
    assert (outcomes(run), run.status()["model_calls"]) == (["accepted"], 2)
    assert "cap of 2" in run.best.summary


def test_a_program_without_the_script_is_refused(toy):
    with pytest.raises(InputError, match=r"operator.script: the program has no meta_agent.py"):
        evolve({"target": toy, "operator": "self"})
