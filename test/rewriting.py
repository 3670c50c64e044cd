"""Random tables, views and queries, for comparing answers with fold.rewrite on and off."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

ZONES = ("UTC", "Europe/Berlin", "America/St_Johns", "Asia/Kolkata", "Australia/Lord_Howe")

# Clock changes of those zones, the end of a year, and the end of Berlin's local mean time.
MOMENTS = (
    datetime(2025, 3, 30, 1, tzinfo=UTC),
    datetime(2025, 10, 26, 1, tzinfo=UTC),
    datetime(2025, 4, 5, 15, tzinfo=UTC),
    datetime(2010, 11, 7, 2, 31, tzinfo=UTC),
    datetime(2025, 1, 1, tzinfo=UTC),
    datetime(1893, 3, 31, 23, tzinfo=UTC),
)

# Each list runs from fine to coarse.
BUCKETS = {
    "timestamptz": (
        "fold.bucket('15 minutes', ts)",
        "date_bin('30 minutes', ts, '2001-01-01Z')",
        "fold.bucket('1 hour', ts)",
        "date_trunc('hour', ts)",
        "date_trunc('hour', ts AT TIME ZONE '{zone}')",
        "fold.bucket('1 hour', ts, '{zone}')",
        "fold.bucket('6 hours', ts)",
        "fold.bucket('1 day', ts)",
        "fold.bucket('1 day', ts, '{zone}', shift => '6 hours')",
        "fold.bucket('1 day', ts, '{zone}')",
        "ts::date",
        "date_trunc('day', ts)",
        "date_trunc('week', ts, '{zone}')",
        "fold.bucket('1 month', ts, '{zone}')",
        "date_trunc('month', ts)::date",
        "extract(year FROM date_trunc('quarter', ts AT TIME ZONE '{zone}'))",
    ),
    "timestamp": (
        "date_trunc('minute', ts)",
        "fold.bucket('1 hour', ts)",
        "date_bin('5 hours', ts, '2001-01-01')",
        "(ts AT TIME ZONE 'UTC' AT TIME ZONE '{zone}')::date",
        "ts::date",
        "date_trunc('day', ts)",
        "date_trunc('week', ts)",
        "fold.bucket('1 month', ts::date)",
    ),
    "date": (
        "ts",
        "fold.bucket('2 days', ts)",
        "fold.bucket('1 week', ts)",
        "date_trunc('week', ts)",
        "fold.bucket('1 month', ts)",
        "date_trunc('month', ts::timestamp)",
        "date_trunc('year', ts)",
    ),
    "integer": (
        "fold.bucket(10, ts)",
        "fold.bucket(60, ts)",
        "fold.bucket(100, ts, origin => 30)",
        "fold.bucket(600, ts)",
    ),
}

# A view's key; what queries may group by, given it; and the conditions that they may have.
KEYS = {
    "d": (("d", "d % 2"), ("d = 1", "d <> 2", "d IN (0, 3)", "d IS NULL", "6 / (d + 1) > 2")),
    "k": (("k", "upper(k)"), ("k = 'a'", "k LIKE 'a%'", "k > 'B' COLLATE \"C\"", "k IS NOT NULL")),
    "n": (("n", "n", "n::text"), ("n = 1", "n <> 2", "n IS NULL", "scale(n) = 1")),
}

# A view's aggregate, and what queries may ask for, given it.
AGGREGATES = {
    "count(*)": ("count(*)", "count(1)", "count(id)", "count(*) FILTER (WHERE d = 1)"),
    "count(i)": ("count(i)",),
    "sum(i)": ("sum(i)", "avg(i)", "count(i)", "sum(i) FILTER (WHERE k < 'b')"),
    "sum(m)": ("sum(m)", "avg(m)"),
    "stddev(m)": ("sum(m)", "avg(m)", "var_pop(m)", "count(m)"),
    "avg(x)": ("count(x)", "count(x) FILTER (WHERE d > 0)"),
    "sum(i) FILTER (WHERE m > 0)": ("avg(i) FILTER (WHERE m > 0)", "sum(i)"),
    "min(i)": ("min(i)", "min(DISTINCT i)", "max(d)"),
    "max(k)": ("max(k)", "count(DISTINCT d)", "string_agg(DISTINCT k, ',')"),
    "bool_or(i > 50)": ("bool_or(i > 50)", "bool_and(i > 50)"),
    "bit_xor(i)": ("bit_xor(i)",),
    "fold.stats(x)": ("fold.stats(x)::bytea", "fold.mean(fold.stats(x))"),
    "fold.last(k, id)": ("fold.last(k, id)",),
    "count(DISTINCT i)": ("count(DISTINCT i)",),
    "percentile_disc(0.5) WITHIN GROUP (ORDER BY i)": (
        "percentile_disc(0.5) WITHIN GROUP (ORDER BY i)",
    ),
}
RECOMPUTED = "string_agg(k, '' ORDER BY id)"
FLOATS = {
    "stddev(x)": (("sum", "x"), ("avg", "x"), ("var_pop", "x"), ("stddev", "x")),
    "sum(x)": (("sum", "x"), ("avg", "x")),
    "corr(x, i)": (("regr_slope", "x, i"), ("covar_samp", "x, i")),
}

# How a view of a view merges an aggregate.  That of floats rounds twice, so it must go unused.
MERGERS = {
    "count(*)": "sum({})::bigint",
    "count(i)": "sum({})",
    "sum(i)": "sum({})",
    "sum(m)": "sum({})",
    "sum(x)": "sum({})",
    "count(DISTINCT i)": "sum({})",
    "min(i)": "min({})",
    "max(k)": "max({})",
    "bool_or(i > 50)": "bool_or({})",
    "bit_xor(i)": "bit_xor({})",
    "fold.stats(x)": "fold.merge({})",
}
FIELDS = ("hour", "dow", "day", "week", "isoyear", "month", "year", "epoch")
FILTERS = ("i > 10", "d IN (0, 1, 2)", "x IS NOT NULL")


@dataclass
class View:
    bucket: int | None
    keys: list[str]
    aggregates: list[str]
    where: str | None
    having: bool


@dataclass
class Query:
    """{floats} stands for further columns, and $1 and $2 for the parameters."""

    text: str
    floats: list[tuple[str, str]]
    parameters: list[str] = field(default_factory=list)

    def with_floats(self):
        return self._fill(f"{name}({args})" for name, args in self.floats)

    def with_their_inputs(self):
        return self._fill(f"array_agg(ARRAY[{args}]::float8[])" for _, args in self.floats)

    def _fill(self, columns):
        return self.text.replace("{floats}", "".join(f", {column}" for column in columns))


class Scenario:
    def __init__(self, seed):
        self.rng = Random(seed)
        self.type = ("timestamptz", "timestamptz", "timestamp", "date", "timestamptz", "integer")[
            seed % 6
        ]
        self.zone = ZONES[seed % len(ZONES)]
        self.buckets = [bucket.format(zone=self.zone) for bucket in BUCKETS[self.type]]
        self.moments = self.rng.sample(MOMENTS, 3)
        self.views = []

    def table(self):
        columns = f"id serial, ts {self.type}, d int, k text, n numeric, i int, m numeric, x float8"
        if self.rng.random() < 0.7:
            index = "; CREATE INDEX ON t (ts)" if self.rng.random() < 0.7 else ""
            return f"CREATE TABLE t ({columns}){index}"
        return f"""
            CREATE TABLE t ({columns}) PARTITION BY RANGE (ts);
            CREATE TABLE t_new PARTITION OF t FOR VALUES FROM ('{self.time()}') TO (MAXVALUE);
            CREATE TABLE t_old PARTITION OF t DEFAULT"""

    def time(self):
        rng = self.rng
        if self.type == "integer":
            return str(rng.randint(-150, 150) * rng.choice((1, 10)))
        step = rng.choice((timedelta(minutes=7.5), timedelta(hours=1), timedelta(days=1)))
        time = rng.choice(self.moments) + rng.randint(-40, 40) * step
        return str(time + rng.choice((0, 0, 0, -1, 1)) * timedelta(microseconds=1))

    def extreme(self):
        ends = (
            ("-2147483648", "2147483647") if self.type == "integer" else ("-infinity", "infinity")
        )
        return self.rng.choice((f"'{ends[0]}'", f"'{ends[1]}'", "NULL"))

    def insert(self, count):
        rng = self.rng

        def row():
            values = (
                rng.randint(0, 3),
                rng.choice(("'a'", "'A'", "'ab'", "'b'")),
                rng.choice(("1", "1.0", "2", "2.00")),
                rng.randint(-20, 100),
                f"{rng.uniform(-10, 10):.{rng.randint(0, 3)}f}",
                rng.uniform(-1, 1) * 10.0 ** rng.choice((0, 0, 3, 17)),
            )
            time = self.extreme() if rng.random() < 0.03 else f"'{self.time()}'"
            return ", ".join([time, *("NULL" if rng.random() < 0.05 else str(v) for v in values)])

        rows = ", ".join(f"({row()})" for _ in range(count))
        return f"INSERT INTO t (ts, d, k, n, i, m, x) VALUES {rows}"

    def change(self):
        rng = self.rng
        some = f"id % 23 = {rng.randrange(23)}"
        return rng.choice(
            (
                self.insert(30),
                f"DELETE FROM t WHERE {some}",
                f"UPDATE t SET x = x / 3, i = i - 7, d = (d + 1) % 4 WHERE {some}",
                f"UPDATE t SET ts = '{self.time()}' WHERE {some}",
            )
        )

    def view(self):
        """Half are like the one before but for their buckets, so that a range can use both."""
        rng = self.rng
        bucket = int(len(self.buckets) * rng.random() ** 1.5)
        if self.views and rng.random() < 0.5:
            last = self.views[-1]
            view = View(bucket, last.keys, last.aggregates, last.where, last.having)
        else:
            view = View(
                bucket if rng.random() < 0.9 else None,
                rng.sample(list(KEYS), rng.randint(0, 3)),
                rng.sample(list(AGGREGATES), 6) + rng.sample(list(FLOATS), 2),
                rng.choice(FILTERS) if rng.random() < 0.2 else None,
                rng.random() < 0.15,
            )
            view.aggregates += [RECOMPUTED] * (rng.random() < 0.1)
        self.views.append(view)

        keys = [*([] if view.bucket is None else [self.buckets[view.bucket]]), *view.keys]
        columns = [f"{column} AS c{i}" for i, column in enumerate(keys + view.aggregates)]
        grouping = f" GROUP BY {', '.join(keys)}" if keys else ""
        having = " HAVING count(*) > 1" * view.having
        return f"SELECT {', '.join(columns)} FROM t WHERE {view.where or 'true'}{grouping}{having}"

    def rollup(self, number):
        """A view of that one, with coarser buckets and perhaps fewer keys; or None."""
        rng = self.rng
        lower = self.views[number]
        merged = [name for name in lower.aggregates if name in MERGERS]
        if lower.bucket is None or not merged:
            return None
        bucket = rng.randrange(lower.bucket, len(self.buckets))
        view = View(
            bucket, [k for k in lower.keys if rng.random() < 0.7], merged, lower.where, False
        )

        columns = ["ts", *lower.keys, *lower.aggregates]
        keys = [re.sub(r"\bts\b", "c0", self.buckets[bucket])]
        keys += [f"c{columns.index(key)}" for key in view.keys]
        results = [MERGERS[name].format(f"c{columns.index(name)}") for name in merged]
        outputs = ", ".join(f"{column} AS c{i}" for i, column in enumerate(keys + results))
        return view, f"SELECT {outputs} FROM v{number} GROUP BY {', '.join(keys)}"

    def bound(self, operators, query):
        rng = self.rng
        value = self.extreme() if rng.random() < 0.08 else f"'{self.time()}'"
        if self.type == "integer":
            kind = rng.choice(("int", "bigint"))
        else:
            kind = rng.choice((self.type, self.type, "timestamptz", "timestamp", "date"))

        value = f"{value}::{kind}"
        if rng.random() < 0.3:
            query.parameters.append(value)
            value = f"${len(query.parameters)}::{kind}"
        elif kind == "timestamptz" and rng.random() < 0.2:
            value += " + (now() - now())"
        operator = rng.choice(operators)
        mirrored = operator.translate(str.maketrans("<>", "><"))
        return f"ts {operator} {value}" if rng.random() < 0.8 else f"{value} {mirrored} ts"

    def query(self):
        """One that a view is likely to suffice for."""
        rng = self.rng
        view = rng.choice(self.views)
        floats = [ask for name in view.aggregates for ask in FLOATS.get(name, ())]
        query = Query("", rng.sample(floats, min(len(floats), rng.randint(0, 2))))

        known = view.keys if rng.random() < 0.95 else list(KEYS)
        keys = [rng.choice(KEYS[key][0]) for key in known if rng.random() < 0.6]
        if view.bucket is not None and rng.random() < 0.7:
            coarser = self.buckets[view.bucket :] if rng.random() < 0.9 else self.buckets
            keys.insert(0, rng.choice((self.buckets[view.bucket], rng.choice(coarser))))
        if self.type.startswith("timestamp") and rng.random() < 0.12:
            fields = (*FIELDS, "timezone") if self.type == "timestamptz" else FIELDS
            keys.append(f"extract({rng.choice(fields)} FROM ts)")
        if rng.random() < 0.15:
            keys = [*([] if view.bucket is None else [self.buckets[view.bucket]]), *view.keys]

        conditions = [rng.choice(KEYS[key][1]) for key in known if rng.random() < 0.2]
        conditions += [view.where] if view.where and rng.random() < 0.9 else []
        conditions += [rng.choice(("ts IS NULL", "ts IS NOT NULL"))] * (rng.random() < 0.05)
        for operators in ((">", ">="), ("<", "<=")):
            conditions += [self.bound(operators, query)] if rng.random() < 0.55 else []

        asks = [ask for name in view.aggregates for ask in AGGREGATES.get(name, ())]
        asks += [RECOMPUTED] * (RECOMPUTED in view.aggregates) or ["count(*)"]
        asks = rng.sample(asks, min(len(asks), rng.randint(1, 2)))
        query.text = self._select(keys, asks, " AND ".join(conditions) or "true", query)
        return query

    def _select(self, keys, asks, where, query):
        rng = self.rng

        # Which spelling of a numeric key is shown is anybody's choice.
        shown = ["trim_scale(n)" if key == "n" else key for key in keys]
        columns = [f"({column})::text" for column in shown + asks]
        grouping = ", ".join(keys) or "()"
        if keys and rng.random() < 0.12:
            grouping = f"ROLLUP ({grouping})"
            columns.append(f"grouping({keys[-1]})")
        if rng.random() < 0.1:
            columns.append("sum(count(*)) OVER (ORDER BY count(*))")
        having = " HAVING count(*) > 2" * (rng.random() < 0.15)

        if keys and not query.floats and rng.random() < 0.05:
            distinct = ", ".join(f"({key})::text" for key in keys if key != "n") or 1
            return f"SELECT DISTINCT {distinct} FROM t WHERE {where}"
        text = f"SELECT {', '.join(columns)}{{floats}} FROM t WHERE {where} GROUP BY {grouping}"
        text += having
        return rng.choice(
            (
                text,
                text,
                f"SELECT * FROM ({text}) q",
                f"WITH q AS MATERIALIZED ({text}) TABLE q",
                f"SELECT q.* FROM generate_series(0, 1) g, LATERAL ({text} OFFSET g - g) q",
            )
        )
