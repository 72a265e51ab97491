"""expire-snapshots and pin: what goes, what stays, and why."""

import json

import fastavro
import pyarrow as pa
import pytest

from support.aging import DAY_MS, amend, attach_statistics, backdate, exists, plant
from support.interleave import interleave
from support.lake import local_path
from support.lean_table import BY_REGION, FIELDS, KEY, LeanTable, fragmented, make_rows
from support.mock_server import MockServer, Reply

NOW = ("--older-than", "0")
FLINK = {"flink.job-id": "a" * 32, "flink.max-committed-checkpoint-id": "7"}
KAFKA = {"kafka.connect.offsets.control.group": '{"0":12}'}


def expire(sinter, *flags, **options):
    (receipt,) = sinter.json("expire-snapshots", "db.t", *flags, **options)["tables"]
    return receipt


def ids(*snapshots):
    return {each["snapshot-id"] for each in snapshots}


def kept(table):
    """The table's snapshot ids, having checked that each still has all its files."""
    for snapshot in table.refresh().snapshots.values():
        assert all(map(exists, table.referenced_paths(snapshot)))
    return set(table.snapshots)


def compacted(lake, sinter, **options):
    table = fragmented(lake, **options)
    sinter("compact", "db.t")
    return table.refresh()


def sizes(paths):
    return {path: local_path(path).stat().st_size for path in paths}


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_dry_run_lists_exactly_what_the_real_one_deletes(lake, sinter, version):
    table = compacted(lake, sinter, version=version)
    attach_statistics(table, table.metadata["snapshots"][0])
    before = sizes(table.stored_paths())
    planned = expire(sinter, *NOW, "--dry-run")
    assert table.stored_paths() == set(before) and len(kept(table)) == 6

    done = expire(sinter, *NOW)
    gone = {path: size for path, size in before.items() if not exists(path)}
    assert {each["path"]: each["size_bytes"] for each in planned["files"]} == gone
    assert (done["deleted_files"], done["deleted_bytes"]) == (len(gone), sum(gone.values()))
    assert len(kept(table)) == 1 and not table.stray_paths()
    assert table.serials() == list(range(50))
    assert not table.metadata["statistics"] and not table.metadata["partition-statistics"]
    assert expire(sinter, *NOW)["status"] == "nothing-to-do"


@pytest.mark.parametrize(
    ("properties", "flags", "count"),
    [
        ({}, [], 3),
        ({"history.expire.max-snapshot-age-ms": str(2 * DAY_MS)}, [], 2),
        ({"history.expire.min-snapshots-to-keep": "4"}, [], 4),
        ({"history.expire.max-snapshot-age-ms": str(99 * DAY_MS)}, ["--older-than", "1s"], 1),
        ({"history.expire.max-snapshot-age-ms": "1"}, ["--min-age", "9d"], 4),
        ({}, [*NOW, "--retain-last", "2"], 2),
    ],
)
def test_flags_beat_properties_which_beat_seven_days(lake, sinter, properties, flags, count):
    table = fragmented(lake, properties=properties)
    history = [amend(table, *pair) for pair in zip(table.metadata["snapshots"], [20, 8, 6, 1, 0.5])]
    expire(sinter, *flags)
    assert kept(table) == ids(*history[-count:])


@pytest.mark.parametrize("keeper", ["tag", "added again", "cherry-pick"])
def test_a_file_stays_while_any_snapshot_has_it(lake, sinter, keeper):
    table = LeanTable(lake, "t")
    files = table.append(make_rows([1]), ref="audit" if keeper == "cherry-pick" else "main")
    if keeper == "tag":
        table.set_ref("old", table.head(), type="tag")
    if keeper == "cherry-pick":
        table.update({"refs": {}})
    else:
        table.commit("delete", removed=table.live())
    table.commit("append", table.data_files(make_rows([2])) + ([] if keeper == "tag" else files))
    assert expire(sinter, *NOW)["expired_snapshots"] > 0
    assert kept(table) and exists(files[0].path) and not table.stray_paths()


