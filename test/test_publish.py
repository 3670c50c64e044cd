"""Published tables under the worker, in dumps, and in native logical replication."""

import random

import pytest
from background import repeating
from hourly import (
    TABLES,
    assert_exact,
    create_live,
    create_paused,
    insert,
    query,
    refresh,
    status,
    total,
    value,
    wait_until_stored,
)

from scripts.waiting import wait_until

HIDDEN_KEY = "SELECT count(*) AS n FROM m GROUP BY k"
DOCUMENTS = "SELECT k, ('[' || sum(x) || ']')::json AS doc FROM m GROUP BY k"
SOME_ROWS = """
    INSERT INTO m SELECT timestamptz '2025-01-10' + i %% 3 * interval '1 hour',
                         nullif(i %% 7, 0), i
    FROM generate_series(%s::int, %s::int) i
"""


def lines(conn, relation):
    return sorted(line for (line,) in conn.execute(f"SELECT r::text FROM {relation} r"))


def wait_until_equal(conn, table="t", view="v"):
    wait_until(lambda: lines(conn, table) == lines(conn, view), what=f"{table} to equal {view}")


@pytest.fixture
def db(db):
    db.execute(TABLES)
    return db


@pytest.fixture
def copy(cluster, dbname, db):
    """A connection to an empty database, for a restore."""
    db.execute(f"CREATE DATABASE {dbname}_copy")
    with cluster.connect(f"{dbname}_copy") as conn:
        yield conn
    db.execute(f"DROP DATABASE {dbname}_copy WITH (FORCE)")


def test_table_equals_the_store_in_every_snapshot(db, connect):
    having = query() + " HAVING count(*) % 3 <> 0"
    create_live(db, "v", having, max_lag="5 ms")
    create_live(db, "hidden", HIDDEN_KEY, max_lag="5 ms")
    db.execute("SELECT fold.publish('v', 't'), fold.publish('hidden', 'hidden_t')")
    writer, chance = connect(), random.Random(1)

    def write():
        first = chance.randrange(100)
        writer.execute(SOME_ROWS, [first, first + chance.randrange(9)])
        writer.execute("DELETE FROM m WHERE x %% 10 = %s", [chance.randrange(10)])

    db.execute("SET fold.read = stored")
    seen = set()

    def compare():
        with db.transaction():
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            assert lines(db, "hidden_t") == lines(db, "hidden")
            assert (rows := lines(db, "t")) == lines(db, "v")
        seen.add(tuple(rows))
        return len(seen) >= 40

    with repeating(write):
        wait_until(compare, timeout=120)


def test_worker_fills_repairs_and_retries_unasked(db):
    insert(db, 1)
    create_live(db)
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        db.execute("SELECT fold.publish('v', 't')")
    wait_until(lambda: total(db, "t") == 1)
    db.execute("UPDATE t SET s = 9")
    wait_until(lambda: total(db, "t") == 1)

    db.execute("""
        CREATE TABLE allowed (s numeric PRIMARY KEY);
        INSERT INTO allowed VALUES (1);
        ALTER TABLE t ADD FOREIGN KEY (s) REFERENCES allowed;
    """)
    insert(db, 2)
    assert "foreign key" in wait_until(lambda: status(db, "last_error"))
    wait_until_stored(db)
    assert (total(db), total(db, "t")) == (3, 1)
    db.execute("INSERT INTO allowed VALUES (3)")
    wait_until(lambda: total(db, "t") == 3)
    assert status(db, "last_error") is None


def test_change_reads_few_rows_of_a_large_table(db):
    db.execute("INSERT INTO m (k, x) SELECT i, 1 FROM generate_series(1, 20000) i")
    create_paused(db)
    create_paused(db, "hidden", HIDDEN_KEY)
    db.execute("SELECT fold.publish('v', 't'), fold.publish('hidden', 'hidden_t')")
    db.execute("INSERT INTO m (k, x) SELECT i, 1 FROM generate_series(1, 500) i")
    work = """
        SELECT sum(seq_tup_read + idx_tup_fetch), sum(n_tup_upd) FROM pg_stat_xact_user_tables
        WHERE relname IN ('t', 'hidden_t')
    """
    with db.transaction():
        before = db.execute(work).fetchone()
        refresh(db)
        after = db.execute(work).fetchone()
    assert (after[0] - before[0], after[1] - before[1]) == (1000, 1000)


