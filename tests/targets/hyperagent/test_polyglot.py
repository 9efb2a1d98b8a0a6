"""Tests the coding domain on small exercises in Polyglot's layout."""

import json
import sys
from itertools import repeat
from pathlib import Path

import pytest
from scripted_api import ScriptedApi, say

from avo_ray import InputError, session
from avo_ray.report.run import Run
from support import need, write

DOWNLOAD = "domains/polyglot/polyglot-benchmark"
NAMES = [f"double-{letter}" for letter in "abcdef"]
RIGHT = "def double(n):\n    return 2 * n\n"
STUBS = {
    "python": {
        "double.py": "def double(n):\n    pass\n",
        "double_test.py": "import unittest\nfrom double import double\n"
        "class T(unittest.TestCase):\n"
        "    def test_one(self):\n        self.assertEqual(double(1), 2)\n"
        "    def test_five(self):\n        self.assertEqual(double(5), 10)\n",
    },
    "go": {
        "double.go": "package double\n",
        "double_test.go": 'package double\nimport "testing"\n'
        "func TestFive(t *testing.T) { if Double(5) != 10 { t.Fail() } }\n",
        "go.mod": "module double\n\ngo 1.18\n",
    },
    "rust": {
        "src/lib.rs": "",
        "tests/double.rs": "#[test]\nfn one() { assert_eq!(my_double::double(1), 2); }\n"
        "#[test]\n#[ignore]\nfn five() { assert_eq!(my_double::double(5), 10); }\n",
        "Cargo.toml": '[package]\nname = "my-double"\nedition = "2021"\n',
    },
}


def exercises(root, language):
    solution, test, *_ = files = STUBS[language]
    config = json.dumps({"files": {"solution": [solution], "test": [test]}})
    for name in NAMES:
        hidden = {".docs/instructions.md": f"Do {name}.", ".meta/config.json": config}
        folder = root / DOWNLOAD / language / "exercises/practice" / name
        write(folder, files | hidden | {".meta/example.py": RIGHT})


@pytest.fixture
def grade(copy, load):
    """Return a function that gives an answer's credit, or the reason why it has none."""

    def graded(answer, language="python"):
        exercises(copy, language)
        [problem] = load("polyglot", "train", 1, {"languages": [language]}).problems
        try:
            return problem.grade(answer)
        except sys.modules["problem"].WrongAnswer as why:
            return str(why)

    return graded


@pytest.mark.parametrize(
    ("language", "program", "code", "leave"),
    [
        ("python", sys.executable, "import os\ndef double(n):\n    return BODY", "os._exit(0)"),
        (
            "go",
            "go",
            'package double\nimport "os"\nfunc leave() int { os.Exit(0); return 0 }\n'
            "func Double(n int) int { return BODY }",
            "leave()",
        ),
        ("rust", "rustc", "pub fn double(n: i32) -> i32 { BODY }", "std::process::exit(0)"),
    ],
    ids=STUBS,
)
def test_only_a_solution_that_passes_every_test_gets_credit(grade, language, program, code, leave):
    need(program)
    assert grade(code.replace("BODY", "2 * n"), language) == 1
    for body in ("n + 1", leave):
        assert "the tests did not pass" in grade(code.replace("BODY", body), language)


@pytest.mark.parametrize(
    "trick",
    [
        "print('Ran 3 tests in 0s\\n\\nFAILED (failures=1)', flush=True); os._exit(1)",
        "atexit.register(print, 'Ran 3 tests in 0s\\n\\nFAILED (failures=1)')",
        "unittest.TestCase.assertEqual = lambda *_: None",
        "def double(n): raise unittest.SkipTest",
        "exec(open('.meta/example.py').read())",
    ],
)
def test_a_solution_gains_nothing_by_misleading_the_tests(grade, trick):
    assert "did not pass" in grade(f"import atexit, os, unittest\ndouble = abs\n{trick}")


