"""Every operation on a table, and on one with ten times the rows, columns or partitions."""

import os
from functools import partial

from datasets import TABLE, sql_list
from measure import measure_command
from report import mebibytes, megabytes, progress, seconds
from shaped_table import Shape, delete_some_rows, shaped_table
from support.lake import Lake, local_path
from support.lean_format import DATA
from support.program import binary

LIMIT_MIB = 256
_MOST_GROWTH = 15  # For ten times the input. The larger sorts spill, and the smaller may not.
_REWRITE = ["compact", "--rewrite-all"]
_ON_FRAGMENTS = {
    "scan": ["scan"],
    "plan": ["plan"],
    "verify": ["verify"],
    "compute-stats": ["compute-stats"],
    "rewrite-manifests": ["rewrite-manifests", "--rewrite-all"],
    "compact": _REWRITE,
    "compact --sort-by": [*_REWRITE, "--sort-by", "c6,c8"],
    "compact --hilbert-by": [*_REWRITE, "--hilbert-by", "c6,c8"],
}
_ON_DELETES = {name: [name] for name in ("rewrite-position-deletes", "convert-deletes")}
# What the operations before them wrote and were taken back from is the orphans.
_CLEANING = {
    "expire-snapshots": ["expire-snapshots", "--older-than", "0", "--grace", "0"],
    "remove-orphans": ["remove-orphans", "--older-than", "0", "--grace", "0", "--force"],
}


def _checksum(bench, table, condition="true"):
    paths = sql_list(local_path(file.path) for file in table.refresh().live(content=DATA))
    columns = f"key, serial, c2, c3, {table.schema['fields'][-1]['name']}"
    query = f"SELECT count(*), sum(hash({columns})) FROM read_parquet({paths}) WHERE {condition}"
    return bench.duck.sql(query).fetchone()


def _costs(bench, shape, directory):
    lake = Lake(directory / "lake")
    table, costs = shaped_table(lake, shape), {}
    files = table.live()
    size_bytes = sum(file.record["file_size_in_bytes"] for file in files)
    description = f"{len(files):,} files, {megabytes(size_bytes)}"

    def run(name, arguments, expected=None):
        progress(f"{bench.report.case}: {description}: {name}")
        flags = ["--state", directory / f"state-{len(costs)}", "--memory-limit", f"{LIMIT_MIB}MiB"]
        command = [binary("sinter"), *arguments, TABLE, *lake.flags, *flags]
        os.sync()  # A file that has not reached the disk yet costs nothing to delete.
        costs[name] = measure_command([*command, *bench.options.sinter_flags])[0]
        if expected and _checksum(bench, table) != expected:
            raise SystemExit(f"{name} changed the rows")

    def restore(metadata):
        table.refresh().metadata = metadata
        table.update({})

    fragmented, rows = table.metadata, _checksum(bench, table)
    for name, arguments in _ON_FRAGMENTS.items():
        run(name, arguments, rows if arguments[0] == "compact" else None)
        restore(fragmented)
    rows = _checksum(bench, table, delete_some_rows(table, shape))
    for name, arguments in (_ON_DELETES | _CLEANING).items():
        run(name, arguments)
    if _checksum(bench, table) != rows or table.deletes() or table.stray_paths():
        raise SystemExit("the cleaned table has wrong rows, delete files or orphans")
    return description, costs


def compare(small, large, bench):
    results = []
    for shape in small, large:
        with bench.scratch() as directory:
            results.append(_costs(bench, shape, directory))
    (first, before), (second, after) = results
    growth = {name: after[name].wall_seconds / before[name].wall_seconds for name in after}
    rows = [
        [f"`{name}`", seconds(before[name].wall_seconds), seconds(cost.wall_seconds)]
        + [f"{growth[name]:.1f}x", seconds(cost.cpu_seconds), mebibytes(cost.peak_bytes)]
        for name, cost in after.items()
    ]
    bench.report.table(["", first, second, "Growth", "CPU", "Peak memory"], rows)
    worst = max(growth, key=growth.get)
    bench.report.at_most(f"the most growth in time, of `{worst}`", growth[worst], _MOST_GROWTH)
    peak_bytes = max(cost.peak_bytes for cost in after.values())
    bench.report.at_most("peak memory", peak_bytes / 2**20, LIMIT_MIB, " MiB")


def _by(dimension, size, **others):
    return partial(compare, *(Shape(**others, **{dimension: n}) for n in (size // 10, size)))


CASES = {
    "rows": _by("commits", 300),
    "columns": _by("columns", 1000, rows_per_file=3000),
    "partitions": _by("partitions", 10_000, commits=3, rows_per_file=50),
}
