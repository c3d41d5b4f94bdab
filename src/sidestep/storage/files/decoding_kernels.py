"""The loops that read Parquet's pages. They trust nothing in them, and give -1 for what they cannot read.

Every value becomes a *word*: the bits of a number, or the address of a text and its length.
SLACK_BYTES can be read after the pages.
"""

from sidestep.base.values import QUIET_NAN_BITS
from sidestep.native.intrinsics import (
    address,
    as_floats,
    as_int32s,
    as_ints,
    below_unsigned,
    bytes_at,
    copy,
    copy_32,
    count_ones,
    fill,
    loose_word,
    shift_right_unsigned,
    stack,
    unlikely,
)
from sidestep.native.kernel import inline_kernel, kernel
from sidestep.native.types import Bytes, Ints
from sidestep.native.values import copy_16, trimmed_length
from sidestep.native.words import LOW_BITS, ONES
from sidestep.storage.files.page_kernels import (
    BYTE_ARRAY,
    DATA_PAGE,
    DATA_PAGE_V2,
    DICTIONARY_PAGE,
    DOUBLE,
    INT32,
    PLAIN,
    PLAIN_DICTIONARY,
    RLE,
    RLE_DICTIONARY,
)
from sidestep.storage.files.thrift import BINARY, FALSE, I32, I64, STRUCT, TRUE
from sidestep.storage.incoming import convert_integers

# What is noted of a page. Its body is its content, less the levels that a page of version 2 has before it.
START, STORED_SIZE, CHECKSUM, KIND, VALUES, ENCODING, BODY, BODY_SIZE, PACKED_SIZE, PAGE_SLOTS = range(10)
HEADER_FIELDS, DETAIL_FIELDS = 4, 7
NTH_BITS = 0x8040_2010_0804_0201 - 2**64
"""Bit n of byte n."""
HEADER_BYTES = 8 * (1 + HEADER_FIELDS + DETAIL_FIELDS)
ABSENT = -(2**40)
LENGTH_BITS = 16
LENGTH_MASK = (1 << LENGTH_BITS) - 1


@inline_kernel
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    """Its value, which is never negative, and its end."""
    value, shift = 0, 0
    while data[at] > 0x7F and shift < 63:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | (data[at] << shift if shift < 63 else 0), at + 1


@inline_kernel
def _read_header(data: Bytes, at: int, end: int, header: Ints, details: Ints) -> int:
    """Notes its numbers and flags by their places in parquet.thrift. Gives its end."""
    depth, outer, inner = 0, 0, 0
    while at < end:
        step, kind = data[at] >> 4, data[at] & 15
        at, value = at + 1, int(kind == TRUE)
        if not kind:
            if not depth:
                return at
            depth -= 1
            continue
        if kind == I32 or kind == I64:
            value, at = _varint(data, at)
            value = value >> 1 ^ -(value & 1)
        elif kind == BINARY:
            value, at = _varint(data, at)
            at += min(value, end)
        elif kind > FALSE and kind != STRUCT:
            return -1
        outer, inner = (outer + step, 0) if depth == 0 else (outer, inner + step * (depth == 1))
        if not step:
            return -1
        if depth == 0 and outer <= HEADER_FIELDS:
            header[outer] = value
        elif depth == 1 and inner <= DETAIL_FIELDS:
            details[inner] = value
        depth += kind == STRUCT
    return -1


@kernel
def list_pages(
    data: Bytes, end: int, rows: int, is_optional: bool, is_packed: bool, pages: Ints, most: int
) -> int:
    """Gives how many hold the rows. Only the first can be a dictionary."""
    at, count, header = 0, 0, as_ints(stack(HEADER_BYTES))
    details = header + HEADER_FIELDS
    while rows and count < most:
        for field in range(1 + HEADER_FIELDS + DETAIL_FIELDS):
            header[field] = ABSENT
        at = _read_header(data, at, end, header, details)
        kind, size, stored, values = header[1], header[2], header[3], details[1]
        encoding, levels, compresses = details[2], 0, is_packed
        if kind == DATA_PAGE_V2:
            encoding, levels, compresses = details[4], details[5], is_packed and details[7] != 0
            is_usual = 0 <= values <= rows and details[6] == 0
        elif kind == DATA_PAGE:
            is_usual = 0 <= values <= rows and (details[3] == RLE or not is_optional)
        else:
            is_usual = kind == DICTIONARY_PAGE and count == 0 and 0 <= values <= size
        is_usual &= (encoding == PLAIN) | (encoding == PLAIN_DICTIONARY) | (encoding == RLE_DICTIONARY)
        if at < 0 or not (is_usual and 0 <= levels <= stored <= end - at and levels <= size < 1 << 31):
            return -1
        packed = stored - levels if compresses else 0
        if not packed and size != stored:
            return -1
        page = pages + count * PAGE_SLOTS
        page[START], page[STORED_SIZE], page[CHECKSUM] = address(data + at), stored, header[4]
        page[KIND], page[VALUES], page[ENCODING] = kind, values, encoding
        page[BODY], page[BODY_SIZE], page[PACKED_SIZE] = page[START] + levels, size - levels, packed
        at, count, rows = at + stored, count + 1, rows - values * (kind != DICTIONARY_PAGE)
    return -1 if rows else count


