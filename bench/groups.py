"""What new values cost in a small group and in a large one, for aggregates that keep them all."""

import time

from bench.workload import Timings, WrongResult
from scripts.cluster import Cluster

NEW_VALUES = 100
QUERY = """
    SELECT count(DISTINCT x), percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
           mode() WITHIN GROUP (ORDER BY x)
    FROM {table}"""


class Groups:
    """Two views, each of one group of distinct values."""

    def __init__(self, cluster: Cluster, small: int, large: int) -> None:
        self.conn = cluster.connect()
        self.steps = {"small": "into a small one", "large": "fold into a large group"}
        for table, size in (("small", small), ("large", large)):
            self.conn.execute(f"CREATE TABLE {table} (x float8)")
            self._add(table, size)
            with self.conn.transaction():
                query = QUERY.format(table=table)
                self.conn.execute("SELECT fold.create_view(%s, %s)", [f"of_{table}", query])
                self.conn.execute(f"SELECT fold.pause('of_{table}'), fold.refresh('of_{table}')")

    def round(self) -> Timings:
        timings: Timings = {}
        for table, step in self.steps.items():
            self._add(table, NEW_VALUES)
            start = time.perf_counter()
            self.conn.execute(f"SELECT fold.refresh('of_{table}')")
            timings[step] = time.perf_counter() - start
        return timings

    def verify(self) -> None:
        for table in self.steps:
            if self.conn.execute(f"SELECT fold.verify('of_{table}')").fetchone() != (0,):
                raise WrongResult(f"the view of the {table} group differs from its query")

    def _add(self, table: str, count: int) -> None:
        self.conn.execute(f"INSERT INTO {table} SELECT random() FROM generate_series(1, {count})")
