"""rollback and undo: they bring back the old state, and never at the cost of a later commit."""

import datetime
import time
from functools import partial

import pytest

from support.compaction import TABLE, rewrite
from support.interleave import interleave
from support.lake import local_path
from support.lean_format import DATA
from support.lean_table import BY_REGION, SERIAL, fragmented, make_rows, without
from support.rows import assert_same_rows

rollback = partial(rewrite, command="rollback")


def undo(sinter, receipt, *flags, outcome="done"):
    status = 1 if outcome == "failed" else 0
    (result,) = sinter.json("undo", receipt["run"], *flags, status=status)["tables"]
    assert result["status"] == outcome, result
    return result


def assert_refused(sinter, table, receipt, reason):
    location, stored = table.refresh().metadata_location, table.stored_paths()
    assert reason in undo(sinter, receipt, outcome="failed")["error"]
    assert (table.refresh().metadata_location, table.stored_paths()) == (location, stored)


def lineages(table):
    return {row.values[SERIAL]: row.lineage for row in table.refresh().scan()}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_rollback_moves_the_head_and_can_be_undone(lake, sinter, version):
    table = fragmented(lake, version=version)
    target = table.metadata["snapshots"][1]["snapshot-id"]
    planned = rollback(sinter, "--snapshot", target, "--dry-run", outcome="planned")
    assert [file["action"] for file in planned["files"]] == ["drop"] * 3
    assert table.serials() == without(50)

    receipt = rollback(sinter, "--snapshot", target)
    assert (receipt["dropped_snapshots"], receipt["after"]["records"]) == (3, 20)
    assert table.serials() == without(20)
    assert version == 1 or len(lake.rows(TABLE)) == 20
    rollback(sinter, "--snapshot", target, outcome="nothing-to-do")
    undo(sinter, receipt)
    assert table.serials() == without(50)

    receipt = rollback(sinter, "--snapshot", target)
    table.refresh().append(make_rows([99]))
    assert_refused(sinter, table, receipt, "would lose commits")


def test_a_time_picks_the_last_snapshot_not_after_it(lake, sinter):
    table = fragmented(lake, file_count=1)
    for serial in (10, 11):
        time.sleep(0.005)
        table.append(make_rows([serial]))
    zone = datetime.timezone(datetime.timedelta(hours=2))
    epoch = datetime.datetime.fromtimestamp(0, zone)
    first_ms, second_ms, _ = (each["timestamp-ms"] for each in table.metadata["snapshots"])

    def go_to(time_ms, **options):
        moment = epoch + datetime.timedelta(milliseconds=time_ms)
        return rollback(sinter, "--time", moment.isoformat(), **options)

    assert go_to(second_ms)["after"]["records"] == 11
    assert go_to(second_ms - 1)["after"]["records"] == 10
    assert "goes back only to" in go_to(first_ms - 1, outcome="failed")["error"]


def test_a_rollback_refuses_doubtful_targets(lake, sinter):
    table = fragmented(lake, file_count=2)
    first, second = table.metadata["snapshots"]
    table.set_ref("main", first)
    sideways = ["--snapshot", second["snapshot-id"]]
    assert "--force" in rollback(sinter, *sideways, outcome="failed")["error"]
    assert "no snapshot 5" in rollback(sinter, "--snapshot", 5, outcome="failed")["error"]
    rollback(sinter, *sideways, "--force")

    (file,) = table.refresh().live(first)
    table.commit("delete", removed=[file])
    local_path(file.path).unlink()
    assert file.path in rollback(sinter, *sideways, outcome="failed")["error"]
    for arguments in ([TABLE], [TABLE, "--time", "noon"], ["db.*", *sideways]):
        sinter("rollback", *arguments, status=2)


def test_a_rollback_gets_away_from_an_unreadable_head(lake, sinter):
    table = fragmented(lake, file_count=2)
    local_path(table.head()["manifest-list"]).unlink()
    assert rollback(sinter, "--snapshot", table.head()["parent-snapshot-id"])["warnings"]
    assert table.serials() == without(10)


