"""How long the output plugin and wal2json take to decode the same WAL."""

import time

import psycopg

from bench.measures import Figures, Measure
from bench.run import Part, Run, in_turn
from bench.workload import DEVICES, FOLD_BUCKET, MINUTE, Workload, create_paused_view
from scripts.cluster import Cluster

# A message a row, with names and values only, like ours.
WAL2JSON_OPTIONS = ["format-version", "2", "include-types", "false"]


class Decoding:
    """Each group of a view is inserted and then updated, and so is each row of a copy of it."""

    def __init__(self, run: Run, cluster: Cluster, groups: int) -> None:
        self.run = run
        self.conn = cluster.connect()
        self.changes = 2 * groups
        self.conn.execute(Workload().table())
        create_paused_view(self.conn, "summary", Workload(MINUTE).query(FOLD_BUCKET))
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

    def round(self, number: int) -> Figures:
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
            for plugin, kind, end, options in in_turn(runs, number)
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
        self.run.check(count == self.changes, f"{slot} gave {count} changes, not {self.changes}")
        return elapsed


def measure(run: Run) -> None:
    with run.server(wal_level="logical") as cluster:
        try:
            with cluster.connect() as conn:
                conn.execute("LOAD 'wal2json'")
        except psycopg.errors.UndefinedFile:
            run.note("Not measured, because this PostgreSQL has no wal2json.")
            return
        decoding = Decoding(run, cluster, run.scaled(100_000))
        run.note(f"{decoding.changes:,} changes, half inserts and half updates.")
        decoding.round(0)  # To warm up.
        for number in run.rounds(4):
            run.record(decoding.round(number))


PART = Part(
    "Decoding",
    [
        Measure(
            f"Speed of decoding a {kind}'s changes ÷ wal2json's",
            f"wal2json on a {kind}",
            f"pg_fold on a {kind}",
            at_least=1,
        )
        for kind in ("table", "view")
    ],
    measure,
)
