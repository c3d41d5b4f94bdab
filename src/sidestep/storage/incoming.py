"""From Arrow's many types to SAS's two."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types

from sidestep.base.errors import SASError
from sidestep.base.schema import Column, FormatSpec
from sidestep.base.values import MAX_TEXT_LENGTH, MISSING, QUIET_NAN_BITS
from sidestep.native.kernel import kernel
from sidestep.native.types import Bytes, Floats, Ints
from sidestep.native.values import BLANK, SLACK_BYTES
from sidestep.storage.arrays import NUMBER_TYPE, TEXT_TYPE, addresses, number_array, numbers_of, text_array
from sidestep.storage.batching import join_arrays, longest_text, text_parts
from sidestep.storage.buffers import empty
from sidestep.storage.filtering import take_in_order
from sidestep.storage.outgoing import checked_string, mark_missing, validity_of
from sidestep.storage.table import Batch
from sidestep.storage.temporal import DAYS_FROM_1960_TO_1970, SECONDS_IN_DAY

LARGEST_EXACT_INTEGER = 2**53
EARLY_ROWS = 1 << 14
_TICKS_IN_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), TEXT_TYPE, pa.binary_view())


@kernel
def _convert_integers(integers: Ints, count: int, out: Floats) -> bool:
    """Whether all are small enough to be sure of."""
    bits = 0
    for i in range(count):
        out[i] = float(integers[i])
        bits |= integers[i] + LARGEST_EXACT_INTEGER
    return 0 <= bits < 2 * LARGEST_EXACT_INTEGER


@kernel
def _fill_nulls(values: Ints, validity: Bytes, offset: int, count: int, out: Ints) -> None:
    for i in range(count):
        valid = -(validity[offset + i >> 3] >> (offset + i & 7) & 1)
        out[i] = values[i] & valid | QUIET_NAN_BITS & ~valid


@kernel
def _any_padded(offsets: Ints, data: Bytes, count: int) -> bool:
    """For a column that holds some text. An empty value looks at its neighbour."""
    padded, first = 0, offsets[0]
    for i in range(count):
        padded |= data[max(offsets[i + 1] - 1, first)] == BLANK
    return padded != 0


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    return _plain_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def _is_text(kind: pa.DataType) -> bool:
    return kind in _TEXT_TYPES or types.is_fixed_size_binary(kind)


def column_for(field: pa.Field) -> Column:
    """What a field becomes. A text column's length is left at 1, for `with_length` to set."""
    kind = _plain_type(field.type)
    if _is_text(kind):
        return Column(field.name, True, 1)
    if types.is_date(kind):
        return Column(field.name, format=FormatSpec("DATE", 9))
    if types.is_timestamp(kind):
        return Column(field.name, format=FormatSpec("DATETIME", 20))
    if types.is_time(kind) or types.is_duration(kind):
        return Column(field.name, format=FormatSpec("TIME", 8 if types.is_time(kind) else 12))
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    if any(test(kind) for test in numeric):
        return Column(field.name)
    raise SASError(
        f"Column {field.name} has the type {field.type}, which is neither a number nor text.",
        hint="Flatten or drop it first.",
    )


def columns_for(schema: pa.Schema) -> list[Column]:
    seen: dict[str, str] = {}
    for name in schema.names:
        if name.upper() in seen:
            raise SASError(f"Columns {seen[name.upper()]} and {name} have the same name to SAS.")
        seen[name.upper()] = name
    return [column_for(field) for field in schema]


def with_length(column: Column, longest: int) -> Column:
    if longest > MAX_TEXT_LENGTH:
        raise SASError(
            f"Column {column.name} holds a value of {longest} bytes; the limit is {MAX_TEXT_LENGTH}."
        )
    return column._replace(length=max(longest, 1)) if column.is_text else column


def with_lengths(columns: Sequence[Column], longest: Iterable[int]) -> tuple[Column, ...]:
    """`longest` has an entry for each text column."""
    lengths = iter(longest)
    return tuple(with_length(column, next(lengths)) if column.is_text else column for column in columns)


def longest_texts(batches: Iterable[Batch], count: int) -> list[int]:
    lengths = [0] * count
    for batch in batches if count else ():
        lengths = list(map(max, lengths, map(longest_text, batch.columns)))
    return lengths


def longest_value(array: pa.Array) -> int:
    """The greatest length that a column of any text type will have."""
    if types.is_dictionary(array.type):
        # A dictionary may hold more than the rows use, but its longest text mostly turns up early.
        most = longest_value(array.dictionary)
        if longest_text(native_array(array.slice(0, EARLY_ROWS), "")) == most:
            return most
    return longest_text(native_array(array, ""))


def text_places(columns: Sequence[Column]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.is_text]


def native_batch(rows: int, arrays: Sequence[pa.Array], names: Sequence[str], marked: bool = False) -> Batch:
    """A batch from arrays of any type that `column_for` takes. `marked` fills in its `nullable`."""
    columns = [native_array(array, name) for array, name in zip(arrays, names, strict=True)]
    if not marked:
        return Batch(rows, columns)
    return Batch(
        rows, columns, [mark_missing(c) if c.type == NUMBER_TYPE else checked_string(c) for c in columns]
    )


