"""The only data that moves between actors, replay and learners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Obs = dict[str, Tensor]
Metrics = dict[str, Tensor]

WARM_UP = -1  # the version of an unroll whose actions were uniformly random

# These decide shapes and logs, so they stay on the host and an update never waits to read them back.
_ON_HOST = ("resets", "cutoffs", "version", "fresh", "extras/valid")
_PER_TRAJECTORY = ("state", "version", "fresh", "cutoffs")
_NOTES = {"features", "env_index"}  # the extras that only fresh trajectories have
_PER_TRUNCATION = ("final_obs", "final_state")


class Episode(NamedTuple):
    """A finished episode, with its raw score."""

    t: int  # the step of the unroll at which it ended
    env_index: int
    score: float
    length: int
    info: dict[str, Any]


@dataclass
class Trace:
    """What an actor noted of one trajectory, for episode records."""

    env_index: int
    clock: int  # the steps that the actor had taken before it, which show whether it follows on from another
    episodes: list[Episode] = field(default_factory=list)
    infos: list[dict[str, float | str]] = field(default_factory=list)  # for each step, if asked for
    pictures: list[bytes] = field(default_factory=list)  # likewise, as PNG


class UnrollStats(NamedTuple):
    """What the logs need of an unroll. Of one that was discarded they get only the first three fields."""

    length: int
    width: int
    episodes: list[Episode]
    values: Mapping[str, float] = {}  # the mean of each reward stream's
    steps: Mapping[str, np.ndarray] = {}  # [T, B, ...] whatever is wanted step by step
    traces: Sequence[Trace] = ()
    idle: int = 0  # how many of its steps only reset an environment

    @property
    def counted(self) -> int:
        """How many steps it adds to the run's."""
        return self.length * self.width - self.idle

    def steps_until(self, episode: Episode) -> int:
        """Return how many of the unroll's steps had been taken when an episode ended."""
        return min(self.counted, episode.t * self.width + episode.env_index % self.width + 1)


