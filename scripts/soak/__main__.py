"""Run mixed load, DDL and retirement on a throwaway server, and inflict one fault after another.

It fails on a wrong read, lost history, a deadlock, an error or crash that no fault explains, a
worker that does not come back, or growing memory.
"""

import argparse
import itertools
import logging
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import psycopg

from scripts.cluster import TEST_SETTINGS, Cluster, interrupt_on_termination
from scripts.soak import faults, memory
from scripts.soak.load import Load
from scripts.soak.run import DATABASE, Run, SoakError

SETTINGS = {
    **TEST_SETTINGS,
    "max_worker_processes": faults.WORKER_SLOTS,
    "max_logical_replication_workers": 0,
    "max_parallel_workers": faults.WORKER_SLOTS,
    "min_parallel_table_scan_size": "100GB",
    "min_parallel_index_scan_size": "100GB",
    "autovacuum_naptime": "5s",
    "statement_timeout": "2min",
    "jit": "off",
}

# Memory can only be watched while processes last, so the end of a run has no faults.
CALM_SHARE = 0.4

UNEXPLAINED = re.compile(r".*(?:PANIC: |TRAP: |terminated by signal (?!9:)|WARNING: .*leak).*")
MUST_HAPPEN = [
    "writes",
    "exact reads",
    "exact reads of some groups",
    "DDL commands",
    "rows retired",
]


def soak(run: Run, seconds: float) -> None:
    load = Load(run)
    load.start()
    until = time.monotonic() + seconds * (1 - CALM_SHARE)
    for number, (name, fault) in enumerate(itertools.cycle(faults.FAULTS.items())):
        run.sleep(1.5)
        if number >= len(faults.FAULTS) and time.monotonic() > until:
            break
        fault(run)
        run.count(name)
        load.await_folding()

    sizes = memory.watch(run, seconds * CALM_SHARE)
    run.finish()
    load.check_stores()

    for name, number in sorted(run.tally.items()):
        print(f"{number:9} {name}")
    for name, (before, after) in sizes.items():
        print(f"{after:9} kB in {name} ({after - before:+} kB)")
    memory.check(sizes)
    if missing := [name for name in MUST_HAPPEN if not run.tally[name]]:
        raise SoakError(f"there were no {missing[0]}")
    if lines := UNEXPLAINED.findall(run.cluster.log()):
        raise SoakError(lines[0])


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="about how long (default: 600)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    interrupt_on_termination()
    # It would warn of each rollback that a crash cuts short.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    print(f"Soaking for {options.seconds:g} s with --seed={options.seed}", flush=True)

    with tempfile.TemporaryDirectory(prefix="pg_fold-soak-") as directory:
        Path(directory).chmod(0o755)
        with Cluster(SETTINGS, preload=faults.build_full_disk(Path(directory))) as cluster:
            with cluster.connect() as conn:
                location = cluster.make_directory(faults.TABLESPACE)
                conn.execute(f"CREATE TABLESPACE small LOCATION '{location}'")
                conn.execute(f"CREATE DATABASE {DATABASE} TABLESPACE small")
            run = Run(cluster, options.seed)
            try:
                soak(run, options.seconds)
            except (SoakError, TimeoutError, psycopg.Error) as error:
                # A thread's failure is the likelier cause, if there is one.
                print("\n".join(run.failures) or f"Failed: {error}")
                Path("build/soak.log").write_text(cluster.log())
                print("The server's log is build/soak.log.")
                return 1
            finally:
                run.over.set()
    return 0


if __name__ == "__main__":
    sys.exit(main())
