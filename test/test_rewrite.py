"""Queries give the same rows with fold.rewrite on and off; floats are those of exact arithmetic.

FOLD_SEED is the first seed and FOLD_SEEDS their number.
"""

import os
from collections import Counter
from contextlib import suppress

import pytest
from oracle import exact
from psycopg.errors import FeatureNotSupported, InvalidParameterValue, UndefinedFunction
from rewriting import ZONES, Scenario

DEFAULT_SEEDS = 18
FIRST_SEED = int(os.environ.get("FOLD_SEED", "0"))
SEED_COUNT = int(os.environ.get("FOLD_SEEDS", 1 if "FOLD_SEED" in os.environ else DEFAULT_SEEDS))


class Session:
    def __init__(self, conn):
        self.conn = conn
        self.used = []
        conn.prepare_threshold = None
        conn.add_notice_handler(self._note)
        conn.execute("LOAD 'pg_fold'; SET fold.explain_rewrite = on; SET jit = off")

    def _note(self, notice):
        _, found, views = notice.message_primary.partition("is answered from ")
        if found:
            self.used = views.split(", ")

    def define(self, name, query):
        with self.conn.transaction():
            self.conn.execute("SELECT fold.pause(fold.create_view(%s, %s))", [name, query])
        self.conn.execute("SELECT fold.refresh(%s)", [name])

    def rows(self, text, rewrite, parameters=()):
        """Afterwards, `used` has the views that gave them."""
        self.used = []
        self.conn.execute(f"SET fold.rewrite = {rewrite}")
        if not parameters:
            return self.conn.execute(text).fetchall()
        self.conn.execute(f"DEALLOCATE ALL; PREPARE q AS {text}")
        return self.conn.execute(f"EXECUTE q ({', '.join(parameters)})").fetchall()


@pytest.fixture(scope="module")
def tally():
    return Counter()


def compare(session, query):
    """Returns the views that answered."""
    plain = session.rows(query.with_their_inputs(), False, query.parameters)
    rewritten = session.rows(query.with_floats(), True, query.parameters)

    def line(row, inputs):
        width = len(row) - len(query.floats)
        floats = row[width:] if session.used else ()
        if inputs:
            pairs = zip(query.floats, floats, strict=False)
            floats = [
                exact(name, [tuple(args) for args in rows or []]) for (name, _), rows in pairs
            ]
        return repr((*row[:width], *floats))

    expected = Counter(line(row, inputs=True) for row in plain)
    actual = Counter(line(row, inputs=False) for row in rewritten)
    assert (actual - expected, expected - actual) == ({}, {}), f"{query} from {session.used}"
    return session.used if plain else []


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEED_COUNT))
def test_random_queries_give_the_same_rows(db, seed, tally):
    scenario = Scenario(seed)
    rng = scenario.rng
    session = Session(db)
    db.execute(f"SET TIME ZONE '{scenario.zone}'")
    db.execute(scenario.table())
    db.execute(scenario.insert(400))
    for number in range(4):
        query = scenario.view()
        print(f"v{number}: {query}")
        session.define(f"v{number}", query)
    for _ in range(5):
        if (rollup := scenario.rollup(rng.randrange(len(scenario.views)))) is None:
            continue
        # Its buckets may not nest, or not suit the type of the lower ones.
        with suppress(FeatureNotSupported, UndefinedFunction, InvalidParameterValue):
            session.define(f"v{len(scenario.views)}", rollup[1])
            print(f"v{len(scenario.views)}: {rollup[1]}")
            scenario.views.append(rollup[0])

    for step in range(6):
        if step == 3:
            db.execute("SELECT fold.refresh(view_name) FROM fold.views")
        db.execute(f"SET TIME ZONE '{scenario.zone if step < 5 else rng.choice(ZONES)}'")
        db.execute(f"SET fold.read = {rng.choice(('exact', 'stored'))}")
        db.execute(f"SET plan_cache_mode = force_{rng.choice(('generic', 'custom'))}_plan")
        with db.transaction(force_rollback=rng.random() < 0.3):
            for _ in range(2 if step > 0 else 0):
                db.execute(scenario.change())
            for _ in range(12):
                query = scenario.query()
                used = compare(session, query)
                tally.update(
                    queries=1,
                    rewritten=int(bool(used)),
                    from_levels=int(len(used) > 1),
                    from_rollups=int(any(name > '"v3"' for name in used)),
                    with_floats=int(bool(used and query.floats)),
                    with_parameters=int(bool(used and query.parameters)),
                )
    tally.update(seeds=1)


