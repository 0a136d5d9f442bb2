"""Columns of an unroll as compact blocks of bytes, and back without loss."""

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
        """`compression` is LZ4's level, from 0 (fast) to 12, or None for none."""
        self.example, self.compression = example.select(torch.arange(0)), compression
        fields = _by_column(self.example)
        self.stacks = {key: x for key, x in fields.items() if key.startswith("obs/") and x.ndim >= 5}
        starts = {key: np.empty(x.shape[:2], np.int32) for key, x in self.stacks.items()}
        self.fixed = _record({key: x for key, x in (fields | starts).items() if not is_per_truncation(key)})
        self.final = _record({key: x for key, x in fields.items() if is_per_truncation(key)})

    def encode(self, unroll: Unroll) -> list[bytes]:
        fields = _by_column(unroll)
        runs = {key: _frame_runs(fields[key]) for key in self.stacks}
        fields |= {key: starts for key, (starts, _) in runs.items()}
        fixed, final = _fill(self.fixed, fields), _fill(self.final, fields)
        ends, blocks = [0, *fields["cutoffs"].cumsum().tolist()], []
        for column in range(unroll.width):
            records = fixed[column].tobytes(), final[ends[column] : ends[column + 1]].tobytes()
            blocks.append(self._compress(b"".join([*records, *(frames[column].data for _, frames in runs.values())])))
        return blocks

    def decode(self, blocks: list[bytes]) -> Unroll:
        raw = blocks if self.compression is None else [lz4.block.decompress(block) for block in blocks]
        fixed = np.frombuffer(b"".join(block[: self.fixed.itemsize] for block in raw), self.fixed)
        ends = (self.fixed.itemsize + fixed["cutoffs"] * self.final.itemsize).tolist()
        finals = b"".join(block[self.fixed.itemsize : end] for block, end in zip(raw, ends, strict=True))
        fields = {
            key: records[key].swapaxes(0, batch_axis(key)).copy()
            for records in (fixed, np.frombuffer(finals, self.final))
            for key in records.dtype.names or ()
        }
        for key, example in self.stacks.items():
            _, length, depth, *frame = example.shape
            places, frame_size = fixed[key][..., None] + np.arange(depth), int(np.prod(frame))
            fields[key] = np.empty((length, len(raw), depth, *frame), example.dtype)
            for column, block in enumerate(raw):
                frames = np.frombuffer(block, example.dtype, (places[column, -1, -1] + 1) * frame_size, ends[column])
                fields[key][:, column] = frames.reshape(-1, *frame)[places[column]]
                ends[column] += frames.nbytes
        return Unroll.from_tensors({key: torch.from_numpy(array) for key, array in fields.items()})

    def _compress(self, block: bytes) -> bytes:
        if self.compression is None:
            return block
        if self.compression == 0:
            return lz4.block.compress(block)
        return lz4.block.compress(block, mode="high_compression", compression=self.compression)


def _by_column(unroll: Unroll) -> dict[str, np.ndarray]:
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
    """Return where each of [B, T, depth, ...] stacks starts in its column's run of frames, and those runs."""
    width, length, depth = stacks.shape[:3]
    bits = stacks.reshape(width, length, depth, -1).view(np.uint8)  # as bits, 0.0 and -0.0 differ and NaN equals NaN
    bits = bits.view(np.uint64) if bits.shape[-1] % 8 == 0 else bits
    new = np.ones((width, length, depth), bool)
    new[:, 1:, :-1] = (bits[:, 1:, :-1] != bits[:, :-1, 1:]).any((2, 3))[..., None]
    return new.sum(2).cumsum(1) - depth, [column[keep] for column, keep in zip(stacks, new, strict=True)]
