"""A scan of many tables, against a PyIceberg script. SINTER_BENCH_TABLES sets how many."""

import json
import os
import sys
from pathlib import Path

from many_tables import CATALOG, many_tables
from measure import measure_command, median_run
from report import mebibytes, progress, seconds
from support.program import binary

TABLE_COUNT = int(os.environ.get("SINTER_BENCH_TABLES", "2000"))
_PASSES = {"Sinter, first scan": [], "Sinter, unchanged": [], "Sinter, `--stored`": ["--stored"]}


def run_sinter(bench, uri):
    """The Cost and the reply of each pass, from the run with the median wall time."""
    runs = {label: [] for label in _PASSES}
    for _ in range(bench.options.repeats):
        with bench.scratch() as state:
            command = [binary("sinter"), "scan", "--json", "--uri", uri, "--state", state]
            for label, flags in _PASSES.items():
                runs[label].append(measure_command([*command, *flags, *bench.options.sinter_flags]))
    medians = {}
    for label, results in runs.items():
        cost, output = median_run(results, lambda result: result[0])
        medians[label] = cost, json.loads(output)
    return medians


def run_pyiceberg(uri, reply):
    """Its Cost, after checking that Sinter's reply has the same figures."""
    script = Path(__file__).parent.parent / "scan_peer.py"
    cost, output = measure_command([sys.executable, script, CATALOG, uri])
    result = json.loads(output)
    cost.wall_seconds = result["seconds"]
    ours = {table["table"]: table for table in reply["tables"]}
    for name, figures in result["tables"].items():
        if figures != {key: ours[name][key] for key in figures}:
            raise SystemExit(f"{name}: PyIceberg found {figures}, and Sinter {ours[name]}")
    return cost


def tables(bench):
    uri = many_tables(TABLE_COUNT)
    progress(f"{bench.report.case}: Sinter")
    passes = run_sinter(bench, uri)
    (first, reply), (_, again), _ = passes.values()
    if reply["summary"]["scanned"] != TABLE_COUNT or again["summary"]["skipped"] != TABLE_COUNT:
        raise SystemExit(f"not every table was scanned and then skipped: {again['summary']}")
    progress(f"{bench.report.case}: PyIceberg")
    peer = run_pyiceberg(uri, reply)

    manifests = reply["summary"]["manifests_read"]
    files = sum(table["data_files"] for table in reply["tables"])
    bench.report.text(f"{TABLE_COUNT:,} tables, {manifests:,} manifests, {files:,} data files.")
    results = [
        (label, cost, out["summary"]["manifests_read"]) for label, (cost, out) in passes.items()
    ]
    rows = [
        [label, seconds(cost.wall_seconds), seconds(cost.cpu_seconds), mebibytes(cost.peak_bytes)]
        + [f"{read:,}"]
        for label, cost, read in [*results, ("PyIceberg, a process per core", peer, manifests)]
    ]
    bench.report.table(["", "Wall", "CPU", "Peak memory", "Manifests read"], rows)
    bench.report.at_most("first scan", first.wall_seconds * 1000, 30_000, " ms")
    bench.report.at_least("speed against PyIceberg", peer.wall_seconds / first.wall_seconds, 10)
    bench.report.at_most("manifests read when unchanged", again["summary"]["manifests_read"], 0, "")
    bench.report.at_most("peak memory", first.peak_bytes / 2**20, 512, " MiB")


CASES = {"tables": tables}
