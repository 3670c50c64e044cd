"""What goes wrong during a soak. Each fault is made sure to have had its effect."""

import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from scripts.cluster import Connection
from scripts.soak.run import Run
from scripts.waiting import wait_until

WORKER_SLOTS = 6

# full_disk.c looks for this file beside the directories of a tablespace.
TABLESPACE = "small"
FULL = "full"

WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_fold worker'"
EVICT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type LIKE 'pg_fold%'"
STARTING = """
    SELECT FROM pg_stat_activity hog WHERE application_name = 'hog' AND leader_pid IS NULL
    AND wait_event IS DISTINCT FROM 'PgSleep'
    AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE leader_pid = hog.pid)"""
PARALLEL = "SELECT FROM pg_stat_activity WHERE backend_type = 'parallel worker'"


def build_full_disk(directory: Path) -> Path:
    library = directory / "full_disk.so"
    source = Path(__file__).with_name("full_disk.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-O2", "-o", library, source, "-ldl"], check=True)
    library.chmod(0o755)
    return library


def some_worker(conn: Connection) -> int:
    row = wait_until(lambda: conn.execute(WORKERS).fetchone(), what="a worker")
    assert row is not None
    return int(row[0])


def terminate_workers(run: Run) -> None:
    with run.connect() as conn:
        for _ in range(5):
            conn.execute("SELECT pg_terminate_backend(%s, 10000)", [some_worker(conn)])
            run.sleep(0.1)


def kill_worker(run: Run) -> None:
    with run.connect() as conn:
        pid = some_worker(conn)
    with run.crash.lasting():
        run.cluster.kill_backend(pid)


def crash_server(run: Run) -> None:
    with run.crash.lasting():
        run.cluster.crash()


def exhaust_worker_slots(run: Run) -> None:
    """Parallel queries take every slot, while the load is held still and so starts no worker."""
    with run.connect() as conn, ExitStack() as hogs:
        setting = (
            "debug_parallel_query" if conn.info.server_version >= 160000 else "force_parallel_mode"
        )

        def take_a_slot() -> bool:
            conn.execute(EVICT)
            if conn.execute(PARALLEL).rowcount == WORKER_SLOTS:
                return True
            if not conn.execute(STARTING).rowcount:
                hog = run.connect("hog")
                hogs.callback(hog.close)
                hog.pgconn.send_query(f"SET {setting} = on; SELECT pg_sleep(600)".encode())
            return False

        run.going.clear()
        wait_until(take_a_slot, what="all worker slots to be taken")
        run.going.set()
        run.sleep(2)
        conn.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE application_name = 'hog' AND backend_type = 'client backend'"
        )


def fill_tablespace(run: Run) -> None:
    flag = run.cluster.directory / TABLESPACE / FULL
    position = run.cluster.log_position()
    with run.full_disk.lasting():
        flag.touch()
        try:
            wait_until(lambda: "No space left" in run.cluster.log(position), what="a full disk")
            run.sleep(2)
        finally:
            flag.unlink()


FAULTS: dict[str, Callable[[Run], None]] = {
    "workers terminated": terminate_workers,
    "tablespace filled": fill_tablespace,
    "worker killed": kill_worker,
    "worker slots exhausted": exhaust_worker_slots,
    "server crashed": crash_server,
}
