"""Finds the records of delimited text, and splits plain ones faster than pyarrow's general reader."""

import numpy as np
import pyarrow as pa

from sidestep.native.intrinsics import copy, count_ones, fill, stack, trailing_zeros, unlikely
from sidestep.native.kernel import inline_kernel, kernel
from sidestep.native.types import Bytes, Int32s, Ints
from sidestep.native.values import BLANK, SLACK_BYTES, copy_over
from sidestep.native.words import list_bits, matches_in_64
from sidestep.storage.arrays import TEXT_TYPE
from sidestep.storage.buffers import allocate, empty

FEED, RETURN, QUOTE = 10, 13, 34
UNROLLED = 12


@inline_kernel
def _whole_64(data: Bytes, left: int, delimiter: int, spare: Bytes) -> Bytes:
    """The next 64 bytes, with letters after the last."""
    if left >= 64:
        return data
    fill(spare, ord("a") + (delimiter == ord("a")), 64)
    copy(spare, data, left)
    return spare


@kernel
def whole_records(data: Bytes, size: int, delimiter: int) -> tuple[int, int, int]:
    """The size of those that have their line end, and how many line feeds and carriage returns they hold.

    A quotation mark within a value, as in 5" pipe, is a plain character.
    """
    end, feeds, returns, all_feeds, all_returns = 0, 0, 0, 0, 0
    is_quoted, closed, spare = False, -1, stack(64)
    for start in range(0, size, 64):
        part = _whole_64(data + start, size - start, delimiter, spare)
        mask = matches_in_64(part, QUOTE) | matches_in_64(part, FEED) | matches_in_64(part, RETURN)
        while mask:
            at, mask = start + trailing_zeros(mask), mask & mask - 1
            if data[at] != QUOTE:
                all_feeds += data[at] == FEED
                all_returns += data[at] == RETURN
                if not is_quoted:
                    end, feeds, returns = at + 1, all_feeds, all_returns
            elif is_quoted:
                is_quoted, closed = False, at + 1
            elif at == end or at == closed or data[at - 1] == delimiter:
                is_quoted = True
            else:
                is_quoted = at > 1 and data[at - 1] == BLANK and data[at - 2] == delimiter
    return end, feeds, returns


@kernel
def has_spaced_quote(data: Bytes, size: int, delimiter: int) -> bool:
    """Whether a blank stands between a delimiter and a quotation mark."""
    found = False
    for at in range(size - 2):
        found |= (data[at] == delimiter & 0xFF) & (data[at + 1] == BLANK) & (data[at + 2] == QUOTE)
    return found


@kernel
def _find_ends(data: Bytes, size: int, delimiter: int, ends: Int32s) -> tuple[int, int, int]:
    """Notes where each field ends. Gives how many fields, line feeds and carriage returns there are."""
    fields, feeds, returns, last = 0, 0, 0, stack(64)
    for start in range(0, size, 64):
        part = _whole_64(data + start, size - start, delimiter, last)
        lines = matches_in_64(part, FEED)
        mask, found = lines | matches_in_64(part, delimiter), ends + fields
        fields, feeds = fields + count_ones(mask), feeds + count_ones(lines)
        returns += count_ones(matches_in_64(part, RETURN))
        if mask:
            list_bits(mask, start, found, UNROLLED)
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
