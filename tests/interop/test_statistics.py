"""compute-stats, and the sketches that rewrites carry over."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support.interleave import interleave
from support.lake import local_path
from support.lean_table import (
    AMOUNT,
    BY_REGION,
    FIELDS,
    KEY,
    SERIAL,
    LeanTable,
    fragmented,
    make_rows,
)
from support.samples import sample
from support.sketches import (
    check_sketches,
    expected_hashes,
    read_sketches,
    sketches_by_name,
    statistics_entry,
)


def compute(sinter, *flags, **options):
    (receipt,) = sinter.json("compute-stats", "db.t", *flags, **options)["tables"]
    return receipt


def methods(receipt):
    return {column["name"]: column["method"] for column in receipt["columns"]}


def entry_of(table, key="statistics"):
    return statistics_entry(table.refresh().metadata, key=key)


def check(table):
    """The head's sketches are those of its rows."""
    entry = entry_of(table)
    check_sketches(entry, [table.defaults() | row.values for row in table.scan()])
    return read_sketches(entry)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_second_run_reports_the_same_and_commits_nothing(lake, sinter, version):
    table = fragmented(lake, "ab", version)
    first = compute(sinter)
    assert len(check(table)) == len(FIELDS)
    assert first["scanned_bytes"] == sum(f.record["file_size_in_bytes"] for f in table.live())
    for key in ("statistics_file", "partition_statistics_file"):
        assert first[key]["size_bytes"] == local_path(first[key]["path"]).stat().st_size
    location = table.metadata_location

    second = compute(sinter)
    assert (second["status"], second["scanned_files"]) == ("nothing-to-do", 0)
    assert second["columns"] == [each | {"method": "stored"} for each in first["columns"]]
    assert table.refresh().metadata_location == location
    assert compute(sinter, "--recompute")["columns"] == first["columns"]


def test_figures_are_those_of_the_rows(lake, sinter):
    rows = sample(range(600))
    lake.create("db.t", [rows.slice(0, 250), rows.slice(250)])
    columns = {column["name"]: column for column in compute(sinter)["columns"]}
    assert list(columns) == [each.name for each in rows.schema if not pa.types.is_nested(each.type)]
    for name, column in columns.items():
        distinct = set(map(repr, rows[name].to_pylist())) - {"None"}
        assert (column["distinct_count"], column["distinct_count_basis"]) == (
            len(distinct),
            "measured",
        ), name
        assert column["null_share"] == pytest.approx(rows[name].null_count / 600)
    for name in ("id", "small", "big", "price", "total", "huge", "birthday", "kind"):
        low, high = (str(each.as_py()) for each in pc.min_max(rows[name]).values())
        assert [columns[name][key] for key in ("min", "max", "range_basis")] == [
            low,
            high,
            "measured",
        ]
    assert (columns["note"]["max"], columns["note"]["range_basis"]) == ("😀" * 16, "estimated")
    assert "min" not in columns["nothing"]
    assert ["id", "600", "(measured)", "0%", "0", "599", "measured"] in [
        line.split() for line in sinter("compute-stats", "db.t").stdout.splitlines()
    ]


