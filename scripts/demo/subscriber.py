"""The pg_fold program, streaming the demo's view into a copy of it."""

import json
import threading
from datetime import datetime
from typing import Any

from scripts.cluster import Cluster
from scripts.demo.database import Group, Mismatch
from scripts.waiting import wait_until

COMMAND = ("pg_fold", "stream", "--view", "summary")


class Subscriber:
    def __init__(self, cluster: Cluster) -> None:
        self.changes = 0
        self.last_line = ""
        self._groups: dict[tuple[datetime, str], Group] = {}
        self._lock = threading.Lock()
        self._program = cluster.spawn(*COMMAND)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._program:
            self._program.kill()
            self._reader.join()

    def await_copy_of(self, view: list[Group]) -> None:
        def is_equal() -> bool:
            if self._program.poll() is not None:
                assert self._program.stderr
                raise Mismatch(f"the subscriber has stopped: {self._program.stderr.read()}")
            with self._lock:
                return set(self._groups.values()) == set(view)

        wait_until(is_equal, what="the subscriber's copy to equal the view")

    def _read(self) -> None:
        assert self._program.stdout
        for line in self._program.stdout:
            if line.endswith("\n") and "key" in (message := json.loads(line)):
                with self._lock:
                    self._apply(message["old"], message["new"])
                    self.changes += 1
                    self.last_line = line.rstrip()

    def _apply(self, old: dict[str, Any] | None, new: dict[str, Any] | None) -> None:
        if old:
            del self._groups[_group(old)[:2]]
        if new:
            self._groups[_group(new)[:2]] = _group(new)


def _group(row: dict[str, Any]) -> Group:
    """Numbers that JSON lacks, such as NaN, come as strings."""
    numbers = (float(row[name]) for name in ("mean", "low", "peak"))
    return Group(datetime.fromisoformat(row["bucket"]), row["sensor"], row["n"], *numbers)
