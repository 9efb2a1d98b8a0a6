"""Tests the self-improving target with a scripted model and, for speed, mostly with tables."""

import json
import re
from itertools import repeat
from pathlib import Path

import pytest
from scripted_api import ScriptedApi, say

from avo_ray import InputError, session
from avo_ray.report.plot import draw
from avo_ray.report.run import Run
from support import ROOT, evolve, git, outcomes, write

FIRST = {"train": 0, "val": 600, "test": 900}
SIZES = {"sample": 3, "train": 6, "val": 6, "test": 6, "parallel": 1}


@pytest.fixture
def target(copy):
    """Return a copy of the target with two more domains, in which the label of n is #n#."""
    for split, first in FIRST.items():
        numbers = range(first, first + 6)
        lines = "".join(json.dumps({"input": n, "label": f"#{n}#"}) + "\n" for n in numbers)
        rows = "".join(f'{n},"#{n}#"\r\n' for n in numbers)
        write(
            copy / "domains",
            {f"a/{split}.jsonl": lines, f"b/{split}.csv": f"\ufeffq,y\r\n{rows}"},
        )
    specs = {"a": "loader: table", "b": "{loader: table, input: q, label: y}"}
    write(copy / "domains", {f"{name}/domain.yaml": text for name, text in specs.items()})
    return copy


def labeller(request):
    return say(f"I think so.\n#{re.search(r'[0-9]+', request.text)[0]}#")


@pytest.fixture
def api():
    with ScriptedApi(repeat(labeller), key=None) as api:
        yield api


def config(target, api, domains="a", rest=(), **params):
    gateway = {"kind": "openai", "base_url": f"{api.url}/v1", "model": "scripted", "price": 0}
    params = {"domains": domains, **SIZES, **params}
    settings = {"target": str(target), "target_params": params, "gateway": gateway}
    return settings | {"population": {"kind": "archive", "select": "latest"}, **dict(rest)}


def begin(settings, out="run", **where):
    return Run(session.start(settings, {}, out=Path(out), **where))


def submit(run, **files):
    write(run.folder.work, {f"{name}.py": text for name, text in files.items()})
    return session.submit(run.folder, "an edit").attempt


def solver(condition):
    return f"def solve(task):\n    n = int(task['input'])\n    return f'#{{n}}#' * ({condition})\n"


def tool(name, **arguments):
    return say(f"<tool>{json.dumps({'name': name, **arguments})}</tool>")


def test_a_grandchild_bears_the_mark_of_the_change_to_its_parents_meta_agent(target, api):
    last = "    print(improve(sys.stdin.read()))"
    signing = f'    Path("mark").write_text("made by an improved improver")\n{last}'
    replies = [
        tool("shell", command="cat .avo/evaluations/0/a.jsonl"),
        tool("edit", path="meta_agent.py", old=last, new=signing),
        say("taught it to sign"),
        say("nothing more"),
    ]
    with ScriptedApi(replies, key=None) as meta:
        operator = {"kind": "self", "gateway": config(target, meta)["gateway"]}
        run = evolve(config(target, api, rest={"operator": operator}), budget__steps=2)
    lineage = run.folder.island().lineage
    assert outcomes(run) == ["accepted", "accepted"]
    assert "mark" not in git(lineage, "ls-tree", "--name-only", "v1").split()
    assert git(lineage, "show", "v2:mark") == "made by an improved improver"
    heard = [request.text for request in meta.requests]
    assert "Steps left: 2" in heard[0] and "#5#" in heard[1] and "Steps left: 1" in heard[3]
    assert not re.search("#[69]0", str(heard))
    status = run.status()
    assert status["model_calls"] == len(api.requests) + 4 == 3 * 12 + 6 + 4
    assert status["test"]["best"]["notes"].startswith("agent 1.000 (95% interval 0.610 to 1.000, 6")


