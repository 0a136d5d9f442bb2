"""Wrappers that choose and rearrange the entries of an observation."""

import numpy as np
from gymnasium.spaces import Box

from rlzoo.environment import Envs
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.schema import settings
from rlzoo.spaces import BARE, Arrays, bounds, exact_float, image_layout, matching, require_supported


@settings
class EntriesConfig:
    keys: list[str] | None = None  # the paths of the entries to change; null for all that the wrapper applies to


@settings
class SelectConfig:
    keys: list[str]  # the paths of the entries to keep

    def __post_init__(self) -> None:
        if not self.keys:
            raise ValueError("keys must name at least one entry")


@register("preprocess", "select")
class Select(Wrapper):
    Config = SelectConfig
    config: SelectConfig

    def __init__(self, config: SelectConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        kept = [*matching(inner.obs_spaces, config.keys), self.mask_entry]
        self.obs_spaces = {name: space for name, space in inner.obs_spaces.items() if name in kept}

    def observe(self, obs: Arrays) -> Arrays:
        return {name: obs[name] for name in self.obs_spaces}


@settings
class FlattenConfig:
    path: str | None = None  # the path whose entries are joined into one of that name; null for the whole observation


@register("preprocess", "flatten")
class Flatten(Wrapper):
    Config = FlattenConfig
    config: FlattenConfig

    def __init__(self, config: FlattenConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        self.name = (config.path or BARE).strip("/")
        self.parts = sorted(self.entries_at([config.path] if config.path else None))
        if not self.parts:
            raise ConfigError("preprocess.flatten found no entry to join.")
        for name in self.parts:
            require_supported(name, self.obs_spaces[name])
        self.dtype = exact_float(self.obs_spaces[name] for name in self.parts)
        lows, highs = zip(*(bounds(self.obs_spaces.pop(name)) for name in self.parts), strict=True)
        low = np.concatenate(lows, axis=None, dtype=self.dtype)
        high = np.concatenate(highs, axis=None, dtype=self.dtype)
        self.obs_spaces[self.name] = Box(low, high, dtype=self.dtype)

    def observe(self, obs: Arrays) -> Arrays:
        joined = np.concatenate([obs[name].reshape(self.num_envs, -1) for name in self.parts], 1, dtype=self.dtype)
        return {name: joined if name == self.name else obs[name] for name in self.obs_spaces}


@register("preprocess", "transpose_image")
class TransposeImage(Wrapper):
    Config = EntriesConfig
    config: EntriesConfig

    def __init__(self, config: EntriesConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        chosen = self.entries_at(config.keys)
        self.images = [name for name in chosen if image_layout(self.obs_spaces[name]) == "HWC"]
        if not self.images:
            raise ConfigError("preprocess.transpose_image found no image with its channels last.")
        for name in self.images:
            low, high = (side.transpose(2, 0, 1) for side in bounds(self.obs_spaces[name]))
            self.obs_spaces[name] = Box(low, high, dtype=low.dtype.type)

    def observe(self, obs: Arrays) -> Arrays:
        return obs | {name: obs[name].transpose(0, 3, 1, 2) for name in self.images}
