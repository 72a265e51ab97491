"""Files from other writers: no field ids, other physical types, and legacy layouts."""

import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.imported import (
    NAME_MAPPING,
    assert_refused,
    create_mapped_table,
    register,
    rewrite_all,
    write_arrow,
    write_groups,
)
from support.rows import assert_same_rows

NESTED = pa.table(
    {
        "id": [1, 2],
        "s": [{"a": 1, "b": "x"}, None],
        "l": [[{"c": 1.5}, None], []],
        "m": pa.array(
            [[("k", {"d": 4})], None], pa.map_(pa.string(), pa.struct([("d", pa.int64())]))
        ),
    }
)


def with_id(name, kind, field_id):
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})


def test_the_name_mapping_applies_at_every_depth(sinter, lake, spark):
    table = create_mapped_table(lake, "db.t", NESTED.schema)
    shuffled = NESTED.select(["m", "l", "s", "id"]).append_column("not_in_table", [[7, 8]])
    register(table, write_arrow(lake, shuffled, use_compliant_nested_type=False))
    spark.sql(
        "ALTER TABLE db.t RENAME COLUMN s.a TO renamed",
        "ALTER TABLE db.t RENAME COLUMN l.element.c TO e",
    )

    [output] = rewrite_all(sinter, lake, "db.t")

    expected = [
        (1, {"renamed": 1, "b": "x"}, [{"e": 1.5}, None], {"k": {"d": 4}}),
        (2, None, [], None),
    ]
    spark.sql(f"ALTER TABLE db.t UNSET TBLPROPERTIES ('{NAME_MAPPING}')")
    assert_same_rows(spark.table_rows("db.t"), expected)
    assert_same_rows(pq.read_table(output), expected)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (None, "no name mapping"),
        ([{"field-id": 1, "names": ["other"]}], "has neither"),
        ([{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["s"]}], '"s.a"'),
        ([{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["S"]}], "another case"),
    ],
)
def test_a_file_whose_columns_cannot_be_named_is_refused(sinter, lake, mapping, message):
    rows = NESTED.select(["id", "s"])
    properties = {NAME_MAPPING: json.dumps(mapping)} if mapping else {}
    register(lake.create("db.t", [rows], properties=properties), write_arrow(lake, rows))

    assert_refused(sinter, lake, "db.t", message)


@pytest.mark.parametrize(
    ("field_id", "message"),
    [(99, "never assigned"), (3, "elsewhere in the schema"), (1, "two of the file's columns")],
)
def test_a_file_with_foreign_field_ids_is_refused(sinter, lake, field_id, message):
    table = lake.create("db.t", [NESTED.select(["id", "s"])])
    schema = pa.schema([with_id("id", pa.int64(), 1), with_id("x", pa.int64(), field_id)])
    register(table, write_arrow(lake, pa.table([[1], [2]], schema=schema)))

    assert_refused(sinter, lake, "db.t", message)


def test_identity_partition_values_are_written_into_the_rows(sinter, lake, spark):
    columns = {
        "s": (pa.string(), "a/b", "a/b"),
        "ts": (pa.timestamp("us"), 1_500_000, datetime(1970, 1, 1, 0, 0, 1, 500_000)),
        "small": (pa.decimal128(5, 2), Decimal("-1.50"), Decimal("-1.50")),
        "large": (pa.decimal128(30, 2), Decimal("-2.50"), Decimal("-2.50")),
        "day": (pa.date32(), 1, date(1970, 1, 2)),
        "flag": (pa.bool_(), True, True),
        "real": (pa.float32(), 0.5, 0.5),
    }
    kinds, stored, values = zip(*columns.values())
    table = create_mapped_table(lake, "db.t", pa.schema([("id", pa.int64()), *zip(columns, kinds)]))
    with table.update_spec() as update:
        for name in columns:
            update.add_identity(name)
    nulls = [None] * len(columns)
    for id, partition in enumerate([stored, stored, nulls]):
        register(table, write_arrow(lake, pa.table({"id": [id]})), partition)

    outputs = rewrite_all(sinter, lake, "db.t")

    expected = [(0, *values), (1, *values), (2, *nulls)]
    assert_same_rows(pa.concat_tables(pq.ParquetFile(each).read() for each in outputs), expected)
    assert_same_rows(spark.table_rows("db.t"), expected)


