"""Helpers for tests of commands that rewrite the table "db.t"."""

import contextlib
import datetime
from functools import partial

import pyarrow.parquet as pq
from pyiceberg import expressions

from support.lake import local_path
from support.rows import assert_same_rows

TABLE = "db.t"

_PREDICATES = {
    "=": expressions.EqualTo,
    "<": expressions.LessThan,
    ">=": expressions.GreaterThanOrEqual,
}


def rewrite(sinter, *flags, command="compact", outcome="done"):
    """Runs a command on TABLE and returns its receipt."""
    __tracebackhide__ = True
    status = 1 if outcome == "failed" else 0
    (receipt,) = sinter.json(command, TABLE, *flags, status=status)["tables"]
    assert receipt["status"] == outcome, receipt
    return receipt


def paths(lake, ref="main"):
    return {file.file_path for file in lake.data_files(TABLE, ref)}


def footers(lake):
    return [pq.read_metadata(local_path(path)) for path in sorted(paths(lake))]


def write_batches(engine, lake, batches, partition_by=(), **properties):
    """Creates TABLE, and has `engine` (Spark, Trino, or None for PyIceberg) append each batch.

    `partition_by` holds (column, transform) pairs. Batches need a rising column "id".
    """
    table = lake.catalog.create_table(TABLE, batches[0].schema, properties=properties)
    with table.update_spec() as spec:
        for column, transform in partition_by:
            spec.add_field(column, transform)
    if engine is None:
        for batch in batches:
            table.append(batch)
        return
    lake.create("db.staging", batches, properties={"read.parquet.vectorization.enabled": "false"})
    for batch in batches:
        ids = f"id BETWEEN {batch['id'][0]} AND {batch['id'][-1]}"
        engine.sql(f"INSERT INTO {TABLE} SELECT * FROM db.staging WHERE {ids}")


@contextlib.contextmanager
def reads_the_same(lake, spark=None, duck=None, trino=None, filters=()):
    """Asserts that PyIceberg and each given engine read TABLE alike before and after the block.

    A filter is (column, operator, value), and a value of None means IS NULL. Each must select
    some rows but not all; they are told apart by the column "id".
    """
    __tracebackhide__ = True
    readers = {"PyIceberg": partial(_read_with_pyiceberg, lake)}
    if spark:
        row_wise = partial(spark.rows, vectorized=False)
        readers["row-wise Spark"] = partial(_read_with_sql, row_wise, TABLE)
    if trino:
        readers["Trino"] = partial(_read_with_sql, trino.rows, TABLE)
    if duck:
        readers["DuckDB"] = lambda filters: _read_with_sql(duck.rows, duck.scan(TABLE), filters)

    before = {name: read(filters) for name, read in readers.items()}
    for name, (rows, *selections) in before.items():
        assert rows, f"{name} reads no rows"
        for each, ids in zip(filters, selections):
            assert 0 < len(ids) < len(rows), f"{each} tests nothing in {name}"
    if spark:
        # The vectorised reader takes no nested column, nor every input: not PyArrow's RLE booleans.
        fields = lake.table(TABLE).schema().fields
        flat = {n: f"`{f.name}`" for n, f in enumerate(fields) if f.field_type.is_primitive}
        rows, *selections = before["row-wise Spark"]
        before["vectorised Spark"] = [[[row[n] for n in flat] for row in rows], *selections]
        columns = ", ".join(flat.values())
        readers["vectorised Spark"] = partial(_read_with_sql, spark.rows, TABLE, columns=columns)
    yield
    for name, read in readers.items():
        for each, actual, expected in zip(["all rows", *filters], read(filters), before[name]):
            assert_same_rows(actual, expected, f"{name}, {each}")


def _read_with_pyiceberg(lake, filters):
    readings = [lake.rows(TABLE)]
    for column, operator, value in filters:
        is_null = value is None
        test = expressions.IsNull(column) if is_null else _PREDICATES[operator](column, value)
        readings.append(lake.rows(TABLE, row_filter=test, selected_fields=("id",)))
    return readings


def _read_with_sql(rows, table, filters, columns="*"):
    # One query for all filters is much quicker, and each is still pushed into a scan of its own.
    parts = [f"SELECT {n}, id FROM {table} WHERE {_sql(*each)}" for n, each in enumerate(filters)]
    found = rows(" UNION ALL ".join(parts)) if parts else []
    selections = [[row for row in found if row[0] == n] for n in range(len(filters))]
    return [rows(f"SELECT {columns} FROM {table}"), *selections]


def _sql(column, operator, value):
    match value:
        case None:
            return f"{column} IS NULL"
        case datetime.datetime():
            literal = f"TIMESTAMP '{value}'"
        case datetime.date():
            literal = f"DATE '{value}'"
        case datetime.time():
            literal = f"TIME '{value}'"
        case str():
            literal = f"'{value}'"
        case _:
            literal = value
    return f"{column} {operator} {literal}"
