"""The loops of distinct-patch convolutions that arrays cannot express. They run without the GIL."""

import numba
import numpy as np
from numba.extending import overload

from rlzoo.runtime.jit import jit


@jit(nogil=True)
def name_windows(
    grids: np.ndarray, corners: np.ndarray, offsets: tuple[int, ...], by_place: bool, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give equal windows one id. Windows are compared whole; the hash only says where to look.

    Args:
        grids: [B, N] integers.
        corners: [P] where each window starts in a grid.
        offsets: a window's elements, from its corner. As a tuple, its length is known to the compiler.
        by_place: whether equal windows at different corners count as different.
        limit: give up, returning no ids, once there are more than this many.

    Returns:
        [B, P] ids; [ids, len(offsets)] each id's contents; [ids] the corner where each was first seen.
    """
    ids = np.empty((len(grids), len(corners)), np.uint32)
    contents = np.empty((limit + 1, len(offsets)), grids.dtype)
    places = np.empty(limit + 1, np.int64)
    bits = int(np.log2(limit + 1)) + 2
    table = np.zeros(1 << bits, np.uint32)  # id + 1, by open addressing
    count = 0
    for b in range(len(grids)):
        grid = grids[b]
        before = grids[max(b - 1, 0)]
        for place in range(len(corners)):
            corner = np.uint64(corners[place])
            change = np.uint64(b == 0)
            for offset in offsets:  # unsigned indices spare the check for negative ones
                change |= np.uint64(grid[corner + np.uint64(offset)] ^ before[corner + np.uint64(offset)])
            if not change:  # most of a screen is as it was in the sample before
                ids[b, place] = ids[b - 1, place]
                continue
            mixed = np.uint64(place * by_place)
            for n in range(len(offsets)):
                word = contents[count, n] = grid[corner + np.uint64(offsets[n])]
                mixed = ((mixed >> np.uint64(32)) ^ mixed ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
            bucket = np.int64(mixed >> np.uint64(64 - bits))
            while table[bucket]:
                known = table[bucket] - 1
                change = np.uint64(by_place and places[known] != place)
                for n in range(len(offsets)):
                    change |= np.uint64(contents[known, n] ^ contents[count, n])
                if not change:
                    break
                bucket = (bucket + 1) & (len(table) - 1)
            else:
                if count == limit:
                    return ids[:0], contents[:0], places[:0]
                places[count] = place
                table[bucket] = count + 1
                count = count + 1
            ids[b, place] = table[bucket] - 1
    return ids, contents[:count], places[:count]


def widened(value: object) -> float:
    """Inside a kernel: a float as it is, or the bits of a bfloat16 as a float32."""
    raise TypeError("widened exists only inside compiled kernels")


@overload(widened, inline="always")
def _widened(value):  # type: ignore[no-untyped-def]  # Numba needs both signatures to be the same
    if value == numba.uint16:
        return lambda value: np.uint32(np.uint32(value) << 16).view(np.float32)
    return lambda value: value


@jit(nogil=True)
def add_rows(total: np.ndarray, index: np.ndarray, rows: np.ndarray) -> None:
    """Add each of `rows` to the row of `total` that `index` names."""
    for n in range(len(index)):
        target = total[index[n]]
        row = rows[n]
        for column in range(len(row)):
            target[column] += widened(row[column])


@jit(nogil=True)
def name_pairs(windows: np.ndarray, table_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give an id to each distinct pair of a position and a row in [N, positions] windows, position by position.

    Returns:
        [N, positions] ids; [ids] each id's row; [positions] where each position's ids end.
    """
    ids = np.empty(windows.shape, np.uint32)
    rows = np.empty(windows.size, np.uint32)
    ends = np.empty(windows.shape[1], np.int32)
    latest = np.full(table_rows, -1)  # each row's latest id
    count = 0
    for position in range(windows.shape[1]):
        first = count
        for n in range(len(windows)):
            row = windows[n, position]
            if latest[row] < first:
                latest[row] = count
                rows[count] = row
                count += 1
            ids[n, position] = latest[row]
        ends[position] = count
    return ids, rows[:count], ends


@jit(nogil=True)
def sum_rows(total: np.ndarray, index: np.ndarray, rows: np.ndarray) -> None:
    """Add to each row of `total` all the `rows` that the same row of `index` names."""
    for n in range(len(index)):
        for source in index[n]:
            for column in range(rows.shape[1]):
                total[n, column] += rows[source, column]


@jit(nogil=True)
def spread_rows(total: np.ndarray, index: np.ndarray, rows: np.ndarray) -> None:
    """Add each of `rows` to all the rows of `total` that the same row of `index` names."""
    for n in range(len(index)):
        for target in index[n]:
            for column in range(rows.shape[1]):
                total[target, column] += rows[n, column]


@jit(nogil=True)
def byte_moments(rows: np.ndarray) -> np.ndarray:
    """Return the mean and the variance of each column of uint8 `rows`, [2, columns], from exact sums."""
    sums = np.zeros((2, rows.shape[1]))
    for start in range(0, len(rows), 2**16):  # whose squares add up within 32 bits
        total = np.zeros(rows.shape[1], np.uint32)
        squares = np.zeros(rows.shape[1], np.uint32)
        for row in rows[start : start + 2**16]:
            for column in range(len(row)):
                value = np.uint32(row[column])
                total[column] += value
                squares[column] += np.uint32(value * value)
        sums[0] += total
        sums[1] += squares
    sums /= len(rows)
    sums[1] = np.maximum(sums[1] - sums[0] * sums[0], 0)
    return sums
