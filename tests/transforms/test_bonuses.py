from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import rlzoo

from helpers import ALGOS, assert_equal, learn, toy, trainer_for

SMALL = ["num_envs=3", "unroll_length=7", "preprocess=none", "precision=fp64", "warmup_steps=0"]
POLE = ["algo=ppo", "env=cartpole", "intrinsic=rnd", *SMALL]


def by_hand(network, obs, seen):
    """Return a vector network's outputs, with observations standardised by those in `seen`."""
    x = ((obs - seen.mean((0, 1))) / seen.std((0, 1), correction=0)).clamp(-5, 5).double()
    for layer in network.encoder.dense:
        x = F.leaky_relu(x @ layer.weight.T + layer.bias, 0.2)
    for layer in network.hidden:
        x = (x @ layer.weight.T + layer.bias).relu()
    return (x @ network.last.weight.T + network.last.bias).detach()


@pytest.mark.parametrize("scaling", ["none", "reward_std", "return_std"])
def test_the_bonus_is_the_predictors_scaled_error_on_the_next_observation(scaling):
    with trainer_for(
        *POLE, f"intrinsic.scaling={scaling}", "intrinsic.gamma=0.5", "env.max_episode_steps=4"
    ) as trainer:
        rnd, seen, sums, carry = trainer.player.transforms["intrinsic"], [], [], 0
        for _ in range(3):
            unroll = trainer.collector.collect()
            seen.append(unroll.obs["obs"][1:])
            target, guess = (by_hand(net, seen[-1], torch.cat(seen)) for net in (rnd.target, rnd.predictor))
            error = (guess - target).square().mean(2)
            for row in error:
                sums.append(carry := row + 0.5 * carry * (scaling == "return_std"))
            batch = trainer.player.take_in(unroll)
            scale = 1 if scaling == "none" else torch.stack(sums).std(correction=0)
            torch.testing.assert_close(batch.extras["intrinsic"], error / scale, rtol=0.05, atol=0)
            trainer.player.learn(unroll, batch)


def test_only_fresh_steps_that_are_learnt_from_train_the_predictor_and_the_target_runs_once_on_each():
    with trainer_for(*POLE, "intrinsic.share=0.5", "intrinsic.epochs=3") as trainer:
        rnd, rows = trainer.player.transforms["intrinsic"], {"target": [], "predictor": []}
        for name, counts in rows.items():
            getattr(rnd, name).register_forward_hook(lambda _, __, output, counts=counts: counts.append(len(output)))
        first, unroll = deepcopy(rnd.state_dict()), trainer.collector.collect()
        batch = trainer.player.take_in(unroll)
        scored = deepcopy(rnd.state_dict())
        trainer.player.learn(unroll, batch)
        assert (sum(rows["target"]), sum(rows["predictor"])) == (21, 21 + 3 * 11)
        learnt = deepcopy(rnd.state_dict())
        replayed = trainer.player.transforms(trainer.collector.collect())
        assert_equal(rnd.state_dict(), learnt)
    assert replayed.extras["intrinsic"].min() > 0
    weights = [name for name in first if name.endswith("weight")]
    assert all(torch.equal(first[name], scored[name]) for name in weights)
    assert all(torch.equal(first[name], learnt[name]) == name.startswith("target") for name in weights)


def test_the_bonus_waits_for_its_start_on_replay_too_while_the_predictor_trains():
    with trainer_for(*POLE, "intrinsic.start_step=100", "intrinsic.functions=[{name:affine,shift:1}]") as trainer:
        metrics, unroll = learn(trainer), trainer.collector.collect()
        assert metrics["predictor_loss"] > metrics["intrinsic_reward"] == 0
        assert not trainer.player.transforms(unroll).extras["intrinsic"].any()
        trainer.progress.steps = 100
        assert trainer.player.transforms(unroll).extras["intrinsic"].min() > 1


