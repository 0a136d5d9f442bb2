import gymnasium
import numpy as np
import pytest
import torch

import rlzoo

from helpers import payouts, saved, trainer_for, turns


def starts(played):
    """Return the pay of each level that was started, for each environment."""
    obs = torch.cat([turn.unroll.obs["obs"][:-1] for turn in played]).numpy()
    return [trajectory[trajectory[:, 2] == 0, 1].tolist() for trajectory in obs.swapaxes(0, 1)]


@pytest.mark.parametrize("length", [2, 12])
def test_episodes_run_across_unrolls_and_are_scored_whole(length):
    settings = ["curriculum.count=10", "curriculum.score=grounded_signed_value_loss", "curriculum.min_fill=1"]
    with payouts("algo=level_set", f"unroll_length={length}", "optimizer.lr=1e-12", *settings) as trainer:
        started = starts(list(turns(trainer, 30)))
        buffer, policy = trainer.curriculum.replay.buffer, trainer.player.policy
        assert buffer.size == 10
        assert (
            0 <= buffer.clock - sum(map(len, started)) <= 4
        )  # an environment may have drawn one that it has not stepped in
    for (steps, pay), score in zip(buffer.levels, buffer.scores, strict=True):
        obs = torch.tensor([[steps, pay, t] for t in range(int(np.ceil(steps)))], dtype=torch.float32)
        value = policy.value(policy.step({"obs": obs}, policy.initial_state(len(obs)))[0])
        assert score == pytest.approx(pay - value.mean().item(), abs=1e-5)


@pytest.mark.slow
def test_a_seen_set_is_replayed_by_its_scores():
    settings = ["curriculum.count=3", "curriculum.temperature=1", "curriculum.staleness=0", "network.value_gain=1e-9"]
    with payouts(
        "algo=level_set", "curriculum.score=grounded_signed_value_loss", "optimizer.lr=1e-12", "num_envs=16", *settings
    ) as trainer:
        pays = np.concatenate(starts(list(turns(trainer, 60))[2:]))
    np.testing.assert_allclose(np.unique(pays, return_counts=True)[1] / len(pays), np.array([2, 3, 6]) / 11, atol=0.03)


def test_sequential_goes_round_the_set_and_random_ignores_scores():
    with payouts("algo=level_set", "num_envs=1", "curriculum.count=5", "curriculum.score=sequential") as trainer:
        (pays,), levels = starts(list(turns(trainer, 6))), np.float32(trainer.curriculum.levels[:, 1])
        assert pays == np.resize(levels, len(pays)).tolist()
    with payouts("algo=level_set", "num_envs=16", "curriculum.count=3", "curriculum.score=random") as trainer:
        pays = np.concatenate(starts(list(turns(trainer, 40))))
    np.testing.assert_allclose(np.unique(pays, return_counts=True)[1] / len(pays), 1 / 3, atol=0.03)


GYM = ["algo=level_set", "env=gym", "env.id=CartPole-v1", "backend=inline", "curriculum.count=5", "curriculum.first=20"]


def test_a_gymnasium_environments_levels_are_its_reset_seeds():
    expected = {tuple(gymnasium.make("CartPole-v1").reset(seed=seed)[0]) for seed in range(20, 25)}
    with trainer_for(*GYM) as trainer:
        firsts = [turn.unroll.obs["obs"][1:][turn.unroll.ended].numpy() for turn in turns(trainer, 3)]
    assert set(map(tuple, np.concatenate(firsts))) == expected


def test_a_set_resumes_where_its_environments_cannot():
    run = rlzoo.train(*GYM, "total_steps=2048")
    before = saved(run.dir)["curriculum"]["buffer"]["clock"]
    rlzoo.train(f"resume={run.dir}", "total_steps=4096")
    assert saved(run.dir)["curriculum"]["buffer"]["clock"] > before > 0
    assert "episodes restart" in (run.dir / "run.log").read_text()
