"""The actor-critic."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn

from rlzoo.networks.acting import Acting, Decision, Record, parameters_of
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.cores import Core
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.layers import Dense, cast, head_weight
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.networks.streams import at_their_steps
from rlzoo.networks.towers import make_tower
from rlzoo.networks.value import CriticHead, ValueHead
from rlzoo.registry import register
from rlzoo.spaces import Spaces, shape_of
from rlzoo.unroll import Obs, Unroll

FINAL_VALUE = "final_value"  # among an unroll's extras


@register("network", "actor_critic")
class Policy(Acting):
    """An encoder, an optional recurrent core, and towers for the action distribution and the values.

    A step's features are one row: the actor's, then those of any encoder and core that the critic has to itself, then
    any mask of the actions.

    Args:
        make_value_head: takes the config, the number of inputs and the number of reward streams.
        normalize, options: as for `Acting`.
    """

    honours_masks = True
    estimates_values = True
    zero_noise_is_greedy = True

    def __init__(
        self,
        config: NetworkConfig,
        obs_spaces: Spaces,
        action_space: Space,
        *,
        normalize: NormalizeObs | None = None,
        make_value_head: Callable[[NetworkConfig, int, int], CriticHead] = ValueHead,
        **options: Any,
    ) -> None:
        super().__init__(config, obs_spaces, action_space, normalize=normalize, **options)
        self.core = _core(config, self.encoder)
        self.size: int = (self.core or self.encoder).size  # of the actor's features
        self.critic = self._critic_encoder(config, normalize)
        self.critic_core = _core(config, self.critic) if config.separate else None
        self.state_size = sum(core.state_size for core in (self.core, self.critic_core) if core)
        self.mask_size = math.prod(shape_of(obs_spaces[self.mask_key])) if self.mask_key else 0

        own_size = (self.critic_core or self.critic).size if self.critic else 0
        self._critic_features = slice(self.size if config.separate else 0, self.size + own_size)
        self.critic_size = self._critic_features.stop - self._critic_features.start
        self._has_more_features = bool(self.critic or self.mask_key)  # otherwise the cost of slicing is saved

        self.policy_tower = make_tower(config, self.size)
        self.value_tower = make_tower(config, self.critic_size)
        weight = head_weight(self.actions.inputs, self.policy_tower.size, config.init, config.policy_gain)
        self.policy_head = Dense(weight)
        self.policy_head.bias.data.copy_(self.actions.starting_inputs())
        self.value_head = make_value_head(config, self.value_tower.size, len(self.streams))
        self.train()

    def _critic_encoder(self, config: NetworkConfig, normalize: NormalizeObs | None) -> Any:
        """Return a second encoder of the whole observation, one of the entries that the actor lacks, or None."""
        if config.separate and not config.raw_encoder:
            return self.build_encoder(config, self.obs_spaces, normalize)
        entries = {name: x for name, x in self.obs_spaces.items() if config.separate or name not in self.acting_spaces}
        if not entries:
            return None
        return Encoder(config, entries, normalize and normalize.within(entries, self.obs_spaces), self.predictor_shape)

    def act(self, obs: Obs, state: Tensor, noise: Tensor, greedy: bool = False) -> Decision:
        features, state = self.step(obs, state)
        distribution = self.distribution(features)
        action = self.actions.sample(distribution, torch.zeros_like(noise) if greedy else noise)
        # No action depends on the value, so that is left for `values`, which takes a whole unroll as one batch.
        return Decision(action, {"features": features, "behaviour": distribution}, state)

    def noise(self, uniform: Tensor) -> Tensor:
        return self.actions.noise(uniform)

    def values(self, record: Record) -> Tensor:
        return self.value(record["features"])

    def forward(self, obs: Obs, state: Tensor, resets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distributions and [T, B, S] values of [T, B] observations, given an `Unroll`'s other fields."""
        shape = next(iter(obs.values())).shape[:2]
        features = self.features(obs, state, resets)
        return torch.unflatten(self.distribution(features), 0, shape), torch.unflatten(self.value(features), 0, shape)

    def features(self, obs: Obs, state: Tensor, resets: Tensor) -> Tensor:
        """Return [T * B, ...]. On three axes a dense layer returns a view, which is slow to change in place."""
        shape = next(iter(obs.values())).shape[:2]
        rows = {name: entry.flatten(0, 1) for name, entry in obs.items()}

        def through(encoder: Encoder, core: Core | None, state: Tensor) -> Tensor:
            x = encoder(rows, self.trunk_dtype)
            return core(x.unflatten(0, shape), state, resets).flatten(0, 1) if core else x

        if not self.critic:
            return self._with_mask(through(self.encoder, self.core, state), rows)
        actor_state, critic_state = self._split(state)
        both = [through(self.encoder, self.core, actor_state), through(self.critic, self.critic_core, critic_state)]
        return self._with_mask(torch.cat(both, 1), rows)

    def step(self, obs: Obs, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of [B] observations, for `distribution` and `value`, and the next recurrent state.

        If no value is wanted, the entries that only the critic sees can be left out.
        """
        if not self.critic:
            features, state = self._step(self.encoder, self.core, obs, state)
            return self._with_mask(features, obs), state
        actor_state, critic_state = self._split(state)
        features, actor_state = self._step(self.encoder, self.core, obs, actor_state)
        if len(obs) == len(self.obs_spaces):
            critic_features, critic_state = self._step(self.critic, self.critic_core, obs, critic_state)
            features = torch.cat([features, critic_features], 1)
        return self._with_mask(features, obs), torch.cat([actor_state, critic_state], 1)

    def _step(self, encoder: Encoder, core: Core | None, obs: Obs, state: Tensor) -> tuple[Tensor, Tensor]:
        features = encoder.forward(obs, self.trunk_dtype)
        return core.step(features, state) if core else (features, state)

    def _with_mask(self, features: Tensor, obs: Obs) -> Tensor:
        if not self.mask_key:
            return features
        return torch.cat([features, (obs[self.mask_key] != 0).flatten(1).to(features.dtype)], 1)

    def _split(self, state: Tensor) -> tuple[Tensor, ...]:
        return state.tensor_split([self.core.state_size if self.core else 0], 1)

    def actor_features(self, features: Tensor) -> Tensor:
        return features[..., : self.size] if self._has_more_features else features

    def critic_features(self, features: Tensor) -> Tensor:
        return features[..., self._critic_features] if self._has_more_features else features

    def distribution(self, features: Tensor) -> Tensor:
        """Return [..., *distribution_shape], in the form of `self.actions`."""
        hidden = self.policy_tower.forward(self.actor_features(features))
        outputs = self.policy_head.forward(cast(hidden, self.dtype))
        if not self.mask_key:
            return self.actions.forward(outputs)
        return self.actions.masked(outputs, features[..., -self.mask_size :])

    def value_inputs(self, features: Tensor) -> Tensor:
        """Return what `value_head` takes."""
        return cast(self.value_tower.forward(self.critic_features(features)), self.dtype)

    def value(self, features: Tensor) -> Tensor:
        """Return [..., S]."""
        return self.value_head.value(self.value_inputs(features), partial(self.distribution, features))

    @torch.no_grad()
    def next_values(self, value: Tensor, final_obs: Obs, final_state: Tensor, truncated: Tensor) -> Tensor:
        """Return the values of the states that an unroll's steps reached, from those of its T + 1 observations."""
        if not len(final_state):
            return value[1:].detach()
        final_features, _ = self.step(final_obs, final_state)
        return self.streams.next_values(value, self.value(final_features), truncated)

    @torch.no_grad()
    def with_final_values(self, batch: Unroll) -> Unroll:
        """Return the batch with values in place of its final observations, so that its shapes are always the same."""
        if len(batch.final_state):
            final_features, _ = self.step(batch.final_obs, batch.final_state)
            final_value = at_their_steps(self.value(final_features), batch.truncated)
        else:
            final_value = torch.zeros_like(batch.value)
        return replace(batch.without_finals(), extras=batch.extras | {FINAL_VALUE: final_value})

    @torch.no_grad()
    def reached_values(self, value: Tensor, batch: Unroll) -> Tensor:
        """As `next_values`, for a batch from `with_final_values`."""
        return self.streams.reached(value, batch.extras[FINAL_VALUE], batch.truncated)

    def fit(self, obs: Obs) -> None:
        super().fit(obs)
        if self.critic:
            self.critic.fit(obs)

    def trunks(self) -> list[nn.Module | None]:
        return [self.encoder, self.core, self.critic, self.critic_core, self.policy_tower, self.value_tower]

    def value_parameters(self) -> list[Tensor]:
        """Return the weights that the value depends on."""
        shared = [] if self._critic_features.start else parameters_of([self.encoder, self.core])
        return shared + self._critic_parameters()

    def action_parameters(self) -> list[Tensor]:
        """Return the weights that actions depend on."""
        of_the_critic = set(self._critic_parameters())
        return [weight for weight in self.parameters() if weight not in of_the_critic]

    def _critic_parameters(self) -> list[Tensor]:
        return parameters_of([self.critic, self.critic_core, self.value_tower, self.value_head])


def _core(config: NetworkConfig, encoder: Encoder) -> Core | None:
    return None if config.core == "none" else Core(config.core, encoder.size, config.core_size)
