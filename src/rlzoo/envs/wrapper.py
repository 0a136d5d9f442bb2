"""The base of `preprocess` entries that change observations where they are made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import MultiBinary

from rlzoo.environment import Envs, MakeEnvs, Step
from rlzoo.schema import NoSettings
from rlzoo.spaces import Arrays, matching, shape_of


class Wrapper(Envs):
    """Passes everything through. Override `observe`, and set `obs_spaces` if that changes them."""

    Config: type = NoSettings

    def __init__(self, config: Any, inner: Envs) -> None:
        self.config = config
        self.inner = inner
        self.num_envs = inner.num_envs
        self.obs_spaces = dict(inner.obs_spaces)
        self.action_space = inner.action_space
        self.steps_per_second = inner.steps_per_second
        self.mask_entry = inner.mask_entry
        self.memory: Arrays = {}  # state to save in checkpoints, with a row for each environment

    def observe(self, obs: Arrays) -> Arrays:
        """Return the changed batch, leaving `obs` as it is. Rows of final observations may hold anything."""
        return obs

    def entries_at(self, paths: list[str] | None) -> list[str]:
        """Return the entries at or under `paths`, or all for None, but never the mask of the actions."""
        return [name for name in matching(self.inner.obs_spaces, paths) if name != self.mask_entry]

    def offers_mask(self) -> bool:
        return super().offers_mask() or self.inner.offers_mask()

    def reset(self, seeds: Sequence[int]) -> Arrays:
        return self.observe(self.inner.reset(seeds))

    def step(self, actions: np.ndarray) -> Step:
        step = self.inner.step(actions)
        step.obs = self.observe(step.obs)
        step.final_obs = self.observe(step.final_obs) if step.final_obs and step.truncated.any() else None
        return step

    def follow(self, levels: np.ndarray) -> None:
        self.inner.follow(levels)

    def render(self) -> np.ndarray:
        return self.inner.render()

    def state_dict(self) -> Arrays | None:
        inner = self.inner.state_dict()
        if inner is None:
            return None
        return {f"inner/{key}": rows for key, rows in inner.items()} | self.memory

    def load_state_dict(self, state: Arrays) -> None:
        inner = {key.removeprefix("inner/"): rows for key, rows in state.items() if key not in self.memory}
        self.inner.load_state_dict(inner)
        self.memory = {key: state[key].copy() for key in self.memory}

    def close(self) -> None:
        self.inner.close()


class JoinMask(Wrapper):
    """Makes one entry of a mask that has a part for each component of the action, as Gymnasium's `sample` takes it."""

    def __init__(self, inner: Envs, entry: str) -> None:
        super().__init__(None, inner)
        self.entry = entry
        self.parts = matching(inner.obs_spaces, [entry])
        sizes = [math.prod(shape_of(self.obs_spaces.pop(name))) for name in self.parts]
        self.obs_spaces[entry] = MultiBinary(sum(sizes))

    def observe(self, obs: Arrays) -> Arrays:
        allowed = np.concatenate([obs[name].reshape(self.num_envs, -1) != 0 for name in self.parts], 1)
        return {name: allowed.view(np.int8) if name == self.entry else obs[name] for name in self.obs_spaces}


@dataclass
class Wrapped:
    """A factory of environments inside wrappers, innermost first."""

    source: MakeEnvs
    wrappers: Sequence[tuple[type[Wrapper], Any]]
    mask_entry: str | None = None  # as `network.action_mask`

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        envs = self.source(num_envs, threads=threads, render=render)
        if self.mask_entry:
            envs.use_mask(self.mask_entry)
            if any(name.startswith(f"{self.mask_entry}/") for name in envs.obs_spaces):
                envs = JoinMask(envs, self.mask_entry)
        for wrapper, config in self.wrappers:
            envs = wrapper(config, envs)
        return envs
