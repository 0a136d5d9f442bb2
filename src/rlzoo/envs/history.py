"""Wrappers that show the policy something of the episode so far."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box

from rlzoo.environment import EnvActions, Envs, Step
from rlzoo.envs.reshape import EntriesConfig
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.schema import Count, Whole, settings
from rlzoo.spaces import Arrays, bounds, exact_float, image_layout, shape_of


class History(Wrapper):
    """A wrapper whose memory is all zeros at the start of an episode."""

    @abstractmethod
    def remember(self, obs: Arrays) -> tuple[Arrays, Arrays]:
        """Return the changed observations and the memory that follows them, without storing it."""

    def reset(self, seeds: Sequence[int]) -> Arrays:
        return self._advance(self.inner.reset(seeds), np.ones(self.num_envs, bool))

    def step(self, actions: EnvActions) -> Step:
        step = self.inner.step(actions)
        if step.final_obs and step.truncated.any():
            step.final_obs, _ = self.remember(step.final_obs)
        else:
            step.final_obs = None
        step.obs = self._advance(step.obs, step.terminated | step.truncated)
        return step

    def _advance(self, obs: Arrays, first: np.ndarray) -> Arrays:
        for rows in self.memory.values():
            rows[first] = 0
        changed, self.memory = self.remember(obs)
        return changed


@settings
class FrameStackConfig(EntriesConfig):
    frames: Count = 4  # how many observations a stack holds
    axis: Whole | None = None  # the axis to join frames along; null is a new first axis for images, else 0


@register("preprocess", "frame_stack")
class FrameStack(History):
    """The last few observations, newest last."""

    Config = FrameStackConfig
    config: FrameStackConfig

    def __init__(self, config: FrameStackConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        self.axes: dict[str, int | None] = {}  # None is a new first axis
        for name in self.entries_at(config.keys):
            space = self.obs_spaces[name]
            if isinstance(space, Box):
                self._add_stack(name, space)
        if not self.memory:
            raise ConfigError("preprocess.frame_stack found no Box entry to stack.")

    def _add_stack(self, name: str, space: Box) -> None:
        axis = self.config.axis
        if axis is not None and axis >= len(space.shape):
            raise ConfigError(f"preprocess.frame_stack.axis={axis}, but '{name}' is {space.shape}.")
        if axis is None and space.shape and not image_layout(space):
            axis = 0  # a new axis could make a stack of vectors look like an image
        self.axes[name] = axis
        self.memory[name] = np.zeros((self.num_envs, self.config.frames, *space.shape), space.dtype)

        limits = np.stack([space.low.clip(max=0), space.high.clip(min=0)])  # a stack starts as zeros
        low, high = _join(limits[:, None].repeat(self.config.frames, 1), axis)
        self.obs_spaces[name] = Box(low, high, dtype=low.dtype.type)

    def remember(self, obs: Arrays) -> tuple[Arrays, Arrays]:
        stacks = {name: np.concatenate([old[:, 1:], obs[name][:, None]], 1) for name, old in self.memory.items()}
        return obs | {name: _join(stack, self.axes[name]) for name, stack in stacks.items()}, stacks


def _join(stack: np.ndarray, axis: int | None) -> np.ndarray:
    return stack if axis is None else np.concatenate(stack.swapaxes(0, 1), axis + 1)


@register("preprocess", "add_timestep")
class AddTimestep(History):
    """Appends the number of steps taken in the episode to vector entries."""

    Config = EntriesConfig
    config: EntriesConfig

    def __init__(self, config: EntriesConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        chosen = {name: self.obs_spaces[name] for name in self.entries_at(config.keys)}
        self.vectors = [name for name, space in chosen.items() if isinstance(space, Box) and len(shape_of(space)) == 1]
        if not self.vectors:
            raise ConfigError("preprocess.add_timestep found no vector entry to append to.")
        for name in self.vectors:
            low, high = bounds(chosen[name])
            dtype = exact_float([chosen[name]])
            low = np.append(low, 0).astype(dtype)
            high = np.append(high, np.inf).astype(dtype)
            self.obs_spaces[name] = Box(low, high, dtype=dtype)
        self.memory["elapsed"] = np.zeros((self.num_envs, 1), np.int64)

    def remember(self, obs: Arrays) -> tuple[Arrays, Arrays]:
        elapsed = self.memory["elapsed"]
        timed = {
            name: np.concatenate([obs[name], elapsed], 1, dtype=self.obs_spaces[name].dtype) for name in self.vectors
        }
        return obs | timed, {"elapsed": elapsed + 1}
