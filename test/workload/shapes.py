"""Random queries of every accepted shape, over several tables and over other views.

Each SELECT has the same four columns, so that any can stand in the FROM of any other. Their results
are exact and depend on no order, so the query itself is the reference.
"""

import itertools
from dataclasses import dataclass, replace

from .expressions import Expression
from .queries import exact_text

# Each nests in the next.
WIDTHS = ("15 minutes", "1 hour", "6 hours", "1 day", "1 month")

FEATURES = (
    *("JOIN", "LEFT JOIN", "RIGHT JOIN", "self-join", "join of views", "subquery", "WITH", "view"),
    *("UNION ALL", "no aggregate", "DISTINCT", "GROUP BY", "grouping sets", "window"),
)


@dataclass(frozen=True)
class Rows:
    """An item of FROM, and four expressions over it."""

    sql: str
    time: str  # timestamptz
    key: str  # int4
    label: str  # text
    amount: str  # int8
    grain: int = 0  # the widest bucket that the time may be
    keyed: bool = False  # are they all groups, which windows need?
    joins: int = 0

    @property
    def columns(self):
        return [self.time, self.key, self.label, self.amount]


@dataclass(frozen=True)
class Select:
    sql: str
    grain: int
    keyed: bool
    joins: int


@dataclass(frozen=True)
class Shape:
    """A view's query. It offers what the checker asks of a queries.Query."""

    select: Select
    lowers: dict[str, "Shape"]  # the views that it reads at any depth, each after its own
    features: frozenset[str]
    can_fail: bool

    source = None
    outputs = (exact_text("", ""),) * 4

    @property
    def sql(self):
        return self.select.sql

    @property
    def selected_keys(self):
        return {i: Expression(f"q.c{i}", "") for i in range(4)}

    def reference_sql(self, mark="true", order=None):
        """WITH hides the views below, so that only tables are read."""
        below = ", ".join(f"{name} AS MATERIALIZED ({q.sql})" for name, q in self.lowers.items())
        return (
            f"{below and 'WITH ' + below} SELECT {mark}, c0::text, c1::text, c2::text, c3::text "
            f"FROM ({self.sql} OFFSET 0) q{f' ORDER BY {order}' if order else ''}"
        )

    def expected(self, reference_rows):
        return ((mark, row) for mark, *row in reference_rows)


