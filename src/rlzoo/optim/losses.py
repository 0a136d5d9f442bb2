"""What an optimiser knows of a loss, which decides whether its step can be captured."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from rlzoo.runtime.capturing.captured import Captured
from rlzoo.unroll import Metrics

# Takes any part of a batch's indices and returns means over that part, the one to minimise as "loss".
Loss = Callable[[Tensor], Metrics]


class StaticLoss(partial):
    """A loss, bound to its batch, that may be captured once and replayed on other batches of the same shapes.

    Besides the weights it reads only its arguments: tensors that are never changed in place, or dataclasses and
    dictionaries of them. No Python number in it changes.
    """


class VaryingLoss(partial):
    """A loss whose shapes differ from batch to batch, so that a captured form would seldom serve twice."""


def run_captured(captured: Captured, loss: Loss, *args: Any) -> Metrics:
    """Call a function of a loss in the way that the loss allows. One of any other type is checked as it goes."""
    if isinstance(loss, VaryingLoss):
        captured.say_why_not("has shapes that vary, with the episodes' ends or with the steps that count")
        return captured.function(loss, *args)
    return captured(loss, *args, trusted=isinstance(loss, StaticLoss))
