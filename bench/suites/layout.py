"""What queries read, and how long they take, on advised layouts and on the alternatives."""

import json
import random
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import psutil

from datasets import TABLE, dataset
from measure import measure_command
from report import mebibytes, megabytes, progress
from suites.compact import clicks_tiny, write_tpch
from support import duck
from support.lake import Lake, local_path
from support.program import binary
from workloads import TPCH_TABLES, dashboard_round, mixed_round, tpch_round, tpch_templates

# The tables are about a hundredth of those that 512 MiB files suit, and so are their files.
FILE_SIZE = "4MiB"
LEARNED_ROUNDS = 20


def _tpch_dataset(table, file_count):
    build = partial(write_tpch, table=table, scale=1, file_count=file_count)
    build.__name__ = f"sf1_{table}"
    return dataset(f"TPC-H {table} at scale 1 as Spark writes it")(build)


_TPCH_FILES = {"lineitem": 400, "orders": 100}
_TPCH = {f"db.{table}": _tpch_dataset(table, _TPCH_FILES.get(table, 1)) for table in TPCH_TABLES}


class Trial:
    """A copy of the tables, to be given one layout.

    Advice comes from a store that has only `history`. Another has the queries that are then run,
    so that predictions and measurements are of the same ones.
    """

    def __init__(self, bench, directory, sources, history, queries):
        self.bench = bench
        self.lake = Lake(directory)
        self.query_count = len(queries)
        for name, source in sources.items():
            source.copy_into(self.lake, name)
        for state, texts in ("history", history), ("queries", queries):
            (directory / f"{state}.sql").write_text(";\n".join(texts) + ";\n")
            self.sinter("workload", "import", directory / f"{state}.sql", state=state)

    def sinter(self, *arguments, state="history"):
        flags = [*self.lake.flags, "--state", self.lake.directory / state, "--json"]
        command = [binary("sinter"), *arguments, *flags, *self.bench.options.sinter_flags]
        self.cost, output = measure_command(command)
        return json.loads(output)

    def lay_out(self, table, *order):
        """Returns the layout's name, and a query's bytes as predicted and in the real files."""
        self.sinter("layout", "apply", table, "--target-file-size", FILE_SIZE, *order)
        self.advice_cost = self.cost
        (change,) = self.sinter("layout", "history", table)["changes"]
        kind, fields = change["to"]["kind"], ", ".join(change["to"]["sort_by"])
        order = [f"--{kind}-by", fields] if fields else ["--no-sort"]
        predicted = self._replay(table, order, "predicted")
        self.sinter("compact", table, "--rewrite-all")
        name = f"{kind}({fields})" if fields else "unsorted"
        return name, predicted, self._replay(table, order, "previous")

    def _replay(self, table, order, figures):
        reply = self.sinter("layout", "simulate", table, *order, "--dry-run", state="queries")
        (shown,) = self.sinter("workload", "show", table, state="queries")["tables"]
        return reply["candidates"][0][figures]["bytes_read"] * shown["reads"] / self.query_count

    def most_filtered(self, table, rank):
        (shown,) = self.sinter("workload", "show", table)["tables"]
        return sorted(shown["columns"], key=lambda column: -column["filtered"])[rank]["column"]


@dataclass
class Outcome:
    layout: str
    read_bytes: float  # These are means over the queries.
    seconds: float
    predicted_bytes: float  # 0 for the table as it came, like the next.
    unpruned_bytes: float  # What the real files' statistics leave to be read.
    answers: list


def _run_queries(trial, tables, laid_out, queries):
    """Counts the bytes that DuckDB asks the kernel for. Other tables are held in memory."""
    process = psutil.Process()
    with duck.connect() as connection:
        connection.execute("SET enable_progress_bar = false; CREATE SCHEMA db")
        connection.execute("SET enable_external_file_cache = false")
        for name in tables:
            kind = "VIEW" if name in laid_out else "TABLE"
            scan = duck.Duck(connection, trial.lake).scan(name)
            connection.execute(f"CREATE {kind} {name} AS SELECT * FROM {scan}")
        for name in laid_out:
            for file in trial.lake.data_files(name):
                local_path(file.file_path).read_bytes()  # Into the page cache.
        bytes_before, start = process.io_counters().read_chars, time.perf_counter()
        answers = [connection.execute(query).fetchall() for query in queries]
        seconds = time.perf_counter() - start
        read_bytes = process.io_counters().read_chars - bytes_before
    return read_bytes / len(queries), seconds / len(queries), [Counter(rows) for rows in answers]


def _read_by_trino(trial, queries):
    """The mean of the bytes that Trino says it fetched, with its default settings."""
    trino = trial.bench.trino.use(trial.lake)
    trino.rows("SELECT 1")  # Shows it the tables.
    total = 0
    for query in queries:
        cursor = trino.connection.cursor()
        cursor.execute(query.replace("TIMESTAMPTZ", "TIMESTAMP")).fetchall()
        total += cursor.stats["physicalInputBytes"]
    trino.use(trino.own_lake).own_lake.empty()
    return total / len(queries)


