"""Watching the server's processes for leaks."""

import re
import time
from collections import defaultdict
from pathlib import Path

from scripts.soak.run import Run, SoakError

# It does not grow with the run's length, so a longer run finds a slower leak.
ALLOWED_GROWTH_KB = 4096

WORKER = "pg_fold worker"
PROCESSES = f"""
    SELECT pid, CASE backend_type WHEN 'client backend' THEN application_name ELSE backend_type END
    FROM pg_stat_activity
    WHERE backend_type = '{WORKER}' OR backend_type = 'client backend' AND application_name <> ''
"""


def private_kilobytes(pid: int) -> int | None:
    try:
        found = re.search(r"^RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    except OSError:
        return None
    return int(found[1]) if found else None


def watch(run: Run, seconds: float) -> dict[str, tuple[int, int]]:
    """Each kind of process's least use in the middle third of the time, and in the last."""
    samples: dict[str, list[int]] = defaultdict(list)
    until = time.monotonic() + seconds
    with run.connect() as conn:
        while time.monotonic() < until:
            largest: dict[str, int] = defaultdict(int)
            for pid, name in conn.execute(PROCESSES):
                largest[name] = max(largest[name], private_kilobytes(pid) or 0)
            for name, size in largest.items():
                samples[name] += [size] if size else []
            run.sleep(0.1)

    if len(samples[WORKER]) < 3:
        raise SoakError("no worker ran while memory was watched")
    thirds = {name: len(sizes) // 3 for name, sizes in samples.items() if len(sizes) >= 3}
    return {
        name: (min(samples[name][third:-third]), min(samples[name][-third:]))
        for name, third in sorted(thirds.items())
    }


def check(sizes: dict[str, tuple[int, int]]) -> None:
    for name, (before, after) in sizes.items():
        if after - before > ALLOWED_GROWTH_KB:
            raise SoakError(f"{name} grew from {before} kB to {after} kB")