@pytest.mark.parametrize("flags", [[], ["--threads", 3, "--memory-limit", "32MiB"]])
def test_each_row_group_has_its_own_dictionary(lake, sinter, flags):
    count = 60_000
    rows = pa.table(
        {
            "many": [n * 7919 for n in range(count)],
            "text": ["x" * (n % 40) + str(n % 9000) for n in range(count)],
            "drifting": [n // 100 for n in range(count)],
        }
    )
    lake.create("db.t", [rows], properties={"write.parquet.row-group-limit": "7000"})
    many, _, drifting = compute(sinter, *flags)["columns"]
    sketches = sketches_by_name(lake)
    for name, kind in zip(rows.column_names, ["long", "string", "long"]):
        assert sketches[name].hashes == expected_hashes(rows[name].to_pylist(), kind)
    assert many["distinct_count"] == pytest.approx(count, rel=0.05)
    assert (many["distinct_count_basis"], drifting["distinct_count"]) == ("estimated", 600)


@pytest.mark.parametrize("version", [2, 3])
def test_deleted_rows_do_not_count(lake, sinter, version):
    table = fragmented(lake, "ab", version)
    table.delete_positions(table.places(0, 1, 17))
    table.delete_keys([49, 30], "ab")
    table.delete_keys([21], "a")  # Row 21 is in the other partition, and stays.
    serial = compute(sinter)["columns"][-1]
    check(table)
    assert [serial[key] for key in ("distinct_count", "min", "max")] == [45, "2", "48"]


def test_after_appends_only_new_files_are_read_and_the_bytes_are_the_same(lake, sinter):
    table = LeanTable(lake, "t")
    table.append(make_rows(range(9000)))
    base = compute(sinter)["snapshot_id"]
    table.refresh().append(make_rows(range(8000, 10_000)))
    sinter("compact", "db.t", "--rewrite-all")
    table.refresh().append(make_rows(range(-500, 0), "b"))

    receipt = compute(sinter)
    assert set(methods(receipt).values()) == {"incremental"}
    assert (receipt["scanned_files"], receipt["base_snapshot_id"]) == (2, base)
    incremental = check(table)
    full = compute(sinter, "--recompute")
    assert full["columns"] == [each | {"method": "full"} for each in receipt["columns"]]
    assert [s.stored for s in check(table).values()] == [s.stored for s in incremental.values()]


@pytest.mark.parametrize("operation", ["delete", "append"])
def test_a_removal_means_a_full_scan_whatever_it_calls_itself(lake, sinter, operation):
    table = fragmented(lake)
    compute(sinter)
    table.refresh().commit(operation, table.data_files(make_rows([70])), table.live()[:1])
    assert set(methods(compute(sinter)).values()) == {"full"}
    check(table)


def test_widened_and_new_columns_are_read_in_full(lake, sinter):
    table = fragmented(lake, version=3)
    compute(sinter)
    table.refresh().append(make_rows(range(45, 60)))
    added = {"id": 5, "name": "added", "type": "int", "required": False, "initial-default": 7}
    table.set_fields([FIELDS[0] | {"type": "long"}, FIELDS[1] | {"name": "area"}, FIELDS[3], added])
    assert methods(compute(sinter)) == {
        "key": "full",
        "area": "incremental",
        "serial": "incremental",
        "added": "full",
    }
    sketches = check(table)
    assert sketches[KEY].hashes == expected_hashes(range(60), "long")
    assert sketches[5].hashes == expected_hashes([7], "int")


def test_chosen_columns_join_those_that_are_stored(lake, sinter):
    table = fragmented(lake)
    assert list(methods(compute(sinter, "--columns", "serial, key"))) == ["key", "serial"]
    compute(sinter, "--columns", "amount")
    assert check(table).keys() == {KEY, AMOUNT, SERIAL}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--columns", "smal"], 'did you mean "small"'),
        (["--columns", "id,point"], "not a top-level primitive"),
        (["--columns", "id,"], 'no column ""'),
        (["--branch", "nope"], "no branch"),
    ],
)
def test_wrong_options_are_refused(lake, sinter, flags, message):
    lake.create("db.t", [sample(range(3))])
    result = sinter("compute-stats", "db.t", *flags, status=2)
    assert message in result.stdout + result.stderr


def test_a_branch_gets_its_own(lake, sinter):
    table = fragmented(lake)
    table.set_ref("audit", table.head())
    table.append(make_rows([99]))
    assert compute(sinter, "--branch", "audit")["columns"][0]["max"] == "49"
    assert entry_of(table) is None
    assert statistics_entry(table.metadata, table.head("audit")["snapshot-id"])


