"""Rules and priorities that come from outside rlzoo."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import rlzoo
from rlzoo import registry
from rlzoo.algos.a2c import A2C
from rlzoo.algos.algorithm import PRIORITIES, Algorithm, AlgorithmConfig
from rlzoo.networks.acting import Acting, Decision
from rlzoo.replay.insertion import Oldest
from rlzoo.replay.sampling import Uniform

from helpers import assert_equal, learn, saved, toy, trainer_for

SMALL = [*toy("Counter"), "num_envs=2", "unroll_length=4", "replay=uniform", "replay.capacity=24"]


@pytest.fixture(autouse=True)
def own_parts_forgotten():
    before = {group: set(registry.parts(group)) for group in ("insertion", "sampling", "algo")}
    yield
    for group, names in before.items():
        for name in set(registry.parts(group)) - names:
            del registry.parts(group)[name]


class First(Uniform):
    def candidates(self, count, draw):
        return np.full(count, self.storage.born[: len(self.storage)].argmin())


class Newest(Oldest):
    def victims(self, blocks):
        for _ in blocks:
            yield int(self.storage.born.argmax())


def main_storage(trainer):
    return trainer.player.replay.pools["main"].buffers[0].storage


def test_registered_rules_fill_and_draw_from_a_run_that_resumes_and_loads_without_them():
    rlzoo.register("sampling", "first")(First)
    rlzoo.register("insertion", "newest")(Newest)
    run = rlzoo.train("algo=a2c", *SMALL, "replay.sampling=first", "replay.insertion=newest", "total_steps=24")
    rlzoo.train(f"resume={run.dir}", "total_steps=40")
    (buffer,) = saved(run.dir)["players"]["agent"]["replay"]["pools"]["main"]["buffers"]
    assert buffer["born"].tolist() == [0, 1, 2, 3, 4, 9]
    assert buffer["uses"].tolist() == [11, 1, 1, 1, 1, 1]

    del registry.parts("sampling")["first"]
    rlzoo.load(run.dir)
    with pytest.raises(rlzoo.ConfigError, match="Unknown sampling 'first'"):
        rlzoo.train(f"resume={run.dir}", "total_steps=48")


@pytest.mark.parametrize("need", ["needs_features", "needs_priorities"])
@pytest.mark.parametrize(("group", "base"), [("sampling", Uniform), ("insertion", Oldest)])
def test_a_rule_gets_what_it_declares_and_no_more(group, base, need):
    rlzoo.register(group, "own")(type("Own", (base,), {need: True}))
    with trainer_for("algo=a2c", *SMALL, f"replay.{group}=own") as trainer:
        learn(trainer)
        storage = main_storage(trainer)
    assert ("features" in storage.decode(storage.blocks).extras) == (need == "needs_features")
    assert storage.priorities.any() == (need == "needs_priorities")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("replay.sampling=frist", r"replay\.sampling: Unknown sampling 'frist'\. Did you mean 'first'\?"),
        ("replay.insertion=first", "Choose from: elite, oldest, priority"),
        ("replay.more.long={share:0.1,sampling:[a]}", r"replay\.more\.long\.sampling: Unknown sampling"),
        ("sampling=first", r"Did you mean 'replay\.sampling'"),
    ],
)
def test_a_wrong_name_gets_a_hint(override, message):
    rlzoo.register("sampling", "first")(First)
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.compose("algo=a2c", *SMALL, override)


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("own", Newest, r"subclass of rlzoo\.replay\.sampling\.Uniform"),
        ("own", type("Own", (Uniform,), {"Config": AlgorithmConfig, "__module__": __name__}), "would be ignored"),
        ("elite", First, "is built in"),
    ],
)
def test_an_unfit_rule_is_refused(name, rule, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.register("sampling", name)(rule)


def test_a_rule_that_gives_too_few_candidates_is_named():
    rlzoo.register("sampling", "one")(type("One", (Uniform,), {"candidates": lambda *_: np.zeros(1, int)}))
    with (
        trainer_for("algo=a2c", *SMALL, "replay.sampling=one") as trainer,
        pytest.raises(rlzoo.RunError, match=r"One\.candidates gave 1 indices, but must give at least 2"),
    ):
        learn(trainer)


def own_priorities(batch):
    """Return a number that tells each of the toy's trajectories from its neighbours."""
    return 10 + batch.obs["obs"][0, :, 0] + batch.action.sum((0, 2)) / 8


class WithValues(A2C):
    def update(self, batch):
        return super().update(batch) | {PRIORITIES: own_priorities(batch)}


class Coin(Acting):
    """A policy that estimates no values."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.noise_shape = (1,)
        self.heads = torch.nn.Parameter(torch.tensor(0.5))

    def act(self, obs, state, noise, greedy=False):
        return Decision((noise < self.heads).long(), {}, state)


class WithoutValues(Algorithm):
    corrects_for_replay = True

    @classmethod
    def make_policy(cls, config, blueprint):
        return blueprint.build(Coin)

    def update(self, batch):
        return {"loss": torch.zeros(()), PRIORITIES: own_priorities(batch)}


@pytest.mark.parametrize("classes", ["none", "all"])
@pytest.mark.parametrize("algorithm", [WithValues, WithoutValues])
def test_an_algorithms_priorities_stay_and_new_trajectories_get_the_largest_even_after_a_resume(algorithm, classes):
    rlzoo.register("algo", "own")(algorithm)
    settings = ["algo=own", *SMALL, "replay.sampling=proportional", f"replay.classes={classes}"]
    with trainer_for(*settings) as trainer:
        for _ in range(6):
            assert PRIORITIES not in learn(trainer)
        state = trainer.player.state_dict()
        storage = main_storage(trainer)
        replayed = storage.uses > 1
        expected = own_priorities(storage.decode(storage.blocks)).numpy()
        assert replayed.sum() > 1
        assert storage.priorities[replayed].tolist() == expected[replayed].tolist()

    with trainer_for(*settings) as trainer:
        trainer.player.load_state_dict(state)
        replay = trainer.player.replay
        storage = main_storage(trainer)
        unroll = trainer.collector.collect()
        replay.add(unroll, unroll)
        assert storage.priorities[storage.born.argmax()] >= expected.max() > 10
        before = storage.priorities.copy()
        for batch in replay.batches(unroll):
            replay.update_priorities(replace(batch, reward=batch.reward + 5))
        assert_equal(storage.priorities, before)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ({}, "Coin estimates no values.* return priorities of its own"),
        ({PRIORITIES: torch.ones(4, 4)}, r"shape \[4, 4\], but must give one for each of the batch's 4"),
        ({PRIORITIES: torch.tensor([1, 1, 1, torch.nan])}, "a priority that is not finite"),
    ],
)
def test_missing_or_unfit_priorities_are_refused(returned, message):
    update = {"update": lambda *_: {"loss": torch.zeros(())} | returned, "__module__": __name__}
    rlzoo.register("algo", "own")(type("Own", (WithoutValues,), update))
    with (
        trainer_for("algo=own", *SMALL, "replay.sampling=proportional") as trainer,
        pytest.raises(rlzoo.RlzooError, match=message),
    ):
        learn(trainer)
