"""Finds the pairs of rows that may meet several inequalities, with DuckDB's range join."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import duckdb
import numpy as np
from numpy.typing import NDArray

from sidestep.base.resources import Resources

Numbers = NDArray[np.float64]

SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}


def _relation(columns: Sequence[Numbers]) -> dict[str, NDArray[Any]]:
    """Missing values all become the lowest number, which admits every pair that SAS's order would."""
    values = {
        f"c{place}": np.where(np.isnan(column), -np.inf, column) for place, column in enumerate(columns)
    }
    return {**values, "n": np.arange(len(columns[0]))}


class RangeMatcher:
    def __init__(self, resources: Resources, held: Sequence[Numbers], at_most: Sequence[bool]) -> None:
        self.connection = duckdb.connect(config={**SEALED, "threads": resources.threads})
        # In an interactive Python, DuckDB would draw a progress bar on standard output.
        self.connection.execute("set enable_progress_bar = false")
        self.connection.register("held", _relation(held))
        tests = " and ".join(f"s.c{n} {'<=' if below else '>='} h.c{n}" for n, below in enumerate(at_most))
        self.query = f"select s.n as s, h.n as h from streamed s join held h on {tests} order by 1, 2"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def pairs(self, streamed: Sequence[Numbers]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        self.connection.register("streamed", _relation(streamed))
        found = self.connection.execute(self.query).fetchnumpy()
        return np.asarray(found["s"], np.int64), np.asarray(found["h"], np.int64)
