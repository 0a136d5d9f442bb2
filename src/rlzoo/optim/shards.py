"""The gradient of a batch, computed in shards by several threads and several learners."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from rlzoo.optim.gradient import Gradient
from rlzoo.optim.losses import Loss
from rlzoo.runtime import distributed
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.unroll import Metrics, Unroll

PIECE_STEPS = 512  # whose activations stay near the cache


class Shards:
    """Each thread takes a shard of the batch through the whole forward and backward pass.

    That is faster than torch's threads within each operation, which also spin on the cores that actors need next.

    Args:
        separate_learners: whether each of several learners keeps the gradient of its own shard.
    """

    def __init__(self, threads: int, *, separate_learners: bool = False) -> None:
        self.threads = threads
        self.separate_learners = separate_learners
        self.across_learners = distributed.world_size() > 1
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "rlzoo-learner", torch.set_num_threads, (1,))

    def allocate(self, parameters: list[Tensor]) -> None:
        """Make room for the gradient of these parameters in each thread. The first one's collects their sum."""
        self.parameters = parameters
        self._sizes = [parameter.numel() for parameter in parameters]
        self._of_thread = [Gradient(parameters) for _ in range(self.threads)]
        self.flat_gradient = self._of_thread[0].flat

    def capture(self, capture: Capture, *, within_a_step: bool) -> None:
        """Call it after `allocate`."""
        capture = replace(capture, threaded=self.threads > 1)
        for thread, gradient in enumerate(self._of_thread):
            gradient.capture(capture, within_a_step=within_a_step, quietly=thread > 0)

    def expire(self) -> None:
        for gradient in self._of_thread:
            gradient.expire()

    def by_parameter(self, flat: Tensor) -> list[Tensor]:
        """Return views of a vector with an element for each weight, in the parameters' shapes."""
        return [
            piece.view_as(parameter) for piece, parameter in zip(flat.split(self._sizes), self.parameters, strict=True)
        ]

    @property
    def is_one(self) -> bool:
        """Whether a batch is a single shard, so that its gradient needs nothing from another thread or learner."""
        return self.threads == 1 and not self.across_learners

    def differentiate(self, loss: Loss, index: Tensor, scale: float) -> Metrics:
        """Leave in `flat_gradient` that of `scale` times the loss over `index`, and return the loss's metrics."""
        if not self.across_learners:
            return self._over_threads(loss, index, scale)
        own = distributed.shard(len(index))
        fraction = len(own) / len(index)
        # A learner with no items of its own takes one at no weight, to learn the metrics' names.
        items = index[own.start : max(own.stop, own.start + 1)]
        metrics = self._over_threads(loss, items, fraction * scale)
        if self.separate_learners:
            self.flat_gradient.mul_(distributed.world_size())  # so that it stands for the whole batch
        else:
            distributed.all_reduce(self.flat_gradient)
        means = distributed.all_reduce(torch.stack(list(metrics.values())) * fraction)
        return dict(zip(metrics, means, strict=True))

    def _over_threads(self, loss: Loss, index: Tensor, scale: float) -> Metrics:
        if self.threads == 1:
            return self._of_thread[0](loss, index, scale)
        shards = index.tensor_split(min(self.threads, len(index)))
        fractions = [len(shard) / len(index) for shard in shards]
        others = [
            self._pool.submit(self._of_thread[row], loss, shards[row], fractions[row] * scale)
            for row in range(1, len(shards))
        ]
        metrics = self._of_thread[0](loss, shards[0], fractions[0] * scale)
        for row, other in enumerate(others, 1):
            weight = fractions[row] / sum(fractions[: row + 1])
            theirs = other.result()
            means = torch._foreach_lerp(list(metrics.values()), [theirs[name] for name in metrics], weight)
            metrics = dict(zip(metrics, means, strict=True))
            self.flat_gradient.add_(self._of_thread[row].flat)
        return metrics

    def map(self, function: Callable[[Unroll], Tensor], batch: Unroll) -> Tensor:
        """Return `function`'s [T, B, ...] for a batch without gradients, in pieces that the threads divide."""
        pieces_per_thread = math.ceil(batch.steps / (self.threads * PIECE_STEPS))
        count = pieces_per_thread * self.threads if batch.reward.is_cpu else 1
        pieces = torch.arange(batch.width).tensor_split(min(count, batch.width))

        @torch.no_grad()
        def work(thread: int) -> list[Tensor]:
            return [function(batch.part(index)) for index in pieces[thread :: self.threads]]

        others = [self._pool.submit(work, thread) for thread in range(1, self.threads)]
        results = [work(0), *(other.result() for other in others)]
        return torch.cat([results[number % self.threads][number // self.threads] for number in range(len(pieces))], 1)

    def close(self) -> None:
        self._pool.shutdown()
