"""Sinter's statistics beside Java's, and in the hands of Spark and Trino."""

import pyarrow as pa
import pytest

from support.lean_table import BY_KEY_RANGE, BY_REGION, FIELDS, fragmented, make_rows
from support.samples import SCHEMA, sample
from support.sketches import read_sketches, sketches_by_name, statistics_entry

PRIMITIVES = [field.name for field in SCHEMA if not pa.types.is_nested(field.type)]
PARTITION_FIGURES = [
    *("specId", "dataRecordCount", "dataFileCount", "totalDataFileSizeInBytes", "totalRecords"),
    *("positionDeleteRecordCount", "positionDeleteFileCount", "dvCount"),
    *("equalityDeleteRecordCount", "equalityDeleteFileCount"),
    *("lastUpdatedAt", "lastUpdatedSnapshotId"),
]


def library(spark):
    return spark.iceberg.shaded.org.apache.datasketches


def java_union_estimate(spark, *sketches):
    union = library(spark).theta.SetOperation.builder().buildUnion()
    for sketch in sketches:
        memory = library(spark).memory.Memory.wrap(sketch.stored)
        union.union(library(spark).theta.CompactSketch.heapify(memory))
    return int(union.getResult().getEstimate())


@pytest.mark.parametrize("row_count", [1, 700, 9000])
def test_sketches_are_sparks(lake, sinter, spark, row_count):
    """Spark cannot read a time, and hashes a uuid as text."""
    columns = [name for name in PRIMITIVES if name not in ("clock", "token")]
    by_row = {"read.parquet.vectorization.enabled": "false"}  # For PyArrow's RLE booleans.
    lake.create("db.t", [sample(range(row_count), columns)], properties=by_row)
    spark.sql("CALL system.compute_table_stats(table => 'db.t')")
    theirs = sketches_by_name(lake)
    (receipt,) = sinter.json("compute-stats", "db.t")["tables"]
    assert {column["method"] for column in receipt["columns"]} == {"full"}
    ours = sketches_by_name(lake)
    assert list(ours) == columns
    for name, sketch in ours.items():
        if sketch.ndv <= 4096:
            assert (sketch.stored, sketch.ndv) == (theirs[name].stored, theirs[name].ndv), name
        assert java_union_estimate(spark, sketch) == sketch.ndv, name
        together = java_union_estimate(spark, sketch, theirs[name])
        assert together in (sketch.ndv, theirs[name].ndv), name


def test_sketches_hash_javas_single_values(lake, sinter, spark):
    """For the types that Spark lacks, and for decimals where their length changes."""
    cases = [
        ("time", "22:31:08.123456"),
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        ("timestamp_ns", "1969-12-31T23:59:59.999999999"),
        ("timestamptz_ns", "2024-01-31T12:00:00.000000001+00:00"),
        *(
            (f"decimal({precision}, 0)", str(unscaled))
            for precision in (9, 18, 38)
            for unscaled in (0, -1, 127, 128, -128, -129, 1 - 10**precision)
        ),
    ]
    fields = [
        {"id": id_, "name": f"c{id_}", "type": kind, "required": False, "initial-default": text}
        for id_, (kind, text) in enumerate(cases, len(FIELDS) + 1)
    ]
    table = fragmented(lake, version=3, file_count=1)
    table.set_fields([*FIELDS, *fields])
    sinter("compute-stats", "db.t")
    ours, iceberg = read_sketches(statistics_entry(table.refresh().metadata)), spark.iceberg
    for field in fields:
        kind = iceberg.types.Types.fromPrimitiveString(field["type"])
        text = field["initial-default"]
        literal = iceberg.expressions.Expressions.lit(text).to(kind)
        sketch = library(spark).theta.UpdateSketch.builder().build()
        sketch.update(literal.toByteBuffer())
        assert ours[field["id"]].stored == sketch.compact().toByteArray(), field


