"""Measure pg_fold, and any peers that are installed, as ratios within one run."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from bench import chart, report
from bench.measures import Results
from bench.parts import PARTS
from bench.run import FULL_ROWS, Run
from scripts.cluster import interrupt_on_termination

LEAST_ROWS = 10_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (all)")
    add("--rows", type=int, default=FULL_ROWS, help="which all sizes follow (%(default)s)")
    add("--rounds", type=int, help="(as many as each part can afford)")
    add("--no-peers", action="store_true", help="leave out TimescaleDB and pg_ivm")
    add("--results", type=Path, default=Path("build/bench"), metavar="DIR", help="(%(default)s)")
    add("--report", action="store_true", help="run nothing, and report the saved results")
    add("--chart", type=Path, metavar="FILE", help="(chart.svg, beside the results)")
    add("--details", action="store_true", help="also print the figures behind the ratios")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if args.rows < LEAST_ROWS:
        parser.error(f"--rows must be at least {LEAST_ROWS}")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def run_parts(paths: dict[str, Path], args: argparse.Namespace) -> None:
    args.results.mkdir(parents=True, exist_ok=True)
    # The servers may run as another user, for whom TMPDIR could be closed.
    with tempfile.TemporaryDirectory(prefix="pg_fold-bench-", dir="/tmp") as scratch:
        Path(scratch).chmod(0o755)
        for name, path in paths.items():
            results = Results(args.rows, report.machine())
            run = Run(results, Path(scratch), args.rounds, not args.no_peers)
            start = time.monotonic()
            with run.attempt(name):
                PARTS[name].run(run)
            results.seconds = time.monotonic() - start
            results.save(path)
            outcome = "FAILED" if results.failures else f"{results.checks} checks passed"
            print(f"{name}: {results.seconds:.0f} s, {outcome}", file=sys.stderr)


def main() -> int:
    args = parse_arguments()
    paths = {name: args.results / f"{name}.json" for name in args.parts or PARTS}
    interrupt_on_termination()
    try:
        if not args.report:
            run_parts(paths, args)
    except KeyboardInterrupt:
        return 130

    saved = [(PARTS[name], Results.load(path)) for name, path in paths.items() if path.exists()]
    if not saved:
        print(f"bench: there are no results in {args.results}", file=sys.stderr)
        return 1
    print(report.markdown(saved, args.details))
    if headlines := report.headlines(saved):
        (args.chart or args.results / "chart.svg").write_text(chart.svg(headlines))
    return int(any(results.failures for _, results in saved))


sys.exit(main())
