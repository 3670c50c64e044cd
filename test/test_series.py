"""The window functions agree with pandas, and fold.buckets with fold.bucket."""

import numpy as np
import pandas as pd
import pytest

# Each spells the same instants, which are whole days apart, and gives a length of so many days.
CLOCKS = {
    "timestamptz": ("timestamptz '2025-01-01 00:00Z' + t * interval '24 h'", "interval '{} days'"),
    "timestamp": ("timestamp '2025-01-01' + t * interval '1 day'", "interval '{} days'"),
    "date": ("date '2025-01-01' + t", "interval '{} days'"),
    "integer": ("t", "{}"),
}


@pytest.fixture
def frame(db):
    """Three series at uneven times, with gaps at their ends too. They are in table points."""
    rng = np.random.default_rng(7)
    parts = []
    for key in range(3):
        x = rng.normal(size=300).cumsum()
        x[rng.random(300) < 0.3] = np.nan
        x[:key] = x[300 - key :] = x[100:130] = np.nan
        t = rng.integers(1, 4, size=300).cumsum()
        parts.append(pd.DataFrame({"k": key, "t": t, "x": x}))
    points = pd.concat(parts, ignore_index=True)
    db.execute(
        """CREATE TABLE points AS SELECT k, t, nullif(x, 'NaN') AS x
           FROM unnest(%s::int[], %s::int[], %s::float8[]) u (k, t, x) ORDER BY random()""",
        [points[column].tolist() for column in "ktx"],
    )
    return points.set_index(pd.Timestamp("2025-01-01") + pd.to_timedelta(points.t, unit="D"))


def assert_agrees(db, frame, call, reference, source="points"):
    query = f"SELECT {call} OVER (PARTITION BY k ORDER BY t) FROM {source} ORDER BY k, t"
    ours = np.array([value for (value,) in db.execute(query)], dtype=float)
    theirs = np.concatenate([reference(series) for _, series in frame.groupby("k")])
    assert np.isfinite(theirs).sum() > 100
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12, equal_nan=True)


def cusum(x, target, slack):
    """By its closed form: the running sum, less the least that it has been."""
    total = (x - target - slack).fillna(0).cumsum()
    return total - total.cummin().clip(upper=0)


def test_by_rows(db, frame):
    assert_agrees(db, frame, "fold.locf(x)", lambda s: s.x.ffill())
    assert_agrees(db, frame, "fold.diff(x)", lambda s: s.x.diff())
    assert_agrees(db, frame, "fold.cusum(x, 1, 0.25)", lambda s: cusum(s.x, 1, 0.25))
    assert_agrees(db, frame, "fold.cusum(x, 1, 0.25, 'lower')", lambda s: -cusum(-s.x, -1, 0.25))


@pytest.mark.parametrize("adjust", [False, True])
def test_smoothing_by_rows(db, frame, adjust):
    for alpha in (0.01, 0.3, 1):
        assert_agrees(
            db,
            frame,
            f"fold.ema(x, {alpha}, adjust => {adjust})",
            lambda s, alpha=alpha: s.x.ewm(alpha=alpha, adjust=adjust, ignore_na=True).mean(),
        )


@pytest.mark.parametrize("clock", CLOCKS)
def test_by_time(db, frame, clock):
    ts, length = CLOCKS[clock]

    def known(s):
        return s.t.where(s.x.notna())

    def line(s):
        return s.x.interpolate(method="time", limit_area="inside")

    references = {
        f"fold.ema(x, {ts}, {length.format(5)})": lambda s: s.x.ewm(
            halflife="5 days", times=s.index
        ).mean(),
        f"fold.interpolate(x, {ts})": line,
        f"fold.interpolate(x, {ts}, {length.format(5)})": lambda s: line(s).where(
            known(s).bfill() - known(s).ffill() <= 5
        ),
        f"fold.locf(x, {ts}, {length.format(3)})": lambda s: s.x.ffill().where(
            s.t - known(s).ffill() <= 3
        ),
        f"fold.diff(x, {ts}, {length.format(1)})": lambda s: (
            s.x.asfreq("D").diff().reindex(s.index)
        ),
    }
    for call, reference in references.items():
        assert_agrees(db, frame, call, reference)


def test_composed_in_views(db, frame):
    source = "(SELECT k, t, max(x) AS x FROM points GROUP BY k, t) groups"
    for name, call in {
        "filled": "fold.interpolate(x, t)",
        "smoothed": "fold.ema(x, 0.2)",
        "changes": "fold.diff(x)",
    }.items():
        query = f"SELECT k, t, {call} OVER (PARTITION BY k ORDER BY t) AS x FROM {source}"
        db.execute("SELECT fold.refresh(fold.create_view(%s, %s))", [name, query])
        source = name

    db.execute("UPDATE points SET x = 0 WHERE t % 17 = 0")
    frame.loc[frame.t % 17 == 0, "x"] = 0

    def reference(s):
        filled = s.x.interpolate(method="time", limit_area="inside")
        return cusum(filled.ewm(alpha=0.2, adjust=False).mean().diff(), 0, 0.05)

    assert_agrees(db, frame, "fold.cusum(x, 0, 0.05)", reference, source)
    db.execute("SELECT fold.refresh('changes')")
    db.execute("SET fold.read = stored")
    assert_agrees(db, frame, "fold.cusum(x, 0, 0.05)", reference, source)


def test_a_long_gap_is_read_once(db):
    """Looking for its end from every row would take 10^10 steps, and on disk."""
    db.execute("SET work_mem = '64kB'")
    wrong = db.execute("""
        SELECT count(*) FILTER (WHERE abs(line - t) > 1e-9), count(line), count(carried)
        FROM (SELECT t, fold.interpolate(x, t) OVER w AS line, fold.locf(x::text) OVER w AS carried
              FROM (SELECT t, CASE WHEN t IN (0, 100000) THEN t END AS x
                    FROM generate_series(0, 200000) t) points
              WINDOW w AS (ORDER BY t)) filled
    """).fetchone()
    assert wrong == (0, 100001, 200001)


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Australia/Lord_Howe"])
def test_buckets_are_those_of_the_range(db, zone):
    for width in ("45 minutes", "2 hours", "1 day", "1 month"):
        listed, met = db.execute(
            """SELECT array(SELECT fold.buckets(width, since, until, zone, shift => shift)),
                      array(SELECT DISTINCT fold.bucket(width, t, zone, shift => shift)
                            FROM generate_series(since, until - interval '1 s', '15 min') t
                            ORDER BY 1)
               FROM (VALUES (%s::interval, timestamptz '2025-03-20 10:15Z',
                             timestamptz '2025-11-01 00:00Z', %s, interval '150 minutes'))
                    v (width, since, until, zone, shift)""",
            [width, zone],
        ).fetchone()
        assert listed == met
