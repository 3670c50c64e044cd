"""fold.correlated against numpy: no wrong pair, and few missed."""

import numpy as np
import pytest
from correlation import correlations, nab_windows, recall, search
from statsmodels.regression.linear_model import OLS

from bench.related_series import ARRAYS, POINTS, clusters, load, walks

COUNT = 2000
SKETCHES = f"SELECT key, fold.projection(t, x) FROM ({POINTS}) p GROUP BY key"


@pytest.fixture
def random():
    return np.random.default_rng(7)


def pairs_of(series):
    return len(series) * (len(series) - 1) // 2


@pytest.mark.parametrize("kind", ["walks", "clusters", "nab"])
def test_recall(db, random, request, kind):
    if kind == "nab":
        series = nab_windows(request.getfixturevalue("test_data"), step=24)
    else:
        series = {"walks": walks, "clusters": clusters}[kind](random, COUNT)
    load(db, series)

    rows, candidates = search(db)
    assert min(recall(rows, series)) >= 0.99
    assert candidates < pairs_of(series) / 10, "the grids were not used"

    rows, _ = search(db, sketches=SKETCHES)
    assert min(recall(rows, series)) >= 0.99

    rows, _ = search(db, method="exact")
    assert recall(rows, series) == (1, 1)


@pytest.mark.parametrize(("min_corr", "width"), [(0.99, 20), (0.8, 301), (0.95, 1500)])
def test_other_thresholds_and_lengths(db, random, min_corr, width):
    series = clusters(random, 1500, width, min_corr)
    load(db, series)
    rows, candidates = search(db, min_corr=min_corr)
    assert min(recall(rows, series, min_corr)) >= 0.99
    assert candidates < pairs_of(series) / 10


def test_opposites(db, random):
    series = clusters(random, COUNT) * random.choice([-1, 1], size=(COUNT, 1))
    load(db, series)
    rows, candidates = search(db, absolute=True)
    assert min(recall(rows, series, absolute=True)) >= 0.99
    assert candidates < pairs_of(series) / 10
    assert 0.4 < (rows[:, 2] < 0).mean() < 0.6
    assert (search(db)[0][:, 2] > 0).all()


@pytest.mark.parametrize("absolute", [False, True])
def test_sketches_from_a_view_spare_most_series_and_keep_lone_pairs(db, random, absolute):
    """No series has a second partner through which it could be shortlisted."""
    series = random.normal(size=(2000, 100))
    series[:400] = clusters(random, 2000, 100, 0.905).reshape(200, 10, 100)[:, :2].reshape(400, 100)
    series[:400:2] *= -1 if absolute else 1
    load(db, np.c_[random.normal(size=(2000, 20)), series])
    db.execute(f"CREATE TABLE points AS {POINTS}")
    view = "SELECT key, (t - 1) / 20 AS b, fold.projection(t, x) AS p FROM points GROUP BY 1, 2"
    db.execute("SELECT fold.create_view('v', %s)", [view])

    rows, candidates = search(
        db,
        "SELECT * FROM points WHERE t > 20",
        sketches="SELECT key, fold.merge(p) FROM v WHERE b > 0 GROUP BY key",
        absolute=absolute,
    )
    assert recall(rows, series, absolute=absolute, least=30)[0] >= 0.99
    assert candidates <= pairs_of(series[:410])


def test_a_few_gaps_everywhere_and_many_in_a_few(db, random):
    series = clusters(random, 3000)
    series[random.random(series.shape) < 0.002] = np.nan
    series[::100, :150] = np.nan
    load(db, series)
    rows, candidates = search(db)
    assert min(recall(rows, series)) >= 0.99
    assert candidates < pairs_of(series) / 10
    assert recall(search(db, method="exact")[0], series) == (1, 1)


def test_times_that_no_series_has_are_not_gaps(db, random):
    """Such as the weekends that a join to a calendar brings."""
    series = clusters(random, 1000, 70)
    series[:, np.arange(70) % 7 >= 5] = np.nan
    load(db, series)
    rows, candidates = search(db, f"SELECT * FROM ({POINTS}) p WHERE x <> 'NaN'")
    assert min(recall(rows, series)) >= 0.99
    assert candidates < pairs_of(series) / 10
    for points in (POINTS, ARRAYS):
        np.testing.assert_equal(search(db, points), (rows, candidates))


