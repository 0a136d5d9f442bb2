import numpy as np
import pytest
import torch
from torch import nn

import rlzoo
from rlzoo.networks.policy import Policy

from helpers import learn, toy, trainer_for


def register(make):
    @rlzoo.register("network", "mine")
    class Mine(Policy):
        def make_encoder(self, config, normalize):
            return make(self, config, normalize)


def regularised(*_):
    return nn.Sequential(nn.LazyLinear(16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3))


def test_dropout_is_active_only_in_the_learner_and_a_batch_norm_moves_only_when_fitted():
    register(regularised)
    with trainer_for("algo=ppo", *toy("Counter"), "network=mine") as trainer:
        policy, unroll = trainer.player.policy, trainer.collector.collect()
        norm = policy.encoder.module[1]
        first, second = (policy(unroll.obs, unroll.state, unroll.resets)[1] for _ in range(2))
        assert not torch.equal(first, second)
        assert len(unroll.value[0].unique()) == 1  # every environment starts from the same observation
        trainer.player.algorithm.update(unroll)
        assert not norm.running_mean.any()
        learn(trainer)
        assert norm.running_mean.all()


@pytest.mark.parametrize("precision", ["auto", "bf16", "fp64"])
def test_a_module_with_dropout_and_batch_norm_learns_acts_on_one_row_and_exports(precision):
    register(regularised)
    run = rlzoo.train("algo=ppo", *toy("Cue"), "network=mine", "total_steps=8000", f"precision={precision}")
    assert rlzoo.evaluate(run, greedy=True).mean == 1
    agent, obs = rlzoo.load(run), np.float32([[1, -1]])
    assert len({agent.value(obs).item() for _ in range(10)}) == 1
    assert agent.act(obs, greedy=True).tolist() == [1]
    if precision == "auto":
        program = torch.export.load(rlzoo.export(run)).module()
        rows = {"obs": torch.tensor([[1.0, -1.0], [0, 0]]).repeat(50, 1)}
        action, _ = program(rows, torch.zeros(100, 0), torch.zeros(100, 1, 3, dtype=torch.float64))
        assert action.tolist() == [1, -1] * 50


class Spy(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(()))

    def forward(self, obs):
        self.seen = obs
        return self.weight * (obs["camera"].flatten(1) if isinstance(obs, dict) else obs.flatten(1))


class SpyWithPrecision(Spy):
    def forward(self, obs, dtype):
        return super().forward(obs["obs"].to(dtype))


@pytest.mark.parametrize("module", [Spy, SpyWithPrecision])
def test_a_module_is_given_normalised_observations(module):
    register(lambda *_: module())
    with trainer_for("algo=ppo", *toy("Counter", offset=1000), "network=mine", "unroll_length=20") as trainer:
        learn(trainer)
        encoder = trainer.player.policy.encoder
    encoder({"obs": torch.tensor([[1002.0], [1004.0]])}, torch.float32)
    assert encoder.module.seen.flatten().tolist() == pytest.approx([0, 2**0.5])


def test_a_module_around_the_built_in_encoder_is_normalised_once():
    class Around(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def forward(self, obs, dtype):
            return self.inner(obs, dtype)

    register(lambda policy, config, normalize: Around(Policy.make_encoder(policy, config, normalize)))
    with trainer_for("algo=ppo", *toy("Counter", offset=1000), "network=mine", "unroll_length=20") as trainer:
        learn(trainer)
    features = trainer.player.policy.encoder({"obs": torch.tensor([[1002.0], [1004.0]])}, torch.float32)
    assert features.flatten().tolist() == pytest.approx([0, 2**0.5])


def test_a_nested_observation_comes_as_a_flat_dictionary_with_pixels_scaled_and_categories_whole():
    register(lambda *_: Spy())
    with trainer_for("algo=ppo", *toy("Cue", obs="dict"), "network=mine", "preprocess=none") as trainer:
        unroll, policy = trainer.collector.collect(), trainer.player.policy
    policy(unroll.obs, unroll.state, unroll.resets)
    seen = policy.encoder.module.seen
    assert seen["camera"].unique().tolist() == pytest.approx([1 / 255])
    assert (seen["arm/a.b/0"].dtype, seen["arm/a.b/1"].dtype) == (torch.int64, torch.float32)


def test_a_separate_critic_has_its_own_copy_and_the_towers_are_the_default_ones():
    register(regularised)
    with trainer_for("algo=ppo", "env=cartpole", "network=mine", "network.separate=true") as trainer:
        policy = trainer.player.policy
    assert isinstance(policy.critic.module[1], nn.BatchNorm1d)
    assert not torch.equal(policy.critic.module[0].weight, policy.encoder.module[0].weight)
    assert [len(layer.bias) for layer in policy.policy_tower] == [64, 64]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda *_: nn.Linear(7, 3), r"failed on a batch with 'obs' of shape \[2, 4\]"),
        (lambda *_: nn.Flatten(0), r"into \[N, F\] features"),
        (lambda *_: torch.relu, r"must be a torch\.nn\.Module"),
    ],
)
def test_a_module_that_cannot_serve_is_refused(make, cause):
    register(make)
    with pytest.raises(rlzoo.ConfigError, match=cause):
        rlzoo.train("algo=ppo", "env=cartpole", "network=mine")
