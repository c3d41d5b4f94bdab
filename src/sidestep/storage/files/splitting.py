"""Delimited text as columns of text. Libraries, PROC IMPORT and CAS each have their own rules for types."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyarrow import csv

from sidestep.storage.arrays import STRING_TYPE

BLOCK_BYTES = 8 << 20


def text_reader(
    source: pa.NativeFile | pa.Buffer,
    delimiter: str,
    width: int,
    *,
    may_be_narrower: bool = False,
    kind: pa.DataType = STRING_TYPE,
    encoding: str = "utf8",
    skipped_lines: int = 0,
    block_bytes: int = BLOCK_BYTES,
    keeps_empty_lines: bool = False,
    use_threads: bool = False,
    on_wrong_width: Callable[[Any], str] | None = None,
) -> pa.RecordBatchReader:
    """Every record has `width` fields or, with `may_be_narrower`, as many as the first."""
    names = [f"f{place}" for place in range(width)]
    reading = csv.ReadOptions(
        use_threads=use_threads,
        block_size=block_bytes,
        skip_rows=skipped_lines,
        column_names=None if may_be_narrower else names,
        autogenerate_column_names=may_be_narrower,
        encoding=encoding,
    )
    parsing = csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        ignore_empty_lines=not keeps_empty_lines,
        invalid_row_handler=on_wrong_width,
    )
    return csv.open_csv(source, reading, parsing, csv.ConvertOptions(column_types=dict.fromkeys(names, kind)))


def is_bad_utf8(error: Exception) -> bool:
    return isinstance(error, pa.ArrowInvalid) and "invalid UTF8" in str(error)
