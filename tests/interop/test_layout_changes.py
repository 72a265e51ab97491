"""`layout simulate` and `layout apply`."""

import signal

import pytest
from pyiceberg.transforms import MonthTransform

from support.aging import DAY_MS
from support.lake import Lake
from support.layouts import SIZE, TABLE, advise, create, fetched, learn, lookups
from support.object_stores import property_flags
from support.rows import assert_same_rows


@pytest.fixture
def scratch(tmp_path):
    path = tmp_path / "scratch"
    path.mkdir()
    return path


def simulate(program, *flags, **options):
    return program.json("layout", "simulate", TABLE, *SIZE, *flags, **options)["tables"][0]


def sort_fields(lake):
    table = lake.table(TABLE)
    return [table.schema().find_column_name(field.source_id) for field in table.sort_order().fields]


def test_a_simulation_measures_what_applying_gives_and_leaves_nothing(sinter, lake, scratch):
    paths = {"write.data.path": f"{lake.warehouse}/elsewhere"}
    cleaning = {
        "write.metadata.delete-after-commit.enabled": "true",
        "write.metadata.previous-versions-max": "1",
    }
    create(lake, properties=paths | cleaning)
    queries = lookups("a")
    learn(sinter, queries)
    files, location = lake.stored_files(), lake.table(TABLE).metadata_location

    (built,) = simulate(sinter, env={"TMPDIR": scratch})["candidates"]

    assert (lake.stored_files(), lake.table(TABLE).metadata_location) == (files, location)
    assert not list(scratch.iterdir())
    assert (built["sort_by"], built["measured"]["records"]) == (["a"], 32_000)
    assert abs(built["error_percent"]) < 20

    rows = lake.rows(TABLE)
    sinter("layout", "apply", TABLE, *SIZE)
    assert sort_fields(lake) == ["a"]
    waiting = advise(sinter)
    assert waiting["verdict"] == "compact"
    assert waiting["last_change"]["measured"]["rewritten_percent"] == 0

    sinter("compact", TABLE)
    assert_same_rows(lake.rows(TABLE), rows)
    size, count = fetched(lake, [query.split("WHERE")[1] for query in queries], ["a", "value"])
    assert built["measured"]["bytes_read"] == pytest.approx(size, rel=0.05)
    assert advise(sinter)["verdict"] == "leave"
    (change,) = sinter.json("layout", "history", TABLE)["changes"]
    assert change["measured"]["bytes_read"] == pytest.approx(size, abs=1)
    assert change["measured"]["files_read"] == pytest.approx(count, abs=0.051)
    assert change["measured"]["rewritten_percent"] == 100
    assert change["predicted"]["pruned_percent"] > 90 > change["previous"]["pruned_percent"]
    assert "predicted" in sinter("layout", "history", TABLE).stdout


def test_no_query_text_outlasts_the_workload(sinter, hooked, lake):
    create(lake, rows=8000)
    learn(sinter, [f"SELECT value AS pii FROM {TABLE} WHERE id = 7007"])

    run = simulate(sinter, "--sort-by", "a")["run"]

    assert "filters on id" in sinter("runs", "--run", run).stdout
    stored = sinter("runs", "--run", run, "--json").stdout
    assert '"worse"' in stored and "pii" not in stored and "id = 7007" not in stored
    later = {"SINTER_HOOK_CLOCK_OFFSET_MS": 31 * DAY_MS}
    assert hooked.json("layout", "advise", TABLE, env=later)["workload"]["reads"] == 0


def test_chosen_partitions_in_another_spec(sinter, lake, scratch):
    create(lake, partition_by=("day", MonthTransform()))
    learn(sinter, lookups("a"))
    flags = ("--where", "day >= '2024-02-01'", "--partition-by", "bucket(4, a)", "--sort-by", "b")
    files = lake.stored_files()

    (built,) = simulate(sinter, *flags, "--location", scratch)["candidates"]

    assert built["measured"]["records"] == len(lake.rows(TABLE, row_filter="day >= '2024-02-01'"))
    assert built["measured"]["pruned_percent"] == pytest.approx(75, abs=3)
    assert built["predicted"]["pruned_percent"] == pytest.approx(75, abs=3)
    assert (lake.stored_files(), list(scratch.iterdir())) == (files, [])


def test_the_next_simulation_removes_what_a_killed_one_left(sinter, lake, scratch):
    create(lake, rows=80_000)
    flags = ("--sort-by", "a", "--location", scratch)
    process = sinter.start("layout", "simulate", TABLE, *SIZE, *flags)
    while process.poll() is None and not list(scratch.rglob("*.parquet")):
        pass
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert list(scratch.rglob("*.parquet"))
    assert [folder.stat().st_mode & 0o777 for folder in scratch.iterdir()] == [0o700]

    (scratch / "mine").write_text("not Sinter's")
    sinter("layout", "simulate", TABLE, *flags)
    assert list(scratch.iterdir()) == [scratch / "mine"]


def test_a_branch_can_be_queried_registers_nothing_and_expires(sinter, hooked, lake):
    create(lake)
    learn(sinter, lookups("a"))
    rows, before = lake.rows(TABLE), lake.table(TABLE).metadata

    receipt = simulate(sinter, "--branch", "trial", "--expire-after", "2h")

    table = lake.table(TABLE)
    for member in "current_snapshot_id", "sort_orders", "partition_specs", "properties":
        assert getattr(table.metadata, member) == getattr(before, member)
    head = table.snapshot_by_name("trial").snapshot_id
    assert_same_rows(lake.rows(TABLE, snapshot_id=head), rows)
    assert len(list(table.scan("a = 500", snapshot_id=head).plan_files())) <= 2
    assert receipt["candidates"][0]["measured"]["file_count"] == len(
        lake.data_files(TABLE, "trial")
    )

    for hours, refs in (1, {"main", "trial"}), (3, {"main"}):
        hooked("expire-snapshots", TABLE, env={"SINTER_HOOK_CLOCK_OFFSET_MS": hours * 3_600_000})
        assert lake.table(TABLE).refs().keys() == refs
    assert_same_rows(lake.rows(TABLE), rows)


