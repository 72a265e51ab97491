"""Other writers commit between a rewrite's work and its commit."""

import pytest

from support.interleave import interleave
from support.lean_format import DATA, EQUALITY, POSITION
from support.lean_table import (
    AMOUNT,
    BY_REGION,
    FIELDS,
    KEY,
    SERIAL,
    fragmented,
    make_rows,
    without,
)
from support.rows import assert_same_rows

COMPACT = ["compact", "db.t"]
CONVERT = ["rewrite-position-deletes", "--convert-equality", "db.t"]
KINDS_OF_POSITION_DELETE = [(2, "reference"), (2, "bounds"), (2, "hidden"), (3, "vector")]


def spark_serials(spark):
    return sorted(serial for (serial,) in spark.table_rows("db.t", columns="serial"))


def test_equality_delete_and_append_meanwhile_cost_no_rewrite(hooked, lake, spark):
    table = fragmented(lake)
    planned_at = table.head()["sequence-number"]
    written = set()

    def meanwhile():
        written.update(path for path in table.stray_paths() if path.endswith(".parquet"))
        table.delete_keys([2])
        table.append(make_rows([50]))

    receipt = interleave(hooked, COMPACT, {1: meanwhile})
    assert (receipt["status"], receipt["commit_attempts"]) == ("done", 2)
    assert table.serials() == spark_serials(spark) == without(51, 2)
    (output,) = (file for file in table.live() if file.path in written)
    assert output.sequence_number == planned_at
    assert output.file_sequence_number == table.head()["sequence-number"]
    assert not table.stray_paths()


def test_output_of_sequence_number_zero_stays_under_a_delete_meanwhile(hooked, lake):
    table = fragmented(lake, version=1)
    table.upgrade()
    interleave(hooked, COMPACT, {1: lambda: table.delete_keys([3])})
    assert table.serials() == without(50, 3)
    # Java's next commit drops every delete below the lowest of these.
    data = [each for each in table.manifests(table.head()) if each["content"] == DATA]
    assert min(each["min_sequence_number"] for each in data if each["added_files_count"]) == 0


def test_avro_position_delete_meanwhile_leaves_its_partition_alone(hooked, lake):
    table = fragmented(lake, "ab")
    (delete,) = table.position_files(table.places(2), "hidden")
    steps = {1: lambda: table.commit("delete", [delete.replace(file_format="AVRO")])}
    receipt = interleave(hooked, COMPACT, steps)
    assert (receipt["groups"], [each["scope"] for each in receipt["skipped"]]) == (1, ["region=a"])
    assert table.serials() == without(50, 2)


@pytest.mark.parametrize("command", [COMPACT, CONVERT])
def test_a_branch_takes_its_own_deletes_meanwhile_and_not_mains(hooked, lake, command):
    table = fragmented(lake)
    table.delete_keys([1])
    table.set_ref("audit", table.head())

    def meanwhile():
        table.commit("delete", table.position_files(table.places(2), "hidden"), ref="audit")
        table.commit("delete", table.equality_files(make_rows([3])), ref="audit")
        table.delete_positions(table.places(4))
        table.delete_keys([5])

    assert interleave(hooked, [*command, "--branch", "audit"], {1: meanwhile})["groups"] == 1
    assert table.serials() == without(50, 1, 4, 5)
    assert table.serials(table.head("audit")) == without(50, 1, 2, 3)


@pytest.mark.parametrize(("version", "naming"), KINDS_OF_POSITION_DELETE)
def test_position_deletes_meanwhile_follow_their_rows(hooked, lake, spark, version, naming):
    table = fragmented(lake, version=version)
    table.delete_positions(table.places(0, 11), naming)
    lineage = {row.values[SERIAL]: row.lineage for row in table.scan()}
    steps = {
        1: lambda: table.delete_positions(table.places(12, 49), naming),
        2: lambda: table.delete_positions(table.places(13, 30), naming),
    }
    receipt = interleave(hooked, COMPACT, steps)

    assert (receipt["deleted_records"], receipt["translated_deletes"]) == (2, 4)
    assert table.serials() == spark_serials(spark) == without(50, 0, 11, 12, 13, 30, 49)
    assert all(row.lineage == lineage[row.values[SERIAL]] for row in table.scan())
    (delete,) = table.deletes()
    assert delete.is_vector == (version == 3)
    assert delete.sequence_number == table.head()["sequence-number"]
    assert table.head()["summary"]["operation"] == "replace"
    assert not table.stray_paths()


@pytest.mark.parametrize("version", [2, 3])
def test_spark_merging_meanwhile_keeps_its_changes(hooked, lake, spark, version):
    table = fragmented(lake, version=version, properties={"write.merge.mode": "merge-on-read"})
    merge = """
        MERGE INTO db.t t USING (SELECT id FROM range(0, 50, 7)) s ON t.key = s.id
        WHEN MATCHED AND s.id % 2 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET amount = 2"""
    expected = []

    def meanwhile():
        spark.sql(merge)
        expected.extend(spark.table_rows("db.t"))

    assert interleave(hooked, COMPACT, {1: meanwhile})["translated_deletes"] == 8
    assert_same_rows(spark.table_rows("db.t"), expected)
    assert table.serials() == without(50, 0, 14, 28, 42)