def test_a_young_staged_snapshot_stays(lake, sinter):
    table = fragmented(lake, file_count=2)
    backdate(table, 30)
    table.append(make_rows([99]), ref="audit")
    staged = table.head("audit")
    table.update({"refs": {"main": table.metadata["refs"]["main"]}})
    expire(sinter)
    assert kept(table) == ids(table.head(), staged)


def test_a_puffin_file_stays_while_one_of_its_vectors_is_live(lake, sinter):
    table = fragmented(lake, "ab", version=3, file_count=1)
    table.delete_positions(table.places(0, 1))
    (puffin,) = {file.path for file in table.deletes()}
    for region, stays in (("a", True), ("b", False)):
        sinter("convert-deletes", "db.t", "--where", f"region = '{region}'")
        expire(sinter, *NOW)
        assert exists(puffin) == stays and table.serials() == list(range(2, 10))


def test_gc_disabled_forbids_expiry_and_orphan_removal(lake, sinter):
    table = compacted(lake, sinter, properties={"gc.enabled": "FALSE"})
    plant(f"{table.location}/data/orphan")
    before = table.stored_paths()
    for command in (["expire-snapshots", *NOW], ["remove-orphans", "--force"]):
        assert "gc.enabled" in sinter(*command, "db.t", status=1).stderr
    assert table.stored_paths() == before and len(kept(table)) == 6


@pytest.mark.parametrize(
    "settings",
    [{"nessie.is-nessie-catalog": "true"}, {"rest.signing-name": "s3tables"}],
    ids=["nessie", "s3-tables"],
)
def test_a_catalog_that_deletes_files_itself_is_only_read(lake, sinter, cleanup, settings):
    table = compacted(lake, sinter)
    plant(f"{table.location}/data/orphan")
    before = lake.stored_files()

    def serve(request):
        if request.path == "/v1/config":
            return Reply(body={"defaults": {}, "overrides": settings})
        assert (request.method, request.path) == ("GET", "/v1/namespaces/db/tables/t")
        return Reply(
            body={"metadata-location": table.metadata_location, "metadata": table.metadata}
        )

    served = sinter.with_flags("--uri", cleanup(MockServer(serve)).url)
    assert expire(served, *NOW)["status"] == "skipped"
    assert served.json("remove-orphans", "db.t", "--force")["tables"][0]["status"] == "skipped"
    (pinned,) = served.json("pin", "db.t", "--name", "audit")["tables"]
    assert "no tag was made" in pinned["warnings"][0] and "tag" not in pinned["pins"][0]
    assert served.json("pin", "db.t", "--remove", "audit")["tables"][0]["pins"] == []
    assert lake.stored_files() == before


@pytest.mark.parametrize("flags", [[], ["--include-external"]])
def test_imported_files_are_left_unless_asked_for(lake, sinter, flags):
    table = LeanTable(lake, "t")
    (file,) = table.data_files(make_rows([1]))
    outside = plant(f"{table.location}_hive/a.parquet", content=local_path(file.path).read_bytes())
    table.commit("append", [file.replace(file_path=outside)])
    table.commit("delete", removed=table.live())
    receipt = expire(sinter, *NOW, *flags)
    assert exists(outside) == (not flags) == (receipt["external_files"] == 1)


@pytest.mark.parametrize("change", ["tag", "rollback", "pin"])
def test_a_snapshot_claimed_during_expiry_stays(lake, sinter, driver, change):
    table = compacted(lake, sinter)
    first = table.metadata["snapshots"][0]
    step = {
        "tag": lambda: table.set_ref("late", first, type="tag"),
        "rollback": lambda: table.set_ref("main", first),
        "pin": lambda: sinter("pin", "db.t", "--snapshot", first["snapshot-id"]),
    }[change]
    hooked = driver("sinter_hooked", *lake.flags)
    receipt = interleave(hooked, ["expire-snapshots", "db.t", *NOW], {1: step})
    assert receipt["expired_snapshots"] == 4 and ids(first) < kept(table)
    assert not table.stray_paths()


