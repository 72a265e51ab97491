"""expire-data: which partitions go, and which delete files go with them."""

import datetime
import time
from functools import partial

import pyarrow as pa
import pytest
from pyiceberg import transforms

from support.compaction import TABLE, rewrite
from support.interleave import interleave

NOW = datetime.datetime(2040, 6, 15, 12, 30)
CUTOFF = NOW - datetime.timedelta(days=30)
expire = partial(rewrite, command="expire-data")

# The id of each is its place in the list.
TIMES = [
    datetime.datetime(1969, 12, 31, 23),
    datetime.datetime(2039, 12, 31, 23, 59, 59, 999999),
    datetime.datetime(2040, 4, 30, 23, 59, 59, 999999),
    datetime.datetime(2040, 5, 15, 23, 59, 59, 999999),
    datetime.datetime(2040, 5, 16, 11, 59, 59, 999999),
    datetime.datetime(2040, 5, 16, 12),
    datetime.datetime(2040, 5, 16, 12, 45),
    None,
]


def create(lake, kind, transform, **properties):
    schema = pa.schema([("id", pa.int64()), ("at", kind), ("other", pa.date32())])
    table = lake.catalog.create_table(TABLE, schema, properties=properties)
    if transform:
        with table.update_spec() as spec:
            spec.add_field("at", transform)
    return table


def append(table, times, first_id=0):
    schema = table.schema().as_arrow()
    at = pa.array(times, pa.timestamp("us")).cast(schema.field("at").type, safe=False)
    ids = range(first_id, first_id + len(times))
    table.refresh().append(pa.table([ids, at, [None] * len(times)], schema=schema))


def ids(lake):
    return sorted(row[0] for row in lake.rows(TABLE))


def age_of(moment):
    return f"{int(time.time() - moment.replace(tzinfo=datetime.UTC).timestamp())}s"


@pytest.fixture
def in_2040(hooked):
    """A dry run, since the storage's clock would refuse the commit."""
    offset_ms = int((NOW.replace(tzinfo=datetime.UTC).timestamp() - time.time()) * 1000)
    arguments = ["expire-data", TABLE, "--older-than", "30d", "--dry-run"]
    clock = {"SINTER_HOOK_CLOCK_OFFSET_MS": offset_ms}
    return lambda: hooked.json(*arguments, env=clock)["tables"][0]


@pytest.mark.parametrize(
    ("kind", "transform", "expired_count"),
    [
        (pa.timestamp("us"), transforms.YearTransform(), 2),
        (pa.timestamp("us", "UTC"), transforms.MonthTransform(), 3),
        (pa.timestamp("us"), transforms.DayTransform(), 4),
        (pa.timestamp("us", "UTC"), transforms.HourTransform(), 5),
        (pa.timestamp("us"), transforms.IdentityTransform(), 6),
        (pa.date32(), transforms.IdentityTransform(), 4),
        (pa.date32(), transforms.MonthTransform(), 3),
    ],
    ids=str,
)
def test_only_partitions_entirely_before_the_cutoff_go(
    lake, in_2040, kind, transform, expired_count
):
    append(create(lake, kind, transform), TIMES)
    stored = lake.stored_files()
    receipt = in_2040()
    assert receipt["cutoff"].startswith(CUTOFF.isoformat(timespec="minutes"))
    id_ranges = {
        file.file_path: (file.file_size_in_bytes, int.from_bytes(file.upper_bounds[1], "little"))
        for file in lake.data_files(TABLE)
    }
    old = {path: size for path, (size, last_id) in id_ranges.items() if last_id < expired_count}
    assert {file["path"]: file["size_bytes"] for file in receipt["files"]} == old
    assert (receipt["expired_records"], receipt["undated_files"]) == (expired_count, 1)
    assert receipt["expired_bytes"] == sum(old.values())
    assert lake.stored_files() == stored


def day(number):
    return datetime.datetime(2020, 1, number, 12)


