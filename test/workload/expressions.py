"""Random expressions on a row: values, conditions and time buckets. None of them can raise."""

from dataclasses import dataclass

from .columns import TIME_FAMILIES, ZONES, quote

# For each family, the templates that take one of its values, and the family of their result.
DERIVED = {
    "int": (
        ("{} % 3", "int"),
        ("{} / 2", "int"),
        ("coalesce({}, 0)", "int"),
        ("nullif({}, 1)", "int"),
        ("{} * 1.5", "numeric"),
        ("{}::float8 / 7", "float8"),
        ("{} > 2", "bool"),
        ("{}::text", "text"),
    ),
    "float8": (
        ("-{}", "float8"),
        ("abs({})", "float8"),
        ("{} + 0.1", "float8"),
        ("{} * 2", "float8"),
        ("coalesce({}, 1e16)", "float8"),
        ("{} > 0", "bool"),
    ),
    "float4": (("-{}", "float4"), ("{}::float8", "float8")),
    "numeric": (("{} * 0.10", "numeric"), ("round({}, 1)", "numeric"), ("sign({})", "numeric")),
    "text": (
        ("lower({})", "text"),
        ("left({}, 1)", "text"),
        ("{} || '!'", "text"),
        ('{} COLLATE "C"', "text"),
        ("length({})", "int"),
    ),
    "bool": (("NOT {}", "bool"), ("{}::int", "int")),
    "interval": (("{} * 2", "interval"), ("-{}", "interval")),
    "array": (("cardinality({})", "int"), ("{}[1]", "int")),
    "timestamptz": (("{} AT TIME ZONE 'Europe/Berlin'", "timestamp"), ("isfinite({})", "bool")),
    "timestamp": (("{} + interval '90 minutes'", "timestamp"), ("extract(dow FROM {})", "numeric")),
    "date": (("{} + 1", "date"),),
}

FIXED_WIDTHS = ("7 minutes", "15 minutes", "1 hour", "1 hour", "6 hours", "1 day", "7 days")
CALENDAR_WIDTHS = ("1 day", "1 week", "1 month", "3 months", "1 year")
UNITS = ("minute", "hour", "hour", "day", "day", "week", "month", "year")


@dataclass(frozen=True)
class Expression:
    sql: str
    family: str
    pinned: str = ""  # what it means in a view, if it depends on the session's time zone

    @property
    def meaning(self):
        return self.pinned or self.sql


def value(rng, schema, *families):
    """An expression of one of the families, or of any."""
    plain = [Expression(column.name, column.family) for column in schema.columns]
    derived = [
        Expression(f"({template.format(column.name)})", family)
        for column in schema.columns
        for template, family in DERIVED.get(column.family, ())
    ]
    if families:
        plain = [one for one in plain if one.family in families]
        derived = [one for one in derived if one.family in families]
    chosen = rng.choice(plain if plain and (not derived or rng.random() < 0.7) else derived)
    if rng.random() < 0.05:
        return Expression(
            f"(CASE WHEN {condition(rng, schema)} THEN {chosen.sql} END)", chosen.family
        )
    return chosen


def condition(rng, schema):
    """It tends to keep most rows."""
    if rng.random() < 0.2:
        joint = rng.choice(("AND", "OR", "OR"))
        return f"({condition(rng, schema)} {joint} {condition(rng, schema)})"
    column = rng.choice(schema.columns)
    a, b = quote(column.ordinary(rng)), quote(column.ordinary(rng))
    test = rng.choice(
        (f">= {a}", f"<= {a}", f"<> {a}", f"NOT IN ({a}, {b})", f"IS DISTINCT FROM {a}", "NOTNULL")
    )
    return f"{column.name} {test}"


def bucket(rng, schema, session_zone):
    if rng.random() < 0.08:
        shift = rng.choice(("", ", shift => 3"))
        return Expression(f"fold.bucket({rng.choice((10, 64))}, id{shift})", "int")

    keys = [column for column in schema.columns if column.name in schema.partition_keys]
    times = schema.of_family(*TIME_FAMILIES)
    column = rng.choice(times + 3 * [key for key in keys if key in times])
    name, family = column.name, column.family
    fixed, calendar = rng.choice(FIXED_WIDTHS), rng.choice(CALENDAR_WIDTHS)
    width, unit, zone = rng.choice((fixed, fixed, calendar)), rng.choice(UNITS), rng.choice(ZONES)
    extra = rng.choice(("", "", ", shift => '150 minutes'", ", origin => '2001-02-03 04:05+00'"))

    if family == "date":
        choices = [
            Expression(name, family),
            Expression(f"fold.bucket('{calendar}', {name})", family),
            Expression(f"fold.bucket('{calendar}', {name}, shift => '2 days')", family),
            Expression(f"date_trunc('{unit}', {name}::timestamp)", "timestamp"),
            Expression(
                f"date_trunc('{unit}', {name})",
                "timestamptz",
                f"date_trunc('{unit}', {name}::timestamp AT TIME ZONE '{session_zone}', "
                f"'{session_zone}')",
            ),
        ]
        return rng.choice(choices)

    choices = [
        Expression(f"fold.bucket('{width}', {name}{extra})", family),
        Expression(f"fold.bucket('{fixed}', {name})", family),
        Expression(f"fold.bucket_end('{width}', {name})", family),
        Expression(f"date_bin('{fixed}', {name}, '2020-01-01 00:10+00')", family),
    ]
    if family == "timestamp":
        choices += [
            Expression(f"date_trunc('{unit}', {name})", family),
            Expression(f"{name}::date", "date"),
        ]
    else:
        local = f"({name} AT TIME ZONE '{zone}')"
        choices += [
            Expression(f"fold.bucket('{width}', {name}, '{zone}'{extra})", family),
            Expression(f"fold.bucket('{width}', {name}, '{zone}')", family),
            Expression(f"date_trunc('{unit}', {name}, '{zone}')", family),
            Expression(f"date_trunc('{unit}', {local})", "timestamp"),
            Expression(f"{local}::date", "date"),
            Expression(
                f"date_trunc('{unit}', {name})",
                family,
                f"date_trunc('{unit}', {name}, '{session_zone}')",
            ),
            Expression(f"{name}::date", "date", f"({name} AT TIME ZONE '{session_zone}')::date"),
        ]
    return rng.choice(choices)
