"""Our Parquet decoder, against what three writers were given."""

from datetime import date

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from storage.helpers import library, values

from sidestep.base.errors import SASError
from sidestep.storage.files import parquet

ROWS = parquet.FEWEST_ROWS_TO_DECODE + 3


def varied(rows=ROWS):
    random, columns = np.random.default_rng(5), {}
    for number, distinct in enumerate((1, 2, 300, 10**9)):
        lengths = random.choice([1, 1, 1, 8, 9, 300] if number % 2 else [1], rows)
        codes = random.integers(0, distinct, rows).repeat(lengths)[:rows]
        nulls = (random.random(rows) < (0.3, 0, 0.9, 0.01)[number]).repeat(lengths)[:rows]
        texts = [str(code) * (code % (2, 3, 6, 7)[number]) + " " * (code % 3) for code in codes.tolist()]
        columns |= {
            f"f{number}": pa.array(codes / 8 - 3, mask=nulls),
            f"i{number}": pa.array(codes * -(10**6), mask=nulls),
            f"s{number}": pa.array((codes % 200 - 100).astype(np.int8), mask=nulls),
            f"d{number}": pa.array((codes % 30_000 - 9000).astype(np.int32), pa.date32(), mask=nulls),
            f"t{number}": pa.array(texts, mask=nulls),
        }
    return pa.table(columns | {"none": pa.nulls(rows, pa.float64()), "blank": pa.nulls(rows, pa.string())})


def as_sas(column):
    if column.type == pa.string():
        return [(text or "").rstrip(" ") for text in column.to_pylist()]
    if column.type == pa.date32():
        return [day and (day - date(1960, 1, 1)).days for day in column.to_pylist()]
    return column.to_pylist()


def assert_reads(folder, table):
    opened = library(folder).open("t")
    expected = {name: as_sas(table[name]) for name in table.column_names}
    found = {name: [] for name in expected}
    for batch in opened.batches(range(table.num_columns)):
        for name, column in zip(found, batch.columns, strict=True):
            cells = column.to_pylist()
            found[name] += [c.decode() if isinstance(c, bytes) else c if c == c else None for c in cells]
    assert found == expected
    for column in opened.schema.columns:
        assert not column.is_text or column.length == max(1, *map(len, expected[column.name]))


@pytest.fixture(scope="module")
def table():
    return varied()


@pytest.fixture
def without_pyarrow(monkeypatch):
    monkeypatch.delattr(parquet.ParquetTable, "_opened_for")


@pytest.mark.parametrize("codec", ["none", "snappy", "zstd"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_pages_of_pyarrow(tmp_path, table, without_pyarrow, codec, version):
    small = {"data_page_size": 3000, "dictionary_pagesize_limit": 9000, "write_batch_size": 501}
    options = {"compression": codec, "data_page_version": version, "write_page_checksum": codec != "zstd"}
    pq.write_table(table, tmp_path / "t.parquet", **small, **options)
    assert_reads(tmp_path, table)


def test_pages_of_polars_and_duckdb(tmp_path, table, without_pyarrow):
    pl.DataFrame(table).write_parquet(tmp_path / "t.parquet")
    assert_reads(tmp_path, table)
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "t.parquet"))
    assert_reads(tmp_path, table)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_required_columns_and_unused_dictionary_entries(tmp_path, without_pyarrow, version):
    codes = np.arange(2 * ROWS, dtype=np.int32) // (2 * ROWS - 1)
    texts = pa.DictionaryArray.from_arrays(codes, ["a", "late", "never used"])
    schema = pa.schema([pa.field("t", texts.type, False), pa.field("x", pa.int32(), False)])
    pq.write_table(pa.table([texts, codes], schema), tmp_path / "t.parquet", data_page_version=version)
    assert_reads(tmp_path, pa.table({"t": texts.cast(pa.string()), "x": codes}))


def test_unusual_columns_and_short_groups_are_left_to_pyarrow(tmp_path):
    table = varied(ROWS + 10).select(["f3", "i3", "t3", "t2"])
    table = table.append_column("large", pa.array([2**60] * len(table)))
    options = {"compression": {"t3": "gzip"}, "column_encoding": {"i3": "DELTA_BINARY_PACKED"}}
    pq.write_table(table, tmp_path / "t.parquet", ROWS, use_dictionary=["t2"], **options)
    assert_reads(tmp_path, table)


@pytest.mark.parametrize(
    ("value", "message"), [(2**53 + 1, "cannot hold exactly"), ("x" * 70_000, "value of 70000 bytes")]
)
def test_values_that_do_not_fit_are_refused(tmp_path, value, message):
    pq.write_table(pa.table({"x": [value] + [None] * ROWS}), tmp_path / "t.parquet")
    with pytest.raises(SASError, match=message):
        values(library(tmp_path).open("t"))


@pytest.mark.parametrize("codec", ["none", "snappy"])
@pytest.mark.parametrize("has_checksums", [False, True])
def test_a_changed_byte_gives_what_pyarrow_gives(tmp_path, table, monkeypatch, codec, has_checksums):
    path, random = tmp_path / "t.parquet", np.random.default_rng(2)
    options = {"compression": codec, "write_page_checksum": has_checksums, "data_page_version": "1.0"}
    pq.write_table(table.select(["t1", "i0"]), path, **options)
    whole = path.read_bytes()

    def outcome(fewest_rows):
        monkeypatch.setattr(parquet, "FEWEST_ROWS_TO_DECODE", fewest_rows)
        try:
            batches = library(tmp_path).open("t").batches([0, 1])
            return [pa.table(batch.columns, ["t", "i"]) for batch in batches]
        except SASError as error:
            return str(error)

    for place in random.integers(4, len(whole) - pq.read_metadata(path).serialized_size - 8, 40):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        ours, theirs = outcome(1), outcome(10**9)
        assert type(ours) is type(theirs)
        if isinstance(ours, str):
            assert ours == theirs
        else:
            assert pl.DataFrame(pa.concat_tables(ours)).equals(pl.DataFrame(pa.concat_tables(theirs)))
