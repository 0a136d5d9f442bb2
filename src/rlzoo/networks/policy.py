"""The network that acts: all that an actor needs to be given."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.action_values import ActionValues, Duelling, Table
from rlzoo.networks.actions import Categorical, actions_for
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.cores import Core
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.images import layout_for
from rlzoo.networks.layers import Dense, cast, head_weight, tapped
from rlzoo.networks.own_encoder import BatchNorm, OwnEncoder
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.networks.towers import make_tower
from rlzoo.networks.value import ValueHead
from rlzoo.registry import register
from rlzoo.spaces import Spaces, choice_counts, matching, shape_of
from rlzoo.streams import Streams
from rlzoo.unroll import Obs


@register("network", "actor_critic")
class Policy(nn.Module):
    """An encoder, an optional recurrent core, and towers for the action distribution and the values.

    The critic may have an encoder and a core of its own, whose features follow the others. Any mask of the actions
    comes last.

    Args:
        streams: the rewards that it has a value for.
        action_values: whether it has Q(s, a) too.
        predictor_shape: that of the layer which `network.predictor_summary` shows it.
    """

    Config = NetworkConfig

    def __init__(
        self,
        config: NetworkConfig,
        obs_spaces: Spaces,
        action_space: Space,
        *,
        normalize: NormalizeObs | None = None,
        rescale_action: bool = False,
        streams: Streams | None = None,
        action_values: bool = False,
        predictor_shape: tuple[int, int] | None = None,
    ) -> None:
        super().__init__()
        self.obs_spaces, self.action_space, self.streams = obs_spaces, action_space, streams or Streams()
        self.actions, self.predictor_shape = actions_for(action_space, config, rescale=rescale_action), predictor_shape
        hidden = matching(obs_spaces, config.critic_keys)
        self.acting_spaces = {name: space for name, space in obs_spaces.items() if name not in hidden}
        if not self.acting_spaces:
            raise ConfigError("network.critic_keys takes every entry of the observation, and leaves none to act on.")
        self.mask_key = config.action_mask and _mask_key(config.action_mask, self.acting_spaces, action_space)
        self.mask_size = math.prod(shape_of(obs_spaces[self.mask_key])) if self.mask_key else 0
        normalized = matching(obs_spaces, normalize.keys) if normalize else []
        self.sees_images = any(layout_for(config, space) for space in self.acting_spaces.values())
        self.reads_raw_numbers = any(
            isinstance(space, Box) and space.dtype != np.uint8 and name not in normalized
            for name, space in obs_spaces.items()
        )
        self.encoder = self._acting_encoder(config, normalize)
        self.core = _core(config, self.encoder)
        self.size = (self.core or self.encoder).size

        self.critic = self.critic_core = None
        if entries := obs_spaces if config.separate else {name: obs_spaces[name] for name in hidden}:
            self.critic = self._critic_encoder(config, entries, normalize)
            self.critic_core = _core(config, self.critic) if config.separate else None
        self.critic_start = self.size if config.separate else 0  # where the features that the value reads begin
        critic_size = self.size - self.critic_start + ((self.critic_core or self.critic).size if self.critic else 0)
        self.critic_end = self.critic_start + critic_size
        self.state_size = sum(core.state_size for core in (self.core, self.critic_core) if core)

        self.policy_tower, self.value_tower = make_tower(config, self.size), make_tower(config, critic_size)
        weight = head_weight(self.actions.inputs, self.policy_tower.size, config.init, config.policy_gain)
        self.policy_head, self.value_head = Dense(weight), None
        self.policy_head.bias.data.copy_(self.actions.starting_inputs())
        self.action_values: ActionValues | None = None
        if action_values and Table.suits(action_space):
            self.action_values = Table(config, self.value_tower.size, self.actions.inputs, len(self.streams))
        else:
            weight = head_weight(len(self.streams), self.value_tower.size, config.init, config.value_gain)
            self.value_head = ValueHead(weight)
            self.action_values = (
                Duelling(config, critic_size, self.actions, len(self.streams)) if action_values else None
            )
        self.dtype = torch.float32  # of the heads, and so of losses and returns
        self.trunk_dtype = torch.float32  # what the layers below the heads compute in
        self.train()

    def make_encoder(self, config: NetworkConfig, normalize: NormalizeObs | None) -> nn.Module:
        """Return any module from a batch of `self.acting_spaces` to [N, F]. `OwnEncoder` says how it is called."""
        return Encoder(config, self.acting_spaces, normalize, self.predictor_shape)

    def _acting_encoder(self, config: NetworkConfig, normalize: NormalizeObs | None) -> Any:
        if config.raw_encoder and type(self) is Policy:
            raise ConfigError("network.raw_encoder is for a network with a `make_encoder` of its own.")
        normalize = normalize and normalize.within(self.acting_spaces, self.obs_spaces)
        module = self.make_encoder(config, normalize)
        if isinstance(module, Encoder) or config.raw_encoder:
            return module
        return OwnEncoder(module, config, self.acting_spaces, normalize)

    def _critic_encoder(self, config: NetworkConfig, entries: Spaces, normalize: NormalizeObs | None) -> Any:
        if not config.separate or config.raw_encoder:
            return Encoder(
                config, entries, normalize and normalize.within(entries, self.obs_spaces), self.predictor_shape
            )
        acting_spaces = self.acting_spaces
        self.acting_spaces = entries  # which is where `make_encoder` looks
        encoder = self._acting_encoder(config, normalize)
        self.acting_spaces = acting_spaces
        return encoder

    def train(self, mode: bool = True) -> Self:
        """A batch norm is one more normaliser: every pass uses its running statistics, and only `fit` moves them."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, BatchNorm):
                module.eval()
        return self

    def value_parameters(self) -> list[Tensor]:
        """Return the weights that the value depends on."""
        shared = [] if self.critic_start else [self.encoder, self.core]
        return _parameters_of([*shared, self.critic, self.critic_core, self.value_tower, self.value_head])

    def action_parameters(self) -> list[Tensor]:
        """Return the weights that actions depend on, which are all but those of the critic alone."""
        critics = set(_parameters_of([self.critic, self.critic_core, self.value_tower, self.value_head]))
        return [weight for weight in self.parameters() if weight not in critics]

    def forward(self, obs: Obs, state: Tensor, resets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distributions and [T, B, S] values of [T, B] observations, given an `Unroll`'s other fields."""
        shape, features = next(iter(obs.values())).shape[:2], self.features(obs, state, resets)
        return torch.unflatten(self.distribution(features), 0, shape), torch.unflatten(self.value(features), 0, shape)

    def features(self, obs: Obs, state: Tensor, resets: Tensor) -> Tensor:
        """Return [T * B, size]. On three axes a dense layer returns a view, which is slow to change in place."""
        shape, flat = next(iter(obs.values())).shape[:2], {name: entry.flatten(0, 1) for name, entry in obs.items()}

        def through(encoder: Encoder, core: Core | None, state: Tensor) -> Tensor:
            x = encoder(flat, self.trunk_dtype)
            return core(x.unflatten(0, shape), state, resets).flatten(0, 1) if core else x

        if not self.critic:
            return self._with_mask(through(self.encoder, self.core, state), flat)
        own, critics = self._split(state)
        both = [through(self.encoder, self.core, own), through(self.critic, self.critic_core, critics)]
        return self._with_mask(torch.cat(both, 1), flat)

    def step(self, obs: Obs, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of [B] observations, for `distribution` and `value`, and the next recurrent state.

        If no value is wanted, the entries that only the critic sees can be left out.
        """
        if not self.critic:
            features, state = self._step(self.encoder, self.core, obs, state)
            return self._with_mask(features, obs), state
        own, critics = self._split(state)
        features, own = self._step(self.encoder, self.core, obs, own)
        if len(obs) == len(self.obs_spaces):
            more, critics = self._step(self.critic, self.critic_core, obs, critics)
            features = torch.cat([features, more], 1)
        return self._with_mask(features, obs), torch.cat([own, critics], 1)

    def _step(self, encoder: Encoder, core: Core | None, obs: Obs, state: Tensor) -> tuple[Tensor, Tensor]:
        features = encoder.forward(obs, self.trunk_dtype)
        return core.step(features, state) if core else (features, state)

    def _with_mask(self, features: Tensor, obs: Obs) -> Tensor:
        return (
            torch.cat([features, (obs[self.mask_key] != 0).flatten(1).to(features.dtype)], 1)
            if self.mask_key
            else features
        )

    def _split(self, state: Tensor) -> tuple[Tensor, ...]:
        return state.tensor_split([self.core.state_size if self.core else 0], 1)

    def distribution(self, features: Tensor) -> Tensor:
        own = features[..., : self.size] if self.critic or self.mask_key else features
        logits = self.policy_head.forward(cast(self.policy_tower.forward(own), self.dtype))
        if self.mask_key:
            assert isinstance(self.actions, Categorical)
            return self.actions.masked(logits, features[..., -self.mask_size :])
        return self.actions.forward(logits)

    def value(self, features: Tensor) -> Tensor:
        """Return [..., S]."""
        if self.value_head is None:
            return (self.distribution(features).detach().exp().mT * self.table(features)).sum(-2)
        return self.value_head.forward(self._value_features(features))

    def table(self, features: Tensor) -> Tensor:
        """Return every action's values, [..., actions, S], where those are what the critic predicts."""
        assert isinstance(self.action_values, Table)
        return self.action_values.forward(self._value_features(features))

    def advantage(self, features: Tensor, action: Tensor) -> Tensor:
        """Return the duelling network's [N, M, S] for [N] features and [N, M, D] actions."""
        assert isinstance(self.action_values, Duelling)
        return self.action_values.forward(features[:, self.critic_start : self.critic_end], action, self.dtype)

    def _value_features(self, features: Tensor) -> Tensor:
        features = (
            features[..., self.critic_start : self.critic_end] if self.critic_start or self.mask_key else features
        )
        return cast(self.value_tower.forward(features), self.dtype)

    @torch.no_grad()
    def next_values(self, value: Tensor, final_obs: Obs, final_state: Tensor, truncated: Tensor) -> Tensor:
        """Return the values of the states that an unroll's steps reached, from those of its T + 1 observations."""
        if not len(final_state):
            return value[1:].detach()
        return self.streams.next_values(value, self.value(self.step(final_obs, final_state)[0]), truncated)

    def score_slopes(self, obs: Obs, value_deviation: float) -> dict[Dense, tuple[Tensor, Tensor]]:
        """Return each layer's inputs for [B] observations, and the gradients at its outputs of a log likelihood.

        That is of an action drawn from the policy and a target drawn about the value, which gives Fisher information.
        """
        with tapped(self) as seen, torch.enable_grad():
            features = self.step(obs, self.initial_state(len(next(iter(obs.values())))))[0]
            distribution = self.distribution(features)
            value = self.value(features) / self.value_head.deviation if self.value_head else self.table(features)
            action = self.actions.sample(distribution.detach(), self.actions.draw_noise(len(value)).to(value))
            pull = torch.randn(value.shape).to(value) / value_deviation
            score = self.actions.log_prob(distribution, action).sum() + (pull * value).sum()
            slopes = torch.autograd.grad(score, [output for _, output in seen.values()])
        return {layer: (x.detach(), slope) for (layer, (x, _)), slope in zip(seen.items(), slopes, strict=True)}

    def fit(self, obs: Obs) -> None:
        """Update the normalisers from [T, B, ...] observations."""
        self.encoder.fit(obs)
        if self.critic:
            self.critic.fit(obs)

    @property
    def device(self) -> torch.device:
        return self.policy_head.weight.device

    def initial_state(self, count: int) -> Tensor:
        return torch.zeros(count, self.state_size, dtype=self.dtype, device=self.device)

    def set_precision(self, dtype: torch.dtype) -> "Policy":
        """Compute in `dtype`. With bf16 the weights and the heads stay in fp32."""
        self.trunk_dtype = dtype
        if dtype == torch.float64:
            self.dtype = dtype
            self.double()
        return self

    def for_acting(self, device: torch.device | None = None, trunk_dtype: torch.dtype | None = None) -> "Policy":
        """Return a copy that cannot learn, with its weights already in the precision that they are used in."""
        acting = copy.deepcopy(self).requires_grad_(False).to(device or self.device).eval()
        acting.trunk_dtype = trunk_dtype = trunk_dtype or self.trunk_dtype
        trunks = acting.encoder, acting.core, acting.critic, acting.critic_core
        below_heads = [*trunks, acting.policy_tower, acting.value_tower]
        for weight in _parameters_of([module for module in below_heads if not isinstance(module, OwnEncoder)]):
            weight.data = weight.data.to(trunk_dtype)
        return acting

    def tensors(self) -> Iterator[Tensor]:
        """Yield all that is published to actors: the weights, and the normalisers' statistics."""
        yield from self.parameters()
        yield from self.buffers()


def _mask_key(path: str, entries: Spaces, actions: Space) -> str:
    name = matching(entries, [path])[0]
    counts = choice_counts(actions)
    if counts is None:
        raise ConfigError(f"network.action_mask needs discrete actions, not {actions}.")
    if not shape_of(entries[name]) or math.prod(shape_of(entries[name])) != counts.sum():
        raise ConfigError(
            f"A mask of {actions} needs {counts.sum()} elements, one for each choice, but '{name}' is {entries[name]}. "
            "To ignore it, set network.action_mask=null."
        )
    return name


def _parameters_of(modules: list[Any]) -> list[Tensor]:
    return [weight for module in modules if module is not None for weight in module.parameters()]


def _core(config: NetworkConfig, encoder: Encoder) -> Core | None:
    return None if config.core == "none" else Core(config.core, encoder.size, config.core_size)
