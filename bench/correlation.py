"""fold.correlated beside an exact pass over all pairs, on one core each."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from psycopg.errors import Diagnostic

from bench.all_pairs import standardized
from bench.measures import Measure
from bench.related_series import ARRAYS, Matrix, clusters, load, walks
from bench.run import Part, Run, value
from scripts.cluster import Cluster, Connection

MIN_CORR = 0.9
CLUSTERS = "noisy clusters"
CASES = {CLUSTERS: clusters, "random walks": walks}
ROWS = "TABLE points"

# Settings that pin OpenBLAS to an older processor's code would flatter us.
BLAS_ENVIRONMENT = {
    **{name: text for name, text in os.environ.items() if not name.startswith("OPENBLAS_")},
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


class Call(NamedTuple):
    whole: float
    search: float
    pairs: int


def call(conn: Connection, points: str, method: str = "sketch") -> Call:
    """The server says how long the search took."""
    heard: list[str] = []

    def listen(notice: Diagnostic) -> None:
        heard.append(str(notice.message_primary))

    conn.add_notice_handler(listen)
    with conn.transaction():
        conn.execute("SET LOCAL client_min_messages = debug1")
        start = time.perf_counter()
        pairs = value(
            conn,
            f"SELECT count(*) FROM fold.correlated('{points}', {MIN_CORR}, method => '{method}')",
        )
        whole = time.perf_counter() - start
    conn.remove_notice_handler(listen)
    [microseconds] = re.findall(r"search took (\d+) us", "\n".join(heard))
    return Call(whole, int(microseconds) / 1e6, pairs)


def all_pairs(path: Path) -> tuple[float, int]:
    command = [sys.executable, "-m", "bench.all_pairs", str(path), str(MIN_CORR)]
    seconds, pairs = subprocess.check_output(command, env=BLAS_ENVIRONMENT).split()
    return float(seconds), int(pairs)


def check_sample(run: Run, cluster: Cluster, series: Matrix) -> dict[str, float]:
    """In a new session, whose greatest private memory is then that of the search."""
    with cluster.connect() as conn:
        rows = conn.execute(f"""
            SELECT a::int, b::int, corr FROM fold.correlated('{ROWS}', {MIN_CORR})
            WHERE a LIKE '%00' OR length(a) < 3 LIMIT 20000""").fetchall()
        status = Path(f"/proc/{conn.info.backend_pid}/status")
        sizes = dict(
            re.findall(r"(\w+):\s+(\d+) kB", status.read_text() if status.exists() else "")
        )

    forms = standardized(series)
    right = all(corr >= MIN_CORR and abs(forms[a] @ forms[b] - corr) < 1e-9 for a, b, corr in rows)
    run.check(right and len(rows) > 0, "fold.correlated reported a wrong correlation, or none")
    return {"MB": (int(sizes["VmHWM"]) - int(sizes["RssShmem"])) / 1024} if sizes else {}


def measure_case(run: Run, cluster: Cluster, conn: Connection, case: str, series: Matrix) -> None:
    paths = {size: run.scratch / f"{size}_series.npy" for size in ("few", "all")}
    few = len(series) // 10
    np.save(paths["few"], series[:few])
    np.save(paths["all"], series)
    load(conn, series)
    conn.execute("DROP TABLE IF EXISTS points")
    conn.execute("""
        CREATE UNLOGGED TABLE points AS
        SELECT key, timestamptz '2026-01-01' + t * interval '1 minute' AS ts, x
        FROM series, unnest(xs) WITH ORDINALITY u (x, t)""")
    conn.execute("VACUUM ANALYZE series, points")

    memory = check_sample(run, cluster, series)
    exact = call(conn, ARRAYS, "exact")
    for _ in run.rounds(3):
        numpy, pairs = all_pairs(paths["all"])
        arrays, rows = call(conn, ARRAYS), call(conn, ROWS)
        run.check(exact.pairs == pairs, f"the exact method found {exact.pairs} of {pairs} pairs")
        run.check(arrays.pairs == rows.pairs <= pairs, "arrays and rows gave different pairs")
        figures = {
            "all pairs": min(numpy, exact.search),
            "numpy": numpy,
            "numpy on a tenth": all_pairs(paths["few"])[0],
            "exact method": exact.search,
            "search": arrays.search,
            "search on a tenth": call(conn, f"SELECT * FROM series WHERE key < {few}").search,
            "call on arrays": arrays.whole,
            "call on rows": rows.whole,
            "recall": 100 * arrays.pairs / pairs,
        }
        run.record(figures | memory, case)
    run.note(f"The {case} have {exact.pairs:,} such pairs.")


def measure(run: Run) -> None:
    count = max(run.scaled(50_000), 100)
    run.note(f"Pairs with a correlation of {MIN_CORR} or more, in {count:,} series of 256 points.")
    run.note(
        "The all-pairs pass has its points in memory, and is the quicker of blocked"
        " single-precision products in numpy and `method => 'exact'`."
    )
    with run.server(jit="off") as cluster, cluster.connect() as conn:
        for case, generate in CASES.items():
            measure_case(run, cluster, conn, case, generate(np.random.default_rng(1), count))


PART = Part(
    "Correlation search",
    [
        Measure(
            "All-pairs pass ÷ the search alone, once its points are read",
            "all pairs",
            "search",
            at_least=10,
        ),
        Measure("All-pairs pass ÷ the whole call, a row a series", "all pairs", "call on arrays"),
        Measure("All-pairs pass ÷ the whole call, a row a point", "all pairs", "call on rows"),
        Measure("Search with `method => 'exact'` ÷ numpy's pass", "exact method", "numpy"),
        Measure("Search ÷ that of a tenth of the series", "search", "search on a tenth"),
        Measure("numpy's pass ÷ that of a tenth of the series", "numpy", "numpy on a tenth"),
        Measure("Recall, %", "recall", at_least=99),
        Measure("The session's peak private memory, MB", "MB", at_most=1024),
    ],
    measure,
)