@pytest.mark.parametrize(("fault", "status"), [("lose", 0), ("drop", 1), ("delay", 1)])
def test_files_go_only_after_a_commit_that_is_known_to_have_landed(
    lake, sinter, driver, fault, status
):
    table = compacted(lake, sinter)
    before = table.stored_paths()
    hooked = driver("sinter_hooked", *lake.flags)
    expire(hooked, *NOW, status=status, env={"SINTER_HOOK_FAULT": f"{fault}:1"})
    assert (table.stored_paths() == before) == bool(status) and kept(table)


def test_a_rewrite_lands_although_its_starting_snapshot_expired(lake, sinter, driver):
    table = fragmented(lake)

    def write_and_expire():
        table.delete_positions(table.places(3))
        table.append(make_rows([50]))
        assert expire(sinter, *NOW)["expired_snapshots"] == 6

    hooked = driver("sinter_hooked", *lake.flags)
    assert interleave(hooked, ["compact", "db.t"], {1: write_and_expire})["status"] == "done"
    assert table.serials() == [each for each in range(51) if each != 3]


@pytest.mark.parametrize(("marker", "kind"), [(FLINK, "flink"), (KAFKA, "kafka-connect")])
def test_the_chain_to_a_writers_last_commit_is_held_for_a_week(lake, sinter, marker, kind):
    table = compacted(lake, sinter)
    history = table.metadata["snapshots"]
    amend(table, history[1], 3, **marker)
    amend(table, history[3], 2, **marker)
    (hold,) = expire(sinter, *NOW)["holds"]
    assert kept(table) == ids(*history[3:])
    assert (hold["kind"], hold["snapshot_id"], hold["snapshots"]) == (kind, *ids(history[3]), 2)

    amend(table, history[3], 8)
    receipt = expire(sinter, *NOW)
    assert kept(table) == ids(history[-1]) and "held no longer" in receipt["warnings"][0]
    assert (receipt["deleted_files"], receipt["deleted_bytes"]) == (hold["files"], hold["bytes"])


def test_every_flink_operator_has_its_own_hold(lake, sinter):
    table = fragmented(lake)
    history = table.metadata["snapshots"]
    for index, operator in ((1, "one"), (3, "two")):
        amend(table, history[index], **FLINK, **{"flink.operator-id": operator})
    assert len(expire(sinter, *NOW)["holds"]) == 2 and kept(table) == ids(*history[1:])


def test_a_readers_position_is_held_unless_an_age_is_given(lake, sinter):
    table = compacted(lake, sinter)
    backdate(table, 10)
    history = table.metadata["snapshots"]
    assert [hold["kind"] for hold in expire(sinter)["holds"]] == ["reader"]
    assert kept(table) == ids(*history[-2:])
    expire(sinter, "--older-than", "7d")
    assert kept(table) == ids(history[-1])


def test_a_pin_is_a_tag_and_a_record_and_either_holds(lake, sinter, tmp_path):
    table = fragmented(lake, properties={"history.expire.max-ref-age-ms": "1"})
    pinned = table.head()["snapshot-id"]
    assert f"{pinned}: snapshot {pinned}" in sinter("pin", "db.t", "--dry-run").stdout
    assert len(table.refresh().metadata["refs"]) == 1
    sinter("pin", "db.t", "--name", "audit", "--reason", "it's due")
    sinter("compact", "db.t")
    assert lake.table("db.t").snapshot_by_name("sinter-pin-audit").snapshot_id == pinned
    assert "audit: snapshot" in sinter("pin", "db.t", "--list").stdout
    assert "another snapshot" in sinter("pin", "db.t", "--name", "audit", status=2).stderr

    assert expire(sinter, *NOW, "--state", tmp_path / "other")["holds"][0]["bytes"] > 0
    table.refresh().update({"refs": {"main": table.metadata["refs"]["main"]}})
    assert expire(sinter, *NOW)["holds"][0]["name"] == "audit" and pinned in kept(table)

    sinter("pin", "db.t", "--remove", "audit")
    expire(sinter, *NOW)
    assert pinned not in kept(table)
    assert "no snapshot" in sinter("pin", "db.t", "--snapshot", pinned, status=1).stderr