def test_a_table_without_rows(lake, sinter):
    table = LeanTable(lake, "t", 2, [BY_REGION])
    assert compute(sinter)["reason"] == "the table has no snapshot"
    table.append(make_rows([1]))
    table.commit("delete", removed=table.live())
    assert {column["distinct_count"] for column in compute(sinter)["columns"]} == {0}
    assert compute(sinter)["status"] == "nothing-to-do"


def test_a_dry_run_lists_what_it_would_read(lake, sinter):
    table = fragmented(lake, "ab")
    before = lake.stored_files()
    receipt = compute(sinter, "--dry-run")
    assert receipt["status"] == "planned"
    assert {each["path"]: each["size_bytes"] for each in receipt["files"]} == {
        file.path: file.record["file_size_in_bytes"] for file in table.live()
    }
    assert lake.stored_files() == before


def test_a_damaged_data_file_fails_the_run_and_leaves_nothing(lake, sinter):
    table = fragmented(lake, "ab")
    path = table.live()[0].path
    local_path(path).write_bytes(b"PAR1")
    assert path in compute(sinter, status=1)["error"]
    assert not table.stray_paths()


def _damage(path, kind):
    content = path.read_bytes()
    if kind == "missing":
        path.unlink()
    elif kind == "truncated":
        path.write_bytes(content[:-5])
    elif kind == "a bit of a hash":
        path.write_bytes(content[:100] + bytes([content[100] ^ 1]) + content[101:])
    else:
        path.write_bytes(content.replace(b'nulls":"0"', b'nulls":"x"'))


@pytest.mark.parametrize("kind", ["missing", "truncated", "a bit of a hash", "a property"])
@pytest.mark.parametrize("appended", [False, True])
def test_damaged_sketches_are_made_again(lake, sinter, kind, appended):
    table = fragmented(lake)
    _damage(local_path(path := compute(sinter)["statistics_file"]["path"]), kind)
    if appended:
        table.refresh().append(make_rows([99]))
    receipt = compute(sinter)
    assert methods(receipt)["key"] == "full"
    assert path in receipt["warnings"][0]
    check(table)


@pytest.mark.parametrize(
    "command",
    [
        ["compact"],
        ["compact", "--commit-size", 1],
        ["convert-deletes"],
        ["rewrite-manifests"],
        ["rewrite-position-deletes", "--convert-equality"],
    ],
    ids=lambda command: " ".join(map(str, command)),
)
def test_sketches_survive_a_rewrite_and_the_expiry_of_its_parent(lake, sinter, command):
    table = fragmented(lake, "ab")
    table.delete_keys([3, 4], "ab")
    analysed = compute(sinter)
    (receipt,) = sinter.json(*command, "db.t")["tables"]
    assert receipt["carried_statistics"]
    assert receipt["commit_attempts"] == len(receipt["snapshot_ids"])
    sinter("expire-snapshots", "db.t", "--older-than", "0")
    assert not local_path(analysed["statistics_file"]["path"]).exists()
    assert len(check(table)) == len(FIELDS)
    assert entry_of(table, "partition-statistics") is None

    again = compute(sinter)
    assert set(methods(again).values()) == {"stored"}
    partitions = pq.read_table(local_path(again["partition_statistics_file"]["path"]))
    assert sum(partitions["data_file_count"].to_pylist()) == len(table.live()) - len(
        table.deletes()
    )


def test_a_rewrite_does_not_carry_sketches_past_another_writer(lake, hooked):
    table = fragmented(lake)
    compute(hooked)
    interleave(hooked, ["compact", "db.t"], {1: lambda: table.refresh().append(make_rows([99]))})
    assert entry_of(table) is None
    assert not table.stray_paths()


