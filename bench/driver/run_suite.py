"""Runs the benchmarks, prints their tables, and writes results.json and overhead.svg."""

import argparse
import dataclasses
import json
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import chart
import micro
import programs
from figures import markdown
from setups import PLAIN, BrokenRun, Job, Runner
from suite import Suite

PARTS = {part.__name__.replace("_", "-"): part for part in (
    micro.pairs, micro.scaling, micro.threads, micro.heaps, micro.bitsets, micro.walker,
    micro.collector, micro.footprint, programs.programs, programs.every_block,
    programs.subshells, programs.lock, micro.pair_instructions, micro.sample_instructions,
    programs.program_instructions, programs.python_instructions)}
CHARTED = "pairs", "program-instructions"
# These take too long for a smoke test, even at their smallest.
SLOW = "heaps", "every-block", "program-instructions", "python-instructions"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)} (default: all)")
    parser.add_argument("--build", type=Path, default=Path("build"), help="what make has built")
    parser.add_argument("--smoke", action="store_true",
                        help="check only that the benchmarks run, sample and lose nothing")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from: {' '.join(PARTS)}")
    return arguments


def results_as_json(suite: Suite, load: float) -> str:
    return json.dumps({
        "version": 1,
        "machine": {"platform": platform.platform(), "cores": os.cpu_count(), "load_before": load},
        "tables": [dataclasses.asdict(table) for table in suite.tables],
        "targets": [dataclasses.asdict(target) | {"met": target.met} for target in suite.targets],
    }, indent=1) + "\n"


def check_that_an_empty_run_is_refused(suite: Suite) -> None:
    try:
        suite.runner.run(PLAIN.tracked(interval="1T"), Job(["true"]))
    except BrokenRun as error:
        if "nothing was sampled" in str(error):
            return
    sys.exit("bench: a run that took no samples was not refused as such")


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that collectors are stopped too
    suite = Suite(Runner(arguments.build.resolve()), arguments.smoke)
    load, charted = os.getloadavg()[0], []
    for name in arguments.parts or [name for name in PARTS if not (suite.smoke and name in SLOW)]:
        start, first_table = time.monotonic(), len(suite.tables)
        try:
            PARTS[name](suite)
        except (BrokenRun, subprocess.CalledProcessError) as error:
            sys.exit(f"bench: {name}: {error}")
        except FileNotFoundError as error:
            sys.exit(f"bench: {name}: {error}\n       Run: tools/setup install bench")
        print(f"bench: {name} ran in {time.monotonic() - start:.1f} s", file=sys.stderr)
        if not suite.smoke:
            print("\n\n".join(map(str, suite.tables[first_table:])), end="\n\n", flush=True)
        if name in CHARTED:
            charted.append(suite.tables[first_table])
    if suite.smoke:
        check_that_an_empty_run_is_refused(suite)
        return
    if suite.targets:
        print(markdown([["Target", "Measured", "Limit", ""], *(t.cells for t in suite.targets)]))
    folder = arguments.build / "bench"
    (folder / "results.json").write_text(results_as_json(suite, load))
    (folder / "overhead.svg").write_text(chart.svg(charted))
    print(f"\nbench: wrote results.json and overhead.svg in {folder}", file=sys.stderr)


if __name__ == "__main__":
    main()
