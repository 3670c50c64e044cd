"""Sketches in continuous views, and on their way to other clusters."""

import psycopg
import pytest

SKETCHES = """fold.quantile_sketch(x) {0} AS q, fold.distinct_sketch(x) {0} AS d,
              fold.histogram(x, 0, 1000, 4) {0} AS h"""


def create_paused(db, query):
    db.execute("SELECT fold.create_view('v', %s)", [query])
    db.execute("SELECT fold.pause('v')")
    db.execute("SELECT fold.refresh('v')")


def assert_exact_around_a_fold(db, query):
    expected = db.execute(f"{query} ORDER BY 1").fetchall()
    assert db.execute("TABLE v ORDER BY 1").fetchall() == expected
    db.execute("SELECT fold.refresh('v')")
    with db.transaction():
        db.execute("SET LOCAL fold.read = stored")
        assert db.execute("TABLE v ORDER BY 1").fetchall() == expected


def groups_recomputed(db):
    return db.execute("SELECT groups_recomputed FROM fold.views").fetchone()[0]


def need_icu(db):
    if not db.execute("SELECT FROM pg_collation WHERE collname = 'en-x-icu'").rowcount:
        pytest.skip("the server has no ICU")


def test_sketches_of_no_rows_fold_and_roll_up(db):
    db.execute("CREATE TABLE m (hour int, x numeric)")
    query = f"SELECT hour, {SKETCHES.format('FILTER (WHERE x > 100)')} FROM m GROUP BY 1"
    create_paused(db, query)
    for x in (1, 2, None):
        db.execute("INSERT INTO m SELECT generate_series(1, 3), %s::numeric", [x])
        assert_exact_around_a_fold(db, query)

    day = """SELECT fold.count(fold.merge(q)), fold.median(fold.merge(q)),
                    fold.distinct_count(fold.merge(d)), fold.counts(fold.merge(h))
             FROM (SELECT q, d, h FROM v UNION ALL SELECT NULL, NULL, NULL) hours"""
    assert db.execute(day).fetchone() == (0, None, 0, None)
    db.execute("INSERT INTO m VALUES (2, 256)")
    assert db.execute(day).fetchone() == (1, 256, 1, [0, 0, 1, 0, 0, 0])


def test_quantiles_and_histograms_lose_rows_with_no_recomputation(db):
    db.execute("CREATE TABLE m AS SELECT i % 3 AS k, i / 7.0 AS x FROM generate_series(1, 9000) i")
    query = "SELECT k, fold.quantile_sketch(x), fold.histogram(x, 0, 1000, 7) FROM m GROUP BY 1"
    create_paused(db, query)
    before = groups_recomputed(db)
    for change in ("UPDATE m SET x = -x WHERE x < 50", "UPDATE m SET x = NULL WHERE k = 1"):
        db.execute(change)
        assert_exact_around_a_fold(db, query)
    assert groups_recomputed(db) == before


def test_distinct_sketch_is_recomputed_only_if_a_removal_may_matter(db):
    db.execute("CREATE TABLE m AS SELECT 1 AS k, x FROM generate_series(1, 3000) x")
    query = "SELECT k, fold.distinct_sketch(x, 6) FROM m GROUP BY 1"
    create_paused(db, query)
    before = groups_recomputed(db)
    for x in range(1, 31):
        db.execute("DELETE FROM m WHERE x = %s", [x])
        assert_exact_around_a_fold(db, query)
    assert groups_recomputed(db) - before < 5

    # Down through the last sizes that are dense.
    for limit in (1000, 60, *range(42, 34, -1)):
        db.execute("DELETE FROM m WHERE x > %s", [limit])
        assert_exact_around_a_fold(db, query)