def native_array(array: pa.Array, name: str) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return native_array(array.storage, name)
    if types.is_dictionary(array.type):
        values = array.dictionary
        if _is_text(values.type) and (text := _looked_up(values, array.indices)) is not None:
            return text
        if values.type in (pa.string_view(), pa.binary_view()):
            values = values.cast(TEXT_TYPE)
        return native_array(values.take(array.indices), name)
    if types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return native_array(pc.run_end_decode(array), name)
    if _is_text(array.type):
        return _native_text(array) if len(array) else text_array([])
    if array.null_count == len(array):
        return number_array(np.full(len(array), MISSING))
    values = numbers_of(array) if array.type == NUMBER_TYPE else _doubles(array, name)
    if array.null_count:
        given, values = values, empty(len(array), np.float64) if array.type == NUMBER_TYPE else values
        _fill_nulls.run(given, array.buffers()[0], array.offset, len(array), values)
    return number_array(values)


def _looked_up(values: pa.Array, indices: pa.Array) -> pa.Array | None:
    """None where the indices are unusual or wrong."""
    if indices.type not in (pa.int32(), pa.uint32()) or not len(indices) or not len(values):
        return None
    rows = np.frombuffer(indices.buffers()[1], np.int32, len(indices), 4 * indices.offset)
    if rows.view(np.uint32).max() >= min(len(values), 2**31):
        return None
    rows = np.where(validity_of(indices), rows, np.int32(-1)) if indices.null_count else rows
    # Text that is far enough from its column's end is copied quicker.
    padded = join_arrays([_native_text(values), text_array([bytes(SLACK_BYTES)])])
    return take_in_order(Batch(len(padded), [padded]), rows).columns[0]


def _doubles(array: pa.Array, name: str) -> NDArray[np.float64]:
    """A new array of the values, with anything in the place of nulls."""
    kind, result = array.type, empty(len(array), np.float64)
    if types.is_boolean(kind):
        return _doubles(array.cast(pa.uint8()), name)
    if types.is_decimal(kind):
        # Arrow's own cast is not correctly rounded.
        result[:] = numbers_of(array.cast(pa.string()).cast(NUMBER_TYPE))
        for row in np.flatnonzero(np.abs(result) >= LARGEST_EXACT_INTEGER):
            if (exact := array[row].as_py()) is not None and exact != float(result[row]):
                raise _inexact(name, exact)
        return result
    letter = "f" if types.is_floating(kind) else "u" if types.is_unsigned_integer(kind) else "i"
    width = kind.bit_width // 8
    stored = np.frombuffer(array.buffers()[1], f"{letter}{width}", len(array), array.offset * width)
    if kind == pa.int64() and _convert_integers.run(stored, len(stored), result):
        return result
    with np.errstate(invalid="ignore"):
        result[:] = stored
    if types.is_date(kind):
        result //= 1 if types.is_date32(kind) else SECONDS_IN_DAY * 1000
        result += DAYS_FROM_1960_TO_1970
    elif types.is_temporal(kind):
        seconds, ticks = np.divmod(stored, _TICKS_IN_SECOND[kind.unit])
        if types.is_timestamp(kind):
            seconds += DAYS_FROM_1960_TO_1970 * SECONDS_IN_DAY
        result[:] = _seconds(seconds, ticks, _TICKS_IN_SECOND[kind.unit])
    elif letter != "f" and width == 8 and max(result.max(), -result.min()) >= LARGEST_EXACT_INTEGER:
        with np.errstate(invalid="ignore"):
            wrong = (result.astype(stored.dtype) != stored) | (result >= 2.0 ** (63 + (letter == "u")))
        if len(rows := np.flatnonzero(wrong & validity_of(array))):
            raise _inexact(name, stored[rows[0]])
    return result


def _seconds(whole: NDArray[np.int64], ticks: NDArray[np.int64], rate: int) -> NDArray[np.float64]:
    """The nearest doubles, which one division gives wherever the count of ticks is exact."""
    count = whole * float(rate) + ticks
    return np.where(np.abs(count) < LARGEST_EXACT_INTEGER, count / rate, whole + ticks / rate)


def _inexact(name: str, value: object) -> SASError:
    return SASError(
        f"Column {name} holds {value}, which a SAS number cannot hold exactly.",
        hint="Convert the column to text first.",
    )


def _native_text(array: pa.Array) -> pa.Array:
    if array.type in (pa.string(), pa.binary()):
        array = _with_long_offsets(array)
    elif array.type not in (TEXT_TYPE, pa.large_string()):
        array = array.cast(TEXT_TYPE)
    offsets, data = text_parts(array)
    if array.null_count:
        valid = validity_of(array)
        if np.any((offsets[1:] != offsets[:-1]) & ~valid):
            return _native_text(array.take(_row_numbers(len(array))))  # This empties the nulls.
    buffers = [None, *array.buffers()[1:]]
    text = pa.Array.from_buffers(TEXT_TYPE, len(array), buffers, offset=array.offset)
    if not len(data) or not _any_padded.run(*addresses(text), len(text)):
        return text
    import pyarrow.compute as pc

    return pc.ascii_rtrim(text.view(pa.large_string()), " ").view(TEXT_TYPE)


def _with_long_offsets(array: pa.Array) -> pa.Array:
    """A cast would import `pyarrow.compute`, which takes as long as reading a million rows."""
    (validity, short, data), skipped = array.buffers(), array.offset % 8
    first, offsets = array.offset - skipped, empty(skipped + len(array) + 1, np.int64)
    offsets[:] = np.frombuffer(short, np.int32, len(offsets), 4 * first)
    buffers = [validity.slice(first // 8) if array.null_count else None, pa.py_buffer(offsets), data]
    return pa.Array.from_buffers(TEXT_TYPE, len(array), buffers, offset=skipped)


def _row_numbers(count: int) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(np.arange(count, dtype=np.int64))])
