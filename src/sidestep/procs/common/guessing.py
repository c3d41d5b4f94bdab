"""PROC IMPORT's guess at a column's type. It is numeric only if every value can be read, so none is lost."""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sidestep.base.errors import Position
from sidestep.base.schema import Column, FormatSpec, Schema
from sidestep.base.values import decode
from sidestep.procs.common.columns import are_missing
from sidestep.procs.common.delimited import DelimitedText
from sidestep.procs.common.keys import KeyIndex, joined
from sidestep.runtime.compute import compute
from sidestep.storage.batching import longest_text
from sidestep.storage.files.numbers import among_missing, exact_numbers, present_rows
from sidestep.storage.gather import take
from sidestep.storage.incoming import with_length
from sidestep.storage.memory import MemoryTable
from sidestep.storage.spool import Piece
from sidestep.storage.table import Batch
from sidestep.syntax.expressions import Call, FormatArgument, Name

_DATE = r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
_ISO_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_MONTH = "(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)"
_NAMED_DATE = rf"\d\d?[- ]?{_MONTH}[- ]?(\d\d|\d{{4}})"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?"
GUESSES = [
    (_ISO_DATE, "YYMMDD10.", "YYMMDD10."),
    (_DATE, "MMDDYY10.", "MMDDYY10."),
    (_DATE, "DDMMYY10.", "DDMMYY10."),
    (_NAMED_DATE, "DATE11.", "DATE9."),
    (rf"{_MONTH}\d{{4}}", "MONYY7.", "MONYY7."),
    (_TIME, "TIME20.", "TIME20.3"),
    (f"{_NAMED_DATE}[: ]{_TIME}", "DATETIME40.", "DATETIME."),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?", "E8601DT26.", "E8601DT."),
    (f"({_ISO_DATE}|{_DATE}) {_TIME}", "ANYDTDTM40.", "DATETIME."),
    (r"(-\$?|\$-?)?([1-9]\d{0,2}(,\d{3}){1,4}|\d{1,15})(\.\d+)?", "COMMA32.", "BEST12."),
]
"""What every value must look like, and the informat and format that the column then gets."""


class Guess:
    def __init__(self, text: DelimitedText, place: int, name: str, at: Position) -> None:
        self.text, self.place, self.env, self.at = text, place, text.env, at
        self.pattern = ""
        """What the values of a column that needs an informat look like."""
        self.numbers: list[Piece] = []
        self.column = self._as_numbers(name) or self._as_formatted(name) or self._as_text(name)

    def _parts(self) -> Iterator[pa.Array]:
        return self.text.column(self.place)

    def _as_numbers(self, name: str) -> Column | None:
        self.are_numbers = bool(self.text.lengths[self.place])
        pieces = []
        for part in self.env.resources.map(exact_numbers, self._parts()):
            if part is None or not self.are_numbers:
                self.are_numbers = False
                return None
            pieces += self.text.stored(Batch(len(part), [part]))
        if self.text.quoted_lengths[self.place] or not self.are_numbers:
            return None
        self.numbers = pieces
        return Column(name, False, 8, FormatSpec("BEST", 12), FormatSpec("BEST", 32))

    def _as_formatted(self, name: str) -> Column | None:
        firsts = (part[rows[0]].as_py() for part in self._parts() if len(rows := present_rows(part)))
        first = "" if self.are_numbers else decode(next(firsts, b""))
        for self.pattern, *specs in GUESSES:
            informat, spec = map(FormatSpec.parse, specs)
            assert informat
            if re.fullmatch(self.pattern, first, re.IGNORECASE) and self._fits(informat):
                if informat.name == "MMDDYY" and self._fits(FormatSpec("DDMMYY", 10)):
                    message = f"The dates in {name}, such as {first}, could be in either order"
                    self.env.log.note(f"{message}; the month is read first.")
                return Column(name, format=spec, informat=informat)
        self.pattern = ""
        return None

    def _as_text(self, name: str) -> Column:
        length = max(self.text.lengths[self.place], self.text.quoted_lengths[self.place])
        column = with_length(Column(name, True), length)
        spec = FormatSpec("$", column.length)
        return column._replace(format=spec, informat=spec)

    def _fits(self, informat: FormatSpec) -> bool:
        return all(self._by_informat(part, informat) is not None for part in self._parts())

    def _by_informat(self, part: pa.Array, informat: FormatSpec) -> pa.Array | None:
        rows, index = present_rows(part), KeyIndex([True])
        codes, distinct = index.add([take(part, rows)]), index.keys()[0]
        if pc.match_substring_regex(distinct, f"^(?:{self.pattern})$", ignore_case=True).false_count:
            return None
        schema = Schema((Column("TEXT", True, max(longest_text(distinct), 1)),))
        table = MemoryTable("", schema, [Batch(len(distinct), [distinct])] if len(distinct) else [])
        read = Call(self.at, "INPUT", [Name(self.at, "TEXT"), FormatArgument(self.at, informat, quiet=2)])
        batches = compute(self.env, table, [("VALUE", read)]).batches([0])
        numbers = joined([batch.columns[0] for batch in batches], False)
        return None if are_missing(numbers).any() else among_missing(take(numbers, codes), rows, len(part))

    def values(self) -> Iterator[pa.Array]:
        """Block by block."""
        if self.pattern and (informat := self.column.informat):
            return (self._by_informat(part, informat) for part in self._parts())
        return (
            self._parts() if self.column.is_text else (each.select([0]).columns[0] for each in self.numbers)
        )
