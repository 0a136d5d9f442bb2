"""The interface between environments and everything that acts in them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium import Space

from rlzoo.schema import NoSettings
from rlzoo.spaces import MASK, Arrays, Spaces

SUCCESS = "is_success"  # the key of `info` under which an environment says whether an episode reached its goal

# A batch of actions: a [B, ...] array, or for a `Dict` or `Tuple` space a dictionary or tuple of batches.
EnvActions = Any


@dataclass(slots=True)
class Step:
    """One step of B environments. Its arrays may be overwritten by the next, so copy what you keep."""

    obs: Arrays  # where an episode ended, already the first observation of the next
    reward: np.ndarray  # [B] the environment's own score for the step
    terminated: np.ndarray  # [B] bool: nothing follows, for learning. A lost life can count.
    truncated: np.ndarray  # [B] bool: cut off by a limit. Never true together with `terminated`.
    finished: np.ndarray  # [B] bool: the whole episode is over and its score is due
    final_obs: Arrays | None = None  # [B, ...] the last observation, in the rows that were truncated
    info: dict[int, dict[str, Any]] | None = None  # finished episodes' own measures, by environment index
    whole_info: dict[int, dict[str, Any]] | None = None  # each environment's full info, for episode records
    shaped_reward: np.ndarray | None = None  # [B] to learn from, in place of the score
    active: np.ndarray | None = None  # [B] bool: false where the step only made a reset, if the batch `idles`


class Envs(ABC):
    """A batch of environments that restart by themselves, within the step that ends an episode."""

    num_envs: int
    obs_spaces: Spaces
    action_space: Space
    steps_per_second: float = 30.0  # the pace of a recording
    mask_entry: str | None = None  # the entry of the observation that masks actions, which wrappers must keep true
    draws_from_globals = True  # whether it may use NumPy's, Python's or torch's global generator, which is then seeded
    follows_plans = True  # false if `follow` cannot work, though the source is a level family
    idles = False  # whether some steps are not `active`
    own_size: int | None = None  # the size of the user's vector environment, if it has one that cannot be chosen

    @abstractmethod
    def reset(self, seeds: Sequence[int]) -> Arrays:
        """Start a new episode in every environment, each from its own seed."""

    @abstractmethod
    def step(self, actions: EnvActions) -> Step:
        """Take one action in each environment. They are nested as `action_space` is, with [B, ...] arrays as leaves."""

    def offers_mask(self) -> bool:
        """Return whether it says which actions are allowed, under the customary name. Finding out may reset it."""
        return any(name.partition("/")[0] == MASK for name in self.obs_spaces)

    def use_mask(self, entry: str) -> None:
        """Have the observation's `entry` mask actions. Call it before wrapping or playing."""
        self.mask_entry = entry

    def follow(self, levels: np.ndarray) -> None:
        """Play each environment's row of [B, K, ...] levels in its coming episodes, in order and then over again."""
        raise NotImplementedError(f"{type(self).__name__} cannot be given levels")

    def render(self) -> np.ndarray:
        """Return the first environment as an RGB picture, [H, W, 3]."""
        raise NotImplementedError(f"{type(self).__name__} cannot draw itself")

    def state_dict(self) -> Arrays | None:
        """Return all state as arrays with a row for each environment, or None if it cannot be saved."""
        return None

    def load_state_dict(self, state: Arrays) -> None:
        raise NotImplementedError(f"{type(self).__name__} offers state_dict, so it needs load_state_dict too")

    def close(self) -> None:  # noqa: B027 - most environments hold nothing to release
        pass


class MakeEnvs(Protocol):
    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs: ...


class EnvSource(ABC):
    """What the `env` group registers: a picklable factory that makes environments in the process that steps them."""

    Config: type = NoSettings

    def __init__(self, config: Any) -> None:
        self.config = config

    @abstractmethod
    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        """Make a batch that may use `threads` cores, and that can draw itself if `render` is set."""

    def when_tested(self) -> dict[str, Any]:
        """Return the settings that differ when an agent is scored, such as those that turn off aids to training."""
        return {}
