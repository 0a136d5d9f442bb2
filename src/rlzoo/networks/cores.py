"""Recurrent cores. Their state is one [B, S] tensor, zero at the start of an episode."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn


class Core(nn.Module):
    """An LSTM or GRU that computes in its input's precision."""

    def __init__(self, kind: Literal["lstm", "gru"], inputs: int, size: int) -> None:
        super().__init__()
        self.lstm, self.size = kind == "lstm", size
        self.state_size, gates = (2 * size, 4 * size) if self.lstm else (size, 3 * size)
        self.input_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(gates, inputs)))
        self.state_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(gates, size)))
        self.input_bias, self.state_bias = nn.Parameter(torch.zeros(gates)), nn.Parameter(torch.zeros(gates))

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output for [B, inputs], and the next state."""
        weights, before = self._weights(x.dtype), state.to(x.dtype)
        if not self.lstm:
            output = torch.gru_cell(x, before, *weights)
            return output, output.to(state.dtype, copy=True)
        output, memory = torch.lstm_cell(x, before.chunk(2, 1), *weights)
        return output, torch.cat([output, memory], 1).to(state.dtype)

    def forward(self, x: Tensor, state: Tensor, resets: Tensor) -> Tensor:
        """Return the outputs for [T, B, inputs]. `resets`, on the host, clears the state after the steps it marks.

        The fused kernel is twice as fast as a loop but cannot clear state, so each episode becomes a column of its own.
        """
        length, width = x.shape[:2]
        weights, state = self._weights(x.dtype), state.to(x.dtype)
        starts = np.concatenate([np.ones((1, width), bool), resets.numpy()[: length - 1]])
        if not starts[1:].any():
            return self._sequence(x, state, weights)

        def on_device(index: np.ndarray) -> Tensor:
            return torch.from_numpy(index).to(x.device, non_blocking=True)

        rows, states = x.flatten(0, 1), torch.cat([state, torch.zeros_like(state[:1])])
        outputs, source, done = [], np.empty(length * width, np.int64), 0
        for index, real in _padded_episodes(starts):
            inputs = rows.index_select(0, on_device(index.ravel())).unflatten(0, index.shape)
            first_state = states.index_select(0, on_device(index[0].clip(max=width)))  # zero unless it starts at t = 0
            outputs.append(self._sequence(inputs, first_state, weights).flatten(0, 1))
            source[index[real]] = done + np.flatnonzero(real)
            done += index.size
        return torch.cat(outputs).index_select(0, on_device(source)).view(length, width, -1)

    def _weights(self, dtype: torch.dtype) -> list[Tensor]:
        return [w.to(dtype) for w in (self.input_weight, self.state_weight, self.input_bias, self.state_bias)]

    def _sequence(self, x: Tensor, state: Tensor, weights: list[Tensor]) -> Tensor:
        # Biases, one layer, no dropout, training mode, one direction, time first.
        options = (True, 1, 0.0, torch.is_grad_enabled(), False, False)
        if self.lstm:
            return torch.lstm(x, [half.contiguous() for half in state[None].chunk(2, 2)], weights, *options)[0]
        return torch.gru(x, state[None], weights, *options)[0]


def _padded_episodes(starts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield groups of episodes as [steps, episodes] indices into the flattened [T, B], and which are not padding.

    Lengths within a group differ by less than a factor of two, which bounds the padding.
    """
    length, width = starts.shape
    column, start = np.nonzero(starts.T)
    lengths = np.diff(column * length + start, append=length * width)
    group = np.log2(lengths.max() // lengths).astype(int)
    for members in (group == number for number in np.unique(group)):
        step = np.arange(lengths[members].max())[:, None]
        yield (start[members] + step).clip(max=length - 1) * width + column[members], step < lengths[members]
