"""Capturing a function as a CUDA graph."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from rlzoo.runtime.capturing.arguments import mapped, signature

T = TypeVar("T")

WARM_UP_PASSES = 3  # for cuDNN to choose its kernels, and for cuBLAS to take its workspace

# An inline actor may have a thread of its own. A capture begins by waiting for the whole device, which would break
# another that is under way, and torch hands out the same few streams to all.
_one_at_a_time = threading.RLock()


def capture(function: Callable[[], T], memory: Any = None) -> tuple[torch.cuda.CUDAGraph, T]:
    """Return a graph of `function`, and the tensors that each replay overwrites. `function` also runs a few times.

    Args:
        memory: another graph's pool, if the two never run at the same time.
    """
    stream = torch.cuda.Stream()
    for _ in range(WARM_UP_PASSES):
        _run_on(stream, function)
    return _record(function, stream, memory)


def _run_on(stream: torch.cuda.Stream, function: Callable[[], T]) -> T:
    with _one_at_a_time:
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = function()
        torch.cuda.current_stream().wait_stream(stream)
    return result


def _record(function: Callable[[], T], stream: torch.cuda.Stream, memory: Any) -> tuple[torch.cuda.CUDAGraph, T]:
    graph = torch.cuda.CUDAGraph()
    # Other threads, such as one that saves a checkpoint, may use the GPU meanwhile.
    with _one_at_a_time:
        with torch.cuda.graph(graph, memory, stream, capture_error_mode="thread_local"):
            outputs = function()
        torch.cuda.current_stream().wait_stream(stream)
    return graph, outputs


class GraphPool:
    """The memory that one function's graphs share. They can, since each one's results are copied out at once."""

    handle: Any = None

    @cached_property
    def stream(self) -> torch.cuda.Stream:
        """Memory is reused only on the stream that it was taken on, and cuBLAS takes a workspace for each."""
        return torch.cuda.Stream()


class Graph:
    """Runs a function for arguments of one shape. Its first calls are real ones, since it may change the weights."""

    def __init__(self, function: Callable[..., Any], pool: GraphPool) -> None:
        self.function = function
        self.pool = pool
        self.stream = pool.stream
        self.calls = 0
        self.inputs: list[Tensor] = []
        self.loss: Any = None
        self.loaded: dict[int, Tensor] = {}  # by place among the inputs

    def __call__(self, args: tuple[Any, ...], tensors: list[Tensor]) -> Any:
        if not self.calls:
            self.args = mapped(args, lambda tensor: torch.empty_like(tensor, device=self.stream.device))
            signature(self.args, self.inputs)
        for place, tensor in enumerate(tensors):
            if self.loaded.get(place) is not tensor:
                self.inputs[place].copy_(tensor, non_blocking=True)
        # Every minibatch of an update is cut from a loss's own tensors. Only those are known not to change in place.
        of_the_loss: list[Tensor] = []
        if args and isinstance(args[0], partial) and args[0] is not self.loss:
            self.loss = args[0]
            signature(self.loss, of_the_loss)
            self.loaded = dict(enumerate(of_the_loss))
        self.calls += 1
        if self.calls <= WARM_UP_PASSES:
            self.result = _run_on(self.stream, self._call)
        else:
            if self.calls == WARM_UP_PASSES + 1:
                self.graph, self.result = _record(self._call, self.stream, self.pool.handle)
                self.pool.handle = self.graph.pool()
            self.graph.replay()
        return mapped(self.result, Tensor.clone)

    def _call(self) -> Any:
        return self.function(*self.args)