def test_the_full_set_waits_for_every_domain_and_the_score_is_their_mean(target, api):
    run = begin(config(target, api, "a,b", sample=6))
    lopsided = submit(run, task_agent=solver("task['domain'] == 'a'")).score
    assert (lopsided.stage, lopsided.metrics) == ("sample", {"sample/a": 1, "sample/b": 0})
    assert "b must score above 0" in lopsided.notes
    score = submit(run, task_agent=solver("task['domain'] == 'a' or 1 // (n % 2) > 0")).score
    assert (score.primary, score.metrics) == (0.75, {"agent/a": 1, "agent/b": 0.5})
    assert "ZeroDivisionError" in score.notes
    assert (score.model_calls, run.best.score.model_calls) == (0, 12)  # it skips the model
    broken = submit(run, select_parent="def (")
    assert broken.outcome == "incorrect" and "select_parent.py does not import" in broken.reason


def test_an_ensemble_beats_its_members_and_can_evolve_alone(target, api):
    write(target, {"seed/task_agent.py": solver("n % 3 != 0")})
    run = begin(config(target, api, rest={"peers": 3}, optimize="both"))
    submit(run, task_agent=solver("n % 3 != 1"))
    third = submit(run, task_agent=solver("n % 3 != 2"))
    assert [v.metrics["agent/a"] for v in run.history().versions] == [2 / 3] * 3
    assert third.new_best and third.metrics["ensemble/a"] == 1
    session.finish(run.folder)
    assert run.status()["test"]["best"]["metrics"] == {"agent/a": 2 / 3, "ensemble/a": 1}
    [panel] = draw(run.histories(), run.config, "splits").axes
    drawn = {f"{who} {split}" for who in ("agent", "ensemble") for split in FIRST}
    assert (panel.get_title("left"), set(panel.get_legend_handles_labels()[1])) == ("a", drawn)

    settings = config(target, api, rest={"peers": 3}, optimize="ensemble")
    alone = begin(settings, "alone", start_from=run.path)
    first = "def combine(task, votes):\n    return votes[0]['prediction']\n"
    worse = submit(alone, ensemble=first, task_agent="def solve(task):\n    raise SystemExit")
    assert (alone.best.metrics, worse.metrics) == ({"ensemble/a": 1}, {"ensemble/a": 2 / 3})
    with pytest.raises(InputError, match="the ensemble alone needs an existing archive"):
        begin(settings, "lonely")


def test_a_wrong_domain_stops_the_run_before_it_begins(target, api):
    with pytest.raises(InputError, match=r"domains: there is no 'sum'. Did you mean 'sums'"):
        begin(config(target, api, "sum"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"domain.yaml": "loader: tabel"}, "domain.yaml: loader: .* Did you mean 'table'"),
        ({"domain.yaml": "{loader: table, lable: y}"}, "domain.yaml: .*'lable'. It takes input"),
        ({"domain.yaml": "{loader: table, threshold: 1}"}, "domain.yaml: threshold: give"),
        (
            {"domain.yaml": "{loader: table, input: label}"},
            "domain.yaml: input: it holds the label",
        ),
        ({"val.jsonl": '\n{"input": "a"}'}, "val.jsonl: line 2: label: missing"),
        ({"val.jsonl": "[1]"}, "val.jsonl: line 1 is not a JSON object"),
        ({"val.jsonl": ""}, "domain.yaml: the val split has no problems"),
    ],
)
def test_a_wrong_domain_names_its_file_field_and_fix(target, load, files, message):
    write(target / "domains/a", files)
    with pytest.raises(Exception, match=f"^domains/a/{message}"):
        load("a", "val", 5)


