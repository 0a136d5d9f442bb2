"""A trained policy to act with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rlzoo import machine
from rlzoo.errors import ConfigError
from rlzoo.networks.policy import Policy
from rlzoo.seeds import Stream, derive, open_uniforms
from rlzoo.spaces import Spaces, flat_obs, shape_of
from rlzoo.unroll import Obs


class Agent:
    """Acts on batches of NumPy observations, as they are after the run's wrappers. Its normalisers stay frozen.

    A recurrent agent remembers each row from one `act` to the next: call `reset` where episodes end.
    """

    def __init__(self, policy: Policy, *, reward_scale: float = 1.0, seed: int = 0) -> None:
        self.policy, self.reward_scale = policy, reward_scale
        self.rng = np.random.default_rng(derive(seed, Stream.TEST_ACTIONS))
        self._state: torch.Tensor | None = None

    @torch.inference_mode()
    def act(self, obs: Any, *, greedy: bool = False) -> np.ndarray:
        """Return an action of the environment's space for each row: sampled, or the likeliest."""
        features, self._state = self._step(obs, self.policy.acting_spaces)
        actions, distribution = self.policy.actions, self.policy.distribution(features)
        shape = (len(features), *actions.noise_shape)
        noise = torch.zeros(shape) if greedy else actions.noise(torch.from_numpy(open_uniforms(self.rng, *shape)))
        return actions.to_env(actions.sample(distribution, noise.to(distribution)).cpu().numpy())

    @torch.inference_mode()
    def value(self, obs: Any) -> np.ndarray:
        """Return each row's expected discounted extrinsic reward, with scaling undone. It moves no memory on."""
        return self.policy.value(self._step(obs, self.policy.obs_spaces)[0])[:, 0].cpu().numpy() * self.reward_scale

    def reset(self, ended: Sequence[bool] | np.ndarray | None = None) -> None:
        """Forget the rows where `ended` is true, or all of them."""
        if ended is None or self._state is None or not self.policy.state_size:
            self._state = None
        else:
            mask = torch.as_tensor(ended, dtype=torch.bool, device=self._state.device)
            self._state = self._state.masked_fill(mask[:, None], 0)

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
            batch[name] = torch.from_numpy(np.array(array, space.dtype, order="C")).to(self.policy.device)
        return batch
