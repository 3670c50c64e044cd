"""Running the pg_fold program, and keeping a copy of a view from what it prints."""

import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from scripts.waiting import wait_until

FOLLOWING = "following changes"


class Program:
    """A run of pg_fold. It prints to a file, or with `piped` to a pipe that only `read` empties."""

    def __init__(self, cluster, dbname, stem, args, *, piped=False, env=None, **popen):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        self._parsed, self._offset = [], 0
        environment = {**cluster.client_environment(dbname), "XDG_STATE_HOME": str(stem.parent)}
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                [cluster.bindir / "pg_fold", *args],
                env={**environment, **(env or {})},
                bufsize=0,
                start_new_session=True,
                **{
                    "stdin": subprocess.DEVNULL,
                    "stdout": subprocess.PIPE if piped else out,
                    "stderr": err,
                    **popen,
                },
            )

    @property
    def output(self):
        return self._out.read_text()

    @property
    def errors(self):
        return self._err.read_text()

    @property
    def messages(self):
        with self._out.open("rb") as out:
            out.seek(self._offset)
            whole_lines = out.read().rpartition(b"\n")[0]
        self._offset += len(whole_lines) + bool(whole_lines)
        self._parsed += map(json.loads, whole_lines.splitlines())
        return self._parsed

    @property
    def ops(self):
        return [message["op"] for message in self.messages]

    def read(self, size=65536):
        """Move what is in the pipe, up to `size` bytes, to where `messages` finds it."""
        data = self.process.stdout.read(size)
        with self._out.open("ab") as out:
            out.write(data)
        return data

    def read_until(self, condition):
        while not condition():
            assert self.read(), self.errors

    def until(self, condition):
        """Wait for something that cannot happen once the program has ended."""

        def happened():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, self.errors
            return result

        return wait_until(happened, timeout=60)

    def following(self, times=1):
        self.until(lambda: self.errors.count(FOLLOWING) >= times)
        return self

    def finish(self, status=0):
        while self.process.stdout and not self.process.stdout.closed and self.read():
            pass
        assert self.process.wait(timeout=60) == status, self.errors
        return self

    def stop(self, number=signal.SIGINT, status=0):
        self.process.send_signal(number)
        return self.finish(status)

    def kill(self):
        """What is still in the pipe is lost, as when its reader dies too."""
        self.process.kill()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()


class Launcher:
    """Starts pg_fold on a database, and kills whatever is left of it at the end."""

    def __init__(self, cluster, dbname, directory):
        self.cluster, self.dbname, self.directory = cluster, dbname, directory
        self.programs = []

    def __call__(self, *args, **options):
        stem = self.directory / f"run_{len(self.programs)}"
        self.programs.append(Program(self.cluster, self.dbname, stem, args, **options))
        return self.programs[-1]

    def stream(self, *args, **options):
        return self("stream", "--verbose", *args, **options)

    def catch_up(self, *args, status=0, **options):
        """Stream what there is, and exit."""
        return self.stream("--duration=0", *args, **options).finish(status)

    def close(self):
        for program in self.programs:
            program.kill()


def frozen(row):
    return tuple(row.items())


class Copy:
    """One relation's rows. It is strict: each change must find the row that it says it changes."""

    def __init__(self, *programs, repeats=False):
        self.rows = Counter()
        self.position = ""
        for program in programs:
            for message in program.messages:
                if message["pos"] > self.position:
                    self._apply(message)
                else:
                    assert repeats, f"{message} comes after {self.position}"

    def _apply(self, message):
        self.position = message["pos"]
        if message["op"] in ("truncate", "drop"):
            self.rows.clear()
        if message.get("old"):
            assert self.rows[frozen(message["old"])] > 0, f"no such row: {message}"
            self.rows[frozen(message["old"])] -= 1
        if message.get("new"):
            self.rows[frozen(message["new"])] += 1

    def equals(self, conn, query):
        """For columns of integers and text, which JSON leaves as they are."""
        cursor = conn.execute(query)
        names = [column.name for column in cursor.description]
        return +self.rows == Counter(tuple(zip(names, row, strict=True)) for row in cursor)


QUERY = "SELECT k, count(*) AS n, sum(x) AS s FROM t GROUP BY k"


def make_view(conn, groups=3, max_lag="10 ms"):
    conn.execute("CREATE TABLE t (k int, x int)")
    touch(conn, groups)
    conn.execute("SELECT fold.create_view('v', %s, max_lag => %s)", [QUERY, max_lag])
    conn.execute("SELECT fold.refresh('v')")


def touch(conn, groups):
    conn.execute("INSERT INTO t SELECT k, k FROM generate_series(1, %s::int) k", [groups])


def fold(conn, groups=1):
    """Change that many groups in one transaction of the stream."""
    touch(conn, groups)
    conn.execute("SELECT fold.refresh('v')")


def slots(conn):
    rows = conn.execute("""
        SELECT slot_name FROM pg_replication_slots
        WHERE database = current_database() OR slot_name LIKE 'pg_fold_history%' ORDER BY 1
    """)
    return [name for (name,) in rows]


def resident_kilobytes(program):
    """The most that the process has ever used."""
    path = f"/proc/{program.process.pid}/status"
    if not os.path.exists(path):
        pytest.skip("needs /proc")
    with open(path) as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
