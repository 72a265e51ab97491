"""Compaction through every catalog, while another client writes and while commits go wrong."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyiceberg.exceptions import CommitFailedException

from support.catalogs import numbers
from support.cleanup_cycle import assert_cleans_up
from support.fault_proxy import answer, lose_reply
from support.object_stores import LocalStore

FILE_COUNT = 6
ROW_COUNT = 10 * FILE_COUNT


def compact(driver, lake, name, *flags, status=0):
    (receipt,) = driver("sinter", *lake.flags).json("compact", name, *flags, status=status)[
        "tables"
    ]
    return receipt


def ids(lake, name):
    return sorted(row[0] for row in lake.rows(name))


def operations(lake, name):
    return [snapshot.summary.operation.value for snapshot in lake.table(name).snapshots()]


def test_compacts_while_another_client_keeps_writing(contended_lake, driver):
    lake = contended_lake
    name = lake.fragmented(file_count=FILE_COUNT)
    stop, wrote = threading.Event(), threading.Semaphore(0)

    def keep_writing():
        for start in itertools.count(ROW_COUNT, 10):
            if stop.is_set():
                return start
            while True:
                try:
                    lake.table(name).append(numbers(start))
                    break
                except CommitFailedException:
                    continue
            wrote.release()

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            for _ in range(3):
                assert wrote.acquire(timeout=60), writer.result(0)
                assert compact(driver, lake, name, "--rewrite-all")["status"] == "done"
        finally:
            stop.set()
    assert ids(lake, name) == list(range(writer.result()))
    assert operations(lake, name).count("replace") == 3


def test_expiry_and_orphan_removal_leave_exactly_what_is_used(any_lake, driver):
    name = any_lake.fragmented(file_count=FILE_COUNT)
    sinter = driver("sinter", *any_lake.flags)
    assert_cleans_up(sinter, any_lake, name, LocalStore(any_lake.directory))


def test_append_that_wins_the_race_is_kept(served_lake, driver):
    lake = served_lake
    name = lake.fragmented(file_count=FILE_COUNT)
    lake.before_commit(lambda: lake.table(name).append(numbers(ROW_COUNT)))

    assert compact(driver, lake, name)["commit_attempts"] == 2
    assert ids(lake, name) == list(range(ROW_COUNT + 10))
    assert len(lake.data_files(name)) == 2


def test_commit_whose_reply_is_lost_is_found_and_its_files_kept(served_lake, driver):
    name = served_lake.fragmented(file_count=FILE_COUNT)
    served_lake.lose_commit_reply()

    assert compact(driver, served_lake, name)["status"] == "done"
    assert served_lake.commits_sent() == 1
    assert ids(served_lake, name) == list(range(ROW_COUNT))
    assert len(served_lake.data_files(name)) == 1


def resent_by_a_proxy(request, forward):
    forward(request)
    return forward(request)


@pytest.mark.parametrize("fault", [lose_reply(503), lose_reply(409), resent_by_a_proxy])
def test_applied_commit_that_is_answered_with_an_error_counts_once(fault, rest_lake, driver):
    name = rest_lake.fragmented(file_count=FILE_COUNT)
    rest_lake.proxy.inject(rest_lake.commit_request, fault)

    assert compact(driver, rest_lake, name)["status"] == "done"
    assert rest_lake.commits_sent() == 1
    assert operations(rest_lake, name).count("replace") == 1
    assert ids(rest_lake, name) == list(range(ROW_COUNT))


def test_commit_that_applies_after_the_run_has_ended_finds_its_files(rest_lake, driver):
    name = rest_lake.fragmented(file_count=FILE_COUNT)
    rest_lake.proxy.inject(rest_lake.commit_request, answer(504))
    assert "may or may not" in compact(driver, rest_lake, name, status=1)["error"]

    (delayed,) = rest_lake.proxy.received(rest_lake.commit_request)
    assert rest_lake.proxy.forward(delayed).status == 200
    assert len(rest_lake.data_files(name)) == 1
    assert ids(rest_lake, name) == list(range(ROW_COUNT))


def test_sequence_number_taken_by_another_branch_is_tried_again(rest_lake, driver):
    name = rest_lake.fragmented(file_count=FILE_COUNT)
    table = rest_lake.table(name)
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "side").commit()
    rest_lake.before_commit(lambda: table.append(numbers(ROW_COUNT), branch="side"))

    assert compact(driver, rest_lake, name)["commit_attempts"] == 2
    assert ids(rest_lake, name) == list(range(ROW_COUNT))
    assert len(rest_lake.data_files(name)) == 1
    assert len(rest_lake.data_files(name, "side")) == FILE_COUNT + 1


def test_metadata_too_large_for_the_catalog_is_reported_and_undone(rest_lake, driver):
    name = rest_lake.fragmented(file_count=FILE_COUNT)
    files = rest_lake.stored_files()
    rest_lake.proxy.inject(rest_lake.commit_request, answer(413))

    assert "larger than this catalog accepts" in compact(driver, rest_lake, name, status=1)["error"]
    assert rest_lake.stored_files() == files
