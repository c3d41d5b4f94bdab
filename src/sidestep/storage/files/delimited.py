"""CSV and its relatives, as people save them."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sidestep.base.errors import SASError
from sidestep.base.schema import Column, Schema
from sidestep.storage.arrays import NUMBER_TYPE, STRING_TYPE, TEXT_TYPE, numbers_of, text_array
from sidestep.storage.batching import longest_text, text_parts
from sidestep.storage.files.datafile import DataFile, FileTable, Settings
from sidestep.storage.files.fields import Fields
from sidestep.storage.files.headings import column_names, remarks
from sidestep.storage.files.ipc import write_batches
from sidestep.storage.gather import take_batch
from sidestep.storage.incoming import LARGEST_EXACT_INTEGER, column_for, native_array, with_length
from sidestep.storage.outgoing import DATE_TYPE, DATETIME_TYPE, TIME_TYPE
from sidestep.storage.spool import Piece, Spool
from sidestep.storage.table import Batch, Batches, Bound, Table

MISSING_WORDS = text_array(b",.,NA,N/A,n/a,#N/A,NaN,nan,NULL,null".split(b",")).view(STRING_TYPE)


def _numbers(text: pa.Array) -> pa.Array:
    numbers = text.cast(NUMBER_TYPE)
    offsets, data = text_parts(text)
    starts = (offsets[:-1] - offsets[0])[np.diff(offsets) > 1]
    sizes = np.abs(numbers_of(numbers.drop_null()))
    has_leading_zero = np.any((data[starts] == ord("0")) & (data[starts + 1] - np.uint8(ord("0")) < 10))
    is_long = np.any(sizes >= LARGEST_EXACT_INTEGER) and _any_match(text, "^[-+]?[0-9]{16,}$")
    if has_leading_zero or is_long or not np.isfinite(sizes).all():
        raise pa.ArrowInvalid  # Codes and identifiers would lose digits.
    return numbers


def _any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def _numbers_with_commas(text: pa.Array) -> pa.Array:
    if _any_match(text, r"\."):
        raise pa.ArrowInvalid
    return _numbers(pc.replace_substring(text, ",", "."))


def _times(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, "^", "1970-01-01 ").cast(DATETIME_TYPE).cast(TIME_TYPE)


class _Reading(NamedTuple):
    kind: pa.DataType
    convert: Callable[[pa.Array], pa.Array]


_WITH_COMMAS = _Reading(NUMBER_TYPE, _numbers_with_commas)
_READINGS = [
    _Reading(NUMBER_TYPE, _numbers),
    _WITH_COMMAS,
    _Reading(DATE_TYPE, lambda text: text.cast(DATE_TYPE)),
    _Reading(DATETIME_TYPE, lambda text: text.cast(DATETIME_TYPE)),
    _Reading(DATETIME_TYPE, lambda text: text.cast(pa.timestamp("us", "UTC"))),
    _Reading(TIME_TYPE, _times),
]


def _present(array: pa.Array) -> pa.Array:
    """Trimmed text, with nulls for the words that mean a missing number."""
    text = pc.ascii_trim_whitespace(array.view(STRING_TYPE))
    missing = pc.is_in(text, value_set=MISSING_WORDS)
    return pc.if_else(missing, pa.nulls(len(text), STRING_TYPE), text) if missing.true_count else text


def _accepts(reading: _Reading, text: pa.Array) -> bool:
    try:
        reading.convert(text[:64])  # A failure takes as long as a success, so try a few values first.
        reading.convert(text)
    except pa.ArrowInvalid:
        return False
    return True


class _Survey:
    """What a column's values allow it to be. The first reading that fits them all wins."""

    def __init__(self, delimiter: str) -> None:
        self.readings = [reading for reading in _READINGS if reading != _WITH_COMMAS or delimiter != ","]
        self.longest = 0
        self.has_values = False
        self.commas_are_decimal = False
        """Whether a value shows it: 1,234 could be either."""

    def add(self, array: pa.Array) -> None:
        self.longest = max(self.longest, longest_text(array))
        if self.readings and len(text := _present(array).drop_null()):
            self.has_values = True
            self.readings = [reading for reading in self.readings if _accepts(reading, text)]
            if _WITH_COMMAS in self.readings and not self.commas_are_decimal:
                self.commas_are_decimal = _any_match(text, ",([0-9]{0,2}|[0-9]{4,})$|(^-?0|[0-9]{4}),")

    def reading(self) -> _Reading | None:
        if not self.has_values or not self.readings:
            return None
        return None if self.readings[0] == _WITH_COMMAS and not self.commas_are_decimal else self.readings[0]

    def column(self, name: str) -> Column:
        reading = self.reading()
        return (
            column_for(pa.field(name, reading.kind))
            if reading
            else with_length(Column(name, True), self.longest)
        )