def test_one_table_is_divided_into_splits_and_a_domain_may_bring_its_loader(target, load):
    rows = "".join(f"{n % 30},body,{n % 2}\n" for n in range(60))
    own = "from problem import Problem\ndef problems(folder, split):\n    yield Problem(split, len)"
    files = {
        "c/domain.yaml": "{loader: table, input: [n, text]}",
        "c/data.csv": f"n,text,label\n{rows}",
    }
    write(target / "domains", files | {"d/domain.yaml": "loader: own.py", "d/own.py": own})
    inputs = [problem.input for split in FIRST for problem in load("c", split, 99).problems]
    assert sorted(inputs) == sorted(f"n: {n}\n\ntext: body" for n in range(30))
    assert [problem.input for problem in load("d", "val", 9).problems] == ["val"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val.csv", 'input,label\n"Café, please",yes\n'),
        ("val.CSV", "\ufeffInput ; LABEL\r\n \r\nCafé, please ; yes\r\n;\r\n"),
        ("val.csv", "label\tinput\nyes\tCafé, please"),
        ("val.csv", 'label, input\nyes, "Café, please",\n'),
        ("val.csv", 'input,label,note,Note\n"Café, please" ,"yes" ,"5"" of\nrain"'),
    ],
)
def test_a_table_reads_the_same_however_a_spreadsheet_saves_it(target, load, name, text):
    folder = write(target / "domains/c", {"domain.yaml": "loader: table", name: text})
    [problem] = load("c", "val", 5).problems
    assert (problem.input, problem.answer) == ("Café, please", "yes")
    write(folder, {name: "input,label\nCafé, please,yes\n"})
    with pytest.raises(Exception, match="line 2 has more cells"):
        load("c", "val", 5)
    write(folder, {name: f"My table\n{text}"})
    with pytest.raises(Exception, match="the first line must name the columns input, label"):
        load("c", "val", 5)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"val.csv": 'q,decision\na,no\nb,"yes\nc,no\nd,no\n'}, "val.csv: line 3: .*double quote"),
        ({"val.csv": 'q,decision\n"a\na",no\nb,"yes\nc,"no"\n'}, "val.csv: line 4: .*double quote"),
        ({"val.csv": 'q;decision;note\na;no;"odd\nb;no;\n'}, "val.csv: line 2: .*double quote"),
        ({"val.csv": "\nq,decision,Decision\na,no,yes\n"}, "line 2: columns 2 and 3 .* 'decision'"),
        ({"val.jsonl": '{"q": 1, "decision": 2, "q": 3}'}, "line 1: columns 1 and 3 .* 'q'"),
        ({"val.csv": "q,decision\na,no", "val.jsonl": '{"q": 1, "decision": 2}'}, "Keep one"),
        (
            {"val.csv": "q\na", "domain.yaml": "{loader: table, input: q, label: Q}"},
            "name a column of val.csv twice",
        ),
    ],
)
def test_a_table_that_can_be_read_in_two_ways_is_refused(target, load, files, message):
    spec = "{loader: table, input: q, label: decision}"
    write(target / "domains/c", {"domain.yaml": spec} | files)
    with pytest.raises(Exception, match=message):
        load("c", "val", 5)


@pytest.mark.parametrize("name", ["sums", "products", "countdown"])
def test_a_generated_domain_has_separate_splits_and_credits_only_the_answer(load, name):
    pytest.importorskip("reasoning_gym")
    problems = [problem for split in FIRST for problem in load(name, split, 4).problems]
    assert len({problem.input for problem in problems}) == 12
    for problem in problems:
        assert (problem.grade(problem.answer), problem.grade(f"{problem.answer}+1")) == (1, 0)
        assert problem.grade(f"abs({problem.answer})") == problem.grade("9**9**9**9") == 0


def steer(view):
    """Walk to what the mission names, going only by the text."""
    wanted = re.search(r"go to (?:a|the) (.*)", view)[1]
    place = re.search(rf"You see: {wanted}, (.*)", view)
    if place and "ahead" in place[1] and not re.search(r", 1 ahead$", view, re.M):
        return "forward"
    return "left" if place and "left" in place[1] else "right"


def test_babyai_can_be_played_from_its_text_and_a_prediction_replays(load):
    pytest.importorskip("minigrid")
    problems = load("babyai", "train", 12).problems
    assert not {p.key for p in problems} & {p.key for p in load("babyai", "val", 12).problems}
    assert sum(problem.grade(problem.play(steer)) for problem in problems) >= 6
    assert sum(problem.grade(problem.play(lambda _: "dance")) for problem in problems) == 0


def test_the_engine_does_not_name_the_method():
    folders = [ROOT / name for name in ("avo_ray", "operators", "populations")]
    files = [
        file for folder in folders for kind in ("py", "j2") for file in folder.rglob(f"*.{kind}")
    ]
    engine = [file for file in files if "targets" not in file.relative_to(ROOT).parts]
    assert engine and not [file for file in engine if "hyperagent" in file.read_text().lower()]
