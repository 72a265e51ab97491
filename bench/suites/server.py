"""The API and the loop over a large lake, while maintenance runs.

SINTER_BENCH_SERVED_TABLES and SINTER_BENCH_RECEIPTS set the sizes.
"""

import contextlib
import json
import os
import random
import sqlite3
import threading
import time
from collections import defaultdict

import psutil

from many_tables import many_tables
from report import mebibytes, progress
from support.lake import Lake
from support.lean_table import CommitConflictError
from support.loop import degraded, file_count, small_files
from support.program import Program
from support.server import running
from support.waiting import eventually

TABLE_COUNT = int(os.environ.get("SINTER_BENCH_SERVED_TABLES", "10000"))
RECEIPT_COUNT = int(os.environ.get("SINTER_BENCH_RECEIPTS", "1000000"))
ROUNDS = 200
IDLE_SECONDS = 35  # Long enough for every table to be checked again.
_OPERATIONS = ["compact", "compact", "compute-stats", "expire-snapshots", "rewrite-manifests"]
_CALLS = [
    "tables",
    "tables?sort=-data_bytes&offset={offset}",
    "tables?search={digits}&grade=A,B",
    "tables/{table}",
    "tables/{table}/why",
    "plans",
    "runs",
    "runs?table={table}",
    "runs?status=failed&operation=compact",
    "runs/{run}",
    "overview",
    "cost",
]


def _table(rng):
    number = rng.randrange(TABLE_COUNT)
    return f"team{number // 100}.t{number}"


def add_receipts(store, receipt):
    """Copies of a real receipt, spread over the tables and the last year."""
    rng, now_ms = random.Random(1), int(time.time() * 1000)

    def rows(source):
        for number in range(RECEIPT_COUNT):
            run, table, operation = f"{number:016x}", _table(rng), rng.choice(_OPERATIONS)
            status = "failed" if rng.random() < 0.01 else "done"
            started_ms = now_ms - (RECEIPT_COUNT - number) * (365 * 86_400_000 // RECEIPT_COUNT)
            text = json.dumps(receipt | {"run": run, "table": table, "operation": operation})
            yield run, source, table, operation, status, started_ms, text

    with contextlib.closing(sqlite3.connect(store)) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        (source,) = database.execute("SELECT source FROM sinter_scans LIMIT 1").fetchone()
        database.executemany("INSERT INTO sinter_runs VALUES (?, ?, ?, ?, ?, ?, ?)", rows(source))


def time_calls(server):
    rng, times = random.Random(2), defaultdict(list)
    for _ in range(ROUNDS):
        for call in _CALLS:
            path = call.format(
                table=_table(rng),
                offset=rng.randrange(TABLE_COUNT),
                digits=rng.randrange(100),
                run=f"{rng.randrange(RECEIPT_COUNT):016x}",
            )
            start = time.perf_counter()
            server.request("GET", path).raise_for_status()
            times[call].append((time.perf_counter() - start) * 1000)
    return {call: sorted(each) for call, each in times.items()}


@contextlib.contextmanager
def degrading(tables):
    """Keeps giving the server work."""
    stop = threading.Event()

    def write():
        while not stop.wait(1):
            for table in tables:
                with contextlib.suppress(CommitConflictError):
                    small_files(table)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def measure(server, lake, tables):
    server.post(
        "lakehouses", {"name": "live", "properties": {"uri": lake.uri}, "catalog": lake.name}
    )
    server.put("policies", {"policies": {"namespaces": {"db": {"mode": "auto"}}}})
    expected = TABLE_COUNT + len(tables)
    eventually(lambda: sum(server.get("overview")["plan_statuses"].values()) == expected, 600)
    time.sleep(IDLE_SECONDS)
    idle_bytes = psutil.Process(server.process.pid).memory_info().rss

    start = time.perf_counter()
    small_files(tables[0], 60)
    eventually(lambda: file_count(tables[0]) < 10, 300)
    fix_seconds = time.perf_counter() - start
    with degrading(tables):
        times = time_calls(server)
    runs = server.get("runs", lakehouse="live", operation="compact", since=_recently(start))[
        "total"
    ]
    return idle_bytes, fix_seconds, times, runs


def _recently(start):
    began = time.gmtime(time.time() - (time.perf_counter() - start))
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", began)


def api(bench):
    uri = many_tables(TABLE_COUNT)
    with bench.scratch() as directory:
        lake = Lake(directory / "live")
        tables = [degraded(lake, f"t{n}", 1) for n in range(3)]
        program = Program("sinter", directory, ["--uri", uri, "--state", directory / "state"])
        progress(f"{bench.report.case}: storing {RECEIPT_COUNT:,} receipts")
        program("scan")
        sample = Lake(directory / "sample")
        degraded(sample, "t")
        (report,) = program.with_flags(*sample.flags).json("maintain", "db.t")["tables"]
        add_receipts(directory / "state/state.db", report["receipts"][0])
        progress(f"{bench.report.case}: serving")
        with running(program) as server:
            idle_bytes, fix_seconds, times, runs = measure(server, lake, tables)
    if runs < 3:
        raise SystemExit(f"only {runs} compactions ran beside the calls")

    bench.report.text(
        f"{TABLE_COUNT:,} tables and {RECEIPT_COUNT:,} receipts on SQLite; {ROUNDS} of each call,"
        f" beside {runs} compactions. Idle memory: {mebibytes(idle_bytes)}."
    )
    p99s = {call: each[len(each) * 99 // 100 - 1] for call, each in times.items()}
    rows = [
        [f"`{call}`", f"{each[len(each) // 2]:.1f} ms", f"{p99s[call]:.1f} ms"]
        for call, each in times.items()
    ]
    bench.report.table(["GET", "Median", "p99"], rows)
    bench.report.at_most("the slowest call's p99", max(p99s.values()), 50, " ms")
    bench.report.at_most("idle memory", idle_bytes / 2**20, 100, " MiB")
    bench.report.at_most("from degraded to compacted", fix_seconds, 60, " s")


CASES = {"api": api}
