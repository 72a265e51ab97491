"""Importing 100,000 queries, against parsing a sample of them with sqlglot."""

import csv
import datetime
import json
import random
import re

import pyarrow as pa
import sqlglot

from measure import measure_command, median_run, time_call
from report import mebibytes, megabytes, progress, seconds
from support import tpc
from support.lake import Lake
from support.program import binary

_QUERIES = 100_000
_PEER_SAMPLE = 500
_REPEATS = 3


def _create_tables(lake, tables):
    """lineitem gets a partition for each month, so that reads per partition are worked out."""
    for name, empty in tables.items():
        lake.create(f"db.{name}", [], schema=empty.schema)
    lineitem = lake.table("db.lineitem")
    lineitem.update_spec().add_identity("l_shipdate").commit()
    months = [datetime.date(1992 + n // 12, 1 + n % 12, 1) for n in range(84)]
    lineitem.append(pa.table({"l_shipdate": months}))


def _varied(templates):
    """Every date is moved, so that most queries differ."""
    rng = random.Random(1)
    for _ in range(_QUERIES):
        shift = datetime.timedelta(rng.randrange(-700, 700))
        yield re.sub(
            r"\d{4}-\d\d-\d\d",
            lambda date, shift=shift: str(datetime.date.fromisoformat(date.group()) + shift),
            rng.choice(templates),
        )


def _lookups():
    """No two are alike, which makes the most work for the store."""
    for n in range(_QUERIES):
        yield (
            "SELECT o_orderdate, sum(l_quantity) FROM db.orders JOIN db.lineitem"
            f" ON o_orderkey = l_orderkey WHERE o_orderkey = {n}"
            f" AND l_shipdate > DATE '1995-01-01' + INTERVAL '{n % 999}' DAY GROUP BY 1;\n"
        )


def _rows(queries):
    for n, sql in enumerate(queries):
        yield {
            "QUERY_ID": f"{n:036x}",
            "QUERY_TEXT": sql,
            "START_TIME": str(datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=20 * n)),
            "TOTAL_ELAPSED_TIME": n % 5000,
            "BYTES_SCANNED": n * 1000,
        }


def _write_sql(out, queries):
    out.writelines(queries)


def _write_csv(out, queries):
    writer = csv.DictWriter(out, next(_rows([""])).keys())
    writer.writeheader()
    writer.writerows(_rows(queries))


def _write_json(out, queries):
    out.writelines(json.dumps(row) + "\n" for row in _rows(queries))


def _import(bench, lake, path):
    costs = []
    for _ in range(_REPEATS):
        with bench.scratch() as state:
            command = [binary("sinter"), "workload", "import", path, *lake.flags, "--state", state]
            cost, output = measure_command([*command, "--json", *bench.options.sinter_flags])
        if json.loads(output)["understood"] != _QUERIES:
            raise SystemExit(f"not every query was understood: {output}")
        costs.append(cost)
    return median_run(costs)


def import_queries(bench):
    tables, templates = tpc.load("tpch")
    tpch, lookups = list(_varied(list(templates.values()))), list(_lookups())
    logs = {
        "TPC-H, plain SQL": (_write_sql, tpch),
        "TPC-H, history as CSV": (_write_csv, tpch),
        "Distinct look-ups, history as JSON": (_write_json, lookups),
    }
    rows = []
    with bench.scratch() as directory:
        lake = Lake(directory / "lake")
        _create_tables(lake, tables)
        for name, (write, queries) in logs.items():
            progress(f"{bench.report.case}: {name}")
            path = directory / "log"
            with path.open("w", newline="") as out:
                write(out, queries)
            cost = _import(bench, lake, path)
            sample = "".join(queries[:_PEER_SAMPLE])
            peer_seconds = time_call(lambda sample=sample: sqlglot.parse(sample, "duckdb"))
            figures = [
                seconds(cost.wall_seconds),
                seconds(cost.cpu_seconds),
                mebibytes(cost.peak_bytes),
            ]
            peer = f"{peer_seconds * _QUERIES / _PEER_SAMPLE:.0f} s"
            rows.append([name, megabytes(path.stat().st_size), *figures, peer])
            bench.report.at_most(name, cost.wall_seconds * 1000, 10_000, unit=" ms")
    bench.report.text(
        f"{_QUERIES:,} queries into an empty SQLite store, median of {_REPEATS}."
        f" sqlglot only parses, and its time is scaled up from {_PEER_SAMPLE} queries."
    )
    bench.report.table(["Log", "Size", "Wall", "CPU", "Peak memory", "sqlglot"], rows)


CASES = {"import": import_queries}
