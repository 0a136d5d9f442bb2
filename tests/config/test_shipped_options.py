"""Every option in conf/ composes, and takes a step of learning."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlzoo
from rlzoo.config.catalog import Catalog
from rlzoo.config.overrides import GROUPS

from helpers import toy

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("forked_actors")]


class Screens(gymnasium.Env):
    """Atari's observations, without the time that an emulator takes to start."""

    observation_space = spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.screen(), {}

    def step(self, action):
        return self.screen(), float(action), False, False, {}

    def screen(self):
        return self.np_random.integers(256, size=(4, 84, 84), dtype=np.uint8)


gymnasium.register("Screens-v0", Screens)

CATALOG = Catalog()
TESTED_ELSEWHERE = {"ued", *CATALOG.describe("curriculum"), "processes", "ray", "hogwild"} - {"none"}
SHIPPED = [
    f"{group}={name}"
    for group in GROUPS
    for name in CATALOG.describe(group)
    if name not in TESTED_ELSEWHERE and CATALOG.has(f"{group}/{name}")
]
TINY = ["backend=inline", "threads=1", "num_envs=2", "unroll_length=4", "warmup_steps=0", "total_steps=16"]
COMPANIONS = {
    "env=gym": ["env.id=Acrobot-v1"],
    "preprocess=select": ["env=cartpole", "preprocess.select.keys=[obs]"],
    "preprocess=transpose_image": toy("Cue", obs="image"),
    "preprocess=select_actions": ["env=cartpole", "preprocess.select_actions.actions=[1]"],
    "replay=poisson": ["algo=acer", "replay.start_step=99"],
    "replay=poer": ["replay.start_step=99"],
    "algo=ucb_drac": toy("Beacon"),
    "algo=acer": ["replay=none"],
    "env=maze": ["algo=ppo"],
    "network=car": ["env=car_racing"],
    "network=maze": ["env=maze", "algo=ppo"],
    "network=maze_global_critic": ["env=maze", "algo=ppo"],
    "network=maze_global_policy": ["env=maze", "algo=ppo"],
    "experiment=a3c_atari": ["backend=hogwild", "backend.workers=1"],
    "experiment=acer_atari": ["replay=none"],
    "experiment=rnd_poer": ["replay.batch_size=2"],
    "experiment=impala_replay": ["replay.min_steps=0", "replay.batch_size=4"],
    "experiment=elite_breakout": ["replay.min_steps=0", "replay.batch_size=4"],
    "experiment=elite_seaquest": ["replay.min_steps=0", "replay.batch_size=5", "num_envs=1", "total_steps=32"],
}


def task_for(option):
    group = option.partition("=")[0]
    if group == "experiment":
        return []
    if "atari" in option:
        return ["env=pong", "num_envs=1", "replay=none"]
    if group == "network" and option not in COMPANIONS:
        return [*toy("Screens"), "total_steps=8"]
    return ["env=pendulum"]


def shorten(config):
    """Cut what the overrides of TINY leave long, where the config has it."""
    config.test.every_steps = None
    if "minibatches" in config.algo:
        config.algo.update({"epochs": 1, "minibatches": 1})
    if config.env.name in ("maze", "walker"):
        config.env.max_episode_steps = 4
    if config.env.name == "car_racing":
        config.env.max_frames = 32
    if teacher := config.curriculum.get("teacher"):
        teacher.algo = {**teacher.algo, "epochs": 1}
        if config.env.name == "maze":
            teacher.network = {**teacher.network, "convs": [[2, 3, 1]]}
    if config.curriculum.get("buffer"):
        config.curriculum.buffer.update({"capacity": 2, "replay_prob": 1.0})
    elif config.curriculum.name == "sfl":
        config.curriculum.update({"candidates": 2, "keep": 2, "unrolls": 1})
        config.total_steps = 32
    elif config.curriculum.name == "dual":
        config.total_steps = 8


@pytest.mark.parametrize("option", SHIPPED)
def test_every_shipped_option_trains(option):
    config = rlzoo.compose(*TINY, *task_for(option), option, *COMPANIONS.get(option, []))
    shorten(config)
    assert rlzoo.train(config).summary["updates"] >= 1
