"""Splits plain delimited text, several times as fast as pyarrow's general reader."""

import numpy as np
import pyarrow as pa

from sidestep.native.intrinsics import copy, count_ones, fill, stack, trailing_zeros, unlikely
from sidestep.native.kernel import kernel
from sidestep.native.types import Bytes, Int32s, Ints
from sidestep.native.values import BLANK, SLACK_BYTES, copy_over
from sidestep.native.words import matches_in_64
from sidestep.storage.arrays import TEXT_TYPE
from sidestep.storage.buffers import allocate, empty

FEED, RETURN, QUOTE = 10, 13, 34
UNROLLED = 12


@kernel
def _find_ends(data: Bytes, size: int, delimiter: int, ends: Int32s) -> tuple[int, int, int]:
    """Notes where each field ends. Gives how many fields, line feeds and carriage returns there are."""
    fields, feeds, returns, last = 0, 0, 0, stack(64)
    for start in range(0, size, 64):
        part = data + start
        if size - start < 64:
            fill(last, ord("a") + (delimiter == ord("a")), 64)
            copy(last, part, size - start)
            part = last
        lines = matches_in_64(part, FEED)
        mask, found = lines | matches_in_64(part, delimiter), ends + fields
        fields, feeds = fields + count_ones(mask), feeds + count_ones(lines)
        returns += count_ones(matches_in_64(part, RETURN))
        while mask:
            for i in range(UNROLLED):
                found[i], mask = start + trailing_zeros(mask), mask & mask - 1
            found = found + UNROLLED
    return fields, feeds, returns


@kernel
def _count_line_ends(data: Bytes, ends: Int32s, width: int, rows: int) -> tuple[int, int]:
    """How many of these fields end at a line feed, and how many of them at a carriage return before it."""
    feeds = returns = 0
    for row in range(rows):
        feeds += data[ends[row * width]] == FEED
        returns += data[ends[row * width] - 1] == RETURN
    return feeds, returns


@kernel
def _copy_column(data: Bytes, ends: Int32s, width: int, rows: int, offsets: Ints, text: Bytes) -> int:
    """`ends` starts with that of the field before the column's first. Gives the size of the text."""
    size = offsets[0] = 0
    for row in range(rows):
        start, end = ends[row * width] + 1, ends[row * width + 1]
        while start < end and (data[end - 1] == BLANK or data[end - 1] == RETURN):
            end -= 1
        while start < end and unlikely(data[start] == BLANK):
            start += 1
        copy_over(text + size, data + start, end - start)
        size = offsets[row + 1] = size + end - start
    return size


def plain_columns(block: bytes, delimiter: int, width: int) -> list[pa.Array] | None:
    """The trimmed fields; or None unless each line has `width` of them, at least two, and no quotes."""
    if width < 2 or not block.endswith(b"\n") or QUOTE in block:
        return None
    data, ends = np.frombuffer(block, np.uint8), empty(len(block) + 1 + UNROLLED, np.int32)
    ends[0] = -1
    fields, rows, returns = _find_ends.run(data, len(block), delimiter, ends[1:])
    if fields != rows * width or _count_line_ends.run(data, ends[width:], width, rows) != (rows, returns):
        return None
    spare, columns = empty(len(block) + SLACK_BYTES, np.uint8), []
    for place in range(width):
        offsets = allocate(8 * rows + 8)
        size = _copy_column.run(data, ends[place:], width, rows, offsets, spare)
        text = empty(size, np.uint8)
        text[:] = spare[:size]
        columns.append(pa.Array.from_buffers(TEXT_TYPE, rows, [None, offsets, pa.py_buffer(text)]))
    return columns
