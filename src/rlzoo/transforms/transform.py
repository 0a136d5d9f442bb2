"""The interface of a transform."""

import math
from collections.abc import Iterable
from typing import Any, cast

from torch import nn

from rlzoo.registry import register
from rlzoo.schema import NoSettings
from rlzoo.unroll import Metrics, Unroll


@register("intrinsic", "none")
class Transform(nn.Module):
    """A `preprocess` entry or an `intrinsic` bonus, run in the learner. Its buffers are saved in checkpoints."""

    Config: type = NoSettings
    traceable = False  # whether it changes only `reward` and its buffers, by the same operations in every call

    def __init__(self, config: Any, *, num_envs: int, gamma: float) -> None:
        super().__init__()
        self.config = config

    def fit(self, unroll: Unroll) -> None:
        """Learn from a fresh unroll of the environments in `unroll.env_indices`. Each unroll is seen once."""

    def take_in(self, unroll: Unroll) -> Unroll:
        """Fit a fresh unroll, and return it changed."""
        self.fit(unroll)
        return self(unroll)

    def learn(self, unroll: Unroll) -> Metrics:
        """Train any weights on the unroll last taken in, unless it is only scored, and return figures to log."""
        return {}

    def restart(self) -> None:
        """Forget the episodes in progress, which the next unroll does not go on with."""

    def forward(self, unroll: Unroll) -> Unroll:
        """Return a changed copy of any batch, fresh or replayed."""
        return unroll

    @property
    def reward_scale(self) -> float:
        """The number that rewards are divided by, so that values can be reported in the environment's units.

        It is NaN if no number would do.
        """
        return 1.0


class Transforms(nn.ModuleDict):
    """Transforms by name, applied in order."""

    def fit(self, unroll: Unroll) -> Unroll:
        """Fit each to the output of those before it, and return the output of the last."""
        for transform in self._chain():
            unroll = transform.take_in(unroll)
        return unroll

    def learn(self, unroll: Unroll) -> Metrics:
        return {name: x for transform in self._chain() for name, x in transform.learn(unroll).items()}

    def restart(self) -> None:
        for transform in self._chain():
            transform.restart()

    def forward(self, unroll: Unroll) -> Unroll:
        for transform in self._chain():
            unroll = transform(unroll)
        return unroll

    @property
    def reward_scale(self) -> float:
        return math.prod(transform.reward_scale for transform in self._chain())

    @property
    def traceable(self) -> bool:
        """Whether there is work, all of which can be captured. A subclass is not taken at its base's word."""
        kinds = {type(part) for part in self._chain()} - {Transform}
        return bool(kinds) and all(vars(kind).get("traceable") for kind in kinds)

    def _chain(self) -> Iterable[Transform]:
        return cast("Iterable[Transform]", self.values())
