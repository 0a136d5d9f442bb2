"""A trained policy to act with."""

import math
import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.inference.origin import Origin
from rlzoo.networks.acting import Acting, Decision
from rlzoo.player import AGENT
from rlzoo.runs import checkpoints, saved_spaces
from rlzoo.runtime import machine
from rlzoo.runtime.seeds import Stream, derive, open_uniforms
from rlzoo.spaces import Arrays, Spaces, flat_obs, has_entries, map_leaves, require_valid, shape_of


class Agent:
    """Acts on one observation or a batch, as they are after the run's wrappers. Its normalisers stay frozen.

    A recurrent agent remembers each row from one `act` to the next: call `reset` where episodes end.
    """

    def __init__(
        self, policy: Acting, *, reward_scale: float = 1.0, seed: int = 0, origin: Origin | None = None
    ) -> None:
        self.policy = policy
        self.origin = origin
        self.reward_scale = reward_scale
        self.rng = np.random.default_rng(derive(seed, Stream.TEST_ACTIONS))
        self._state: Tensor | None = None
        self._critic_remembers = policy.config.separate and policy.state_size > 0
        self._critic_is_behind = False

    @torch.inference_mode()
    def act(self, obs: Any, *, greedy: bool = False) -> Any:
        """Return an action of the environment's space, or one for each row of a batch: sampled, or the likeliest."""
        entries = self.policy.acting_spaces
        if self._critic_remembers:  # it can follow along only if it is shown its own entries too
            if has_entries(obs, self.policy.obs_spaces):
                entries = self.policy.obs_spaces
            else:
                self._critic_is_behind = True
        batch, rows = _as_batch(obs, entries)
        decision = self._decide(batch, greedy)
        self._state = decision.state
        return map_leaves(lambda part: part.cpu().numpy()[rows], self.policy.actions.to_env(decision.action))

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
        batch, rows = _as_batch(obs, self.policy.obs_spaces)
        record = self._decide(batch, greedy=True).record
        return self.policy.values(record)[:, 0].cpu().numpy()[rows] * self.reward_scale

    def reset(self, ended: bool | Sequence[bool] | np.ndarray | None = None) -> None:
        """Forget the rows where `ended` is true, or all of them."""
        if ended is None or self._state is None or not self.policy.state_size:
            self._state = None
            self._critic_is_behind = False
        else:
            mask = torch.as_tensor(ended, dtype=torch.bool, device=self._state.device)
            self._state = self._state.masked_fill(mask.reshape(-1, 1), 0)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the agent, with its weights as they now are, to a file that `load` and `init_from` take."""
        state = self.state_dict()
        file = Path(path).expanduser()
        if os.path.lexists(file) and not overwrite:
            raise ConfigError(f"Cannot write {file}: it already exists. Pass overwrite=True to replace it.")
        try:
            checkpoints.dump(file, state)
        except OSError as error:
            raise ConfigError(f"Cannot write {file}: {error.strerror}.") from error
        return file

    def state_dict(self) -> dict[str, Any]:
        """Return a checkpoint without what only resuming needs."""
        if not self.origin:
            raise ConfigError(
                "This Agent comes from no run, so its settings are unknown. Save agent.policy with torch."
            )
        policy = self.policy
        return {
            "config": self.origin.config,
            "spaces": saved_spaces.describe_all(policy.obs_spaces, policy.action_space),
            "students": [AGENT],
            "players": {AGENT: {"policy": policy.state_dict(), **self.origin.learner_state}},
            "progress": {"steps": self.origin.steps},
        }

    def _decide(self, arrays: Arrays, greedy: bool) -> Decision:
        policy = self.policy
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


def _as_batch(obs: Any, entries: Spaces) -> tuple[Arrays, int | slice]:
    """Return a checked batch, and the index that takes from a batch of results what the caller expects."""
    given = {name: np.asarray(entry) for name, entry in flat_obs(obs, entries).items()}
    is_one = all(entry.shape == shape_of(entries[name]) for name, entry in given.items())
    batch = {name: _converted(name, entry[None] if is_one else entry, entries[name]) for name, entry in given.items()}
    require_valid(batch, entries)
    return batch, 0 if is_one else slice(None)


def _converted(name: str, given: np.ndarray, space: Space) -> np.ndarray:
    """Return a copy in the space's type, unless that would change the numbers."""
    shape = list(shape_of(space))
    if not given.ndim or list(given.shape[1:]) != shape:
        raise ConfigError(f"'{name}' must have shape {shape}, or {['B', *shape]} in a batch, got {list(given.shape)}.")
    holds_whole_numbers = np.dtype(space.dtype).kind != "f"
    if holds_whole_numbers and given.dtype.kind == "f":
        raise ConfigError(f"'{name}' must be {space.dtype}, as the environment gives it, not {given.dtype}.")
    batch = np.array(given, space.dtype, order="C")
    if holds_whole_numbers and given.dtype != space.dtype and (batch != given).any():
        raise ConfigError(f"'{name}' holds numbers that do not fit {space.dtype}.")
    return batch
