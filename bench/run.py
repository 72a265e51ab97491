"""Runs benchmarks and prints their results as Markdown. docs/benchmarks.md gives the method.

A suite is a module in suites/ with a dict CASES of name -> function(bench).
"""

import argparse
import contextlib
import fnmatch
import importlib
import pkgutil
import shlex
import sys
from pathlib import Path

import datasets
import suites
from contenders import CONTENDERS
from context import Bench
from support import environment
from support.program import binary


def all_cases():
    cases = {}
    for module in pkgutil.iter_modules(suites.__path__):
        suite = importlib.import_module(f"suites.{module.name}")
        cases |= {f"{module.name}/{name}": case for name, case in suite.CASES.items()}
    return cases


def parse_arguments(cases):
    parser = argparse.ArgumentParser(
        description="Runs Sinter side by side with its peers.",
        epilog="cases:\n  " + "\n  ".join(cases),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("patterns", nargs="*", metavar="CASE", help="a case, a suite or a glob (default: all)")
    add("--only", metavar="A,B", default=",".join(CONTENDERS), help="default: %(default)s")
    add("--repeats", type=int, default=3, help="runs of each; the median counts (default: 3)")
    add("--no-scans", action="store_true", help="do not time scans of the outputs")
    add("--sinter-flags", default="", metavar="FLAGS", help="as in --sinter-flags='--threads 1'")
    add("--checkout", nargs=2, metavar=("DATASET", "DIR"), help="only set a table up in a new DIR")
    options = parser.parse_args()

    options.only = options.only.split(",")
    options.sinter_flags = shlex.split(options.sinter_flags)
    for name in set(options.only) - set(CONTENDERS):
        parser.error(f"unknown contender {name}: choose from {', '.join(CONTENDERS)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if options.checkout and options.checkout[0] not in datasets.DATASETS:
        parser.error(f"unknown dataset: choose from {', '.join(datasets.DATASETS)}")
    options.cases = []
    for pattern in options.patterns or ["*"]:
        names = fnmatch.filter(cases, pattern) or fnmatch.filter(cases, f"{pattern}/*")
        if not names:
            parser.error(f"no case matches {pattern}: --help lists them")
        options.cases += names
    return options


def main():
    environment.isolate()
    sys.stdout.reconfigure(line_buffering=True)
    cases = all_cases()
    options = parse_arguments(cases)
    with contextlib.ExitStack() as resources:
        bench = Bench(options, resources)
        if options.checkout:
            name, directory = options.checkout
            lake = datasets.DATASETS[name].open(bench).checkout(Path(directory).resolve())
            print(shlex.join([str(binary("sinter")), "compact", datasets.TABLE, *lake.flags]))
            return
        bench.report.machine()
        for name in options.cases:
            bench.report.begin(name)
            cases[name](bench)
        bench.report.summary()


if __name__ == "__main__":
    main()
