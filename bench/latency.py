"""How long a commit takes to reach a subscriber, while rows come in at a steady rate."""

import json
import math
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.measures import Figures, Measure
from bench.run import Part, Run, WrongResult
from bench.workload import DEVICES, FOLD_BUCKET, MINUTE, Workload, recycle_wal
from scripts.cluster import Cluster
from scripts.waiting import wait_until

WAL_FILES = 16
MAX_LAG = 0.1
ROWS_A_SECOND = 50_000
ROWS_A_COMMIT = 500

# The time is taken before the commit, so the commit's own flush counts against us.
INSERT = f"""
    WITH inserted AS (
        INSERT INTO readings
        SELECT now(), (%s + i) %% {DEVICES}, round(random() * 10000) / 100
        FROM generate_series(1, {ROWS_A_COMMIT}) i RETURNING 1)
    SELECT extract(epoch FROM clock_timestamp())::float8 FROM (SELECT count(*) FROM inserted) i"""

# When the subscriber read something, and what.
Reading = tuple[float, bytes]


class Latency:
    def __init__(self, run: Run, cluster: Cluster) -> None:
        self.run = run
        self.cluster = cluster
        self.conn = cluster.connect()
        self.rates: list[float] = []

    def round(self, commits: int) -> Figures:
        recycle_wal(self.conn, WAL_FILES)
        self.conn.execute(Workload().table())
        self.conn.execute("CREATE INDEX ON readings (ts)")
        query = Workload(MINUTE).query(FOLD_BUCKET)
        self.conn.execute(
            "SELECT fold.create_view('summary', %s, max_lag => %s)", [query, f"{MAX_LAG} s"]
        )
        with (
            ThreadPoolExecutor(1) as pool,
            self.cluster.spawn("pg_fold", "stream", "--view=summary", "--verbose") as program,
        ):
            try:
                _await_start(program)
                readings = pool.submit(_read, program)
                committed = self._write(commits)
                self._await_delivery()
            finally:
                program.terminate()
            arrived = list(_arrivals(readings.result()))
        self.run.check(len(arrived) == commits, f"{len(arrived)} of {commits} commits arrived")
        self.conn.execute("DROP VIEW summary; DROP TABLE readings")

        delays = sorted(end - start for start, end in zip(committed, arrived, strict=True))
        return {
            "median delay": delays[commits // 2],
            "99th percentile": delays[math.ceil(0.99 * commits) - 1],
            "longest delay": delays[-1],
            "max_lag": MAX_LAG,
        }

    def _write(self, commits: int) -> list[float]:
        committed = []
        start = time.perf_counter()
        for number in range(1, commits + 1):
            committed.append(self.conn.execute(INSERT, [number * ROWS_A_COMMIT]).fetchall()[0][0])
            due = start + number * ROWS_A_COMMIT / ROWS_A_SECOND
            time.sleep(max(due - time.perf_counter(), 0))
        self.rates.append(commits * ROWS_A_COMMIT / (time.perf_counter() - start))
        return committed

    def _await_delivery(self) -> None:
        """Unlike fold.wait, this does not hurry the last fold."""
        pending = "SELECT FROM fold.views WHERE pending_rows > 0"
        wait_until(lambda: not self.conn.execute(pending).rowcount, what="the last fold")
        folded = self.conn.execute("SELECT pg_current_wal_flush_lsn()::text").fetchall()[0]
        delivered = "SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn >= %s::pg_lsn"
        wait_until(lambda: self.conn.execute(delivered, folded).rowcount, what="the subscriber")


def _await_start(program: subprocess.Popen[str]) -> None:
    assert program.stderr
    said = ""
    while "following changes" not in said:
        if not (line := program.stderr.readline()):
            raise WrongResult(f"the subscriber did not start:\n{said}")
        said += line


def _read(program: subprocess.Popen[str]) -> list[Reading]:
    """Parsing is left until later, so that Python's speed is not in the figure."""
    assert program.stdout
    readings = []
    while data := os.read(program.stdout.fileno(), 1 << 20):
        readings.append((time.time(), data))
    return readings


def _arrivals(readings: list[Reading]) -> Iterator[float]:
    """For each commit in turn, when the last byte came of the fold that counts its rows."""
    rest = b""
    rows = 0
    for when, data in readings:
        *lines, rest = (rest + data).split(b"\n")
        for message in map(json.loads, lines):
            if message["op"] == "commit":
                commits, rows = divmod(rows, ROWS_A_COMMIT)
                yield from [when] * commits
            elif message["op"] != "begin":
                rows += message["new"]["n"] - (message["old"] or {"n": 0})["n"]


def measure(run: Run) -> None:
    commits = run.scaled(1000)
    with run.server(wal_level="logical") as cluster:
        latency = Latency(run, cluster)
        for _ in run.rounds(3):
            run.record(latency.round(commits))
    run.note(
        f"{commits:,} commits of {ROWS_A_COMMIT} rows a round, at no less than "
        f"{min(latency.rates):,.0f} rows a second."
    )


PART = Part(
    "From commit to subscriber",
    [
        Measure("Median delay ÷ `max_lag`", "median delay", "max_lag"),
        Measure("99th percentile ÷ `max_lag`", "99th percentile", "max_lag", at_most=1),
        Measure("Longest delay ÷ `max_lag`", "longest delay", "max_lag"),
    ],
    measure,
)
