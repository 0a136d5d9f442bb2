"""The base of environments whose whole batch is a few arrays."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from rlzoo.environment import Envs, Step
from rlzoo.spaces import BARE, Arrays


class ArrayEnvs(Envs):
    """Time limits, restarts and saving for a simulator whose state is [variables, B].

    It takes its spaces and its pictures from `twin`, the Gymnasium environment that it equals.
    """

    twin: str

    def __init__(self, num_envs: int, max_episode_steps: int) -> None:
        self.num_envs = num_envs
        self.limit = max_episode_steps
        self.obs_spaces = {BARE: self._twin.observation_space}
        self.action_space = self._twin.action_space
        self.steps_per_second = self._twin.metadata["render_fps"]
        self.reset(range(num_envs))

    @abstractmethod
    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        """Return one environment's first state."""

    @abstractmethod
    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move `state` on, and return the rewards and which environments reached a terminal state."""

    @abstractmethod
    def observe(self) -> np.ndarray:
        """Return the [B, ...] observations of `state`."""

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        self.state = np.stack([self.draw_start(rng) for rng in self.rngs], axis=1)
        self.elapsed = np.zeros(self.num_envs, np.int64)
        return {BARE: self.observe()}

    def step(self, actions: np.ndarray) -> Step:
        reward, terminated = self.advance(actions)
        self.elapsed += 1
        finished = terminated | (self.elapsed >= self.limit)
        obs = final_obs = {BARE: self.observe()}
        if np.count_nonzero(finished):
            for index in finished.nonzero()[0]:
                self.state[:, index] = self.draw_start(self.rngs[index])
                self.elapsed[index] = 0
            obs = {BARE: self.observe()}
        truncated = finished ^ terminated
        return Step(obs, reward, terminated, truncated, finished, final_obs)

    def render(self) -> np.ndarray:
        self._twin.state = self.state[:, 0]
        self._twin.last_u = None
        return self._twin.render()

    @cached_property
    def _twin(self) -> Any:
        return gymnasium.make(self.twin, render_mode="rgb_array").unwrapped

    def state_dict(self) -> Arrays:
        # A PCG64 generator's state is two 128-bit numbers, which are saved as a row of bytes.
        words = [rng.bit_generator.state["state"] for rng in self.rngs]
        rngs = [list(word["state"].to_bytes(16) + word["inc"].to_bytes(16)) for word in words]
        return {"state": self.state.T.copy(), "elapsed": self.elapsed.copy(), "rng": np.array(rngs, np.uint8)}

    def load_state_dict(self, state: Arrays) -> None:
        self.state = state["state"].T.copy()
        self.elapsed = state["elapsed"].copy()
        for rng, row in zip(self.rngs, state["rng"], strict=True):
            words = {"state": int.from_bytes(row[:16].tobytes()), "inc": int.from_bytes(row[16:].tobytes())}
            rng.bit_generator.state = {**rng.bit_generator.state, "state": words}

    def close(self) -> None:
        self._twin.close()
