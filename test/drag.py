"""A function with which a test makes the worker's scans and folds last for as long as it likes."""

from contextlib import contextmanager

from hourly import assert_exact, computed, status, value, wait_until_stored

from scripts.waiting import wait_until

DRAG = """
    CREATE FUNCTION drag(x numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        IF pg_try_advisory_lock_shared(1) THEN
            PERFORM pg_advisory_unlock_shared(1);
        ELSIF current_setting('application_name') <> 'test' THEN
            PERFORM pg_sleep(0.02);
        END IF;
        RETURN x;
    END $$
"""


@contextmanager
def dragging(conn):
    """In the connection's database, drag() takes 20 ms a row for all but that connection."""
    conn.execute("SET application_name = test; SELECT pg_advisory_lock(1)")
    try:
        yield
    finally:
        if not conn.closed:
            conn.execute("SELECT pg_advisory_unlock(1)")


def dragged(conn):
    """The tasks of the cluster's workers that are in drag(), by process id."""
    rows = conn.execute("""
        SELECT pid, query FROM pg_stat_activity
        WHERE backend_type = 'pg_fold worker' AND wait_event = 'PgSleep'
    """)
    return dict(rows.fetchall())


def wait_for_drag(conn, count=1):
    """Returns the process ids."""
    found = []

    def enough():
        found[:] = dragged(conn)
        return len(found) == count

    wait_until(enough, what="workers to begin their long tasks")
    return found


def transaction_start(conn, pid):
    return value(conn, "SELECT min(xact_start) FROM pg_stat_activity WHERE pid = %s", pid)


def assert_built(conn, definition, view="slow"):
    wait_until_stored(conn, view)
    assert computed(conn, "Untrusted", view) == 0
    assert_exact(conn, view, definition)
    assert (status(conn, "build_progress", view), status(conn, "last_error", view)) == (1, None)
