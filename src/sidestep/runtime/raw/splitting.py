"""The kernels that cut a block of bytes into records. They read up to 64 bytes past its end."""

from sidestep.native.intrinsics import count_ones, trailing_zeros
from sidestep.native.kernel import kernel
from sidestep.native.types import Bytes, Int32s
from sidestep.native.words import matches_in_64

RETURN = 13
KEEP_RETURN, DROP_RETURN, NEED_RETURN = range(3)
"""What a carriage return before the terminator means: data, part of the terminator, or a required part."""
UNROLLED = 4


@kernel
def split_records(
    data: Bytes, size: int, byte: int, returns: int, bounds: Int32s, room: int
) -> tuple[int, int]:
    """Stores each whole record's start and length. Gives their count, and where the rest begins.

    The count is -1 if there may be more records than `bounds` has room for.
    """
    found = 0
    for start in range(0, size, 64):
        if found + 64 > room:
            return -1, 0
        mask = matches_in_64(data + start, byte)
        mask &= -1 if size - start >= 64 else (1 << size - start) - 1
        ends, found = bounds + 2 * found, found + count_ones(mask)
        # Stores that may be void cost less than a loop whose length cannot be foreseen.
        for i in range(UNROLLED):
            ends[2 * i], mask = start + trailing_zeros(mask), mask & mask - 1
        while mask:
            ends = ends + 2
            ends[2 * UNROLLED - 2], mask = start + trailing_zeros(mask), mask & mask - 1
    count = begin = 0
    for i in range(found):
        end = bounds[2 * i]
        after_return = returns != KEEP_RETURN and end > begin and data[end - 1] == RETURN
        if after_return or returns != NEED_RETURN:
            bounds[2 * count], bounds[2 * count + 1] = begin, end - begin - after_return
            count, begin = count + 1, end + 1
    return count, begin


@kernel
def extreme_lengths(bounds: Int32s, count: int) -> tuple[int, int]:
    shortest, longest = 2**31, 0
    for i in range(count):
        shortest, longest = min(shortest, bounds[2 * i + 1]), max(longest, bounds[2 * i + 1])
    return shortest, longest
