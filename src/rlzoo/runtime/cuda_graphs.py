"""Capturing a function as a CUDA graph."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

T = TypeVar("T")

WARM_UP_PASSES = 3  # for cuDNN to choose its kernels, and for cuBLAS to take its workspace


def capture(function: Callable[[], T], memory: Any = None) -> tuple[torch.cuda.CUDAGraph, T]:
    """Return a graph of `function`, and the tensors that each replay overwrites. `function` also runs a few times.

    Args:
        memory: another graph's pool, if the two never run at the same time.
    """
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_PASSES):
            function()
    # Other threads, such as one that saves a checkpoint, may use the GPU meanwhile.
    with torch.cuda.graph(graph, memory, stream, capture_error_mode="thread_local"):
        outputs = function()
    torch.cuda.current_stream().wait_stream(stream)
    return graph, outputs
