"""Tiny tasks whose answers are known."""

import logging
import os
import signal
import time

import gymnasium
import numpy as np
from gymnasium import spaces

import rlzoo
from rlzoo.envs.gym_family import GymFamily
from rlzoo.levels import ParameterDesign
from rlzoo.schema import settings


def task(cls):
    gymnasium.register(f"{cls.__name__}-v0", cls)
    return cls


@task
class Counter(gymnasium.Env):
    """Observes its step number plus `offset`, in one array that it rewrites. Every step pays `reward`."""

    def __init__(self, length=5, terminal=False, reward=1.0, blind=False, offset=0.0, fault=None, fault_at=100):
        self.observation_space, self.action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)
        self.length, self.terminal, self.reward, self.blind, self.offset = length, terminal, reward, blind, offset
        self.fault, self.fault_at, self.lifetime = fault, fault_at, 0
        self.obs = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = (options or {}).get("start", 0)
        return self.observe(), {}

    def observe(self):
        self.obs[0] = self.offset + (0 if self.blind else self.t)
        return self.obs

    def step(self, action):
        self.t, self.lifetime = self.t + 1, self.lifetime + 1
        over, reward = self.t >= self.length, self.reward
        if self.lifetime == self.fault_at and self.fault:
            reward = self.misbehave()
        return self.observe(), reward, over and self.terminal, over and not self.terminal, {"t": self.t, "word": "=1"}

    def misbehave(self):
        if self.fault == "raise":
            raise ZeroDivisionError("the toy broke")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        elif self.fault == "hang":
            time.sleep(600)
        elif self.fault not in ("not_a_number", "huge"):
            logging.getLogger("toy").warning("process %d was told %s", os.getpid(), self.fault)
        return {"not_a_number": np.nan, "huge": 1e30}.get(self.fault, self.reward)


@task
class Lottery(gymnasium.Env):
    """An episode lasts 1 step or 40, by a fair coin, and pays 1 a step."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 40])
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, 1.0, self.left == 0, False, {}


OBSERVATIONS = {
    "vector": (spaces.Box(-1, 1, (2,)), lambda cue: np.array([cue, -cue], np.float32)),
    "discrete": (spaces.Discrete(2, start=3), lambda cue: 3 + cue),
    "image": (spaces.Box(0, 255, (8, 12, 3), np.uint8), lambda cue: np.full((8, 12, 3), 200 * cue, np.uint8)),
    "dict": (
        spaces.Dict(
            {
                "camera": spaces.Box(0, 255, (1, 8, 8), np.uint8),
                "arm": spaces.Dict({"a.b": spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)])}),
            }
        ),
        lambda cue: {"camera": np.ones((1, 8, 8), np.uint8), "arm": {"a.b": (np.array([cue, 2]), np.ones(2, np.int8))}},
    ),
    "depth": (spaces.Box(0, 9000, (6, 6, 1), np.uint16), lambda cue: np.full((6, 6, 1), 9000 * cue, np.uint16)),
    "history": (
        spaces.Dict(cue=spaces.Discrete(2), past=spaces.Sequence(spaces.Discrete(2)), view=spaces.Box(0, 1, (1, 8, 8))),
        lambda cue: {"cue": cue, "past": (0, 1), "view": np.zeros((1, 8, 8))},
    ),
    "sequence": (spaces.Sequence(spaces.Discrete(2)), lambda cue: (cue,)),
    "text": (spaces.Text(20), lambda cue: ["left then right", "right then left"][cue]),
}
ACTIONS = {
    "discrete": (spaces.Discrete(3, start=-1), lambda action, cue: action == 2 * cue - 1),
    "multi_discrete": (spaces.MultiDiscrete([2, 4]), lambda action, cue: np.mean(action == [cue, 3 * (1 - cue)])),
    "binary": (spaces.MultiBinary(2), lambda action, cue: np.mean(action == [cue, 1 - cue])),
    "continuous": (spaces.Box(10, 20, (2,)), lambda action, cue: np.mean((action > 15) == [cue, 1 - cue])),
    "text": (spaces.Text(4), None),
}


@task
class Cue(gymnasium.Env):
    """Shows a random bit, hides it for `delay` steps, then pays up to 1 for the action that matches it."""

    def __init__(self, obs="vector", action="discrete", delay=0):
        (self.observation_space, self.show), (self.action_space, self.pay) = OBSERVATIONS[obs], ACTIONS[action]
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.t = int(self.np_random.integers(2)), 0
        return self.show(self.cue), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        over = self.t > self.delay
        return self.show(0), float(self.pay(action, self.cue)) if over else 0.0, over, False, {}


@task
class Beacon(gymnasium.Env):
    """Action 0 pays if a bar is in the upper half of the image, and action 1 if it is in the lower."""

    observation_space, action_space = spaces.Box(0, 255, (16, 16, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.low, self.image = self.np_random.integers(2), np.full((16, 16, 3), 30, np.uint8)
        self.image[10 * self.low : 10 * self.low + 6, self.np_random.integers(3, 6) : 13] = 220
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.low), True, False, {}


@task
class Doors(gymnasium.Env):
    """One door of three is open, and pays."""

    observation_space = spaces.Dict(door=spaces.Discrete(3), action_mask=spaces.MultiBinary(3))
    action_space = spaces.Discrete(3)

    def __init__(self, offset=0):
        self.offset = offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        door = self.np_random.integers(3)
        self.obs = {"door": door + self.offset, "action_mask": np.eye(3, dtype=np.int8)[door]}
        return self.obs, {}

    def step(self, action):
        return self.obs, float(self.obs["action_mask"][action]), True, False, {}


class Payout(gymnasium.Env):
    """A level is (length, pay). It shows both and the step, and its last step pays `pay` times a random share."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (3,)), spaces.Discrete(2)

    def __init__(self, luck):
        self.luck = luck

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.t = options["level"], 0
        return np.float32([*self.level, 0]), {}

    def step(self, action):
        self.t += 1
        over = self.t >= self.level[0]
        reward = over * self.level[1] * (1 - self.luck * self.np_random.random())
        return np.float32([*self.level, self.t]), reward, over, False, {}


