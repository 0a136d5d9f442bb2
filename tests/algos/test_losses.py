"""Each learner's gradient, against its formula written out with torch.distributions."""

from dataclasses import replace

import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from rlzoo.returns import gae, vtrace
from rlzoo.unroll import batch_axis

from helpers import ALGOS, toy, trainer_for

PLAIN = [
    "algo.gamma=0.99",
    "precision=fp64",
    "optimizer.max_grad_norm=null",
    "num_envs=6",
    "unroll_length=12",
    "preprocess=none",
]
POLE = ["env=cartpole", "env.max_episode_steps=9", *PLAIN]


def with_core(core):
    return [] if core == "none" else [f"network.core={core}", "network.core_size=8"]


def drifted(trainer):
    """Return an unroll, and what a policy that has moved on since makes of it."""
    unroll, policy = trainer.collector.collect(), trainer.player.policy
    with torch.no_grad():
        for weight in policy.parameters():
            weight += 0.15 * torch.randn_like(weight)
    distribution, value = policy(unroll.obs, unroll.state, unroll.resets)
    value = value[..., 0]
    return unroll, Categorical(logits=distribution[:-1, :, 0]), Categorical(logits=unroll.behaviour[:, :, 0]), value


def assert_descends_on(loss, trainer, unroll):
    parameters = list(trainer.player.policy.parameters())
    expected = torch.autograd.grad(loss, parameters)
    trainer.player.algorithm.update(unroll)
    torch.testing.assert_close(trainer.player.optimizer.gradients, list(expected))


def advantages(unroll, lam):
    steps = {
        "reward": unroll.reward,
        "value": unroll.value[..., 0],
        "next_value": unroll.next_value[..., 0],
        "ended": unroll.ended,
    }
    return gae(**steps, discount=0.99 * (~unroll.terminated).double(), lam=lam)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("value_loss", ["squared", "clipped", "huber"])
def test_ppo_follows_the_clipped_objective(value_loss, threads):
    option = "algo.clip_value=true" if value_loss == "clipped" else f"algo.value_loss={value_loss}"
    settings = "algo={epochs:1,minibatches:1,clip:0.1,lam:0.9,value_weight:0.7,entropy_weight:0.03}"
    with trainer_for("algo=ppo", *POLE, settings, option, f"threads={threads}") as trainer:
        unroll, new, old, values = drifted(trainer)
        advantage, value, action = advantages(unroll, 0.9), values[:-1], unroll.action[..., 0]
        target = advantage + unroll.value[..., 0]
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-5)
        ratio, error = (new.log_prob(action) - old.log_prob(action)).exp(), (value - target).abs()
        assert ((ratio - 1).abs() > 0.1).any()
        held = unroll.value[..., 0] + (value - unroll.value[..., 0]).clamp(-0.1, 0.1)
        critic = {
            "squared": error**2 / 2,
            "clipped": torch.max(error**2, (held - target) ** 2) / 2,
            "huber": torch.where(error < 1, error**2 / 2, error - 0.5),
        }[value_loss]
        actor = torch.min(ratio * advantage, ratio.clamp(0.9, 1.1) * advantage)
        assert_descends_on((0.7 * critic - actor - 0.03 * new.entropy()).mean(), trainer, unroll)


def test_a2c_follows_the_policy_gradient_and_any_extra_term():
    with trainer_for("algo=a2c", *POLE, "algo={lam:1.0,value_weight:0.5,entropy_weight:0.03}") as trainer:
        trainer.player.algorithm.extra_losses["shrink"] = lambda prediction: prediction.value.square().mean()
        unroll, new, _, values = drifted(trainer)
        advantage = advantages(unroll, 1.0)
        critic = (values[:-1] - advantage - unroll.value[..., 0]) ** 2
        loss = -advantage * new.log_prob(unroll.action[..., 0]) + 0.25 * critic - 0.03 * new.entropy()
        assert_descends_on((loss + values[:-1] ** 2).mean(), trainer, unroll)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("mask", ["none", "behaviour", "implied"])
