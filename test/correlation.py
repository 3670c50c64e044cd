"""numpy as the judge of a correlation search."""

import re

import numpy as np

from bench.related_series import ARRAYS


def correlations(series):
    """Over the points that both series of a pair have: the correlations, and the counts."""
    present = np.isfinite(series).astype(float)
    x = np.nan_to_num(series - np.nanmean(series, axis=1, keepdims=True))
    counts, sums, squares = present @ present.T, x @ present.T, (x * x) @ present.T
    with np.errstate(all="ignore"):
        spreads = squares - sums * sums / counts
        spreads[spreads <= 1e-12 * squares] = np.nan
        return (x @ x.T - sums * sums.T / counts) / np.sqrt(spreads * spreads.T), counts


def search(db, points=ARRAYS, **options):
    """The rows as an array, and how many candidates the last search had."""
    notices = []

    def listen(notice):
        notices.append(notice.message_primary)

    arguments = "".join(f", {name} => %({name})s" for name in options)
    db.add_notice_handler(listen)
    with db.transaction():
        db.execute("SET LOCAL client_min_messages = debug1")
        rows = db.execute(
            f"SELECT a::int, b::int, corr, n FROM fold.correlated(%(points)s{arguments})",
            {"points": points, **options},
            binary=True,
        ).fetchall()
    db.remove_notice_handler(listen)
    assert not [notice for notice in notices if "does not match" in notice]
    candidates = re.findall(r"(\d+) candidates", "\n".join(notices))[-1]
    return np.array(rows).reshape(-1, 4), int(candidates)


def recall(rows, series, min_corr=0.9, absolute=False, least=100):
    """Of all the pairs, and of those within 0.01 of the threshold. No row may be wrong."""
    corr, counts = correlations(series)
    a, b = rows[:, 0].astype(int), rows[:, 1].astype(int)
    np.testing.assert_allclose(rows[:, 2], corr[a, b], rtol=0, atol=1e-9)
    np.testing.assert_array_equal(rows[:, 3], counts[a, b])
    strength = np.abs(corr) if absolute else corr
    assert (strength[a, b] >= min_corr - 1e-12).all()

    found = np.zeros(corr.shape, dtype=bool)
    found[np.minimum(a, b), np.maximum(a, b)] = True
    assert found.sum() == len(rows) and not found.diagonal().any()
    wanted = np.triu((strength >= min_corr + 1e-12) & (counts >= 3), 1)
    marginal = wanted & (strength < min_corr + 0.01)
    assert marginal.sum() >= least, "too few pairs to judge by"
    print(
        f"{wanted.sum()} pairs, {marginal.sum()} marginal:",
        found[wanted].mean(),
        found[marginal].mean(),
    )
    return found[wanted].mean(), found[marginal].mean()


def nab_windows(folder, step, width=256):
    windows = []
    for path in sorted(folder.glob("nab/*.csv")):
        values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
        windows.append(np.lib.stride_tricks.sliding_window_view(values, width)[::step])
    return np.concatenate(windows)