def test_spark_plans_with_them_after_compaction_and_expiry(lake, sinter, spark):
    fragmented(lake, "ab")
    sinter("compute-stats", "db.t")
    sinter("compact", "db.t")
    sinter("expire-snapshots", "db.t", "--older-than", "0")
    spark.session.conf.set("spark.sql.cbo.enabled", "true")
    try:
        plan = spark.session.table("db.t")._jdf.queryExecution().optimizedPlan()
        statistics = plan.stats().attributeStats()
        columns = [plan.output().apply(index) for index in range(4)]
        counts = [int(str(statistics.apply(each).distinctCount().get())) for each in columns]
    finally:
        spark.session.conf.unset("spark.sql.cbo.enabled")
    assert counts == [50, 2, 1, 50]


def test_trino_shows_them_and_adds_to_them(lake, sinter, trino):
    def shown():
        return {row[0]: row[2] for row in trino.rows("SHOW STATS FOR db.t") if row[0]}

    # Trino 434 shows no statistics at all for a table with a fixed column.
    rows = sample(range(300), [name for name in PRIMITIVES if name != "digest"])
    lake.create("db.t", [rows.slice(0, 100), rows.slice(100)])
    sinter("compute-stats", "db.t")
    sinter("compact", "db.t", "--rewrite-all")
    sinter("expire-snapshots", "db.t", "--older-than", "0")
    ours = {name: sketch.ndv for name, sketch in sketches_by_name(lake).items()}
    assert shown() == ours

    # Trino unions the stored sketches with those of the rows that it inserts.
    trino.sql("INSERT INTO db.t SELECT * FROM db.t")
    assert {name: sketch.ndv for name, sketch in sketches_by_name(lake).items()} == ours
    (receipt,) = sinter.json("compute-stats", "db.t")["tables"]
    assert {column["method"] for column in receipt["columns"]} == {"incremental"}


def partition_rows(spark):
    scan = spark.java_table("db.t").newPartitionStatisticsScan().scan()
    rows = spark.iceberg.relocated.com.google.common.collect.Lists.newArrayList(scan)
    return [
        (row.partition().toString(), *(getattr(row, name)() for name in PARTITION_FIGURES))
        for row in rows
    ]


def assert_partition_statistics_are_javas(sinter, spark):
    sinter("compute-stats", "db.t")
    ours = partition_rows(spark)
    table = spark.java_table("db.t")
    snapshot_id = table.currentSnapshot().snapshotId()
    table.updatePartitionStatistics().removePartitionStatistics(snapshot_id).commit()
    spark.sql("CALL system.compute_partition_stats(table => 'db.t')")
    theirs = partition_rows(spark)
    assert len(ours) > 1
    # Java leaves the order of one tuple's specs open.
    assert [row[0] for row in ours] == [row[0] for row in theirs]
    assert set(ours) == set(theirs)


@pytest.mark.parametrize("version", [2, 3])
def test_partition_statistics_are_javas_with_deletes_and_new_specs(lake, sinter, spark, version):
    table = fragmented(lake, ["a", None, "b"], version, file_count=2)
    table.delete_positions(table.places(0, 1))
    table.delete_keys([3], "a")
    for fields in ([BY_KEY_RANGE, BY_REGION], [], [BY_KEY_RANGE]):
        table.set_partition_fields(fields)
        table.append(make_rows(range(-9, 9), "ba"))
    table.commit("delete", removed=[file for file in table.live() if file.spec_id == 3][:1])
    assert_partition_statistics_are_javas(sinter, spark)


def test_partition_statistics_are_javas_for_transforms_and_void_fields(lake, sinter, spark):
    insert = """INSERT INTO db.t VALUES
        (1, TIMESTAMP '1969-12-31 23:00:00', -1.5, 'x', true, 0.5),
        (2, TIMESTAMP '2024-01-31 12:00:00', 20.25, 'é', false, NULL)"""
    spark.sql(
        """CREATE TABLE db.t (id int, ts timestamp, price decimal(20, 2), s string, b boolean,
        f float) USING iceberg PARTITIONED BY (days(ts), price, bucket(4, id), b, f)
        TBLPROPERTIES ('format-version' = '1')""",
        insert,
        "ALTER TABLE db.t DROP PARTITION FIELD days(ts)",
        "ALTER TABLE db.t ADD PARTITION FIELD truncate(1, s)",
        "ALTER TABLE db.t ADD PARTITION FIELD ts",
        "ALTER TABLE db.t ALTER COLUMN f TYPE double",
        insert,
    )
    assert_partition_statistics_are_javas(sinter, spark)
