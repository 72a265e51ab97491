"""A plan for many tables. SINTER_BENCH_PLANNED_TABLES sets how many."""

import json
import os

from many_tables import many_tables
from measure import measure_command, median_run
from report import mebibytes, progress, seconds
from support.program import binary

TABLE_COUNT = int(os.environ.get("SINTER_BENCH_PLANNED_TABLES", "10000"))
_PASSES = {
    "`plan --stored`": ["--stored"],
    "`plan --stored --json`, with every operation's progress": ["--stored", "--json"],
    "`plan`, asking the catalog about every table first": [],
}


def tables(bench):
    uri = many_tables(TABLE_COUNT)
    progress(f"{bench.report.case}: scanning and planning")
    with bench.scratch() as state:
        command = [binary("sinter"), "plan", "--uri", uri, "--state", state]
        command += bench.options.sinter_flags
        summary = json.loads(measure_command([*command, "--json"])[1])["summary"]
        costs = {}
        for label, flags in _PASSES.items():
            runs = [measure_command([*command, *flags])[0] for _ in range(bench.options.repeats)]
            costs[label] = median_run(runs)
    due = summary["by_status"]["due"]
    if summary["tables"] != TABLE_COUNT or summary["by_status"]["failed"] or not due:
        raise SystemExit(f"the plan is not the one expected: {summary}")

    bench.report.text(f"{TABLE_COUNT:,} tables, {due:,} of them due, {summary['steps']:,} steps.")
    rows = [
        [label, seconds(cost.wall_seconds), seconds(cost.cpu_seconds), mebibytes(cost.peak_bytes)]
        for label, cost in costs.items()
    ]
    bench.report.table(["", "Wall", "CPU", "Peak memory"], rows)
    for label in list(_PASSES)[:2]:
        bench.report.at_most(label.split(",")[0], costs[label].wall_seconds * 1000, 1000, " ms")
    peak_bytes = max(cost.peak_bytes for cost in costs.values())
    bench.report.at_most("peak memory", peak_bytes / 2**20, 512, " MiB")


CASES = {"tables": tables}
