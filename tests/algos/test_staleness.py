"""A user's code is never replayed from a recording that no longer stands for it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import rlzoo
from rlzoo.algos.ppo import PPO
from rlzoo.environment import EnvSource
from rlzoo.environment.tensors import TensorEnvs
from rlzoo.envs.cartpole import CartPole, CartPoles
from rlzoo.networks.policy import Policy
from rlzoo.networks.value import ValueHead
from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.capturing.recording import _layout
from rlzoo.spaces import BARE

from helpers import episodes, weights

SMALL = ["num_envs=4", "unroll_length=16", "warmup_steps=0", "backend=inline", "total_steps=128", "precision=fp64"]
SMALL += ["algo.epochs=2", "algo.minibatches=2"]
POLE = ["env=cartpole", "env.max_episode_steps=12"]


@rlzoo.register("algo", "running_baseline")
class RunningBaseline(PPO):
    def __init__(self, *args):
        super().__init__(*args)
        self.baseline = torch.zeros((), dtype=torch.float64)

    def policy_loss(self, log_prob, samples):
        self.baseline = 0.5 * self.baseline + samples.advantage.mean()
        return {"policy_loss": -((samples.advantage - self.baseline) * log_prob).mean()}


@rlzoo.register("algo", "noting_divergence")
class NotingDivergence(PPO):
    def __init__(self, *args):
        super().__init__(*args)
        self.notes = {"kl": 0}

    def policy_loss(self, log_prob, samples):
        terms = super().policy_loss(log_prob, samples)
        self.notes["kl"] = terms["approx_kl"]
        return terms

    def update(self, batch):
        metrics = super().update(batch)
        self.policy.value_head.bias.data += 1000 * self.notes["kl"]
        return metrics


@rlzoo.register("algo", "counting_updates")
class CountingUpdates(PPO):
    def policy_loss(self, log_prob, samples):
        return {"policy_loss": -(samples.advantage * log_prob).mean() / (1 + self.optimizer.progress.updates)}


@rlzoo.register("algo", "own_update")
class OwnUpdate(PPO):
    def update(self, batch):
        def loss(index):
            _, value = self.policy(batch.acted_obs, batch.state, batch.resets)
            return {"loss": (value - self.clip).square().mean()}

        return self.optimizer.step(loss, torch.arange(batch.width))


class ShiftingHead(ValueHead):
    shift = 0.0

    def value(self, x, distribution):
        return super().value(x, distribution) + ShiftingHead.shift


@rlzoo.register("algo", "own_head")
class OwnHead(PPO):
    @classmethod
    def make_policy(cls, config, blueprint):
        ShiftingHead.shift = 0.0
        return blueprint.build(Policy, make_value_head=ShiftingHead)

    def update(self, batch):
        ShiftingHead.shift += 1
        return super().update(batch)


class ShapedPoles(CartPoles):
    def step(self, actions):
        step = super().step(actions)
        return replace(step, reward=step.reward - abs(self.state[:, 2]))


@rlzoo.register("env", "shaped_poles")
class ShapedPole(CartPole):
    def __call__(self, num_envs, **_):
        return ShapedPoles(self.config, num_envs)


class Drifts(TensorEnvs):
    """Its first states have another type and layout than its later ones."""

    start_size = 2
    noise_size = 1
    obs_spaces = {BARE: Box(-np.inf, np.inf, (2,))}  # noqa: RUF012
    action_space = Discrete(2)

    def start(self, uniform):
        return torch.stack(uniform.unbind(1)).float().T

    def advance(self, state, action, uniform):
        state = state + uniform * action[:, None]
        return state, state[:, 0], state[:, 0] > 3

    def observe(self, state):
        return state.float()


@rlzoo.register("env", "drift")
class Drift(EnvSource):
    def __call__(self, num_envs, **_):
        return Drifts(num_envs, 10)


@pytest.fixture
def strict(interpreted, monkeypatch):
    """Machine code does not check its inputs, and would misread any that differ from those recorded."""
    load = libraries.load

    def checking(program, title, threaded):
        run = load(program, title, threaded)

        def checked(inputs):
            assert [_layout(tensor) for tensor in inputs] == list(program.inputs.values())
            return run(inputs)

        return checked

    monkeypatch.setattr(libraries, "load", checking)
    return interpreted


CASES = {
    "replaces_an_attribute": ["algo=running_baseline", *POLE],
    "keeps_a_tensor": ["algo=noting_divergence", *POLE],
    "counts_updates": ["algo=counting_updates", *POLE, "replay=none", "replay.batch_size=1"],
    "reads_a_schedule": ["algo=own_update", *POLE, "algo.clip_schedule.shape=linear"],
    "brings_a_module": ["algo=own_head", *POLE],
    "overrides_step": ["algo=ppo", "env=shaped_poles", "env.max_episode_steps=12"],
    "changes_the_states_type": ["algo=ppo", "env=drift"],
}


@pytest.mark.parametrize("name", CASES)
def test_a_users_part_gives_the_same_run_with_compiling_as_without(name, strict):
    recorded, eager = (rlzoo.train(*SMALL, *CASES[name], compile=flag).dir for flag in (True, False))
    torch.testing.assert_close(weights(recorded), weights(eager))
    torch.testing.assert_close(episodes(recorded), episodes(eager))


def test_advantages_stay_eager_for_a_users_network(interpreted):
    """Checking would make a resumed run's first two eager, where those of an unbroken run are compiled."""
    rlzoo.train(*SMALL, "algo=ppo", *POLE, "encoder=own_parts:layer_norm_encoder", "total_steps=192", compile=True)
    assert "the optimiser's step" in interpreted
    assert "the advantages" not in interpreted
