"""The base of `preprocess` entries that change observations where they are made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import MultiBinary, Space

from rlzoo.environment import EnvActions, Envs, MakeEnvs, Step
from rlzoo.schema import NoSettings
from rlzoo.spaces import Arrays, bounds, count_choices, matching, named_leaves, shape_of
from rlzoo.spaces.masks import FREE_BIT, as_flags, has_element_per_bit, refuse_mask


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
        self.follows_plans = inner.follows_plans
        self.idles = inner.idles
        self.own_size = inner.own_size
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

    def step(self, actions: EnvActions) -> Step:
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
    """Makes one flat entry of a mask that the observation holds in the form that Gymnasium's `sample` takes."""

    def __init__(self, inner: Envs, entry: str) -> None:
        super().__init__(None, inner)
        self.entry = entry
        unused = matching(inner.obs_spaces, [entry])
        self.parts: list[tuple[Space, list[str]]] = []  # each discrete part of the action, and the entries that mask it
        for path, part in named_leaves(self.action_space):
            if count_choices(part):
                names = [name for name in unused if f"{name}/".startswith(f"{entry}{path}/")]
                self._require_fit(part, names)
                self.parts.append((part, names))
                unused = [name for name in unused if name not in names]
        if unused:
            refuse_mask(f"The mask '{unused[0]}' belongs to no discrete part of the actions {self.action_space}.")
        for name in matching(inner.obs_spaces, [entry]):
            del self.obs_spaces[name]
        self.obs_spaces[entry] = MultiBinary(count_choices(self.action_space))

    @staticmethod
    def is_needed(envs: Envs, entry: str) -> bool:
        if entry in envs.obs_spaces:
            return has_element_per_bit(math.prod(shape_of(envs.obs_spaces[entry])), envs.action_space)
        return any(name.startswith(f"{entry}/") for name in envs.obs_spaces)

    def _require_fit(self, part: Space, names: list[str]) -> None:
        masks = [self.obs_spaces[name] for name in names]
        size = sum(math.prod(shape_of(mask)) for mask in masks)
        # One that cannot leave a bit free was not meant as Gymnasium's, in which a 1 forces the bit to be set.
        is_per_bit = has_element_per_bit(size, part) and all((bounds(mask)[1] >= FREE_BIT).all() for mask in masks)
        if masks and size != count_choices(part) and not is_per_bit:
            refuse_mask(
                f"A mask of {part} needs {count_choices(part)} elements, one for each choice, "
                f"but {', '.join(names)} has {size}."
            )

    def observe(self, obs: Arrays) -> Arrays:
        allowed = np.concatenate([self._flags(obs, part, names) for part, names in self.parts], 1)
        return {name: allowed.view(np.int8) if name == self.entry else obs[name] for name in self.obs_spaces}

    def _flags(self, obs: Arrays, part: Space, names: list[str]) -> np.ndarray:
        if not names:
            return np.ones((self.num_envs, count_choices(part)), bool)
        return as_flags(np.concatenate([obs[name].reshape(self.num_envs, -1) for name in names], 1), part)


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
            if JoinMask.is_needed(envs, self.mask_entry):
                envs = JoinMask(envs, self.mask_entry)
        for wrapper, config in self.wrappers:
            envs = wrapper(config, envs)
        return envs