@dataclass
class Unroll:
    """B trajectories of T consecutive steps, which run on across episode ends. Time comes first."""

    obs: Obs  # [T + 1, B, ...] unnormalised; the last row is for bootstrapping
    action: Tensor  # [T, B, D]
    behaviour: Tensor  # [T, B, D, K] the actions' distribution. K is 0 if none is recorded; for a Dict or Tuple, D is 1
    value: Tensor  # [T, B, S] the actor's estimate, for each reward stream; S is 0 if the policy makes none
    next_value: Tensor  # [T, B, S] the actor's estimate for the state reached, before any reset
    reward: Tensor  # [T, B] what is learnt from, once transforms have been applied
    raw_reward: Tensor  # [T, B]
    terminated: Tensor  # [T, B] bool
    truncated: Tensor  # [T, B] bool
    resets: Tensor  # [T, B] bool: `ended`, on the host
    state: Tensor  # [B, R] the recurrent state that entered step 0
    version: Tensor  # [B] how many unrolls the learner had taken when it published the weights that acted
    fresh: Tensor  # [B] bool: false for trajectories that come from a replay buffer
    cutoffs: Tensor  # [B] the number of truncations in each trajectory
    final_obs: Obs  # [sum of cutoffs, ...] each truncated episode's last observation, trajectory by trajectory
    final_state: Tensor  # [sum of cutoffs, R] the recurrent state that went with it
    extras: dict[str, Tensor] = field(default_factory=dict)  # [T, B, ...] further rewards, and what parts ask for
    episodes: list[Episode] = field(default_factory=list)  # for logs; `select` drops them
    traces: list[Trace] = field(default_factory=list)  # of each trajectory, if asked for; only `join` carries them over

    @property
    def length(self) -> int:
        return self.reward.shape[0]

    @property
    def width(self) -> int:
        return self.reward.shape[1]

    @property
    def steps(self) -> int:
        return self.reward.numel()

    @property
    def stats(self) -> UnrollStats:
        return UnrollStats(self.length, self.width, self.episodes, idle=self.idle_steps)

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def acted_obs(self) -> Obs:
        """The [T, B] observations in which actions were taken."""
        return {name: entry[:-1] for name, entry in self.obs.items()}

    @property
    def next_obs(self) -> Obs:
        """The [T, B] observations that the steps reached. At a termination, that is the next episode's first."""
        if not len(self.final_state):
            return {name: entry[1:] for name, entry in self.obs.items()}
        reached = {}
        for name, entry in self.obs.items():
            by_trajectory = entry[1:].transpose(0, 1)
            cut = self.truncated.T.reshape(self.width, self.length, *[1] * (entry.ndim - 2))
            reached[name] = by_trajectory.masked_scatter(cut, self.final_obs[name]).transpose(0, 1)
        return reached

    @property
    def warm_up(self) -> bool:
        return bool((self.version == WARM_UP).any())

    @property
    def replayed(self) -> Tensor:
        """[B] bool, on the device."""
        return (~self.fresh).to(self.reward.device, non_blocking=True)

    @property
    def valid(self) -> Tensor | None:
        """[T, B] bool, on the host: the steps to learn from, if some are padding or only resets. None is all."""
        return self.extras.get("valid")

    @property
    def valid_steps(self) -> Tensor:
        """Their places among all T * B, on the host."""
        return torch.arange(self.steps) if self.valid is None else self.valid.flatten().nonzero()[:, 0]

    @property
    def idle_steps(self) -> int:
        return 0 if self.valid is None else int((~self.valid).sum())

    @property
    def env_indices(self) -> Tensor:
        """[B] the environment of each fresh trajectory. They are in order unless actors are independent."""
        if "env_index" in self.extras:
            return self.extras["env_index"][0]
        return torch.arange(self.width, device=self.reward.device)

    def without_notes(self) -> "Unroll":
        """Return the unroll without the extras that only fresh trajectories have."""
        if not self.extras.keys() & _NOTES:
            return self
        return replace(self, extras={name: x for name, x in self.extras.items() if name not in _NOTES})

    def without_finals(self) -> "Unroll":
        """Return the unroll without its final observations, whose number would make each batch another shape."""
        if not len(self.final_state):
            return self
        final_obs = {name: entry[:0] for name, entry in self.final_obs.items()}
        return replace(self, final_obs=final_obs, final_state=self.final_state[:0], cutoffs=self.cutoffs * 0)

    def step_weights(self) -> Tensor:
        """Return [T, B] weights that turn a mean over all steps into one over the valid steps."""
        if self.valid is None:
            return torch.ones_like(self.reward)
        return (self.valid.double() / self.valid.double().mean()).to(self.reward, non_blocking=True)

    def part(self, index: Tensor) -> "Unroll":
        """Return a run of trajectories, without copying if that is all of them."""
        return self if len(index) == self.width else self.select(index)

    def select(self, index: Tensor) -> "Unroll":
        """Return the trajectories at `index`, a tensor on the host."""
        rows = self._rows_of_finals(index) if len(self.final_state) else index[:0]

        def take(key: str, tensor: Tensor) -> Tensor:
            chosen = rows if is_per_truncation(key) else index
            return tensor.index_select(batch_axis(key), chosen.to(tensor.device, non_blocking=True))

        return replace(self.map(take), episodes=[])

    def _rows_of_finals(self, index: Tensor) -> Tensor:
        counts = self.cutoffs[index]
        old_starts = (self.cutoffs.cumsum(0) - self.cutoffs)[index]
        new_starts = counts.cumsum(0) - counts
        return (old_starts - new_starts).repeat_interleave(counts) + torch.arange(int(counts.sum()))

    def to(self, device: torch.device) -> "Unroll":
        return self.map(lambda key, tensor: tensor if key in _ON_HOST else tensor.to(device, non_blocking=True))

    def cast(self, dtype: torch.dtype) -> "Unroll":
        """Return the unroll with all that a policy computed in `dtype`. Observations and extras keep their types."""
        return self.map(lambda key, x: x.to(dtype) if x.is_floating_point() and "/" not in key else x)

    def map(self, change: Callable[[str, Tensor], Tensor]) -> "Unroll":
        """Return an unroll with `change(key, tensor)` in place of each of `tensors`."""
        changed = {key: change(key, tensor) for key, tensor in self.tensors().items()}
        return Unroll.from_tensors(changed, self.episodes)

    def tensors(self) -> dict[str, Tensor]:
        """Return every tensor by name, with observation entries as `obs/NAME`."""
        flat: dict[str, Tensor] = {}
        for name in _TENSOR_FIELDS:
            value = getattr(self, name)
            flat |= {f"{name}/{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return flat

    @staticmethod
    def from_tensors(flat: dict[str, Tensor], episodes: Sequence[Sequence[Any]] = ()) -> "Unroll":
        values: dict[str, Any] = {"obs": {}, "final_obs": {}, "extras": {}}
        for key, tensor in flat.items():
            name, _, entry = key.partition("/")
            if entry:
                values[name][entry] = tensor
            else:
                values[name] = tensor
        return Unroll(**values, episodes=[Episode(*episode) for episode in episodes])

    @staticmethod
    def join(unrolls: Sequence["Unroll"], *, pinned: bool = False) -> "Unroll":
        """Return a copy of the unrolls side by side. A GPU can fetch a `pinned` one without a further copy."""
        parts = [unroll.tensors() for unroll in unrolls]
        joined = {key: _cat([part[key] for part in parts], batch_axis(key), pinned) for key in parts[0]}
        episodes = [episode for unroll in unrolls for episode in unroll.episodes]
        whole = Unroll.from_tensors(joined, sorted(episodes, key=lambda episode: episode[:2]))
        whole.traces = [trace for unroll in unrolls for trace in unroll.traces]
        return whole

    def state_dict(self) -> dict[str, Any]:
        """Return the arguments of `from_tensors`, in a form that a checkpoint can hold."""
        return {"flat": self.tensors(), "episodes": [tuple(episode) for episode in self.episodes]}


_TENSOR_FIELDS = [item.name for item in fields(Unroll) if item.name not in ("episodes", "traces")]


def _cat(tensors: list[Tensor], axis: int, pinned: bool) -> Tensor:
    if not pinned:
        return torch.cat(tensors, axis)
    shape = list(tensors[0].shape)
    shape[axis] = sum(tensor.shape[axis] for tensor in tensors)
    return torch.cat(tensors, axis, out=torch.empty(shape, dtype=tensors[0].dtype, pin_memory=True))


def batch_axis(key: str) -> int:
    """Return the axis along which the tensor named `key` grows when unrolls are joined."""
    return 0 if key.partition("/")[0] in _PER_TRAJECTORY + _PER_TRUNCATION else 1


def is_per_truncation(key: str) -> bool:
    return key.partition("/")[0] in _PER_TRUNCATION
