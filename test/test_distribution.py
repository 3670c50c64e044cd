"""Distributions and quantiles agree with rational arithmetic, and with PostgreSQL's own."""

import csv
import math
import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import same_bits

READERS = {
    "count": "fold.count(d)",
    "mean": "fold.mean(d)",
    "median": "fold.median(d)",
    "quantile": "fold.quantile(d, %(q)s)",
    "mode": "fold.mode(d)",
    "about_mean": "fold.mean_abs_dev(d)",
    "about_median": "fold.mean_abs_dev(d, 'median')",
    "about_mode": "fold.mean_abs_dev(d, 'mode')",
    "median_abs_dev": "fold.median_abs_dev(d)",
}

EDGES = [math.nan, math.inf, -math.inf, 5e-324, -5e-324, 1.7e308, -1.7e308, 0.0]

# PostgreSQL leaves the order of 0 and -0 to chance, so adding 0 turns the one into the other.
floats = st.one_of(st.floats(), st.sampled_from(EDGES), st.integers(-3, 3)).map(lambda x: x + 0.0)
quantiles = st.floats(0, 1) | st.sampled_from([0.0, 0.1, 0.25, 0.5, 1.0])


def decimal(coefficient, exponent):
    return Decimal(f"{coefficient}e{exponent}")


FINITE = {
    "float8": floats.filter(math.isfinite),
    "bigint": st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1) | st.integers(2**62, 2**62 + 9),
    "numeric": st.one_of(
        st.builds(decimal, st.integers(-30, 30), st.integers(-2, 0)),
        st.builds(decimal, st.integers(-(10**40), 10**40), st.integers(-400, 300)),
        st.builds(decimal, st.integers(10**30, 10**30 + 9), st.just(-30)),
        st.floats(allow_nan=False, allow_infinity=False).map(lambda x: Decimal(x + 0.0)),
    ),
}


def is_double(x):
    return abs(x) < 2**1024 - 2**970 and float(x) == x


def middle(ordered):
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def quantile(ordered, q):
    rank, fraction = divmod(q * (len(ordered) - 1), 1)
    low, high = ordered[int(rank)], ordered[int(rank) + (fraction > 0)]
    if fraction > 0 and is_double(low) and is_double(high):
        return float(low) + fraction * (float(high) - float(low))
    return low + Fraction(fraction) * (high - low)


def exact_results(values, q):
    """Each reader's result for some finite values, before it is rounded."""
    ordered = sorted(map(Fraction, values))
    mean = sum(ordered) / len(ordered)
    median = middle(ordered)
    mode = Counter(ordered).most_common(1)[0][0]

    def mean_distance(center):
        return sum(abs(x - center) for x in ordered) / len(ordered)

    return {
        "count": len(ordered),
        "mean": mean,
        "median": quantile(ordered, 0.5),
        "quantile": quantile(ordered, q),
        "mode": mode,
        "about_mean": mean_distance(mean),
        "about_median": mean_distance(median),
        "about_mode": mean_distance(mode),
        "median_abs_dev": middle(sorted(abs(x - median) for x in ordered)),
    }


def distribution(db, values, type_name):
    query = f"SELECT fold.distribution(x) FROM unnest(%s::text[]::{type_name}[]) x"
    return db.execute(query, [list(map(str, values))]).fetchone()[0]


def assert_readers_are_exact(db, state, values, q):
    for name, exact in exact_results(values, q).items():
        query = f"SELECT {READERS[name]}::float8 FROM CAST(%(d)s AS fold.distribution) d"
        try:
            expected = float(exact)
        except OverflowError:
            with pytest.raises(psycopg.errors.NumericValueOutOfRange):
                db.execute(query, {"d": state, "q": q})
        else:
            actual = db.execute(query, {"d": state, "q": q}).fetchone()[0]
            assert same_bits(actual, expected), name


@pytest.mark.parametrize("type_name", FINITE)
@settings(max_examples=60)
@given(data=st.data(), q=quantiles)
def test_readers_are_exact_and_rounded_once(db, type_name, data, q):
    values = data.draw(st.lists(FINITE[type_name], min_size=1, max_size=20))
    assert_readers_are_exact(db, distribution(db, values, type_name), values, q)


@settings(max_examples=40)
@given(
    st.fixed_dictionaries({name: st.lists(kind, min_size=1) for name, kind in FINITE.items()}),
    quantiles,
)
def test_states_of_different_types_merge_to_the_state_of_their_values(db, columns, q):
    states = [distribution(db, values, name) for name, values in columns.items()]
    values = [Decimal(x) for values in columns.values() for x in values]
    query = "SELECT fold.merge(d) FROM unnest(%s::text[]::fold.distribution[]) d"
    merged = db.execute(query, [states]).fetchone()[0]
    assert merged == distribution(db, values, "numeric")
    assert_readers_are_exact(db, merged, values, q)


@settings(max_examples=40)
@given(st.lists(FINITE["numeric"].filter(lambda x: not is_double(Fraction(x)))))
def test_json_has_every_digit_of_a_decimal(db, values):
    query = """
        SELECT array(SELECT x::numeric FROM jsonb_array_elements(d::jsonb -> 'values') x)
        FROM CAST(%s AS fold.distribution) d
    """
    shown = db.execute(query, [distribution(db, values, "numeric")]).fetchone()[0]
    assert shown == sorted(set(values))


