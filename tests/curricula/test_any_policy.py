"""Curricula with a policy that has no values, and perhaps no recorded distribution."""

import pytest
import torch
from torch import nn

import rlzoo
from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig
from rlzoo.curricula.scores import FROM_POLICY, NEED_VALUES
from rlzoo.networks.acting import Acting, Decision
from rlzoo.schema import settings

from helpers import sort_of, trainer_for, turns

SMALL_BUFFER = "curriculum.buffer={capacity:8,schedule:fixed}"


class Coin(Acting):
    """It tosses a coin that comes up 1 four times in five."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.noise_shape = (1,)
        self.chances = nn.Parameter(torch.tensor([0.2, 0.8]))

    def act(self, obs, state, noise, greedy=False):
        return Decision((noise < self.chances[1]).long(), {}, state)


class RecordedCoin(Coin):
    def act(self, obs, state, noise, greedy=False):
        log_probs = self.chances.log().expand(len(noise), 1, 2)
        return super().act(obs, state, noise)._replace(record={"behaviour": log_probs})


@settings
class TossingConfig(AlgorithmConfig):
    records: bool = False


class Tossing(Algorithm):
    Config = TossingConfig

    @classmethod
    def make_policy(cls, config, blueprint):
        return blueprint.build(RecordedCoin if config.records else Coin)

    def update(self, batch):
        return {"reward": batch.reward.mean()}


def tossing(overrides):
    rlzoo.register("algo", "tossing")(Tossing)
    small = ["env=payouts", "backend=inline", "num_envs=4", "unroll_length=8"]
    return trainer_for("algo=tossing", *small, *overrides.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "played"),
    [
        ("curriculum=dr", {"new"}),
        ("curriculum=alp_gmm", {"new"}),
        ("curriculum=paired", {"new", None}),
        ("curriculum=sfl curriculum={candidates:4,keep:2,unrolls:1}", {"candidate", "training"}),
        ("curriculum=level_set curriculum.score=tscl_window", {"set"}),
        ("curriculum=level_set curriculum.score=random", {"set"}),
        (f"curriculum=plr {SMALL_BUFFER} curriculum.buffer.score=uniform", {"new", "replayed"}),
        (f"curriculum=accel {SMALL_BUFFER} curriculum.buffer.score=tscl_window", {"new", "replayed", "edited"}),
        (f"curriculum=accel_paired {SMALL_BUFFER} curriculum.editor.parents=hard", {"new", "replayed", "edited"}),
    ],
)
def test_what_reads_only_rewards_works(overrides, played):
    with tossing(overrides) as trainer:
        assert {sort_of(turn) for turn in turns(trainer, 8)} == played
        assert trainer.progress.updates


def test_a_recorded_distribution_can_be_scored_without_values():
    with tossing("curriculum=plr algo.records=true curriculum.buffer.score=least_confidence") as trainer:
        list(turns(trainer, 1))
        assert trainer.curriculum.tables()["buffer_scores"] == pytest.approx([0.2] * 4)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        *((f"curriculum=plr curriculum.buffer.score={score}", f"{score} needs values") for score in NEED_VALUES),
        *((f"curriculum=plr curriculum.buffer.score={score}", "Coin records none") for score in FROM_POLICY),
        ("curriculum=level_set", "curriculum.score=value_l1 needs values, and Coin estimates none"),
        ("curriculum=cloned_paired", "Coin is no actor-critic"),
        ("curriculum=accel curriculum.buffer.score=uniform curriculum.editor.parents=easy", "parents=batch"),
    ],
)
def test_what_reads_values_or_probabilities_is_refused_when_it_is_built(overrides, reason):
    with pytest.raises(rlzoo.ConfigError, match=reason) as error, tossing(overrides):
        pass
    assert "\n" not in str(error.value)
