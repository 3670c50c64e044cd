"""Watching the server from outside while it works. Memory and CPU come from Linux's /proc."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from scripts.cluster import Cluster

HAS_PROC = Path("/proc/self/schedstat").exists()
NO_PROC = "Not measured, because this system has no /proc like Linux's."


class Sample(NamedTuple):
    time: float
    value: float


@contextmanager
def sampling(read: Callable[[], float], interval: float) -> Iterator[list[Sample]]:
    """The first sample is from before the block, and the last from after it."""
    samples: list[Sample] = []
    done = threading.Event()

    def take() -> None:
        found = read()
        samples.append(Sample(time.time(), found))

    def keep_taking() -> None:
        while not done.wait(interval):
            take()

    take()
    with ThreadPoolExecutor(1) as pool:
        sampler = pool.submit(keep_taking)
        try:
            yield samples
        finally:
            done.set()
        sampler.result()
    take()


def private_megabytes(pid: int) -> float:
    """Resident memory, without shared buffers and mapped files."""
    [kilobytes] = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def process_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def _stat(pid: int) -> list[str]:
    """The fields that follow the program's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


class ServerCpu:
    """CPU seconds of a server's processes, including those that have come and gone."""

    def __init__(self, cluster: Cluster) -> None:
        self.postmaster = int((cluster.datadir / "postmaster.pid").read_text().split()[0])
        self._parents: dict[int, str] = {}

    def of_ended(self) -> float:
        fields = _stat(self.postmaster)
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def of_all(self) -> float:
        while True:
            # A process that ends meanwhile would be counted twice, or not at all.
            with suppress(FileNotFoundError, ProcessLookupError):
                ended = self.of_ended()
                living = sum(map(process_seconds, self._children()))
                if self.of_ended() == ended:
                    return ended + living

    def titles(self) -> dict[int, str]:
        """Not every process is in pg_stat_activity."""
        titles = dict.fromkeys(self._children(), "")
        for pid in titles:
            with suppress(FileNotFoundError, ProcessLookupError):
                titles[pid] = Path(f"/proc/{pid}/cmdline").read_text()
        return titles

    def _children(self) -> set[int]:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        known, self._parents = self._parents, {}
        for pid in pids:
            with suppress(FileNotFoundError, ProcessLookupError):
                self._parents[pid] = known.get(pid) or _stat(pid)[1]
        return {pid for pid, parent in self._parents.items() if int(parent) == self.postmaster}