def test_condemned_files_outlive_their_grace_and_are_checked_again(lake, sinter, driver):
    table = compacted(lake, sinter)
    rescued = table.live(table.metadata["snapshots"][0])
    before = table.stored_paths()
    condemned = expire(sinter, *NOW, "--grace", "1h")["condemned_files"]
    assert len(kept(table)) == 1 and condemned == len(table.stray_paths())
    assert expire(sinter)["waiting_files"] == condemned
    sinter("remove-orphans", "db.t", *NOW, "--force")
    assert table.stored_paths() == before

    table.commit("append", rescued)
    later = {"SINTER_HOOK_CLOCK_OFFSET_MS": 3_700_000}
    hooked = driver("sinter_hooked", *lake.flags)
    assert expire(hooked, env=later)["deleted_files"] == condemned - 1
    assert kept(table) and not table.stray_paths()
    assert expire(hooked, env=later)["status"] == "nothing-to-do"


def test_undo_does_not_shorten_a_grace(lake, sinter, hooked):
    table = compacted(lake, sinter)
    before = table.stored_paths()
    receipt = expire(sinter, *NOW, "--grace", "1h")
    sinter("undo", receipt["run"])
    sweep = ("remove-orphans", "db.t", *NOW, "--force")
    sinter(*sweep)
    later = {"SINTER_HOOK_CLOCK_OFFSET_MS": 3_700_000}
    (again,) = hooked.json(*sweep, "--grace", "1h", env=later)["tables"]
    assert again["condemned_files"] == receipt["condemned_files"]
    assert table.stored_paths() == before


def test_a_damaged_manifest_stops_expiry_before_the_commit(lake, sinter):
    table = compacted(lake, sinter)
    path = table.manifests(table.head())[0]["manifest_path"]
    local_path(path).write_bytes(b"damaged")
    before = table.stored_paths()
    assert path in expire(sinter, *NOW, status=1)["error"]
    assert table.stored_paths() == before and len(table.refresh().snapshots) == 6


@pytest.mark.parametrize("damage", [None, b"damaged"])
def test_a_snapshot_that_expires_may_have_lost_its_list(lake, sinter, damage):
    table = compacted(lake, sinter)
    path = local_path(table.metadata["snapshots"][0]["manifest-list"])
    path.unlink() if damage is None else path.write_bytes(damage)
    assert expire(sinter, *NOW)["expired_snapshots"] == 5
    assert table.stray_paths() == ({f"file://{path}"} if damage else set())


def cut_list(snapshot, count):
    """Leaves the first manifests of a list whose delete manifests come last, as Java's do."""
    path = local_path(snapshot["manifest-list"])
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        records = sorted(reader, key=lambda record: record["content"])
    with path.open("wb") as file:
        fastavro.writer(file, reader.writer_schema, records[:count])


@pytest.mark.parametrize(("count", "has_parent"), [(0, False), (0, True), (3, True), (5, True)])
def test_a_list_cut_between_blocks_stops_everything(lake, sinter, count, has_parent):
    table = fragmented(lake)
    table.delete_keys([1])
    table.commit("append")
    amend(table, None, **{"total-data-files": "5", "total-delete-files": "1"})
    if not has_parent:
        table.forget_history()
    cut_list(table.head(), count)
    before = table.stored_paths()
    commands = [["remove-orphans", *NOW, "--force"], ["compact"], ["verify"]]
    for command in commands + [["expire-snapshots", *NOW]] * has_parent:
        assert "cut short" in sinter(*command, "db.t", status=1).stderr
    assert table.stored_paths() == before


