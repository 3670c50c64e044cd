"""Views of real data equal rational arithmetic to the last bit, however the rows arrive."""

import csv
import re
from collections import defaultdict
from decimal import Decimal
from random import Random

import pytest
from oracle import ONE_ARGUMENT, TWO_ARGUMENTS, exact, same_bits

NAB_SERIES = (
    "ambient_temperature_system_failure",
    "ec2_cpu_utilization_24ae8d",
    "ec2_cpu_utilization_53ea38",
    "ec2_cpu_utilization_5f5533",
    "ec2_cpu_utilization_77c1ca",
    "ec2_cpu_utilization_825cc2",
    "ec2_cpu_utilization_ac20cd",
    "ec2_cpu_utilization_c6585a",
    "ec2_cpu_utilization_fe7f93",
    "machine_temperature_system_failure",
    "nyc_taxi",
)
NIST_SAMPLES = ("Lew", "Mavro", "Michelso", "NumAcc1", "NumAcc3")

# Each would wipe out the digits of a sum that kept any trace of it.
OUTLIERS = ("1e30", "-1e17", "1e-30", "NaN", "Infinity")


class Loader:
    """Takes a table through a random history, at whose end it holds just the given rows."""

    def __init__(self, db, columns, views, seed):
        self.db = db
        self.rng = Random(seed)
        self.views = views
        db.execute(f"CREATE TABLE data (id int PRIMARY KEY, {columns})")
        for name, query in views.items():
            db.execute("SELECT fold.pause(fold.create_view(%s, %s))", [name, query])
        self.fold()

    def load(self, rows, chunks):
        """Yields after each chunk, with changes pending. A row's last column is its value."""
        rng = self.rng
        waiting = list(enumerate(rows))
        rng.shuffle(waiting)
        cuts = sorted(rng.sample(range(1, len(rows)), min(chunks, len(rows)) - 1))
        spoiled = []
        for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            self.fold()
            self._delete([number for number, _ in spoiled])
            self._copy([(number, rows[number]) for number, _ in spoiled])

            chunk = waiting[start:end]
            count = 0 if end == len(rows) else 1 + len(chunk) // 200
            spoiled = [(number, (*row[:-1], rng.choice(OUTLIERS))) for number, row in chunk[:count]]
            self._copy(spoiled + chunk[count:])
            yield

    def fold(self):
        for name in self.views:
            self.db.execute("SELECT fold.refresh(%s)", [name])

    def assert_all_came_through_the_log(self, rows):
        report = "SELECT rows_folded > %s, groups_recomputed, pending_rows FROM fold.views"
        assert self.db.execute(report, [len(rows)]).fetchall() == [(True, 0, 0)] * len(self.views)

    def _delete(self, numbers):
        self.db.execute("DELETE FROM data WHERE id = ANY (%s::int[])", [numbers])

    def _copy(self, numbered_rows):
        with self.db.cursor().copy("COPY data FROM STDIN") as copy:
            for number, row in numbered_rows:
                copy.write_row((number, *row))


def select(key, aggregates):
    calls = [f"{name}({'y, x' if name in TWO_ARGUMENTS else 'y'})" for name in aggregates]
    return f"SELECT {key} AS key, {', '.join(calls)} FROM data GROUP BY 1"


def oracle_results(db, key, aggregates, float4=False):
    groups = defaultdict(list)
    for group, y, x in db.execute(f"SELECT {key}, y::float8, x::float8 FROM data"):
        groups[group].append((y, x))
    return {
        (group, name): exact(name, rows if name in TWO_ARGUMENTS else [r[:1] for r in rows], float4)
        for group, rows in groups.items()
        for name in aggregates
    }


def assert_view_has(db, view, aggregates, expected):
    # A float4 is widened here, since its shortest decimal form is another double.
    columns = ", ".join(f"{name}::float8" for name in aggregates)
    actual = {
        (group, name): value
        for group, *values in db.execute(f"SELECT key, {columns} FROM {view}")
        for name, value in zip(aggregates, values, strict=True)
    }
    assert actual.keys() == expected.keys()
    wrong = {
        cell: (value, expected[cell])
        for cell, value in actual.items()
        if not same_bits(value, expected[cell])
    }
    assert not wrong


