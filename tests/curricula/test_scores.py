import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rlzoo.curricula.outcome import Outcome, phrases
from rlzoo.curricula.scores import ScoreConfig, Scorer
from rlzoo.unroll import Episode

from helpers import ROOT, trainer_for

REFERENCE = json.loads((ROOT / "tests/data/plr.json").read_text())


def score(episode, name, **settings):
    scorer, value = Scorer(ScoreConfig(score=name, **settings), episode["gamma"]), np.array(episode["values"])
    steps = scorer.steps(
        reward=np.array(episode["rewards"]),
        value=value,
        log_probs=torch.tensor(episode["logits"], dtype=torch.float64).log_softmax(-1).numpy(),
        error=lambda: episode["alt_returns" if name == "alt_advantage_abs" else "returns"] - value,
    )
    return scorer(steps, np.array([episode["best_return_before"]], float), 0)


@pytest.mark.parametrize("episode", REFERENCE["episodes"])
def test_scores_match_the_reference(episode):
    for name, expected in (episode["scores"] | episode["corrected"]).items():
        assert score(episode, name) == pytest.approx(expected, abs=1e-8), name
    for name, expected in episode["scores_first_state"].items():
        assert score(episode, name, dense_rewards=True) == pytest.approx(expected, abs=1e-8), name


@pytest.mark.parametrize("case", REFERENCE["tscl"])
def test_slopes_match_the_reference(case):
    scorer = Scorer(ScoreConfig(score="tscl_window", window=case["window"]), 1)
    notes, rows = scorer.blank_notes.copy(), zip(case["times"], case["episode_returns"], strict=True)
    scores = [scorer(np.array([[1, total, 0]]), notes, time) for time, total in rows]
    assert scores == pytest.approx([0, *case["scores"][1:]], abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("rollout", REFERENCE["rollouts"])
def test_rollouts_change_a_buffer_as_in_the_reference(rollout):
    level, ends, cut = (np.array(rollout[key]) for key in ("level", "ends", "cut"))
    reward, value, target = (
        torch.tensor(rollout[key], dtype=torch.float64) for key in ("rewards", "values", "returns")
    )
    episodes, plan = [], np.zeros((*level.T.shape, 1), np.int64)
    for index in range(level.shape[1]):
        last_steps = np.flatnonzero(ends[:, index])
        plan[index, : len(last_steps), 0] = level[last_steps, index]
        spans = zip(last_steps, np.diff(last_steps, prepend=-1), strict=True)
        episodes += [Episode(t, index, 0.0, length, {}) for t, length in spans if not cut[t, index]]
    batch = SimpleNamespace(
        reward=reward, value=value[..., None], behaviour=value[..., None, None], episodes=episodes, width=len(plan)
    )
    for case in rollout["expected"]:
        buffer = f"curriculum.buffer={{score:{case['strategy']},alpha:{case['alpha']}}}"
        with trainer_for("algo=plr", "env=gym", "env.id=CartPole-v1", "backend=inline", buffer) as trainer:
            replay = trainer.curriculum.scored["agent"]
            replay.student.algorithm.targets = lambda _: (target[..., None], None, value[..., None])
            for number, before in enumerate(rollout["scores_before"]):
                replay.buffer.admit(np.array([number]), before, 0, notes=np.nan)
            trainer.curriculum._score("agent", Outcome(batch, plan), {}, batch)
        np.testing.assert_allclose(replay.buffer.arrays()["scores"], case["scores_after"], atol=1e-8)


def test_the_second_targets_use_their_own_discount():
    buffer = "curriculum.buffer={score:alt_advantage_abs,alt_gamma:0}"
    with trainer_for(
        "algo=plr", "env=gym", "env.id=CartPole-v1", "backend=inline", "unroll_length=9", buffer
    ) as trainer:
        unroll = trainer.collector.collect()
        terms = trainer.curriculum.scored["agent"].steps(unroll)[..., 0]
        assert trainer.player.algorithm.config.gamma > 0.9
    np.testing.assert_allclose(terms.T, (unroll.reward - unroll.value[..., 0]).abs(), atol=1e-6)


def test_phrases_are_counted_as_by_lempel_and_ziv():
    assert phrases("0001101001000101") == 6  # their example: 0, 001, 10, 100, 1000, 101
    assert [phrases(text) for text in ("0", "0000", "0101010")] == [1, 2, 3]


def test_rescaling_a_window_of_returns_leaves_their_times():
    notes = np.array([[1.0, 2.0, 10.0, 30.0]])
    Scorer(ScoreConfig(score="tscl_window", window=2), 1).rescale(notes, 0.5)
    assert notes.tolist() == [[1, 2, 5, 15]]
