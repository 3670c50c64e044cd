"""pg_fold watch, on a terminal and off one."""

import os
import re
import signal

import pytest
from hourly import FEBRUARY, JANUARY, TABLES, create_paused, insert, value
from subscriber import QUERY, make_view, touch
from terminal import Terminal

CHANGED = "\x1b[1;33m"


@pytest.fixture
def watch(pg_fold):
    terminals = []

    def watch(*args):
        terminals.append(Terminal(pg_fold, *args))
        return terminals[-1]

    yield watch
    for terminal in terminals:
        os.close(terminal.master)
        os.close(terminal.slave)


def test_it_shows_exact_rows_newest_first_and_marks_changes(db, watch):
    db.execute(TABLES)
    insert(db, 1, ts=JANUARY, k="日本")
    insert(db, 2, ts=FEBRUARY, k="\x1b[2J\n")
    create_paused(db)
    terminal = watch("v")
    title, *lines = terminal.shows("(2 rows)")
    assert title.startswith("public.v at ") and CHANGED not in terminal.text
    assert lines == [
        " b                      | k     | n | s | peak",
        "------------------------+-------+---+---+-----",
        " 2025-02-10 10:00:00+00 |  [2J  | 1 | 2 |    2",
        " 2025-01-10 10:00:00+00 | 日本  | 1 | 1 |    1",
        "(2 rows)  q quits",
    ]

    insert(db, 0, ts=JANUARY, k="日本")
    terminal.shows("| 2 | 1 |")
    assert re.findall(re.escape(CHANGED) + r"(.*?)\x1b", terminal.text) == ["2"]
    terminal.type("q")
    terminal.ends()


def test_it_scrolls_and_fits_the_window(db, watch):
    db.execute("CREATE TABLE t (k int, x int)")
    touch(db, 20)
    terminal = watch("--query", "SELECT k, repeat('x', 99) AS wide, avg(x) FROM t GROUP BY k")
    lines = terminal.shows("(rows 1 to 6, and more)")
    assert len(lines) == 10 and max(map(len, lines)) == 60 and "x~ | 1.00~" in lines[3]
    for keys, shown in [("\x1b[B", "2 to 7"), (" ", "8 to 13"), ("k", "7 to 12"), ("g", "1 to 6")]:
        terminal.type(keys)
        terminal.shows(f"(rows {shown}, and more)")
    terminal.resize(30, 200)
    assert "~" not in "".join(terminal.shows("(20 rows)"))

    terminal.type("\x03")
    terminal.ends()
    assert value(db, "SELECT count(*) FROM fold.views") == 0


def test_it_reconnects_and_ends_with_its_view(db, watch):
    make_view(db)
    terminal = watch("v")
    terminal.shows("(3 rows)")
    db.execute("""
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = 'pg_fold' AND datname = current_database()
    """)
    terminal.program.until(lambda: "reconnected" in terminal.program.errors)
    touch(db, 4)
    terminal.shows("(4 rows)")
    db.execute("DROP VIEW v")
    terminal.program.until(lambda: "does not exist" in terminal.program.errors)
    terminal.ends(1)


def test_off_a_terminal_it_prints_each_change_and_needs_only_select(db, pg_fold):
    make_view(db)
    db.execute("CREATE ROLE reader LOGIN; GRANT SELECT ON v TO reader")
    program = pg_fold("watch", "v", "-U", "reader", "--filter=k > 2", "--columns=s", "--interval=0")
    program.until(lambda: "(1 row)" in program.output)
    touch(db, 4)
    program.until(lambda: "(2 rows)" in program.output)
    tables = [table.splitlines()[1:] for table in program.stop(signal.SIGTERM).output.split("\n\n")]
    assert tables == [[" s", "--", " 3", "(1 row)"], [" s", "--", " 6", " 4", "(2 rows)"], []]


@pytest.mark.parametrize(
    "query", ["SELECT count(*) FROM t", "SELECT count(*) AS v FROM t GROUP BY k", QUERY]
)
def test_views_with_and_without_keys(db, pg_fold, query):
    make_view(db)
    rows = len(db.execute(query).fetchall())
    assert f"({rows} row" in pg_fold("watch", "--query", query, "--duration=0").finish().output
