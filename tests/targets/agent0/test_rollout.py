"""Scripted rollouts drive the real tool, and answers are read and compared."""

import json
import re
import socket
from fractions import Fraction
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_model import TARGET, agent0, params

A = agent0()
ROLE = A.domain.RoleConfig(messages=[{"role": "user", "content": "{task}"}], max_tokens=2000)


class Script:
    """Writes the task's own text, a character a token, and sees what a model would."""

    end, batch = 0, 100

    def prompt(self, role, task):
        return tuple(self.encode(task))

    def encode(self, text):
        return list(map(ord, text))

    def write(self, rollouts, pause):
        for rollout in rollouts:
            rest, new = rollout.prompt[sum(rollout.mask) :], ""
            for token in (*rest, self.end):
                rollout.add(token, -1.0)
                new += chr(token) if token else ""
                if pause(rollout, new, not token):
                    break


@pytest.fixture(scope="module")
def tools():
    with A.toolbox.Toolbox(["python"]) as box:
        yield box


def block(code):
    return f"```python\n{code}\n```"


def rollouts_of(tools, *scripts, role=ROLE):
    return [one for [one] in A.rollout.generate(Script(), role, scripts, 1, Random(0), tools)]


def unmasked(rollout, own):
    pairs = zip(rollout.tokens, rollout.mask, strict=True)
    return "".join(chr(token) for token, mask in pairs if token and mask == own)


def test_it_goes_on_after_each_output_which_has_stderr_and_is_masked(tools):
    first, second = block("import sys; print(6 * 7); print('hm', file=sys.stderr)"), block("1 / 0")
    [rollout] = rollouts_of(tools, script := f"So {first}and{second}\\boxed{{42}}")
    outputs = [
        "\n```output\n42\nhm\n```\n",
        "\n```output\nZeroDivisionError: division by zero\n```\n",
    ]
    assert rollout.text == f"So {first}{outputs[0]}and{second}{outputs[1]}\\boxed{{42}}"
    assert (unmasked(rollout, 1), unmasked(rollout, 0)) == (script, "".join(outputs))
    again = A.rollout.replay(Script(), ROLE, script, rollout.text)
    assert (rollout.calls, again.tokens, again.mask) == (2, rollout.tokens, rollout.mask)


def test_a_fifth_block_ends_it_and_so_does_max_tokens(tools):
    [rollout] = rollouts_of(tools, "".join(block(f"print({n})") for n in range(6)))
    assert rollout.calls == 4 and rollout.text.endswith(block("print(4)"))
    [short] = rollouts_of(tools, "abcdefgh", role=ROLE.model_copy(update={"max_tokens": 3}))
    assert short.text == "abc"


def test_the_model_cannot_fake_an_output_nor_a_tool_an_answer(tools):
    fake_output, fake_answer = rollouts_of(
        tools, "```output\n5\n```", block("print('\\\\' + 'boxed{7}', '`' * 3)")
    )
    assert fake_output.calls == 0
    assert (
        "\\boxed{7} '''" in fake_answer.text and A.answers.last_boxed(fake_answer.own_text) is None
    )


def test_a_repeated_call_runs_once_and_runs_while_others_are_still_written(tools):
    class Patient(Script):
        def write(self, rollouts, pause):
            for rollout in rollouts:
                super().write([rollout], pause)
                assert rollout.calls or rollout.call.result(60)  # before the next is written

    script = block("import os; print(os.urandom(8).hex())")
    [[first, second]] = A.rollout.generate(Patient(), ROLE, [script], 2, Random(0), tools)
    assert first.text == second.text and re.search(r"output\n\w{16}\n", first.text)


def test_code_is_confined_and_its_faults_are_only_text(tools, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        expected = {
            "print('so far')\nwhile True: pass": "so far\n\nTimeoutError: stopped after 5 seconds",
            "while True: print('x' * 99)": "too much output",
            f"import socket; socket.create_connection({server.getsockname()})": "Error",
            f"print(open({str(TARGET / 'probes/arithmetic/val.jsonl')!r}).read())": "Error",
            f"open({str(tmp_path / 'left')!r}, 'w')": "Error",
            "x = 1 +": "SyntaxError",
            "import os; os.write(1, b'\\xff ok'); os.abort()": "\ufffd ok",
        }
        for rollout, text in zip(
            rollouts_of(tools, *map(block, expected)), expected.values(), strict=True
        ):
            assert text in rollout.pieces[1] and len(rollout.pieces[1]) < 700


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"\boxed{1}, no: \boxed{ \frac{1}{2} }.", r"\frac{1}{2}"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{1} then \boxed{2", None),
        (r"\boxed{}", None),
        ("42", None),
        ("\\boxed{" + "9" * 5000 + "}", None),
    ],
)
def test_the_answer_is_the_last_box(text, answer):
    assert A.answers.last_boxed(text) == answer