def test_delete_that_hides_its_target_is_opened_not_feared(hooked, lake):
    table = fragmented(lake)

    def checkpoint():
        files = table.data_files(make_rows([50, 51]))
        table.delete_positions([(files[0], 1)], "hidden", added=files)

    receipt = interleave(hooked, COMPACT, {1: checkpoint})
    assert (receipt["status"], receipt["translated_deletes"]) == ("done", 0)
    assert table.serials() == list(range(51))


def test_removed_input_defers_only_its_group(hooked, lake):
    table = fragmented(lake, "ab")
    victim = table.places(1)[0][0]
    receipt = interleave(hooked, COMPACT, {1: lambda: table.commit("delete", removed=[victim])})

    (deferred,) = receipt["deferred"]
    assert (receipt["status"], receipt["groups"], deferred["scope"]) == ("done", 1, "region=b")
    assert victim.path in deferred["reason"]
    assert table.serials() == without(50, 1, 3, 5, 7, 9)
    assert not table.stray_paths()


@pytest.mark.parametrize("command", [COMPACT, CONVERT])
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("undone", ["position", "equality"])
def test_rollback_of_an_applied_delete_keeps_its_rows(hooked, lake, command, version, undone):
    table = fragmented(lake, version=version)
    table.delete_keys([4])
    before = table.head()
    if undone == "position":
        table.delete_positions(table.places(3))
    else:
        table.delete_keys([3])

    receipt = interleave(hooked, command, {1: lambda: table.set_ref("main", before)})
    assert receipt["status"] == "deferred"
    assert "brought back" in receipt["deferred"][0]["reason"]
    assert table.serials() == without(50, 4)


def test_translated_delete_that_is_rolled_back_is_not_committed(hooked, lake):
    table = fragmented(lake)
    before = table.head()
    steps = {
        1: lambda: table.delete_positions(table.places(3)),
        2: lambda: table.set_ref("main", before),
    }
    assert interleave(hooked, COMPACT, steps)["status"] == "done"
    assert table.serials() == list(range(50))


def test_older_equality_delete_that_returns_is_a_conflict(hooked, lake):
    table = fragmented(lake)
    fork = table.head()
    table.delete_keys([3])
    with_delete = table.head()
    table.set_ref("main", fork)
    table.commit("append")

    receipt = interleave(hooked, COMPACT, {1: lambda: table.set_ref("main", with_delete)})
    assert "too old" in receipt["deferred"][0]["reason"]
    assert table.serials() == without(50, 3)


@pytest.mark.parametrize(("key", "gone"), [(3, [3]), (None, [])])
def test_equality_delete_on_a_dropped_column_meanwhile_is_a_conflict(
    hooked, sinter, lake, key, gone
):
    table = fragmented(lake)
    table.delete_keys([4])
    late = table.equality_files([{KEY: key}])
    table.set_fields([field for field in FIELDS if field["id"] != KEY])

    receipt = interleave(hooked, COMPACT, {1: lambda: table.commit("delete", late)})
    assert table.serials() == without(50, 4, *gone)
    assert "has been dropped" in receipt["deferred"][0]["reason"]
    sinter(*COMPACT)
    assert table.serials() == without(50, 4, *gone)
    assert len(table.live()) == 1


def test_conversion_does_not_count_on_a_position_delete_that_is_rolled_back(hooked, lake):
    table = fragmented(lake)
    place = table.places(3)
    table.delete_keys([3])
    before = table.head()
    table.delete_positions(place)

    interleave(hooked, CONVERT, {1: lambda: table.set_ref("main", before)})
    assert table.serials() == without(50, 3)


def test_history_expired_meanwhile_is_no_conflict(hooked, lake):
    table = fragmented(lake)

    def meanwhile():
        table.delete_positions(table.places(5), "hidden")
        table.commit("append", table.data_files(make_rows([50])), merge_manifests=True)
        table.forget_history()

    assert interleave(hooked, COMPACT, {1: meanwhile})["status"] == "done"
    assert table.serials() == without(51, 5)


def test_schema_change_meanwhile_rewrites_under_the_new_schema(hooked, lake):
    table = fragmented(lake)
    fields = [field for field in FIELDS if field["id"] != AMOUNT]
    receipt = interleave(hooked, COMPACT, {1: lambda: table.set_fields(fields)})

    assert (receipt["status"], receipt["replanned_groups"]) == ("done", 1)
    (output,) = table.refresh().live()
    assert AMOUNT not in table.stored_rows(output)[0]
    assert not table.stray_paths()


