"""How long the output plugin and wal2json take to decode the same WAL."""

import time

import psycopg

from bench import report
from bench.workload import DEVICES, FOLD_BUCKET, QUERY, Timings, WrongResult
from scripts.cluster import Cluster, Settings

# A message a row, with names and values only, like ours.
WAL2JSON_OPTIONS = ["format-version", "2", "include-types", "false"]


class Decoding:
    """Each group of a view is inserted and then updated, and so is each row of a copy of it."""

    def __init__(self, cluster: Cluster, groups: int) -> None:
        self.conn = cluster.connect()
        self.changes = 2 * groups
        self.conn.execute("CREATE EXTENSION pg_fold")
        self.conn.execute("CREATE TABLE readings (ts timestamptz, device int, value float8)")
        query = QUERY.format(bucket=FOLD_BUCKET.format(unit="minute"), table="readings")
        with self.conn.transaction():
            self.conn.execute("SELECT fold.create_view('summary', %s)", [query])
            self.conn.execute("SELECT fold.pause('summary'), fold.refresh('summary')")
        self.conn.execute("CREATE TABLE copy (LIKE summary, PRIMARY KEY (bucket, device))")
        self.conn.execute("ALTER TABLE copy REPLICA IDENTITY FULL")

        self._create_slots("view")
        for _ in range(2):
            self.conn.execute(f"""
                INSERT INTO readings
                SELECT timestamptz '2026-01-01' + i / {DEVICES} * interval '1 minute',
                       i % {DEVICES}, round(random() * 10000) / 100
                FROM generate_series(0, {groups - 1}) i, generate_series(1, 2)""")
            self.conn.execute("SELECT fold.refresh('summary')")
        self.view_end = self.conn.execute("SELECT pg_current_wal_flush_lsn()").fetchall()[0][0]

        self._create_slots("table")
        self.conn.execute("INSERT INTO copy TABLE summary")
        self.conn.execute(
            "UPDATE copy SET n = n + 1, total = total + 1, mean = mean + 1, sd = sd + 1"
        )

    def round(self, ours_first: bool) -> Timings:
        runs = [
            ("pg_fold", "table", None, ["table", "copy"]),
            ("wal2json", "table", None, [*WAL2JSON_OPTIONS, "add-tables", "public.copy"]),
            ("pg_fold", "view", self.view_end, ["view", "summary"]),
            (
                "wal2json",
                "view",
                self.view_end,
                [*WAL2JSON_OPTIONS, "add-tables", "fold_data.store_1"],
            ),
        ]
        return {
            f"{plugin} on a {kind}": self._decode(f"{plugin}_{kind}", end, options)
            for plugin, kind, end, options in (runs if ours_first else reversed(runs))
        }

    def _create_slots(self, kind: str) -> None:
        for plugin in ("pg_fold", "wal2json"):
            self.conn.execute(
                "SELECT pg_create_logical_replication_slot(%s, %s)", [f"{plugin}_{kind}", plugin]
            )

    def _decode(self, slot: str, end: str | None, options: list[str]) -> float:
        start = time.perf_counter()
        [(count,)] = self.conn.execute(
            """SELECT count(*) FROM pg_logical_slot_peek_changes(%s, %s, NULL, VARIADIC %s::text[])
               WHERE left(data, 13) = ANY (%s)""",
            [
                slot,
                end,
                options,
                ['{"op":"insert', '{"op":"update', '{"action":"I"', '{"action":"U"'],
            ],
        ).fetchall()
        elapsed = time.perf_counter() - start
        if count != self.changes:
            raise WrongResult(f"slot {slot} gave {count} changes instead of {self.changes}")
        return elapsed


def run(settings: Settings, groups: int, rounds: int) -> None:
    """In a cluster of its own, because logical WAL would slow down the other measures."""
    with Cluster({**settings, "wal_level": "logical"}) as cluster:
        try:
            with cluster.connect() as conn:
                conn.execute("LOAD 'wal2json'")
        except psycopg.errors.UndefinedFile:
            print("\nDecoding is not measured, because this PostgreSQL has no wal2json.")
            return
        decoding = Decoding(cluster, groups)
        decoding.round(ours_first=True)
        timings = [decoding.round(ours_first=number % 2 == 0) for number in range(rounds)]
    print(f"\nDecoding {decoding.changes:,} changes, half inserts and half updates")
    print(report.table(timings))
