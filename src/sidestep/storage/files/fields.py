"""Splitting a delimited file into fields, whatever its delimiter and whatever stands above its headings."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sidestep.base.errors import SASError
from sidestep.storage.files.datafile import DataFile, Settings
from sidestep.storage.files.headings import SAMPLED_ROWS, heading_row, usual_width
from sidestep.storage.files.splitting import is_bad_utf8, text_reader
from sidestep.storage.incoming import native_array
from sidestep.storage.table import Batch

DELIMITERS = ",;\t|"
SAMPLED_CHARACTERS = 1 << 17


def _sample_rows(sample: str, delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader, rows, lines = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter), [], []
    for _, row in zip(range(SAMPLED_ROWS), reader, strict=False):
        rows.append(row)
        lines.append(reader.line_num)
    return rows, lines


def _likeliest_delimiter(sample: str) -> str:
    def merit(delimiter: str) -> tuple[int, int]:
        width, rows = usual_width(_sample_rows(sample, delimiter)[0])
        return rows * (width > 1), width

    return max(DELIMITERS, key=merit)


class Fields:
    def __init__(self, file: DataFile, settings: Settings) -> None:
        self.file = file
        self.encoding = settings.encoding or "utf-8"
        head = io.BytesIO(file.read(0, min(file.size, 8 * SAMPLED_CHARACTERS)))
        with self._as_text():
            text = io.TextIOWrapper(head, self.encoding, newline="")
            sample = text.read(SAMPLED_CHARACTERS - 1).removeprefix("\ufeff")
            if "\0" in sample:
                raise UnicodeError
        declared = sample[:4].lower() == "sep=" and len(sample) > 4 and sample[4] in DELIMITERS
        self.delimiter = sample[4] if declared else _likeliest_delimiter(sample)
        rows, lines = _sample_rows(sample, self.delimiter)
        rows, lines = rows[declared:], lines[declared:]
        number = heading_row(rows)
        if number is None:
            raise SASError(f"The file {file.name} has no line of headings.")
        self.headings, self.skipped_lines = rows[number], lines[number]
        if any(cell.strip() for row in rows[:number] for cell in row):
            settings.note(f"The headings of {file.name} were taken from line {self.skipped_lines}.")

    @contextmanager
    def _as_text(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, pa.ArrowInvalid) as error:
            if not isinstance(error, UnicodeError) and not is_bad_utf8(error):
                raise
            message = (
                f"The file {self.file.name} is not {self.encoding.upper()} text, or it holds zero bytes."
            )
            hint = "Save it as UTF-8, or name its encoding with the LIBNAME option INENCODING=."
            raise SASError(message, hint=hint) from None

    def batches(self) -> Iterator[Batch]:
        """A text column for each heading."""
        spaced = len(self.headings) > 1 and all(heading.startswith(" ") for heading in self.headings[1:])
        last = b""
        with self._as_text():
            for part in self._parsed():
                arrays = [pc.ascii_ltrim(array, " ") for array in part.columns] if spaced else part.columns
                batch = Batch(len(part), [native_array(array, "") for array in arrays])
                last = batch.columns[-1][-1].as_py() if batch.rows else last
                yield batch
        if self._is_unclosed(last):
            raise self.file.damaged("a quotation mark is never closed")

    def _is_unclosed(self, last_value: bytes) -> bool:
        """The parser takes the end of the file for a closing quote, which would hide a cut or lose rows."""
        size = min(self.file.size, 2 * len(last_value) + 256)
        tail = self.file.read(self.file.size - size, size).replace(b"\0", b"").rstrip()
        quoted = b"\n" in last_value or tail.endswith(self.delimiter.encode() + b'"' + last_value)
        return quoted and not tail.rstrip(b"\r\n\x1a " + self.delimiter.encode()).endswith(b'"')

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        width, wrong = len(self.headings), []

        def judge(row: Any) -> str:
            if not row.text.strip(self.delimiter + " \t\x1a"):
                return "skip"
            wrong.append(row)
            return "error"

        try:
            yield from text_reader(
                self.file.stream(),
                self.delimiter,
                width,
                encoding=self.encoding,
                skipped_lines=self.skipped_lines,
                on_wrong_width=judge,
            )
        except pa.ArrowInvalid as error:
            if wrong:
                counts = f"{wrong[0].actual_columns} fields where the headings have {width}"
                message = f"Row {wrong[0].number} of {self.file.name} has {counts}: {wrong[0].text[:60]!r}."
                hint = "The file may be cut short, or a value may need quotes."
                raise SASError(message, hint=hint) from None
            if "Empty CSV file" not in str(error) and "Could not skip initial" not in str(error):
                raise
