"""PostgreSQL's floating-point aggregates, evaluated in rational arithmetic and rounded once.

The formulas are the definitions, with deviations from the mean. The extension uses other ones.
"""

import math
import struct
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

ONE_ARGUMENT = (
    "sum",
    "avg",
    "var_pop",
    "var_samp",
    "variance",
    "stddev_pop",
    "stddev_samp",
    "stddev",
)
TWO_ARGUMENTS = (
    "covar_pop",
    "covar_samp",
    "corr",
    "regr_count",
    "regr_avgx",
    "regr_avgy",
    "regr_sxx",
    "regr_syy",
    "regr_sxy",
    "regr_slope",
    "regr_intercept",
    "regr_r2",
)
OF_A_SAMPLE = ("var_samp", "variance", "stddev_samp", "stddev", "covar_samp")


def exact(aggregate_name: str, rows: list[tuple], float4: bool = False) -> float | int | None:
    """The aggregate's result over rows of (x,) or (y, x), in which None is NULL.

    float4 says that the arguments are of that type, which only a sum is rounded to.
    Raises OverflowError if finite rows give a result too large for its type.
    """
    if aggregate_name not in (*ONE_ARGUMENT, *TWO_ARGUMENTS, "count"):
        raise ValueError(f"no oracle for {aggregate_name}")

    rows = [row for row in rows if None not in row]
    n = len(rows)
    if aggregate_name in ("count", "regr_count"):
        return n
    degrees = n - 1 if aggregate_name in OF_A_SAMPLE else n
    if degrees < 1:
        return None

    y = Column([row[0] for row in rows])
    x = Column([row[-1] for row in rows]) if aggregate_name in TWO_ARGUMENTS else y
    match aggregate_name:
        case "sum" if all(repr(value) == "-0.0" for value in x.values):
            return -0.0
        case "sum":
            return to_float4(x.total) if float4 else float(x.total)
        case "avg" | "regr_avgx":
            return float(x.total / n)
        case "regr_avgy":
            return float(y.total / n)
        case "var_pop" | "var_samp" | "variance" | "covar_pop" | "covar_samp":
            return float(comoment(x, y) / degrees)
        case "stddev_pop" | "stddev_samp" | "stddev":
            return square_root(comoment(x, x) / degrees) if x.finite else math.nan
        case "regr_sxx":
            return float(comoment(x, x))
        case "regr_syy":
            return float(comoment(y, y))
        case "regr_sxy":
            return float(comoment(x, y))
    return fit(aggregate_name, x, y)


def same_bits(a, b) -> bool:
    """Equality that tells 0.0 from -0.0, and holds between NaNs."""
    if not (isinstance(a, float) and isinstance(b, float)):
        return a == b
    return (math.isnan(a) and math.isnan(b)) or struct.pack("d", a) == struct.pack("d", b)


class Column:
    """One argument's values. What comes from them is a Fraction, or a float if not finite."""

    def __init__(self, values):
        self.values = list(values)
        specials = [float(value) for value in self.values if not Decimal(value).is_finite()]
        self.finite = not specials
        self.total = sum(specials or map(Fraction, self.values))

    @cached_property
    def deviations(self):
        mean = self.total / len(self.values)
        return [Fraction(value) - mean for value in self.values]


def comoment(x, y):
    if not (x.finite and y.finite):
        return math.nan
    return sum(a * b for a, b in zip(x.deviations, y.deviations, strict=True))


def fit(name, x, y):
    """The aggregates that describe the least-squares line."""
    sxx, syy, sxy = comoment(x, x), comoment(y, y), comoment(x, y)
    if sxx == 0 or (syy == 0 and name == "corr"):
        return None
    if syy == 0 and name == "regr_r2":
        return 1.0
    if not (x.finite and y.finite):
        return math.nan

    if name == "regr_slope":
        return float(sxy / sxx)
    if name == "regr_intercept":
        return float((y.total - x.total * sxy / sxx) / len(x.values))
    r2 = sxy**2 / (sxx * syy)
    if name == "regr_r2":
        return float(r2)
    return -square_root(r2) if sxy < 0 else square_root(r2)


def square_root(value: Fraction) -> float:
    # Every tie between two floats is a multiple of the unit, so any number strictly between the
    # same two multiples as the root is rounded as the root is.
    unit = Fraction(1, 2**1075)
    whole = math.isqrt(math.floor(value / unit**2))
    root = whole * unit
    return float(root if root**2 == value else root + unit / 2)


def to_float4(value) -> float:
    if not isinstance(value, Fraction) or value == 0:
        return float(value)

    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    if abs(value) < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** max(exponent - 23, -149)
    result = round(value / unit) * unit
    if abs(result) >= 2**128:
        raise OverflowError("too large for float4")
    return math.copysign(result, value)
