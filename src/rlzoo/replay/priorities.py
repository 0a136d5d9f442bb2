"""Where a pool's priorities come from: the algorithm if it gives any, and otherwise `replay.priority`."""

import torch
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.replay import Lens
from rlzoo.unroll import Unroll


class Priorities:
    """Once the algorithm has given priorities, the replay works out none of its own.

    A new trajectory then gets the largest so far, so that it is soon replayed and gets its own (Schaul et al.,
    arXiv:1511.05952).
    """

    def __init__(self, config: BufferConfig, lens: Lens) -> None:
        self.config = config
        self.lens = lens
        self.needed = config.keeps_priorities
        self.largest_given: float | None = None
        self._why_none: str | None = None  # why the algorithm has no value errors

    def of_steps(self, seen: Unroll) -> Tensor | None:
        """Return [T, B] whose sum over a trajectory's valid steps is its priority. None leaves it to the algorithm."""
        if not self.needed:
            return torch.zeros(seen.length, seen.width)
        if self.largest_given is not None:
            return None
        if self.config.priority == "reward":
            return seen.extras.get("bonus", seen.raw_reward).cpu()
        try:
            return self.lens.value_errors(seen).abs() / seen.length
        except ConfigError as error:  # it is no fault if the algorithm gives priorities, which its first update shows
            self._why_none = str(error)
            return None

    def of_new(self, count: int) -> list[float]:
        """Return priorities for new trajectories that have none from `of_steps`."""
        return [1.0 if self.largest_given is None else self.largest_given] * count

    def note_given(self, priorities: Tensor) -> None:
        largest = float(priorities.max())
        if self.largest_given is None or largest > self.largest_given:
            self.largest_given = largest

    def require_a_source(self) -> None:
        """After an update, refuse to go on if neither the replay nor the algorithm has priorities."""
        if self._why_none and self.largest_given is None:
            raise ConfigError(f"{self._why_none} Or have the algorithm's update return priorities of its own.")