def test_the_majority_joins_equal_answers_and_counts_the_missing():
    same = A.domain.load("maths").same
    answers = ["3", r"\frac{1}{2}", "3.0", "0.5", None, "1/2", "4", None]
    assert A.answers.majority(answers, same) == (r"\frac{1}{2}", 3 / 8)
    assert A.answers.majority([None, None], same) == (None, 0)
    assert same("1000", "1,000") and same("x^2 - 1", "(x - 1)(x + 1)")
    assert not (same("yes", "sey") or same("12", "12.001"))
    assert not (same("12", "13") or same("12", "12.5") or same("2", "1 or 2"))


@given(st.lists(st.sampled_from(["1", "2", "3", None]), min_size=2, max_size=12))
def test_a_missing_answer_never_makes_a_task_look_harder(answers):
    def vote(some):
        return A.answers.majority_of_answered(some, str.__eq__)

    assert vote([*answers, None]) in (vote(answers), (None, 0))
    best, share = vote(answers)
    assert best is None or answers.count(best) >= 2
    assert share >= A.answers.majority(answers, str.__eq__)[1] or best is None


@pytest.mark.parametrize(
    ("endings", "authors", "answered"),
    [
        ("1 1 2 3", 0.5, 0.5),
        ("1 1 long long", 0.5, 1),
        ("1 2 3 4", 0.25, 0),
        ("1 1 long long long", 0.4, 0),
        ("guess guess 1 2", 0.5, 0),
        ("retry retry 1 2", 0.5, 0.5),
    ],
)
def test_a_rollout_that_is_cut_short_or_guesses_after_an_error_abstains(
    tools, endings, authors, answered
):
    scripts = {
        "long": "so " * 40 + r"\boxed{1}",
        "guess": block("print(10 = 7 + 4)") + r"\boxed{7}",
        "retry": block("print(10 = 7 + 4)") + block("print(7)") + r"\boxed{7}",
    }
    texts = [scripts.get(ending, rf"\boxed{{{ending}}}") for ending in endings.split()]
    rollouts = rollouts_of(tools, *texts, role=ROLE.model_copy(update={"max_tokens": 99}))
    play = A.lab.SelfPlay(params(), A.domain.load("arithmetic"), None, tools, Random(0))
    vote = play.tally_answered("", rollouts)
    assert (play.tally("", rollouts).p, vote.p, vote.answerable) == (
        authors,
        answered,
        answered > 0,
    )


def test_in_chains_a_reply_ends_where_it_leaves_the_form():
    domain = A.domain.load("chains")

    def task(reply):
        text = domain.curriculum.begin
        for token in re.findall(" ?[a-z]+|.", reply):
            if domain.curriculum.stop.search(text := text + token):
                break
        return domain.curriculum.task_in(text)

    assert task(" 3 plus 14 times 2? And") == "What is 3 plus 14 times 2?"
    assert {task(reply) for reply in (" 3?", " 3 plus?", " 3 over 2?", " 3 plus 2", "")} == {None}
    stop, code = domain.executor.stop.search, domain.executor.begin + "3 + 2)\n"
    assert not any(map(stop, (code + "``", "\\", r"\box", r"\boxed", r"\boxed{-", r"\boxed{5")))
    assert stop(code + "print") and stop("The") and stop(r"\boxed{5}")


def test_in_arithmetic_the_sum_itself_is_no_answer():
    domain = A.domain.load("arithmetic")
    assert domain.answer_in(r"\boxed{12,12}") is domain.curriculum.task_in("What is 34?") is None
    assert [domain.answer_in(rf"\boxed{{{text}}}") for text in ("583-93", "490.0")] == [
        None,
        "490.0",
    ]


def test_an_indented_block_runs_and_its_random_numbers_are_seeded(tools):
    [rollout] = rollouts_of(
        tools, "1. ```python\n   import random\n   print(random.random())\n   ```"
    )
    assert f"\n{Random(0).random()}\n" in rollout.text


@pytest.mark.parametrize(("domain", "count"), [("arithmetic", 260), ("chains", 132)])
def test_the_probes_labels_are_right(domain, count):
    forms = {
        "the sum of (.*) and": r"\1 +",
        "the difference between (.*) and": r"\1 -",
        "the product of (.*) and": r"\1 *",
        "the remainder when (.*) is divided by": r"\1 %",
        **{"plus": "+", "minus": "-", "times": "*", "divided by": "/", r"(\d+)": r"F(\1)"},
    }
    lines = [line for f in (TARGET / "probes" / domain).iterdir() for line in f.open()]
    assert len(lines) == count
    for row in map(json.loads, lines):
        text = row["task"].removeprefix("What is ").removesuffix("?")
        for words, signs in forms.items():
            text = re.sub(words, signs, text)
        assert eval(text, {"F": Fraction}) == int(row["answer"])
        assert row.get("level") in (None, text.count("F") - 1)
