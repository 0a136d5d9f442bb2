import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlzoo.curricula.buffer import BufferConfig, LevelBuffer
from rlzoo.curricula.priorities import Priorities

from helpers import ROOT

REFERENCE = json.loads((ROOT / "tests/data/plr.json").read_text())
NAMES = {"staleness_coef": "staleness", "priority": "victim", "rho": "min_fill"}


def level(number):
    return np.array([number])


def filled(scores, ages=None, **case):
    settings = {NAMES.get(key, key): value for key, value in case.items()}
    config = BufferConfig(**{key: value for key, value in settings.items() if key in BufferConfig.__dataclass_fields__})
    buffer = LevelBuffer(config, level(0), notes=1)
    for number, (score, age) in enumerate(zip(scores, ages or [0] * len(scores), strict=True)):
        buffer.admit(level(number), score, -age)
    return buffer


@pytest.mark.parametrize("entry", REFERENCE["distributions"])
def test_replay_distributions_match_the_reference(entry):
    for case in entry["cases"]:
        np.testing.assert_allclose(filled(**entry, **case).probabilities(), case["probabilities"], atol=1e-8)


@pytest.mark.parametrize("case", REFERENCE["admissions"])
def test_admissions_match_the_reference(case):
    assert filled(**case).admit(level(99), case["new_score"], 0) == case["slot"]


@pytest.mark.parametrize("case", REFERENCE["draws"])
def test_draws_age_the_levels_as_in_the_reference(case):
    buffer = filled(**case)
    for step in case["steps"]:
        buffer.count_draws([step["drawn"]])
        assert buffer.ages.tolist() == step["ages_after"]
        np.testing.assert_allclose(buffer.probabilities(), step["probabilities_after"], atol=1e-8)


@pytest.mark.parametrize("case", REFERENCE["replay_decisions"])
def test_replay_decisions_match_the_reference(case):
    chance = filled([0.5] * case["filled"], **case).replay_chance(fixed_set=case["mode"] == "fixed_set")
    assert chance == pytest.approx(case["probability"])


def test_three_levels_are_drawn_in_the_proportions_worked_by_hand():
    buffer, rng = filled([0.2, 0.9, 0.5], capacity=3, temperature=0.5, staleness=0), np.random.default_rng(0)
    expected = np.array([1 / 9, 1, 1 / 4]) / (49 / 36)  # ranks 3, 1 and 2, to the power of -2
    for places in (buffer.draw(rng, 20_000), buffer.draw_ahead(rng, (20_000,))):
        np.testing.assert_allclose(np.bincount(places) / 20_000, expected, atol=0.01)


def test_ages_change_between_the_draws_of_one_batch():
    places = filled([0.2, 0.9, 0.5], [1, 2, 3], capacity=3, staleness=1).draw(np.random.default_rng(0), 200)
    assert (np.diff(places) != 0).all()


def test_candidates_enter_aged_by_their_turn_and_a_held_one_is_only_drawn():
    buffer = filled([0.5, 0.5], [7, 7], capacity=9)
    times = buffer.propose(np.array([[10], [0], [11]]))
    buffer.admit(level(10), 1, times[0])
    buffer.admit(level(11), 1, times[2])
    assert buffer.ages.tolist() == [1, 10, 2, 0]


def test_eviction_leaves_nothing_of_a_level():
    buffer = filled([0.1], capacity=1)
    buffer.notes[0], buffer.depths[0] = 5, 3
    assert buffer.admit(level(7), 0.2, 0) == 0
    assert (buffer.find(level(0)), buffer.find(level(7)), buffer.notes[0, 0], buffer.depths[0]) == (None, 0, 0, 0)


@pytest.mark.parametrize("transform", ["rank", "max", "eps_greedy", "softmax", "match_rank"])
def test_empty_places_do_not_outrank_negative_scores(transform):
    buffer = filled([-3.0, -1.0], capacity=5, transform=transform, staleness=0)
    first, second = buffer.probabilities()
    assert (first + second, buffer.scores[:2].tolist()) == (pytest.approx(1), [-3, -1])
    assert second > first


@pytest.mark.parametrize("name", ["power", "softmax", "match", "rank"])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_scores_and_temperatures_still_give_a_distribution(name, scale):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        fractions = Priorities(name, 0.001)(scale * np.array([-1.0, 0.5, 1.0]))
    assert fractions.sum() == pytest.approx(1)
    assert fractions[2] == fractions.max()


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(-2, 2)), min_size=1, max_size=60))
def test_ranks_follow_every_change_and_ties_go_to_the_earlier_place(changes):
    ranked, scores = Priorities("rank", 1), []
    for place, score in changes:
        scores[min(place, len(scores)) : place + 1] = [score]
        ranks = [1 + sum((other, -j) > (own, -i) for j, other in enumerate(scores)) for i, own in enumerate(scores)]
        np.testing.assert_allclose(ranked(np.array(scores, float)), 1 / np.array(ranks) / sum(1 / r for r in ranks))
