"""Tests the domains for NetHack, proof grading and reward design."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from support import write

SPLITS = ("train", "val", "test")
HEADER = "Grading ID,Problem ID,Problem,Solution,Grading guidelines,Response,Points,Reward\n"


def test_a_missing_package_is_named_with_its_extra(load, monkeypatch):
    for package in ("nle", "mujoco"):
        monkeypatch.setitem(sys.modules, package, None)
    for name, extra in (("nethack", "nethack"), ("reward_design", "robot")):
        with pytest.raises(
            Exception, match=f"^domains/{name}/domain.yaml: loader: .*`{extra}` extra"
        ):
            load(name, "train", 1)


def test_all_the_proofs_of_a_problem_are_in_one_split(copy, load):
    with pytest.raises(Exception, match=r"file: 'gradingbench.csv' .*superhuman.*target_files=DIR"):
        load("proof_grading", "val", 1)
    proofs = ['"First, ""so"".\nThen."', "Clearly.", ""]
    rows = [f"G,P{n},Show {n}.,So.,,{proof},6,Almost\n" for n in range(12) for proof in proofs]
    write(copy / "domains/proof_grading", {"gradingbench.csv": HEADER + "".join(rows)})
    found = {split: load("proof_grading", split, 99).problems for split in SPLITS}
    places = {(p.input.partition("\n")[0], split) for split in SPLITS for p in found[split]}
    assert (len(places), sum(map(len, found.values()))) == (12, 36)
    problem = found["val"][0]
    assert (problem.grade("almost"), problem.grade("correct")) == (1, 0)
    assert "Almost" not in problem.input and "Points" not in problem.input


@pytest.mark.parametrize(
    ("name", "message"),
    [("val.csv", "group: val.csv is one split already"), ("data.csv", "line 2: topic: missing")],
)
def test_a_table_whose_groups_could_straddle_splits_is_refused(copy, load, name, message):
    spec = "{loader: table, group: topic}"
    write(copy / "domains/c", {"domain.yaml": spec, name: "input,label,topic\na,b,\n"})
    with pytest.raises(Exception, match=message):
        load("c", "val", 1)


def hunter():
    """Return a player that makes for gold and stairs by the text alone, or else wanders."""
    ways = cycle(["far east", "far north", "far west", "far south", "far south", "far east"])

    def act(view):
        place = re.search(r"You see: [^\n]*(?:gold|staircase down)[^,]*, (.*)", view)
        return "".join(re.findall("[a-z]+", place[1])) if place else next(ways)

    return act


def test_nethack_can_be_played_from_its_text_and_a_prediction_replays(load):
    pytest.importorskip("nle")
    problems = load("nethack", "train", 6).problems
    assert not {p.input for p in problems} & {p.input for p in load("nethack", "val", 6).problems}
    with ThreadPoolExecutor(3) as pool:
        played = list(pool.map(lambda problem: problem.play(hunter()), problems))
    assert played == [problem.play(hunter()) for problem in problems]
    assert 0 < sum(p.grade(actions) for p, actions in zip(problems, played, strict=True)) < 6
    assert not any(problem.grade("dance") for problem in problems)


def test_nethack_takes_a_letter_only_as_the_answer_to_its_question(load):
    pytest.importorskip("nle")
    [problem] = load("nethack", "train", 1).problems
    replies, views = iter(["S", "Wield", "b"]), []
    taken = problem.play(lambda view: views.append(view) or next(replies, "#quit"))
    assert taken.split()[:4] == ["none", "wield", "b", "none"]
    assert views[0] == problem.input and views[2].startswith("The game asks: What do you want to")
    assert re.search(r"You carry: b - .*dagger \(weapon in hand\)", views[3])


def reward(expression):
    return f"It is:\n```python\nimport math\ndef reward(s):\n    return {expression}\n```"


def test_a_reward_that_fits_the_task_trains_a_better_robot_and_test_asks_for_another(load):
    pytest.importorskip("mujoco")
    [walk], [jump] = (load("reward_design", split, 1).problems for split in ("train", "test"))
    goal = re.search(r"average of (\S+) m/s", walk.input)[1]
    walking = reward(f"-abs(s['forward_speed'] - {goal}) - abs(s['pitch'])")
    assert walk.grade(walking) > 0.5 > 0.1 > walk.grade(reward("1e300"))
    assert jump.grade(reward("max(0, s['height'] - 0.3) ** 2")) > 0.4
    assert "as high as possible" in jump.input


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("math.nan", "finite number"),
        ("s['speed']", "KeyError: 'speed'"),
        ("__import__('os')._exit(0)", "ended without an answer"),
        ("len(open('SPEC').read())", "is not allowed"),
    ],
)
def test_a_broken_or_prying_reward_loses_its_problem(copy, load, expression, reason):
    pytest.importorskip("mujoco")
    [problem] = load("reward_design", "train", 1).problems
    spec = copy / "domains/reward_design/domain.yaml"
    with pytest.raises(sys.modules["problem"].WrongAnswer, match=reason):
        problem.grade(reward(expression.replace("SPEC", str(spec))))
