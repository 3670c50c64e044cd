"""fold.correlated against numpy: no wrong pair, and few missed."""

import numpy as np
import pytest
from correlation import POINTS, clusters, correlations, load, nab_windows, recall, search, walks

COUNT = 2000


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

    rows, candidates = search(db, method="exact")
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


def test_a_few_gaps_everywhere_and_many_in_a_few(db, random):
    series = clusters(random, 3000)
    series[random.random(series.shape) < 0.002] = np.nan
    series[::100, :150] = np.nan
    load(db, series)
    rows, candidates = search(db)
    assert min(recall(rows, series)) >= 0.99
    assert candidates < pairs_of(series) / 10
    assert recall(search(db, method="exact")[0], series) == (1, 1)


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