def test_a_partition_value_comes_from_the_files_own_spec(sinter, lake):
    table = create_mapped_table(lake, "db.t", pa.schema([("id", pa.int64()), ("p", pa.string())]))
    table.update_spec().add_identity("p").commit()
    register(table, write_arrow(lake, pa.table({"id": [1]})), ["a"])
    register(table, write_arrow(lake, pa.table({"id": [2]})), ["b"])
    table.update_spec().remove_field("p").commit()

    outputs = rewrite_all(sinter, lake, "db.t")

    stored = pa.concat_tables(pq.ParquetFile(each).read() for each in outputs)
    assert_same_rows(stored, [(1, "a"), (2, "b")])


def test_int96_keeps_distant_dates(sinter, lake, duck):
    moments = [
        datetime(1, 1, 1, 0, 0, 0, 1),
        datetime(1969, 12, 31, 23, 59, 59, 999_999),
        datetime(2025, 6, 1, 12),
        datetime(9999, 12, 31, 23, 59, 59, 999_999),
        None,
    ] * 3
    rows = pa.table({"ts": moments, "nested": [[{"ts": each}] for each in moments]})
    table = create_mapped_table(lake, "db.t", rows.schema)
    for dictionary in (True, False):
        options = {"use_deprecated_int96_timestamps": True, "use_dictionary": dictionary}
        register(table, write_arrow(lake, rows, **options))

    [output] = rewrite_all(sinter, lake, "db.t")

    assert {column.physical_type for column in pq.ParquetFile(output).schema} == {"INT64"}
    assert_same_rows(lake.rows("db.t"), pa.concat_tables([rows, rows]))
    assert len(duck.table_rows("db.t", where="ts > '9000-01-01'")) == 6


def test_int96_gives_back_the_extremes_that_spark_wrote(sinter, lake, spark):
    micros = [2**63 - 1, 9 * 10**18, 0, -9 * 10**18]
    values = ", ".join(f"({each})" for each in micros)
    rows = spark.session.sql(f"SELECT timestamp_micros(col1) ts FROM VALUES {values}")
    rows.coalesce(1).write.parquet(str(lake.directory / "spark"))
    [path] = (lake.directory / "spark").glob("*.parquet")
    assert pq.read_metadata(path).schema.column(0).physical_type == "INT96"
    schema = pa.schema([("ts", pa.timestamp("us", "UTC"))])
    register(create_mapped_table(lake, "db.t", schema), path)

    [output] = rewrite_all(sinter, lake, "db.t")

    assert pq.read_table(output)["ts"].cast(pa.int64()).to_pylist() == micros


# For each column: the file's type, the table's, and the values.
CONVERTIBLE = {
    "int8": (pa.int8(), pa.int32(), [-128, 127]),
    "uint16": (pa.uint16(), pa.int32(), [0, 65535]),
    "uint32_as_int": (pa.uint32(), pa.int32(), [0, 2**31 - 1]),
    "uint32_as_long": (pa.uint32(), pa.int64(), [1, 2**32 - 1]),
    "uint64": (pa.uint64(), pa.int64(), [0, 2**63 - 1]),
    "half": (pa.float16(), pa.float32(), [-65504.0, 2.0**-24]),
    "millis": (pa.timestamp("ms"), pa.timestamp("us"), [datetime.min, datetime(2025, 1, 2)]),
    "nanos": (
        pa.timestamp("ns", "UTC"),
        pa.timestamp("us", "UTC"),
        [datetime(1900, 1, 1, 0, 0, 0, 1, UTC), datetime(2025, 1, 2, tzinfo=UTC)],
    ),
    "time_millis": (pa.time32("ms"), pa.time64("us"), [time(), time(23, 59, 59, 999_000)]),
    "time_nanos": (pa.time64("ns"), pa.time64("us"), [time(), time(23, 59, 59, 999_999)]),
    "decimal4": (pa.decimal128(3, 1), pa.decimal128(9, 1), [Decimal("-99.9"), Decimal("0.1")]),
    "decimal8": (pa.decimal128(9, 0), pa.decimal128(18, 0), [Decimal(-1), Decimal(10**9 - 1)]),
    "decimal16": (pa.decimal128(18, 0), pa.decimal128(38, 0), [Decimal(1 - 10**18), Decimal(0)]),
    "decimal32": (pa.decimal256(60, 0), pa.decimal128(38, 0), [Decimal(-(10**37)), Decimal(1)]),
    "json": (pa.json_(), pa.string(), ["{}", "[1]"]),
    "fixed_as_binary": (pa.binary(2), pa.binary(), [b"ab", b"\xff\x00"]),
    "binary_as_fixed": (pa.binary(), pa.binary(2), [b"ab", b"\xff\x00"]),
    "uuid": (pa.binary(16), pa.uuid(), [uuid.UUID(int=1).bytes, b"\xff" * 16]),
    "always_null": (pa.null(), pa.string(), [None, None]),
    "null_struct": (pa.null(), pa.struct([("x", pa.list_(pa.int32()))]), [None, None]),
    "list_of_nulls": (pa.list_(pa.null()), pa.list_(pa.int64()), [[None, None], []]),
}


