"""Moving unrolls to the learner's device."""

import torch
from torch import Tensor

from rlzoo.unroll import Unroll


class Uploader:
    """On a GPU, copies from pinned memory on a stream of its own, beside whatever update is still running."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self, unroll: Unroll) -> Unroll:
        if self.stream is None:
            return unroll
        compute = torch.cuda.current_stream(self.device)

        def hand_over(_name: str, tensor: Tensor) -> Tensor:
            if tensor.is_cuda:
                tensor.record_stream(compute)  # or its memory could be reused while the update still reads it
            return tensor

        with torch.cuda.stream(self.stream):
            # Torch keeps pinned blocks for reuse, and holds each until its copy has ended.
            uploaded = unroll.map(lambda _, tensor: tensor.contiguous().pin_memory()).to(self.device)
        compute.wait_stream(self.stream)
        return uploaded.map(hand_over)
