"""Compaction keeps rows in their partitions, and touches only what --where and --branch select."""

import datetime
import json
import math
from collections import Counter
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import BucketTransform, DayTransform, TruncateTransform

from support.compaction import TABLE, paths, reads_the_same, rewrite, write_batches
from support.lake import local_path
from support.rows import assert_same_rows, canonical
from support.samples import moment, sample

COLUMNS = ["id", "flag", "small", "price", "birthday", "wall", "instant", "kind", "note"]
FILTERS = [
    ("id", "=", 101),
    ("small", "<", 0),
    ("price", "<", Decimal("0.00")),
    ("birthday", "<", datetime.date(1970, 1, 1)),
    ("instant", ">=", moment(100).replace(tzinfo=datetime.UTC)),
    ("kind", "=", "gamma"),
    ("small", "=", None),
]
TRANSFORMS = {
    "identity": [(name, "identity") for name in ("flag", "kind", "birthday", "instant", "price")],
    "bucket": [(name, "bucket[3]") for name in ("id", "kind", "price", "birthday", "instant")],
    "truncate": [(name, "truncate[5]") for name in ("small", "id", "price", "note")],
    "years and hours": [("birthday", "year"), ("instant", "hour"), ("wall", "month")],
    "months and days": [("birthday", "month"), ("instant", "day"), ("wall", "year")],
}


def records_by_partition(lake):
    counts = Counter()
    for file in lake.data_files(TABLE):
        counts[file.spec_id, canonical(list(file.partition))] += file.record_count
    return counts


def compact_into_one_file_per_partition(sinter, lake):
    counts = records_by_partition(lake)
    rewrite(sinter, "--min-input-files", 2)
    assert records_by_partition(lake) == counts
    assert len(paths(lake)) == len(counts) > 1


@pytest.mark.parametrize(
    ("transforms", "writer", "version"),
    [
        ("identity", "spark", "2"),
        ("identity", "pyiceberg", "1"),
        ("bucket", "spark", "1"),
        ("bucket", "trino", "2"),
        ("truncate", "trino", "1"),
        ("truncate", "pyiceberg", "2"),
        ("years and hours", "spark", "2"),
        ("months and days", "pyiceberg", "2"),
    ],
)
def test_each_transform_reads_the_same(
    sinter, lake, spark, duck, trino, transforms, writer, version
):
    engine = {"spark": spark, "trino": trino, "pyiceberg": None}[writer]
    rows = sample([10, 50, *range(97, 104), 130, 170], COLUMNS)
    write_batches(engine, lake, [rows, rows], TRANSFORMS[transforms], **{"format-version": version})
    with reads_the_same(lake, spark, duck, trino, FILTERS):
        compact_into_one_file_per_partition(sinter, lake)


def test_files_stay_in_their_spec_when_a_v1_field_is_dropped(sinter, lake, spark, duck):
    insert = f"INSERT INTO {TABLE} VALUES (1, 'a'), (2, 'b')"
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint, kind string) PARTITIONED BY (kind)"
        " TBLPROPERTIES ('format-version' = '1')",
        *[insert, insert, f"ALTER TABLE {TABLE} DROP PARTITION FIELD kind", insert, insert],
    )
    assert str(lake.table(TABLE).spec().fields[0].transform) == "void"
    with reads_the_same(lake, spark, duck, filters=[("kind", "=", "a")]):
        compact_into_one_file_per_partition(sinter, lake)


def test_nan_and_each_zero_are_partitions_of_their_own(sinter, lake, spark):
    spark.sql(f"CREATE TABLE {TABLE} (id bigint, x double) PARTITIONED BY (x)")
    for number, value in enumerate(["NaN", "0.0", "-0.0", "1.0"] * 2):
        spark.sql(f"INSERT INTO {TABLE} VALUES ({number}, double('{value}'))")
    rows = spark.table_rows(TABLE)

    compact_into_one_file_per_partition(sinter, lake)

    assert len(paths(lake)) == 4
    assert_same_rows(spark.table_rows(TABLE), rows)
    assert_same_rows(spark.table_rows(TABLE, "isnan(x)"), [(0, math.nan), (4, math.nan)])
    table = lake.table(TABLE)
    (manifest,) = [m for m in table.current_snapshot().manifests(table.io) if m.added_files_count]
    (summary,) = manifest.partitions
    assert summary.contains_nan
    assert summary.lower_bound == bytes(7) + b"\x80"  # -0.0


def test_manifests_with_awkward_partition_names_match_javas(sinter, lake, spark, duck):
    columns = "`a.b`, `1x`, `\U0001f600`"
    insert = f"INSERT INTO {TABLE} VALUES (1, 'x/y', 1, 'a b'), (2, '100%', NULL, '#?')"
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint, `a.b` string, `1x` int, `\U0001f600` string)"
        f" PARTITIONED BY ({columns})",
        *[insert, insert],
    )

    def newest_manifest():
        table = lake.table(TABLE)
        manifests = table.current_snapshot().manifests(table.io)
        added = next(manifest for manifest in manifests if manifest.added_files_count)
        with local_path(added.manifest_path).open("rb") as file:
            header = fastavro.reader(file).metadata
        (data_file,) = [
            f for f in json.loads(header["avro.schema"])["fields"] if f["field-id"] == 2
        ]
        (partition,) = [f for f in data_file["type"]["fields"] if f["field-id"] == 102]
        fields = [(f["field-id"], f["name"], f["type"]) for f in partition["type"]["fields"]]
        return {
            "records": (data_file["type"]["name"], partition["type"]["name"], fields),
            **{key: json.loads(header[key]) for key in ("schema", "partition-spec")},
            **{key: header[key] for key in ("partition-spec-id", "format-version", "content")},
        }

    javas = newest_manifest()
    directories = {local_path(path).parent for path in paths(lake)}
    with reads_the_same(lake, spark, duck):
        compact_into_one_file_per_partition(sinter, lake)

    assert newest_manifest() == javas
    assert {local_path(path).parent for path in paths(lake)} == directories


