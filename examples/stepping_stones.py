"""A level family of one's own, which every curriculum can train on: `python examples/stepping_stones.py algo=accel`."""

import sys

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

import rlzoo
from rlzoo.envs.gym_family import GymFamily
from rlzoo.levels import ParameterDesign

WIDEST = 12
# A level is the width of a river, and how thick its fog is.
LOW = np.array([1.0, 0.0])
HIGH = np.array([WIDEST, 0.1])
FIRM = np.arange(WIDEST) % 3  # the stone that holds in each row, the same in every river


class River(gymnasium.Env):
    """Each row has three stones that look alike. The agent sees its row through the fog, and only the far bank pays.

    A row can be learnt only once those before it are known, so the rivers that teach most grow wider.
    """

    observation_space = Box(-np.inf, np.inf, (WIDEST + 2,))
    action_space = Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.width, self.fog = options["level"]
        self.row = 0
        return self.look(), {}

    def look(self):
        row = self.np_random.normal(np.eye(WIDEST + 1)[self.row], self.fog)
        return np.append(row, self.width - self.row).astype(np.float32)  # and how far off the bank is

    def step(self, action):
        fell = action != FIRM[self.row]
        self.row += 1
        crossed = not fell and self.row >= self.width
        return self.look(), float(crossed), fell or crossed, False, {}


@rlzoo.register("env", "stepping_stones")
class SteppingStones(GymFamily):
    """Rivers to cross."""

    max_episode_steps = WIDEST
    solved_above = 0.0
    design = ParameterDesign(LOW, HIGH)  # for teachers and ALP-GMM

    def make_env(self, render):
        return River()

    def sample(self, rng, count):
        return rng.uniform(LOW, HIGH, (count, 2))

    def simple(self, rng, count):  # where ACCEL starts
        return rng.uniform(LOW, LOW + 0.1 * (HIGH - LOW), (count, 2))

    def edit(self, levels, edits, rng):
        return (levels + rng.normal(0, 0.05 * edits**0.5, levels.shape) * (HIGH - LOW)).clip(LOW, HIGH)

    def metrics(self, levels):
        return {"width": levels[:, 0], "fog": levels[:, 1]}


if __name__ == "__main__":
    settings = ["algo=accel", "env=stepping_stones", "total_steps=1.5e5", "num_envs=32", "unroll_length=16"]
    settings += ["algo.entropy_weight=0.05", *sys.argv[1:]]  # each new row has to be explored
    if rlzoo.compose(*settings).curriculum.get("editor"):  # ACCEL's defaults suit mazes, and far longer runs
        settings = ["curriculum.buffer.capacity=200", "curriculum.editor.edits=6", *settings]
    print(rlzoo.evaluate(rlzoo.train(*settings).dir))
