import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlzoo.curricula import neighbours
from rlzoo.curricula.alp_gmm import AlpGmm, AlpGmmConfig

from helpers import payouts, sort_of, trainer_for, turns
from toy_envs import Payouts, PayoutsConfig

QUICK_TEACHER = ["num_envs=32", "curriculum.teacher.optimizer.lr=0.01", "curriculum.teacher.algo.entropy_weight=0"]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "pay"), [("minimax", 0), ("paired", 1), ("flexible_paired", 1)])
def test_a_teacher_learns_what_it_is_paid_for(method, pay):
    """A level's pay raises the agent's return, and with it the luck that parts the two students."""
    with payouts(f"algo={method}", "env.luck=1", *QUICK_TEACHER) as trainer:
        pays = (turn.metrics["new_levels/pay"] for turn in turns(trainer, 60) if turn.name == "agent")
        assert next(pays) == pytest.approx(0.5, abs=0.15)
        assert any(later == pytest.approx(pay, abs=0.1) for later in pays)


@pytest.mark.slow
def test_a_minimax_teacher_learns_to_build_mazes_that_the_agent_fails():
    """A shut-off goal costs the agent only a little more than a far one, so the teacher needs large batches to tell."""
    tiny = ["env.size=4", "env.walls=2", "env.variable_walls=false", "env.max_episode_steps=32", "unroll_length=32"]
    frozen = ["network.core=none", "optimizer.lr=1e-9", "algo={epochs:1,minibatches:1}"]
    teacher = [*QUICK_TEACHER, "num_envs=256", "curriculum.teacher.algo={epochs:4,minibatches:2}"]
    solvable = []
    with trainer_for("algo=minimax", "env=maze", *tiny, *frozen, *teacher) as trainer:
        for _ in range(80):
            agent, _ = turns(trainer, 1)
            solvable.append(agent.metrics["new_levels/solvable"])
            if np.mean(solvable[-5:]) < 0.3:
                break
    assert np.mean(solvable[:3]) > 0.7
    assert np.mean(solvable[-5:]) < 0.3


def test_a_teacher_is_paid_on_its_last_step_after_scaling_and_clipping():
    teacher, pays = ["curriculum.teacher.normalize_reward=true", "curriculum.teacher.clip_reward=2"], []
    with payouts("algo=minimax", *teacher) as trainer:
        for _ in range(3):
            agent, teacher = turns(trainer, 1)
            pays.append(-agent.unroll.obs["obs"][0, :, 1])
            expected = torch.stack([torch.zeros(4), (pays[-1] / torch.cat(pays).std(correction=0)).clamp(-2, 2)])
            torch.testing.assert_close(teacher.unroll.reward, expected, rtol=1e-2, atol=0)
            assert teacher.unroll.terminated.tolist() == [[False] * 4, [True] * 4]
            squashed = (teacher.unroll.action[1, :, 0].tanh() + 1) / 2  # the unroll keeps the sample from before tanh
            torch.testing.assert_close(squashed, -pays[-1])


@given(st.lists(st.integers(1, 9), max_size=12), st.sampled_from([2, 20]))
def test_the_nearest_earlier_task_is_found_exactly(batches, dimensions):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "UNINDEXED", 4)
        history, points = (
            neighbours.History(dimensions),
            np.random.default_rng(0).random((1 + sum(batches), dimensions)),
        )
        groups = np.split(np.arange(len(points)), np.cumsum(batches))
        found = np.concatenate([history.add(points[rows], rows) for rows in groups])
    expected = [np.linalg.norm(points[:i] - points[i], axis=1).argmin() for i in range(1, len(points))]
    np.testing.assert_array_equal(found, [np.nan, *expected])


def test_alp_gmm_credits_each_episode_to_its_own_task():
    with payouts("algo=alp_gmm") as trainer:
        played = list(turns(trainer, 3))
        generator = trainer.curriculum.generator
    rows, records = generator.history.rows, generator.records
    assert len(rows) == sum(len(turn.unroll.episodes) for turn in played)
    np.testing.assert_allclose(rows[:, 2], rows[:, 1], atol=1e-9)  # a task's second number is its pay
    nearest = [np.linalg.norm(rows[:i, :2] - rows[i, :2], axis=1).argmin() for i in range(6, len(rows))]
    np.testing.assert_allclose(records[:, 2], [0] * 6 + [*abs(rows[6:, 2] - rows[nearest, 2])])


def test_alp_gmm_proposes_where_progress_is_and_retries_sizes_that_failed():
    rng, generator = np.random.default_rng(0), AlpGmm(Payouts(PayoutsConfig()), AlpGmmConfig(most_components=4))
    generator.records = rng.random((2, 3))
    assert len(generator._fit(0)["means"]) == 2
    centres = np.array([[0.1, 0.1, 0], [0.8, 0.8, 0.6], [0.1, 0.8, 0.2]]).repeat(100, 0)
    generator.records = centres + rng.normal(0, [0.02, 0.02, 0.001], centres.shape)
    generator.history.extend(generator.records)
    tasks = generator.tasks(rng, 5000)
    fractions = [(abs(tasks - centre[:2]).max(1) < 0.08).mean() for centre in centres[::100]]
    assert fractions == pytest.approx([0, 0.8 * 0.75, 0.8 * 0.25], abs=0.03)


@pytest.mark.slow
def test_sfl_keeps_the_levels_that_are_solved_half_of_the_time():
    """An episode succeeds when pay times a uniform number passes 0.3, which is an even chance at a pay of 0.6."""
    settings = ["curriculum.candidates=64", "curriculum.unrolls=4", "curriculum.keep=8", "curriculum.period=3"]
    with payouts("algo=sfl", "env.luck=1", "env.longest=1", "num_envs=16", "unroll_length=64", *settings) as trainer:
        played, kept = list(turns(trainer, 7)), trainer.curriculum.kept[:, 1]
        assert [turn.learn for turn in played] == [False] * 16 + [True] * 3
        assert kept == pytest.approx(0.6, abs=0.12)
        assert np.isin(played[-1].unroll.obs["obs"][0, :, 1], np.float32(kept)).tolist() == [True] * 8 + [False] * 8
        assert {sort_of(turn) for turn in turns(trainer, 1)} == {"candidate"}
        assert not np.isin(trainer.curriculum.kept[:, 1], kept).any()
