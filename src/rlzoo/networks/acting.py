"""All that actors, a loaded agent and an export know of a policy."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.actions import actions_for
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.images import layout_for
from rlzoo.networks.layers import cast
from rlzoo.networks.masks import find_mask
from rlzoo.networks.own_encoder import BatchNorm, OwnEncoder, space_of_inputs
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.networks.streams import Streams
from rlzoo.spaces import Spaces, matching
from rlzoo.unroll import Obs

# What a policy notes of a step, each [B, ...]. "behaviour" is the distribution that the action came from. "value" and
# "features" are for `Acting.values` to read. Entries under other names reach the learner in `Unroll.extras`.
Record = dict[str, Tensor]


class Decision(NamedTuple):
    """What a policy makes of B observations."""

    action: Tensor  # [B, D] with an index for each discrete component, or a number for each continuous one
    record: Record
    state: Tensor  # [B, R] the recurrent state for the next step


class Acting(nn.Module, ABC):
    """A network that chooses actions: an encoder, and whatever a subclass puts after it.

    Its weights and buffers are published to the actors, so exploration, such as an epsilon, belongs in a buffer.

    Args:
        normalize: how to standardise observations, if at all.
        rescale_action: whether continuous actions from -1 to 1 are mapped onto their bounds.
        streams: the rewards that it is to have values for.
        predictor_shape: the shape of the layer that `network.predictor_summary` shows it.
        encoder: a function from the space of the observations to a module, in place of `make_encoder`.
    """

    Config: type = NetworkConfig
    honours_masks = False  # whether `act` keeps to the entry `mask_key`
    estimates_values = False  # whether `values` gives one for each reward stream
    zero_noise_is_greedy = False  # which saves an export a second pass

    def __init__(
        self,
        config: NetworkConfig,
        obs_spaces: Spaces,
        action_space: Space,
        *,
        normalize: NormalizeObs | None = None,
        rescale_action: bool = False,
        streams: Streams | None = None,
        predictor_shape: tuple[int, int] | None = None,
        encoder: Callable[[Space], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self.obs_spaces = obs_spaces
        self.action_space = action_space
        self.predictor_shape = predictor_shape
        self._encoder_factory = encoder
        if encoder and type(self).make_encoder is not Acting.make_encoder:
            raise ConfigError(f"{type(self).__name__} makes its own encoder, so encoder= would not be used.")
        self.dtype = torch.float32  # of the last layers, and so of losses and returns
        self.trunk_dtype = torch.float32  # what the layers below them compute in
        self.state_size = 0

        hidden = matching(obs_spaces, config.critic_keys)
        self.acting_spaces = {name: space for name, space in obs_spaces.items() if name not in hidden}
        if not self.acting_spaces:
            raise ConfigError("network.critic_keys takes every entry of the observation, and leaves none to act on.")
        self.sees_images = any(layout_for(config, space) for space in self.acting_spaces.values())
        self.reads_raw_numbers = _reads_raw_numbers(obs_spaces, normalize)

        self.actions = actions_for(action_space, config, rescale=rescale_action)
        self.noise_shape = self.actions.noise_shape  # of the random numbers that one action takes
        self.mask_key = config.action_mask and find_mask(config.action_mask, self.acting_spaces, action_space)
        self.streams = (streams or Streams()) if self.estimates_values else Streams([])
        self._refuse_what_it_would_ignore(streams)

        self.encoder = self.build_encoder(config, self.acting_spaces, normalize)

    def _refuse_what_it_would_ignore(self, streams: Streams | None) -> None:
        name = type(self).__name__
        if self.mask_key and not self.honours_masks:
            raise ConfigError(f"{name} cannot mask its actions. To ignore the mask, set network.action_mask=null.")
        if streams and len(streams) > 1 and not self.estimates_values:
            raise ConfigError(f"{name} has no value for a bonus. Add it to the reward with intrinsic.own_value=false.")

    @abstractmethod
    def act(self, obs: Obs, state: Tensor, noise: Tensor, greedy: bool = False) -> Decision:
        """Choose an action for each of B observations.

        Args:
            obs: [B, ...] unnormalised entries.
            state: [B, R] from `initial_state`, or from the decision before.
            noise: [B, *noise_shape] from `noise`. It must be the only source of chance.
            greedy: whether to take the best action, without exploring.
        """

    def noise(self, uniform: Tensor) -> Tensor:
        """Turn numbers in (0, 1) into what `act` takes. It is done for a whole unroll at once."""
        return uniform

    def initial_state(self, count: int) -> Tensor:
        return torch.zeros(count, self.state_size, dtype=self.dtype, device=self.device)

    def values(self, record: Record) -> Tensor:
        """Return [..., S] values for records with any leading axes, if it `estimates_values`. They ignore noise."""
        return record["value"]

    def act_randomly(self, obs: Obs, state: Tensor, noise: Tensor) -> Decision:
        """Decide as in a warm-up, evenly among the allowed actions. `noise` is from `actions.noise`."""
        decision = self.act(obs, state, noise.new_zeros(len(noise), *self.noise_shape), greedy=True)
        mask = obs[self.mask_key].flatten(1) if self.mask_key else None
        return decision._replace(action=self.actions.sample_uniformly(noise, mask))

    def encode(self, obs: Obs) -> Tensor:
        """Return [B, encoder.size] features, in the precision of the last layers."""
        return cast(self.encoder(obs, self.trunk_dtype), self.dtype)

    def fit(self, obs: Obs) -> None:
        """Update the normalisers from [T, B, ...] observations."""
        self.encoder.fit(obs)

    def make_encoder(self, config: NetworkConfig, normalize: NormalizeObs | None) -> nn.Module:
        """Return any module from a batch of `self.acting_spaces` to [N, F]. `OwnEncoder` says how it is called."""
        if self._encoder_factory:
            return self._encoder_factory(space_of_inputs(config, self.acting_spaces))
        return Encoder(config, self.acting_spaces, normalize, self.predictor_shape)

    def build_encoder(self, config: NetworkConfig, entries: Spaces, normalize: NormalizeObs | None) -> Any:
        """Return a new encoder of these entries from `make_encoder`, with the interface of `Encoder`."""
        if config.raw_encoder and type(self).__module__.startswith("rlzoo."):
            raise ConfigError("network.raw_encoder is for a network with a `make_encoder` of its own.")
        normalize = normalize and normalize.within(entries, self.obs_spaces)
        acting_spaces = self.acting_spaces
        self.acting_spaces = entries  # which is where `make_encoder` looks
        module = self.make_encoder(config, normalize)
        self.acting_spaces = acting_spaces
        if isinstance(module, Encoder) or config.raw_encoder:
            return module
        return OwnEncoder(module, config, entries, normalize)

    def train(self, mode: bool = True) -> Self:
        """A batch norm is one more normaliser: every pass uses its running statistics, and only `fit` moves them."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, BatchNorm):
                module.eval()
        return self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def set_precision(self, dtype: torch.dtype) -> Self:
        """Compute in `dtype`. With bf16 the weights and the last layers stay in fp32."""
        self.trunk_dtype = dtype
        if dtype == torch.float64:
            self.dtype = dtype
            self.double()
        return self

    def trunks(self) -> list[nn.Module | None]:
        """Return the modules that compute in `trunk_dtype`."""
        return [self.encoder]

    def for_acting(self, device: torch.device | None = None, trunk_dtype: torch.dtype | None = None) -> Self:
        """Return a copy that cannot learn, in eval mode, with its weights in the precision that they are used in."""
        acting = copy.deepcopy(self).requires_grad_(False).to(device or self.device).eval()
        acting.trunk_dtype = trunk_dtype or self.trunk_dtype
        for weight in parameters_of(trunk for trunk in acting.trunks() if not isinstance(trunk, OwnEncoder)):
            weight.data = weight.data.to(acting.trunk_dtype)
        return acting

    def tensors(self) -> Iterator[Tensor]:
        """Yield all that is published to actors: the weights, and the normalisers' statistics."""
        yield from self.parameters()
        yield from self.buffers()


def parameters_of(modules: Iterable[nn.Module | None]) -> list[Tensor]:
    return [weight for module in modules if module is not None for weight in module.parameters()]


def _reads_raw_numbers(entries: Spaces, normalize: NormalizeObs | None) -> bool:
    normalized = matching(entries, normalize.keys) if normalize else []
    numbers = [name for name, space in entries.items() if isinstance(space, Box) and space.dtype != np.uint8]
    return any(name not in normalized for name in numbers)