def test_vtrace_sums_its_five_terms_and_clones_only_trusted_replay(mask, threads):
    weights = (
        "policy_weight:0.9,value_weight:0.5,entropy_weight:0.03,policy_cloning_weight:0.2,value_cloning_weight:0.1"
    )
    settings = f"algo={{reduction:sum,lam:1.0,rho_bar:1.1,c_bar:0.9,{weights}}}"
    with trainer_for(
        "algo=vtrace", "replay=uniform", *POLE, settings, f"algo.mask={mask}", f"threads={threads}"
    ) as trainer:
        unroll, new, old, values = drifted(trainer)
        unroll, value, action = replace(unroll, fresh=torch.arange(6) < 2), values[:-1], unroll.action[..., 0]
        judged = Categorical(torch.min(1.1 * old.probs, new.probs)) if mask == "implied" else old
        divergence = kl_divergence(new, judged).detach()
        trainer.player.algorithm.config.mask_threshold = threshold = float(divergence.quantile(0.7))
        trusted = (divergence < threshold) | (mask == "none")

        next_value, cuts = values[1:].detach().clone(), unroll.truncated.T.nonzero()
        assert len(cuts)
        for row, (trajectory, t) in enumerate(cuts):
            final = {"obs": unroll.final_obs["obs"][row].view(1, 1, -1)}
            next_value[t, trajectory] = trainer.player.policy(final, unroll.state[:1], unroll.resets[:0])[1].item()
        target, advantage = vtrace(
            log_ratio=new.log_prob(action) - old.log_prob(action),
            reward=unroll.reward,
            value=value,
            next_value=next_value,
            discount=0.99 * (~unroll.terminated).double(),
            ended=unroll.ended,
            rho_bar=1.1,
            c_bar=0.9,
            pg_rho_bar=1.1,
            trusted=trusted,
        )
        torch.testing.assert_close(
            tuple(trainer.player.algorithm.targets(unroll)), (target[..., None], advantage, value[..., None])
        )
        loss = -0.9 * advantage * new.log_prob(action) + 0.25 * (target - value) ** 2 - 0.03 * new.entropy()
        cloning = 0.2 * kl_divergence(old, new) + 0.1 * (value - unroll.value[..., 0]) ** 2
        assert_descends_on(loss[trusted].sum() + cloning[:, 2:][trusted[:, 2:]].sum(), trainer, unroll)


@pytest.mark.parametrize("algo", ALGOS)
def test_a_termination_does_not_bootstrap(algo):
    with trainer_for(f"algo={algo}", *toy("Counter", terminal=True, offset=3), *PLAIN) as trainer:
        unroll = trainer.collector.collect()
        assert unroll.next_value[4].abs().min() > 1e-3
        assert trainer.player.algorithm.targets(unroll).value[4, :, 0].tolist() == pytest.approx([1.0] * 6)


def test_minibatches_that_do_not_divide_the_batch_are_even_and_cover_it():
    with trainer_for("algo=ppo", *POLE, "algo.minibatches=5", "algo.epochs=1") as trainer:
        seen = []

        def note(prediction):
            seen.append(prediction.obs["obs"].flatten(0, 1))
            return prediction.value.new_zeros(())

        trainer.player.algorithm.extra_losses["note"] = note
        unroll = trainer.collector.collect()
        trainer.player.algorithm.update(unroll)
    assert [len(part) for part in seen] == [15, 15, 14, 14, 14]
    assert sorted(torch.cat(seen).tolist()) == sorted(unroll.obs["obs"][:-1].flatten(0, 1).tolist())


@pytest.mark.parametrize("core", ["none", "lstm", "gru"])
def test_ppos_first_ratio_is_one_in_every_cycle(core):
    """The unrolls start in mid-episode and cross resets, and the normaliser moves between them."""
    one_step = ["algo.epochs=1", "algo.minibatches=1", "network.policy_gain=3"]
    with trainer_for("algo=ppo", *POLE, "preprocess=normalize", *with_core(core), *one_step) as trainer:
        for _ in range(3):
            unroll = trainer.collector.collect()
            assert trainer.player.learn(unroll, trainer.player.take_in(unroll))["approx_kl"] < 1e-20
            trainer.collector.publish(trainer.player.policy)
        assert unroll.resets.any()
        assert core == "none" or unroll.state.abs().sum() > 0


