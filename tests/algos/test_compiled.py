"""Captured steps learn what eager ones do."""

import math
import re

import pytest
import torch

import rlzoo
from rlzoo.algos.ppo import PPO
from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.capturing.captured import Capture

from helpers import assert_equal, episodes, learn, metrics, toy, trainer_for, weights

SMALL = ["num_envs=4", "unroll_length=8", "warmup_steps=0", "backend=inline", "total_steps=192"]
POLE = ["env=cartpole", "env.max_episode_steps=12"]
PENDULUM = ["env=pendulum", "env.max_episode_steps=5"]
IMAGES = [*toy("Beacon"), "network.image_layers=[8]", "network.small_convs=[[4,3,2]]", "network.convs=[]"]
PONG = ["env=pong", "env.max_frames=40", "preprocess.atari.noop_max=0", "network.image_layers=[8]", "total_steps=64"]
STEP, GRADIENT, RULE = "the optimiser's step", "the gradient", "the optimiser's rule"

LEARNERS = {
    "vtrace": ["algo=vtrace", *POLE, "replay=none"],
    "ppo": ["algo=ppo", *PENDULUM, "algo={clip_schedule:{shape:linear},clip_value:true}"],
    "a2c": ["algo=a2c", *toy("Locks", source="info", counts="[2,3]"), "optimizer=rmsprop"],
    "acer": ["algo=acer", *POLE, "replay=none", "threads=2"],
    "acktr": ["algo=acktr", *POLE],
    "ucb_drac": ["algo=ucb_drac", *IMAGES, "algo.augmentations=[flip]"],
    "mixreg": ["algo=mixreg", *POLE],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "ppo"])  # which has a whole run, below
def test_each_learners_compiled_step_agrees_with_its_eager_one(name, compiler, caplog):
    def learnt(capture):
        with trainer_for(*SMALL, *LEARNERS[name]) as trainer:
            trainer.player.optimizer.use(capture)
            figures = [learn(trainer) for _ in range(2)]
            return figures, trainer.player.policy.state_dict()

    before = set(libraries.folder().glob("*.so"))
    torch.testing.assert_close(learnt(Capture(math.inf)), learnt(Capture()), rtol=1e-3, atol=2e-5)
    assert "eagerly" not in caplog.text
    assert set(libraries.folder().glob("*.so")) > before


@pytest.mark.slow
def test_a_compiled_run_plays_as_an_eager_one_and_resumes_exactly(compiler):
    words = [*SMALL, *LEARNERS["ppo"], "unroll_length=128", "algo.minibatches=2", "total_steps=4e6", "max_steps=1024"]
    whole = rlzoo.train(*words)
    compiled = re.findall("Compiled (.*) in", (whole.dir / "run.log").read_text())
    assert compiled == ["acting and simulating", STEP]
    eager = rlzoo.train(*words, compile=False)
    torch.testing.assert_close(episodes(whole.dir), episodes(eager.dir), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(weights(whole.dir), weights(eager.dir), rtol=1e-3, atol=2e-5)

    half = rlzoo.train(*words, max_steps=512)
    assert_equal(weights(rlzoo.train(resume=half.dir).dir), weights(whole.dir))
    assert "Compiling" not in (half.dir / "run.log").read_text()


@rlzoo.register("algo", "subclassed_ppo")
class SubclassedPPO(PPO):
    pass


CASES = {
    **{name: (words, GRADIENT if name in ("acktr", "acer") else STEP) for name, words in LEARNERS.items()},
    "popart": (["algo=ppo", *PENDULUM, "algo.popart=true", "warmup_steps=32"], STEP),
    "beta": (["algo=ppo", *PENDULUM, "network.continuous=beta"], STEP),
    "critic_lr": (["algo=a2c", *PENDULUM, "optimizer.weight_decay=0.1"], STEP),
    "continuous_acer": (["algo=acer", *PENDULUM, "replay.min_steps=32"], STEP),
    "replay": (["algo=vtrace", *POLE, "replay=uniform", "replay.min_steps=32", "algo.mask=behaviour"], STEP),
    "poer": (["algo=ppo", *POLE, "replay=poer"], RULE),
    "rnd": (["algo=ppo", *POLE, "intrinsic=rnd", "warmup_steps=32"], STEP),
    "threads": (["algo=vtrace", *POLE, "replay=none", "threads=2"], GRADIENT),
    "torch_rule": (["algo=ppo", *POLE, "optimizer=adagrad"], GRADIENT),
    "elastic": (["algo=ppo", *POLE, "optimizer=elastic_average"], GRADIENT),
    "lstm": (["algo=ppo", *POLE, "network={core:lstm,core_size:8}"], "acting and simulating"),
    "gymnasium": (["algo=ppo", *toy("Workshop", mask="info")], "acting"),
    "users_learner": (["algo=subclassed_ppo", *POLE, "algo.clip_schedule.shape=linear"], STEP),
    "users_encoder": (["algo=ppo", *POLE, "encoder=own_parts:layer_norm_encoder"], STEP),
    **{
        f"patches_{name}": ([*PONG, *words], "the loss after the image encoder")
        for name, words in {"ppo": ["algo=ppo", "algo.minibatches=1", "threads=2"], "vtrace": ["replay=none"]}.items()
    },
    "curriculum": (["algo=plr", "env=payouts", "unroll_length=12"], STEP),
}


@pytest.mark.parametrize("name", CASES)
def test_a_run_of_recorded_programs_equals_an_eager_run(name, interpreted):
    words, captured = CASES[name]
    recorded, eager = (rlzoo.train(*SMALL, *words, "precision=fp64", compile=flag).dir for flag in (True, False))
    assert captured in interpreted
    torch.testing.assert_close(weights(recorded), weights(eager))
    torch.testing.assert_close(episodes(recorded), episodes(eager))
    assert metrics(recorded)[-1]["loss"] == pytest.approx(metrics(eager)[-1]["loss"])


def test_compiling_can_be_switched_on_resuming_and_evaluating_needs_no_compiler(small_run, interpreted, monkeypatch):
    rlzoo.train("resume=small", "total_steps=320", "compile=true")
    assert STEP in interpreted
    monkeypatch.setattr(libraries, "compiler", lambda: None)
    assert rlzoo.evaluate("small", episodes=2).mean > 0
    assert rlzoo.train("resume=small", "total_steps=384", "compile=false").summary["steps"] == 384


def test_auto_goes_by_the_budget_and_by_whether_there_is_a_compiler(interpreted, monkeypatch):
    def compiled(total_steps):
        interpreted.clear()
        rlzoo.train("algo=ppo", "env=cartpole", total_steps=total_steps, max_steps=1)
        return set(interpreted)

    assert compiled(2e5) == set()
    assert compiled(1e6) == {STEP}
    assert {STEP, "acting and simulating", "the advantages", "fitting the rewards"} < compiled(1e9)
    monkeypatch.setattr(libraries, "compiler", lambda: None)
    assert compiled(1e9) == set()
    with pytest.raises(rlzoo.ConfigError, match=r"needs a C\+\+ compiler"):
        rlzoo.train("algo=ppo", "env=cartpole", compile=True)
