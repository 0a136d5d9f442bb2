"""The trajectories of an unroll as compact blocks of bytes, and back without loss."""

from itertools import pairwise

import lz4.block
import numpy as np
import torch

from rlzoo.unroll import Unroll, batch_axis, is_per_truncation


class Codec:
    """Encodes unrolls shaped like `example`.

    A block holds a record of the fixed-size fields, then a record for each truncation, then the frames of each stacked
    observation. Successive stacks overlap, so each is stored as the place where it starts in one run of frames.
    Compressing the whole block at once lets LZ4 find each frame's likeness to the one before.
    """

    def __init__(self, example: Unroll, compression: int | None = 0) -> None:
        """`compression` is LZ4's level, from 0 (fast) to 16, or None for none."""
        self.example = example.select(torch.arange(0))  # only its shapes and types matter
        self.compression = compression
        fields = _by_trajectory(self.example)
        # Entries of [B, T + 1, depth, H, W] or more axes are taken for stacks of frames.
        self.stacks = {key: x for key, x in fields.items() if key.startswith("obs/") and x.ndim >= 5}
        starts = {key: np.empty(x.shape[:2], np.int32) for key, x in self.stacks.items()}
        self.fixed = _record({key: x for key, x in (fields | starts).items() if not is_per_truncation(key)})
        self.final = _record({key: x for key, x in fields.items() if is_per_truncation(key)})

    def encode(self, unroll: Unroll) -> list[bytes]:
        """Return a block for each trajectory."""
        fields = _by_trajectory(unroll)
        runs = {}
        for key in self.stacks:
            fields[key], runs[key] = _frame_runs(fields[key])
        fixed = _fill(self.fixed, fields)
        final = _fill(self.final, fields)
        final_edges = [0, *fields["cutoffs"].cumsum().tolist()]
        blocks = []
        for index, (start, end) in enumerate(pairwise(final_edges)):
            frames = [run[index].data for run in runs.values()]
            block = b"".join([fixed[index].tobytes(), final[start:end].tobytes(), *frames])
            blocks.append(self._compress(block))
        return blocks

    def decode(self, blocks: list[bytes]) -> Unroll:
        """Return the trajectories of these blocks, which may come from any unrolls, side by side."""
        raw = blocks if self.compression is None else [lz4.block.decompress(block) for block in blocks]
        fixed = np.frombuffer(b"".join(block[: self.fixed.itemsize] for block in raw), self.fixed)
        offsets = (self.fixed.itemsize + fixed["cutoffs"] * self.final.itemsize).tolist()  # of each block's frames
        finals = b"".join(block[self.fixed.itemsize : end] for block, end in zip(raw, offsets, strict=True))
        fields = {
            key: records[key].swapaxes(0, batch_axis(key)).copy()
            for records in (fixed, np.frombuffer(finals, self.final))
            for key in records.dtype.names or ()
        }
        for key, example in self.stacks.items():
            _, length, depth, *frame = example.shape
            frame_size = int(np.prod(frame))
            positions = fixed[key][..., None] + np.arange(depth)  # [B, T + 1, depth] in each run of frames
            fields[key] = np.empty((length, len(raw), depth, *frame), example.dtype)
            for index, block in enumerate(raw):
                frame_count = positions[index, -1, -1] + 1
                frames = np.frombuffer(block, example.dtype, frame_count * frame_size, offsets[index])
                fields[key][:, index] = frames.reshape(-1, *frame)[positions[index]]
                offsets[index] += frames.nbytes
        return Unroll.from_tensors({key: torch.from_numpy(array) for key, array in fields.items()})

    def _compress(self, block: bytes) -> bytes:
        if self.compression is None:
            return block
        if self.compression == 0:
            return lz4.block.compress(block)
        return lz4.block.compress(block, mode="high_compression", compression=self.compression)


def _by_trajectory(unroll: Unroll) -> dict[str, np.ndarray]:
    return {key: tensor.numpy().swapaxes(0, batch_axis(key)) for key, tensor in unroll.tensors().items()}


def _record(fields: dict[str, np.ndarray]) -> np.dtype:
    return np.dtype([(key, array.dtype, array.shape[1:]) for key, array in fields.items()])


def _fill(record: np.dtype, fields: dict[str, np.ndarray]) -> np.ndarray:
    names = record.names or ()
    records = np.empty(len(fields[names[0]]), record)
    for key in names:
        records[key] = fields[key]
    return records


def _frame_runs(stacks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return where each of [B, T, depth, ...] stacks starts in its trajectory's run of frames, and those runs."""
    width, length, depth = stacks.shape[:3]
    bits = stacks.reshape(width, length, depth, -1).view(np.uint8)  # as bits, 0.0 and -0.0 differ and NaN equals NaN
    if bits.shape[-1] % 8 == 0:
        bits = bits.view(np.uint64)  # which is faster to compare
    # A stack's last frame is always new. So are the others, unless they are the stack before, moved on by one.
    new = np.ones((width, length, depth), bool)
    new[:, 1:, :-1] = (bits[:, 1:, :-1] != bits[:, :-1, 1:]).any((2, 3))[..., None]
    starts = new.sum(2).cumsum(1) - depth
    runs = [frames[keep] for frames, keep in zip(stacks, new, strict=True)]
    return starts, runs
