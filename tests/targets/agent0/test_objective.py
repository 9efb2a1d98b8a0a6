"""Tests rewards, advantages, clips and masks against values that were worked out on paper."""

import math
from types import SimpleNamespace

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest
from tiny_model import agent0, params

objective, losses, lab = agent0().objective, agent0().losses, agent0().lab


@pytest.mark.parametrize(
    ("p", "calls", "repeated", "reward"),
    [
        (0.5, [0, 0], 0, 1),
        (1.0, [0], 0, 0),
        (0.0, [0], 0.25, -0.25),
        (0.8, [1, 1], 0.1, 0.4 + 0.05 - 0.1),
        (0.3, [9, 0], 0.5, 0.6 + 0.1 - 0.5),  # nine calls pay as four
    ],
)
def test_a_tasks_reward(p, calls, repeated, reward):
    assert objective.task_reward(p, calls, repeated) == approx(reward)


def test_bleu_distance():
    distance = objective.bleu_distance
    assert distance("a b c d e", "a b c d f") == approx(1 - (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert distance("a b c d", "a b x y") == approx(1 - (2 / 4 * 1 / 3 * 0.1 / 2 * 0.1) ** 0.25)
    shorter, longer = math.exp(1 - 5 / 4), (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert distance("a b c d", "a b c d e") == approx(1 - (shorter + longer) / 2)
    assert (distance("2+2", "2+2"), distance("a b", "c d")) == approx((0, 1))


@pytest.mark.parametrize(("far", "shares"), [(0.55, [3, 3, 3]), (0.6, [2, 2, 1]), (0.9, [2, 2, 1])])
def test_clusters_join_by_their_mean_distance_and_not_their_least_or_greatest(
    far, shares, monkeypatch
):
    table = {"ab": 0.1, "bc": 0.4, "ac": far}
    monkeypatch.setattr(objective, "bleu_distance", lambda x, y: table[x + y])
    assert objective.repetition("abc", 10, "authors") == approx([size / 10 for size in shares])


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 999)), min_size=2, max_size=8))
def test_one_template_is_one_cluster_whatever_its_numbers(pairs):
    tasks = [f"What is {a:,} + {b / 8}?" for a, b in pairs] + ["what is 1+2?", "What is 1 * 2?"]
    *same, other = objective.repetition(tasks, 20, "templates")
    assert set(same) == {len(same) / 20} and other == 1 / 20


def test_a_curriculum_that_repeats_a_template_is_penalised_unless_the_form_is_the_authors():
    tasks = ["What is 12 + 7?", "What is 31 + 5?", "What is 4 + 90?", "What is 8 + 66?"]
    votes = [lab.Vote(task, "1", 0.5, [SimpleNamespace(calls=0)]) for task in tasks]
    assert lab.rewards(tasks, votes, params()) == [0] * 4
    assert lab.rewards(tasks, votes, params(repetition="authors")) == [0.75] * 4
    [warning] = agent0().turns.warn_collapse(lab.metrics(4, votes))
    assert "100% of the tasks have one template" in warning


def test_a_malformed_or_unanswerable_task_earns_no_more_than_any_other_and_is_not_difficult():
    tasks, calls = ["a 1", "a 2", None, "b c", "x y"], [SimpleNamespace(calls=0)]
    votes = [lab.Vote(t, "1", p, calls) for t, p in (("a 1", 1), ("a 2", 1), ("b c", 0.5))]
    votes.append(lab.Vote("x y", None, 0, [SimpleNamespace(calls=4)], answerable=False))
    assert lab.rewards(tasks, votes, params()) == approx([-0.4, -0.4, -0.4, 0.8, -0.4])
    seen = lab.metrics(5, votes)
    assert (seen["answerable"], seen["difficulty"]) == approx((3 / 4, 0.5 / 3))


def test_a_batchs_rewards_give_a_malformed_task_nothing_and_count_it_in_the_shares():
    tasks = ["a b c d e", None, "a b c d f", "x y z"]
    votes = [
        lab.Vote(task, "1", p, [SimpleNamespace(calls=calls)])
        for task, p, calls in zip(filter(None, tasks), (0.5, 0.9, 0.4), (0, 2, 0), strict=True)
    ]
    found = lab.rewards(tasks, votes, params(uncertainty="authors"))
    assert found == approx([1 - 0.5, 0, 0.2 + 0.1 - 0.5, 0.8 - 0.25])
    expected = {"well_formed": 3 / 4, "difficulty": 0.4, "diversity": 2 / 3, "in_band": 2 / 3}
    expected |= {"answerable": 1, "top_template": 2 / 3, "tool_use": 1 / 3}
    assert lab.metrics(4, votes) == approx(expected)


