"""On random histories with tags and branches, Sinter keeps what Iceberg's own code keeps."""

import datetime
import os
import random
import shutil

import pytest

from support.aging import DAY_MS, age_files, amend, attach_statistics, days_ago_ms, plant
from support.lake import local_path
from support.lean_table import LeanTable, make_rows

SEED = int(os.environ.get("SINTER_SEED", random.getrandbits(32)))
HISTORY_COUNT = int(os.environ.get("SINTER_CLEANUP_HISTORIES", 24))
COMMIT_COUNT = 16


def random_settings(rng, kind):
    choices = {"max-ref-age-ms": int(rng.randint(1, 20) * DAY_MS)}
    if kind == "branch":
        choices["min-snapshots-to-keep"] = rng.randint(1, 4)
        choices["max-snapshot-age-ms"] = int(rng.randint(1, 20) * DAY_MS)
    return {key: value for key, value in choices.items() if rng.random() < 0.4}


def random_history(lake, name, rng):
    """A commit a day, half a day off the whole days that retention is given in."""
    table = LeanTable(lake, name, rng.choice([1, 2, 3]))
    for number in range(COMMIT_COUNT):
        refs = table.metadata["refs"]
        ref = rng.choice(["main", *(key for key in refs if refs[key]["type"] == "branch")])
        data = table.live(table.head(ref), content=0)
        removed = rng.sample(data, min(len(data), rng.choice([0, 0, 1, 2])))
        added = table.data_files(make_rows([number]))
        if table.version > 1 and rng.random() < 0.2:
            added += table.equality_files(make_rows([rng.randint(0, number)]))
        snapshot = table.commit("overwrite", added, removed, ref, rng.random() < 0.3)
        amend(table, snapshot, COMMIT_COUNT - number - 0.5)
        if rng.random() < 0.2:
            attach_statistics(table, snapshot)
        if rng.random() < 0.4:
            target = rng.choice(table.metadata["snapshots"])
            table.set_ref(rng.choice(["main", "x", "y"]), target)
        if rng.random() < 0.2:
            table.set_ref(f"tag{number}", rng.choice(table.metadata["snapshots"]), type="tag")
    refs = table.metadata["refs"].items()
    table.update({"refs": {key: ref | random_settings(rng, ref["type"]) for key, ref in refs}})
    entry = {"snapshot-id": table.head()["snapshot-id"], "timestamp-ms": days_ago_ms(0)}
    table.update({"snapshot-log": [entry]})
    return table


def outcome_of(table, action, backup):
    """What the table has after `action`. It is then put back as it was."""
    folder, metadata = local_path(table.location), table.metadata
    shutil.copytree(folder, backup)
    action()
    outcome = set(table.refresh().snapshots), set(table.metadata["refs"]), table.stored_paths()
    outcome = (*outcome[:2], {path for path in outcome[2] if not path.endswith(".crc")})
    shutil.copytree(backup, folder, dirs_exist_ok=True)
    shutil.rmtree(backup)
    table.metadata = metadata
    table.update({})
    return outcome


def timestamp(days):
    moment = datetime.datetime.fromtimestamp(days_ago_ms(days) / 1000, datetime.UTC)
    return f"TIMESTAMP '{moment.isoformat()}'"


@pytest.mark.parametrize("number", range(HISTORY_COUNT))
def test_expiry_keeps_what_java_keeps(lake, sinter, spark, tmp_path, number):
    print(f"SINTER_SEED={SEED}")
    rng = random.Random(SEED + number)
    table = random_history(lake, "t", rng)
    days, count = rng.randint(1, COMMIT_COUNT), rng.randint(1, 3)
    # Spark's procedure takes seconds, so most histories go to the library call that it wraps.
    by_procedure = number % 8 == 0

    def ours():
        sinter("expire-snapshots", "db.t", "--older-than", f"{days}d", "--retain-last", count)
        for snapshot in table.refresh().snapshots.values():
            assert all(local_path(path).exists() for path in table.referenced_paths(snapshot))

    def theirs():
        if by_procedure:
            spark.sql(f"CALL system.expire_snapshots('db.t', {timestamp(days)}, {count})")
        else:
            expiry = spark.java_table("db.t").expireSnapshots().cleanExpiredFiles(False)
            expiry.expireOlderThan(days_ago_ms(days)).retainLast(count).commit()

    kept, expected = (outcome_of(table, each, tmp_path / "backup") for each in (ours, theirs))
    assert kept[:2] == expected[:2]
    assert not by_procedure or kept[2] == expected[2]


def test_orphan_removal_keeps_what_spark_keeps(lake, sinter, spark, tmp_path):
    print(f"SINTER_SEED={SEED}")
    table = random_history(lake, "t", random.Random(SEED))
    table.forget_history()
    age_files(table.stored_paths())
    for name, days in (("data/young", 2), ("data/p=1/old", 4), ("data/_p/hidden", 4)):
        plant(f"{table.location}/{name}", days)
    actions = (
        lambda: sinter("remove-orphans", "db.t", "--older-than", "3d", "--force"),
        lambda: spark.sql(f"CALL system.remove_orphan_files('db.t', {timestamp(3)})"),
    )
    kept, expected = (outcome_of(table, each, tmp_path / "backup") for each in actions)
    assert kept == expected and kept[2] < table.stored_paths()


def test_spark_reads_every_kept_snapshot_as_before_and_writes_on(lake, sinter, spark):
    spark.sql(
        "CREATE TABLE db.t (id int) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
        "INSERT INTO db.t VALUES (1), (2), (3)",
        "ALTER TABLE db.t CREATE TAG first",
        "INSERT INTO db.t VALUES (4)",
        "ALTER TABLE db.t CREATE BRANCH side",
        "DELETE FROM db.t WHERE id = 2",
        "INSERT INTO db.t.branch_side VALUES (5)",
    )
    sinter("compact", "db.t", "--rewrite-all")
    assert sinter.json("expire-snapshots", "db.t", "--older-than", "0")["tables"][0][
        "deleted_files"
    ]
    sinter("remove-orphans", "db.t", "--older-than", "0", "--force")
    spark.sql("INSERT INTO db.t VALUES (6)")
    for ref, expected in (("first", [1, 2, 3]), ("side", [1, 2, 3, 4, 5]), ("main", [1, 3, 4, 6])):
        assert sorted(spark.rows(f"SELECT id FROM db.t VERSION AS OF '{ref}'")) == [
            (each,) for each in expected
        ]
