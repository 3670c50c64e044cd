"""Each stated limit: a view that reaches it works, and one that passes it is refused."""

import psycopg
import pytest
from hourly import assert_exact, create_paused, refresh, status, value


@pytest.fixture(autouse=True)
def table(db):
    db.execute("CREATE TABLE t (k int PRIMARY KEY, x numeric); INSERT INTO t VALUES (1, 1), (2, 2)")
    db.execute("ANALYZE t; SET statement_timeout = '2 min'; SET jit = off")


def assert_works(db, query, view="v"):
    db.execute("INSERT INTO t VALUES (3, 3); UPDATE t SET x = 1e40 / 7 WHERE k = 1")
    assert_exact(db, view, query)
    refresh(db, view)
    assert_exact(db, view, query)
    assert status(db, "(last_error, pending_rows, build_progress)::text", view) == "(,0,1)"


def assert_refused(db, query, message):
    with pytest.raises(psycopg.DatabaseError, match=message) as refusal:
        db.execute("SELECT fold.create_view('refused', %s)", [query])
    assert refusal.value.sqlstate.startswith("54") and refusal.value.diag.message_hint


def sums(count):
    columns = ", ".join(f"sum(x + {i}) AS s{i}" for i in range(count))
    return f"SELECT k, {columns} FROM t GROUP BY k"


def means(count):
    columns = ", ".join(f"avg(x::float8 * 0 + {i}) AS a{i}" for i in range(count))
    return f"SELECT k, {columns} FROM t GROUP BY k"


def join(count):
    tables = " ".join(f"JOIN t t{i} ON t{i}.k + {i} = t{i - 1}.k + {i}" for i in range(1, count))
    return f"SELECT count(*) AS n, sum(t0.x) AS s FROM t t0 {tables}"


def nest(count):
    query = "SELECT k, x FROM t"
    for _ in range(1, count):
        query = f"SELECT k, sum(x) AS x FROM ({query}) s GROUP BY k"
    return query


def union(count):
    return f"SELECT k, sum(x) FROM ({' UNION ALL '.join(['TABLE t'] * count)}) s GROUP BY k"


@pytest.mark.parametrize(
    ("shape", "most", "too_many", "message"),
    [
        (sums, 165, 170, "too many columns"),
        (means, 250, 255, "too many columns"),
        (join, 32, 33, "more than 32 tables in a join"),
        (nest, 32, 33, "more than 32 levels"),
        (union, 256, 257, "more than 256 mentions of tables"),
    ],
    ids=["numeric columns", "float columns", "join", "subqueries", "union"],
)
def test_size_of_a_query(db, shape, most, too_many, message):
    assert_refused(db, shape(too_many), message)
    create_paused(db, "v", shape(most))
    assert_works(db, shape(most))


def test_views_on_views_count_as_levels(db):
    lower = "t"
    for level in range(1, 33):
        create_paused(db, f"v{level}", f"SELECT k, sum(x) AS x FROM {lower} GROUP BY k")
        lower = f"v{level}"
    assert_refused(db, f"SELECT sum(x) FROM {lower}", "more than 32 levels")
    assert_works(db, "TABLE t", lower)


def test_query_that_doubles_at_each_level_is_refused_before_it_is_expanded(db):
    levels = [f"w{i + 1} AS (TABLE w{i} UNION ALL TABLE w{i})" for i in range(14)]
    query = f"WITH w0 AS (TABLE t), {', '.join(levels)} SELECT sum(x) FROM w14"
    assert_refused(db, query, "more than 256 mentions")


def test_views_on_a_table(db, wait_until):
    create_paused(db, "v", nest(3))
    for i in range(1, 100):
        db.execute("SELECT fold.create_view(%s, %s)", [f"v{i}", f"SELECT sum(x + {i}) FROM t"])
    assert_refused(db, "SELECT count(*) FROM t", 'table "t" cannot have more than 100')
    assert_works(db, "SELECT sum(x + 99) FROM t", "v99")
    db.execute("SELECT fold.resume('v')")
    wait_until(lambda: value(db, "SELECT count(*) FROM fold.views WHERE state = 'live'") == 100)
