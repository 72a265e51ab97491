"""Files written under older schemas read the same after a rewrite."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.conversions import from_bytes
from pyiceberg.types import DecimalType, DoubleType, LongType, StringType

from support.imported import register, rewrite_all, write_arrow
from support.rows import assert_same_rows


def create_exactly(lake, rows, **options):
    """PyIceberg would write, and read, a null list of structs as an empty one."""
    table = lake.catalog.create_table("db.t", rows.schema)
    with_ids = pa.Table.from_pylist(rows.to_pylist(), table.schema().as_arrow())
    register(table, write_arrow(lake, with_ids, **options))
    return table


def test_a_renamed_column_keeps_its_values_and_a_new_one_of_its_name_is_null(sinter, lake, duck):
    table = lake.create("db.t", [pa.table({"id": [1, 2], "a": ["x", None], "gone": [7, 8]})])
    table.update_schema().rename_column("a", "b").delete_column("gone").commit()
    table.update_schema().add_column("a", StringType()).add_column("gone", LongType()).commit()
    table.update_schema().move_first("b").commit()
    table.append(pa.table({"b": ["y"], "id": [3], "a": ["new"], "gone": [9]}))

    [output] = rewrite_all(sinter, lake, "db.t")

    expected = [("x", 1, None, None), (None, 2, None, None), ("y", 3, "new", 9)]
    assert_same_rows(lake.rows("db.t"), expected)
    assert_same_rows(duck.table_rows("db.t"), expected)
    ids = [int(field.metadata[b"PARQUET:field_id"]) for field in pq.read_schema(output)]
    assert ids == [2, 1, 4, 5]


def test_columns_that_swap_names_keep_their_values(sinter, lake):
    table = lake.create("db.t", [pa.table({"a": [1], "b": [2]})])
    for old, new in [("a", "c"), ("b", "a"), ("c", "b")]:
        table.update_schema().rename_column(old, new).commit()
    table.append(pa.table({"b": [3], "a": [4]}))

    rewrite_all(sinter, lake, "db.t")

    assert_same_rows(lake.rows("db.t", selected_fields=("a",)), [(2,), (4,)])


def test_a_required_column_may_become_optional(sinter, lake):
    inner = pa.struct([pa.field("x", pa.int64(), nullable=False)])
    schema = pa.schema([pa.field("id", pa.int64(), False), pa.field("s", inner, False)])
    table = lake.create("db.t", [pa.table({"id": [1], "s": [{"x": 5}]}, schema)])
    table.update_schema().make_column_optional("id").make_column_optional("s").commit()
    table.append(pa.table({"id": [None], "s": [None]}, table.schema().as_arrow()))
    table.update_schema().make_column_optional("s.x").commit()
    table.append(pa.table({"id": [3], "s": [{"x": None}]}, table.schema().as_arrow()))

    rewrite_all(sinter, lake, "db.t")

    assert_same_rows(lake.rows("db.t"), [(1, {"x": 5}), (None, None), (3, {"x": None})])


def test_widened_columns_get_wide_values_and_bounds(sinter, lake):
    narrow = {
        "i": pa.array([-(2**31), 2**31 - 1, None], pa.int32()),
        "f": pa.array([-0.0, 0.1, float("nan")], pa.float32()),
        "d": pa.array([Decimal("-9999999.99"), Decimal("0.01"), None], pa.decimal128(9, 2)),
    }
    table = lake.create("db.t", [pa.table(narrow)])
    wide = {"i": LongType(), "f": DoubleType(), "d": DecimalType(20, 2)}
    with table.update_schema() as update:
        for name, kind in wide.items():
            update.update_column(name, kind)
    large = {"i": [2**40], "f": [1e300], "d": [Decimal("1e17")]}
    table.append(pa.table(large, table.schema().as_arrow()))
    before = lake.rows("db.t")

    rewrite_all(sinter, lake, "db.t")

    assert_same_rows(lake.rows("db.t"), before)
    [file] = lake.data_files("db.t")
    assert [len(file.lower_bounds[id]) for id in (1, 2)] == [8, 8]
    lower = [from_bytes(kind, file.lower_bounds[id]) for id, kind in enumerate(wide.values(), 1)]
    assert_same_rows([lower], [(-(2**31), -0.0, Decimal("-9999999.99"))])


def test_a_widened_partition_source_and_equality_key_still_match(sinter, lake, spark):
    spark.sql(
        "CREATE TABLE db.t (i int, d decimal(9, 2), n int) PARTITIONED BY (i, d)",
        "INSERT INTO db.t VALUES (1, -1.50, 1), (1, -1.50, 2), (2, 3.25, 3)",
    )
    spark.delete_by_equality("db.t", ["i", "d", "n"], [(1, "-1.50", 1)], partition="i=1/d=-1.50")
    spark.sql(
        "ALTER TABLE db.t ALTER COLUMN i TYPE bigint",
        "ALTER TABLE db.t ALTER COLUMN d TYPE decimal(20, 2)",
        "INSERT INTO db.t VALUES (1, -1.50, 4)",
    )

    assert len(rewrite_all(sinter, lake, "db.t")) == 2

    kept = [(1, Decimal("-1.50"), 2), (1, Decimal("-1.50"), 4)]
    assert_same_rows(spark.table_rows("db.t", where="i = 1 AND d = -1.50"), kept)
    assert_same_rows(spark.table_rows("db.t"), [*kept, (2, Decimal("3.25"), 3)])


def test_evolution_inside_structs_lists_and_maps(sinter, lake, spark, duck):
    spark.sql(
        """CREATE TABLE db.t (id int, s struct<a: int, inner: struct<b: float, c: string>>,
           l array<struct<x: int, deep: array<array<string>>>>, m map<string, struct<v: int>>)""",
        """INSERT INTO db.t VALUES
           (1, null, null, null),
           (2, struct(null, null), array(), map()),
           (3, struct(1, struct(1.5, 'c')),
               array(null, struct(1, array(array('p', null), null, array())), struct(null, null)),
               map('k', struct(1), 'null', null))""",
        "ALTER TABLE db.t RENAME COLUMN s.a TO renamed",
        "ALTER TABLE db.t ADD COLUMNS (s.a string, s.inner.tags array<int>, l.element.y string,"
        " m.value.w struct<p: int, q: map<int, int>>, `odd name.1` array<struct<z: int>>)",
        "ALTER TABLE db.t DROP COLUMNS (s.inner.c, l.element.x)",
        "ALTER TABLE db.t ALTER COLUMN s.inner.b TYPE double",
        "ALTER TABLE db.t ALTER COLUMN m.value.v TYPE bigint",
        "ALTER TABLE db.t ALTER COLUMN s.inner FIRST",
        """INSERT INTO db.t VALUES (4, struct(struct(2.5, array(1)), 2, 'a'),
           array(struct(array(), 'y')), map('k', struct(2, struct(1, map(1, 2)))),
           array(struct(1)))""",
    )
    before = spark.table_rows("db.t")

    assert len(rewrite_all(sinter, lake, "db.t")) == 1

    assert_same_rows(spark.table_rows("db.t"), before)
    assert_same_rows(duck.table_rows("db.t"), before)


def test_shapes_survive_when_every_old_field_of_a_struct_is_dropped(sinter, lake, duck):
    old = {"old": [1, 2]}
    rows = {"s": [None, {"old": None}, old], "l": [None, [], [None, old, {"old": []}]]}
    table = create_exactly(lake, pa.table(rows))
    with table.update_schema() as update:
        update.add_column(("s", "new"), LongType())
        update.add_column(("l", "element", "new"), LongType())
    table.update_schema().delete_column("s.old").delete_column("l.element.old").commit()

    rewrite_all(sinter, lake, "db.t")

    new = {"new": None}
    assert_same_rows(duck.table_rows("db.t"), [(None, None), (new, []), (new, [None, new, new])])


def test_long_columns_convert_across_pages_and_row_groups(sinter, lake, duck):
    count = 30_000
    items = [None if i % 7 == 0 else [{"x": i, "y": [i] * (i % 3)}] * (i % 4) for i in range(count)]
    element = pa.struct([("x", pa.int32()), ("y", pa.list_(pa.int32()))])
    rows = pa.table(
        {"id": pa.array(range(count), pa.int32()), "l": pa.array(items, pa.list_(element))}
    )
    table = create_exactly(lake, rows, data_page_size=2000, row_group_size=11_000)
    with table.update_schema() as update:
        update.update_column("id", LongType()).add_column("flat", StringType())
        update.add_column(("l", "element", "z"), LongType()).delete_column("l.element.x")

    rewrite_all(sinter, lake, "db.t")

    expected = [
        (i, each and [{"y": item["y"], "z": None} for item in each], None)
        for i, each in enumerate(items)
    ]
    assert sorted(duck.table_rows("db.t")) == expected
