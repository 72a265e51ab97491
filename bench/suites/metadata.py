"""Expiry, orphan removal and manifest rewrites on a long history, against Spark's procedures.

SINTER_BENCH_SNAPSHOTS sets the length of the history.
"""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass

from datasets import TABLE
from measure import measure_command, measure_inside, median_run
from report import mebibytes, progress, seconds
from stream_history import History
from support.program import binary

SNAPSHOT_COUNT = int(os.environ.get("SINTER_BENCH_SNAPSHOTS", "5000"))
_history = functools.cache(History)


@dataclass
class Operation:
    arguments: list[str]
    procedure: str
    to_delete: Callable  # Of a History: exactly the files that must go.
    commits: bool = False


def run_sinter(bench, operation, lake):
    command = [binary("sinter"), *operation.arguments, TABLE, *lake.flags]
    command += ["--state", lake.directory / "state", *bench.options.sinter_flags]
    return measure_command(command)[0]


def run_spark(bench, operation, lake):
    spark = bench.spark.use(lake)
    call = f"CALL system.{operation.procedure.format(table=f'table => {TABLE!r}')}"
    return measure_inside(spark.jvm.ProcessHandle.current().pid(), lambda: spark.sql(call))


def _check(operation, history, lake):
    deleted, expected = history.deleted_paths(), operation.to_delete(history)
    if deleted != expected:
        raise SystemExit(
            f"{len(deleted - expected):,} files were deleted wrongly,"
            f" and {len(expected - deleted):,} kept wrongly"
        )
    table = lake.table(TABLE)
    head = table.current_snapshot()
    listed = sum(m.added_files_count + m.existing_files_count for m in head.manifests(table.io))
    if listed != history.live_file_count:
        raise SystemExit(f"the table has {listed:,} files, not {history.live_file_count:,}")
    if operation.commits != (head.sequence_number > history.snapshot_count):
        raise SystemExit("the table's head is not the one expected")


def measure(bench, operation, run, history, repeats):
    """The Cost of the run with the median wall time."""
    costs = []
    for _ in range(repeats):
        with bench.scratch() as directory, history.checkout(directory) as lake:
            costs.append(run(bench, operation, lake))
            _check(operation, history, lake)
    return median_run(costs)


def compare(operation, bench):
    tenth, whole = _history(SNAPSHOT_COUNT // 10), _history(SNAPSHOT_COUNT)
    # Spark takes minutes, so it runs once, and the small table is its warm-up.
    contenders = {"sinter": (run_sinter, bench.options.repeats), "spark": (run_spark, 1)}
    costs, rows = {}, []
    for name, (run, repeats) in contenders.items():
        for history in (tenth, whole) if name in bench.options.only else ():
            progress(f"{bench.report.case}: {name}, {history.describe()}")
            cost = costs[name, history] = measure(bench, operation, run, history, repeats)
            times = [seconds(cost.wall_seconds), seconds(cost.cpu_seconds)]
            rows.append([name.title(), history.describe(), *times, mebibytes(cost.peak_bytes)])
    bench.report.table(["", "Table", "Wall", "CPU", "Peak memory"], rows, text_columns=2)
    if "sinter" not in bench.options.only:
        return

    ours = costs["sinter", whole]
    if "spark" in bench.options.only:
        speedup = costs["spark", whole].wall_seconds / ours.wall_seconds
        bench.report.at_least("speed against Spark", speedup, 10)
    bench.report.at_most("peak memory", ours.peak_bytes / 2**20, 512, " MiB")
    growth = ours.wall_seconds / costs["sinter", tenth].wall_seconds
    byte_growth = whole.metadata_bytes / tenth.metadata_bytes
    bench.report.at_most("time per byte of metadata, against a tenth", growth / byte_growth, 1.2)


OPERATIONS = {
    "expire": Operation(
        ["expire-snapshots", "--older-than", "1d", "--retain-last", "1"],
        "expire_snapshots({table}, older_than => TIMESTAMP '2025-01-01', retain_last => 1)",
        lambda history: history.expired,
    ),
    "orphans": Operation(
        ["remove-orphans"], "remove_orphan_files({table})", lambda history: history.orphans
    ),
    "manifests": Operation(
        ["rewrite-manifests", "--rewrite-all"],
        "rewrite_manifests({table})",
        lambda _history: set(),
        commits=True,
    ),
}
CASES = {name: functools.partial(compare, operation) for name, operation in OPERATIONS.items()}