def _by_frequency(rank):
    return lambda trial, table: ["--sort-by", trial.most_filtered(table, rank)]


def _compare(bench, sources, laid_out, make_round, measured_rounds, is_dashboard=False):
    rng = random.Random(1)
    history = [query for _ in range(LEARNED_ROUNDS) for query in make_round(rng)]
    queries = [query for _ in range(measured_rounds) for query in make_round(rng)]
    orders = {
        "Fragmented": None,
        "Bin-packed": lambda trial, table: ["--no-sort"],
        "Most filtered column": _by_frequency(0),
        # Nearly every panel has a time window, and the rows arrive in that order anyway.
        **({"Second most filtered": _by_frequency(1)} if is_dashboard else {}),
        "Advised": lambda trial, table: [],
    }
    outcomes, advice_costs, trino_bytes = {}, [], None
    for label, order in orders.items():
        progress(f"{bench.report.case}: {label.lower()}")
        with bench.scratch() as directory:
            trial = Trial(bench, directory, sources, history, queries)
            names, predicted, unpruned = [], 0, 0
            for table in laid_out if order else []:
                name, expected, found = trial.lay_out(table, *order(trial, table))
                names.append(f"`{name}`")
                predicted += expected
                unpruned += found
                advice_costs.append(trial.advice_cost)
            for table in laid_out:
                trial.sinter("rewrite-manifests", table)
            read_bytes, seconds, answers = _run_queries(trial, sources, laid_out, queries)
            if label == "Advised" and is_dashboard and "trino" in bench.options.only:
                trino_bytes = _read_by_trino(trial, queries)
        outcomes[label] = Outcome(
            ", ".join(names), read_bytes, seconds, predicted, unpruned, answers
        )
        if answers != outcomes["Fragmented"].answers:
            raise SystemExit(f"{label}: the queries' answers changed")

    for table in laid_out:
        bench.report.text(sources[table].describe())
    bench.report.text(
        f"Advice from {len(history)} queries, in at most"
        f" {max(cost.wall_seconds for cost in advice_costs):.1f} s and"
        f" {mebibytes(max(cost.peak_bytes for cost in advice_costs))} a table."
        f" Means of {len(queries)} other queries on DuckDB. Rewrites are to files of {FILE_SIZE}."
        " Every table gets `rewrite-manifests` last."
    )
    _report(bench, outcomes, trino_bytes)
    return outcomes


def _report(bench, outcomes, trino_bytes):
    bench.report.table(
        ["", "Order", "Predicted", "Left by pruning", "Read by DuckDB", "Time"],
        [
            [
                label,
                each.layout,
                megabytes(each.predicted_bytes) if each.predicted_bytes else "",
                megabytes(each.unpruned_bytes) if each.unpruned_bytes else "",
                megabytes(each.read_bytes),
                f"{each.seconds * 1000:,.0f} ms",
            ]
            for label, each in outcomes.items()
        ],
        text_columns=2,
    )
    advised = outcomes["Advised"]
    others = min(each.read_bytes for each in outcomes.values() if each is not advised)
    ratio = round(advised.read_bytes / others, 3)  # Two builds of one layout differ by some bytes.
    bench.report.at_most("bytes read over the best other layout's", ratio, 1)
    measures = {"pruning": advised.unpruned_bytes, "DuckDB": advised.read_bytes}
    if trino_bytes:
        bench.report.text(f"Trino reads {megabytes(trino_bytes)} of the advised layout.")
        measures["Trino"] = trino_bytes
    for name, measured in measures.items():
        error = 100 * abs(advised.predicted_bytes / measured - 1)
        bench.report.at_most(f"error of the predicted bytes against {name}", error, 20, "%")


def tpch(bench):
    sources = {name: data.open(bench) for name, data in _TPCH.items()}
    templates = tpch_templates()
    laid_out = [f"db.{table}" for table in _TPCH_FILES]
    _compare(bench, sources, laid_out, lambda rng: tpch_round(templates, rng), measured_rounds=2)


def _compare_on_clicks(bench, make_round, measured_rounds):
    source = clicks_tiny.open(bench)
    rows = sum(file.record_count for file in source.data_files)
    return _compare(
        bench, {TABLE: source}, [TABLE], partial(make_round, rows), measured_rounds, True
    )


def mixed(bench):
    _compare_on_clicks(bench, mixed_round, measured_rounds=2)


def dashboard(bench):
    outcomes = _compare_on_clicks(bench, dashboard_round, measured_rounds=3)
    advised = outcomes["Advised"]
    fewer = outcomes["Bin-packed"].read_bytes / advised.read_bytes
    bench.report.at_least("fewer bytes than bin-packed", fewer, 10)
    faster = outcomes["Fragmented"].seconds / advised.seconds
    bench.report.at_least("faster than fragmented", faster, 12)


CASES = {"tpch": tpch, "dashboard": dashboard, "mixed": mixed}
