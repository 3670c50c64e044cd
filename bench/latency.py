"""How long a commit takes to reach a subscriber, while rows come in at a steady rate."""

import json
import math
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import report
from bench.workload import DEVICES, FOLD_BUCKET, QUERY, Timings, WrongResult
from scripts.cluster import Cluster, Settings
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
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.conn = cluster.connect()
        self.rates: list[float] = []
        self.conn.execute("CREATE EXTENSION pg_fold")

    def _recycle_wal(self) -> None:
        """As a running server has. Filling a new WAL file with zeroes stalls every commit."""
        for _ in range(WAL_FILES):
            self.conn.execute("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
        self.conn.execute("CHECKPOINT")

    def round(self, commits: int) -> Timings:
        self._recycle_wal()
        self.conn.execute("CREATE TABLE readings (ts timestamptz, device int, value float8)")
        self.conn.execute("CREATE INDEX ON readings (ts)")
        query = QUERY.format(bucket=FOLD_BUCKET.format(unit="minute"), table="readings")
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
        if len(arrived) != commits:
            raise WrongResult(f"the subscriber saw {len(arrived)} of {commits} commits")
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


def run(settings: Settings, rows: int, rounds: int) -> None:
    commits = max(rows // ROWS_A_COMMIT, 1)
    with Cluster({**settings, "wal_level": "logical", "min_wal_size": "1GB"}) as cluster:
        latency = Latency(cluster)
        timings = [latency.round(commits) for _ in range(rounds)]
    print(
        f"\nCommit to subscriber: {commits:,} commits of {ROWS_A_COMMIT} rows a round, "
        f"at no less than {min(latency.rates):,.0f} rows a second (aim: {ROWS_A_SECOND:,})"
    )
    print(report.table(timings))
