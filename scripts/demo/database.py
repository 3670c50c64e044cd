"""The demo's table and view, and the check that they agree."""

import math
import statistics
import time
from collections.abc import Iterable
from datetime import datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from scripts.cluster import Connection
from scripts.demo.feed import Reading

QUERY = """\
SELECT fold.bucket('{width}', ts) AS bucket, sensor, count(*) AS n,
       avg(value) AS mean, min(value) AS low, max(value) AS peak
FROM readings GROUP BY 1, 2"""


class Group(NamedTuple):
    bucket: datetime
    sensor: str
    n: int
    mean: float
    low: float
    peak: float


class Mismatch(Exception):
    """The view differs from its query."""


class Database:
    def __init__(self, conn: Connection, width: str) -> None:
        self.conn = conn
        self.query = QUERY.format(width=width)
        conn.execute("CREATE EXTENSION pg_fold")
        conn.execute("CREATE TABLE readings (ts timestamptz, sensor text, value float8)")
        conn.execute("CREATE INDEX ON readings (ts)")

    def value(self, query: str) -> Any:
        return self.conn.execute(query).fetchall()[0][0]

    def append(self, readings: Iterable[Reading]) -> None:
        with self.conn.cursor().copy("COPY readings FROM STDIN") as copy:
            for reading in readings:
                copy.write_row(reading)

    def wait_for_worker(self) -> None:
        if not self.value("SELECT fold.wait('summary')"):
            raise TimeoutError("the background worker did not catch up")

    def latest(self, count: int, sensor: str | None = None) -> list[Group]:
        """The view's newest groups, checked against the query."""
        only = "WHERE (%(sensor)s::text IS NULL OR sensor = %(sensor)s)"
        newest = f"ORDER BY bucket DESC, sensor LIMIT {count}"
        view = self._groups(f"SELECT * FROM summary {only} {newest}", sensor=sensor)
        # Reading just the time that the view shows keeps this quick enough to do for every frame.
        recent = self.query.replace("GROUP BY", f"{only} AND ts >= %(since)s GROUP BY")
        since = view[-1].bucket if len(view) == count else "-infinity"
        _compare(view, self._groups(f"{recent} {newest}", sensor=sensor, since=since))
        return view

    def groups(self) -> list[Group]:
        return self._groups("SELECT * FROM summary ORDER BY 1, 2")

    def check(self) -> int:
        """Compare the whole view with its query, and return the number of groups."""
        view = self.groups()
        _compare(view, self._groups(f"{self.query} ORDER BY 1, 2"))
        return len(view)

    def verify(self) -> None:
        if wrong := self.value("SELECT fold.verify('summary')"):
            raise Mismatch(f"fold.verify found {wrong} wrong groups")

    def seconds_for(self, query: str) -> float:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            self.conn.execute(query)
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def _groups(self, query: str, **parameters: object) -> list[Group]:
        return [Group(*row) for row in self.conn.execute(query, parameters)]


def _compare(view: list[Group], query: list[Group]) -> None:
    for ours, theirs in zip_longest(view, query):
        if not (ours and theirs and _same(ours, theirs)):
            raise Mismatch(f"the view has {ours} where its query has {theirs}")


def _same(ours: Group, theirs: Group) -> bool:
    # The view's mean is exact; PostgreSQL's own has rounded at every row.
    slack = 1e-9 * max(abs(theirs.low), abs(theirs.peak))
    close = math.isclose(ours.mean, theirs.mean, abs_tol=slack)
    return close and ours._replace(mean=theirs.mean) == theirs