class Generator:
    """Makes one query. With `many_groups`, it keeps apart, and joins by, the rows' ids."""

    def __init__(self, rng, tables, views, *, many_groups=False):
        self.rng = rng
        self.tables = tables
        self.views = views
        self.many_groups = many_groups
        self.aliases = (f"r{i}" for i in itertools.count(1))
        self.lowers = {}
        self.features = set()
        self.ctes = {}
        self.can_fail = False
        self.fails_here = not many_groups and rng.random() < 0.12

    def shape(self):
        select = self._select(depth=2)
        if self.ctes:
            ctes = ", ".join(f"{name} AS ({cte.sql})" for name, cte in self.ctes.items())
            select = replace(select, sql=f"WITH {ctes} {select.sql}")
        return Shape(select, self.lowers, frozenset(self.features), self.can_fail)

    def _chance(self, probability):
        return self.rng.random() < probability

    def _table(self, name=None):
        rng, alias = self.rng, next(self.aliases)
        keys = ("{}.id::int4",) if self.many_groups else ("{}.device", "{}.device", "{}.id::int4")
        amounts = ("{}.id", "{}.device::int8", "({}.id % 3)")
        if self.fails_here:
            amounts, self.can_fail = ("(12 / {}.divisor)::int8",), True
        columns = ("{}.ts", rng.choice(keys), "{}.label", rng.choice(amounts))
        name = name or rng.choice(self.tables)
        return Rows(f"{name} {alias}", *(column.format(alias) for column in columns))

    def _named(self, sql, select):
        alias = next(self.aliases)
        columns = (f"{alias}.c{i}" for i in range(4))
        return Rows(f"{sql} {alias}", *columns, select.grain, select.keyed, select.joins)

    def _view(self):
        name = self.rng.choice(list(self.views))
        shape = self.views[name]
        self.features.add("view")
        self.lowers |= {**shape.lowers, name: shape}
        self.can_fail |= shape.can_fail
        return self._named(name, shape.select)

    def _subquery(self, depth):
        if self.ctes and self._chance(0.6):
            name = self.rng.choice(list(self.ctes))
            return self._named(name, self.ctes[name])
        select = self._select(depth)
        if self._chance(0.65):
            self.features.add("subquery")
            return self._named(f"({select.sql})", select)
        self.features.add("WITH")
        name = f"w{next(self.aliases)}"
        self.ctes[name] = select
        return self._named(name, select)

    def _rows(self, depth):
        style = self.rng.random()
        if depth > 0 and style < 0.4:
            return self._join(depth - 1)
        if depth > 0 and style < 0.62:
            return self._subquery(depth - 1)
        return self._view() if self.views and self._chance(0.55) else self._table()

    def _join(self, depth):
        rng = self.rng
        if self._chance(0.12):
            self.features.add("self-join")
            name = rng.choice(self.tables)
            a, b = self._table(name), self._table(name)
        elif self.views and self._chance(0.25):
            self.features.add("join of views")
            a, b = self._view(), self._view()
        else:
            a, b = self._rows(depth), self._rows(depth)
        joins = a.joins + b.joins + 1
        if joins > (1 if self.many_groups else 2):  # it could have too many rows
            return a

        key, time, label = (
            f"{a.key} = {b.key}",
            f"{a.time} = {b.time}",
            f"{a.label} = {b.label}",
        )
        choices = [key, f"{key} AND {time}", f"{key} AND {label}"]
        if not self.many_groups:
            choices += [key, time, f"{a.amount} % 9 = {b.key}", f"{key} AND {a.time} < {b.time}"]
            choices += [f"{a.amount} BETWEEN {b.amount} AND {b.amount} + 1 AND {label}"]
        on = rng.choice(choices)
        if self._chance(0.25):
            on += f" AND {self._condition(rng.choice((a, b)))}"

        kind = rng.choice(("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"))
        self.features.add(kind)
        side = b if kind == "RIGHT JOIN" else a
        return Rows(
            f"({a.sql} {kind} {b.sql} ON {on})",
            rng.choice((a, b, side)).time,
            (side if self.many_groups else rng.choice((a, b, side))).key,
            rng.choice((a, b)).label,
            rng.choice(
                (a.amount, b.amount, f"(coalesce({a.amount}, 7) + coalesce({b.amount}, 9))")
            ),
            max(a.grain, b.grain),
            a.keyed and b.keyed,
            joins,
        )

    def _condition(self, rows):
        return self.rng.choice(
            (
                f"{rows.key} <> 2",
                f"{rows.amount} % 4 <> 1",
                f"{rows.label} IS DISTINCT FROM 'a'",
                f"({rows.key} IS NULL OR {rows.amount} > 1)",
            )
        )

    def _select(self, depth):
        rng = self.rng
        if depth > 0 and self._chance(0.15):
            self.features.add("UNION ALL")
            arms = [self._select(depth - 1) for _ in range(rng.choice((2, 2, 3)))]
            return Select(
                " UNION ALL ".join(f"({arm.sql})" for arm in arms),
                max(arm.grain for arm in arms),
                False,
                max(arm.joins for arm in arms),
            )

        rows = self._rows(depth)
        columns, grain, keyed, clauses = rows.columns, rows.grain, rows.keyed, ""
        if self._chance(0.25):
            clauses = f" WHERE {self._condition(rows)}"

        grouped = self._chance(0.35 if keyed else 0.6)
        if grouped or self._chance(0.2):
            grain = min(grain + rng.choice((0, 1, 1, 2)), len(WIDTHS) - 1)
            columns[0] = f"fold.bucket('{WIDTHS[grain]}', {rows.time})"
        if grouped:
            clauses += self._group(rows, columns)
            keyed = True

        if keyed and self._chance(0.3 if grouped else 0.5):
            columns[3] = self._window(columns)
        elif not grouped:
            self.features.add("no aggregate")

        word = "SELECT"
        if self._chance(0.05 if grouped else 0.15):
            self.features.add("DISTINCT")
            word, keyed = "SELECT DISTINCT", True
        listed = ", ".join(f"{column} AS c{i}" for i, column in enumerate(columns))
        sql = f"{word} {listed} FROM {rows.sql}{clauses}"

        # A view shows equal rows unless it shows all the keys, so just some of these are sure.
        sure = grouped or word != "SELECT"
        return Select(sql, grain, keyed and sure, rows.joins)

    def _group(self, rows, columns):
        """Puts aggregates in place of the columns that are not keys, and returns the clauses."""
        rng, x = self.rng, rows.amount
        chances = (0.75, 1 if self.many_groups else 0.65, 0.3)
        keys = [columns[i] for i, chance in enumerate(chances) if self._chance(chance)]
        stand_ins = (
            (f"max({rows.time})", "NULL::timestamptz", "NULL::timestamptz"),
            ("count(*)::int4 % 6", f"count({rows.key})::int4", f"min({rows.key})"),
            (f"min({rows.label})", "'all'::text", "(count(*) > 2)::text"),
        )
        for i, choices in enumerate(stand_ins):
            if columns[i] not in keys:
                columns[i] = rng.choice(choices)
        columns[3] = rng.choice(
            (
                *(f"sum({x})::int8",) * 3,
                "count(*)",
                f"max({x})",
                f"count(DISTINCT {x})",
                f"percentile_disc(0.5) WITHIN GROUP (ORDER BY {x})",
                f"(array_agg({x} ORDER BY {x}))[2]",
            )
        )

        listed = ", ".join(keys)
        if keys and self._chance(0.25):
            self.features.add("grouping sets")
            columns[3] = f"(8 * {columns[3]} + GROUPING({', '.join(rng.sample(keys, len(keys)))}))"
            first, rest = keys[0], ", ".join(keys[1:])
            choices = [f"ROLLUP ({listed})", f"CUBE ({listed})"]
            if rest:
                choices += [f"{first}, CUBE ({rest})", f"GROUPING SETS (({first}), ({rest}))"]
            listed = rng.choice(choices)
        else:
            self.features.add("GROUP BY")
        having = rng.choice(("", "", "", " HAVING count(*) > 1", f" HAVING sum({x}) % 3 <> 0"))
        return (f" GROUP BY {listed}" if keys else "") + having

    def _window(self, columns):
        """Where order matters it is by all the columns, so that rows that tie are alike."""
        self.features.add("window")
        rng, x = self.rng, columns[3]
        partition = [column for column in columns[:3] if self._chance(0.4)]
        by = f"PARTITION BY {', '.join(partition)} " if partition else ""
        order = f"{by}ORDER BY {', '.join(columns)}"
        return rng.choice(
            (
                f"(sum({x}) OVER ({by}))::int8",
                f"(sum({x}) OVER ({by}ORDER BY {columns[0]}))::int8",
                f"max({x}) OVER ({order} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
                f"({x} - lag({x}) OVER ({order}))",
                f"rank() OVER ({by}ORDER BY {x} DESC)",
                f"(row_number() OVER ({order}) + count(*) OVER (PARTITION BY {columns[1]}))",
            )
        )