def test_other_physical_types_are_converted(sinter, lake):
    def rows(side):
        return pa.table({k: pa.array([*v[2], None], v[side]) for k, v in CONVERTIBLE.items()})

    table = create_mapped_table(lake, "db.t", rows(1).schema)
    for flag in (True, False):
        options = {"store_decimal_as_integer": flag, "use_dictionary": flag}
        register(table, write_arrow(lake, rows(0), **options))

    rewrite_all(sinter, lake, "db.t")

    assert_same_rows(lake.rows("db.t"), pa.concat_tables([rows(1), rows(1)]))
    assert len(lake.rows("db.t", row_filter=f"uint32_as_long > {2**31}")) == 2


@pytest.mark.parametrize(
    ("stored", "kind", "message"),
    [
        (pa.array([2**31], pa.uint32()), pa.int32(), "does not fit"),
        (pa.array([2**63], pa.uint64()), pa.int64(), "does not fit"),
        (pa.array([2**62], pa.timestamp("ms")), pa.timestamp("us"), "does not fit"),
        (pa.array([Decimal("1000")]), pa.decimal128(3, 0), "does not fit"),
        (pa.array([b"abc"]), pa.binary(2), "does not fit"),
        (pa.array([Decimal("1.5")]), pa.decimal128(9, 2), "DECIMAL(2, 1), which cannot be read"),
        (pa.array([1.5]), pa.float32(), "cannot be read as float"),
        (pa.array(["1"]), pa.int64(), "cannot be read as long"),
        (pa.array([[1]]), pa.int64(), "nested in this file"),
        (pa.array([1]), pa.list_(pa.int64()), "not a list"),
    ],
)
def test_a_value_that_would_change_is_refused(sinter, lake, stored, kind, message):
    table = create_mapped_table(lake, "db.t", pa.schema([("x", kind)]))
    register(table, write_arrow(lake, pa.table({"x": stored})))

    assert_refused(sinter, lake, "db.t", message)


def test_an_optional_column_serves_a_required_field_only_without_nulls(sinter, lake):
    table = create_mapped_table(lake, "db.t", pa.schema([pa.field("x", pa.int64(), False)]))
    register(table, write_arrow(lake, pa.table({"x": [1, 2]})))
    rewrite_all(sinter, lake, "db.t")
    assert_same_rows(lake.rows("db.t"), [(1,), (2,)])

    register(lake.table("db.t"), write_arrow(lake, pa.table({"x": [3, None]})))
    assert_refused(sinter, lake, "db.t", "a null where the table allows none")