@kernel
def join_pages(pages: Ints, count: int, has_lengths: bool, out: Bytes) -> int:
    """Copies compressed bodies end to end, without their own lengths. Gives the size of that."""
    at = 0
    for number in range(count):
        page, start = pages + number * PAGE_SLOTS, 0
        if has_lengths:
            size, start = _varint(bytes_at(page[BODY]), 0)
            if size != page[BODY_SIZE] or start > page[PACKED_SIZE]:
                return -1
        copy(out + at, bytes_at(page[BODY] + start), page[PACKED_SIZE] - start)
        at += page[PACKED_SIZE] - start
    return at


@kernel
def read_plain(data: Bytes, at: int, end: int, count: int, kind: int, shift: int, out: Ints) -> int:
    """`shift` is added to 32-bit integers."""
    if kind == BYTE_ARRAY:
        for i in range(count):
            size = as_int32s(data + at)[0]
            at += 4
            if unlikely(not 0 <= size <= min(end - at, LENGTH_MASK)):
                return -1
            out[i] = address(data + at) << LENGTH_BITS | trimmed_length(data + at, size)
            at += size
    elif count * (4 if kind == INT32 else 8) > end - at:
        return -1
    elif kind == DOUBLE:
        copy(out, data + at, 8 * count)
    elif kind == INT32:
        for i in range(count):
            as_floats(out)[i] = float(as_int32s(data + at)[i] + shift)
    elif not convert_integers(as_ints(data + at), count, as_floats(out)):
        return -1
    return 0


@inline_kernel
def _read_coded(data: Bytes, at: int, end: int, count: int, known: Ints, distinct: int, out: Ints) -> int:
    width, done = data[at], 0
    at, mask = at + 1, (1 << min(width, 32)) - 1
    while done < count:
        if at >= end or width > 32:
            return -1
        header, at = _varint(data, at)
        length, run = min(header >> 1, count) * (8 if header & 1 else 1), out + done
        size = (length >> 3) * width if header & 1 else width + 7 >> 3
        length = min(length, count - done)
        if (length * width + 7 >> 3 if header & 1 else size) > end - at:
            return -1
        if header & 1:
            for i in range(length):
                number = loose_word(data + (at + (i * width >> 3))) >> (i * width & 7) & mask
                if unlikely(not below_unsigned(number, distinct)):
                    return -1
                run[i] = known[number]
        else:
            number = loose_word(data + at) & (1 << 8 * size) - 1
            if number >= distinct:
                return -1
            word = known[number]
            for i in range(length):
                run[i] = word
        at, done = at + size, done + length
    return 0


@inline_kernel
def _read_levels(data: Bytes, end: int, count: int, present: Bytes) -> int:
    """Gives how many values are present. `present` has room for seven more."""
    at, done, found = 0, 0, 0
    while done < count:
        header, at = _varint(data, at)
        size = header >> 1 if header & 1 else 1
        if size > end - at:
            return -1
        length = min(8 * size if header & 1 else header >> 1, count - done)
        if header & 1:
            for i in range(length + 7 >> 3):
                bits = data[at + i] & (1 << min(length - 8 * i, 8)) - 1
                spread = bits * ONES & NTH_BITS
                as_ints(present + done)[i] = spread + LOW_BITS >> 7 & ONES
                found += count_ones(bits)
        elif data[at] > 1:
            return -1
        else:
            fill(present + done, data[at], length)
            found += length * data[at]
        at, done = at + size, done + length
    return found


@kernel
def read_pages(
    pages: Ints,
    count: int,
    kind: int,
    shift: int,
    is_optional: bool,
    known: Ints,
    distinct: int,
    present: Bytes,
    out: Ints,
) -> int:
    """The words of these data pages, whose dictionary is `known`. Gives the number of nulls."""
    nulls, null_word = 0, address(pages) << LENGTH_BITS if kind == BYTE_ARRAY else QUIET_NAN_BITS
    for number in range(count):
        page = pages + number * PAGE_SLOTS
        data, at, end, rows = bytes_at(page[BODY]), 0, page[BODY_SIZE], page[VALUES]
        values = rows
        if is_optional:
            levels, size = bytes_at(page[START]), page[STORED_SIZE] - (page[PACKED_SIZE] or end)
            if page[KIND] == DATA_PAGE:
                levels, size = data + 4, as_int32s(data)[0]
                at = 4 + size
            values = _read_levels(levels, size, rows, present) if size >= 0 and at <= end else -1
        if values < 0:
            return -1
        if page[ENCODING] == PLAIN:
            outcome = read_plain(data, at, end, values, kind, shift, out)
        else:
            outcome = _read_coded(data, at, end, values, known, distinct, out)
        if outcome < 0:
            return -1
        nulls += rows - values
        for row in range(rows - 1, -1 if values < rows else rows, -1):
            values -= present[row]
            out[row] = out[values] & -present[row] | null_word & present[row] - 1
        out += rows
    return nulls


@kernel
def measure_texts(words: Ints, count: int) -> tuple[int, int]:
    """The sum of their lengths, and the greatest."""
    total, longest = 0, 0
    for i in range(count):
        total += words[i] & LENGTH_MASK
        longest = max(longest, words[i] & LENGTH_MASK)
    return total, longest


@kernel
def gather_texts(words: Ints, count: int, longest: int, out: Bytes) -> None:
    """Copies the texts, into room with slack, and leaves in each word where its text ends there."""
    at = 0
    for i in range(count):
        text, size = bytes_at(shift_right_unsigned(words[i], LENGTH_BITS)), words[i] & LENGTH_MASK
        if longest <= 8:
            as_ints(out + at)[0] = loose_word(text)
        elif longest <= 16:
            copy_16(out + at, text)
        elif size <= 32:
            copy_32(out + at, text)
        else:
            copy(out + at, text, size)
        at += size
        words[i] = at
