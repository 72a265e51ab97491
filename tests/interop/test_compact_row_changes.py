"""Tables that Spark's MERGE, UPDATE and DELETE changed read the same after each rewrite."""

import pytest

from support.compaction import TABLE, paths, rewrite
from support.rows import assert_same_rows

LINEAGE = "*, _row_id, _last_updated_sequence_number"


def create(spark, version, mode="merge-on-read", granularity="file"):
    properties = {f"write.{verb}.mode": mode for verb in ("delete", "update", "merge")}
    properties |= {"format-version": version, "write.delete.granularity": granularity}
    settings = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint, part int, note string, tags array<bigint>)"
        f" PARTITIONED BY (part) TBLPROPERTIES ({settings})",
        *[f"INSERT INTO {TABLE} {rows(first, first + 100, 'first')}" for first in (0, 100)],
    )


def rows(first, end, note):
    return (
        f"SELECT id, int(id % 2) AS part, concat('{note} ', id) AS note,"
        f" if(id % 5 = 0, NULL, sequence(0, id % 3)) AS tags FROM range({first}, {end})"
    )


def change_rows(spark, step):
    spark.sql(
        f"DELETE FROM {TABLE} WHERE id % 11 = {step}",
        f"UPDATE {TABLE} SET note = 'updated', part = 1 - part WHERE id % 7 = {step}",
        f"""MERGE INTO {TABLE} t USING ({rows(170 + step, 220 + step * 9, "merged")}) s
            ON t.id = s.id
            WHEN MATCHED AND s.id % 3 = 0 THEN DELETE
            WHEN MATCHED THEN UPDATE SET *
            WHEN NOT MATCHED THEN INSERT *""",
    )


def rewrite_and_compare(sinter, spark, columns, command, *flags):
    # Spark uses its vectorised reader only when no nested column is selected.
    selections = [columns, columns.replace("*", "id, part, note")]
    before = [spark.table_rows(TABLE, columns=each) for each in selections]
    rewrite(sinter, *flags, command=command)
    for each, expected in zip(selections, before):
        assert_same_rows(spark.table_rows(TABLE, columns=each), expected, f"{command}: {each}")


@pytest.mark.parametrize(
    ("version", "mode", "granularity"),
    [
        ("2", "merge-on-read", "file"),
        ("2", "merge-on-read", "partition"),
        ("3", "merge-on-read", "file"),
        ("3", "copy-on-write", "file"),
    ],
)
def test_compaction_between_changes(sinter, lake, spark, duck, version, mode, granularity):
    create(spark, version, mode, granularity)
    columns = LINEAGE if version == "3" else "*"
    for step, check in enumerate([[], ["--verify", "full"]]):
        change_rows(spark, step)
        assert bool(lake.delete_files(TABLE)) == (mode == "merge-on-read")
        rewrite_and_compare(sinter, spark, columns, "compact", "--rewrite-all", *check)
        assert (len(paths(lake)), lake.delete_files(TABLE)) == (2, [])

    assert_same_rows(duck.table_rows(TABLE), spark.table_rows(TABLE))
    assert_same_rows(lake.rows(TABLE), spark.table_rows(TABLE))


@pytest.mark.parametrize("version", ["2", "3"])
def test_converting_deletes_of_every_kind(sinter, lake, spark, version):
    create(spark, version)
    change_rows(spark, 0)
    spark.delete_by_equality(TABLE, ["id"], [(2,), (4,), (5,), (202,)], "part=0")
    columns = LINEAGE if version == "3" else "*"

    data = paths(lake)
    rewrite_and_compare(sinter, spark, columns, "rewrite-position-deletes", "--convert-equality")
    assert paths(lake) == data
    assert not any(file.equality_ids for file in lake.delete_files(TABLE))

    change_rows(spark, 1)
    rewrite_and_compare(sinter, spark, columns, "convert-deletes")
    assert lake.delete_files(TABLE) == []


def test_lineage_survives_an_upgrade_between_compactions(sinter, lake, spark):
    create(spark, "2")
    rewrite_and_compare(sinter, spark, "*", "compact", "--rewrite-all")
    spark.sql(
        f"DELETE FROM {TABLE} WHERE id = 50",
        f"ALTER TABLE {TABLE} SET TBLPROPERTIES ('format-version' = '3')",
        f"INSERT INTO {TABLE} {rows(200, 220, 'second')}",
        f"DELETE FROM {TABLE} WHERE id IN (71, 210)",
    )
    rewrite_and_compare(sinter, spark, LINEAGE, "compact", "--rewrite-all")

    spark.sql(f"INSERT INTO {TABLE} {rows(300, 320, 'third')}")
    counts = spark.table_rows(TABLE, columns="count(*), count(DISTINCT _row_id)")
    assert counts == [(237, 237)]


def test_rows_without_ids_get_distinct_ones_on_the_first_v3_commit(sinter, lake, spark):
    create(spark, "2")
    spark.sql(f"ALTER TABLE {TABLE} SET TBLPROPERTIES ('format-version' = '3')")
    rewrite_and_compare(sinter, spark, "*", "compact", "--rewrite-all", "--where", "part = 0")
    assert spark.table_rows(TABLE, columns="count(DISTINCT _row_id)") == [(200,)]
    rewrite_and_compare(sinter, spark, LINEAGE, "compact", "--rewrite-all")
