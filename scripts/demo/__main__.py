"""Stream readings into a throwaway PostgreSQL and watch a continuous view of them."""

import argparse
import sys
from pathlib import Path

import psycopg

from scripts.cluster import Cluster, ClusterError, interrupt_on_termination
from scripts.demo.cells import BadInput
from scripts.demo.csv_file import Options
from scripts.demo.database import Mismatch
from scripts.demo.feed import Feed, from_files, simulated
from scripts.demo.screen import Screen
from scripts.demo.story import Story


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make demo [CSV=csv] ARGS=...", description=__doc__)
    add = parser.add_argument
    add("csv", nargs="?", type=Path, help="a timestamp,value file, or a directory of them")
    add("--time", metavar="COLUMN", help="the name or position of the timestamps' column")
    add("--value", metavar="COLUMN", help="the name or position of the values' column")
    add("--dates", choices=["dmy", "mdy"], help="how to read 01/02/2026")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--days", type=int, default=5, help="days of simulated readings to start with (5)")
    add("--pace", type=float, default=1, help="2 doubles the pauses, and 0 leaves them out (1)")
    return parser.parse_args()


def choose_feed(args: argparse.Namespace) -> Feed:
    if not args.csv:
        return simulated(args.days)
    options = Options(args.time, args.value, args.dates, args.decimal)
    return from_files(args.csv.expanduser(), options)


def main() -> int:
    args = parse_arguments()
    interrupt_on_termination()
    try:
        feed = choose_feed(args)
        settings = {"fsync": "off", "wal_level": "logical"}
        with Cluster(settings) as cluster, cluster.connect() as conn:
            Story(cluster, conn, feed, Screen(args.pace)).play()
    except (BadInput, ClusterError, Mismatch, TimeoutError, psycopg.Error) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped; the server and its files are gone.", file=sys.stderr)
        return 130
    return 0


sys.exit(main())
