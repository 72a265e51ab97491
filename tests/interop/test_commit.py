"""The commit loop: its three outcomes, retries, clocks, and what it writes about a snapshot."""

import signal
import time

import pytest

from support.interleave import interleave
from support.lake import local_path
from support.lean_format import DATA
from support.lean_table import LeanTable, count_entries, fragmented, make_rows, without
from support.program import finish

COMPACT = ["compact", "db.t"]
MINUTE_MS = 60_000


def run_with_fault(hooked, fault, *flags, status=0):
    reply = hooked.json(*COMPACT, *flags, env={"SINTER_HOOK_FAULT": fault}, status=status)
    return reply["tables"][0]


@pytest.mark.parametrize("fault", ["lose:1", "resend:1"])
def test_commit_whose_answer_is_wrong_is_found_in_the_table(hooked, lake, fault):
    table = fragmented(lake)
    receipt = run_with_fault(hooked, fault)
    assert (receipt["status"], receipt["commit_attempts"]) == ("done", 1)
    assert receipt["snapshot_ids"] == [table.refresh().head()["snapshot-id"]]
    assert table.serials() == list(range(50))
    assert not table.stray_paths()


@pytest.mark.parametrize("fault", ["drop:1", "delay:1"])
def test_unknown_outcome_deletes_nothing_and_stops(hooked, lake, fault):
    table = fragmented(lake, "ab")
    receipt = run_with_fault(hooked, fault, "--commit-size", 1, status=1)

    assert "may or may not have been applied" in receipt["error"]
    assert (receipt["commit_attempts"], receipt["snapshot_ids"]) == (1, [])
    landed = table.refresh().head()["snapshot-id"] == receipt["unconfirmed_snapshot_id"]
    assert landed == (fault == "delay:1")
    assert bool(table.stray_paths()) != landed
    assert table.serials() == list(range(50))


def test_refusal_leaves_no_file_and_keeps_earlier_commits(hooked, lake):
    table = fragmented(lake, "ab")
    receipt = run_with_fault(hooked, "deny:2", "--commit-size", 1, status=1)
    assert "injected refusal" in receipt["error"]
    assert (receipt["groups"], receipt["after"]["data_files"]) == (1, 6)
    assert not table.stray_paths()
    assert len(table.live()) == 6


def test_retries_go_on_until_a_deadline_not_a_count(hooked, lake):
    table = fragmented(lake)
    receipt = run_with_fault(hooked, "reject:all", "--commit-timeout", "200ms")
    assert receipt["status"] == "deferred"
    assert "--commit-timeout" in receipt["deferred"][0]["reason"]
    assert not table.stray_paths()

    receipt = run_with_fault(hooked, "reject:1,2,3,4,5,6,7")
    assert (receipt["status"], receipt["commit_attempts"]) == ("done", 8)
    assert not table.stray_paths()


@pytest.mark.parametrize("fault", ["kill:1", "kill-after:1"])
def test_run_after_a_kill_needs_no_repair(hooked, sinter, lake, fault):
    table = fragmented(lake, "ab")
    hooked(*COMPACT, "--commit-size", 1, env={"SINTER_HOOK_FAULT": fault}, status=-signal.SIGKILL)
    assert table.serials() == list(range(50))
    sinter(*COMPACT)
    assert table.serials() == list(range(50))
    assert len(table.live()) == 2


def test_interrupt_leaves_no_uncommitted_file(hooked, lake):
    table = fragmented(lake)
    process = hooked.start(*COMPACT, env={"SINTER_HOOK_PAUSE": 1, "SINTER_HOOK_FAULT": "reject:1"})
    assert process.stderr.readline() == "paused 1\n"
    process.send_signal(signal.SIGINT)
    finish(process, status=1, stdin="\n")
    assert not table.stray_paths()
    assert len(table.live()) == 5
    assert len(hooked.json("runs", "--status", "stopped")["runs"]) == 1


def test_retry_writes_only_a_manifest_list_and_reads_only_new_manifests(hooked, lake):
    table = fragmented(lake, file_count=40)
    manifests = [local_path(each["manifest_path"]) for each in table.manifests(table.head())]
    written = []

    def append_and_hide_old_manifests():
        written.append(table.stray_paths())
        table.append(make_rows([400]))
        for path in manifests:
            path.rename(path.with_suffix(".hidden"))

    def restore():
        for path in manifests:
            path.with_suffix(".hidden").rename(path)
        written.append(table.stray_paths())

    interleave(hooked, COMPACT, {1: append_and_hide_old_manifests, 2: restore})
    (added,) = written[1] - written[0]
    assert added == table.refresh().head()["manifest-list"]
    assert table.serials() == list(range(401))


def test_table_replaced_meanwhile_is_left_alone(hooked, lake):
    table = fragmented(lake)
    other_uuid = {"table-uuid": "00000000-0000-4000-8000-000000000000"}
    receipt = interleave(hooked, COMPACT, {1: lambda: table.update(other_uuid)}, status=1)
    assert "another has taken its name" in receipt["error"]
    assert len(table.refresh().live()) == 5