def test_a_branch_that_cannot_be_filled_is_dropped(hooked, lake):
    create(lake, rows=1000)
    fault = {"SINTER_HOOK_FAULT": "deny:2"}
    simulate(hooked, "--sort-by", "a", "--branch", "trial", env=fault, status=1)
    assert lake.table(TABLE).refs().keys() == {"main"}


def test_a_curve_replaces_a_sort_and_back(sinter, hooked, lake):
    create(lake, rows=1000)
    assert sinter.json("layout", "apply", TABLE, "--sort-by", "a", "--dry-run")["candidates"]
    assert sort_fields(lake) == []

    hooked("layout", "apply", TABLE, "--sort-by", "a, b", env={"SINTER_HOOK_FAULT": "lose:1"})
    assert sort_fields(lake) == ["a", "b"]
    sinter("layout", "apply", TABLE, "--hilbert-by", "a, b")
    assert lake.table(TABLE).properties["sinter.cluster-by"] == "hilbert(a, b)"
    assert sort_fields(lake) == []
    sinter("layout", "apply", TABLE, "--sort-by", "a, b")
    assert "sinter.cluster-by" not in lake.table(TABLE).properties
    assert len(lake.table(TABLE).sort_orders()) == 2

    again = sinter.json("layout", "apply", TABLE, "--sort-by", "a, b")["tables"][0]
    assert again["status"] == "nothing-to-do"
    changes = sinter.json("layout", "history", TABLE)["changes"]
    assert [change["from"]["kind"] for change in changes] == ["hilbert", "sort", "none"]


def test_a_held_table_gets_no_order_or_branch(sinter, lake, scratch):
    create(lake, rows=100, files=1)
    files = lake.stored_files()
    assert "1 KiB" in sinter("layout", "apply", TABLE, "--target-file-size", "512", status=2).stderr
    sinter("hold", TABLE, "--reason", "audit")
    applied = sinter.json("layout", "apply", TABLE, "--sort-by", "a")["tables"][0]
    for receipt in applied, simulate(sinter, "--sort-by", "a", "--branch", "trial"):
        assert receipt["skipped"][0]["reason"].endswith("audit")
    assert simulate(sinter, "--sort-by", "a", "--location", scratch)["status"] == "done"
    assert lake.stored_files() == files


def test_the_spec_changes_only_if_asked(sinter, lake):
    create(lake)
    learn(sinter, lookups("a"))
    candidates = advise(sinter)["candidates"]
    number = next(n for n, each in enumerate(candidates, 1) if each["changes_spec"])

    refusal = sinter("layout", "apply", TABLE, "--candidate", number, status=2)
    assert "--with-spec" in refusal.stderr
    assert lake.table(TABLE).spec().is_unpartitioned()

    sinter("layout", "apply", TABLE, "--candidate", number, "--with-spec")
    (field,) = lake.table(TABLE).spec().fields
    assert candidates[number - 1]["partition_by"] == [f"bucket({field.transform.num_buckets}, a)"]


def test_a_candidate_of_replaced_advice_is_refused(hooked, lake):
    def apply(advice, **options):
        flags = "--candidate", 1, "--with-spec", "--advised-at", advice["advised_at"]
        return hooked("layout", "apply", TABLE, *flags, **options)

    create(lake)
    learn(hooked, lookups("a"))
    seen = advise(hooked)
    newer = advise(hooked, env={"SINTER_HOOK_CLOCK_OFFSET_MS": 60_000})
    files = lake.stored_files()
    assert newer["advised_at"] in apply(seen, status=2).stderr
    assert lake.stored_files() == files
    apply(newer)
    assert lake.stored_files() != files


def test_javas_rest_catalog_takes_an_order_a_spec_and_a_branch(rest_lake, driver):
    name = rest_lake.fragmented(file_count=2)
    sinter, rows = driver("sinter", *rest_lake.flags), rest_lake.rows(name)

    sinter("layout", "simulate", name, "--sort-by", "text", "--branch", "trial")
    sinter("layout", "apply", name, "--sort-by", "id", "--partition-by", "truncate(10, id)")
    table = rest_lake.table(name)
    assert (len(table.sort_order().fields), table.spec().fields[0].name) == (1, "id_trunc_10")
    assert table.refs()["trial"].max_ref_age_ms == pytest.approx(DAY_MS, rel=0.01)

    sinter("layout", "apply", name, "--zorder-by", "id, text", "--partition-by", "none")
    table = rest_lake.table(name)
    assert table.sort_order().is_unsorted
    assert table.spec().is_unpartitioned()
    assert_same_rows(rest_lake.rows(name), rows)


def test_a_scratch_table_in_s3(driver, s3_server, tmp_path):
    prefix = s3_server.new_prefix()
    lake = Lake(tmp_path / "lake", warehouse=f"{prefix}lake", properties=s3_server.properties)
    create(lake, rows=1000, files=2)
    sinter = driver("sinter", *lake.flags, *property_flags(s3_server.properties))
    files = s3_server.paths(prefix)

    receipt = simulate(sinter, "--sort-by", "a", "--location", f"{prefix}scratch")

    assert receipt["scratch_location"].startswith(f"{prefix}scratch/")
    assert receipt["candidates"][0]["measured"]["records"] == 1000
    assert s3_server.paths(prefix) == files
