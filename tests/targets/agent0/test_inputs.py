"""Tests what users write for agent0: labelled tasks, a domain, and options."""

import json
import re
from pathlib import Path

import pytest
import yaml
from tiny_model import DOMAIN, TARGET, agent0, options, params, rows

from support import write

A = agent0()
CLEAN = '{"task": "½ + é?", "answer": "0.50"}\n{"task": "b", "answer": "2"}\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"\n{CLEAN}\n \n".replace('"0.50"', "0.50").replace('"2"', "2").encode(),
        CLEAN.replace("task", "Question").replace("answer", "Answer ").strip().encode(),
    ],
)
def test_labelled_tasks_read_the_same_however_they_were_saved(saved):
    Path("f").write_bytes(saved)
    found = [(row.task, row.answer) for row in A.inputs.labelled(Path("f"), "f")]
    assert found == [("½ + é?", "0.50"), ("b", "2")]


def test_accuracy_is_given_for_each_level_however_it_is_spelt():
    levels = [3, 3.0, " Level 3", "Very hard", None, ""]
    lines = (json.dumps({"task": "a", "answer": 1, "Level": level}) for level in levels)
    Path("f").write_text("\n".join(lines))
    found = A.eval.by_level(A.inputs.labelled(Path("f"), "f"), [1, 0.5, 0, 0.25, 1, 1])
    assert found == {"accuracy_level_3": 0.5, "accuracy_level_very_hard": 0.25}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"probes/d/test.jsonl": '\n{"task": "secret"}'}, "test.jsonl: line 2: answer: missing"),
        ({"probes/d/val.jsonl": "secret,1"}, "val.jsonl: line 1 is not a JSON object"),
        ({"probes/d/test.jsonl": "\n"}, "test.jsonl has no tasks"),
        ({"probes/d/test.jsonl": rows(("A", 1))}, "val.jsonl: 1 of its tasks are also in .*test"),
        ({"labelled/m.jsonl": rows(("b ", 1))}, "m.jsonl: 1 of its tasks are also in .*test"),
    ],
)
def test_a_faulty_or_leaking_probe_is_refused_without_quoting_it(files, complaint, monkeypatch):
    sound = {"probes/d/val.jsonl": rows(("a", 1)), "probes/d/test.jsonl": rows(("b", 2))}
    monkeypatch.setattr(A.eval, "HERE", write("target", sound | files))
    with pytest.raises(A.inputs.BadInputError, match=complaint) as caught:
        A.eval.probe("d", "val")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"tool": ["python"]}, "tool: unknown key. Did you mean 'tools'?"),
        ({"max_tokens": 3}, "d.yaml: max_tokens: unknown key. Choose from: answer, checker"),
        ({"executor": {"messages": [{"rol": "user"}]}}, "0.rol: unknown key. Did you mean 'role'"),
        ({"tools": "pyton"}, "there is no tools/pyton.py. Did you mean 'python'?"),
        ({"executor": DOMAIN["executor"] | {"stop": "("}}, "executor.stop: "),
        ({"executor": {"messages": DOMAIN["curriculum"]["messages"]}}, "none holds {task}"),
        ({"curriculum": DOMAIN["curriculum"] | {"task": "x"}}, "curriculum.task: it has no group"),
    ],
)
def test_a_faulty_domain_names_its_field(change, complaint):
    with pytest.raises(A.inputs.BadInputError, match=re.escape(complaint)):
        A.inputs.checked(A.domain.Domain, DOMAIN | change, "d.yaml: ")


@pytest.mark.parametrize(
    "path", sorted(TARGET.parent.parent.glob("configs/agent0*.yaml")), ids=lambda p: p.stem
)
def test_a_shipped_configs_values_are_ones_that_the_trainer_takes(path):
    config = yaml.safe_load(path.read_text())
    assert A.domain.load(params(**config.get("target_params", {})).domain).tools == ("python",)
    for role, island in zip(("curriculum", "executor"), config["islands"]["each"], strict=True):
        options(role, **{key: value for key, value in island["operator"].items() if key != "kind"})