def test_the_clip_follows_its_schedule():
    with trainer_for("algo=ppo", *POLE, "algo.clip_schedule.shape=linear", "total_steps=1000") as trainer:
        trainer.progress.steps = 750
        assert trainer.player.algorithm.clip == pytest.approx(0.05)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("critic_on_replay", [True, False])
def test_the_plain_loss_on_replay_is_weighted_refreshed_and_constrained(reduction, critic_on_replay):
    settings = f"algo={{lam:0,runtime_advantage:true,value_clip:0.05,constraint_weight:0.3,reduction:{reduction}}}"
    ending = [
        *toy("Counter", terminal=True),
        *PLAIN,
        f"algo.critic_on_replay={critic_on_replay}",
        "threads=2",
        "replay=uniform",
    ]
    with trainer_for("algo=a2c", *ending, settings, "algo.entropy_weight=0", "algo.refresh_values=false") as trainer:
        unroll, new, old, values = drifted(trainer)
        unroll, value, action = replace(unroll, fresh=torch.arange(6) < 2), values[:-1], unroll.action[..., 0]
        replayed, before = ~unroll.fresh, unroll.value[..., 0]
        target = unroll.reward + 0.99 * ~unroll.terminated * unroll.next_value[..., 0]
        weight = torch.where(replayed, (new.log_prob(action) - old.log_prob(action)).exp().clamp(max=1), 1)
        held = before + (value - before).clamp(-0.05, 0.05)
        critic = 0.25 * torch.max((value - target) ** 2, (held - target) ** 2) * (unroll.fresh | critic_on_replay)
        gaps = 0.15 * (new.probs - torch.eye(2)[action]) ** 2 * replayed[:, None]
        steps = critic - (weight * (target - value)).detach() * new.log_prob(action)
        assert_descends_on(getattr(steps, reduction)() + getattr(gaps, reduction)(), trainer, unroll)

        trainer.player.algorithm.config.refresh_values = True
        now = trainer.player.policy(unroll.obs, unroll.state, unroll.resets)[1][1:, :, 0]
        refreshed = trainer.player.algorithm.targets(unroll).value[..., 0]
        torch.testing.assert_close(refreshed, unroll.reward + 0.99 * ~unroll.terminated * now)


def test_split_optimisers_move_each_tower_at_its_own_rate():
    rates = ["optimizer.lr=1e-4", "optimizer.eps=1e-12", "algo.critic_lr=1e-2"]
    with trainer_for("algo=a2c", *POLE, *rates, "optimizer=adam") as trainer:
        heads = trainer.player.policy.policy_head.bias, trainer.player.policy.value_head.bias
        trainer.player.algorithm.update(trainer.collector.collect())
    assert [head.abs().max().item() for head in heads] == pytest.approx([1e-4, 1e-2], rel=1e-3)  # Adam's first step


@pytest.mark.parametrize("core", ["none", "lstm"])
@pytest.mark.parametrize("algo", ["ppo algo.epochs=1 algo.minibatches=1", "a2c", "vtrace", "acer"])
def test_a_segment_is_learnt_from_as_if_the_rest_of_its_trajectory_were_not_there(algo, core):
    """The first episode of each trajectory is valid. It has five steps, so the same is a whole unroll of five."""
    settings = [*f"algo={algo}".split(), *toy("Counter", terminal=True), *PLAIN, "intrinsic=counts", "threads=2"]
    gradients = []
    for length in (5, 12):
        with trainer_for(*settings, *with_core(core)) as trainer:
            batch = trainer.player.take_in(trainer.collector.collect())
            cut = batch.map(lambda key, x, n=length: x[: n + key.startswith("obs/")] if batch_axis(key) else x)
            if length > 5:
                cut.extras["valid"] = torch.arange(length)[:, None].expand(-1, 6) < 5
            trainer.player.algorithm.update(cut)
            gradients.append(trainer.player.optimizer.gradients)
    torch.testing.assert_close(*gradients)
