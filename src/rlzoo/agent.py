"""A trained policy to act with."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rlzoo import machine
from rlzoo.errors import ConfigError
from rlzoo.networks.policy import Policy
from rlzoo.seeds import Stream, derive, open_uniforms
from rlzoo.spaces import Spaces, flat_obs, has_entries, require_valid, shape_of
from rlzoo.unroll import Obs


class Agent:
    """Acts on batches of NumPy observations, as they are after the run's wrappers. Its normalisers stay frozen.

    A recurrent agent remembers each row from one `act` to the next: call `reset` where episodes end.
    """

    def __init__(self, policy: Policy, *, reward_scale: float = 1.0, seed: int = 0) -> None:
        self.policy, self.reward_scale = policy, reward_scale
        self.rng = np.random.default_rng(derive(seed, Stream.TEST_ACTIONS))
        self._state: torch.Tensor | None = None
        self._critic_is_behind = False

    @torch.inference_mode()
    def act(self, obs: Any, *, greedy: bool = False) -> np.ndarray:
        """Return an action of the environment's space for each row: sampled, or the likeliest."""
        entries = self.policy.acting_spaces
        if self._critic_remembers():  # it can follow along only if it is shown its own entries too
            if has_entries(obs, self.policy.obs_spaces):
                entries = self.policy.obs_spaces
            else:
                self._critic_is_behind = True
        features, self._state = self._step(obs, entries)
        actions, distribution = self.policy.actions, self.policy.distribution(features)
        shape = (len(features), *actions.noise_shape)
        noise = torch.zeros(shape) if greedy else actions.noise(torch.from_numpy(open_uniforms(self.rng, *shape)))
        return actions.to_env(actions.sample(distribution, noise.to(distribution)).cpu().numpy())

    @torch.inference_mode()
    def value(self, obs: Any) -> np.ndarray:
        """Return each row's expected discounted extrinsic reward, with scaling undone. It moves no memory on."""
        if math.isnan(self.reward_scale):
            raise ConfigError(
                "This agent learnt from rewards that preprocess.shape_reward had shifted, "
                "so its value cannot be given in the environment's units."
            )
        if self._critic_is_behind:
            raise ConfigError(
                "The critic has a memory, and missed the steps on which `act` was not given network.critic_keys. "
                "Call reset(), and then give `act` the whole observation."
            )
        return self.policy.value(self._step(obs, self.policy.obs_spaces)[0])[:, 0].cpu().numpy() * self.reward_scale

    def reset(self, ended: Sequence[bool] | np.ndarray | None = None) -> None:
        """Forget the rows where `ended` is true, or all of them."""
        if ended is None or self._state is None or not self.policy.state_size:
            self._state = None
            self._critic_is_behind = False
        else:
            mask = torch.as_tensor(ended, dtype=torch.bool, device=self._state.device)
            self._state = self._state.masked_fill(mask[:, None], 0)

    def _critic_remembers(self) -> bool:
        return self.policy.critic_core is not None

    def _step(self, obs: Any, entries: Spaces) -> tuple[torch.Tensor, torch.Tensor]:
        batch = self._tensors(obs, entries)
        count = len(next(iter(batch.values())))
        if self._state is None or not self.policy.state_size:
            state = self.policy.initial_state(count)
        elif len(state := self._state) != count:
            raise ConfigError(f"The agent remembers {len(state)} rows but was given {count}. Call reset() first.")
        with machine.whole_fp32():
            return self.policy.step(batch, state)

    def _tensors(self, obs: Any, entries: Spaces) -> Obs:
        batch = {}
        for name, entry in flat_obs(obs, entries).items():
            array, space = np.asarray(entry), entries[name]
            if not array.ndim or array.shape[1:] != shape_of(space):
                raise ConfigError(
                    f"'{name}' must be a batch of shape {['B', *shape_of(space)]}, got {list(array.shape)}."
                )
            if array.dtype.kind == "f" and np.dtype(space.dtype).kind != "f":
                raise ConfigError(f"'{name}' must be {space.dtype}, as the environment gives it, not {array.dtype}.")
            batch[name] = np.array(array, space.dtype, order="C")
            if array.dtype != space.dtype and batch[name].dtype.kind != "f" and (batch[name] != array).any():
                raise ConfigError(f"'{name}' holds numbers that do not fit {space.dtype}.")
        require_valid(batch, entries)
        return {name: torch.from_numpy(array).to(self.policy.device) for name, array in batch.items()}