def test_a_good_share_of_them_were_answered_from_views(tally):
    if tally["seeds"] < DEFAULT_SEEDS:
        pytest.skip("too little has run to tell")
    print(tally)
    assert tally["rewritten"] > tally["queries"] / 3
    assert tally["with_floats"] > tally["queries"] / 6
    assert tally["with_parameters"] > tally["queries"] / 25
    assert tally["from_rollups"] > tally["queries"] / 100
    assert tally["from_levels"] > tally["queries"] / 100


ZONED_BUCKETS = (
    "fold.bucket('15 minutes', ts)",
    "fold.bucket('1 hour', ts)",
    "fold.bucket('1 hour', ts, '{0}')",
    "fold.bucket('90 minutes', ts, '{0}')",
    "date_trunc('hour', ts, '{0}')",
    "date_trunc('hour', ts AT TIME ZONE '{0}')",
    "date_bin('30 minutes', ts AT TIME ZONE '{0}', '2000-01-01 00:15')",
    "fold.bucket('1 day', ts, '{0}', shift => '02:15')",
    "fold.bucket('1 day', ts, '{0}')",
    "date_trunc('day', ts, '{0}')",
    "(ts AT TIME ZONE '{0}')::date",
    "date_trunc('month', ts, '{0}')",
    "fold.bucket('1 day', ts)",
)


@pytest.mark.parametrize(
    ("zone", "changes"),
    [
        ("Europe/Berlin", ["1893-03-31 23:06Z", "2025-10-26 01:00Z", "2400-03-26 01:00Z"]),
        ("America/St_Johns", ["2010-03-14 03:31Z", "2010-11-07 02:31Z", "2025-11-02 04:30Z"]),
        ("America/Havana", ["2025-03-09 05:00Z", "2025-11-02 05:00Z"]),
        ("Australia/Lord_Howe", ["2025-04-05 15:00Z", "2025-10-04 15:30Z"]),
        ("Pacific/Chatham", ["2025-04-05 14:00Z", "2025-09-27 14:00Z"]),
        ("Pacific/Kiritimati", ["1979-10-01 10:40Z", "1994-12-31 10:00Z"]),
    ],
)
def test_every_pair_of_buckets_agrees_where_the_clock_changes(db, zone, changes):
    session = Session(db)
    buckets = [bucket.format(zone) for bucket in ZONED_BUCKETS]
    db.execute("CREATE TABLE t (ts timestamptz)")
    db.execute(
        """INSERT INTO t SELECT change + i * interval '5 minutes' + interval '30 seconds'
           FROM unnest(%s::timestamptz[]) change, generate_series(-310, 310) i""",
        [changes],
    )
    since = f"timestamptz '{changes[-1]}' - interval '20 minutes'"
    queries = [
        f"SELECT ({bucket})::text, count(*) FROM t WHERE {where} GROUP BY 1 ORDER BY 1"
        for bucket in buckets
        for where in ("true", f"ts >= {since}")
    ]
    expected = [session.rows(query, False) for query in queries]

    rewritten = 0
    for bucket in buckets:
        session.define("v", f"SELECT {bucket} AS b, count(*) FROM t GROUP BY 1")
        for query, rows in zip(queries, expected, strict=True):
            assert session.rows(query, True) == rows, f"{query} from a view by {bucket}"
            rewritten += bool(session.used)
        db.execute("DROP VIEW v")
    assert rewritten > 5 * len(buckets)
