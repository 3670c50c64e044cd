"""What new values cost in a small group and in a large one, for aggregates that keep them all."""

from bench.measures import Figures, Measure
from bench.run import Part, Run, timed
from bench.workload import create_paused_view
from scripts.cluster import Connection

NEW_VALUES = 100
QUERY = """
    SELECT count(DISTINCT x), percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
           mode() WITHIN GROUP (ORDER BY x)
    FROM {table}"""


def _add(conn: Connection, table: str, count: int) -> None:
    conn.execute(f"INSERT INTO {table} SELECT random() FROM generate_series(1, {count})")


def measure(run: Run) -> None:
    sizes = {"small": run.scaled(10_000), "large": run.scaled(1_000_000)}
    run.note(
        f"A distinct count, median and mode, of {sizes['small']:,} and {sizes['large']:,} values."
    )
    with run.server() as cluster, cluster.connect() as conn:
        for table, size in sizes.items():
            conn.execute(f"CREATE TABLE {table} (x float8)")
            _add(conn, table, size)
            create_paused_view(conn, f"of_{table}", QUERY.format(table=table))

        rounds: list[Figures] = [{} for _ in run.rounds(30)]
        for figures in rounds:
            for table in sizes:
                _add(conn, table, NEW_VALUES)
                figures[table] = timed(conn, f"SELECT fold.refresh('of_{table}')")
        for table in sizes:
            run.expect(conn, f"SELECT fold.verify('of_{table}')", 0)
        for figures in rounds:
            run.record(figures)


PART = Part(
    "Large groups",
    [
        Measure(
            f"Time to fold {NEW_VALUES} values into the large group ÷ the small", "large", "small"
        )
    ],
    measure,
)