@pytest.mark.parametrize("version", ["1", "2"])
def test_files_of_a_spec_without_the_column_stay(lake, sinter, version):
    table = create(lake, pa.timestamp("us"), None, **{"format-version": version})
    append(table, [day(1)])
    with table.update_spec() as spec:
        spec.add_field("at", transforms.DayTransform())
    append(table, [day(1), day(2), day(3), None], first_id=1)

    receipt = expire(sinter, "--older-than", age_of(day(3)))

    assert ids(lake) == [0, 3, 4]
    assert sorted(receipt["partitions"]) == ["at_day=2020-01-01", "at_day=2020-01-02"]
    assert lake.table(TABLE).current_snapshot().summary.operation.value == "delete"
    expire(sinter, "--older-than", age_of(day(3)), outcome="nothing-to-do")
    expire(sinter, "--older-than", "100000000d", outcome="nothing-to-do")
    sinter("undo", receipt["run"])
    assert ids(lake) == [0, 1, 2, 3, 4]


def test_it_must_be_clear_which_column_gives_the_age(lake, sinter):
    def refusal(*flags):
        return sinter("expire-data", TABLE, *flags, status=2).stderr

    table = create(lake, pa.timestamp("us"), transforms.BucketTransform(2))
    assert "needs --older-than" in refusal()
    assert "not partitioned by a date or timestamp" in refusal("--older-than", "1d")
    with table.update_spec() as spec:
        spec.remove_field("at_bucket_2")
        spec.add_field("at", transforms.DayTransform()).add_identity("other")
    append(table, [day(1)])
    assert "(at, other); choose one with --column" in refusal("--older-than", "1d")
    assert "those are: at, other" in refusal("--older-than", "1d", "--column", "id")
    expire(sinter, "--older-than", "1d", "--column", "other", outcome="nothing-to-do")
    expire(sinter, "--older-than", "1d", "--column", "at")
    assert ids(lake) == []


def test_a_partition_goes_whole_even_if_it_grows_meanwhile(lake, hooked, sinter):
    table = create(lake, pa.timestamp("us"), transforms.DayTransform())
    append(table, [day(1), day(5)])
    arguments = ["expire-data", TABLE, "--older-than", age_of(day(3))]
    receipt = interleave(hooked, arguments, {1: lambda: append(table, [day(1), day(6)], 2)})
    assert (ids(lake), receipt["expired_files"]) == ([1, 3], 2)

    append(table, [day(7)], 4)
    assert "later commits could not" in sinter("undo", receipt["run"], status=1).stderr
    assert ids(lake) == [1, 3, 4]


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_go_with_their_partitions_and_no_others(lake, sinter, spark, version):
    values = ", ".join(f"({10 * d + n}, DATE '2020-01-0{d}')" for d in (1, 5) for n in range(4))
    spark.sql(
        f"CREATE TABLE {TABLE} (id INT, day DATE) USING iceberg PARTITIONED BY (day) TBLPROPERTIES"
        f" ('format-version' = '{version}', 'write.delete.mode' = 'merge-on-read')",
        f"INSERT INTO {TABLE} VALUES {values}",
        f"DELETE FROM {TABLE} WHERE id IN (10, 50)",
    )
    spark.delete_by_equality(TABLE, ["id"], [(11,)], "day=2020-01-01")
    spark.delete_by_equality(TABLE, ["id"], [(51,)], "day=2020-01-05")
    spark.sql(f"ALTER TABLE {TABLE} DROP PARTITION FIELD day")
    spark.delete_by_equality(TABLE, ["id"], [(12,), (52,)])

    receipt = expire(sinter, "--older-than", age_of(day(3)))

    assert (receipt["removed_delete_files"], receipt["after"]["delete_files"]) == (2, 3)
    assert spark.table_rows(TABLE, columns="id") == [(53,)]
    sinter("verify", TABLE, "--deep")