def test_parameters_may_come_from_columns_and_change(db):
    db.execute("CREATE TABLE m AS SELECT i % 2 AS k, i AS x, 8 AS p FROM generate_series(1, 50) i")
    query = """SELECT k, fold.quantile_sketch(x, 1.0 / p), fold.distinct_sketch(x, p),
                      fold.histogram(x, 0, 50, p) FROM m GROUP BY 1"""
    create_paused(db, query)
    db.execute("UPDATE m SET p = 10 WHERE k = 1")
    assert_exact_around_a_fold(db, query)


@pytest.mark.parametrize("value", ["'ok'::mood", "'{ok}'::mood[]", "'(ok)'::entry"])
def test_altering_a_sketched_type_counts_no_value_twice(db, value):
    db.execute(f"""
        CREATE TYPE mood AS ENUM ('sad', 'ok');
        CREATE TYPE entry AS (mood mood);
        CREATE TABLE m AS SELECT 1 AS k, {value} AS x
    """)
    query = "SELECT k, fold.distinct_sketch(x) FROM m GROUP BY 1"
    create_paused(db, query)
    for change in ("mood RENAME VALUE 'ok' TO 'fine'", "entry ADD ATTRIBUTE note text"):
        db.execute(f"ALTER TYPE {change}")
        db.execute("INSERT INTO m TABLE m")
        assert_exact_around_a_fold(db, query)


def test_case_insensitive_keys_group_but_are_not_sketched(db):
    need_icu(db)
    db.execute("""
        CREATE COLLATION any_case (
            provider = icu, locale = '@colStrength=secondary', deterministic = false);
        CREATE TABLE m (k text COLLATE any_case)
    """)
    create_paused(
        db,
        """SELECT k, count(*) AS n, fold.distinct_sketch(k COLLATE "default") AS spellings,
                  fold.distinct_sketch(lower(k COLLATE "default")) AS words FROM m GROUP BY k""",
    )
    for k in ("ab", "AB"):
        db.execute("INSERT INTO m VALUES (%s)", [k])
        db.execute("SELECT fold.refresh('v')")
    counts = "SELECT n, fold.distinct_count(spellings), fold.distinct_count(words) FROM v"
    assert db.execute(counts).fetchall() == [(2, 2, 1)]

    for query in (
        "SELECT fold.distinct_sketch(k) FROM m",
        "SELECT fold.distinct_sketch(ARRAY[k]) FROM m",
        "SELECT fold.distinct_sketch((1, k)) FROM m",
        "SELECT fold.create_view('w', 'SELECT fold.distinct_sketch(k) FROM m')",
    ):
        with pytest.raises(psycopg.errors.FeatureNotSupported, match='collation "any_case"'):
            db.execute(query)


def test_text_sketches_restore_under_another_locale_and_encoding(db, dbname, cluster, own_cluster):
    need_icu(db)
    words = "SELECT i % 2, 'été ' || i FROM generate_series({}, {}) i"
    query = "SELECT k, fold.distinct_sketch(word) AS d FROM m GROUP BY 1"
    db.execute(f"CREATE TABLE m (k int, word text); INSERT INTO m {words.format(1, 100)}")
    create_paused(db, query)
    db.execute("CREATE TABLE saved AS TABLE v")
    dump = cluster.run("pg_dump", dbname=dbname).stdout

    other = own_cluster()
    with other.connect() as conn:
        conn.execute("""CREATE DATABASE copy TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'
                        LOCALE_PROVIDER icu ICU_LOCALE 'sv'""")
    other.run("psql", "-v", "ON_ERROR_STOP=1", dbname="copy", input=dump)

    with other.connect("copy") as copy:
        assert copy.execute("TABLE v EXCEPT TABLE saved").fetchall() == []
        copy.execute(f"INSERT INTO m {words.format(51, 150)}")
        assert_exact_around_a_fold(copy, query)
        both = "SELECT fold.distinct_count(fold.merge(d)) FROM (TABLE v UNION ALL TABLE saved) t"
        assert copy.execute(both).fetchone() == (150,)
