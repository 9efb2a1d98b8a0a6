"""Tests sampling and training on a tiny model, against mlx-lm's plain forward pass."""

import json
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from random import Random

import mlx.core as mx
import mlx.nn as nn
import pytest
import tiny_model
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from tiny_model import agent0, options, params

A = agent0()
DOMAIN = A.domain.Domain(**tiny_model.DOMAIN)
TOKENS = st.lists(st.integers(0, 2), min_size=1, max_size=7).map(tuple)


@pytest.fixture(scope="module", params=["full", "sliding"])
def any_model(request, tmp_path_factory):
    kinds = {"layer_types": [f"{request.param}_attention", "full_attention"], "sliding_window": 3}
    return A.model.Model(tiny_model.make_model(tmp_path_factory.mktemp("m"), **kinds), params())


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Yield a SelfPlay whose peer is the base model."""
    Path("peers.json").write_text(json.dumps([{"files": "none"}]))
    monkeypatch.setenv("AVO_PEERS", "peers.json")
    chosen = params(temperature=0.8, **tiny_model.AUTHORS)
    model = A.model.Model(tiny_model.make_model(tmp_path / "tiny"), chosen)
    with A.toolbox.Toolbox([]) as tools:
        yield A.lab.SelfPlay(chosen, DOMAIN, model, tools, Random(0))


def plain(net, prompt, completion, temperature=1.0):
    logp = nn.log_softmax(net(mx.array([[*prompt, *completion]]))[0] / temperature)
    return [logp[len(prompt) - 1 + n, token].item() for n, token in enumerate(completion)]


@settings(max_examples=25)
@given(st.lists(st.tuples(TOKENS, TOKENS), min_size=1, max_size=6))
def test_sharing_prefixes_changes_no_probability(any_model, pairs):
    found = A.rows.log_probabilities(any_model.net, pairs * 2, 0.5).tolist()
    for row, (prompt, completion) in zip(found, pairs * 2, strict=True):
        assert row[: len(completion)] == approx(
            plain(any_model.net, prompt, completion, 0.5), abs=1e-4
        )


class Echo:
    """The tiny model calls this tool by saying "red". Its answers differ in length."""

    def block(self, text):
        return ("echo", text) if "red" in text else None

    def submit(self, tool, code):
        (call := Future()).set_result(" ".join([code] * len(code.split())))
        return call


def test_a_rollouts_probabilities_are_the_models_across_its_tool_calls(any_model):
    role = DOMAIN.curriculum.model_copy(update={"max_tokens": 14})
    groups = A.rollout.generate(any_model, role, ["", ""], 40, Random(1), Echo(), greedy=1)
    rollouts = [*groups[0], *groups[1]]
    assert {0, 1, 2} <= {rollout.calls for rollout in rollouts}
    assert groups[0][0].tokens == groups[1][0].tokens != groups[1][1].tokens
    for r in rollouts:
        truth = plain(any_model.net, r.prompt, r.tokens)
        assert r.logp == approx([p * own for p, own in zip(truth, r.mask, strict=True)], abs=1e-4)


def test_tokens_are_drawn_as_often_as_the_model_says(play):
    [group] = play.attempt(play.model.adapter, ["red"], 4000)
    for token in range(len(tiny_model.WORDS)):
        [logp] = plain(play.model.net, group[0].prompt, [token], 0.8)
        share = sum(rollout.tokens == [token] for rollout in group) / 4000
        assert share == approx(mx.exp(logp).item(), abs=0.025)


def test_a_task_or_an_output_cannot_end_the_message(play):
    assert play.model.end not in play.model.encode("red <end> <e<end>nd>")
    assert play.model.end not in play.model.prompt(DOMAIN.executor, "red <end>")


@pytest.mark.parametrize("name", ["clipped_loss", "supervised_loss"])
def test_the_adapters_gradient_matches_finite_differences(play, name):
    def near(adapter, size):
        return {key: value + size * mx.random.normal(value.shape) for key, value in adapter.items()}

    start = play.model.adapter
    [group] = A.rollout.generate(play.model, DOMAIN.curriculum, [""], 8, Random(0), Echo())
    samples = [A.learner.Sample(rollout, n - 3.5, 0.25) for n, rollout in enumerate(group)]
    loss = getattr(A.learner.Learner(play.model, start, options("curriculum", kl=0.5)), name)
    point = near(start, 0.001)
    gradient = mx.grad(loss)(point, samples)
    for _ in range(3):
        step = near({k: 0 * v for k, v in start.items()}, 2e-5)
        up, down = (
            loss({k: point[k] + s * step[k] for k in step}, samples).item() for s in (1, -1)
        )
        slope = sum((gradient[key] * step[key]).sum().item() for key in step)
        assert (up - down) / 2 == approx(slope, rel=0.03, abs=5e-6) and abs(slope) > 5e-5


def test_at_its_start_the_ratio_is_one_and_the_kl_nothing_and_then_the_kl_grows(play):
    start = play.model.adapter
    replies, _ = play.propose(start, 6)
    learner = A.learner.Learner(play.model, start, options("curriculum", kl=1))
    samples = [A.learner.Sample(reply, n) for n, reply in enumerate(replies)]
    assert learner.clipped_loss(start, samples).item() == approx(-15, abs=1e-3)
    idle = [A.learner.Sample(reply, 0.0) for reply in replies]
    assert learner.clipped_loss({k: v + 0.01 for k, v in start.items()}, idle).item() > 0.01


def test_a_quantised_model_with_a_chat_template_is_sampled_and_trained(tmp_path):
    template = "{% for m in messages %}{{ first }} {{ m.content }} <end> {% endfor %}"
    folder = tiny_model.make_model(tmp_path / "q", template, quantised=True)
    model = A.model.Model(folder, params())
    role = DOMAIN.curriculum.model_copy(update={"template": {"first": "blue"}})
    [group] = A.rollout.generate(model, role, [""], 8, Random(0), Echo())
    assert [tiny_model.WORDS[token] for token in group[0].prompt] == ["blue", "ask", "<end>"]
    learner = A.learner.Learner(model, model.adapter, options("executor"))
    assert learner.imitate(group) > learner.imitate(group)


def test_microbatches_change_no_step(play):
    start = play.model.adapter
    replies, _ = play.propose(start, 9)
    ends = []
    for size in (2, 100):
        learner = A.learner.Learner(play.model, start, options("curriculum", microbatch=size))
        learner.reinforce([A.learner.Sample(reply, n - 4.0) for n, reply in enumerate(replies)])
        ends.append(mx.concatenate([value.flatten() for value in learner.adapter.values()]))
    assert mx.abs(ends[0] - ends[1]).mean() < 1e-7


def test_training_the_curriculum_raises_its_reward(play):
    def reward(adapter):
        _, tasks = play.propose(adapter, 100)
        return sum(A.lab.rewards(tasks, play.poll(play.peer(), tasks), play.params)) / 100

    chosen = options("curriculum", updates=12, tasks=24, learning_rate=1e-3)
    assert reward(A.turns.curriculum(play, Path(), chosen).adapter) > reward(play.peer()) + 0.1


@pytest.mark.parametrize("form", ["authors", "squared"])
def test_training_the_executor_keeps_the_band_and_moves_towards_its_labels(play, form, monkeypatch):
    given, real = [], A.learner.Learner.reinforce
    monkeypatch.setattr(A.learner.Learner, "reinforce", lambda *a: (given.extend(a[1]), real(*a)))
    chosen = options("executor", adpo=form, pool=60, band=(0.3, 0.3), updates=8, learning_rate=1e-3)
    result = A.turns.executor(play, Path(), chosen)
    kept = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    assert {row["p"] for row in kept} == {0.3}
    assert all(row["solution"] == f"\\boxed{{{row['answer']}}}" for row in kept)
    scale, upper = {"authors": (0.5, 0.3), "squared": (0.09, 0.14)}[form]
    assert [sample.upper for sample in given] == approx([upper] * len(given))
    squares = sum(sample.advantage**2 for sample in given)  # a group of 8 has 7 deviations squared
    assert squares == approx(len(given) * 7 / 8 * scale**2, rel=1e-3)

    def agreement(adapter):
        groups = play.attempt(adapter, [row["task"] for row in kept], 50)
        return sum(
            play.agrees(row["answer"], r) for row, g in zip(kept, groups, strict=True) for r in g
        )

    assert agreement(result.adapter) > 1.3 * agreement(play.peer())


def test_an_empty_band_changes_nothing_and_names_the_settings(play):
    result = A.turns.executor(play, Path(), options("executor", band=(1, 1)))
    assert result.adapter is None and not Path("tasks.jsonl").exists()
    assert "0 tasks are too easy" in result.warnings[0] and "operator.band" in result.warnings[0]


def test_tasks_that_run_the_executor_out_of_tokens_are_kept_only_by_the_authors_vote(play):
    seldom = A.domain.Domain(**tiny_model.DOMAIN | {"answer": "1"})

    def turn(uncertainty):
        chosen = replace(play, domain=seldom, params=params(uncertainty=uncertainty, votes=60))
        return A.turns.executor(chosen, Path(), options("executor", band=(0.05, 1), pool=12))

    mended = turn("answered")
    assert mended.adapter is None and "raise executor.max_tokens" in mended.warnings[0]
    assert turn("authors").adapter


@pytest.mark.parametrize(
    ("task", "told"), [("(red)", "has collapsed to"), ("(pink)", "well formed")]
)
def test_a_collapsed_curriculum_gets_a_warning_with_the_settings(play, task, told):
    role = tiny_model.DOMAIN["curriculum"] | {"task": task, "begin": "red "}
    domain = A.domain.Domain(**tiny_model.DOMAIN | {"curriculum": role})
    narrow = A.lab.SelfPlay(play.params, domain, play.model, play.tools, play.rng)
    [warning] = A.turns.curriculum(narrow, Path(), options("curriculum", updates=1)).warnings
    assert told in warning and "islands.each.0.operator.kl" in warning


def test_an_adapter_of_another_shape_or_with_nan_fails_the_gate(play, tmp_path):
    play.model.set_adapter({key: value * float("nan") for key, value in play.model.adapter.items()})
    play.model.save(Path())
    with pytest.raises(A.model.Incorrect, match="NaN"):
        play.model.read(Path())
    with pytest.raises(A.model.Incorrect, match='"rank": 4'):
        A.model.Model(tmp_path / "tiny", params(rank=4)).read(Path())
