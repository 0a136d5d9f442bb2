"""The loops that bring a layer up to date from the changes in its input. They run without the GIL."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from rlzoo.runtime.jit import jit


@jit(nogil=True)
def changed_rows(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the rows in which two [N, C] arrays of bytes differ."""
    changed = np.empty(len(after), np.int64)
    count = 0
    for row in range(len(after)):
        change = np.uint8(0)
        for column in range(after.shape[1]):
            change |= before[row, column] ^ after[row, column]
        changed[count] = row
        count += change != 0
    return changed[:count]


@jit(nogil=True)
def spread_changes(
    changed: np.ndarray, values: np.ndarray, inputs: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Write new values into a convolution's input, and bring its sums up to date. All arrays are contiguous.

    Args:
        changed: [N] places in B * H * W.
        values: [N, C] the new inputs there.
        inputs: [B, H, W, C].
        weights: [stride, stride, C, rows, columns, F]. An input's place within the stride and its channel pick a block,
            which has its weights in each of the windows that cover it. F is a multiple of 16.
        sums: [B, H', W', F].

    Returns:
        The places in B * H' * W' whose sums have changed, and the ReLU of the sums there.
    """
    batch, height, width, channels = inputs.shape
    down, across, _, rows, columns, filters = weights.shape
    _, out_height, out_width, _ = sums.shape
    block_size = rows * columns * filters
    reached = np.zeros((out_height, out_width, batch), np.bool_)
    gaps = np.empty(channels, np.float32)
    blocks = np.empty(channels, np.int64)  # where each gap's block starts in `weights`
    for n in range(len(changed)):
        b, place = divmod(changed[n], height * width)
        y, x = divmod(place, width)
        first_block = (y % down * across + x % across) * channels
        count = np.uint64(0)
        old = inputs[b, y, x]
        new = values[n]
        for channel in range(channels):
            gap = new[channel] - old[channel]
            old[channel] = new[channel]
            gaps[count] = gap
            blocks[count] = (first_block + channel) * block_size
            count += np.uint64(gap != 0)
        if not count:
            continue
        top = y // down - rows + 1  # the first window that would cover it, if the image had no edges
        left = x // across - columns + 1
        start = max(0, left)
        stop = min(out_width, left + columns)
        for row in range(max(0, top), min(out_height, top + rows)):
            for column in range(start, stop):
                reached[row, column, b] = True
            target = ((b * out_height + row) * out_width + start) * filters
            source = ((row - top) * columns + start - left) * filters
            length = (stop - start) * filters  # a row of windows is one run, in the sums and in a block
            for done in range(0, length - 63, 64):
                _add_blocks(64, sums, target + done, weights, source + done, blocks, gaps, count)
            for done in range(length - length % 64, length, 16):
                _add_blocks(16, sums, target + done, weights, source + done, blocks, gaps, count)

    ys, xs, bs = reached.nonzero()  # place by place, so that a dense layer's weights stay in the cache
    outputs = np.empty((len(bs), filters), np.float32)
    for n in range(len(bs)):
        before_relu = sums[bs[n], ys[n], xs[n]]
        for f in range(filters):
            outputs[n, f] = 0 if before_relu[f] < 0 else before_relu[f]
    return (bs * out_height + ys) * out_width + xs, outputs


@intrinsic(prefer_literal=True)
def _add_blocks(_typing, lanes, sums, target, weights, source, blocks, gaps, count):  # type: ignore[no-untyped-def]
    """For each n below `count`, add `gaps[n] * weights[source + blocks[n]:]` to `sums[target:]`, for `lanes` elements.

    Written as a loop, it would store the sums after every term. As one vector, they stay in registers.
    Weights of type uint16 are the bits of bfloat16s.
    """
    floats = ir.VectorType(ir.FloatType(), lanes.literal_value)
    words = ir.VectorType(ir.IntType(32), floats.count)
    stored = ir.VectorType(ir.IntType(16), floats.count) if weights.dtype == numba.uint16 else floats

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, sums, target, weights, source, blocks, gaps, count = (
            context.make_array(kind)(context, builder, value).data if isinstance(kind, numba.types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        place = builder.bitcast(builder.gep(sums, [target]), floats.as_pointer())
        total = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range(builder, count) as loop:
            start = builder.add(source, builder.load(builder.gep(blocks, [loop.index])))
            weight = builder.load(builder.bitcast(builder.gep(weights, [start]), stored.as_pointer()), align=2)
            if stored is not floats:
                weight = builder.bitcast(builder.shl(builder.zext(weight, words), words([16] * words.count)), floats)
            gap = builder.insert_element(floats(None), builder.load(builder.gep(gaps, [loop.index])), words.element(0))
            term = builder.fmul(weight, builder.shuffle_vector(gap, gap, words(None)), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.fadd(builder.load(place, align=4), builder.load(total)), place, align=4)

    return numba.void(lanes, sums, target, weights, source, blocks, gaps, count), generate