@pytest.mark.parametrize("how", ["plain", "parallel", "data after schema"])
def test_restored_table_is_reconciled_and_goes_on(cluster, dbname, db, copy, how, tmp_path):
    db.execute(SOME_ROWS, [1, 50])
    create_paused(db)
    create_paused(db, "hidden", HIDDEN_KEY)
    db.execute("""
        SELECT fold.publish('v', 'before'), fold.publish('hidden', 'hidden_t');
        ALTER TABLE before RENAME TO t;
        ALTER TABLE t RENAME peak TO top;
        ALTER TABLE t ADD mark text;
        UPDATE t SET mark = 'restored';
        DELETE FROM m WHERE k = '3';
    """)

    dump, target = tmp_path / "dump", f"--dbname={dbname}_copy"
    cluster.run("pg_dump", "--format=custom", f"--file={dump}", dbname=dbname)
    steps = {
        "plain": [[]],
        "parallel": [["--jobs=3"]],
        "data after schema": [["--schema-only"], ["--data-only", "--disable-triggers"]],
    }
    for options in steps[how]:
        assert cluster.run("pg_restore", target, *options, dump).stderr == ""

    columns = "(SELECT b, k, n, s, top FROM t)"
    wait_until_equal(copy, columns)
    wait_until_equal(copy, "hidden_t", "hidden")
    if how != "data after schema":
        assert value(copy, "SELECT bool_and(mark IS NOT NULL) FROM t")
    copy.execute(SOME_ROWS, [51, 60])
    wait_until_equal(copy, columns)
    wait_until_equal(copy, "hidden_t", "hidden")
    assert_exact(copy)
    identities = "SELECT array_agg(relreplident::text) FROM pg_class WHERE relname = ANY (%s)"
    assert value(copy, identities, ["t", "store_1", "store_2"]) == ["f"] * 3


@pytest.fixture
def subscriber(own_cluster, cluster, dbname, db):
    """A second server. Its subscribe() takes all of the first one's tables."""
    server = own_cluster(wal_retrieve_retry_interval="100ms")
    with server.connect() as conn:
        conn.execute("CREATE TABLE m (ts timestamptz, k text, x numeric PRIMARY KEY)")
        db.execute("DROP TABLE mp; ALTER TABLE m ADD PRIMARY KEY (x)")

        def subscribe():
            db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
            conn.execute(
                f"CREATE SUBSCRIPTION s CONNECTION '{cluster.dsn(dbname)}' PUBLICATION everything"
            )

        yield conn, subscribe
        assert "ERROR" not in server.log()


def test_subscriber_follows_published_tables_and_keeps_its_own_view_exact(db, subscriber):
    there, subscribe = subscriber
    db.execute(SOME_ROWS, [1, 30])
    for view, definition in {"v": query(), "hidden": HIDDEN_KEY, "documents": DOCUMENTS}.items():
        create_live(db, view, definition)
        db.execute("SELECT fold.publish(%s, %s)", [view, f"{view}_t"])
    there.execute("""
        CREATE TABLE v_t (b timestamptz, k text, n bigint, s numeric, peak numeric);
        CREATE TABLE hidden_t (n bigint);
        CREATE TABLE documents_t (k text, doc json, fold_row_id bigint PRIMARY KEY);
    """)
    create_live(there)
    there.execute("SELECT fold.publish('v', 'own_t')")
    subscribe()

    def replicas_agree():
        return (
            lines(there, "m") == lines(db, "m")
            and lines(there, "v_t") == lines(there, "own_t") == lines(db, "v")
            and lines(there, "hidden_t") == lines(db, "hidden")
            and lines(there, "(SELECT k, doc FROM documents_t)") == lines(db, "documents")
        )

    for change in [
        "SELECT 'the initial copy'",
        "INSERT INTO m VALUES (NULL, NULL, 100), (NULL, repeat('x', 9999), 102)",
        "UPDATE m SET x = x + 1000, k = CASE WHEN k = '1' THEN '2' ELSE k END",
        "DELETE FROM m WHERE x % 2 = 0",
        "TRUNCATE m; INSERT INTO m VALUES (NULL, 'last', 1)",
    ]:
        db.execute(change)
        wait_until(replicas_agree, what=change)
        assert_exact(db)
        assert_exact(there)
        assert lines(there, "v") == lines(db, "v")
    assert status(there, "rows_folded") > 30
    assert status(db, "last_error") is status(there, "last_error") is None