def test_row_ids_first_given_meanwhile_are_kept(hooked, lake):
    table = fragmented(lake)
    table.upgrade()
    lineage = {}

    def meanwhile():
        table.append(make_rows([50]))
        lineage.update({row.values[SERIAL]: row.lineage for row in table.scan()})

    assert interleave(hooked, COMPACT, {1: meanwhile})["replanned_groups"] == 1
    assert {row.values[SERIAL]: row.lineage for row in table.refresh().scan()} == lineage


def test_conversion_meanwhile_is_translated(hooked, sinter, lake):
    table = fragmented(lake)
    table.delete_keys([1])

    def meanwhile():
        table.delete_keys([22])
        sinter(*CONVERT)

    assert interleave(hooked, COMPACT, {1: meanwhile})["translated_deletes"] == 1
    assert table.serials() == without(50, 1, 22)


def test_vector_meanwhile_is_merged_into_the_converted_one(hooked, lake):
    table = fragmented(lake, version=3)
    table.delete_keys([1])
    interleave(hooked, CONVERT, {1: lambda: table.delete_positions(table.places(2))})

    assert table.serials() == without(50, 1, 2)
    (vector,) = table.deletes()
    assert vector.record["record_count"] == 2


def test_java_compaction_planned_before_a_conversion_notices_it(sinter, lake, spark):
    table = fragmented(lake, file_count=1)
    (source,) = table.live()
    (copy,) = table.data_files(table.stored_rows(source))
    java = spark.java_table("db.t")
    start = java.currentSnapshot()
    builder = spark.iceberg.DataFiles.builder(java.spec()).withPath(copy.path).withRecordCount(10)
    rewrite = java.newRewrite().validateFromSnapshot(start.snapshotId())
    rewrite.dataSequenceNumber(start.sequenceNumber())
    rewrite.deleteFile(start.addedDataFiles(java.io()).iterator().next())
    rewrite.addFile(builder.withFileSizeInBytes(copy.record["file_size_in_bytes"]).build())

    table.delete_keys([3])
    sinter(*CONVERT)
    with pytest.raises(Exception, match="found new position delete for replaced data file"):
        rewrite.commit()
    assert spark_serials(spark) == without(10, 3)


def test_java_delete_planned_before_a_compaction_notices_it(sinter, lake, spark):
    table = fragmented(lake)
    java = spark.java_table("db.t")
    delta = java.newRowDelta().validateFromSnapshot(java.currentSnapshot().snapshotId())
    paths = spark.jvm.java.util.ArrayList()
    paths.add(table.live()[0].path)
    delta.validateDataFilesExist(paths)

    sinter(*COMPACT)
    with pytest.raises(Exception, match="missing data files"):
        delta.commit()


class TestMigration:
    MIGRATE = (*COMPACT, "--migrate-spec")

    @pytest.fixture
    def table(self, lake):
        table = fragmented(lake, "ab")
        table.set_partition_fields([BY_REGION | {"field-id": 1002, "name": "area"}])
        return table

    def test_files_move_only_when_asked(self, sinter, table, spark):
        sinter(*COMPACT)
        assert {file.spec_id for file in table.refresh().live()} == {0}
        sinter(*self.MIGRATE)
        assert sorted(file.scope for file in table.refresh().live()) == [(1, ("a",)), (1, ("b",))]
        assert spark_serials(spark) == list(range(50))

    def test_rows_of_several_old_partitions_end_in_one_file(self, sinter, table):
        table.set_partition_fields([])
        sinter(*self.MIGRATE, "--min-input-files", 2)
        assert len(table.refresh().live()) == 1

    def test_equality_delete_in_a_new_partition_meanwhile_defers_its_group(self, hooked, table):
        receipt = interleave(hooked, self.MIGRATE, {1: lambda: table.delete_keys([2], "ab")})
        assert [each["scope"] for each in receipt["deferred"]] == ["region=a"]
        assert table.serials() == list(range(50))

    @pytest.mark.parametrize("flags", [(), ("--commit-size", 1)])
    def test_equality_delete_under_an_old_spec_meanwhile_defers_all(self, hooked, table, flags):
        steps = {1: lambda: table.delete_keys([2], "ab", spec_id=0)}
        assert len(interleave(hooked, (*self.MIGRATE, *flags), steps)["deferred"]) == 2
        table.refresh().delete_keys([3], "ab", spec_id=0)
        assert table.serials() == without(50, 2, 3)

    def test_refused_while_the_newest_equality_deletes_use_an_old_spec(self, sinter, table):
        table.delete_keys([2], "ab", spec_id=0)
        assert "old partition spec" in sinter.json(*self.MIGRATE, status=1)["tables"][0]["error"]
        table.delete_keys([99], "ab", field_ids=(KEY,))
        sinter(*self.MIGRATE)
        assert table.serials() == without(50, 2)
        assert {file.spec_id for file in table.live(content=DATA)} == {1}
        assert not table.live(content=EQUALITY) and not table.live(content=POSITION)
