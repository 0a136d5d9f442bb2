"""The interface of a replay, which by itself passes each fresh unroll on once."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlzoo.registry import register
from rlzoo.schema import Count, settings
from rlzoo.unroll import Unroll


class Lens(NamedTuple):
    """How a replay's rules see steps through the learner's present network. Results are on the host."""

    features: Callable[[Unroll], Tensor]  # [T, B, F] of stored steps
    value_errors: Callable[[Unroll], Tensor]  # [T, B] of steps as the learner sees them


@settings
class ReplayConfig:
    batch_size: Count | None = None  # the trajectories in a batch; null gives one batch for each unroll


@register("replay", "none")
class Replay:
    """What the `replay` group registers. Fresh trajectories queue until they fill their part of a batch."""

    Config: type = ReplayConfig
    reuses_data = False  # whether a step may be learnt from again later, which the algorithm must correct for

    def __init__(self, config: ReplayConfig, *, num_envs: int, unroll_length: int, lens: Lens | None = None) -> None:
        self.config = config
        self.width = config.batch_size or num_envs  # the trajectories in a batch
        self.fresh_width = self.width  # how many of them are fresh
        self.queue: Unroll | None = None

    @classmethod
    def needs_features(cls, config: Any) -> bool:
        """Return whether actors must record their features, in `extras`."""
        return False

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        """Store a fresh unroll. `seen` is the same steps as the learner sees them."""

    def batches(self, fresh: Unroll) -> Iterator[Unroll]:
        """Yield the batches to learn from, now that `fresh` has been added."""
        queue = fresh
        if self.queue:
            queue = Unroll.join([self.queue.without_notes(), fresh.without_notes()])
        self.queue = None
        if queue.width == self.fresh_width:
            yield queue
            return
        for index in torch.arange(queue.width).split(self.fresh_width):
            if len(index) == self.fresh_width:
                yield queue.select(index)
            else:
                self.queue = queue.select(index)

    def update_priorities(self, seen: Unroll) -> None:
        """Work out new priorities for the last batch yielded. `seen` is that batch as the learner sees it."""

    def set_priorities(self, priorities: Tensor) -> None:
        """Take the algorithm's own priority for each trajectory of the last batch yielded, [B]."""

    def restart(self) -> None:
        """Forget the episodes in progress, which the next unroll does not go on with."""

    def metrics(self) -> dict[str, float]:
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"queue": self.queue and self.queue.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.queue = state["queue"] and Unroll.from_tensors(**state["queue"])

    def close(self) -> None:
        pass
