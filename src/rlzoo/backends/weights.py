"""A policy's weights as one block of bytes, in the form that actors hold them."""

import numpy as np
import torch
from torch import Tensor

from rlzoo.networks.acting import Acting
from rlzoo.networks.images import ImageEncoder
from rlzoo.runtime.machine import aligned


class WeightBlock:
    """The layout of `acting`'s tensors in a block."""

    def __init__(self, acting: Acting) -> None:
        self.tensors = list(acting.tensors())
        self.offsets = np.cumsum([0] + [aligned(tensor.nbytes) for tensor in self.tensors]).tolist()
        self.size = self.offsets[-1]
        self._block = torch.zeros(self.size, dtype=torch.uint8, device=acting.device)
        self._views = self._views_of(self._block)
        self._image_encoders = [module for module in acting.modules() if isinstance(module, ImageEncoder)]

    @torch.no_grad()
    def pack(self, policy: Acting) -> np.ndarray:
        """Return a learner's weights as a block, which the next call may overwrite."""
        if self._block.device != policy.device:  # gather them on the GPU, so that one transfer brings them all
            self._block = self._block.to(policy.device)
            self._views = self._views_of(self._block)
        torch._foreach_copy_(self._views, list(policy.tensors()))
        return self._block.cpu().numpy()

    def move_to(self, memory: np.ndarray) -> None:
        """Have `pack` write to these bytes, if the learner is on the CPU."""
        self._block = torch.from_numpy(memory[: self.size])
        self._views = self._views_of(self._block)

    def adopt(self) -> None:
        """Make the acting policy's tensors views of the block, so that `unpack` is one copy."""
        for tensor, view in zip(self.tensors, self._views, strict=True):
            tensor.data = view.copy_(tensor)

    def unpack(self, block: np.ndarray) -> None:
        """Give the acting policy these weights, which it holds until the next call."""
        self._block.copy_(torch.from_numpy(block))
        for encoder in self._image_encoders:
            encoder.follow_frames()

    def _views_of(self, block: Tensor) -> list[Tensor]:
        return [
            block[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
            for start, tensor in zip(self.offsets, self.tensors, strict=False)
        ]