def day_and_kind_table(lake):
    noons = [datetime.datetime(2024, 3, day, 12) for day in (1, 2, 3)]
    rows = [{"id": 1, "ts": noon, "kind": kind} for noon in noons for kind in ("a", "b", None)]
    batch = pa.Table.from_pylist(rows)
    write_batches(None, lake, [batch, batch], [("ts", "day"), ("kind", "identity")])


@pytest.mark.parametrize(
    ("where", "days", "kinds"),
    [
        ("kind = 'a'", {1, 2, 3}, {"a"}),
        ("kind IS NULL", {1, 2, 3}, {None}),
        ("ts >= '2024-03-02' AND kind IN ('a', 'b')", {2, 3}, {"a", "b"}),
        ("ts < TIMESTAMP '2024-03-02 00:00:00'", {1}, {"a", "b", None}),
        ("ts_day = '2024-03-03' AND NOT (kind IS NULL OR kind = 'a')", {3}, {"b"}),
    ],
)
def test_where_rewrites_only_matching_partitions(sinter, lake, where, days, kinds):
    day_and_kind_table(lake)
    inputs = paths(lake)
    with reads_the_same(lake):
        rewrite(sinter, "--min-input-files", 2, "--where", where)

    added = [file.partition for file in lake.data_files(TABLE) if file.file_path not in inputs]
    last_of_february = (datetime.date(2024, 2, 29) - datetime.date(1970, 1, 1)).days
    assert_same_rows(added, [(last_of_february + day, kind) for day in days for kind in kinds])
    assert len(inputs & paths(lake)) == len(inputs) - 2 * len(added)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--where", "colour = 'a'"], "colour"),
        (["--where", "id = 1"], "id"),
        (["--where", "ts > 'soon'"], "soon"),
        (["--branch", "absent"], "absent"),
        (["--branch", "release"], "release"),
    ],
)
def test_a_scope_that_cannot_apply_is_refused_by_name(sinter, lake, flags, named):
    day_and_kind_table(lake)
    table = lake.table(TABLE)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "release").commit()
    stored = lake.stored_files()

    result = sinter("compact", TABLE, "--rewrite-all", *flags, status=None)

    assert result.returncode in (1, 2)
    assert named in result.stdout + result.stderr
    assert lake.stored_files() == stored


def test_branch_is_compacted_without_moving_main(sinter, lake, spark):
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint)",
        *[f"INSERT INTO {TABLE} VALUES ({number})" for number in (1, 2)],
        f"ALTER TABLE {TABLE} CREATE BRANCH audit WITH SNAPSHOT RETENTION 7 SNAPSHOTS",
        f"INSERT INTO {TABLE}.branch_audit VALUES (3)",
        f"INSERT INTO {TABLE} VALUES (4)",
    )
    before = lake.table(TABLE).metadata

    rewrite(sinter, "--min-input-files", 2, "--branch", "audit")

    after = lake.table(TABLE).metadata
    head = after.snapshot_by_name("audit")
    assert head.parent_snapshot_id == before.refs["audit"].snapshot_id
    moved = before.refs["audit"].model_copy(update={"snapshot_id": head.snapshot_id})
    assert after.refs == before.refs | {"audit": moved}
    assert after.current_snapshot_id == before.current_snapshot_id
    assert after.snapshot_log == before.snapshot_log
    assert len(paths(lake, "audit")) == 1
    assert_same_rows(spark.table_rows(f"{TABLE}.branch_audit"), [(1,), (2,), (3,)])
    assert_same_rows(spark.table_rows(TABLE), [(1,), (2,), (4,)])


def test_migration_puts_rows_where_pyiceberg_does(sinter, lake):
    numbers = range(-12, 12)
    columns = {
        "at": pa.array([number * 40_000_000_000 for number in numbers], pa.timestamp("us")),
        "price": pa.array([Decimal(number) / 4 for number in numbers], pa.decimal128(20, 2)),
        "name": [None if number % 5 == 0 else f"é{number % 2}{number}" for number in numbers],
        "id": pa.array(numbers, pa.int32()),
    }
    rows = pa.table(columns)
    transforms = [DayTransform(), BucketTransform(3), TruncateTransform(2), BucketTransform(2)]
    lake.create("db.moved", [rows])
    lake.create("db.written", [], rows.schema)
    for name in ("db.moved", "db.written"):
        with lake.table(name).update_spec() as update:
            for column, transform in zip(columns, transforms):
                update.add_field(column, transform)
    lake.table("db.written").append(rows)

    def ids_by_partition(name):
        return {
            str(file.partition): pq.ParquetFile(local_path(file.file_path)).read()["id"].to_pylist()
            for file in lake.data_files(name)
        }

    sinter("compact", "db.moved", "--migrate-spec")
    assert ids_by_partition("db.moved") == ids_by_partition("db.written")
