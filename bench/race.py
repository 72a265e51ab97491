"""Runs contenders on one table, checks their outputs, and reports them side by side."""

from dataclasses import dataclass

from contenders import CONTENDERS
from datasets import sql_list
from measure import Cost, median_run, time_call
from report import mebibytes, megabytes, progress, seconds

# A short scan varies by a third from one run to the next.
_DUCKDB_SCANS = 10
_SPARK_SCANS = 2
_HEADER = ["", "Wall", "Relative", "CPU", "Peak memory", "Output", "DuckDB scan", "Spark scan"]


@dataclass
class Result:
    cost: Cost  # Of the run with the median wall time.
    output_bytes: int
    receipt: dict
    duckdb_scan_seconds: float | None = None
    spark_scan_seconds: float | None = None


def race(bench, source, names, runs=None):
    """Returns a Result by name for those of `names` that the command line selects.

    `runs` has, by name, functions that take the place of the contenders' own.
    """
    results = {}
    for name in names:
        if name in bench.options.only:
            label, run = CONTENDERS[name]
            run = (runs or {}).get(name, run)
            progress(f"{bench.report.case}: {label}")
            repeats = 1 if name.startswith(("spark", "trino")) else None  # Their runs are long.
            results[name] = measure(bench, source, run, name != "copy", repeats)
    bench.report.text(source.describe())
    if results:
        first = next(iter(results.values()))
        rows = [_row(CONTENDERS[name][0], result, first) for name, result in results.items()]
        bench.report.table(_HEADER, rows)
    if "sinter" in results:
        bench.report.text(_describe_steps(results["sinter"].receipt))
    return results


def measure(bench, source, run, is_parquet=True, repeats=None, scans=True):
    """Repeats `run`, and stops the benchmark unless its last output holds the table's rows."""
    source.read_into_page_cache()
    costs = []
    for _ in range((repeats or bench.options.repeats) - 1):
        with bench.scratch() as directory:
            costs.append(run(bench, source, directory).cost)
    with bench.scratch() as directory:
        last = run(bench, source, directory)
        output_bytes = sum(path.stat().st_size for path in last.outputs)
        result = Result(median_run([*costs, last.cost]), output_bytes, last.receipt)
        if is_parquet:
            _check_rows(bench, source, last.outputs)
        if is_parquet and scans and not bench.options.no_scans:
            _time_scans(bench, last.outputs, result)
    return result


def speed_targets(bench, results, **targets):
    """Notes how many times faster than each named contender Sinter was, and had to be."""
    for name, target in targets.items():
        if {"sinter", name} <= results.keys():
            ratio = results[name].cost.wall_seconds / results["sinter"].cost.wall_seconds
            bench.report.at_least(f"speed against {CONTENDERS[name][0]}", ratio, target)


def _check_rows(bench, source, outputs):
    found = source.checksum(f"FROM read_parquet({sql_list(outputs)})")
    if found != source.live_checksum:
        raise SystemExit(f"wrong rows: (count, checksum) is {found}, not {source.live_checksum}")


def _time_scans(bench, outputs, result):
    def duckdb_scan():
        bench.duck.sql(
            f"SELECT max(hash(COLUMNS(*))) FROM read_parquet({sql_list(outputs)})"
        ).fetchall()

    def spark_scan():
        frame = bench.spark.session.read.parquet(*map(str, outputs))
        frame.write.format("noop").mode("append").save()

    result.duckdb_scan_seconds = min(time_call(duckdb_scan) for _ in range(_DUCKDB_SCANS))
    if "spark" in bench.options.only:
        result.spark_scan_seconds = min(time_call(spark_scan) for _ in range(_SPARK_SCANS))


def _row(label, result, first):
    return [
        label,
        seconds(result.cost.wall_seconds),
        f"{result.cost.wall_seconds / first.cost.wall_seconds:.2f}x",
        seconds(result.cost.cpu_seconds),
        mebibytes(result.cost.peak_bytes),
        megabytes(result.output_bytes),
        seconds(result.duckdb_scan_seconds),
        seconds(result.spark_scan_seconds),
    ]


def _describe_steps(receipt):
    steps = receipt["steps"]
    total_bytes = sum(steps.values())
    shares = (
        f"{size / total_bytes:.0%} {step.removesuffix('_bytes')}" for step, size in steps.items()
    )
    return f"Sinter's bytes by step: {', '.join(shares)}."