@pytest.mark.parametrize("trouble", ["truncated", "refused"])
def test_a_rewrite_goes_ahead_without_sketches_that_it_cannot_carry(lake, hooked, trouble):
    table = fragmented(lake)
    path = compute(hooked)["statistics_file"]["path"]
    if trouble == "truncated":
        _damage(local_path(path), trouble)
    env = {"SINTER_HOOK_FAULT": "deny:1"} if trouble == "refused" else {}
    (receipt,) = hooked.json("compact", "db.t", env=env)["tables"]
    assert receipt["status"] == "done"
    assert "not carried over" in receipt["warnings"][0]
    assert entry_of(table) is None
    assert not table.stray_paths()


def test_statistics_stay_with_their_snapshot_when_the_head_moves(lake, hooked):
    table = fragmented(lake)
    old = table.head()["snapshot-id"]
    interleave(hooked, ["compute-stats", "db.t"], {1: lambda: table.append(make_rows([99]))})
    assert entry_of(table) is None
    check_sketches(statistics_entry(table.metadata, old), make_rows(range(50)))


def test_statistics_of_a_snapshot_that_expires_meanwhile_are_dropped(lake, hooked):
    table = fragmented(lake, "ab")

    def supersede():
        table.append(make_rows([99]))
        table.forget_history()

    assert interleave(hooked, ["compute-stats", "db.t"], {1: supersede})["status"] == "deferred"
    assert not [path for path in table.stored_paths() if "stats" in local_path(path).name]


@pytest.mark.parametrize(("fault", "status"), [("lose:1", 0), ("resend:1", 0), ("delay:1", 1)])
def test_files_are_kept_when_the_catalogs_answer_is_lost(lake, hooked, fault, status):
    table = fragmented(lake, "ab")
    compute(hooked, env={"SINTER_HOOK_FAULT": fault}, status=status)
    check(table)
    assert local_path(entry_of(table, "partition-statistics")["statistics-path"]).exists()


def test_every_catalog_takes_them_alone_and_with_a_rewrite(any_lake, driver):
    name = any_lake.fragmented(file_count=6)
    sinter = driver("sinter", *any_lake.flags)
    sinter("compute-stats", name)
    (receipt,) = sinter.json("compact", name)["tables"]
    assert receipt["carried_statistics"]
    table = any_lake.table(name)
    counts = {
        each.snapshot_id: each.blob_metadata[0].properties["ndv"]
        for each in table.metadata.statistics
    }
    head = table.current_snapshot()
    assert counts == {head.parent_snapshot_id: "60", head.snapshot_id: "60"}


def test_a_rest_catalog_takes_partition_statistics(rest_lake, driver):
    name = rest_lake.fragmented(file_count=1)
    table = rest_lake.table(name)
    with table.update_spec() as update:
        update.add_identity(table.schema().fields[0].name)
    (receipt,) = driver("sinter", *rest_lake.flags).json("compute-stats", name)["tables"]
    (entry,) = rest_lake.table(name).metadata.partition_statistics
    assert entry.statistics_path == receipt["partition_statistics_file"]["path"]


def test_files_of_another_format_leave_only_partition_statistics(lake, sinter):
    table = fragmented(lake, "ab")
    table.commit(
        "append", [f.replace(file_format="ORC") for f in table.data_files(make_rows([99]))]
    )
    receipt = compute(sinter)
    assert "ORC" in receipt["skipped"][0]["reason"]
    assert entry_of(table) is None
    assert entry_of(table, "partition-statistics")
    assert compute(sinter)["status"] == "skipped"


def test_columns_that_no_file_has_are_null_whatever_their_type(lake, sinter):
    table = fragmented(lake, version=3)
    added = [
        {"id": id_, "name": kind, "type": kind, "required": False}
        for id_, kind in enumerate(["unknown", "geometry", "variant"], 5)
    ]
    table.set_fields([*FIELDS, *added])
    columns = compute(sinter)["columns"][len(FIELDS) :]
    assert [(each["name"], each["distinct_count"], each["null_share"]) for each in columns] == [
        ("unknown", 0, 1),
        ("geometry", 0, 1),
    ]
