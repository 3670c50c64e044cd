"""Generated series for the correlation search, as a matrix and as a table."""

import struct

import numpy as np
from numpy.typing import NDArray

from scripts.cluster import Connection

Matrix = NDArray[np.float64]

FLOAT8_OID = 701

# The table that load() makes, in the two forms that fold.correlated takes.
ARRAYS = "TABLE series"
POINTS = "SELECT key, t, x FROM series, unnest(xs) WITH ORDINALITY u (x, t)"


def walks(random: np.random.Generator, count: int, width: int = 256) -> Matrix:
    return random.normal(size=(count, width)).cumsum(axis=1)


def clusters(
    random: np.random.Generator, count: int, width: int = 256, corr: float = 0.9
) -> Matrix:
    """Tens of series whose correlations scatter about `corr`, at all levels and scales."""
    centers = random.normal(size=(count // 10 + 1, width)).repeat(10, axis=0)[:count]
    series: Matrix = centers + random.normal(size=centers.shape) * np.sqrt(1 / corr - 1)
    return series * random.lognormal(size=(count, 1)) + 100 * random.normal(size=(count, 1))


def load(conn: Connection, series: Matrix) -> None:
    """A row for each series, keyed by its number. NaN is a missing point."""
    conn.execute("DROP TABLE IF EXISTS series")
    conn.execute("CREATE TABLE series (key int, xs float8[]) WITH (toast_tuple_target = 8160)")
    conn.execute("ALTER TABLE series ALTER xs SET STORAGE external")
    header = struct.pack(">5i", 1, 0, FLOAT8_OID, series.shape[1], 1)
    elements = np.empty(series.shape, dtype=[("length", ">i4"), ("x", ">f8")])
    elements["length"], elements["x"] = 8, series
    with conn.cursor().copy("COPY series FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "bytea"])
        for key, row in enumerate(elements):
            copy.write_row((key, header + row.tobytes()))
