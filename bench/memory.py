"""The memory that a very large COPY takes, and the fold of it."""

from bench.measures import Measure
from bench.products import Fold
from bench.run import Part, Run, value
from bench.sampling import HAS_PROC, NO_PROC, private_megabytes, sampling
from bench.workload import Workload

BUDGET_MB = 64
SLACK_MB = 32
REPEATS = 4
ONE_ROW_A_GROUP = Workload(every=3600)

# Each group is one row several times over, so this checks every value without a GROUP BY.
IN_TABLE = "SELECT sum(hash_record((ts, device, value))) FROM readings"
IN_VIEW = f"""
    SELECT count(*), sum(n * hash_record((bucket, device, low))),
           bool_and((n, total, mean, peak, sd) = ({REPEATS}, {REPEATS} * low, low, low, 0))
    FROM summary"""


def _megabytes_during(ours: Fold, statement: str) -> list[float]:
    """In a new session, which has no freed memory to use again."""
    with ours.cluster.connect(ours.dbname) as conn:
        conn.execute("LOAD 'pg_fold'")
        pid = conn.info.backend_pid
        with sampling(lambda: private_megabytes(pid), 0.01) as samples:
            conn.execute(statement)
    return [sample.value for sample in samples]


def measure(run: Run) -> None:
    if not HAS_PROC:
        run.note(NO_PROC)
        return
    groups = run.scaled(5_000_000)
    run.note(f"{REPEATS * groups:,} rows in {groups:,} groups, once.")
    with run.server(maintenance_work_mem=f"{BUDGET_MB}MB", work_mem="4MB") as cluster:
        ours = Fold(run, cluster)
        ours.create(ONE_ROW_A_GROUP)
        ours.conn.execute("DROP INDEX readings_ts_idx")
        writer = _megabytes_during(ours, ONE_ROW_A_GROUP.copy(run, cluster, groups, REPEATS))
        run.check(ours.status("pending_rows") == REPEATS * groups, "the rows are not all pending")
        folder = _megabytes_during(ours, ours.refresh)
        run.check(ours.status("pending_rows") == 0, "the fold left rows in the log")
        run.expect(ours.conn, IN_VIEW, groups, value(ours.conn, IN_TABLE), True)
    early = writer[: len(writer) // 10 + 1]
    run.record({"fold": max(folder) - folder[0], "writer": max(writer), "early": max(early)})


PART = Part(
    "Memory",
    [
        Measure(
            f"Megabytes that the fold takes, with `maintenance_work_mem` at {BUDGET_MB}",
            "fold",
            at_most=BUDGET_MB + SLACK_MB,
        ),
        Measure(
            "The writer's peak during COPY ÷ during its first tenth", "writer", "early", at_most=1.1
        ),
    ],
    measure,
)
