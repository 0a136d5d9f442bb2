"""ACER's gradients, against its formulas worked step by step."""

import pytest
import torch
from torch.distributions import Normal

from helpers import trainer_for

PLAIN = [
    "algo=acer",
    "precision=fp64",
    "optimizer.max_grad_norm=null",
    "num_envs=3",
    "unroll_length=7",
    "preprocess=none",
]
SETTINGS = "algo={gamma:0.9,lam:0.8,truncation:1.1,entropy_weight:0.03,value_weight:0.6,trust_region:0.001}"


def drifted(trainer):
    """Return an unroll from the first weights, which stay the average policy's while the learner's move on."""
    unroll, policy = trainer.collector.collect(), trainer.player.policy
    trainer.player.algorithm.started = True
    with torch.no_grad():
        for weight in policy.parameters():
            weight += 0.1 * torch.randn_like(weight)
    assert unroll.truncated.any()
    unroll.reward.normal_()
    return unroll, policy, policy.features(unroll.obs, unroll.state, unroll.resets)


def backwards(unroll, policy, value, q, trace):
    targets, finals = (
        torch.zeros(7, 3, dtype=torch.float64),
        policy.value(policy.step(unroll.final_obs, unroll.final_state)[0]),
    )
    cuts = unroll.truncated.T.nonzero().tolist()
    for column in range(3):
        z = value[-1, column]
        for t in reversed(range(7)):
            z = finals[cuts.index([column, t]), 0] if unroll.truncated[t, column] else z
            targets[t, column] = unroll.reward[t, column] + 0.9 * z * ~unroll.terminated[t, column]
            z = value[t, column] + 0.8 * trace[t, column] * (targets[t, column] - q[t, column])
    return targets.detach()


def projected(ascent, kl_gradient):
    excess = (ascent * kl_gradient).sum(-1, keepdim=True) - 0.001
    assert (excess > 0).any()
    assert (excess < 0).any()
    return (ascent - excess.clamp(min=0) / (kl_gradient.square().sum(-1, keepdim=True) + 1e-6) * kl_gradient).detach()


def assert_descends_on(loss, trainer, unroll):
    duelling = trainer.player.algorithm.duelling
    parameters = [*trainer.player.policy.parameters(), *(duelling.parameters() if duelling else ())]
    expected = torch.autograd.grad(loss, parameters)
    trainer.player.algorithm.update(unroll)
    torch.testing.assert_close(trainer.player.optimizer.gradients, list(expected), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_discrete_form_corrects_its_bias_within_the_trust_region(threads):
    with trainer_for(*PLAIN, SETTINGS, "env=cartpole", "env.max_episode_steps=5", f"threads={threads}") as trainer:
        unroll, policy, features = drifted(trainer)
        every_p = policy.distribution(features).exp().view(8, 3, 2)
        every_q = policy.value_head.action_values(policy.value_inputs(features)).view(8, 3, 2)
        value, taken = (every_p * every_q).sum(2), torch.eye(2)[unroll.action[..., 0]]
        p, q, old = every_p[:-1], every_q[:-1], unroll.behaviour[:, :, 0].exp()
        ratios, q_taken = p / old, (q * taken).sum(2)
        assert (ratios > 1.1).any()
        target = backwards(unroll, policy, value, q_taken, (ratios * taken).sum(2).clamp(max=1))
        ascent = taken * ratios.clamp(max=1.1) * (target - value[:-1])[..., None] / p
        ascent += (1 - 1.1 / ratios).clamp(min=0) * (q - value[:-1, :, None]) - 0.03 * (p.log() + 1)
        loss = -(projected(ascent, -old / p) * p).sum(2) + 0.3 * (target - q_taken) ** 2
        assert_descends_on(loss.mean(), trainer, unroll)


def test_the_continuous_form_follows_the_papers_algorithm():
    lander = ["env=gym", "env.id=Cue-v0", "backend=inline", "env.kwargs={action:continuous,delay:9}"]
    with trainer_for(*PLAIN, SETTINGS, *lander, "env.max_episode_steps=5") as trainer:
        unroll, policy, features = drifted(trainer)
        noise, size = trainer.player.algorithm._noise(unroll), unroll.action.shape[2]
        trainer.player.algorithm._noise = lambda _: noise
        statistics = policy.distribution(features).view(8, 3, size, 2)[:-1]
        new, old = (Normal(x[..., 0], x[..., 1].exp()) for x in (statistics, unroll.behaviour))
        drawn = (new.mean[:, :, None] + new.stddev[:, :, None] * noise).detach()
        value = policy.value(features).view(8, 3)

        def advantage(action):
            return trainer.player.algorithm.duelling(features[:21], action.reshape(21, -1, size)).view(7, 3, -1).mean(2)

        def ratio(action):
            return (new.log_prob(action) - old.log_prob(action)).sum(2).exp().detach()

        q, other_q = (value[:-1] + advantage(a) - advantage(drawn[:, :, 1:]) for a in (unroll.action, drawn[:, :, 0]))
        retraced = backwards(unroll, policy, value, q, (ratio(unroll.action) ** (1 / size)).clamp(max=1))
        uncorrected, baseline = backwards(unroll, policy, value, q, torch.ones(7, 3)), value[:-1].detach()
        objective = ratio(unroll.action).clamp(max=1.1) * (uncorrected - baseline) * new.log_prob(unroll.action).sum(2)
        weight = (1 - 1.1 / ratio(drawn[:, :, 0])).clamp(min=0) * (other_q.detach() - baseline)
        objective = objective + weight * new.log_prob(drawn[:, :, 0]).sum(2) + 0.03 * new.entropy().sum(2)
        sums = objective.sum(), torch.distributions.kl_divergence(old, new).sum()
        ascent, kl_gradient = (torch.autograd.grad(x, statistics, retain_graph=True)[0].flatten(2) for x in sums)
        value_step = ratio(unroll.action).clamp(max=1) * (retraced - q).detach()
        loss = -(projected(ascent, kl_gradient) * statistics.flatten(2)).sum(2) + 0.3 * (retraced - q) ** 2
        assert size > 1
        assert_descends_on((loss - 0.6 * value_step * value[:-1]).mean(), trainer, unroll)


def test_the_average_policy_starts_from_the_learners_weights_and_trails_them():
    with trainer_for(*PLAIN, "env=cartpole", "algo.average_decay=0.75") as trainer:
        algorithm, bias = trainer.player.algorithm, trainer.player.policy.policy_head.bias
        torch.nn.init.ones_(bias)
        algorithm.update(trainer.collector.collect())
    torch.testing.assert_close(algorithm.average.policy_head.bias, 0.75 + 0.25 * bias.detach())