def test_thinning_keeps_each_blocks_largest_bonus_before_the_functions():
    with trainer_for(*POLE, "intrinsic={thinning:0.5,scaling:none,functions:[symlog]}") as trainer:
        novelty = torch.tensor([1.0, 3, 2, 6, 4, 5, 0.5], dtype=torch.float64)[:, None].expand(7, 3)
        extras = trainer.player.transforms["intrinsic"]._rewarded(trainer.collector.collect(), novelty).extras
    assert extras["bonus"][:, 0].tolist() == [0, 3, 0, 6, 0, 0, 0.5]
    torch.testing.assert_close(extras["intrinsic"], extras["bonus"].log1p())


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize("algo", ["ppo algo.lam=1", "vtrace algo.lam=1"])
def test_the_intrinsic_return_runs_on_into_the_next_episode_with_its_own_discount(algo, terminal):
    settings = ["intrinsic=counts", "intrinsic={gamma:0.5,weight:3,extrinsic_weight:2}", "algo.gamma=0.9", *SMALL]
    with trainer_for(*f"algo={algo}".split(), *toy("Counter", terminal=terminal), *settings) as trainer:
        batch, policy = trainer.player.take_in(trainer.collector.collect()), trainer.player.policy
        target, advantage, _ = trainer.player.algorithm.targets(batch)
        values = policy.value(policy.step({"obs": torch.arange(6.0)[:, None]}, policy.initial_state(6))[0]).detach()
    bonus = batch.extras["intrinsic"][4:, 0]
    assert target[4, 0, 0].item() == pytest.approx(1 + 0.9 * values[5, 0].item() * (not terminal))
    assert target[4, 0, 1].item() == pytest.approx(
        (bonus @ 0.5 ** torch.arange(3.0).double() + values[2, 1] / 8).item()
    )
    assert batch.next_value[4, 0, 1] == pytest.approx(values[0, 1])
    torch.testing.assert_close(advantage, (target - batch.value) @ torch.tensor([2.0, 3]).double())


@pytest.mark.parametrize("algo", ALGOS)
def test_with_one_value_the_rewards_are_added_and_each_step_keeps_its_own_advantage(algo):
    with trainer_for(f"algo={algo}", "env=cartpole", *SMALL, "intrinsic=rnd", "intrinsic.own_value=false") as trainer:
        batch = trainer.player.take_in(trainer.collector.collect())
        target, advantage, _ = trainer.player.algorithm.targets(batch)
    assert_equal(batch.reward, 1 + batch.extras["bonus"])
    assert (target.shape, advantage.shape, len(advantage.unique())) == ((7, 3, 1), (7, 3), 21)


def test_counts_pay_one_over_the_root_of_the_visits():
    with trainer_for(
        "algo=ppo", "env=deep_sea", "backend=inline", *SMALL, "intrinsic=counts", "intrinsic.scaling=none"
    ) as trainer:
        visits = torch.zeros(101)
        for _ in range(4):
            batch = trainer.player.take_in(trainer.collector.collect())
            visits += batch.obs["obs"][1:].flatten().bincount(minlength=101)
            torch.testing.assert_close(batch.extras["intrinsic"], visits[batch.obs["obs"][1:]].rsqrt().double())


@pytest.mark.slow
def test_on_atari_the_networks_see_the_newest_frame_through_statistics_that_warm_up_on_every_step():
    atari = ["algo=rnd", "env=pong", "backend=inline", "num_envs=2", "unroll_length=8", "warmup_steps=16"]
    with trainer_for(*atari, "algo.minibatches=1", "network.predictor_summary=rows") as trainer:
        rnd, unroll = trainer.player.transforms["intrinsic"], trainer.collector.collect()
        trainer.player.learn(unroll, trainer.player.take_in(unroll))
        moments = rnd.target.encoder.images["obs"].standardizer.moments
        assert (moments.mean.dtype, moments.count.round().item()) == (torch.float64, 16)
        assert moments.mean.mean().item() == pytest.approx(
            unroll.obs["obs"][1:, :, -1].double().mean().item(), rel=1e-4
        )
        learn(trainer)
        assert_equal(trainer.player.policy.encoder.summary.weight, rnd.predictor.last.weight.detach())


@pytest.mark.parametrize(
    ("functions", "expected"),
    [
        ("identity", [-3, 0, 0.5]),
        ("sign", [-1, 0, 1]),
        ("tanh", np.tanh([-3, 0, 0.5])),
        ("symlog", [-np.log(4), 0, np.log(1.5)]),
        ("{name:affine,scale:2,shift:1},{name:clip,low:-4,high:1.5}", [-4, 1, 1.5]),
    ],
)
def test_reward_functions_apply_in_order(functions, expected):
    with trainer_for("env=cartpole", *SMALL, f"preprocess.shape_reward.functions=[{functions}]") as trainer:
        unroll = replace(trainer.collector.collect(), reward=torch.tensor([-3, 0, 0.5]))
        assert trainer.player.transforms(unroll).reward.tolist() == pytest.approx(list(expected))


def test_a_reward_function_is_a_name_and_never_code():
    with pytest.raises(rlzoo.ConfigError, match="'identity', 'clip'"):
        rlzoo.compose(*POLE, "intrinsic.functions=['lambda r: print(r)']")