@pytest.mark.parametrize("height", [4, 8, 1000])
def test_spikes_where_the_other_series_has_a_gap(db, random, height):
    """The spikes do not count in such a pair, though they are much of each whole series."""
    series = clusters(random, 1000)
    spikes = series.mean(axis=1) + height * series.std(axis=1)
    for side in (0, 1):
        series[side::2, side] = spikes[side::2]
        series[side::2, 1 - side] = np.nan
    load(db, series)
    assert min(recall(search(db)[0], series)) >= 0.99
    assert recall(search(db, method="exact")[0], series) == (1, 1)


@pytest.mark.parametrize("min_corr", [0.3, 0, -0.4])
def test_low_thresholds_miss_nothing(db, random, min_corr):
    series = walks(random, 300, 100)
    series[random.random(series.shape) < 0.01] = np.nan
    load(db, series)
    assert recall(search(db, min_corr=min_corr)[0], series, min_corr) == (1, 1)


def test_the_order_of_rows_changes_no_bit(db, random):
    load(db, clusters(random, 1000, 37))
    rows, _ = search(db)
    for order in ("key, t", "t DESC, key", "random()"):
        np.testing.assert_array_equal(search(db, f"{POINTS} ORDER BY {order}")[0], rows)


def test_the_strongest(db, random):
    series = walks(random, 400, 64)
    load(db, series)
    corr, _ = correlations(series)

    rows, _ = search(db, k=100, min_corr=-1.0)
    np.testing.assert_allclose(rows[:, 2], -np.sort(-corr[np.triu_indices(400, 1)])[:100])

    rows, _ = search(db, k=5, target="17", min_corr=0.0, absolute=True)
    assert (rows[:, 0] == 17).all()
    np.testing.assert_array_equal(rows[:, 1], np.argsort(-np.abs(corr[17]))[1:6])


def test_differenced_and_smoothed(db, random):
    steps = clusters(random, 300, 64)
    load(db, np.c_[np.zeros(300), steps].cumsum(axis=1))
    over = f"OVER (PARTITION BY key ORDER BY t) FROM ({POINTS}) p"
    assert min(recall(search(db, f"SELECT key, t, fold.diff(x) {over}")[0], steps)) >= 0.99

    load(db, steps)
    smooth = steps.copy()
    for t in range(1, 64):
        smooth[:, t] = 0.5 * steps[:, t] + 0.5 * smooth[:, t - 1]
    assert min(recall(search(db, f"SELECT key, t, fold.ema(x, 0.5) {over}")[0], smooth)) >= 0.99


def test_diverged(db, random):
    series = np.c_[clusters(random, 1000, 200, 0.95), clusters(random, 1000, 50, 0.6)]
    load(db, series)
    before, since = correlations(series[:, :200])[0], correlations(series[:, 200:])[0]
    rows = db.execute("SELECT * FROM fold.diverged('TABLE series', 201)").fetchall()

    wanted = set(zip(*np.nonzero(np.triu((before >= 0.9) & (since <= 0.5))), strict=True))
    assert len(wanted) > 300
    assert {tuple(sorted((int(a), int(b)))) for a, b, *_ in rows} == wanted
    for a, b, *rest in rows:
        assert rest == pytest.approx([before[int(a), int(b)], since[int(a), int(b)], 200, 50])


def test_predicted_is_least_squares_on_the_top_correlates(db, random):
    series = clusters(random, 100, 220, 0.8) * random.choice([-1, 1], size=(100, 1))
    series[random.random(series.shape) < 0.05] = np.nan
    load(db, series)
    rows = db.execute("SELECT * FROM fold.predicted('TABLE series', '42', 201, k => 4)").fetchall()

    top = np.argsort(-np.abs(correlations(series[:, :200])[0][42]))[1:5]
    past = series[:, :200][:, np.isfinite(series[[42, *top], :200]).all(axis=0)]
    assert [row[0] for row in rows] == list(range(201, 221))
    assert len({row[4] for row in rows}) > 1, "no predictor was ever missing"
    for t, actual, predicted, error, count in rows:
        now = series[:, t - 1]
        present = top[np.isfinite(now[top])]
        fit = OLS(past[42], np.c_[np.ones(past.shape[1]), past[present].T]).fit()
        expected = fit.get_prediction([[1, *now[present]]])
        assert (actual, count) == (None if np.isnan(now[42]) else now[42], len(present))
        assert (predicted, error) == pytest.approx((expected.predicted[0], expected.se_obs[0]))
