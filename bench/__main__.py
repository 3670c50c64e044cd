"""Measure what a view costs writers, and how fast it folds and reads, as ratios within one run."""

import argparse
import sys

import psycopg

from bench import decoding, joins, latency, report, rewriting
from bench.groups import NEW_VALUES, Groups
from bench.workload import DEVICES, WIDTHS, Timings, Workload, WrongResult
from scripts.cluster import Cluster, ClusterError, Settings, interrupt_on_termination

# Durable as in production. All data stays in memory, and no housekeeping falls inside a timed step.
SETTINGS: Settings = {
    "autovacuum": "off",
    "checkpoint_timeout": "1h",
    "max_parallel_workers_per_gather": 0,
    "max_wal_size": "8GB",
    "shared_buffers": "1GB",
    "work_mem": "256MB",
}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def run(cluster: Cluster, rows: int, rounds: int) -> None:
    print(report.hardware())
    workload = Workload(cluster, rows)
    print(f"PostgreSQL {workload.conn.info.parameter_status('server_version')}")
    print(", ".join(f"{name} = {value}" for name, value in SETTINGS.items()))
    print(f"{rows:,} rows, {DEVICES:,} devices, {rounds} rounds after one to warm up", flush=True)

    workload.round("hour", bare_first=True)
    results: dict[str, list[Timings]] = {unit: [] for unit in WIDTHS}
    for number in range(rounds):
        for unit in WIDTHS:
            results[unit].append(workload.round(unit, bare_first=number % 2 == 0))
        print(f"round {number + 1} of {rounds} done", file=sys.stderr)

    for unit, timings in results.items():
        print(f"\nBy {unit} and device: {workload.groups(unit):,} groups, verified in every round")
        print(report.table(timings))

    print(f"\nfold.stats of all the values: {workload.stats_bytes} bytes (mark: under 80)")

    small, large = max(rows // 200, 1), max(rows // 2, 1)
    groups = Groups(cluster, small, large)
    timings = [groups.round() for _ in range(5 * rounds)]
    groups.verify()
    print(f"\nDistinct count, median and mode: {NEW_VALUES} values into {large:,} and {small:,}")
    print(report.table(timings))

    rewriting.run(cluster, 5 * rows, rounds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    parser.add_argument("--rows", type=positive, default=2_000_000, help="(%(default)s)")
    parser.add_argument("--rounds", type=positive, default=6, help="(%(default)s)")
    args = parser.parse_args()
    interrupt_on_termination()
    try:
        with Cluster(SETTINGS) as cluster:
            run(cluster, args.rows, args.rounds)
        joins.run(SETTINGS, args.rows, args.rounds)
        decoding.run(SETTINGS, max(args.rows // 20, 1), args.rounds)
        latency.run(SETTINGS, args.rows // 4, args.rounds)
    except (ClusterError, WrongResult, psycopg.Error) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main())