@given(st.lists(st.none() | floats, max_size=30), quantiles, floats, floats)
def test_floats_give_the_bits_that_postgresql_does(db, values, q, low, high):
    ours, theirs = db.execute(
        """
        SELECT ARRAY[fold.median(x), fold.quantile(x, %(q)s),
                     fold.median(fold.distribution(x)), fold.quantile(fold.distribution(x), %(q)s),
                     fold.mode(fold.distribution(x)),
                     fold.fraction_between(fold.distribution(x), %(low)s, %(high)s)],
               ARRAY[percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
                     percentile_cont(%(q)s) WITHIN GROUP (ORDER BY x),
                     percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
                     percentile_cont(%(q)s) WITHIN GROUP (ORDER BY x),
                     mode() WITHIN GROUP (ORDER BY x),
                     avg((x BETWEEN %(low)s AND %(high)s)::int::float8)]
        FROM unnest(%(values)s::float8[]) x
        """,
        {"values": values, "q": q, "low": low, "high": high},
    ).fetchone()
    assert all(map(same_bits, ours, theirs)), (ours, theirs)


def assert_windows_are_percentiles(db, table, frame, q):
    wrong = db.execute(f"""
        SELECT * FROM (
            SELECT fold.median(x) OVER w AS median, fold.quantile(x, {q}) OVER w AS quantile,
                   fold.quantile(fold.distribution(x) OVER w, {q}) AS of_state,
                   array_agg(x) OVER w AS frame
            FROM {table} WINDOW w AS (ORDER BY i {frame})) ours,
        LATERAL (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) AS median,
                        percentile_cont({q}) WITHIN GROUP (ORDER BY x) AS quantile
                 FROM unnest(frame) x) theirs
        WHERE (ours.median, ours.quantile, ours.of_state)
              IS DISTINCT FROM (theirs.median, theirs.quantile, theirs.quantile)
    """)
    assert not wrong.fetchall()


def test_window_frames_give_what_percentile_cont_does(db):
    db.execute("""
        SELECT setseed(0.5);
        CREATE TABLE t AS
        SELECT (random() * 200)::int AS i,
               (ARRAY[random(), random(), floor(random() * 3), n, NULL, 'NaN', '-Infinity'])
                   [1 + random() * random() * 6] AS x
        FROM generate_series(1, 400) n
    """)
    for frame, q in (
        ("ROWS 1 PRECEDING", 0),
        ("ROWS BETWEEN 20 PRECEDING AND 5 FOLLOWING", 0.9),
        ("ROWS BETWEEN 9 PRECEDING AND 3 PRECEDING", 1),
        ("ROWS UNBOUNDED PRECEDING", 0.3),
        ("ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", 0.75),
        ("RANGE BETWEEN 2 FOLLOWING AND 4 FOLLOWING", 0.25),
        ("GROUPS 3 PRECEDING EXCLUDE TIES", 0.6),
    ):
        assert_windows_are_percentiles(db, "t", frame, q)


def load(db, values):
    db.execute("DROP TABLE IF EXISTS t; CREATE TABLE t (i serial, exact numeric, x float8)")
    with db.cursor().copy("COPY t (exact, x) FROM STDIN") as copy:
        for value in values:
            copy.write_row([value, value])


def assert_table_is_exact(db, values):
    for column, convert in ("exact", Decimal), ("x", float):
        state = db.execute(f"SELECT fold.distribution({column}) FROM t").fetchone()[0]
        assert_readers_are_exact(db, state, list(map(convert, values)), 0.99)

    assert db.execute("""
        SELECT ARRAY[fold.median(x), fold.quantile(x, 0.01), fold.quantile(x, 0.999)]
                   = percentile_cont(ARRAY[0.5, 0.01, 0.999]) WITHIN GROUP (ORDER BY x),
               fold.mode(fold.distribution(x)) = mode() WITHIN GROUP (ORDER BY x)
        FROM t
    """).fetchone() == (True, True)


@pytest.mark.parametrize(
    "series", ["ambient_temperature_system_failure", "ec2_cpu_utilization_24ae8d", "nyc_taxi"]
)
def test_nab_series(db, test_data, series):
    with (test_data / "nab" / f"{series}.csv").open() as file:
        values = [row["value"] for row in csv.DictReader(file)]
    load(db, values)
    assert_table_is_exact(db, values)
    assert_windows_are_percentiles(db, "t", "ROWS 23 PRECEDING", 0.95)


def test_nist_samples(db, test_data):
    for name in "Lew", "Mavro", "Michelso", "NumAcc1", "NumAcc3":
        header, _, data = (test_data / "nist" / f"{name}.dat").read_text().rpartition("Data:")
        values = re.findall(r"-?\d[\d.]*", data)
        load(db, values)
        assert_table_is_exact(db, values)

        certified = Decimal(re.search(r"Sample Mean.*:\s+(\S+)", header)[1])
        mean = db.execute("SELECT fold.mean(fold.distribution(exact)) FROM t").fetchone()[0]
        assert Decimal(f"{mean:.15g}") == certified, name
