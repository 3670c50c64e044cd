"""The worked examples, run as a user would, with pandas as the judge of what they print."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(cluster, db, dbname):
    def run(name):
        result = cluster.run("psql", "--csv", "-f", EXAMPLES / f"{name}.sql", dbname=dbname)
        assert not re.search("ERROR|WARNING|pg_fold: ", result.stderr)
        wrong = db.execute("SELECT view_name FROM fold.views WHERE fold.verify(view_name) > 0")
        assert wrong.fetchall() == []
        return result.stdout

    return run


def frame(conn, query):
    cursor = conn.execute(query)
    return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])


def printed(output, heading):
    """The rows of the table under a heading, as strings."""
    header, *lines = output.partition(heading)[2].splitlines()[1:]
    rows = []
    for line in lines:
        if not re.fullmatch(r"[-+:.\w]*( [-+:\d]+)?(,[-+:.\w ]*)+", line):
            break
        rows.append(dict(zip(header.split(","), line.split(","), strict=True)))
    return pd.DataFrame(rows)


def streamed(output):
    return [json.loads(row) for row in re.findall(r'^"new":(.*)$', output, re.MULTILINE)]


def assert_report(report, measurements):
    groups = measurements.groupby(["tool", "shift"]).microns
    expected = groups.agg(
        parts="count",
        mean="mean",
        deviation="std",
        median="median",
        mean_abs_dev=lambda x: (x - x.mean()).abs().mean(),
    )
    actual = report.set_index(["tool", "shift"])[expected.columns].astype(float).sort_index()
    pd.testing.assert_frame_equal(actual, expected.astype(float), rtol=0, atol=0.00501)


def test_factory(db, run):
    output = run("factory")
    finished = datetime.now(UTC)
    typed = frame(db, "SELECT part, tool, shift, microns::float8 FROM factory.day")
    assert typed.microns.max() == 950
    corrected = typed.replace({"microns": {950: 0.95}})

    assert_report(printed(output, "At noon"), typed[typed.part < 3 * 720])
    by_evening = corrected[(corrected.part < 3 * 1080) & (corrected.tool == "mill")]
    assert_report(printed(output, "At six"), by_evening)
    final = pd.DataFrame(streamed(output))
    assert_report(final, corrected)
    (day,) = set(final.day)
    assert finished >= datetime.fromisoformat(day) + timedelta(days=1)


def test_fuel(db, run):
    output = run("fuel")
    hours = printed(output, "After two days")
    assert [hour[11:13] for hour in hours.hour[hours.lost == ""]] == [
        f"{hour:02}" for hour in range(9, 16)
    ]
    assert hours.lost[hours.lost != ""].astype(float).abs().max() <= 4
    assert "Messages that the subscriber has received:\n0\n" in output

    alarms = streamed(output)
    assert {alarm["tank"] for alarm in alarms} == {"diesel"}
    raised = datetime.fromisoformat(min(alarm["hour"] for alarm in alarms))
    assert timedelta(0) < raised - datetime(2026, 3, 4, tzinfo=UTC) < timedelta(hours=15)
    assert len(alarms) == len(frame(db, "TABLE fuel.alarms"))
    assert frame(db, "SELECT slot_name FROM pg_replication_slots WHERE slot_name ~ 'fuel'").empty


def test_market(db, run):
    output = run("market")
    feed = frame(db, "SELECT ts, product, price::float8, size FROM market.feed ORDER BY ts")
    prices = feed.pivot(index="ts", columns="product", values="price")
    volumes = feed.pivot(index="ts", columns="product", values="size").resample("1D").sum()
    candles = prices.brent.resample("1D").ohlc().assign(volume=volumes.brent)
    days = printed(output, "Daily candles")[candles.columns].astype(float)
    assert days.values.tolist() == candles.values.tolist()

    closes = prices.resample("1h").last()
    averages = printed(output, "Moving averages")[::-1]
    sma = closes.brent.rolling(24).mean()
    ema = closes.brent.ewm(halflife="6h", times=closes.index).mean()
    assert list(averages.sma_24.astype(float)) == pytest.approx(list(sma[-3:]), abs=0.00501)
    assert list(averages.ema_6h.astype(float)) == pytest.approx(list(ema[-3:]), abs=0.00501)

    returns = np.log(closes).diff()
    risk = 100 * (1 - np.exp(returns.quantile(0.05)))
    percents = printed(output, "Value at risk").percent.astype(float)
    assert list(percents) == pytest.approx(list(risk), abs=0.000501)

    correlates = printed(output, "The two products")
    for product, corr in returns.corr().items():
        best = corr.drop(product).nlargest(2)
        found = correlates[correlates["product"] == product]
        assert list(found.correlate) == list(best.index)
        assert list(found["corr"].astype(float)) == pytest.approx(list(best), abs=0.000501)

    assert f"retired\n{len(feed) * 4 // 5}\nticks_left\n{len(feed) // 5}\n" in output
    (change,) = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    first = candles.iloc[0].to_dict()
    assert change["old"] == change["key"] | first
    assert change["new"] == change["old"] | {"high": 150, "volume": first["volume"] + 1000}
