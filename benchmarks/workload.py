"""A SAS program, its input, and the same job as an expert would write it without SAS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

SUITES = ("yardstick", "steps", "jobs", "procs", "sql", "functions")


@dataclass
class Workload:
    name: str
    data: Callable[[int, Path], dict[str, pa.Table]]
    """Makes the input for a row count; it may also write raw files into the folder."""
    sas: str
    """Creates OUT, or &dir/out.csv where `writes_csv` is set. Passing data sets are named WORK.something."""
    peers: dict[str, Callable[["Inputs"], object]]
    """Each is named after its library, and gives a lazy frame, a relation or a table, in any order."""
    key: list[str] = field(default_factory=list)
    share: float = 1.0
    """The part of the row count that this workload uses."""
    writes_csv: bool = False


def suite(name):
    return import_module(f"benchmarks.suites.{name}").WORKLOADS


def random():
    return np.random.default_rng(20180409)


def polars(build):
    return lambda inputs: build(inputs.frames["src"])


def sql(query):
    return lambda inputs: inputs.db.sql(query.replace("&dir", str(inputs.folder)))


def jitted(function):
    """Numba's form of a function, which is imported only if that is called."""
    compiled = cache(lambda: import_module("numba").njit(cache=True)(function))
    return lambda *arguments: compiled()(*arguments)


class Inputs:
    """A workload's tables, in each peer's own form."""

    def __init__(self, tables, folder):
        self.tables = tables
        self.folder = folder

    @cached_property
    def frames(self):
        return {name: pl.from_arrow(table).lazy() for name, table in self.tables.items()}

    @cached_property
    def db(self):
        db = import_module("duckdb").connect().execute("set enable_progress_bar = false")
        for name, table in self.tables.items():
            db.from_arrow(table).create(name)
        return db


class StoredInputs:
    """The same, from the Parquet files in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.paths = {path.stem: path for path in folder.glob("*.parquet") if path.stem != "out"}

    @cached_property
    def tables(self):
        return {name: import_module("pyarrow.parquet").read_table(path) for name, path in self.paths.items()}

    @cached_property
    def frames(self):
        return {name: pl.scan_parquet(path) for name, path in self.paths.items()}

    @cached_property
    def db(self):
        db = import_module("duckdb").connect()
        for name, path in self.paths.items():
            db.read_parquet(str(path)).create_view(name)
        return db
