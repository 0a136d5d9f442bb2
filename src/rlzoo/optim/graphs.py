"""A loss and its gradient as one CUDA graph. Launching a small network's kernels costs more than running them."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlzoo.optim.shards import Loss, Shards
from rlzoo.runtime.cuda_graphs import capture
from rlzoo.unroll import Metrics

MOST_GRAPHS = 8  # each holds a copy of its batch. Steps of any further shape are launched one kernel at a time.


class StaticLoss(partial):
    """A loss, bound to its batch, that may be captured and replayed on other batches of the same shapes.

    Besides the weights it reads only its positional arguments: tensors that are never changed in place, or
    dataclasses and dictionaries of them. It reads nothing back from the device, and no Python number in it changes.
    """


class GraphedShards(Shards):
    """Replays a graph for each `StaticLoss` whose function and shapes it has seen before."""

    def allocate(self, parameters: list[Tensor]) -> None:
        super().allocate(parameters)
        self._graphs: dict[Any, _Graph] = {}
        self._memory: Any = None  # one pool for all of them, since each one's results are copied out at once

    def of_one_shard(self, loss: Loss, index: Tensor, weight: float, row: int) -> Metrics:
        eager = partial(super().of_one_shard, weight=weight, row=row)
        if not isinstance(loss, StaticLoss) or loss.keywords:
            return eager(loss, index)
        tensors: list[Tensor] = []
        key = (loss.func, len(index), weight, _signature(loss.args, tensors))
        if key not in self._graphs:
            if len(self._graphs) == MOST_GRAPHS:
                return eager(loss, index)
            self._graphs[key] = _Graph(eager, loss, index, self.flat_gradient.device, self._memory)
            self._memory = self._graphs[key].graph.pool()
        return self._graphs[key].replay(tensors, index)


class _Graph:
    def __init__(
        self, run: Callable[[Loss, Tensor], Metrics], loss: StaticLoss, index: Tensor, device: torch.device, memory: Any
    ) -> None:
        arguments = _mapped(loss.args, lambda tensor: tensor.to(device, copy=True))
        self.inputs: list[Tensor] = []
        _signature(arguments, self.inputs)
        self.index = index.to(device, copy=True)
        self._loaded: list[Tensor | None] = [None] * len(self.inputs)

        def differentiate() -> tuple[list[str], Tensor]:
            metrics = run(partial(loss.func, *arguments), self.index)
            return list(metrics), torch.stack(list(metrics.values()))

        self.graph, (self.names, self.metrics) = capture(differentiate, memory)

    def replay(self, tensors: list[Tensor], index: Tensor) -> Metrics:
        for place, tensor in enumerate(tensors):
            if tensor is not self._loaded[place]:  # every minibatch of an update is cut from the same tensors
                self.inputs[place].copy_(tensor, non_blocking=True)
                self._loaded[place] = tensor
        self.index.copy_(index, non_blocking=True)
        self.graph.replay()
        return dict(zip(self.names, self.metrics.clone().unbind(), strict=True))


def _signature(value: Any, tensors: list[Tensor]) -> Any:
    """Return all that a graph depends on in its arguments, and add their tensors to `tensors`."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.shape, value.dtype
    if dataclasses.is_dataclass(value):
        value = _fields(value)
    if isinstance(value, dict):
        return tuple((name, _signature(item, tensors)) for name, item in value.items())
    if isinstance(value, tuple):
        return tuple(_signature(item, tensors) for item in value)
    return value


def _mapped(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **_mapped(_fields(value), change))
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    return value


def _fields(value: Any) -> dict[str, Any]:
    """Lists are left out. An unroll's hold episodes for the logs, which no loss reads."""
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: item for name, item in fields.items() if not isinstance(item, list)}