def typed_column(name: str, text: pa.Array) -> tuple[Column, pa.Array]:
    """A whole column of text, as the type that all of its values fit."""
    survey = _Survey(",")
    survey.add(text)
    return survey.column(name), _converted(text, survey.reading())


def _converted(text: pa.Array, reading: _Reading | None) -> pa.Array:
    return native_array(reading.convert(_present(text)), "") if reading else text


class DelimitedTable(FileTable):
    """Only the whole file tells a column's type and length, so it is split into fields once, when opened."""

    rows: int

    def __init__(self, file: DataFile, settings: Settings) -> None:
        super().__init__(file, settings)
        source = Fields(file, settings)
        surveys = [_Survey(source.delimiter) for _ in source.headings]
        self.pieces = self._keep(source, surveys)
        self.rows = sum(piece.rows for piece in self.pieces)
        # Spreadsheets often leave empty columns at the edges.
        self.fields = [n for n, survey in enumerate(surveys) if survey.longest or source.headings[n].strip()]
        self.readings = [survey.reading() for survey in surveys]
        headings = [source.headings[field] for field in self.fields]
        names = column_names(headings, settings.any_names)
        self.schema = Schema(
            tuple(surveys[n].column(name) for n, name in zip(self.fields, names, strict=True))
        )
        first = self.pieces[0].select(self.fields) if self.pieces else None
        for remark in remarks(file.name, self.schema, headings, first):
            settings.note(remark)

    def _keep(self, source: Fields, surveys: list[_Survey]) -> list[Piece]:
        spool, blank = Spool(self.workspace), 0
        for batch in source.batches():
            filled = np.any([np.diff(text_parts(array)[0]) for array in batch.columns], axis=0)
            blank += batch.rows - int(np.count_nonzero(filled))
            batch = take_batch(batch, np.flatnonzero(filled))
            pairs = zip(surveys, batch.columns, strict=True)
            list(self.resources.map(lambda pair: pair[0].add(pair[1]), pairs))
            spool.write(batch)
        if blank:
            self.settings.note(f"{blank} rows of {self.file.name} that hold no values were skipped.")
        return spool.pieces()

    def decode(self, places: Sequence[int], bounds: Sequence[Bound]) -> Batches:
        fields = [self.fields[place] for place in places]
        readings = [self.readings[field] for field in fields]

        def convert(batch: Batch) -> Batch:
            return Batch(batch.rows, list(map(_converted, batch.columns, readings)))

        return self.resources.map(convert, (piece.select(fields) for piece in self.pieces))


def _write_delimited(out: BinaryIO, table: Table, delimiter: str) -> None:
    def open_writer(file: BinaryIO, schema: pa.Schema) -> Any:
        if TEXT_TYPE in schema.types:
            name = schema.names[schema.types.index(TEXT_TYPE)]
            raise SASError(f"Variable {name} holds bytes that are not UTF-8 text, which Parquet can keep.")
        return pyarrow.csv.CSVWriter(
            file, schema, write_options=pyarrow.csv.WriteOptions(delimiter=delimiter)
        )

    write_batches(out, table, open_writer)


def write_csv(out: BinaryIO, table: Table, _settings: Settings) -> None:
    _write_delimited(out, table, ",")


def write_tsv(out: BinaryIO, table: Table, _settings: Settings) -> None:
    _write_delimited(out, table, "\t")
