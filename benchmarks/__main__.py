"""Times SAS programs beside their fastest rewrites, checks the answers, and prints Markdown tables."""

import argparse
import statistics
import subprocess
import sys

from benchmarks import timing
from benchmarks.workload import SUITES, suite

STUDIES = {"cas": [""], "views": ["", "sum"], "files": ["parquet", "spill"], "formats": [""]}
"""Modules with sizes and tables of their own, and the arguments of each run."""
SIZES = [10_000, 2_000_000, 20_000_000]


def report(title, workloads, way, rows, repeats):
    """Gives each workload's ratio, which is 0 for one that failed."""
    print(f"\n{title}, {rows:,} rows, through {way}\n")
    print(
        "| Workload | First, ms | Warm, ms | Peak, MB | Fastest peer, ms | Ratio |\n|---|--:|--:|--:|--:|--:|"
    )
    ratios = []
    for workload in workloads:
        try:
            found = timing.measure(title, workload.name, way, rows, repeats)
        except Exception as error:  # One broken workload must not hide the others' figures.
            print(f"| {workload.name} | FAILED: {error!r:.400} |", flush=True)
            ratios.append(0)
            continue
        ours = f"{found.first * 1e3:.0f} | {found.warm * 1e3:.1f} | {found.peak_bytes / 1e6:.0f}"
        theirs = f"{found.peer} {found.peer_seconds * 1e3:.1f}"
        print(f"| {workload.name} | {ours} | {theirs} | {found.ratio:.2f} |", flush=True)
        ratios.append(found.ratio)
    if all(ratios):
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    return ratios


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"workloads, or any of {', '.join([*SUITES, *STUDIES])} (default: all)"
    )
    parser.add_argument("--rows", type=int, nargs="+", default=SIZES)
    parser.add_argument("--through", nargs="+", choices=timing.WAYS, default=list(timing.WAYS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    wanted, ratios = set(arguments.names or [*SUITES, *STUDIES]), []
    if unknown := wanted - {*SUITES, *STUDIES, *(each.name for title in SUITES for each in suite(title))}:
        parser.error(f"unknown names: {', '.join(sorted(unknown))}")
    with timing.own_cache():
        for title in SUITES:
            workloads = [each for each in suite(title) if {title, each.name} & wanted]
            for way in arguments.through if workloads else ():
                for rows in arguments.rows:
                    ratios += report(title, workloads, way, rows, arguments.repeats)
    for name in (name for name in STUDIES if name in wanted):
        for words in STUDIES[name]:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *words.split()], check=True)
    sys.exit(not all(ratios))


main()