LEGACY_SCHEMA = """message hive_schema {
  optional group two_level (LIST) { repeated int32 array; }
  optional group hive (LIST) { repeated group bag { optional int32 array_element; } }
  optional group avro (LIST) { repeated group array { required int32 x; } }
  optional group thrift (LIST) { repeated group thrift_tuple { required int32 x; } }
  optional group pairs (LIST) { repeated group element { required int32 x; optional int32 y; } }
  optional group lists (LIST) { repeated group array (LIST) { repeated int32 array; } }
  optional group keys (MAP) { repeated group key_value { required int32 key; } }
  repeated int32 bare;
  repeated group bare_groups { optional int32 x; }
  optional group old_map (MAP) {
    repeated group map (MAP_KEY_VALUE) { required binary k (ENUM); optional int32 v; } }
  optional group older_map (MAP_KEY_VALUE) { repeated group map { required binary key (UTF8); } }
  optional binary amount (DECIMAL(9, 2));
}"""

# For each column: its type in the table, what the file holds, and how that reads.
LEGACY_COLUMNS = {
    "two_level": ("array<int>", {"array": [1, 2]}, [1, 2]),
    "hive": ("array<int>", {"bag": [{"array_element": 1}, {}]}, [1, None]),
    "avro": ("array<struct<x: int>>", {"array": [{"x": 1}]}, [{"x": 1}]),
    "thrift": ("array<struct<x: int>>", {"thrift_tuple": [{"x": 1}]}, [{"x": 1}]),
    "pairs": ("array<struct<x: int, y: int>>", {"element": [{"x": 1}]}, [{"x": 1, "y": None}]),
    "lists": ("array<array<int>>", {"array": [{"array": [1, 2]}, {}]}, [[1, 2], []]),
    "keys": ("array<int>", {"key_value": [{"key": 1}]}, [1]),
    "bare": ("array<bigint>", [1, 2], [1, 2]),
    "bare_groups": ("array<struct<x: int>>", [{"x": 1}, {}], [{"x": 1}, {"x": None}]),
    "old_map": ("map<string, int>", {"map": [{"k": "A", "v": 1}, {"k": "B"}]}, {"A": 1, "B": None}),
    "older_map": ("map<string, int>", {"map": [{"key": "a"}]}, {"a": None}),
    "amount": ("decimal(9, 2)", b"\xff\x6a", Decimal("-1.50")),
}


def test_legacy_lists_and_maps_become_standard_ones(sinter, lake, spark):
    spark.sql(f"CREATE TABLE db.t ({', '.join(f'{k} {v[0]}' for k, v in LEGACY_COLUMNS.items())})")
    table = lake.table("db.t")
    with table.transaction() as transaction:
        transaction.set_properties({NAME_MAPPING: table.schema().name_mapping.model_dump_json()})
    full = {name: stored for name, (_, stored, _) in LEGACY_COLUMNS.items()}
    empty = {name: {} for name, stored in full.items() if isinstance(stored, dict)}
    register(table, write_groups(spark, lake, LEGACY_SCHEMA, [full, {}, empty]), row_count=3)

    [output] = rewrite_all(sinter, lake, "db.t")

    expected = [
        [value for _, _, value in LEGACY_COLUMNS.values()],
        [*[None] * 7, [], [], None, None, None],
        [*[[]] * 9, {}, {}, None],
    ]
    assert_same_rows(spark.table_rows("db.t"), expected)
    assert_same_rows(pq.read_table(output), expected)


def test_a_hive_table_imported_by_spark(sinter, lake, spark):
    source = lake.directory / "hive"
    rows = spark.session.sql(
        """SELECT id, CAST(id * 1.25 AS decimal(7, 2)) amount, array(id, id) items,
           timestamp'2025-01-02 03:04:05.678901' ts, map('k', id) m, CAST(id % 2 AS string) p
           FROM range(6)"""
    )
    legacy = {"spark.sql.parquet.writeLegacyFormat": "true"}
    rows.write.options(**legacy).option("maxRecordsPerFile", 2).partitionBy("p").parquet(
        str(source)
    )
    spark.sql(
        """CREATE TABLE db.t (id bigint, amount decimal(7, 2), items array<bigint>, ts timestamp,
           m map<string, bigint>, p string) PARTITIONED BY (p)""",
        f"CALL system.add_files('db.t', '`parquet`.`{source}`')",
    )

    assert len(rewrite_all(sinter, lake, "db.t")) == 2

    assert_same_rows(spark.table_rows("db.t"), rows.collect())
