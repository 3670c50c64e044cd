"""Random aggregate queries, each with a reference that says what its view must return.

The reference is the query itself, except that it gathers the arguments of floating-point
aggregates for the oracle, since PostgreSQL's own results depend on the order of rows.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import oracle

from . import expressions
from .expressions import Expression

# Where equal values can be spelled differently, a key or an extreme may show any of the spellings.
ONE_SPELLING = {
    "numeric": "trim_scale({})",
    "float8": "({} + 0)",
    "float4": "({} + 0)",
    "interval": "justify_interval({})",
}
WITH_EXTREMES = (
    *("int", "float8", "float4", "numeric", "text", "interval", "money", "enum", "array"),
    *("timestamptz", "timestamp", "date", "ordered"),
)

# Expressions over a floating-point aggregate, and the same in Python.
OVER_FLOATS = (
    ("-{}", lambda x: None if x is None else -x),
    ("abs({})", lambda x: None if x is None else abs(x)),
    ("coalesce({}, 0)", lambda x: 0.0 if x is None else x),
    ("({}::float8 + 1)", lambda x: None if x is None else x + 1),
)


@dataclass(frozen=True)
class Output:
    """A column of a query."""

    sql: str
    family: str
    read: str  # the template through which the view's column is read
    reference: tuple[str, ...]  # what the reference selects in its place
    finish: Callable = lambda text: text  # from that to what the view must show


@dataclass(frozen=True)
class Query:
    source: str
    where: str | None
    keys: tuple[Expression, ...]
    outputs: tuple[Output, ...]
    selected_keys: dict[int, Expression]  # by position among the outputs
    having: str | None
    having_positive: Output | None  # a floating-point aggregate that HAVING wants above 0
    can_fail: bool

    lowers = ()  # it reads no view

    @property
    def sql(self):
        columns = [f"{output.sql} AS c{i}" for i, output in enumerate(self.outputs)]
        positive = self.having_positive and f"{self.having_positive.sql} > 0"
        return self._select(columns, [key.sql for key in self.keys], self.having, positive)

    def reference_sql(self, mark="true", order=None):
        """`mark` is a condition on keys, which `expected` reports for each row."""
        columns = [mark, *(column for output in self._finished() for column in output.reference)]
        columns = [f"{column} AS r{i}" for i, column in enumerate(columns)]
        sql = self._select(columns, [key.meaning for key in self.keys], self.having)
        return f"{sql} ORDER BY {order}" if order else sql

    def expected(self, reference_rows):
        """Yields (mark, the view's row)."""
        for mark, *rest in reference_rows:
            values = iter(rest)
            row = [one.finish(*(next(values) for _ in one.reference)) for one in self._finished()]
            if self.having_positive:
                x = row.pop()
                if x is None or not (x > 0 or math.isnan(x)):
                    continue
            yield mark, row

    def _finished(self):
        return (*self.outputs, self.having_positive) if self.having_positive else self.outputs

    def _select(self, columns, keys, *having):
        clauses = {
            "SELECT": ", ".join(columns),
            "FROM": self.source,
            "WHERE": self.where,
            "GROUP BY": ", ".join(keys),
            "HAVING": " AND ".join(filter(None, having)),
        }
        return " ".join(f"{word} {text}" for word, text in clauses.items() if text)


def exact_text(sql, family):
    return Output(sql, family, "{}::text", (f"({sql})::text",))


def equal_value(sql, family, meaning=None):
    read = ONE_SPELLING.get(family, "{}") + "::text"
    return Output(sql, family, read, (read.format(f"({meaning or sql})"),))


@functools.lru_cache(maxsize=50_000)
def ask_oracle(name, float4, *arrays):
    columns = [
        [None if item == "NULL" else float(item) for item in array[1:-1].split(",")]
        for array in arrays
        if array
    ]
    result = oracle.exact(name, list(zip(*columns, strict=True)), float4)
    return None if result is None else float(result)


def float_aggregate(rng, schema, only):
    if rng.random() < 0.6:
        name = rng.choice((*oracle.ONE_ARGUMENT, "sum", "sum", "avg"))
        arguments = [expressions.value(rng, schema, "float8", "float4")]
    else:
        name = rng.choice([name for name in oracle.TWO_ARGUMENTS if name != "regr_count"])
        arguments = [expressions.value(rng, schema, "float8", "float4", "int") for _ in "yx"]
        if name in ("regr_slope", "regr_intercept"):
            arguments[1] = Expression(rng.choice(("reading", "device", "id")), "float8")

    sql = f"{name}({', '.join(argument.sql for argument in arguments)}){only}"
    gathered = tuple(f"(array_agg({one.sql}::float8){only})::text" for one in arguments)
    finish = functools.partial(ask_oracle, name, arguments[0].family == "float4")
    return Output(sql, "exact float", "{}::float8", gathered, finish)


def counting_aggregate(rng, schema, only):
    y, x = (expressions.value(rng, schema, "float8", "int").sql for _ in "yx")
    anything = expressions.value(rng, schema).sql
    call = rng.choice(("count(*)", "count(*)", f"count({anything})", f"regr_count({y}, {x})"))
    return exact_text(call + only, "int")


def decimal_aggregate(rng, schema, only):
    name = rng.choice((*oracle.ONE_ARGUMENT, "sum", "sum", "avg"))
    argument = expressions.value(rng, schema, rng.choice(("int", "numeric")))
    return exact_text(f"{name}({argument.sql}){only}", "numeric")


def other_reversible_aggregate(rng, schema, only):
    names = {
        "bool": ("bool_and", "bool_or", "every"),
        "interval": ("sum", "avg"),
        "money": ("sum",),
    }
    family = rng.choice(["bool", *(one.family for one in schema.of_family(*names) * 2)])
    argument = expressions.value(rng, schema, family)
    return exact_text(f"{rng.choice(names[family])}({argument.sql}){only}", family)


def extreme_aggregate(rng, schema, only):
    x = expressions.value(rng, schema, *WITH_EXTREMES)
    if x.family in ("numeric", "float8") and rng.random() < 0.3:
        return equal_value(f"(max({x.sql}){only} - min({x.sql}))", x.family)
    return equal_value(f"{rng.choice(('min', 'max'))}({x.sql}){only}", x.family)


def recomputed_aggregate(rng, schema, only):
    anything = expressions.value(rng, schema)
    text, whole = (expressions.value(rng, schema, family).sql for family in ("text", "int"))
    ordered = f"WITHIN GROUP (ORDER BY {anything.sql}){only}"
    return rng.choice(
        (
            exact_text(f"string_agg({text}, ',' ORDER BY {text}){only}", "text"),
            exact_text(f"array_agg({whole} ORDER BY id DESC, {whole}){only}", "array"),
            exact_text(f"count(DISTINCT {anything.sql}){only}", "int"),
            exact_text(f"sum(DISTINCT {whole}){only}", "numeric"),
            exact_text(f"{rng.choice(('bit_and', 'bit_or', 'bit_xor'))}({whole}){only}", "int"),
            equal_value(f"percentile_disc(0.5) {ordered}", anything.family),
            equal_value(f"mode() {ordered}", anything.family),
        )
    )


REVERSIBLE = (
    *(float_aggregate,) * 4,
    *(decimal_aggregate,) * 3,
    counting_aggregate,
    other_reversible_aggregate,
)
MERGEABLE = (*REVERSIBLE, *(extreme_aggregate,) * 5)
ANY_TIER = (*MERGEABLE, *(recomputed_aggregate,) * 7)


def aggregate(rng, schema, kinds):
    only = f" FILTER (WHERE {expressions.condition(rng, schema)})" if rng.random() < 0.2 else ""
    return rng.choice(kinds)(rng, schema, only)


def expression_over(rng, inner):
    if inner.family == "exact float":
        template, function = rng.choice(OVER_FLOATS)
        return Output(
            template.format(inner.sql),
            inner.family,
            inner.read,
            inner.reference,
            lambda *arrays: function(inner.finish(*arrays)),
        )
    choices = [
        exact_text(f"({inner.sql} IS NULL)", "bool"),
        equal_value(f"(CASE WHEN count(*) > 2 THEN {inner.sql} END)", inner.family),
    ]
    if inner.family in ("int", "numeric"):
        choices += [
            equal_value(f"(coalesce({inner.sql}, 0)::numeric + count(*))", "numeric"),
            exact_text(f"round({inner.sql}::numeric, 2)", "numeric"),
        ]
    return rng.choice(choices)


def random_keys(rng, schema, session_zone):
    keys = []
    for position in range(rng.choice((0, 1, 1, 1, 2, 2, 2, 3))):
        if rng.random() < (0.1 if position else 0.7):
            keys.append(expressions.bucket(rng, schema, session_zone))
        elif rng.random() < 0.3:
            column = schema.column(rng.choice(("device", "mood")))
            keys.append(Expression(column.name, column.family))
        else:
            keys.append(expressions.value(rng, schema))
    rng.shuffle(keys)
    return keys


def random_having(rng, schema, kinds):
    """The condition that the reference shares, and the one that needs the oracle."""
    tested = aggregate(rng, schema, kinds)
    if rng.random() < 0.4:
        return f"count(*) {rng.choice(('> 1', '> 3', '< 4', '% 2 = 0'))}", None
    if tested.family == "exact float":
        return None, tested
    return f"{tested.sql} {'> 1' if tested.family in ('int', 'numeric') else 'NOTNULL'}", None


def random_query(rng, schema, source, session_zone, *, many_groups=False):
    # One recomputed aggregate sends a whole group to the source, so most queries have none.
    kinds = rng.choice((REVERSIBLE, REVERSIBLE, MERGEABLE, MERGEABLE, ANY_TIER))
    keys = random_keys(rng, schema, session_zone)
    if many_groups:
        keys = [*keys[:2], Expression("id", "int")]

    count = 0 if keys and rng.random() < 0.04 else rng.randint(1, 6)
    aggregates = [aggregate(rng, schema, kinds) for _ in range(count)]
    aggregates = [expression_over(rng, one) if rng.random() < 0.2 else one for one in aggregates]

    can_fail = not many_groups and rng.random() < 0.15
    if can_fail and rng.random() < 0.3:
        keys = [*keys[:2], Expression("(12 / divisor)", "int")]
    elif can_fail:
        aggregates.append(exact_text(f"{rng.choice(('sum', 'max'))}(12 / divisor)", "int"))

    columns = [(None, output) for output in aggregates]
    for key in keys:
        if not columns or rng.random() < 0.85:
            columns.append((key, equal_value(key.sql, key.family, key.meaning)))
        if rng.random() < 0.1:
            test = equal_value(f"({key.sql} IS NULL)", "bool", f"{key.meaning} IS NULL")
            columns.append((None, test))
    rng.shuffle(columns)

    filtered = not many_groups and rng.random() < 0.35
    having = random_having(rng, schema, kinds) if not can_fail and rng.random() < 0.25 else None
    return Query(
        source,
        expressions.condition(rng, schema) if filtered else None,
        tuple(keys),
        tuple(output for _, output in columns),
        {i: key for i, (key, _) in enumerate(columns) if key},
        *(having or (None, None)),
        can_fail,
    )