@pytest.mark.parametrize("command", ["rollback", "undo"])
def test_moving_back_never_drops_a_commit_made_meanwhile(lake, sinter, hooked, command):
    table = fragmented(lake)
    target, run = table.head()["snapshot-id"], rewrite(sinter)["run"]
    arguments = ["undo", run] if command == "undo" else ["rollback", TABLE, "--snapshot", target]
    steps = {1: lambda: table.refresh().append(make_rows([50]))}
    assert "another writer" in interleave(hooked, arguments, steps, status=1)["error"]
    assert table.serials() == without(51)


@pytest.mark.parametrize("command", ["compact", "rewrite-manifests"])
def test_a_run_at_the_head_is_rolled_back(lake, sinter, command):
    table = fragmented(lake, "ab")
    head = table.head()
    receipt = rewrite(sinter, *["--commit-size", 1] * (command == "compact"), command=command)
    assert undo(sinter, receipt)["method"] == "rollback"
    assert table.refresh().head() == head
    undo(sinter, receipt, outcome="nothing-to-do")


@pytest.mark.parametrize("branch", ["main", "side"])
def test_a_run_that_was_killed_after_its_commit_can_be_undone(lake, sinter, hooked, branch):
    table = fragmented(lake)
    head = table.head()
    table.set_ref("side", head)
    fault = {"SINTER_HOOK_FAULT": "kill-after:1"}
    hooked("compact", TABLE, "--branch", branch, status=None, env=fault)
    assert table.refresh().head(branch) != head
    undo(sinter, sinter.json("runs")["runs"][0])
    assert table.refresh().head() == table.head("side") == head


@pytest.mark.parametrize("version", [1, 2, 3])
def test_under_later_commits_the_old_files_are_copied_back(lake, sinter, version):
    table = fragmented(lake, "ab", version)
    if version > 1:
        table.delete_keys([3], "ab")
        table.delete_positions(table.places(14, 25), "hidden")
    old = table.live(content=DATA)
    receipt = rewrite(sinter, "--commit-size", 1)
    written = table.refresh().live(content=DATA)
    (later,) = table.append(make_rows([50]))
    if version > 1:
        table.delete_keys([7], "ab")
    before = lineages(table)
    for file in written:
        local_path(file.path).write_bytes(b"The reason for the undo may be that these are bad.")

    planned = undo(sinter, receipt, "--dry-run", outcome="planned")
    copied = {file["path"] for file in planned["files"] if file["action"] == "copy"}
    assert copied == {file.path for file in old}
    result = undo(sinter, receipt)

    def describe(file):
        fields = file.replace(file_path=None).facts
        return local_path(file.path).read_bytes(), file.sequence_number, fields

    assert lineages(table) == before
    copies = [file for file in table.live(content=DATA) if file.path != later.path]
    assert not copied & {file.path for file in copies}
    by_content = partial(sorted, key=lambda described: described[0])
    assert by_content(map(describe, copies)) == by_content(map(describe, old))
    assert result["restored_bytes"] == sum(file.record["file_size_in_bytes"] for file in old)
    assert not table.stray_paths()
    undo(sinter, receipt, outcome="nothing-to-do")


@pytest.mark.parametrize("version", [2, 3])
def test_deletes_that_the_run_translated_come_back_too(lake, sinter, hooked, version):
    table = fragmented(lake, version=version)
    steps = {1: lambda: table.delete_positions(table.places(12))}
    receipt = interleave(hooked, ["compact", TABLE], steps)
    table.refresh().append(make_rows([50]))
    undo(sinter, receipt)
    assert table.serials() == without(51, 12)
    assert len(table.deletes()) == 1


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("converted", [False, True])
def test_later_position_deletes_on_the_new_files_stop_it(lake, sinter, version, converted):
    table = fragmented(lake, version=version)
    receipt = rewrite(sinter)
    if converted:
        table.refresh().delete_keys([12])
        rewrite(sinter, "--convert-equality", command="rewrite-position-deletes")
    else:
        table.refresh().delete_positions(table.places(12), "hidden")
    assert_refused(sinter, table, receipt, "changed which positions are deleted")


