"""A policy that is not an actor-critic goes wherever one does, or is refused with the reason."""

import numpy as np
import pytest
import torch
from torch import nn

import rlzoo
from rlzoo.algos.algorithm import Algorithm
from rlzoo.networks.acting import Acting, Decision
from rlzoo.networks.policy import Policy

from helpers import assert_equal, first_unroll, metrics, saved, toy, trainer_for


class Coin(Acting):
    """Greedily takes action 0, and otherwise either. It notes its noise."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.head, self.noise_shape = nn.Linear(self.encoder.size, 1), (1,)

    def act(self, obs, state, noise, greedy=False):
        return Decision((noise < 0.5).long() * (not greedy), {"toss": noise[:, 0]}, state)


@rlzoo.register("algo", "coin")
class FitsRewards(Algorithm):
    """Its model and the policy's head each have an optimiser of their own."""

    corrects_for_replay = True

    @classmethod
    def make_policy(cls, config, blueprint):
        return blueprint.build(Coin)

    def __init__(self, config, policy, optimizer):
        super().__init__(config, policy, optimizer)
        self.model = self.add_model("rewards", nn.Linear(policy.encoder.size, 1))
        self.model_optimizer = self.add_optimizer("rewards", self.model.parameters(), lr=0.1)

    def update(self, batch):
        obs = {name: entry.flatten(0, 1) for name, entry in batch.acted_obs.items()}
        for layer, optimizer in ((self.model, self.model_optimizer), (self.policy.head, self.optimizer)):
            error = layer(self.policy.encode(obs))[:, 0] - batch.reward.flatten()
            figures = optimizer.step(lambda _, error=error: {"loss": error.square().mean()}, torch.arange(1))
        return figures


COIN = ["algo=coin", "env=cartpole", "num_envs=4", "unroll_length=8", "warmup_steps=32", "total_steps=192"]


def test_what_it_records_reaches_the_learner_beside_no_values():
    unroll = first_unroll(*COIN, "warmup_steps=0")
    assert_equal(unroll.action[..., 0], (unroll.extras["toss"] < 0.5).long())
    assert (unroll.value.shape, unroll.behaviour.shape) == ((8, 4, 0), (8, 4, 1, 0))


def test_models_and_their_optimisers_resume_exactly_and_stay_with_the_learner():
    command = [*COIN, "replay=uniform", "precision=fp64"]
    whole, first = rlzoo.train(*command), rlzoo.train(*command, "max_steps=96")
    halfway = saved(first.dir)["players"]["agent"]["models"]
    resumed = rlzoo.train(f"resume={first.dir}", "max_steps=null")
    expected, actual = (saved(run.dir)["players"]["agent"] for run in (whole, resumed))
    assert_equal((actual["models"], actual["policy"]), (expected["models"], expected["policy"]))
    assert not torch.equal(halfway["rewards.weight"], actual["models"]["rewards.weight"])
    assert not any("rewards" in name for name in rlzoo.load(whole).policy.state_dict())
    branch = rlzoo.train(*command, f"init_from={whole.dir}", "total_steps=1")
    assert_equal(saved(branch.dir)["players"]["agent"]["models"], expected["models"])


def test_an_export_is_greedy_in_the_rows_of_zeros_and_an_agent_has_no_value():
    run = rlzoo.train(*COIN)
    program = torch.export.load(rlzoo.export(run)).module()
    action, _ = program({"obs": torch.zeros(3, 4)}, torch.zeros(3, 0), torch.tensor([[0], [0.2], [0.7]]).double())
    assert action.tolist() == [0, 1, 0]
    with pytest.raises(rlzoo.ConfigError, match="estimates no values"):
        rlzoo.load(run).value(np.zeros((1, 4)))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (toy("Doors"), "cannot mask its actions"),
        (["intrinsic=counts"], "intrinsic.own_value=false"),
        (["network.core=gru"], "needs network.core=none"),
        (["network.separate=true"], "shape a critic"),
        (["network=other_actor_critic"], "needs a Coin"),
        (["optimizer=kfac"], "from an actor-critic"),
        (["replay=elite"], "an actor-critic's features"),
    ],
)
def test_what_it_could_not_honour_is_refused(overrides, cause):
    rlzoo.register("network", "other_actor_critic")(type("Other", (Policy,), {}))
    with pytest.raises(rlzoo.ConfigError, match=cause):
        rlzoo.train(*COIN, *overrides)


def test_a_value_that_nothing_would_read_is_refused(monkeypatch):
    monkeypatch.setattr(
        Coin, "act", lambda _, obs, state, noise, greedy=False: Decision(noise.long(), {"value": noise}, state)
    )
    with pytest.raises(rlzoo.ConfigError, match="needs `estimates_values`"):
        rlzoo.train(*COIN)


@pytest.mark.parametrize("first", [0, 1])
def test_a_metric_of_only_some_updates_is_their_mean_and_may_be_a_plain_number(monkeypatch, first):
    def update(self, batch):
        delayed = {"delayed": 3.0, "lr": 7} if self.optimizer.progress.updates % 2 == first else {}
        return {"loss": torch.ones(())} | delayed

    monkeypatch.setattr(FitsRewards, "update", update)
    row = metrics(rlzoo.train(*COIN, "replay.batch_size=2").dir)[-1]
    assert (row["loss"], row["delayed"], row["lr"]) == (1, 3, 7)


def test_the_observation_that_a_step_reached_is_the_final_one_at_a_time_limit():
    with trainer_for(*toy("Counter", length=3), "num_envs=2", "unroll_length=7") as trainer:
        assert trainer.collector.collect().next_obs["obs"][:, 1, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
