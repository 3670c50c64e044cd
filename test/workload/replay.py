"""Run a workload's log again: python test/workload/replay.py DSN FILE

The database must be empty but for the extension. In a log, a line "-- @name" comes before each
statement and names its connection. The last statements are those whose results differed.
"""

import re
import sys
from pathlib import Path

import psycopg


def send(conn, statement):
    """The statement's rows, if it has any. A COPY has its data after it, as for psql."""
    cursor = conn.cursor()
    if statement.startswith("COPY"):
        command, _, data = statement.partition("\n")
        with cursor.copy(command) as copy:
            copy.write(data.removesuffix("\\."))
        return []
    cursor.execute(statement)
    return cursor.fetchall() if cursor.description else []


def entry(session, statement):
    return f"-- @{session}\n{statement}{'' if statement.startswith('COPY') else ';'}\n"


def replay(connect, log):
    """Yields each statement with its connection's name, and its rows or its error."""
    connections = {}
    parts = re.split(r"^-- @(\w+)\n", log, flags=re.MULTILINE)[1:]
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        if name not in connections:
            connections[name] = connect()
        try:
            yield name, text, send(connections[name], text.rstrip("\n"))
        except psycopg.Error as error:
            yield name, text, error


def main(dsn, path):
    def connect():
        return psycopg.connect(dsn, autocommit=True, prepare_threshold=None)

    for name, statement, result in replay(connect, Path(path).read_text()):
        print(f"{name}: {statement.splitlines()[0][:200]}")
        for line in result if isinstance(result, list) else [f"ERROR: {result}"]:
            print(f"    {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
