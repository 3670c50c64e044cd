"""What a part of the benchmark is given to work with."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

from bench.measures import OURS, Figures, Measure, Results
from scripts.cluster import Cluster, Connection, Settings

T = TypeVar("T")

FULL_ROWS = 2_000_000

# Durable as in production. All data stays in memory, no housekeeping falls inside a timed step, and
# a statement has one core.
SETTINGS: Settings = {
    "autovacuum": "off",
    "checkpoint_timeout": "1h",
    "max_parallel_maintenance_workers": 0,
    "max_parallel_workers_per_gather": 0,
    "max_wal_size": "8GB",
    "max_worker_processes": 32,
    "min_wal_size": "2GB",
    "shared_buffers": "2GB",
    "statement_timeout": "10min",
    "work_mem": "256MB",
}


class WrongResult(Exception):
    """An answer is not what it should be, so its times mean nothing."""


@dataclass
class Run:
    """One run of one part. `scratch` holds the files that parts share."""

    results: Results
    scratch: Path
    chosen_rounds: int | None
    with_peers: bool

    @property
    def rows(self) -> int:
        return self.results.rows

    def scaled(self, full_size: int) -> int:
        """A size that shrinks and grows with --rows."""
        return max(full_size * self.rows // FULL_ROWS, 1)

    def rounds(self, usual: int) -> range:
        return range(self.chosen_rounds or usual)

    @contextmanager
    def server(self, **settings: str | int) -> Iterator[Cluster]:
        """A new server, with the extension in its database `postgres`."""
        with Cluster({**SETTINGS, **settings}) as cluster:
            with cluster.connect() as conn:
                conn.execute("CREATE EXTENSION pg_fold")
                self.results.server = f"PostgreSQL {value(conn, 'SHOW server_version')}"
            yield cluster

    def record(self, figures: Figures, case: str = "", product: str = OURS) -> None:
        """Keep a round, once its answers have been checked."""
        self.results.rounds.setdefault(case, {}).setdefault(product, []).append(figures)

    def note(self, text: str) -> None:
        if text not in self.results.notes:
            self.results.notes.append(text)

    def check(self, holds: bool, complaint: str) -> None:
        if not holds:
            raise WrongResult(complaint)
        self.results.checks += 1

    def expect(self, conn: Connection, query: str, *expected: object) -> None:
        rows = conn.execute(query).fetchall()
        self.check(rows == [expected], f"{query} in {conn.info.dbname} gave {rows}, not {expected}")

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A failure inside is reported, and the run goes on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc(file=sys.stderr)
            self.results.failures.append(f"{what}: {type(error).__name__}: {error}")


class Part(NamedTuple):
    title: str
    measures: list[Measure]
    run: Callable[[Run], None]


def in_turn(contenders: Sequence[T], round_number: int) -> list[T]:
    """Every other round is backwards, so that going first favours nobody."""
    return list(reversed(contenders) if round_number % 2 else contenders)


def timed(conn: Connection, statement: str) -> float:
    start = time.perf_counter()
    conn.execute(statement)
    return time.perf_counter() - start


def timed_query(conn: Connection, query: str) -> float:
    """Counting whole rows has every column computed and none sent."""
    return timed(conn, f"SELECT count(q.*) FROM ({query}) q")


def timed_often(conn: Connection, query: str) -> float:
    """The median time of a short query, planned each time. libpq keeps Python's time out of it."""
    times: list[float] = []
    text = query.encode()
    deadline = time.perf_counter() + 0.2
    while len(times) < 200 and (len(times) < 3 or time.perf_counter() < deadline):
        start = time.perf_counter()
        result = conn.pgconn.exec_(text)
        times.append(time.perf_counter() - start)
        if not result.ntuples:
            raise WrongResult(f"{query} gave no rows. {result.get_error_message()}")
    return median(times)


def value(conn: Connection, query: str) -> Any:
    [(only,)] = conn.execute(query).fetchall()
    return only
