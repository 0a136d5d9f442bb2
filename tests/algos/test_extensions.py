"""What a subclass of a learner or an optimiser gives is used, or refused."""

import pytest
import torch

import rlzoo
from rlzoo.algos.ppo import PPO
from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.optim.rules import Adam, AdamConfig
from rlzoo.optim.schedule import Schedule
from rlzoo.progress import Progress

from helpers import assert_equal, learn, saved, trainer_for

pytestmark = pytest.mark.usefixtures("forked_actors")


def after_an_update(change):
    @rlzoo.register("algo", "changed")
    class Changed(PPO):
        def policy_loss(self, log_prob, samples):
            return change(super().policy_loss(log_prob, samples), (log_prob - samples.log_prob - 1).square())

    with trainer_for("algo=changed", "env=cartpole", "unroll_length=8") as trainer:
        return learn(trainer), trainer.player.policy.state_dict()


def test_a_returned_term_is_optimised_if_it_carries_a_gradient_and_otherwise_only_logged():
    _, plain = after_an_update(lambda terms, _: terms)
    logged, same = after_an_update(lambda terms, x: terms | {"kl_loss": x.mean().detach(), "count": 3})
    _, apart = after_an_update(lambda terms, x: terms | {"kl_loss": x.mean()})
    _, together = after_an_update(lambda terms, x: {"policy_loss": terms["policy_loss"] + x.mean()})
    assert (logged["count"], logged["kl_loss"]) == pytest.approx((3, 1), abs=0.1)
    assert_equal(same, plain)
    torch.testing.assert_close(apart, together)
    assert not torch.allclose(apart["policy_head.weight"], plain["policy_head.weight"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda terms, x: terms | {"kl_loss": x}, "must return means"),
        (lambda terms, x: terms | {"entropy": x.mean()}, "logs itself"),
        (lambda terms, x: {"policy_loss": x.mean().detach()}, "carries a gradient"),
        (lambda terms, x: x.mean(), "must return a dictionary"),
    ],
)
def test_terms_that_cannot_be_used_are_refused(change, cause):
    with pytest.raises(rlzoo.ConfigError, match=cause):
        after_an_update(change)


@pytest.mark.parametrize(("base", "settings"), [(Optimizer, OptimizerConfig), (Adam, AdamConfig)])
def test_a_rules_own_group_rates_are_kept_and_follow_the_schedule(base, settings):
    class Grouped(base):
        def make_rule(self, parameters):
            return torch.optim.SGD([{"params": parameters[:1], "lr": 1e-3}, {"params": parameters[1:]}])

    own, usual = torch.zeros((), requires_grad=True), torch.zeros((), requires_grad=True)
    config = settings(lr=0.1, max_grad_norm=None, schedule=Schedule(shape="linear"))
    optimizer = Grouped(config, [own, usual], Progress(total_steps=4, steps=2))
    for _ in range(2):
        optimizer.step(lambda _: {"loss": own + usual}, torch.arange(1))
    assert (own.item(), usual.item()) == pytest.approx((-1e-3, -0.1))


@pytest.mark.parametrize("rule", ["adam", "rmsprop", "rmsprop_tf", "ftrl", "elastic_average", "kfac"])
def test_the_critics_optimiser_and_the_policys_each_leave_the_others_weights_alone(rule):
    def moved(optimizer):
        before = {name: weight.clone() for name, weight in policy.named_parameters()}
        for _ in range(2):
            optimizer.step(lambda _: {"loss": sum(weight.sum() for weight in policy.parameters())}, torch.arange(1))
        return {name.partition(".")[0] for name, x in policy.named_parameters() if not x.equal(before[name])}

    with trainer_for("algo=a2c", "env=pendulum", f"optimizer={rule}", "optimizer.weight_decay=1e-4") as trainer:
        learn(trainer)
        player, policy = trainer.player, trainer.player.policy
        assert moved(player.algorithm.critic_optimizer) == {"value_tower", "value_head"}
        assert moved(player.optimizer) == {"policy_tower", "policy_head", "actions"}


def test_hogwild_shares_and_saves_the_critics_optimiser():
    overrides = ["algo=a2c", "env=pendulum", "backend=hogwild", "backend.workers=1", "optimizer=rmsprop_tf"]
    player = saved(rlzoo.train(*overrides, "total_steps=2000").dir)["players"]["agent"]
    squares = [state["square"] for state in player["optimizer"]["siblings"]["critic"]["state"].values()]
    assert len(squares) == 6
    assert all((square != 1).all() for square in squares)
    assert player["policy"]["value_head.bias"].all()


def test_a_clip_for_the_inner_rule_is_refused():
    with pytest.raises(rlzoo.ConfigError, match=r"Set optimizer\.max_grad_norm"):
        rlzoo.compose("env=cartpole", "optimizer=elastic_average", "optimizer.inner.max_grad_norm=1")
