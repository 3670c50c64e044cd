"""The demo's scenes, in order."""

import math
import re
import textwrap
import time
from collections import Counter
from datetime import timedelta

from psycopg import sql

from scripts.cluster import Cluster, Connection
from scripts.demo.database import Database, Group
from scripts.demo.feed import WIDTHS, Feed, Reading
from scripts.demo.screen import BOLD, DIM, GREEN, PLAIN, YELLOW, Line, Screen
from scripts.demo.subscriber import COMMAND, Subscriber

FRAMES = 60
FRAME_SECONDS = 0.1
READING_SECONDS = 2
STREAM_ROWS = 9
CHANGE_ROWS = 3


class Story:
    def __init__(self, cluster: Cluster, conn: Connection, feed: Feed, screen: Screen) -> None:
        self.cluster = cluster
        self.db = Database(conn, feed.width)
        self.feed = feed
        self.screen = screen
        self.rows = 0

    def play(self) -> None:
        stream, garbled, late = _hold_back(self.feed)
        self._create_view()
        with Subscriber(self.cluster) as subscriber:
            self._subscribe(subscriber)
            self._stream(stream, subscriber)
            self._correct(garbled)
            # The last change is then one that the subscriber gets by itself.
            self.db.wait_for_worker()
            heading = "A reading arrives late, for an earlier bucket."
            self._change(heading, _insert(late), late.sensor)
            self._compare_copy(subscriber)
        self._compare_times()

    def _create_view(self) -> None:
        self.screen.say(f"pg_fold on {self.feed.description}", BOLD)
        for note in self.feed.notes:
            self.screen.say(note, DIM)
        if self.feed.history:
            self.screen.say("Filling an ordinary table with their earlier readings...")
            self.rows = self.db.conn.execute(f"INSERT INTO readings {self.feed.history}").rowcount
            self.db.conn.execute("ANALYZE readings")

        self._heading("One call makes a continuous view of the table.")
        query = textwrap.indent(self.db.query, "    ")
        self._execute(f"SELECT fold.create_view('summary', $$\n{query}\n$$);")
        self.db.wait_for_worker()
        self.screen.pause(READING_SECONDS)

    def _subscribe(self, subscriber: Subscriber) -> None:
        self._heading("A subscriber asks once, and gets the view's rows and then each change.")
        self.screen.code(f"$ {' '.join(COMMAND)}")
        subscriber.await_copy_of(self.db.groups())
        self.screen.pause(READING_SECONDS)

    def _stream(self, readings: list[Reading], subscriber: Subscriber) -> None:
        self._heading("Readings stream in, and the view moves with every commit.")
        frames = min(FRAMES, len(readings))
        shown: list[Group] = []
        for frame in range(1, frames + 1):
            start = time.monotonic()
            batch = readings[
                (frame - 1) * len(readings) // frames : frame * len(readings) // frames
            ]
            self.db.append(batch)
            self.rows += len(batch)
            before, shown = shown, self.db.latest(STREAM_ROWS)
            if self.screen.live or frame in (frames // 2, frames):
                pending = self.db.value("SELECT pending_rows FROM fold.views")
                status = f"{self.rows:,} rows, {pending:,} not yet folded; equal to the query"
                heard = f"{subscriber.changes:,} rows and changes have reached the subscriber"
                footer = [Line(f"  {status}", GREEN), Line(f"  {heard}", DIM)]
                self.screen.panel([*self._table(shown, before), *footer])
            self.screen.pause(FRAME_SECONDS - (time.monotonic() - start))
        self.db.conn.execute("ANALYZE readings")

    def _correct(self, right: Reading) -> None:
        largest = max(abs(r.value) for r in self.feed.readings if r.sensor == right.sensor)
        wrong = right._replace(value=10.0 ** math.ceil(math.log10(largest + 1) + 1) - 1)
        self._change("A reading is garbled on its way.", _insert(wrong), wrong.sensor)
        update = sql.SQL("UPDATE readings SET value = {}\nWHERE ts = {} AND value = {};")
        self._change(
            "It is corrected, and the view forgets it, even as a maximum.",
            update.format(right.value, _timestamp(wrong), wrong.value).as_string(),
            wrong.sensor,
        )

    def _change(self, heading: str, statement: str, sensor: str) -> None:
        self._heading(heading)
        before = self.db.latest(CHANGE_ROWS, sensor)
        self._execute(statement)
        self.screen.panel(self._table(self.db.latest(CHANGE_ROWS, sensor), before))
        status = f"Right at once, with no refresh: all {self.db.check():,} groups equal the query's"
        self.screen.say(f"  {status}", GREEN)
        self.screen.pause(READING_SECONDS)

    def _compare_copy(self, subscriber: Subscriber) -> None:
        self.db.wait_for_worker()
        subscriber.await_copy_of(groups := self.db.groups())
        self._heading("The subscriber has heard of that too:")
        self.screen.code(re.sub(r',(?="(key|old|new|mean|pos)":)', ",\n ", subscriber.last_line))
        status = f"Its copy, made of {subscriber.changes:,} such lines, equals the view"
        self.screen.say(f"  {status} in all {len(groups):,} groups", GREEN)
        self.screen.pause(2 * READING_SECONDS)

    def _compare_times(self) -> None:
        self.db.wait_for_worker()
        self.db.verify()
        rows = self.db.value("SELECT count(*) FROM readings")
        raw = self.db.seconds_for(self.db.query)
        view = self.db.seconds_for("SELECT * FROM summary")
        ratio = f"{raw / view:,.1f} times as fast" if view < raw else "no faster on so few rows"
        self._heading(f"The same question, asked of {rows:,} rows (median of 5):")
        self.screen.say(f"  the raw table {raw * 1000:9.1f} ms")
        self.screen.say(f"  the view      {view * 1000:9.1f} ms, {ratio}", GREEN)

    def _heading(self, text: str) -> None:
        self.screen.say()
        self.screen.say(text, BOLD)

    def _execute(self, statement: str) -> None:
        self.screen.code(statement)
        self.db.conn.execute(statement)

    def _table(self, groups: list[Group], before: list[Group]) -> list[Line]:
        """A star, and colour, mark the groups that are not as they were `before`."""
        seconds = WIDTHS[self.feed.width]
        clock = " %H:%M:%S" if seconds < 60 else " %H:%M" if seconds < 86400 else ""
        buckets = [group.bucket.strftime(f"%Y-%m-%d{clock}") for group in groups]
        longest = max((len(group.sensor) for group in groups), default=0)
        stamp = max(map(len, buckets), default=0)
        name = max(min(longest, self.screen.columns - stamp - 43), len("sensor"))

        def line(mark: str, bucket: str, sensor: str, n: str, *numbers: str) -> str:
            if len(sensor) > name:
                sensor = f"{sensor[: name // 2 - 1]}~{sensor[name // 2 - name :]}"
            figures = "".join(f" {number:>10}" for number in numbers)
            return f"{mark} {bucket:{stamp}} {sensor:{name}} {n:>6}{figures}"

        lines = [Line(""), Line(line(" ", *Group._fields), DIM)]
        for bucket, group in zip(buckets, groups, strict=True):
            mark, style = (" ", PLAIN) if group in before else ("*", YELLOW)
            numbers = map(_number, (group.mean, group.low, group.peak))
            lines.append(Line(line(mark, bucket, group.sensor, str(group.n), *numbers), style))
        return lines


def _hold_back(feed: Feed) -> tuple[list[Reading], Reading, Reading]:
    """Take out a reading to garble and one to delay, so that the table ends as the feed is."""
    readings = feed.readings
    [(sensor, _)] = Counter(reading.sensor for reading in readings).most_common(1)
    *earlier, last = [i for i, reading in enumerate(readings) if reading.sensor == sensor]
    width = timedelta(seconds=WIDTHS[feed.width])
    late = max(
        (i for i in earlier if readings[last].ts - readings[i].ts >= width), default=earlier[0]
    )
    stream = [reading for i, reading in enumerate(readings) if i not in (last, late)]
    return stream, readings[last], readings[late]


def _insert(reading: Reading) -> str:
    insert = sql.SQL("INSERT INTO readings\nVALUES ({}, {}, {});")
    return insert.format(_timestamp(reading), reading.sensor, reading.value).as_string()


def _timestamp(reading: Reading) -> str:
    return reading.ts.replace(tzinfo=None).isoformat(" ")


def _number(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:.3e}"
