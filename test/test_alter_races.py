"""fold.alter_view against dumps, and against transactions that hold what it comes to need."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hourly import FEBRUARY, TABLES, assert_exact, create_live, insert, value
from psycopg import errors

HOUR = "fold.bucket('1 hour', ts) AS b"
FIRST = f"SELECT {HOUR}, k, sum(x) AS s FROM m GROUP BY b, k"
WIDER = f"SELECT {HOUR}, k, sum(x) AS s, avg(x) FROM m GROUP BY b, k"
JOINED = f"SELECT {HOUR}, k, sum(x) AS s FROM m JOIN names USING (k) GROUP BY b, k"


@pytest.fixture
def db(db):
    db.execute(f"{TABLES}; CREATE TABLE names AS SELECT 'a' AS k")
    insert(db, 1)
    insert(db, 2, ts=FEBRUARY)
    return db


@pytest.fixture
def begin_alter(db, connect, wait_until):
    """Starts the command, and returns its future once it has waited for longer than a round."""

    def begin(definition, function="alter_view"):
        conn = connect()
        conn.execute("SET deadlock_timeout = '200 ms'")
        pid = conn.info.backend_pid
        future = pool.submit(conn.execute, f"SELECT fold.{function}('v', %s)", [definition])
        waiting = """SELECT count(*) FROM pg_locks
                     WHERE pid = %s AND waitstart < clock_timestamp() - interval '300 ms'"""
        wait_until(lambda: future.done() or value(db, waiting, pid))
        return future

    pool = ThreadPoolExecutor()
    yield begin
    pool.shutdown(wait=False)


@pytest.mark.parametrize(
    ("before", "after", "holding"),
    [
        (FIRST, WIDER, "TABLE fold.views"),
        (FIRST, WIDER, "TABLE copy"),
        (FIRST, WIDER, "SELECT pg_get_viewdef('v')"),
        (FIRST, JOINED, "INSERT INTO names VALUES ('b')"),
        (JOINED, FIRST, "TABLE names"),
    ],
    ids=["status", "published", "definition", "new table", "old table"],
)
def test_a_writer_is_no_victim(db, connect, begin_alter, before, after, holding):
    create_live(db, "v", before)
    db.execute("SELECT fold.publish('v', 'copy')")
    writer = connect(autocommit=False)
    writer.execute("SET deadlock_timeout = '200 ms'")
    writer.execute(holding)
    altered = begin_alter(after)
    try:
        insert(writer, 4)
    finally:
        writer.commit()
    altered.result()
    assert_exact(db, "v", after)


def test_nor_is_a_writer_the_victim_of_a_new_join(db, connect, begin_alter):
    writer = connect(autocommit=False)
    writer.execute("SET deadlock_timeout = '200 ms'; INSERT INTO names VALUES ('b')")
    created = begin_alter(JOINED, "create_view")
    try:
        insert(writer, 4)
    finally:
        writer.commit()
    created.result()
    assert_exact(db, "v", JOINED)


def test_two_at_once_take_turns(db, connect, begin_alter):
    create_live(db, "v", JOINED)
    reader = connect(autocommit=False)
    reader.execute("TABLE v")
    both = [begin_alter(FIRST), begin_alter(WIDER)]
    reader.commit()
    for altered in both:
        altered.result()
    assert_exact(db, "v", WIDER if len(db.execute("TABLE v").description) == 4 else FIRST)


@pytest.fixture
def retired(db):
    create_live(db, "v", FIRST)
    db.execute("SELECT fold.retire('m', '2025-02-01Z'::timestamptz)")


def test_writers_go_on_while_it_waits_for_a_dump(db, cluster, begin_alter, wait_until, retired):
    db.execute("CREATE TABLE bulk AS SELECT generate_series(1, 100000)")
    name = db.info.dbname
    with cluster.spawn("pg_dump", dbname=name) as dump:
        copying = "SELECT count(*) FROM pg_stat_activity WHERE query ^@ 'COPY public.bulk'"
        wait_until(lambda: value(db, copying))
        altered = begin_alter(WIDER)
        db.execute("SET lock_timeout = '5 s'")
        insert(db, 4)
        assert not altered.done()
        script, complaints = dump.communicate()
    assert (dump.returncode, complaints) == (0, "")
    altered.result()
    assert db.execute("SELECT s, avg FROM v ORDER BY b").fetchall() == [(5, 2.5), (2, 2)]

    db.execute(f"CREATE DATABASE {name}_copy")
    cluster.run("psql", "-v", "ON_ERROR_STOP=1", dbname=f"{name}_copy", input=script)
    found = cluster.run("psql", "-Atc", "SELECT s FROM v ORDER BY b", dbname=f"{name}_copy")
    db.execute(f"DROP DATABASE {name}_copy WITH (FORCE)")
    assert found.stdout.split() == ["1", "2"]


@pytest.mark.parametrize("changes", [[WIDER], [WIDER, FIRST]], ids=["once", "and back"])
def test_a_dump_that_it_overtakes_fails(db, cluster, connect, retired, changes):
    holder = connect(autocommit=False)
    holder.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    snapshot = value(holder, "SELECT pg_export_snapshot()")
    for definition in changes:
        db.execute("SELECT fold.alter_view('v', %s)", [definition])
    dump = cluster.run("pg_dump", "--snapshot", snapshot, dbname=db.info.dbname, check=False)
    assert dump.returncode == 1, dump.stdout


def test_waiting_for_what_the_worker_cannot_see_is_refused(db):
    create_live(db, "v", FIRST)
    with (
        pytest.raises(errors.ObjectNotInPrerequisiteState, match="worker cannot see"),
        db.transaction(),
    ):
        db.execute("SELECT fold.alter_view('v', %s)", [WIDER])
        db.execute("SELECT fold.wait('v', '2 s')")