@settings
class PayoutsConfig:
    luck: float = 0.0
    longest: float = 5.0
    solvable_from: float = 0.0


@rlzoo.register("env", "payouts")
class Payouts(GymFamily):
    Config, max_episode_steps, solved_above = PayoutsConfig, 8, 0.3
    design = ParameterDesign([1, 0], [5, 1])

    def make_env(self, render):
        return Payout(self.config.luck)

    def sample(self, rng, count):
        return rng.uniform([1, 0], [self.config.longest, 1], (count, 2))

    def edit(self, levels, edits, rng):
        return levels + [0, 1e-6] * rng.uniform(1, 2, levels.shape)

    def solvable(self, levels):
        return levels[:, 1] >= self.config.solvable_from

    def metrics(self, levels):
        return {"pay": levels[:, 1]}


@task
class Cores(Counter):
    """Reports how many cores its process may use."""

    def step(self, action):
        return *super().step(action)[:4], {"cores": len(os.sched_getaffinity(0))}


@task
class Locks(gymnasium.Env):
    """One choice of each component of the action is legal, and any other raises. `source` says where the mask is."""

    def __init__(self, source="obs", counts=(4,), start=0, render_mode=None):
        self.render_mode = render_mode
        self.source, self.counts, self.start = source, list(counts), start
        self.action_space = (
            spaces.Discrete(counts[0], start=start) if len(counts) == 1 else spaces.MultiDiscrete(counts)
        )
        entries = {"x": spaces.Box(0, 1, (2,))}
        if source == "obs":
            entries["action_mask"] = spaces.Box(0, 1, (sum(counts),), np.int8)
        elif source == "obs_tuple":
            entries["action_mask"] = spaces.Tuple([spaces.MultiBinary(count) for count in counts])
        elif source == "method":
            self.action_masks = lambda: np.concatenate(self.masks()).astype(bool).tolist()
        self.observation_space = spaces.Dict(entries) if len(entries) > 1 else entries["x"]

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def masks(self):
        return tuple(np.eye(count, dtype=np.int8)[legal] for count, legal in zip(self.counts, self.legal, strict=True))

    def observe(self):
        self.legal = self.np_random.integers(self.counts)
        x, parts = self.np_random.random(2, np.float32), self.masks()
        obs = {"obs": {"x": x, "action_mask": np.concatenate(parts)}, "obs_tuple": {"x": x, "action_mask": parts}}
        info = {"info": {"action_mask": np.concatenate(parts)}, "info_tuple": {"action_mask": parts}}
        return obs.get(self.source, x), info.get(self.source, {})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe()

    def step(self, action):
        assert (np.ravel(action) - self.start == self.legal).all(), f"{action} is forbidden"
        self.t += 1
        obs, info = self.observe()
        return obs, 1.0, False, self.t == 3, info

    def render(self):
        return np.full((8, 8, 3), 40 * self.t, np.uint8)


@task
class Corner(gymnasium.Env):
    """Pays for saying whether the last pixel of a 64 by 64 image is lit."""

    observation_space, action_space = spaces.Box(0, 255, (64, 64, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.image = np.zeros((64, 64, 3), np.uint8)
        self.image[-2:, -2:] = 255 * self.np_random.integers(2)
        return self.image, {}

    def step(self, action):
        return self.image, float(action == self.image[-1, -1, 0] // 255), True, False, {}


@task
class Workshop(gymnasium.Env):
    """Shows a job, and pays for the right tool by how near the force is. `mask` says where a broken tool is told of."""

    def __init__(self, mask=None):
        self.mask = mask
        self.action_space = spaces.Dict(tool=spaces.Discrete(3, start=1), force=spaces.Box(0, 10, (1,)))
        self.observation_space = spaces.Dict(tool=spaces.Discrete(3), force=spaces.Box(1, 9, (1,)))
        if mask == "obs":
            self.observation_space["action_mask"] = spaces.Dict(tool=spaces.MultiBinary(3))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.job = {"tool": self.np_random.integers(3), "force": self.np_random.uniform(1, 9, 1).astype(np.float32)}
        self.whole = np.int8(np.arange(3) != (self.job["tool"] + 1) % 3)
        if self.mask == "obs":
            self.job["action_mask"] = {"tool": self.whole}
        return self.job, {"action_mask": {"tool": self.whole, "force": None}} if self.mask == "info" else {}

    def step(self, action):
        assert self.action_space.contains(action), action
        assert not self.mask or self.whole[action["tool"] - 1], f"{action} is forbidden"
        nearness = max(0, 1 - abs(action["force"] - self.job["force"]).item() / 4)
        return self.job, nearness * (action["tool"] - 1 == self.job["tool"]), True, False, {"tool": action["tool"]}
