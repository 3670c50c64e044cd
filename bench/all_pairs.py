"""The exact pass that the correlation search is measured against: every pair, by matrix products.

It is a program of its own because BLAS reads its number of threads as it is loaded.
Usage: python -m bench.all_pairs SERIES.npy MIN_CORR. Prints the seconds, and the number of pairs.
"""

import sys
import time

import numpy as np

from bench.related_series import Matrix

# A block of products stays in the cache while it is searched.
BLOCK = 1024

# Single precision is twice as fast. Pairs this near to the threshold are settled in double.
DOUBT = 1e-4


def standardized(series: Matrix) -> Matrix:
    deviations: Matrix = series - series.mean(axis=1, keepdims=True)
    deviations /= np.sqrt(np.einsum("ij,ij->i", deviations, deviations))[:, None]
    return deviations


def count_pairs(series: Matrix, min_corr: float) -> int:
    double = standardized(series)
    single = double.astype(np.float32)
    buffer = np.empty(BLOCK * BLOCK, dtype=np.float32)
    count = 0
    for top in range(0, len(series), BLOCK):
        rows = single[top : top + BLOCK]
        for left in range(top, len(series), BLOCK):
            columns = single[left : left + BLOCK]
            products = buffer[: len(rows) * len(columns)]
            np.matmul(rows, columns.T, out=products.reshape(len(rows), len(columns)))
            if products.max() < min_corr - DOUBT:
                continue
            found = np.flatnonzero(products >= min_corr - DOUBT)
            a, b = top + found // len(columns), left + found % len(columns)
            corr = products[found].astype(np.float64)
            near = corr < min_corr + DOUBT
            corr[near] = np.einsum("ij,ij->i", double[a[near]], double[b[near]])
            count += int(np.count_nonzero((corr >= min_corr) & (a < b)))
    return count


def main(path: str, min_corr: str) -> None:
    series = np.load(path)
    start = time.perf_counter()
    count = count_pairs(series, float(min_corr))
    print(time.perf_counter() - start, count)


if __name__ == "__main__":
    main(*sys.argv[1:])