@pytest.mark.parametrize("series", NAB_SERIES)
def test_nab_series_is_exact_by_day_and_as_a_whole(db, test_data, series):
    with (test_data / "nab" / f"{series}.csv").open() as file:
        records = list(csv.DictReader(file))
    rows = [(row["timestamp"], i / 12, row["value"]) for i, row in enumerate(records)]
    shapes = {
        "daily": ("fold.bucket('1 day', ts)", ("sum", "avg", "stddev", "regr_slope")),
        "whole": ("ts IS NULL", ("sum", "avg", "var_pop", "corr")),
    }
    views = {name: select(*shape) for name, shape in shapes.items()}
    loader = Loader(db, "ts timestamptz, x float8, y float8", views, series)

    for chunk, _ in enumerate(loader.load(rows, chunks=12)):
        if chunk == 2:
            assert_view_has(db, "daily", shapes["daily"][1], oracle_results(db, *shapes["daily"]))

    expected = {name: oracle_results(db, *shape) for name, shape in shapes.items()}
    for _ in "pending", "folded":
        for name, (_, aggregates) in shapes.items():
            assert_view_has(db, name, aggregates, expected[name])
        loader.fold()
    loader.assert_all_came_through_the_log(rows)


def nist(test_data, name):
    """The header, and the rows as (x, y). A sample's x is its position."""
    header, _, data = (test_data / "nist" / f"{name}.dat").read_text().rpartition("Data:")
    lines = [line.split() for line in data.splitlines()[1:] if re.search(r"\d", line)]
    return header, [(line[1] if line[1:] else i, line[0]) for i, line in enumerate(lines)]


@pytest.mark.parametrize("type_name", ["float8", "float4"])
@pytest.mark.parametrize("name", [*NIST_SAMPLES, "Norris"])
def test_nist_data_is_exact_in_every_aggregate(db, test_data, name, type_name):
    _, rows = nist(test_data, name)
    key, aggregates = "x IS NULL", (*ONE_ARGUMENT, *TWO_ARGUMENTS)
    loader = Loader(db, f"x {type_name}, y {type_name}", {"v": select(key, aggregates)}, name)

    for _ in loader.load(rows, chunks=5):
        expected = oracle_results(db, key, aggregates, float4=type_name == "float4")
        assert_view_has(db, "v", aggregates, expected)
    loader.fold()
    assert_view_has(db, "v", aggregates, expected)
    loader.assert_all_came_through_the_log(rows)


def assert_certified(db, test_data, name, certified_results):
    """`certified_results` maps a pattern for a figure's label in the header to its expression."""
    header, rows = nist(test_data, name)
    figures = [Decimal(re.search(rf"{label}\s+(\S+)", header)[1]) for label in certified_results]
    columns = [f"{sql} AS c{i}" for i, sql in enumerate(certified_results.values())]
    query = f"SELECT {', '.join(columns)} FROM data"
    loader = Loader(db, "x numeric, y numeric", {"v": query}, name)
    for _ in loader.load(rows, chunks=8):
        assert db.execute("SELECT v::text FROM v").fetchall() == (
            db.execute(f"SELECT q::text FROM ({query}) q").fetchall()
        )
    loader.fold()

    results = db.execute("TABLE v").fetchone()
    assert [got.quantize(figure) for got, figure in zip(results, figures, strict=True)] == figures
    loader.assert_all_came_through_the_log(rows)


@pytest.mark.parametrize("name", NIST_SAMPLES)
def test_nist_sample_as_numeric_has_the_certified_digits(db, test_data, name):
    results = {"Sample Mean.*:": "avg(y)", "Sample Standard Deviation.*:": "stddev(y)"}
    assert_certified(db, test_data, name, results)


def test_nist_regression_as_numeric_has_the_certified_digits(db, test_data):
    # PostgreSQL's regr_* take only float8, so these are written out over numeric sums.
    sxx, sxy, syy = (
        f"(count(*) * sum({a} * {b}) - sum({a}) * sum({b}))" for a, b in ("xx", "xy", "yy")
    )
    divisor = f"nullif({sxx}, 0)"
    results = {
        r"\n +B1": f"{sxy} / {divisor}",
        r"\n +B0": f"(sum(y) * sum(x * x) - sum(x) * sum(x * y)) / {divisor}",
        "R-Squared": f"{sxy} * {sxy} / nullif({sxx} * {syy}, 0)",
    }
    assert_certified(db, test_data, "Norris", results)
