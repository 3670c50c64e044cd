"""DISTINCT aggregates, percentiles and modes in views, for small groups and for spilled ones."""

import random

import pytest
from hourly import assert_exact, create_paused, refresh, status, value

AGGREGATES = """
    count(DISTINCT i) AS n_i, sum(DISTINCT i) AS sum_i, stddev(DISTINCT i) AS sd_i,
    count(DISTINCT i) FILTER (WHERE f > 0) AS n_filtered,
    percentile_cont(0.5) WITHIN GROUP (ORDER BY f) AS median,
    percentile_cont(ARRAY[0, 0.1, NULL, 0.99, 1]) WITHIN GROUP (ORDER BY f DESC) AS tails,
    percentile_disc(0.3) WITHIN GROUP (ORDER BY t) AS t30,
    percentile_disc(ARRAY[[0.25], [0.75]]) WITHIN GROUP (ORDER BY n DESC) AS quartiles,
    percentile_cont(0.7) WITHIN GROUP (ORDER BY i * interval '1 day 1 second') AS span,
    mode() WITHIN GROUP (ORDER BY i) AS mode_up, mode() WITHIN GROUP (ORDER BY i DESC) AS mode_down,
    mode() WITHIN GROUP (ORDER BY t) AS mode_t, count(DISTINCT t) AS n_t, count(DISTINCT n) AS n_n,
    array_agg(DISTINCT i ORDER BY i DESC NULLS LAST) AS all_i,
    md5(string_agg(DISTINCT t, ',')) AS all_t,
    fold.median(i) AS median_i, fold.quantile(f, 0.9) AS f90
"""
QUERY = f"SELECT g, {AGGREGATES} FROM m GROUP BY g"

# One text in 200 is too long to index, and the numerics are equal in several spellings.
INSERT = """
    INSERT INTO m
    SELECT %(group)s, nullif((random() * %(spread)s)::int, 7), random() - 0.3,
           CASE WHEN random() < 0.005 THEN repeat(md5((random() * 5)::int::text), 100)
                ELSE (random() * %(spread)s)::int::text END,
           round((random() * %(spread)s)::int, (random() * 2)::int)
    FROM generate_series(1, %(rows)s)
"""


def spilled_rows(db):
    return value(db, "SELECT count(*) FROM fold_data.spill_1")


@pytest.fixture
def table(db):
    db.execute("CREATE TABLE m (g int, i int, f float8, t text, n numeric)")
    db.execute("SELECT setseed(0.5)")


@pytest.mark.parametrize("seed", range(3))
def test_results_equal_the_servers_through_growing_and_shrinking(db, table, seed):
    rng = random.Random(seed)
    db.execute(INSERT, {"group": 0, "spread": 3000, "rows": 2500})
    create_paused(db, definition=QUERY)
    assert {tier for (tier,) in db.execute("SELECT tier FROM fold.explain('v')")} == {"reversible"}
    assert spilled_rows(db) > 0

    for _ in range(25):
        group = rng.randrange(3)
        change = rng.choice(["insert", "insert", "delete", "update", "cut"])
        if change == "insert":
            shape = {"spread": rng.choice([5, 3000]), "rows": rng.choice([1, 40, 1500])}
            db.execute(INSERT, {"group": group, **shape})
        elif change == "delete":
            share = rng.choice([0.02, 0.6, 1])
            db.execute("DELETE FROM m WHERE g = %s AND random() < %s", [group, share])
        elif change == "update":
            db.execute("UPDATE m SET g = %s, i = i + 1, f = -f WHERE random() < 0.1", [group])
        else:
            db.execute("DELETE FROM m WHERE f < %s", [rng.random() - 0.5])
        assert_exact(db, definition=QUERY)
        if rng.random() < 0.6:
            refresh(db)
            assert_exact(db, definition=QUERY)

    assert value(db, "SELECT fold.verify('v')") == 0
    db.execute("DELETE FROM m")
    refresh(db)
    assert status(db, "groups_recomputed") == 0
    assert spilled_rows(db) == 0


def test_a_recomputed_or_rebuilt_group_leaves_no_values_behind(db, table):
    query = "SELECT g, max(f), count(DISTINCT i) FROM m GROUP BY g"
    db.execute("INSERT INTO m SELECT 0, i, i FROM generate_series(1, 2000) i")
    create_paused(db, definition=query)
    db.execute("DELETE FROM m WHERE i = 2000")
    refresh(db)
    assert status(db, "groups_recomputed") == 1
    assert spilled_rows(db) == 1999

    db.execute("TRUNCATE m")
    db.execute("INSERT INTO m SELECT 1, i, i FROM generate_series(1, 1500) i")
    refresh(db)
    assert spilled_rows(db) == 1500
    assert_exact(db, definition=query)


def cost_of_new_values(db, size):
    """The pages touched and WAL written to read, and then to fold, 100 new values."""
    query = f"""
        SELECT count(DISTINCT x), percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
               mode() WITHIN GROUP (ORDER BY x)
        FROM m{size}
    """
    db.execute(f"CREATE TABLE m{size} AS SELECT random() AS x FROM generate_series(1, {size})")
    create_paused(db, f"v{size}", query)
    db.execute(f"INSERT INTO m{size} SELECT random() FROM generate_series(1, 100)")

    pages = records = 0
    for statement in (f"TABLE v{size}", f"SELECT fold.refresh('v{size}')"):
        plan = value(db, f"EXPLAIN (ANALYZE, BUFFERS, WAL, FORMAT JSON) {statement}")[0]["Plan"]
        pages += plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
        records += plan["WAL Records"]
    assert_exact(db, f"v{size}", query)
    return pages, records


def test_new_values_cost_about_the_same_in_a_far_larger_group(db):
    db.execute("SELECT setseed(0.5)")
    small_pages, small_records = cost_of_new_values(db, 3000)
    large_pages, large_records = cost_of_new_values(db, 300000)
    assert large_pages < 2 * small_pages
    assert large_records < 1.5 * small_records
