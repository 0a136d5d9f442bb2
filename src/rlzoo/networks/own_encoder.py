"""What lets any `nn.Module` serve as an encoder."""

import inspect
from typing import Self

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm as BatchNorm

from rlzoo.errors import ConfigError
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.moments import Standardizer
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.spaces import BARE, Spaces, bounds, image_layout, matching, require_supported, shape_of
from rlzoo.unroll import Obs

FIT_ROWS = 512  # of an unroll, at most, that pass through the module to update its batch norms


class Input(nn.Module):
    """One entry as a module expects it: floats, standardised or with pixels scaled; or int64 for categories."""

    def __init__(self, config: NetworkConfig, space: Space, normalize: NormalizeObs | None) -> None:
        super().__init__()
        self.is_category = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        is_pixels = space.dtype == np.uint8 and bool(image_layout(space))
        self.pixel_map = (config.pixel_scale, config.pixel_shift) if is_pixels else None
        self.standardizer = None
        if normalize and isinstance(space, spaces.Box):
            epsilon = normalize.pixel_epsilon if is_pixels else normalize.epsilon
            self.standardizer = Standardizer(shape_of(space), epsilon=epsilon, clip=normalize.clip)

    def forward(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        if self.standardizer:
            return self.standardizer(x).to(dtype)
        if self.pixel_map:
            scale, shift = self.pixel_map
            return x.to(dtype) * scale + shift
        return x.to(torch.int64 if self.is_category else dtype, copy=True)  # the module may change it in place


class OwnEncoder(nn.Module):
    """A module from a batch of observations to [N, F], with the interface of `Encoder`.

    The module is called with one tensor, or with a flat dictionary if the observation is nested. One whose `forward`
    takes a second argument is called like `Encoder`, with a dictionary and the precision to compute in. It gets the
    entries that are not standardised in their own types.
    """

    def __init__(
        self, module: nn.Module, config: NetworkConfig, entries: Spaces, normalize: NormalizeObs | None
    ) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise ConfigError(f"An encoder must be a torch.nn.Module, not {type(module).__name__}.")
        self.module = module
        self.takes_dtype = _takes_two_arguments(module)
        self.is_bare = _is_bare(config, entries)
        normalizes_itself = any(isinstance(part, Standardizer) for part in module.modules())
        normalized = matching(entries, normalize.keys) if normalize and not normalizes_itself else []
        for name, space in entries.items():
            require_supported(name, space)
        self.names = [name for name in entries if name in normalized or not self.takes_dtype]
        self.inputs = nn.ModuleList(
            Input(config, entries[name], normalize if name in normalized else None) for name in self.names
        )
        self.size = self._measure(entries)
        self._frozen = [part for part in module.modules() if _is_frozen(part)]

    def train(self, mode: bool = True) -> Self:
        """A pretrained part whose weights are all frozen stays as it is used at test time, without dropout."""
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self

    def forward(self, obs: Obs, dtype: torch.dtype) -> Tensor:
        # Its weights stay in fp32 under bf16, and autocast chooses the layers that can do with less.
        if dtype == torch.bfloat16:
            with torch.autocast(next(iter(obs.values())).device.type, dtype):
                return self._features(obs, torch.float32, dtype).to(dtype)
        return self._features(obs, dtype, dtype).to(dtype)

    def _features(self, obs: Obs, input_dtype: torch.dtype, dtype: torch.dtype) -> Tensor:
        prepared = {name: entry(obs[name], input_dtype) for name, entry in zip(self.names, self.inputs, strict=True)}
        if self.takes_dtype:
            return self.module(obs | prepared, dtype)
        return self.module(prepared[BARE] if self.is_bare else prepared)

    @torch.no_grad()
    def _measure(self, entries: Spaces) -> int:
        """Return F, from a pass that also gives lazy layers their shapes."""
        example = {}
        for name, space in entries.items():
            nearest_to_zero = np.clip(0, *bounds(space)).astype(space.dtype)
            example[name] = torch.from_numpy(np.stack([nearest_to_zero] * 2))
        self.module.eval()
        try:
            features = self._features(example, torch.float32, torch.float32)
        except (RuntimeError, TypeError, ValueError, KeyError) as error:
            shapes = ", ".join(f"'{name}' of shape {list(entry.shape)}" for name, entry in example.items())
            raise ConfigError(
                f"The encoder failed on a batch with {shapes}: {type(error).__name__}: {error}"
            ) from error
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != 2:
            found = list(features.shape) if isinstance(features, Tensor) else type(features).__name__
            raise ConfigError(f"An encoder must turn N observations into [N, F] features. For 2 it gave {found}.")
        return features.shape[1]

    @torch.no_grad()
    def fit(self, obs: Obs) -> None:
        """Update every normaliser from [T, B, ...] observations, the module's batch norms among them."""
        rows = {name: entry.flatten(0, 1) for name, entry in obs.items()}
        for name, entry in zip(self.names, self.inputs, strict=True):
            if isinstance(entry.standardizer, Standardizer):
                entry.standardizer.fit(rows[name])
        if callable(own_fit := getattr(self.module, "fit", None)):
            own_fit(obs)
        else:
            for part in self.module.modules():
                if isinstance(part, Encoder):
                    part.fit(obs)
        self._fit_batch_norms(rows)

    def _fit_batch_norms(self, rows: Obs) -> None:
        norms = [
            part for part in self.module.modules() if isinstance(part, BatchNorm) and part.running_mean is not None
        ]
        frozen = {inner for part in self._frozen for inner in part.modules()}
        norms = [norm for norm in norms if norm not in frozen]
        count = len(next(iter(rows.values())))
        if not norms or count < 2:
            return
        modes = {part: part.training for part in self.module.modules()}
        for part in modes:
            part.training = part in norms
        stride = (count // FIT_ROWS) | 1
        self.forward({name: entry[::stride] for name, entry in rows.items()}, norms[0].running_mean.dtype)  # type: ignore[union-attr]
        for part, mode in modes.items():
            part.training = mode


def space_of_inputs(config: NetworkConfig, entries: Spaces) -> Space:
    """Return the space of one of the observations that a module is called with."""
    return entries[BARE] if _is_bare(config, entries) else spaces.Dict(list(entries.items()))


def _is_bare(config: NetworkConfig, entries: Spaces) -> bool:
    return entries.keys() - {config.action_mask} == {BARE}


def _is_frozen(module: nn.Module) -> bool:
    learns = [weight.requires_grad for weight in module.parameters()]
    return bool(learns) and not any(learns)


def _takes_two_arguments(module: nn.Module) -> bool:
    parameters = inspect.signature(module.forward).parameters.values()
    required = [x for x in parameters if x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD]
    return len(required) == 2 or any(x.name == "dtype" for x in parameters)
