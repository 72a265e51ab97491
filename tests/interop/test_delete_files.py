"""Which deletes apply, which are dropped, and how they are merged and converted."""

import pytest

from support.lake import local_path
from support.lean_format import DATA, EQUALITY, POSITION
from support.lean_table import (
    AMOUNT,
    BY_REGION,
    FIELDS,
    KEY,
    REGION,
    SERIAL,
    LeanTable,
    fragmented,
    make_rows,
    without,
)

MERGE = "rewrite-position-deletes"
CONVERT = (MERGE, "--convert-equality")


@pytest.fixture
def run(sinter):
    """Runs a command on db.t and returns its receipt."""
    return lambda *words, **options: sinter.json(*words, "db.t", **options)["tables"][0]


def spark_serials(spark):
    return sorted(serial for (serial,) in spark.table_rows("db.t", columns="serial"))


@pytest.mark.parametrize("command", [("convert-deletes",), CONVERT])
def test_equality_deletes_match_nulls_in_their_own_partition_only(run, lake, spark, command):
    table = LeanTable(lake, "t", partition_fields=[BY_REGION])
    keys = [(key, region) for region in "ab" for key in (None, 1, 2)]
    table.append([{KEY: k, REGION: r, AMOUNT: n, SERIAL: n} for n, (k, r) in enumerate(keys)])
    table.delete_keys([1])
    table.commit("delete", table.equality_files([{KEY: None, REGION: "a"}]))
    upsert = [{KEY: 2, REGION: "a", SERIAL: 6}]
    table.commit("overwrite", table.data_files(upsert) + table.equality_files(upsert))
    assert spark_serials(spark) == [3, 4, 5, 6]

    table.commit("delete", table.equality_files([{AMOUNT: 4, REGION: "b"}], (AMOUNT,)))
    table.set_fields([field for field in FIELDS if field["id"] != AMOUNT])
    run(*command)
    assert table.serials() == spark_serials(spark) == [3, 5, 6]
    assert not table.live(content=EQUALITY)


@pytest.mark.parametrize("command", [("convert-deletes",), CONVERT])
def test_key_that_was_required_then_widened_then_dropped_still_matches(run, lake, command):
    code = {"id": 5, "name": "code", "type": "int", "required": True}
    table = LeanTable(lake, "t")
    table.set_fields([*FIELDS, code])
    table.append([row | {5: row[KEY]} for row in make_rows(range(10))])
    table.set_fields([*FIELDS, code | {"type": "long"}])
    deletes = table.equality_files([{5: 3}, {5: 2**32 + 4}], (5,))
    table.set_fields(FIELDS)
    table.append(make_rows(range(10, 20)))
    table.commit("delete", deletes)

    run(*command)
    assert table.serials() == without(20, 3)
    assert not table.live(content=EQUALITY)


@pytest.mark.parametrize("command", [("convert-deletes",), CONVERT])
def test_key_that_a_file_lacks_is_its_partition_value_or_default(run, lake, command):
    table = LeanTable(lake, "t", 3, [BY_REGION])
    table.set_fields([field for field in FIELDS if field["id"] != REGION])
    files = table.data_files(make_rows(range(10), "ab"))
    code = {"id": 5, "name": "code", "type": "int", "required": False, "initial-default": 7}
    table.set_fields([*FIELDS, code])
    table.commit("append", files)
    table.set_partition_fields([])
    by_region = [{KEY: 0, REGION: "a"}, {KEY: 1, REGION: "a"}, {KEY: 2, REGION: None}]
    table.commit("delete", table.equality_files(by_region, (KEY, REGION)))
    table.commit("delete", table.equality_files([{KEY: 7, 5: 7}, {KEY: 8, 5: None}], (KEY, 5)))

    run(*command)
    assert table.serials() == without(10, 0, 7)
    assert not table.live(content=EQUALITY)


def test_equality_delete_under_a_void_spec_reaches_every_partition(run, lake):
    table = fragmented(lake, "ab", version=1)
    table.set_partition_fields([BY_REGION | {"transform": "void"}])
    table.upgrade()
    table.delete_keys([2, 3])
    assert run("compact", "--where", "region = 'a'")["deleted_records"] == 1
    assert table.serials() == without(50, 2, 3)
    run("convert-deletes")
    assert table.serials() == without(50, 2, 3)
    assert not table.deletes()


def test_delete_of_data_from_before_an_upgrade_is_not_dead(run, lake):
    table = fragmented(lake, version=1, file_count=1)
    table.upgrade()
    table.delete_positions(table.places(1), "hidden")
    table.commit("delete", table.equality_files(make_rows([2])), merge_manifests=True)
    assert run("compact")["status"] == run(MERGE)["status"] == "nothing-to-do"
    assert table.serials() == without(10, 1, 2)


