"""A trained policy to act with."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting, Decision
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import Stream, derive, open_uniforms
from rlzoo.spaces import Spaces, flat_obs, has_entries, require_valid, shape_of


class Agent:
    """Acts on batches of NumPy observations, as they are after the run's wrappers. Its normalisers stay frozen.

    A recurrent agent remembers each row from one `act` to the next: call `reset` where episodes end.
    """

    def __init__(self, policy: Acting, *, reward_scale: float = 1.0, seed: int = 0) -> None:
        self.policy = policy
        self.reward_scale = reward_scale
        self.rng = np.random.default_rng(derive(seed, Stream.TEST_ACTIONS))
        self._state: Tensor | None = None
        self._critic_remembers = policy.config.separate and policy.state_size > 0
        self._critic_is_behind = False

    @torch.inference_mode()
    def act(self, obs: Any, *, greedy: bool = False) -> np.ndarray:
        """Return an action of the environment's space for each row: sampled, or the likeliest."""
        entries = self.policy.acting_spaces
        if self._critic_remembers:  # it can follow along only if it is shown its own entries too
            if has_entries(obs, self.policy.obs_spaces):
                entries = self.policy.obs_spaces
            else:
                self._critic_is_behind = True
        decision = self._decide(obs, entries, greedy)
        self._state = decision.state
        return self.policy.actions.to_env(decision.action).cpu().numpy()

    @torch.inference_mode()
    def value(self, obs: Any) -> np.ndarray:
        """Return each row's expected discounted extrinsic reward, with scaling undone. It changes no memory."""
        if not self.policy.estimates_values:
            raise ConfigError(f"{type(self.policy).__name__} estimates no values.")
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
        record = self._decide(obs, self.policy.obs_spaces, greedy=True).record
        return self.policy.values(record)[:, 0].cpu().numpy() * self.reward_scale

    def reset(self, ended: Sequence[bool] | np.ndarray | None = None) -> None:
        """Forget the rows where `ended` is true, or all of them."""
        if ended is None or self._state is None or not self.policy.state_size:
            self._state = None
            self._critic_is_behind = False
        else:
            mask = torch.as_tensor(ended, dtype=torch.bool, device=self._state.device)
            self._state = self._state.masked_fill(mask[:, None], 0)

    def _decide(self, obs: Any, entries: Spaces, greedy: bool) -> Decision:
        policy = self.policy
        arrays = {name: _as_batch(name, entry, entries[name]) for name, entry in flat_obs(obs, entries).items()}
        require_valid(arrays, entries)
        state = self._state_for(len(next(iter(arrays.values()))))
        tensors = {name: torch.from_numpy(array).to(state.device) for name, array in arrays.items()}
        shape = (len(state), *policy.noise_shape)
        noise = torch.zeros(shape) if greedy else self._draw_noise(shape)
        with machine.whole_fp32():
            return policy.act(tensors, state, noise.to(state), greedy)

    def _draw_noise(self, shape: tuple[int, ...]) -> Tensor:
        return self.policy.noise(torch.from_numpy(open_uniforms(self.rng, *shape)))

    def _state_for(self, count: int) -> Tensor:
        if self._state is None or not self.policy.state_size:
            return self.policy.initial_state(count)
        if len(self._state) != count:
            raise ConfigError(f"The agent remembers {len(self._state)} rows but was given {count}. Call reset() first.")
        return self._state


def _as_batch(name: str, entry: Any, space: Space) -> np.ndarray:
    """Return a copy in the space's type, unless that would change the numbers."""
    given = np.asarray(entry)
    if not given.ndim or given.shape[1:] != shape_of(space):
        raise ConfigError(f"'{name}' must be a batch of shape {['B', *shape_of(space)]}, got {list(given.shape)}.")
    holds_whole_numbers = np.dtype(space.dtype).kind != "f"
    if holds_whole_numbers and given.dtype.kind == "f":
        raise ConfigError(f"'{name}' must be {space.dtype}, as the environment gives it, not {given.dtype}.")
    batch = np.array(given, space.dtype, order="C")
    if holds_whole_numbers and given.dtype != space.dtype and (batch != given).any():
        raise ConfigError(f"'{name}' holds numbers that do not fit {space.dtype}.")
    return batch
