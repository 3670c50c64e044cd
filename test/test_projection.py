"""fold.projection: its definition, its laws and its accuracy."""

import numpy as np
import pytest
from correlation import correlations

from bench.related_series import POINTS, clusters, load, walks

MASK = 2**64 - 1


def mix(hash, word):
    hash = ((hash ^ word) + 0x9E3779B97F4A7C15) & MASK
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9 & MASK
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EB & MASK
    return hash ^ hash >> 31


def weights(time, dimensions):
    """As the manual has them."""
    hash = mix(mix(mix(0, 1), time), 0)
    return [1 if mix(hash, j // 64) >> j % 64 & 1 else -1 for j in range(dimensions)]


def test_coordinates_are_the_documented_projections(db):
    series = walks(np.random.default_rng(1), 1, 300) + 1e6
    load(db, series)
    [(summary,)] = db.execute(f"SELECT to_jsonb(fold.projection(t, x, 100)) FROM ({POINTS}) p")
    deviations = series[0] - series.mean()
    expected = deviations @ [weights(t, 100) for t in range(1, 301)] / np.linalg.norm(deviations)
    np.testing.assert_allclose(summary["coordinates"], expected, atol=1e-8)


def test_order_chunking_and_sliding_change_no_bit(db):
    random = np.random.default_rng(2)
    load(db, random.normal(size=(1, 2000)) * 10.0 ** random.integers(-300, 300, size=2000))
    db.execute(f"CREATE TABLE p AS {POINTS}")
    db.execute(
        "CREATE TABLE b AS SELECT t / 100 AS b, fold.projection(t, x) AS s FROM p GROUP BY 1"
    )
    ways = [
        "SELECT fold.projection(t, x) FROM p WHERE t >= 500",
        "SELECT fold.projection(t, x ORDER BY random()) FROM p WHERE t >= 500",
        "SELECT fold.merge(s ORDER BY random()) FROM b WHERE b >= 5",
        "SELECT fold.subtract(fold.merge(s), fold.merge(s) FILTER (WHERE b < 5)) FROM b",
        "SELECT fold.merge(s) OVER (ORDER BY b ROWS 15 PRECEDING) FROM b ORDER BY b DESC LIMIT 1",
        """SELECT fold.projection(t, x) OVER (ORDER BY t ROWS 1500 PRECEDING)
           FROM (SELECT * FROM p WHERE t >= 480) p ORDER BY t DESC LIMIT 1""",
    ]
    states = {db.execute(way).fetchone()[0] for way in ways}

    for setting in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        db.execute(f"SET {setting} = 0")
    assert "Partial Aggregate" in str(db.execute(f"EXPLAIN {ways[0]}").fetchall())
    assert states == {db.execute(ways[0]).fetchone()[0]}


@pytest.mark.parametrize("dimensions", [64, 256])
@pytest.mark.parametrize("corr", [0.01, 0.5, 0.9, 0.99])
def test_the_estimate_has_the_documented_error(db, dimensions, corr):
    series = clusters(np.random.default_rng(3), 300, 128, corr)
    series[::3] *= -1
    load(db, series)
    a, b, estimates = np.array(
        db.execute(f"""
            WITH s AS (SELECT key, fold.projection(t, x, {dimensions}) FROM ({POINTS}) p GROUP BY 1)
            SELECT a.key, b.key, fold.corr(a.projection, b.projection)
            FROM s a JOIN s b ON a.key / 10 = b.key / 10 AND a.key < b.key""").fetchall()
    ).T
    r = correlations(series)[0][a.astype(int), b.astype(int)]
    errors = (estimates - r) / ((1 - r * r) / np.sqrt(dimensions * (1 + r * r)))
    assert 0.8 < np.sqrt(np.mean(errors**2)) < 1.2
