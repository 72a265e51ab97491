"""Sketches of every column, against Spark's compute_table_stats."""

from functools import partial

from clicks import clicks
from contenders import Run
from datasets import TABLE
from measure import measure_command, measure_inside
from race import measure, speed_targets
from report import mebibytes, progress, seconds
from suites.compact import clicks_tiny, lineitem
from suites.deletes import position_deletes
from support.program import binary
from support.sketches import sketches_by_name

# Both keep the smallest hashes, but Spark's sketches may keep a few fewer.
_TOLERANCE = 0.02


def _finish(cost, lake):
    counts = {name: sketch.ndv for name, sketch in sketches_by_name(lake, TABLE).items()}
    return Run(cost, [], counts)


def run_sinter(bench, source, directory):
    lake = source.checkout(directory)
    state = ["--state", directory / "state"]
    command = [binary("sinter"), "compute-stats", TABLE, *lake.flags, *state]
    cost, _ = measure_command([*command, *bench.options.sinter_flags])
    return _finish(cost, lake)


def run_spark(bench, source, directory):
    lake = source.checkout(directory)
    spark = bench.spark.use(lake)
    work = partial(spark.sql, f"CALL system.compute_table_stats(table => '{TABLE}')")
    return _finish(measure_inside(spark.jvm.ProcessHandle.current().pid(), work), lake)


def _check_counts(ours, theirs):
    if ours.keys() != theirs.keys() or any(
        abs(ours[name] - count) > _TOLERANCE * count for name, count in theirs.items()
    ):
        raise SystemExit(f"the distinct counts differ: {ours} against Spark's {theirs}")


def sketch(data, bench):
    source = data.open(bench)
    results = {}
    for name, run in (("sinter", run_sinter), ("spark", run_spark)):
        if name in bench.options.only:
            progress(f"{bench.report.case}: {name}")
            if name == "spark":
                measure(bench, source, run, is_parquet=False, repeats=1)  # Warms the JVM.
            repeats = 1 if name == "spark" else None
            results[name] = measure(bench, source, run, is_parquet=False, repeats=repeats)
    bench.report.text(source.describe())
    costs = {name.title(): result.cost for name, result in results.items()}
    bench.report.table(
        ["", "Wall", "CPU", "Peak memory"],
        [
            [
                name,
                seconds(cost.wall_seconds),
                seconds(cost.cpu_seconds),
                mebibytes(cost.peak_bytes),
            ]
            for name, cost in costs.items()
        ],
    )
    if len(results) == 2:
        _check_counts(results["sinter"].receipt, results["spark"].receipt)
    speed_targets(bench, results, spark=5)
    if "Sinter" in costs:
        bench.report.at_most("peak memory", costs["Sinter"].peak_bytes / 2**20, 512, " MiB")


CASES = {
    "clicks": partial(sketch, clicks),
    "clicks-tiny": partial(sketch, clicks_tiny),
    "lineitem": partial(sketch, lineitem),
    "deletes": partial(sketch, position_deletes),
}