def test_advantages():
    assert objective.advantages([1, 0, 0, 0]) == approx([1.5, -0.5, -0.5, -0.5], abs=1e-5)
    assert objective.advantages([0.1] * 3) == [0, 0, 0]
    assert objective.advantages([7]) == [0]


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=20), st.integers(1, 9), st.integers(-9, 9))
def test_advantages_add_up_to_nothing_and_ignore_the_rewards_units(rewards, times, plus):
    found = objective.advantages(rewards)
    assert sum(found) == approx(0, abs=1e-9)
    assert objective.advantages([r * times + plus for r in rewards]) == approx(found, abs=1e-4)


@pytest.mark.parametrize(
    ("p", "authors", "squared"),
    [
        (0.1, (0.5, 0.3), (0.01, 0.18)),
        (0.3, (0.5, 0.3), (0.09, 0.14)),
        (0.5, (0.7, 0.26), (0.25, 0.1)),
        (0.8, (1, 0.2), (0.64, 0.04)),
        (1.0, (1, 0.2), (1, 0)),
    ],
)
def test_adpos_scale_and_upper_clip(p, authors, squared):
    assert objective.adpo(p, "authors") == approx(authors)
    assert objective.adpo(p, "squared") == approx(squared)


def loss(ratios, advantage, upper=0.2, mask=None, kl=0.0, to_reference=1.0):
    """Return one sequence's loss, then its gradient by each token's log-probability."""
    logp = mx.log(mx.array([ratios])) - 3
    rest = (mx.full(logp.shape, -3.0), logp + math.log(to_reference))
    rest += (mx.array([mask or [1] * len(ratios)]), mx.array([advantage]), mx.array([upper]), kl)
    value, gradient = mx.value_and_grad(lambda x: losses.clipped(x, *rest).sum())(logp)
    return [value.item(), *gradient[0].tolist()]


@pytest.mark.parametrize(
    ("ratio", "advantage", "upper", "value", "slope"),
    [
        (1.1, 2.0, 0.2, -2.2, -2.2),
        (1.25, 2.0, 0.2, -2.4, 0),
        (1.25, 2.0, 0.3, -2.5, -2.5),  # the wider clip lets it go on
        (0.5, 2.0, 0.2, -1.0, -1.0),  # a good token that fell is never clipped
        (0.5, -2.0, 0.3, 1.6, 0),  # the lower clip does not widen
        (1.5, -2.0, 0.2, 3.0, 3.0),
    ],
)
def test_the_clip(ratio, advantage, upper, value, slope):
    assert loss([ratio], advantage, upper) == approx([value, slope], abs=1e-5)


def test_the_kl_term():
    expected = [0.1 * (2 - math.log(2) - 1), 0.1 * (1 - 2)]
    assert loss([1.0], 0.0, kl=0.1, to_reference=2) == approx(expected, abs=1e-6)


def test_a_masked_token_counts_for_nothing_even_if_it_is_impossible():
    assert loss([1.1, 0.0, 0.9], 1.0, mask=[1, 0, 1], kl=0.1) == approx(
        [-1, -0.55, 0, -0.45], abs=1e-5
    )
    assert loss([1.1], 1.0, mask=[0]) == [0, 0]
    logp, mask = mx.array([[-1.0, -50.0, -2.0]]), mx.array([[1, 0, 1]])
    assert losses.supervised(logp, mask).tolist() == [1.5]


@pytest.mark.parametrize("seed", range(5))
def test_the_losses_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    with mx.stream(mx.cpu):
        logp, old, reference = (mx.array(rng.normal(-2, 0.2, (4, 6)), mx.float64) for _ in "abc")
        mask = mx.array(rng.integers(0, 3, (4, 6)).clip(0, 1))
        rest = (mx.array(row, mx.float64) for row in (rng.normal(size=4), rng.uniform(0, 0.3, 4)))
        fixed = (old, reference, mask, *rest, 0.3)
        for f in (
            lambda x: losses.clipped(x, *fixed).sum(),
            lambda x: losses.supervised(x, mask).sum(),
        ):
            steps = (mx.array(step.reshape(4, 6), mx.float64) for step in 1e-3 * np.eye(24))
            slopes = [(f(logp + step) - f(logp - step)).item() / 2e-3 for step in steps]
            assert mx.grad(f)(logp).flatten().tolist() == approx(slopes, abs=2e-4)


@pytest.mark.parametrize(("right", "tasks"), [(0, 7), (130, 200), (60, 60)])
def test_accuracys_interval_is_wilsons(right, tasks):
    low, high = binomtest(right, tasks).proportion_ci(method="wilson")
    told = agent0().eval._interval("greedy", [1.0] * right + [0.0] * (tasks - right))
    assert told == f"greedy accuracy {right / tasks:.3f} (95%: {low:.3f} to {high:.3f})"