def test_a_buried_conversion_of_deletes_is_not_said_to_have_removed_rows(lake, sinter):
    table = fragmented(lake)
    table.delete_keys([12])
    receipt = rewrite(sinter, "--convert-equality", command="rewrite-position-deletes")
    table.refresh().append(make_rows([50]))
    assert_refused(sinter, table, receipt, "it replaced delete files")


def test_a_delete_that_lands_during_the_undo_stops_it(lake, sinter, hooked):
    table = fragmented(lake)
    run = rewrite(sinter)["run"]
    table.refresh().append(make_rows([50]))
    steps = {1: lambda: table.delete_positions(table.places(12))}
    assert "positions" in interleave(hooked, ["undo", run], steps, status=1)["error"]
    assert table.serials() == without(51, 12)
    assert not table.stray_paths()


def test_equality_deletes_for_partitions_that_the_rows_moved_to_stop_it(lake, sinter):
    table = fragmented(lake)
    table.set_partition_fields([BY_REGION])
    receipt = rewrite(sinter, "--migrate-spec")
    table.refresh().delete_keys([12])
    assert_refused(sinter, table, receipt, "several specs")


def test_other_refusals_say_why(lake, sinter):
    table = fragmented(lake)
    old = table.live()[0]
    manifests = rewrite(sinter, command="rewrite-manifests")
    first = rewrite(sinter)
    assert_refused(sinter, table, manifests, "replaced no data file")

    table.append(make_rows([50]))
    local_path(old.path).unlink()
    assert_refused(sinter, table, first, f"{old.path}: it is missing")
    second = rewrite(sinter, "--rewrite-all")
    assert_refused(sinter, table, first, "a later commit removed or rewrote")

    table.upgrade()
    table.append(make_rows([51]))
    assert_refused(sinter, table, second, "have been given ids since")
    table.forget_history()
    assert_refused(sinter, table, second, "has expired")
    assert "there is no run" in sinter("undo", "0123", status=1).stderr


def test_condemned_files_are_spared(lake, sinter):
    table = fragmented(lake)
    rewrite(sinter)
    stored = table.stored_paths()
    expire = partial(rewrite, sinter, "--older-than", "0", command="expire-snapshots")
    receipt = expire("--grace", "1ms")
    assert undo(sinter, receipt, "--dry-run", outcome="planned")["spared_files"] > 5
    assert undo(sinter, receipt)["spared_bytes"] == receipt["condemned_bytes"]
    expire(outcome="nothing-to-do")
    assert table.stored_paths() == stored
    undo(sinter, receipt, outcome="nothing-to-do")

    receipt = rewrite(sinter, "--older-than", "0", "--force", command="remove-orphans")
    assert_refused(sinter, table, receipt, "the files that it deleted are gone")


@pytest.mark.parametrize("version", [2, 3])
def test_spark_reads_the_copies_even_after_its_own_expiry(lake, sinter, spark, version):
    spark.sql(
        f"CREATE TABLE {TABLE} (id BIGINT) USING iceberg TBLPROPERTIES"
        f" ('format-version' = '{version}', 'write.delete.mode' = 'merge-on-read')",
        *(f"INSERT INTO {TABLE} SELECT * FROM range({n}, {n + 10})" for n in (0, 10)),
        f"DELETE FROM {TABLE} WHERE id = 3",
    )
    spark.delete_by_equality(TABLE, ["id"], [(14,)])
    receipt = rewrite(sinter, "--rewrite-all")
    spark.sql(f"INSERT INTO {TABLE} VALUES (14)")
    spark.delete_by_equality(TABLE, ["id"], [(5,)])
    columns = "id, _row_id, _last_updated_sequence_number" if version == 3 else "id"
    before = spark.table_rows(TABLE, columns=columns)
    assert sorted(row[0] for row in before) == without(20, 3, 5)

    assert undo(sinter, receipt)["method"] == "copy"

    spark.java_table(TABLE).expireSnapshots().expireOlderThan(2**62).commit()
    assert_same_rows(spark.table_rows(TABLE, columns=columns), before)
    sinter("verify", TABLE, "--deep")
