"""Tables from each writer read the same in every engine after compaction."""

import datetime
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from support.compaction import TABLE, footers, paths, reads_the_same, rewrite, write_batches
from support.rows import assert_same_rows
from support.samples import SCHEMA, moment, sample

# Spark cannot open a table with a time column.
SPARK_COLUMNS = [name for name in SCHEMA.names if name != "clock"]

# Gives the output several row groups and pages, so that wrong statistics hide rows.
SMALL_PARTS = {
    "write.parquet.row-group-size-bytes": "16384",
    "write.parquet.page-row-limit": "25",
}

FILTERS = [
    ("id", ">=", 590),
    ("flag", "=", True),
    ("small", "<", -90),
    ("big", ">=", 2**63 - 1),
    ("single", "<", -10.5),
    ("measure", "<", -10.5),
    ("measure", "=", None),
    ("price", "<", Decimal("-1.25")),
    ("total", ">=", Decimal("40000000000.0000")),
    ("huge", "<", Decimal("0.0000000000")),
    ("birthday", "<", datetime.date(1970, 1, 1)),
    ("instant", ">=", moment(550).replace(tzinfo=datetime.UTC)),
    ("kind", "=", "épsilon"),
    ("note", "=", "\U0001f600" * 20),
    ("note", ">=", "000580"),
]


def batches(columns):
    return [sample(range(first, first + 200), columns) for first in range(0, 600, 200)]


@pytest.mark.parametrize(
    ("writer", "version"),
    [("spark", "1"), ("spark", "2"), ("pyiceberg", "1"), ("pyiceberg", "2"), ("trino", "2")],
)
def test_every_type_reads_the_same(sinter, lake, spark, duck, trino, writer, version):
    engine = {"spark": spark, "trino": trino, "pyiceberg": None}[writer]
    # Trino cannot write the type fixed.
    columns = [name for name in SPARK_COLUMNS if (writer, name) != ("trino", "digest")]
    write_batches(engine, lake, batches(columns), **{"format-version": version})
    lake.table(TABLE).transaction().set_properties(SMALL_PARTS).commit_transaction()

    with reads_the_same(lake, spark, duck, trino, FILTERS):
        rewrite(sinter, "--min-input-files", 2, "--verify", "full")

    (footer,) = footers(lake)
    assert footer.num_row_groups > 1
    assert lake.table(TABLE).format_version == int(version)

    rows = spark.table_rows(TABLE)
    spark.sql(f"INSERT INTO {TABLE} SELECT * FROM {TABLE} WHERE id < 5")
    spark.sql(f"DELETE FROM {TABLE} WHERE id >= 500")
    expected = [row for row in rows if row[0] < 500] + [row for row in rows if row[0] < 5]
    assert_same_rows(spark.table_rows(TABLE), expected)


@pytest.mark.parametrize("writer", ["trino", "pyiceberg"])
def test_times_read_the_same(sinter, lake, duck, trino, writer):
    write_batches(trino if writer == "trino" else None, lake, batches(["id", "clock", "wall"]))
    filters = [("clock", "<", datetime.time(1, 30)), ("wall", "<", moment(50))]
    with reads_the_same(lake, duck=duck, trino=trino, filters=filters):
        rewrite(sinter, "--min-input-files", 2)
    assert len(paths(lake)) == 1


def large_batch(number, row_count=8000):
    """Pages large enough to be copied, in columns whose dictionaries merge, overflow or differ."""
    rng = random.Random(number)
    ids = range(number * row_count, (number + 1) * row_count)

    def column(make):
        return [None if rng.random() < 0.1 else make(each) for each in ids]

    def unique(each):
        return f"{each:08}{rng.randbytes(12).hex()}"

    return pa.table(
        {
            "id": ids,
            "note": column(unique),
            "kind": column(lambda _: f"kind {number + rng.randrange(3)}"),
            "mixed": column(lambda each: unique(each) if number % 2 else f"few {each % 7}"),
            "late": column(lambda each: unique(each) if each % row_count > 3000 else "early"),
            "measure": column(lambda each: each + rng.random()),
            "trail": column(lambda each: [unique(each) for _ in range(each % 3)]),
        }
    )


@pytest.mark.parametrize(
    ("writer", "page_version"),
    [("spark", "v1"), ("spark", "v2"), ("trino", "v1"), ("pyiceberg", "v1")],
)
def test_copied_pages_read_the_same(sinter, lake, spark, duck, trino, writer, page_version):
    engine = {"spark": spark, "trino": trino, "pyiceberg": None}[writer]
    properties = {
        "write.parquet.compression-codec": "zstd",
        # Only Spark follows this limit, and pages beyond it would not be copied.
        "write.parquet.page-row-limit": "2500" if writer == "spark" else "20000",
        "write.parquet.dict-size-bytes": "100000",
        "write.parquet.page-version": page_version,
    }
    write_batches(engine, lake, [large_batch(number) for number in range(3)], **properties)
    filters = [
        ("id", "=", 11_000),
        ("note", ">=", "00023900"),
        ("kind", "=", "kind 4"),
        ("mixed", "=", "few 3"),
        ("mixed", "<", "00008100"),
        ("late", "<", "00003100"),
        ("measure", "<", 50.5),
    ]

    with reads_the_same(lake, spark, duck, trino, filters):
        steps = rewrite(sinter, "--min-input-files", 2)["steps"]

    # Java writes v2 pages in delta encodings, which are never copied.
    assert steps["spliced_bytes" if page_version == "v1" else "recoded_bytes"] > 0
    assert steps["remapped_bytes"] > 0
    assert [footer.num_row_groups for footer in footers(lake)] == [1]


@pytest.mark.parametrize("value_count", [0, 100], ids=["only nulls", "values come last"])
def test_whole_pages_of_nulls_read_the_same(sinter, lake, spark, duck, trino, value_count):
    """Such pages index a dictionary that is still empty, and may stay so."""
    columns = [name for name in SPARK_COLUMNS if name != "nothing"]
    schema = sample([], columns).schema
    nulls = pa.Table.from_pylist([{"id": -number} for number in range(1, 201)], schema)
    last = sample(range(value_count), columns) if value_count else nulls
    table = lake.create(TABLE, [pa.concat_tables([nulls, last])])
    table.transaction().set_properties({"write.parquet.page-row-limit": "25"}).commit_transaction()
    filters = [("kind", "=", None), ("price", "<", Decimal("-1.25"))] if value_count else []

    with reads_the_same(lake, spark, duck, trino, filters):
        rewrite(sinter, "--rewrite-all")
