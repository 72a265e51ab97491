"""Bin-packing small files."""

import subprocess
from functools import partial

import pyarrow.parquet as pq

from clicks import clicks, write_clicks
from contenders import CONTENDERS
from datasets import TABLE, dataset
from race import race, speed_targets


@dataset("Click-stream as Spark writes it, in tiny files")
def clicks_tiny(bench, lake):
    write_clicks(bench.spark.use(lake), row_count=2000 * 2200, file_count=2000)


@dataset("Click-stream as PyIceberg writes it: no page CRCs, a dictionary on every column")
def clicks_pyarrow(bench, lake):
    source = clicks.open(bench)
    table = lake.catalog.create_table(
        TABLE, source.schema, properties={"write.parquet.compression-codec": "zstd"}
    )
    for path in source.data:
        table.append(pq.read_table(path))


def write_tpch(bench, lake, table, scale, file_count):
    session = bench.spark.use(lake).session
    with bench.scratch() as directory:
        options = [f"--scale-factor={scale}", f"--tables={table}", f"--parts={file_count}"]
        subprocess.run(["tpchgen-cli", "parquet", *options, "--quiet"], cwd=directory, check=True)
        session.conf.set("spark.sql.files.openCostInBytes", "1g")  # One task for each part.
        session.read.parquet(str(directory / table)).writeTo(TABLE).create()
        session.conf.unset("spark.sql.files.openCostInBytes")


@dataset("TPC-H lineitem at scale 1.5 as Spark writes it")
def lineitem(bench, lake):
    write_tpch(bench, lake, "lineitem", scale=1.5, file_count=48)


def compact(data, bench, **speedups):
    results = race(bench, data.open(bench), CONTENDERS)
    speed_targets(bench, results, **speedups)
    sinter, duckdb, spark = map(results.get, ["sinter", "duckdb", "spark"])
    at_most = bench.report.at_most
    if sinter and duckdb:
        at_most("size against DuckDB's output", sinter.output_bytes / duckdb.output_bytes, 1.05)
    if sinter and spark and not bench.options.no_scans:
        ratio = sinter.duckdb_scan_seconds / spark.duckdb_scan_seconds
        at_most("DuckDB's scan against Spark's output", ratio, 1.1)
        ratio = sinter.spark_scan_seconds / spark.spark_scan_seconds
        at_most("Spark's scan against Spark's output", ratio, 1.1)
    if sinter:
        at_most("peak memory", sinter.cost.peak_bytes / 2**20, 1024, " MiB")


CASES = {
    "clicks": partial(compact, clicks, duckdb=5, spark=15),
    "clicks-tiny": partial(compact, clicks_tiny, duckdb=4, spark=15),
    "clicks-pyarrow": partial(compact, clicks_pyarrow, duckdb=2, spark=6),
    "lineitem": partial(compact, lineitem, duckdb=2, spark=6),
}
