"""Environments that are pure functions of tensors, so that their steps can be compiled together with acting."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from rlzoo.environment import EnvActions, Envs, Step
from rlzoo.environment.draws import Draws
from rlzoo.spaces import BARE, Arrays, map_leaves

Array = Any  # a torch tensor or, for environments that `take_numpy`, perhaps an array


def library_of(array: Array) -> Any:
    """Return `numpy` or `torch`, which have the same names for most of what a simulator needs."""
    return np if isinstance(array, np.ndarray) else torch


class Episodes(NamedTuple):
    """All that goes from one step to the next."""

    state: Array  # [B, S]
    elapsed: Array  # [B] steps
    starts_taken: Array  # [B] as `Draws.taken`


class Outcome(NamedTuple):
    reward: Array  # [B]
    terminated: Array  # [B]
    truncated: Array  # [B]
    reached: Array  # [B, S] the state before any restart


class TensorEnvs(Envs):
    """A subclass gives its spaces and three pure functions. This adds time limits, restarts, seeding and saving."""

    start_size = 0  # how many random numbers an episode's first state takes
    noise_size = 0  # and how many each step takes
    take_numpy = False  # whether the functions work on arrays too, which is faster where they are not compiled
    draws_from_globals = False

    def __init__(self, num_envs: int, max_episode_steps: int) -> None:
        self.num_envs = num_envs
        self.max_episode_steps = max_episode_steps

    @abstractmethod
    def start(self, uniform: Array) -> Array:
        """Return [B, S] first states, from [B, start_size] float64 numbers between 0 and 1."""

    @abstractmethod
    def advance(self, state: Array, action: Any, uniform: Array) -> tuple[Array, Array, Array]:
        """Return the next states, the [B] rewards, and [B] flags of the states that are terminal.

        Args:
            action: a batch of members of `action_space`.
            uniform: [B, noise_size] numbers between 0 and 1, which must be the only source of chance.
        """

    @abstractmethod
    def observe(self, state: Array) -> Any:
        """Return the [B, ...] observations of states, or a dictionary with such an entry for each of `obs_spaces`."""

    def entries(self, state: Array) -> dict[str, Array]:
        obs = self.observe(state)
        return obs if isinstance(obs, dict) else {BARE: obs}

    def move(self, episodes: Episodes, action: Any, uniform: Array) -> tuple[Episodes, Outcome]:
        reached, reward, terminated = self.advance(episodes.state, action, uniform)
        elapsed = episodes.elapsed + 1
        truncated = (elapsed >= self.max_episode_steps) & ~terminated
        return Episodes(reached, elapsed, episodes.starts_taken), Outcome(reward, terminated, truncated, reached)

    def restart(self, episodes: Episodes, ended: Array, starts: Array) -> Episodes:
        """Begin again where `ended`, each from its next row of [B, K, start_size] `starts`."""
        xp = library_of(ended)
        first = self.start(starts[xp.arange(len(ended), device=ended.device), episodes.starts_taken])
        state = xp.where(ended[:, None], first, episodes.state)
        return Episodes(state, episodes.elapsed * ~ended, episodes.starts_taken + ended)

    @property
    def episodes(self) -> Episodes:
        """As NumPy's arrays."""
        return Episodes(self.state, self.elapsed, self.starts.taken)

    @episodes.setter
    def episodes(self, episodes: Episodes) -> None:
        self.state, self.elapsed, self.starts.taken = episodes

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.starts = Draws(seeds, self.start_size)
        self.noise = Draws([[seed, 1] for seed in seeds] if self.noise_size else (), self.noise_size)
        self.state = self._on_arrays(self.start, self.starts.take(1)[0])
        self.elapsed = np.zeros(self.num_envs, np.int64)
        return self.observations()

    def observations(self) -> Arrays:
        return self._on_arrays(self.entries, self.state)

    def draw_noise(self, steps: int) -> np.ndarray:
        """Return [steps, B, noise_size]."""
        return self.noise.take(steps) if self.noise_size else np.empty((steps, self.num_envs, 0))

    def step(self, actions: EnvActions) -> Step:
        self.episodes, outcome = self._on_arrays(self.move, self.episodes, actions, self.draw_noise(1)[0])
        ended = outcome.terminated | outcome.truncated
        obs = final_obs = self.observations()
        if np.count_nonzero(ended):
            self.starts.reserve(1)
            self.episodes = self._on_arrays(self.restart, self.episodes, ended, self.starts.pool)
            obs = self.observations()
        return Step(obs, outcome.reward, outcome.terminated, outcome.truncated, ended, final_obs)

    def _on_arrays(self, function: Any, *arrays: Any) -> Any:
        if self.take_numpy:
            return function(*arrays)
        return map_leaves(torch.Tensor.numpy, function(*map_leaves(torch.as_tensor, arrays)))

    def state_dict(self) -> Arrays:
        noise = {"noise_rng": self.noise.save()} if self.noise_size else {}
        return {"state": self.state.copy(), "elapsed": self.elapsed.copy(), "rng": self.starts.save(), **noise}

    def load_state_dict(self, state: Arrays) -> None:
        self.reset(range(self.num_envs))
        self.state = state["state"].copy()
        self.elapsed = state["elapsed"].copy()
        self.starts.load(state["rng"])
        if self.noise_size:
            self.noise.load(state["noise_rng"])
