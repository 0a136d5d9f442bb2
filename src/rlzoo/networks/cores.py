"""Recurrent cores. Their state is one [B, S] tensor, zero at the start of an episode."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

SHUT = -1e6  # a sigmoid of this is 0, in any precision
LENGTH_STEP = 8  # oneDNN compiles a kernel for each new shape, so sequences grow by multiples of this


class Core(nn.Module):
    """An LSTM or GRU that computes in its input's precision."""

    def __init__(self, kind: Literal["lstm", "gru"], inputs: int, size: int) -> None:
        super().__init__()
        self.lstm = kind == "lstm"
        self.size = size
        self.state_size, gates = (2 * size, 4 * size) if self.lstm else (size, 3 * size)
        self.input_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(gates, inputs)))
        self.state_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(gates, size)))
        self.input_bias = nn.Parameter(torch.zeros(gates))
        self.state_bias = nn.Parameter(torch.zeros(gates))

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output for [B, inputs], and the next state."""
        weights = self._weights(x.dtype)
        before = state.to(x.dtype)
        if not self.lstm:
            output = torch.gru_cell(x, before, *weights)
            return output, output.to(state.dtype, copy=True)
        output, memory = torch.lstm_cell(x, before.chunk(2, 1), *weights)
        return output, torch.cat([output, memory], 1).to(state.dtype)

    def forward(self, x: Tensor, state: Tensor, resets: Tensor) -> Tensor:
        """Return the outputs for [T, B, inputs]. `resets`, on the host, clears the state after the steps it marks.

        The fused kernel is twice as fast as a loop but cannot clear state. So between episodes each trajectory gets one
        more step, with an extra input that shuts the gates and leaves the state at zero.
        """
        length, width = x.shape[:2]
        weights = self._weights(x.dtype)
        state = state.to(x.dtype)
        ends = resets.numpy()[: length - 1]
        if not ends.any():
            return self._sequence(x, state, weights)
        times = np.arange(length)[:, None] + np.concatenate([np.zeros((1, width), int), ends.cumsum(0)])
        places = torch.from_numpy((times * width + np.arange(width)).ravel()).to(x.device, non_blocking=True)
        longer = length + -(-(times[-1].max() + 1 - length) // LENGTH_STEP) * LENGTH_STEP
        spaced = x.new_zeros(longer * width, x.shape[2] + 1)
        spaced[:, -1] = 1
        spaced.index_copy_(0, places, F.pad(x.flatten(0, 1), (0, 1)))
        weights[0] = torch.cat([weights[0], self._clearing(weights[2])[:, None]], 1)
        outputs = self._sequence(spaced.unflatten(0, (longer, width)), state, weights)
        return outputs.flatten(0, 1).index_select(0, places).view(length, width, -1)

    def _clearing(self, bias: Tensor) -> Tensor:
        """Return the extra input's weights. It shuts the first two gates, and cancels the bias of what follows.

        Those are an LSTM's input and forget gates, or a GRU's reset and update gates and then its candidate.
        """
        return torch.cat([bias.new_full((2 * self.size,), SHUT), -bias[2 * self.size :]])

    def _weights(self, dtype: torch.dtype) -> list[Tensor]:
        return [w.to(dtype) for w in (self.input_weight, self.state_weight, self.input_bias, self.state_bias)]

    def _sequence(self, x: Tensor, state: Tensor, weights: list[Tensor]) -> Tensor:
        if x.is_cuda:  # cuDNN wants them end to end in one block, and otherwise warns at every call
            pieces = torch.cat([weight.flatten() for weight in weights]).split([weight.numel() for weight in weights])
            weights = [piece.view_as(weight) for piece, weight in zip(pieces, weights, strict=True)]
        # Biases, one layer, no dropout, training mode, one direction, time first.
        options = (True, 1, 0.0, torch.is_grad_enabled(), False, False)
        if self.lstm:
            return torch.lstm(x, [half.contiguous() for half in state[None].chunk(2, 2)], weights, *options)[0]
        return torch.gru(x, state[None], weights, *options)[0]
