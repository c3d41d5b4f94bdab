"""One column of a Parquet row group, from its pages straight to our own form.

By way of pyarrow's arrays it takes twice as long. What is unusual or damaged is left to pyarrow.
"""

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow._parquet as pq
from numpy.typing import NDArray

from sidestep.native.values import SLACK_BYTES
from sidestep.storage.arrays import TEXT_TYPE, number_array
from sidestep.storage.buffers import allocate, empty
from sidestep.storage.files import decoding_kernels as kernels
from sidestep.storage.files import thrift
from sidestep.storage.files.datafile import DataFile
from sidestep.storage.files.decoding_kernels import (
    BODY,
    BODY_SIZE,
    CHECKSUM,
    ENCODING,
    KIND,
    PACKED_SIZE,
    START,
    STORED_SIZE,
    VALUES,
)
from sidestep.storage.files.page_kernels import BYTE_ARRAY, DICTIONARY_PAGE, DOUBLE, INT32, INT64, PLAIN
from sidestep.storage.incoming import is_text, plain_type
from sidestep.storage.temporal import DAYS_FROM_1960_TO_1970

FEWEST_PAGE_ROWS = 64
"""On average."""
LARGEST_CHUNK = 1 << 30
CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD")
_NUMBERS = {
    ("DOUBLE", pa.float64()): DOUBLE,
    ("INT64", pa.int64()): INT64,
    **{("INT32", kind): INT32 for kind in (pa.int8(), pa.int16(), pa.int32(), pa.date32())},
}
Words = NDArray[np.int64]


class Unusual(Exception):
    """pyarrow has to read this column, or say what is wrong with it."""


class Layout(NamedTuple):
    kind: int
    shift: int
    is_optional: bool


def layout_of(stored: pq.ColumnSchema, kind: pa.DataType) -> Layout:
    kind, physical = plain_type(kind), stored.physical_type
    found = BYTE_ARRAY if physical == "BYTE_ARRAY" and is_text(kind) else _NUMBERS.get((physical, kind))
    if found is None or stored.max_repetition_level or stored.max_definition_level > 1:
        raise Unusual
    return Layout(found, DAYS_FROM_1960_TO_1970 * (kind == pa.date32()), stored.max_definition_level == 1)


def _checked(outcome: int) -> int:
    if outcome < 0:
        raise Unusual
    return outcome


def _decompressed(pages: Words, codec: str) -> pa.Buffer:
    """All pages and some slack in one call, since a call for each would queue for the GIL.

    Zstandard's frames can follow each other, and so can Snappy's elements after one total length.
    """
    size, is_snappy = int(pages[:, BODY_SIZE].sum()) + SLACK_BYTES, codec == "SNAPPY"
    head = thrift.varint(size) if is_snappy else b""
    tail = pa.compress(bytes(SLACK_BYTES), codec, asbytes=True)[is_snappy:]
    joined = empty(len(head) + int(pages[:, PACKED_SIZE].sum()) + len(tail), np.uint8)
    end = len(head) + _checked(kernels.join_pages.run(pages, len(pages), is_snappy, joined[len(head) :]))
    joined = joined[: end + len(tail)]
    joined[: len(head)], joined[end:] = list(head), list(tail)
    try:
        return pa.decompress(joined, size, codec)
    except (OSError, pa.ArrowInvalid) as error:
        raise Unusual from error


class ColumnPages:
    def __init__(self, file: DataFile, chunk: pq.ColumnChunkMetaData, layout: Layout, rows: int) -> None:
        start, size, codec = chunk.data_page_offset, chunk.total_compressed_size, chunk.compression
        start = min(chunk.dictionary_page_offset or start, start)
        if codec not in CODECS or chunk.num_values != rows or not 0 < start < start + size <= file.size:
            raise Unusual
        content, is_packed = file.read_large(start, size, SLACK_BYTES), codec != "UNCOMPRESSED"
        pages = np.empty((rows // FEWEST_PAGE_ROWS + 2, kernels.PAGE_SLOTS), np.int64)
        count = kernels.list_pages.run(content, size, rows, layout.is_optional, is_packed, pages, len(pages))
        pages = pages[: _checked(count)]
        if pages[:, BODY_SIZE].sum() > min(chunk.total_uncompressed_size, LARGEST_CHUNK):
            raise Unusual
        for page in pages[pages[:, CHECKSUM] != kernels.ABSENT].tolist():
            stored = content.slice(page[START] - content.address, page[STORED_SIZE])
            if zlib.crc32(stored) != page[CHECKSUM] % 2**32:
                raise Unusual
        self.buffers = [content]
        """The pages and the words point into these."""
        if len(packed := pages[:, PACKED_SIZE].nonzero()[0]):
            self.buffers.append(_decompressed(pages[packed], codec))
            sizes = pages[packed, BODY_SIZE]
            pages[packed, BODY] = self.buffers[-1].address + sizes.cumsum() - sizes
        first = pages[0].tolist()
        has_dictionary = first[KIND] == DICTIONARY_PAGE
        self.layout, self.pages = layout, pages[has_dictionary:]
        self.known = known = empty(first[VALUES] * has_dictionary, np.int64)
        span = first[BODY], 0, first[BODY_SIZE]
        _checked(kernels.read_plain.run(*span, len(known), layout.kind, layout.shift, known))

    def _words(self, pages: Words) -> tuple[Words, int]:
        """A zero and then each row's word; and how many are null."""
        # The rows start on a cache line, as other columns do.
        words = empty(int(pages[:, VALUES].sum()) + 8, np.int64)[7:]
        words[0] = 0
        present = empty(int(pages[:, VALUES].max()) + 8, np.uint8)
        nulls = kernels.read_pages.run(
            pages, len(pages), *self.layout, self.known, len(self.known), present, words[1:]
        )
        return words, _checked(nulls)

    def column(self) -> tuple[pa.Array, pa.Array | None]:
        """With its entry for `Batch.nullable`."""
        words, nulls = self._words(self.pages)
        rows = len(words) - 1
        if self.layout.kind != BYTE_ARRAY:
            numbers = number_array(words[1:].view(np.float64))
            return numbers, None if nulls or self.layout.kind == DOUBLE else numbers
        size, longest = kernels.measure_texts.run(words[1:], rows)
        text = allocate(size + SLACK_BYTES)
        kernels.gather_texts.run(words[1:], rows, longest, text)
        return pa.Array.from_buffers(TEXT_TYPE, rows, [None, pa.py_buffer(words), text]), None

    def longest_text(self) -> int:
        def longest(words: Words) -> int:
            return int(kernels.measure_texts.run(words, len(words))[1])

        # A dictionary may hold more than the rows use, but its longest text mostly turns up early.
        is_coded = len(self.pages) > 1 and not (self.pages[:, ENCODING] == PLAIN).any()
        if is_coded and longest(self._words(self.pages[:1])[0]) == longest(self.known):
            return longest(self.known)
        return longest(self._words(self.pages)[0])