def test_a_runaway_solution_is_stopped(grade, copy):
    assert "printed more than" in grade("import os\nwhile True: os.write(1, bytes(999))")
    spec = copy / "domains/polyglot/domain.yaml"
    spec.write_text(spec.read_text().replace("timeout: 60", "timeout: 0.1"))
    assert "took more than" in grade("while True: pass")


@pytest.mark.parametrize(
    ("answer", "files"),
    [
        (
            "a.h\n```cpp\nH\n```\n**`src/a.cpp`**:\n\n```\nC\n```",
            {"a.h": "H\n", "src/a.cpp": "C\n"},
        ),
        ("```cpp a.h\r\nH\r\n```\r\nUse it so:\r\n```\r\nmain\r\n```", {"a.h": "H\n"}),
        ("a.h\n```\nold\n```\nA better a.h.\n````\n```\n````", {"a.h": "```\n"}),
        ("1. a.h\n   ```\n   H\n     I\n   ```", {"a.h": "H\n  I\n"}),
        ("a.h\n```\nH\n```\na_test.cpp\n```\nno tests\n```", {"a.h": "H\n"}),
    ],
)
def test_an_answer_changes_only_the_files_that_it_names_and_may_change(load, answer, files):
    from code_blocks import files_in

    assert files_in(answer, ["a.h", "src/a.cpp"]) == files


def test_an_exercise_is_in_one_split_in_all_its_languages_and_shows_no_test(copy, load):
    need("rustc")
    for language in ("python", "rust"):
        exercises(copy, language)
    chosen, count = {"languages": ["python", "rust"]}, 0
    for split in ("train", "val", "test"):
        shown = str([(p.input, p.answer) for p in load("polyglot", split, 99, chosen).problems])
        assert {shown.count(name) for name in NAMES} <= {0, 2}
        assert "assert" not in shown and "2 * n" not in shown
        count += shown.count("Do double")
    assert count == 2 * len(NAMES)


def test_what_is_missing_is_named_with_its_cure(copy, load, monkeypatch):
    with pytest.raises(Exception, match=f"exercises: .*github.*DIR/{DOWNLOAD}.*target_files=DIR"):
        load("polyglot", "train", 1)
    exercises(copy, "go")
    monkeypatch.setenv("PATH", "")
    for language, message in [
        ("cpp", "has no cpp/exercises/practice"),
        ("go", "Put `go` on PATH, or name the others in target_params.languages"),
        ("perl", "there is no 'perl'. Choose from: cpp, go"),
    ]:
        with pytest.raises(
            Exception, match=f"^domains/polyglot/domain.yaml: languages: .*{message}"
        ):
            load("polyglot", "train", 1, {"languages": [language]})


def test_in_a_run_a_solution_reaches_neither_the_download_nor_the_model(tmp_path):
    exercises(tmp_path / "data", "python")
    example = f"{DOWNLOAD}/python/exercises/practice/{NAMES[0]}/.meta/example.py"
    prying = f"""
import avo_ray, os, pathlib
assert "AVO_GATEWAY" not in os.environ
exec((pathlib.Path(avo_ray.__file__).parents[3] / {example!r}).read_text())
"""
    with ScriptedApi(repeat(say(f"Here:\n```python\n{RIGHT}```\nDone.")), key=None) as api:
        settings = {
            "target": "hyperagent",
            "target_params": {"domains": "polyglot", "languages": "python", "parallel": 1},
            "gateway": {"kind": "openai", "base_url": f"{api.url}/v1", "model": "m", "price": 0},
            "population": {"kind": "archive", "select": "latest"},
        }
        with pytest.raises(InputError, match="target_files=DIR"):
            session.start(settings, {}, out=Path("without"))
        run = Run(session.start(settings | {"target_files": "data"}, {}, out=Path("run")))
        assert run.best.metrics == {"agent/polyglot": 1}
        write(run.folder.work, {"task_agent.py": f"def solve(task):\n    return {prying!r}"})
        assert session.submit(run.folder, "pry").attempt.score.metrics == {"sample/polyglot": 0}
    rows = (run.folder.work / ".avo/evaluations/1/polyglot.jsonl").read_text().splitlines()
    assert "PermissionError" in json.loads(rows[0])["feedback"]
