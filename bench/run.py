#!/usr/bin/env python3
"""Runs Baton's benchmarks beside other frameworks and the kernel's ceilings, interleaved, and checks the targets."""

import argparse
import json
import signal
import sys
import tempfile
from pathlib import Path

from driver import report
from driver.launch import ROOT, Context, MeasurementError
from driver.model import Results, Workload
from driver.sweep import SWEEP
from driver.workloads import STANDARD as CORE
from shuffle.workloads import SHUFFLE

STANDARD = CORE + SHUFFLE


def setting(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {workload.name:<12} {workload.title}" for workload in STANDARD)
    listing += "\n\nworkloads of the sweep:\n" + "\n".join(f"  {each.name:<12} {each.title}" for each in SWEEP)
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"workloads:\n{listing}\n\nexample:\n  ./dev bench w1 w2 --only 'baton, tcp|grpc' --rounds 1")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all but the sweep")
    parser.add_argument("--sweep", action="store_true", help="run the wide sweep of sizes and conditions instead")
    parser.add_argument("--only", default="", metavar="TEXT|TEXT", help="run the rows whose names hold one of these")
    parser.add_argument("--seconds", type=float, default=0.6, help="measured time per row and round (%(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many (%(default)s)")
    parser.add_argument("--set", type=setting, action="append", default=[], metavar="NAME=VALUE",
                        help="override a setting of every row, such as size=4096 or callers=16")
    parser.add_argument("--build", type=Path, default=ROOT / "build/bench", help="the build directory")
    parser.add_argument("--json", type=Path, help="where the figures go (results.json in the build directory)")
    parser.add_argument("--publish", action="store_true", help="rewrite the tables and the chart in docs/")
    parser.add_argument("--verbose", action="store_true", help="show each command")
    arguments = parser.parse_args()
    unknown = set(arguments.workloads) - {workload.name for workload in STANDARD + SWEEP}
    if unknown:
        parser.error(f"no workload is named {', '.join(sorted(unknown))}; --help lists them")
    if arguments.rounds < 1 or not arguments.seconds > 0:
        parser.error("--rounds and --seconds must be above zero")
    if arguments.publish and (arguments.workloads or arguments.only or arguments.set):
        parser.error("--publish takes a whole run, with or without --sweep")
    return arguments


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\033[K{text}", end="\r", file=sys.stderr, flush=True)


def measure(workloads: list[Workload], only: str, rounds: int, context: Context) -> Results:
    """Rounds go through all the rows in turn, so that a machine whose speed drifts treats all alike."""
    schedule = [(workload.name, row, run) for done in range(rounds) for workload in workloads
                for row, run in workload.rows.items()
                if (done == rounds // 2 or workload.repeats(row))
                and any(text in row.lower() for text in only.lower().split("|"))]
    results = Results()
    for index, (name, row, run) in enumerate(schedule):
        show_progress(f"{index + 1} of {len(schedule)}: {name}: {row}")
        try:
            results.add(name, row, run(context))
        except MeasurementError as error:
            results.failures.append(f"{name}: {row}: {error}")
        except KeyboardInterrupt:
            results.failures.append(f"{name}: {row}: interrupted")
            break
    show_progress("")
    return results


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workloads = [each for each in STANDARD + SWEEP if each.name in arguments.workloads]
    workloads = workloads or (SWEEP if arguments.sweep else STANDARD)
    if not (arguments.build / "bench").is_dir():
        sys.exit(f"{arguments.build} holds no benchmarks; ./dev bench builds them")
    # In the build directory, because the system's temporary one may be in memory.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=arguments.build) as scratch:
        context = Context(arguments.build.resolve(), Path(scratch).resolve(), arguments.seconds, dict(arguments.set),
                          arguments.verbose)
        results = measure(workloads, arguments.only, arguments.rounds, context)
    if not results.rounds and not results.failures:
        sys.exit(f"no row matches --only {arguments.only}")
    print(report.tables(workloads, results))
    report.write_json(arguments.json or arguments.build / "results.json", results)
    for failure in results.failures:
        print(f"FAILED {failure}", file=sys.stderr)
    if results.failures:
        return 1
    if arguments.publish:
        report.publish(workloads, results, arguments.sweep,
                       f"--rounds {arguments.rounds} --seconds {arguments.seconds:g}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
