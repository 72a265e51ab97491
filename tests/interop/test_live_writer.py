"""Rewrites beside a writer that never stops. SINTER_LIVE_SECONDS sets how long each test runs."""

import concurrent.futures
import itertools
import os
import random
import threading
import time

import pyarrow as pa
import pytest

from support.lean_table import (
    AMOUNT,
    BY_REGION,
    KEY,
    REGION,
    SERIAL,
    CommitConflictError,
    LeanTable,
    make_rows,
)

SECONDS = float(os.environ.get("SINTER_LIVE_SECONDS", "3"))
KEY_COUNT = 2000
REGIONS = "abc"

# Java's writers give up after this many.
MAX_WRITER_ATTEMPTS = 5

# The only pause of the restless writer: about one request to a nearby catalog.
ROUND_TRIP_SECONDS = 0.005

COMMANDS = [
    ["compact"],
    ["rewrite-position-deletes", "--convert-equality"],
    ["compact", "--commit-size", 1],
    ["convert-deletes"],
]


class Upserter:
    """Commits as Flink does: new rows, equality deletes of their keys, and on format v2 position
    deletes, which name no target, for rows that were replaced within the checkpoint."""

    def __init__(self, table, seed):
        self.table, self.rng = table, random.Random(seed)
        self.serials = itertools.count(KEY_COUNT)
        self.expected = {key: key for key in range(KEY_COUNT)}
        self.commit_count = 0
        table.append(make_rows(range(KEY_COUNT), REGIONS))

    def _row(self, key):
        self.expected[key] = serial = next(self.serials)
        return {KEY: key, REGION: REGIONS[key % len(REGIONS)], AMOUNT: 1, SERIAL: serial}

    def checkpoint(self):
        table = self.table
        keys = self.rng.sample(range(KEY_COUNT), 20)
        repeats = table.version == 2
        rows = [self._row(key) for key in (keys[:1] if repeats else []) + keys]
        files = table.data_files(rows)
        files += table.position_files([(files[0], 0)] if repeats else [], "hidden")
        files += table.equality_files(rows)
        for attempts_left in reversed(range(MAX_WRITER_ATTEMPTS)):
            try:
                crowded = len(table.refresh().manifests(table.head())) >= 100
                table.commit("overwrite", files, merge_manifests=crowded)
                break
            except CommitConflictError:
                assert attempts_left, "the writer was starved"
        self.commit_count += 1

    def run(self, interval_seconds, stop):
        while not stop.wait(interval_seconds):
            self.checkpoint()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("pace", ["steady", "restless"])
def test_every_rewrite_lands_and_the_writer_never_fails(sinter, lake, spark, version, pace):
    seed = int(os.environ.get("SINTER_SEED", random.SystemRandom().randrange(10**9)))
    print(f"SINTER_SEED={seed}")
    writer = Upserter(LeanTable(lake, "t", version, [BY_REGION]), seed)
    writer.checkpoint()
    interval_seconds = min(1, SECONDS / 60) if pace == "steady" else ROUND_TRIP_SECONDS
    stop, receipts = threading.Event(), []
    deadline = time.monotonic() + SECONDS

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(writer.run, interval_seconds, stop)
        try:
            for index, command in enumerate(itertools.cycle(COMMANDS)):
                if writing.done() or (index >= len(COMMANDS) and time.monotonic() > deadline):
                    break
                time.sleep(5 * interval_seconds)
                receipts += sinter.json(*command, "db.t")["tables"]
        finally:
            stop.set()
        writing.result()

    landed = sum(len(receipt["snapshot_ids"]) for receipt in receipts)
    attempts = sum(receipt["commit_attempts"] for receipt in receipts)
    print(f"{writer.commit_count} upserts, {len(receipts)} runs, {landed} of {attempts} attempts")
    assert landed
    assert not [each for each in receipts if each["deferred"] or each["skipped"]]
    assert sorted(spark.table_rows("db.t", columns="key, serial")) == sorted(
        writer.expected.items()
    )


def test_compaction_lands_beside_pyiceberg_appending_without_pause(sinter, lake):
    table = lake.create("db.t", [pa.table({"number": [number]}) for number in range(2)])
    stop, appended = threading.Event(), threading.Semaphore(0)

    def append_until_stopped():
        count = 2
        while not stop.is_set():
            table.append(pa.table({"number": [count]}))
            count += 1
            appended.release()
        return count

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(append_until_stopped)
        try:
            for _ in range(3):
                assert appended.acquire(timeout=60), writing.exception(timeout=0)
                flags = ["--rewrite-all", "--commit-timeout", "60s"]
                (receipt,) = sinter.json("compact", "db.t", *flags)["tables"]
                assert receipt["status"] == "done"
        finally:
            stop.set()
    assert sorted(lake.rows("db.t")) == [(number,) for number in range(writing.result())]


def test_manifests_are_rewritten_and_the_table_verifies_meanwhile(sinter, lake):
    writer = Upserter(LeanTable(lake, "t", 2, [BY_REGION]), seed=1)
    stop, statuses = threading.Event(), []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(writer.run, 0.05, stop)
        try:
            while statuses.count("done") < 3 and not writing.done():
                assert len(statuses) < 30, statuses
                time.sleep(0.2)
                statuses.append(sinter.json("rewrite-manifests", "db.t")["tables"][0]["status"])
                sinter("verify", "db.t", "--current")
        finally:
            stop.set()
        writing.result()
    assert writer.table.serials() == sorted(writer.expected.values())
