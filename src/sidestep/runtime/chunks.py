"""The fields of combined rows: what the step sees of a SET or MERGE."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidestep.base.schema import Column
from sidestep.base.values import encode
from sidestep.compiler.program import ROW_NUMBER, Field, TableInput
from sidestep.runtime.aligning import mark_reads
from sidestep.runtime.combining import Combined
from sidestep.runtime.inputs import Chunk
from sidestep.storage.arrays import addresses, number_array, numbers_of, text_array
from sidestep.storage.batching import empty_batch, join_arrays
from sidestep.storage.buffers import empty
from sidestep.storage.filtering import take_in_order
from sidestep.storage.gather import cut_text, take
from sidestep.storage.table import Batch

Holders = dict[str, dict[int, tuple[int, Column]]]
"""For each variable that is read: the data sets that have it, with its place in their batches."""


@cache
def _counting(bits: int) -> NDArray[np.int32]:
    return np.arange(1 << bits, dtype=np.int32)


class TableChunk(Chunk):
    def __init__(self, part: TableInput, holders: Holders, combined: Combined) -> None:
        self.part = part
        self.holders = holders
        self.combined = combined
        self.rows = combined.rows
        self.error = combined.error
        self.size = max(self.rows, len(combined.levels) - 1 if combined.levels is not None else 0)
        self.nullable: dict[str, pa.Array | None] = {}
        self._made: dict[Field, Any] = {}
        for field in (*part.fields, *(Field("column", name) for name in part.passed)):
            self.field(*field)

    def field(self, kind: str, key: Any = None) -> Any:
        if (field := Field(kind, key)) not in self._made:
            self._made[field] = getattr(self, f"_{kind}")(key)
        return self._made[field]

    def addresses(self, field: Field) -> tuple[int, int]:
        made = self._made[field]
        return (made.__array_interface__["data"][0], 0) if isinstance(made, np.ndarray) else addresses(made)

    def group_start(self, level: int) -> int:
        levels, stop, reach = self.combined.levels, self.rows, 256
        while levels is not None and stop > 0:
            start = max(0, stop - reach)
            if len(found := np.flatnonzero(levels[start:stop] <= level)):
                return start + int(found[-1])
            stop, reach = start, 8 * reach
        return 0

    def rows_read(self, source: int, start: int, stop: int) -> int:
        combined = self.combined
        if source in combined.held:
            return 0
        if source not in combined.places:
            return stop - start
        if stop - start == self.size:
            return combined.stretches[source].rows
        return int(np.count_nonzero(self.field("read", source)[start:stop]))

    def merges_repeats(self, start: int, stop: int) -> bool:
        """Whether one of these rows, past the first of its BY group, is read from more than one data set."""
        levels, keys = self.combined.levels, len(self.part.keys)
        if levels is None or self.part.keyword != "MERGE":
            return False
        own = ((each.levels, each.rows) for each in self.combined.stretches.values())
        repeating = sum(marks is not None and marks[1:rows].max(initial=0) == keys for marks, rows in own)
        if repeating < 2 and levels[0] < keys:
            return False
        reads = sum(self.field("read", source).astype(np.int16) for source in self.combined.stretches)
        return bool(np.any(((reads > 1) & (levels[: self.size] == keys))[start:stop]))

    def _level(self, _: None) -> NDArray[np.uint8] | None:
        return self.combined.levels

    def _row(self, source: int) -> NDArray[np.int32]:
        if source in self.combined.places:
            return self.combined.places[source]
        if source in self.combined.stretches:
            return _counting(self.size.bit_length())[: self.size]
        return np.full(self.size, -1, np.int32)

    def _read(self, source: int) -> NDArray[np.bool_]:
        combined = self.combined
        if source not in combined.places or source in combined.held:
            return np.full(self.size, source in combined.stretches and source not in combined.held)
        rows = combined.places[source]
        read = rows >= 0
        read[1:] &= rows[1:] != rows[:-1]
        return read

    def _source(self, _: None) -> NDArray[np.int32]:
        """The last data set that each row is read from."""
        found = np.zeros(self.size, np.int32)
        for source in self.combined.stretches:
            found[self.field("read", source)] = source
        return found

    def _resets(self, _: None) -> NDArray[np.bool_]:
        """The rows at which SAS first sets all of the statement's variables to missing."""
        levels = self.combined.levels
        resets = np.zeros(self.size, bool) if levels is None else levels[: self.size] < len(self.part.keys)
        if self.part.keyword == "SET":
            sources = self.field("source")
            resets[1:] |= sources[1:] != sources[:-1]
            resets[0] |= self.combined.previous_source not in (None, sources[0])
        elif levels is None:
            resets[:] = True
        return resets

    def _fresh(self, name: str) -> NDArray[np.bool_]:
        fresh: NDArray[np.bool_] = self.field("resets").copy()
        for source in self.holders[name]:
            if source in self.combined.stretches:
                fresh |= self.field("read", source)
        return fresh

    def _column(self, key: str | tuple[str, int]) -> pa.Array:
        """A variable's value in each row; with a data set's place in the key, that data set's alone."""
        name, only = (key, None) if isinstance(key, str) else key
        combined, variable = self.combined, self.part.variables[name]
        arrays = {}
        for source, (place, column) in self.holders[name].items():
            if source in combined.stretches and only in (None, source):
                array = combined.stretches[source].batch.columns[place]
                too_long = column.is_text and column.length > variable.length
                arrays[source] = cut_text(array, variable.length) if too_long else array
        if not arrays:
            return take(empty_batch([variable.column]).columns[0], np.full(self.size, -1))
        whole = [source for source in arrays if source not in combined.places]
        is_key = any(each.name.upper() == name for each in self.part.keys) and not self.part.groupformat
        if whole and (is_key or whole[-1] == max(arrays.keys() - combined.held)):
            place, batch = self.holders[name][whole[-1]][0], combined.stretches[whole[-1]].batch
            if arrays[whole[-1]] is batch.columns[place] and only is None:
                self.nullable[name] = batch.nullable[place]
            return arrays[whole[-1]]
        if len(arrays) == 1:
            ((source, array),) = arrays.items()
            return self._taken(name, only, array, combined.places[source])
        return self._taken(
            name, only, join_arrays(list(arrays.values())), self.field("winners", tuple(arrays))
        )

    def _taken(self, name: str, only: int | None, array: pa.Array, rows: NDArray[np.int32]) -> pa.Array:
        taken = take_in_order(Batch(len(array), [array]), rows)
        if only is None:
            self.nullable[name] = taken.nullable[0]
        return taken.columns[0]

    def _winners(self, sources: Sequence[int]) -> NDArray[np.int32]:
        """Each row's place in these data sets' rows, end to end: that of the last one read in its group."""
        combined, start = self.combined, 0
        winners = empty(self.size, np.int32)
        winners.fill(-1)
        starts = {}
        for source in sources:
            starts[source], start = start, start + combined.stretches[source].rows
        for source in (each for each in combined.held if each in starts):
            winners[:] = starts[source]
        for source in (each for each in sources if each not in combined.held):
            mark_reads.run(self.field("row", source), self.size, starts[source], winners)
        if len(sources) < len(combined.stretches) and self.part.keyword != "SET":
            # Rows that only other data sets prolong keep the value from before.
            marks = np.where((winners >= 0) | self.field("resets"), np.arange(self.size), 0)
            winners = winners[np.maximum.accumulate(marks)]
        return winners

    def _name(self, _: None) -> pa.Array:
        return take(text_array([encode(each.table.name) for each in self.part.sources]), self.field("source"))

    def _observation(self, _: None) -> pa.Array:
        numbers = np.zeros(self.size)
        for source, stretch in self.combined.stretches.items():
            read = self.field("read", source)
            own = numbers_of(stretch.batch.columns[self.holders[ROW_NUMBER][source][0]])
            numbers[read] = own[self.field("row", source)[read]]
        return number_array(numbers)
