"""Messages whose arrays travel through preallocated shared memory."""

import copyreg
import io
import mmap
import os
import pickle
from typing import Any

import numpy as np
import torch

from rlzoo.runtime import system
from rlzoo.runtime.machine import aligned

_HEADER = 64  # bytes at the start, for `counter`


class SharedRing:
    """A few segments of shared memory, which successive messages use in turn.

    The memory has no name, only descriptors, so it is freed when its processes end, however they end.

    Args:
        standing_size: the bytes of `standing`, which no message overwrites. An array that fills it is sent without a
            copy, so it must not change while its message is in use.
    """

    def __init__(self, segments: int, segment_size: int, standing_size: int = 0, descriptor: int | None = None) -> None:
        self.segments = segments
        self.segment_size = aligned(segment_size)
        self.written = 0  # messages
        size = _HEADER + segments * self.segment_size + standing_size
        self.descriptor = system.anonymous_file(size) if descriptor is None else descriptor
        self.memory = np.frombuffer(mmap.mmap(self.descriptor, size), np.uint8)
        self.counter = self.memory[:8].view(np.int64)  # for the writer to show that it is alive
        self.standing = self.memory[size - standing_size :]

    def __reduce__(self) -> tuple[Any, ...]:
        """A child that inherited the descriptor can open the same ring."""
        return SharedRing, (self.segments, self.segment_size, len(self.standing), self.descriptor)

    def write(self, value: Any) -> bytes:
        """Return a short message for `read`. Arrays that do not fit the segment stay in the message."""
        start = _HEADER + (self.written % self.segments) * self.segment_size
        end = start + self.segment_size
        memory = self.memory.data
        spans = []  # where in the memory each array is

        def stays_in_message(buffer: pickle.PickleBuffer) -> bool:
            nonlocal start
            data = buffer.raw()
            if 0 < len(data) == len(self.standing) and np.may_share_memory(data, self.standing):
                spans.append((len(memory) - len(data), len(memory)))
                return False
            if start + len(data) > end:
                return True
            memory[start : start + len(data)] = data
            spans.append((start, start + len(data)))
            start += aligned(len(data))
            return False

        stream = io.BytesIO()
        pickler = pickle.Pickler(stream, protocol=5, buffer_callback=stays_in_message)
        pickler.dispatch_table = copyreg.dispatch_table | {torch.Tensor: _reduce_tensor}
        pickler.dump(value)
        self.written += 1
        return pickle.dumps((spans, stream.getvalue()))

    def read(self, message: bytes) -> Any:
        """Return a value written by a process of this run. Its arrays last until their segment is written again."""
        spans, stream = pickle.loads(message)
        memory = self.memory.data
        return pickle.loads(stream, buffers=[memory[start:end] for start, end in spans])

    def close(self) -> None:
        os.close(self.descriptor)
        del self.memory, self.counter, self.standing  # unmapped once no array refers to it


def _reduce_tensor(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Pickle a tensor as its bytes, which can be kept out of the message. NumPy's own way takes twice as long."""
    array = tensor.contiguous().numpy()
    return _tensor_from, (pickle.PickleBuffer(array.data), array.dtype.char, array.shape)


def _tensor_from(buffer: Any, dtype: str, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.from_numpy(np.ndarray(shape, dtype, buffer))
