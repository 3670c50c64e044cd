"""What an exact state costs beside PostgreSQL's own aggregates."""

from bench.measures import Measure
from bench.run import Part, Run, in_turn, timed, value
from bench.workload import Workload

QUERIES = {
    "fold.stats": "SELECT fold.stats(value) FROM readings",
    "avg and stddev": "SELECT avg(value), stddev(value) FROM readings",
}
AGREE = "SELECT abs(fold.mean(fold.stats(value)) / avg(value) - 1) < 1e-9 FROM readings"


def measure(run: Run) -> None:
    run.note(f"{run.rows:,} values.")
    with run.server() as cluster, cluster.connect() as conn:
        conn.execute(Workload().table())
        conn.execute(Workload().copy(run, cluster, run.rows))
        conn.execute("VACUUM ANALYZE readings")
        run.expect(conn, AGREE, True)
        size = value(conn, "SELECT pg_column_size(fold.stats(value)) FROM readings")
        for number in run.rounds(7):
            times = {name: timed(conn, QUERIES[name]) for name in in_turn(list(QUERIES), number)}
            run.record(times | {"bytes": size})


PART = Part(
    "States",
    [
        Measure(
            "Time of `fold.stats` ÷ the inexact `avg` and `stddev`",
            "fold.stats",
            "avg and stddev",
            at_most=1.3,
        ),
        Measure("Bytes in its value", "bytes", at_most=80),
    ],
    measure,
)