def test_wrong_totals_alone_stop_nothing(lake, sinter):
    table = fragmented(lake)
    table.commit("delete", removed=table.live()[:2])
    amend(table, None, **{"total-data-files": "9", "total-delete-files": "2"})
    assert expire(sinter, *NOW)["expired_snapshots"] == 5
    sinter("remove-orphans", "db.t", *NOW, "--force")
    assert "total-data-files 9" in sinter.json("verify", "db.t")["tables"][0]["warnings"][0]


def test_pruning_keeps_the_schema_of_a_dropped_column_that_deletes_use(lake, sinter):
    table = LeanTable(lake, "t", partition_fields=[BY_REGION])
    table.set_partition_fields([])
    table.set_fields([*FIELDS, {"id": 5, "name": "extra", "type": "int", "required": False}])
    table.append(make_rows(range(4)))
    table.delete_keys([2])
    table.set_fields([field for field in FIELDS if field["id"] != KEY])
    table.commit("append")
    assert "pruned_spec_ids" not in expire(sinter, *NOW)

    receipt = expire(sinter, "--prune-metadata")
    assert (receipt["pruned_schema_ids"], receipt["pruned_spec_ids"]) == ([0], [0])
    sinter("convert-deletes", "db.t")
    assert expire(sinter, *NOW, "--prune-metadata")["pruned_schema_ids"] == [1]
    assert sorted(row[-1] for row in lake.rows("db.t")) == [0, 1, 3]


def test_the_snapshot_log_has_no_hole(lake, sinter):
    table = lake.create("db.t", [pa.table({"id": [each]}) for each in range(3)])
    first, _, last = (each.snapshot_id for each in table.snapshots())
    table.manage_snapshots().create_tag(first, "first").commit()
    expire(sinter, *NOW)
    assert [entry.snapshot_id for entry in lake.table("db.t").history()] == [last]


def test_more_paths_than_fit_in_memory_spill(lake, sinter, tmp_path):
    table = LeanTable(lake, "t")
    (file,) = table.data_files(make_rows([1]))
    folder = f"{table.location}/data/{'/'.join(['long' * 50] * 4)}"
    files = [file.replace(file_path=f"{folder}/{number}") for number in range(12_000)]
    for start in range(0, len(files), 1000):
        table.commit("append", files[start : start + 1000])
    table.commit("delete", removed=files[:30])
    doomed, live = [plant(each.path) for each in files[:30]], plant(files[30].path)

    flags = (*NOW, "--memory-limit", "32MiB", "--spill-dir")
    assert "--spill-dir" in expire(sinter, *flags, tmp_path / "absent", status=1)["error"]
    assert expire(sinter, *flags, tmp_path)["by_kind"]["data"]["files"] == 30
    assert exists(live) and not any(map(exists, doomed))


def test_hadoops_checksum_goes_with_its_file(lake, sinter):
    table = compacted(lake, sinter)
    paths = table.stored_paths()
    checksums = {path: plant("{}/.{}.crc".format(*path.rsplit("/", 1))) for path in paths}
    assert expire(sinter, *NOW)["deleted_files"] == sum(not exists(path) for path in paths) > 0
    assert all(exists(path) == exists(checksum) for path, checksum in checksums.items())


def test_a_file_that_will_not_go_is_counted_and_fails_the_run(lake, sinter):
    table = compacted(lake, sinter)
    stuck = local_path(table.live(table.metadata["snapshots"][0])[0].path)
    stuck.unlink()
    stuck.mkdir()
    before = table.stored_paths()
    receipt = expire(sinter, *NOW, status=1)
    assert receipt["undeleted_files"] == 1 and str(stuck) in json.dumps(receipt["error"])
    assert receipt["deleted_files"] == len(before - table.stored_paths()) > 0