@pytest.mark.parametrize("offset_ms", [-5 * MINUTE_MS, 5 * MINUTE_MS])
def test_clock_that_is_minutes_off_commits_nothing(hooked, lake, offset_ms):
    table = fragmented(lake)
    reply = hooked.json(*COMPACT, env={"SINTER_HOOK_CLOCK_OFFSET_MS": offset_ms}, status=1)
    assert "clock" in reply["tables"][0]["error"]
    assert len(table.refresh().live()) == 5
    assert not table.stray_paths()


def test_clock_slightly_behind_never_stamps_before_the_parent(hooked, lake):
    table = fragmented(lake)
    before = table.metadata["last-updated-ms"]
    hooked(*COMPACT, env={"SINTER_HOOK_CLOCK_OFFSET_MS": -20_000})
    assert table.refresh().head()["timestamp-ms"] >= before
    assert table.metadata["last-updated-ms"] >= before


def test_branch_keeps_its_retention_settings(sinter, lake):
    table = fragmented(lake)
    settings = {"min-snapshots-to-keep": 3, "max-snapshot-age-ms": 1000, "max-ref-age-ms": 9999}
    table.set_ref("audit", table.head(), **settings)
    sinter(*COMPACT, "--branch", "audit")
    assert settings.items() <= table.refresh().metadata["refs"]["audit"].items()
    assert len(table.live(table.head("audit"))) == 1


def test_manifest_list_tells_the_truth_about_a_filtered_manifest(sinter, lake):
    table = fragmented(lake, "abc", file_count=2)
    table.commit("append", table.data_files(make_rows([20], "abc")), merge_manifests=True)
    sinter(*COMPACT, "--where", "region = 'a'", "--min-input-files", 2)

    new, filtered = sorted(
        table.manifests(table.refresh().head()), key=lambda each: each["deleted_files_count"]
    )
    for manifest in (new, filtered):
        assert count_entries(table.records(manifest["manifest_path"])).items() <= manifest.items()
        assert manifest["manifest_length"] == local_path(manifest["manifest_path"]).stat().st_size
        assert (manifest["content"], manifest["sequence_number"]) == (DATA, 4)
    assert (filtered["existing_files_count"], filtered["deleted_files_count"]) == (5, 2)
    assert (filtered["min_sequence_number"], new["min_sequence_number"]) == (1, 3)
    bounds = [
        (p["lower_bound"], p["upper_bound"]) for m in (new, filtered) for p in m["partitions"]
    ]
    assert bounds == [(b"a", b"a"), (b"a", b"c")]


def test_summary_has_javas_figures(sinter, lake, spark):
    summaries = []
    for name in ("ours", "theirs"):
        table = LeanTable(lake, name)
        spark.sql(*(f"INSERT INTO db.{name} VALUES ({i}, 'a', 1, {i})" for i in range(2)))
        spark.sql(f"ALTER TABLE db.{name} SET TBLPROPERTIES ('write.delete.mode'='merge-on-read')")
        spark.delete_by_equality(f"db.{name}", ["key"], [(1,)])
        if name == "ours":
            sinter("compact", "db.ours", "--rewrite-all")
        else:
            spark.sql(
                "CALL system.rewrite_data_files('db.theirs', options=>map('rewrite-all','true'))"
            )
        summaries.append(table.refresh().head()["summary"])

    ours, theirs = summaries
    same = [key for key in theirs if key.endswith(("-data-files", "-records", "partition-count"))]
    assert len(same) == 7
    assert {key: ours[key] for key in same} == {key: theirs[key] for key in same}
    assert {key for key in theirs if key.startswith("total-")} <= ours.keys()
    assert ours["removed-equality-delete-files"] == ours["removed-equality-deletes"] == "1"
    assert ours["total-delete-files"] == ours["total-equality-deletes"] == "0"


def test_small_groups_share_a_commit_up_to_the_commit_size(sinter, lake):
    table = fragmented(lake, "abcde", file_count=10)
    table.delete_keys([7], "abcde")
    (receipt,) = sinter.json(*COMPACT)["tables"]
    assert (receipt["groups"], len(receipt["snapshot_ids"])) == (5, 1)
    (receipt,) = sinter.json(*COMPACT, "--rewrite-all", "--commit-size", 1)["tables"]
    assert (receipt["groups"], len(receipt["snapshot_ids"])) == (5, 5)
    assert table.serials() == without(100, 7)


def test_a_streak_of_commits_leaves_other_writers_a_gap(hooked, lake):
    table = fragmented(lake, "abc")

    def prolong_the_streak():
        table.refresh().commit("append")
        time.sleep(0.5)

    receipt = interleave(hooked, [*COMPACT, "--commit-size", 1], {2: prolong_the_streak})
    snapshots = table.refresh().snapshots
    first, _, last = (snapshots[int(each)]["timestamp-ms"] for each in receipt["snapshot_ids"])
    assert last - first >= 1000
