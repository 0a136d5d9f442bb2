import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import rlzoo
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.fisher import score_gradients
from rlzoo.networks.layers import Dense, tapped
from rlzoo.networks.policy import Policy
from rlzoo.optim import kfac
from rlzoo.optim.kfac import KFAC, KFACConfig

from helpers import assert_equal, first_unroll, learn, toy, trainer_for, weights

IMAGE = Box(0, 255, (8, 12, 3), np.uint8)
NETWORKS = {
    "convolutions": NetworkConfig(convs=[(3, 4, 2), (2, 2, 1)], image_layers=[5], activation="tanh", policy_gain=1),
    "padded": NetworkConfig(padded_trunk="plain", convs=[(2, 3, 2)], image_layers=[4], policy_gain=1),
}


def flat(weight, bias):
    return torch.column_stack([weight, bias]).flatten()


@pytest.mark.parametrize("trust_region", [1e-4, 1e6], ids=["bounded", "free"])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_step_solves_the_explicit_kronecker_product(network, trust_region, monkeypatch):
    policy = Policy(NETWORKS[network], {"obs": IMAGE}, Discrete(3)).set_precision(torch.float64)
    batch = first_unroll("algo=a2c", *toy("Cue", obs="image"), "num_envs=4", "unroll_length=5", "warmup_steps=0")
    batch.obs["obs"] = torch.randint(256, batch.obs["obs"].shape, dtype=torch.uint8)
    optimizer, seen = KFAC(KFACConfig(trust_region=trust_region), policy.parameters()), {}
    monkeypatch.setattr(kfac, "score_gradients", lambda *arguments: seen.update(score_gradients(*arguments)) or seen)
    optimizer.study(policy, batch)

    def loss(_):
        distribution, value = policy(batch.acted_obs, batch.state, batch.resets)
        return {"loss": distribution[..., 0].mean() + (value - 1).square().mean()}

    layers, natural, length = [layer for layer in policy.modules() if isinstance(layer, Dense)], {}, 0
    for layer in layers:
        gradient = flat(*torch.autograd.grad(loss(None)["loss"], [layer.weight, layer.bias]))
        inputs, output_gradients = (x.flatten(0, -2) for x in seen[layer])
        inputs = torch.column_stack([inputs, torch.ones(len(inputs))])
        fisher = torch.kron(output_gradients.T @ output_gradients / batch.steps, inputs.T @ inputs / len(inputs))
        natural[layer] = torch.linalg.solve(fisher + 0.01 * torch.eye(len(fisher)).double(), gradient)
        length += 0.25**2 * float(natural[layer] @ gradient)
    before = {layer: flat(layer.weight, layer.bias).detach() for layer in layers}
    optimizer.step(loss, torch.arange(1))
    assert (length > trust_region) == (trust_region < 1)
    for layer in layers:
        expected = -0.25 * (1 - 0.9) * min(1, (trust_region / length) ** 0.5) * natural[layer]
        torch.testing.assert_close(flat(layer.weight, layer.bias) - before[layer], expected, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("network", NETWORKS)
def test_tapped_layers_compute_the_same_and_account_for_the_whole_gradient(network):
    policy = Policy(NETWORKS[network], {"obs": IMAGE}, Discrete(3)).set_precision(torch.float64)
    obs = {"obs": torch.randint(2, (200, 8, 12, 3), dtype=torch.uint8) * 255}
    plain = policy.value(policy.step(obs, policy.initial_state(200))[0]).sum()
    with tapped(policy) as seen:
        total = policy.value(policy.step(obs, policy.initial_state(200))[0]).sum()
    for layer, (inputs, output) in seen.items():
        (gradient,) = torch.autograd.grad(total, output, retain_graph=True)
        (expected,) = torch.autograd.grad(plain, layer.weight, retain_graph=True)
        torch.testing.assert_close(gradient.flatten(0, -2).T @ inputs.flatten(0, -2), expected)


def test_the_output_gradients_have_the_fisher_information_of_policy_and_value():
    policy = Policy(NetworkConfig(policy_gain=1), {"obs": Box(-1, 1, (2,))}, Discrete(3))
    obs = {"obs": torch.ones(20_000, 2)}
    seen, p = score_gradients(policy, obs, 0.5), policy.distribution(obs["obs"][:1])[0, 0].exp().detach()
    torch.testing.assert_close(seen[policy.policy_head][1].T.cov(), p.diag() - p.outer(p), atol=0.01, rtol=0)
    assert seen[policy.value_head][1].var() == pytest.approx(4, rel=0.05)


def test_a_resumed_run_is_exact():
    command = ["algo=acktr", "env=pendulum", "num_envs=4", "unroll_length=4", "total_steps=400"]
    whole, first = rlzoo.train(*command), rlzoo.train(*command, "max_steps=208")
    assert_equal(weights(rlzoo.train(f"resume={first.dir}", "max_steps=null").dir), weights(whole.dir))


@pytest.mark.parametrize("more", [["algo=ppo"], ["algo=vtrace"], ["algo=acer"], ["algo=a2c", "intrinsic=rnd"]])
def test_any_learner_can_use_it(more):
    with trainer_for(*more, "optimizer=kfac", "env=cartpole", "warmup_steps=0", "replay=none") as trainer:
        before = trainer.player.policy.policy_head.weight.clone()
        learn(trainer)
        assert not torch.equal(before, trainer.player.policy.policy_head.weight)


@pytest.mark.parametrize("algo", ["acktr", "mixreg"])
def test_recurrence_is_refused(algo):
    with pytest.raises(rlzoo.ConfigError, match=r"needs network\.core=none"):
        rlzoo.train(f"algo={algo}", "env=cartpole", "network.core=gru")


def test_it_does_not_take_the_rate_and_clip_that_were_tuned_for_adam():
    optimizer = rlzoo.compose("algo=ppo", "env=cartpole", "optimizer=kfac").optimizer
    assert (optimizer.lr, optimizer.max_grad_norm) == (0.25, None)


def test_a_layer_too_wide_to_decompose_is_refused():
    with pytest.raises(rlzoo.ConfigError, match="has one of 6,000"):
        rlzoo.train("algo=acktr", "env=cartpole", "network.towers=[6000]")