@pytest.mark.parametrize(("version", "remaining"), [(2, 2), (3, 1)])
def test_delete_file_stays_while_one_of_its_targets_does(run, lake, spark, version, remaining):
    table = fragmented(lake, version=version, file_count=1)
    table.append(make_rows(range(10, 12)))
    table.delete_positions(table.places(0, 10), "hidden")
    size_bytes = table.places(1)[0][0].record["file_size_in_bytes"]

    assert run("compact", "--target-file-size", size_bytes * 2 // 3)["rewritten_data_files"] == 1
    assert table.serials() == spark_serials(spark) == without(12, 0, 10)
    (delete,) = table.deletes()
    assert delete.record["record_count"] == remaining
    assert local_path(delete.path).exists()


def test_global_equality_delete_stays_for_data_of_another_spec(run, lake):
    table = fragmented(lake, "ab")
    table.set_partition_fields([])
    table.delete_keys([2, 3])
    run("convert-deletes", "--where", "region = 'a'")
    assert len(table.refresh().deletes()) == 1
    assert table.serials() == without(50, 2, 3)
    run("convert-deletes")
    assert table.serials() == without(50, 2, 3)
    assert not table.deletes()


@pytest.mark.parametrize("version", [2, 3])
def test_dead_deletes_go_in_the_compaction_commit_despite_a_cold_partition(run, lake, version):
    table = LeanTable(lake, "t", version, [BY_REGION])
    table.append(make_rows([50], "z"))
    for start in range(0, 50, 10):
        table.append(make_rows(range(start, start + 10)))
    table.delete_keys([1], measured=False)
    table.delete_positions(table.places(2, 12), "hidden")

    planned = run("compact", "--dry-run")
    receipt = run("compact")
    assert len(receipt["snapshot_ids"]) == 1
    assert planned["removed_delete_files"] == receipt["removed_delete_files"] == version
    assert table.serials() == without(51, 1, 2, 12)
    assert not table.deletes()


@pytest.mark.parametrize("command", ["compact", "convert-deletes", MERGE])
def test_dangling_deletes_are_dropped_without_touching_data(run, lake, command):
    table = fragmented(lake, file_count=2)
    table.delete_positions(table.places(1), "hidden")
    table.commit("delete", removed=[table.places(2)[0][0]])
    table.delete_keys([99])

    receipt = run(command)
    assert (receipt["groups"], receipt["removed_delete_files"]) == (0, 2)
    assert table.serials() == list(range(10, 20))
    assert run(command)["status"] == "nothing-to-do"


def test_converting_rewrites_only_files_whose_keys_can_match(run, lake):
    table = fragmented(lake)
    table.delete_keys([12, 15])
    assert run("convert-deletes")["rewritten_data_files"] == 1
    assert table.serials() == without(50, 12, 15)


@pytest.mark.parametrize(
    ("version", "granularity", "file_count"),
    [(2, None, 2), (2, "file", 2), (2, "partition", 1), (3, None, 2)],
)
def test_merged_deletes_keep_their_highest_sequence_number(
    run, lake, spark, version, granularity, file_count
):
    properties = {"write.delete.granularity": granularity} if granularity else {}
    table = fragmented(lake, properties=properties)
    for serial in (1, 2, 3):
        table.delete_positions(table.places(serial, serial + 10), "hidden")
    highest = table.head()["sequence-number"]
    table.append(make_rows([50]))
    if version == 3:
        table.upgrade()
    data = {file.path for file in table.live(content=DATA)}

    run(MERGE)
    assert table.serials() == spark_serials(spark) == without(51, 1, 2, 3, 11, 12, 13)
    assert {file.path for file in table.live(content=DATA)} == data
    merged = [(file.sequence_number, file.is_vector) for file in table.deletes()]
    assert merged == [(highest, version == 3)] * file_count
    assert table.head()["summary"]["operation"] == "replace"
    assert run(MERGE)["status"] == "nothing-to-do"


def test_merging_never_makes_more_delete_files_unless_the_table_asks(run, lake):
    table = fragmented(lake)
    for serial in (1, 2):
        table.delete_positions(table.places(*range(serial, 50, 10)), "hidden")
    assert run(MERGE)["after"]["delete_files"] == 1


@pytest.mark.parametrize("version", [2, 3])
def test_conversion_commits_as_a_delete_with_its_own_sequence_number(run, lake, spark, version):
    table = fragmented(lake, "ab", version)
    table.delete_positions(table.places(0))
    table.delete_keys([0, 2, 13], "ab")
    assert "--convert-equality" in run(MERGE)["reason"]

    assert run(*CONVERT)["converted_deletes"] == 2
    assert table.serials() == spark_serials(spark) == without(50, 0, 2, 13)
    assert table.head()["summary"]["operation"] == "delete"
    kinds = {(file.content, file.sequence_number) for file in table.deletes()}
    assert kinds == {(POSITION, table.head()["sequence-number"])}


def test_global_equality_delete_is_converted_in_one_commit(run, lake):
    table = fragmented(lake, "ab")
    table.set_partition_fields([])
    table.delete_keys([2, 3])

    assert run(*CONVERT, "--where", "region = 'a'")["converted_deletes"] == 1
    assert run(*CONVERT, "--where", "region = 'a'")["status"] == "nothing-to-do"
    assert len(run(*CONVERT, "--commit-size", 1)["snapshot_ids"]) == 1
    assert table.serials() == without(50, 2, 3)
    assert not table.live(content=EQUALITY)


@pytest.mark.parametrize("command", ["compact", MERGE])
def test_damaged_delete_file_fails_its_partition_and_is_kept(run, lake, command):
    table = fragmented(lake, "ab")
    for serial in (0, 2):
        table.delete_positions(table.places(serial, serial + 1), "hidden")
    damaged = next(file for file in table.deletes() if file.scope[1] == ("a",))
    local_path(damaged.path).write_bytes(local_path(damaged.path).read_bytes()[:-20])

    receipt = run(command, status=1)
    assert damaged.path in receipt["error"]
    assert receipt["groups"] == 1
    assert damaged.path in {file.path for file in table.refresh().deletes()}
