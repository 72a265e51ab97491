"""Work sent to a real Trino: what it does to tables, admission, and failures on either side."""

import contextlib
import json
import os
import signal
import sqlite3

import pytest

from support.aging import amend, exists, log_history, plant
from support.compaction import TABLE, paths, rewrite
from support.lake import Lake
from support.lean_table import fragmented, make_rows, without
from support.program import finish
from support.rows import assert_same_rows
from support.trino import PASSWORD, bearer_token
from support.waiting import eventually

IS_THOROUGH = "SINTER_TRINO_THOROUGH" in os.environ
NO_MINIMUM = {
    f"lake.{procedure}_min_retention": "0s"
    for procedure in ("expire_snapshots", "remove_orphan_files")
}


@pytest.fixture
def lake(trino_server):
    trino_server.own_lake.empty()
    return trino_server.own_lake


@pytest.fixture
def configure(trino, tmp_path):
    """configure(**settings) gives the flags for a config file whose engine "wh" is Trino."""

    def write(**settings):
        engine = {"uri": trino.uri, "session": NO_MINIMUM} | settings
        engine = {key: value for key, value in engine.items() if value is not None}
        (tmp_path / "sinter.yaml").write_text(json.dumps({"engines": {"wh": engine}}))
        return "--config", tmp_path / "sinter.yaml"

    return write


def statements_seen(trino):
    query = "SELECT query_id FROM system.runtime.queries WHERE source = 'sinter'"
    return {row[0] for row in trino.rows(query)}


@contextlib.contextmanager
def running_queries(trino, count):
    """Queries of TABLE that go on, at no cost, because nobody reads their results."""
    cursors = [trino.connect().cursor() for _ in range(count)]
    numbers = "UNNEST(sequence(1, 10000))"
    for cursor in cursors:
        cursor.execute(
            f"SELECT a, b, rpad('', 1000, 'x') FROM {TABLE}, {numbers} x(a), {numbers} y(b)"
        )
    try:
        yield
    finally:
        for cursor in cursors:
            cursor.cancel()
        active = "SELECT 1 FROM system.runtime.queries WHERE state = 'RUNNING'"
        eventually(lambda: len(trino.rows(active)) == 1)


@contextlib.contextmanager
def stalled_compaction(sinter, lake, *flags):
    """Gives Sinter's process once Trino is about to commit, which waits for the block's end."""
    with contextlib.closing(sqlite3.connect(lake.database)) as database:
        database.execute("BEGIN IMMEDIATE")
        before = lake.stored_files()
        process = sinter.start("compact", TABLE, "--json", *flags)
        eventually(lambda: any(path.suffix == ".avro" for path in lake.stored_files() - before))
        yield process


def degrade(lake):
    """Regions a and b have small files and deletes of both kinds; c has one healthy file."""
    table = fragmented(lake, "ab")
    table.delete_keys([3, 4], "ab")
    table.delete_positions([(table.live(content=0)[0], 0)])
    healthy = table.append(make_rows(range(100, 110), "c"))
    return table, {file.path for file in healthy}


def test_a_degraded_table_ends_as_it_would_natively(sinter, lake, trino, configure):
    table, healthy = degrade(lake)
    rows, flags = trino.table_rows(TABLE), (*configure(), "--engine", "wh")
    native = rewrite(sinter)
    native_rows = lake.rows(TABLE)
    sinter("undo", native["run"])

    planned = rewrite(sinter, *flags, "--dry-run", outcome="planned")
    done = rewrite(sinter, *flags)
    assert [job["statement"] for job in done["jobs"]] == planned["statements"]
    assert planned["statements"] == [
        """ALTER TABLE "lake"."db"."t" EXECUTE optimize(file_size_threshold => '384MB')"""
        """ WHERE ("region" = 'a') OR ("region" = 'b')"""
    ]
    assert_same_rows(lake.rows(TABLE), native_rows)
    assert_same_rows(trino.table_rows(TABLE), rows)
    assert healthy < paths(lake) and len(paths(lake)) == 3 and not lake.delete_files(TABLE)
    for figure in (
        "rewritten_data_files",
        "added_records",
        "deleted_records",
        "removed_delete_files",
    ):
        assert done[figure] == native[figure] > 0, figure
    assert done["before"] == native["before"] and done["after"]["records"] == len(rows)
    summary = table.refresh().snapshots[done["snapshot_ids"][0]]["summary"]
    assert (done["engine"], done["jobs"][0]["id"]) == ("wh", summary["trino_query_id"])
    assert "jobs" not in rewrite(sinter, *flags, outcome="nothing-to-do")

    manifests = rewrite(sinter, *flags, "--rewrite-all", command="rewrite-manifests")
    assert (
        manifests["engine"] == "native" and "needs Trino 470" in manifests["rerouted"][0]["reason"]
    )
    stats = rewrite(sinter, *flags, "--columns", "key,region", command="compute-stats")
    assert stats["engine"] == "wh" and exists(stats["statistics_file"]["path"])
    again = rewrite(
        sinter, *flags, "--columns", "key,region", command="compute-stats", outcome="nothing-to-do"
    )
    assert "jobs" not in again

    count = len(table.refresh().snapshots)
    expired = rewrite(sinter, *flags, "--older-than", "0", command="expire-snapshots")
    assert (expired["engine"], expired["expired_snapshots"]) == ("wh", count - 1)
    assert len(table.refresh().snapshots) == 1
    old, young = plant(f"{table.location}/data/old"), plant(f"{table.location}/data/young", days=2)
    swept = rewrite(sinter, *flags, command="remove-orphans")
    assert (swept["engine"], swept["estimated_deleted_files"]) == ("wh", 1)
    assert not exists(old) and exists(young)
    assert_same_rows(lake.rows(TABLE), native_rows)


def test_maintain_follows_a_policy_to_trino(sinter, lake, trino, configure):
    table, healthy = degrade(lake)
    rows, flags = trino.table_rows(TABLE), configure()
    policy = {"destination": "wh", "compact": {"surplus_files": 2}, "yield": {"quiet_for": "0s"}}
    document = json.loads(flags[1].read_text()) | {"policies": {"lake": policy}}
    flags[1].write_text(json.dumps(document))
    (report,) = sinter.json("maintain", TABLE, *flags)["tables"]
    done = [each for each in report["receipts"] if each["status"] == "done"]
    assert len(done) >= 2 and all(each["engine"] == "wh" and each["jobs"] for each in done), report
    assert done[0]["cost"]["measured"]["fewer_files"] > 0
    assert healthy < paths(lake) and len(paths(lake)) == 3 and not lake.delete_files(TABLE)
    assert_same_rows(lake.rows(TABLE), rows)
    location = table.refresh().metadata_location
    assert sinter.json("maintain", TABLE, *flags)["tables"][0]["receipts"] == []
    assert table.refresh().metadata_location == location


def test_deletes_are_converted_and_the_run_can_be_undone(sinter, lake, trino):
    table = fragmented(lake, "ab")
    table.delete_keys([3], "ab")
    before = paths(lake)
    done = rewrite(sinter, "--engine", trino.uri, command="convert-deletes")
    assert done["rewritten_data_files"] == len(before - paths(lake)) == 1
    assert not lake.delete_files(TABLE) and table.refresh().serials() == without(50, 3)
    sinter("undo", done["run"])
    assert paths(lake) == before and table.refresh().serials() == without(50, 3)


TS = "timestamp(6) with time zone"
EDGES = ["TIMESTAMP '1969-12-31 23:59:59.999999 UTC'", "TIMESTAMP '2024-03-01 05:29:00 +05:30'"]
MIDNIGHT = "TIMESTAMP '1970-01-01 00:00:00 UTC'"

# A column's type, its partitioning, the values that need work, a neighbour that does not, and
# whether Trino can be given a predicate.
PARTITIONINGS = [
    ("varchar", "{}", ["'it''s \"a\\b\" --; é'", "''", "NULL"], "'it'", True),
    (TS, "day({})", [*EDGES, "NULL"], MIDNIGHT, True),
    ("integer", "truncate({}, 10)", ["-1", "2147483647"], "0", True),
    ("bigint", "bucket({}, 16)", ["34"], "1", False),
]
MORE_PARTITIONINGS = [
    ("boolean", "{}", ["false"], "NULL", True),
    ("decimal(20, 3)", "{}", ["DECIMAL '-0.001'"], "DECIMAL '0.001'", True),
    ("real", "{}", ["REAL '0.1'", "REAL '-3e30'"], "REAL '0.2'", True),
    ("double", "{}", ["1e-300", "0.1e0"], "0.2e0", True),
    ("time(6)", "{}", ["TIME '23:59:59.999999'"], "TIME '00:00:00'", True),
    ("varbinary", "{}", ["X'0027ff'"], "X'00'", True),
    (TS, "{}", EDGES, MIDNIGHT, True),
    (TS, "hour({})", EDGES, MIDNIGHT, True),
    ("timestamp(6)", "month({})", ["TIMESTAMP '1969-12-31 23:59:59'"], "DATE '1970-01-01'", True),
    ("date", "year({})", ["DATE '1969-01-01'", "DATE '2024-12-31'"], "DATE '2025-01-01'", True),
    ("uuid", "{}", ["UUID 'f0000000-0000-4000-8000-000000000000'"], "NULL", False),
    ("double", "{}", ["0e0"], "1e0", False),
    ("varchar", "truncate({}, 2)", ["'é''x'"], "'éz'", False),
    ("decimal(9, 2)", "truncate({}, 50)", ["DECIMAL '-0.01'"], "DECIMAL '0.00'", False),
]


@pytest.mark.parametrize(
    ("kind", "partitioning", "needy", "neighbour", "has_predicate"),
    PARTITIONINGS + MORE_PARTITIONINGS * IS_THOROUGH,
)
def test_only_partitions_that_need_work_are_touched(
    sinter, trino, kind, partitioning, needy, neighbour, has_predicate
):
    """The neighbour has two small files, which Trino would merge if a predicate took it in."""
    name, column = 'db."t""; --"', '"the ""c"""'
    spec = partitioning.format(column)
    trino.sql(f"CREATE TABLE {name} ({column} {kind}) WITH (partitioning = ARRAY['{spec}'])")
    for values in [*needy, neighbour], [*needy, neighbour], needy:
        rows = ", ".join(f"CAST({value} AS {kind})" for value in values)
        trino.sql(f"INSERT INTO {name} VALUES {rows}")

    old = trino.table_rows(name, columns='"$path", *')
    flags = ("--engine", trino.uri, "--min-input-files", 3)
    (receipt,) = sinter.json("compact", "db.*", *flags, env={"TZ": "Asia/Kathmandu"})["tables"]
    new = trino.table_rows(name, columns='"$path", *')
    assert_same_rows([row[1:] for row in new], [row[1:] for row in old])
    old_paths, new_paths = ({row[0] for row in rows} for rows in (old, new))
    assert (len(old_paths & new_paths), len(new_paths)) == (2, 2 + len(needy))
    (job,) = receipt["jobs"]
    assert ('"$path"' not in job["statement"]) == has_predicate


def test_several_fields_and_old_specs(sinter, lake, trino):
    trino.sql(
        f"CREATE TABLE {TABLE} (a int, b int) WITH (partitioning = ARRAY['a', 'b'])",
        *[f"INSERT INTO {TABLE} VALUES (1, 1), (2, 2)"] * 2,
        f"INSERT INTO {TABLE} VALUES (1, 2)",
    )
    rows, flags = trino.table_rows(TABLE), ("--engine", trino.uri, "--min-input-files", 2)
    done = rewrite(sinter, *flags)
    assert [job["statement"].split("WHERE ")[1] for job in done["jobs"]] == [
        '"a" = 1 AND "b" = 1',
        '"a" = 2 AND "b" = 2',
    ]
    trino.sql(f"ALTER TABLE {TABLE} SET PROPERTIES partitioning = ARRAY['b']")
    kept = rewrite(sinter, *flags, "--rewrite-all", "--dry-run", outcome="planned")
    assert kept["engine"] == "native" and "--migrate-spec" in kept["rerouted"][0]["reason"]
    assert rewrite(sinter, *flags, "--migrate-spec")["job_count"] == 1
    assert_same_rows(trino.table_rows(TABLE), rows)


def test_files_that_the_native_engine_cannot_read_go_to_trino(sinter, lake, trino, configure):
    trino.sql(
        f"CREATE TABLE {TABLE} (p int) WITH (partitioning = ARRAY['p'], format = 'ORC')",
        *[f"INSERT INTO {TABLE} VALUES 1"] * 2,
        f"ALTER TABLE {TABLE} SET PROPERTIES format = 'PARQUET'",
        *[f"INSERT INTO {TABLE} VALUES 2"] * 2,
    )
    done = rewrite(sinter, *configure(), "--min-input-files", 2)
    (job,), (rerouted,) = done["jobs"], done["rerouted"]
    assert job["statement"].endswith('WHERE "p" = 1')
    assert (rerouted["scope"], rerouted["engine"]) == ("p=1", "wh") and "ORC" in rerouted["reason"]
    assert (done["before"]["data_files"], done["after"]["data_files"]) == (4, 2)
    assert (done["rewritten_data_files"], len(done["snapshot_ids"])) == (4, 2)
    assert sorted(lake.rows(TABLE)) == [(1,), (1,), (2,), (2,)]


def test_a_full_trino_defers_work_until_its_queries_end(sinter, lake, trino, configure):
    table = fragmented(lake)
    head = table.head()
    with running_queries(trino, 2):
        flags = (*configure(max_running=1), "--engine", "wh")
        deferred = rewrite(sinter, *flags, outcome="deferred")
        assert deferred["deferred"][0]["reason"] == "wh is busy: 2 running, and max_running is 1"
        (report,) = sinter.json("engine", "test", *flags)["engines"][0]["endpoints"]
        assert (report["running"], report["version"][:3]) == (2, "434")

        flags = (*configure(max_running=1, wait="2m"), "--engine", "wh")
        waiting = sinter.start("compact", TABLE, "--json", *flags)
        assert "waiting: wh is busy" in waiting.stderr.readline()
        assert table.refresh().head() == head
    assert json.loads(finish(waiting).stdout)["tables"][0]["status"] == "done"
    assert len(paths(lake)) == 1


def test_expiry_keeps_what_a_running_query_may_read(sinter, lake, trino, configure):
    table = fragmented(lake)
    history = [amend(table, each, days=1)["snapshot-id"] for each in table.metadata["snapshots"]]
    read, flags = paths(lake), (*configure(), "--older-than", "0")
    with running_queries(trino, 1):
        rewrite(sinter)
        receipt = rewrite(sinter, *flags, command="expire-snapshots")
    assert [hold["kind"] for hold in receipt["holds"]] == ["query"]
    assert set(table.refresh().snapshots) & set(history) == {history[-1]}
    assert all(map(exists, read))
    rewrite(sinter, *flags, command="expire-snapshots")
    assert not any(map(exists, read))


def test_trino_spares_a_writers_marker_and_a_pin(sinter, lake, trino, configure):
    table = fragmented(lake)
    old = [amend(table, each, days=6 - n) for n, each in enumerate(table.metadata["snapshots"])]
    amend(table, old[3], **{"flink.job-id": "a" * 32, "flink.max-committed-checkpoint-id": "7"})
    log_history(table)
    sinter("pin", TABLE, "--snapshot", old[0]["snapshot-id"])
    flags = (*configure(), "--engine", "wh", "--older-than", "1h")
    assert rewrite(sinter, *flags, command="expire-snapshots")["engine"] == "wh"
    assert set(table.refresh().snapshots) == {old[n]["snapshot-id"] for n in (0, 3, 4)}


def test_the_minimum_retention_is_explained(sinter, lake, trino):
    table = fragmented(lake)
    flags = ("--engine", trino.uri, "--older-than", "0")
    error = rewrite(sinter, *flags, command="expire-snapshots", outcome="failed")["error"]
    assert "iceberg.expire_snapshots.min-retention" in error
    assert "session: {lake.expire_snapshots_min_retention:" in error
    assert len(table.refresh().snapshots) == 5


def test_a_namesake_in_another_catalog_is_not_expired(driver, lake, trino, configure, tmp_path):
    ours = Lake(tmp_path / "ours")
    fragmented(ours)
    theirs = fragmented(lake)
    flags = (*configure(), "--engine", "wh", "--older-than", "0")
    sinter = driver("sinter", *ours.flags)
    error = rewrite(sinter, *flags, command="expire-snapshots", outcome="failed")["error"]
    assert "another table under this name" in error
    assert len(theirs.refresh().snapshots) == 5


def test_passwords_and_tokens_over_tls(sinter, lake, trino, configure):
    fragmented(lake, "ab")
    secure = {"uri": f"trino://test@127.0.0.1:{trino.tls_port}/lake", "ca_file": trino.ca_file}
    cases = [("a", "password_env", PASSWORD), ("b", "token_env", bearer_token("test"))]
    for region, key, secret in cases:
        command = ("compact", TABLE, "--where", f"region = '{region}'", "--engine", "wh")
        command += ("--verbose", *configure(**secure, **{key: "SECRET"}))
        refused = sinter(*command, env={"SECRET": secret + "x"}, status=1)
        assert "401" in refused.stderr
        done = sinter(*command, env={"SECRET": secret})
        assert "succeeded" in done.stdout
        assert secret not in refused.stdout + refused.stderr + done.stdout + done.stderr
    assert len(paths(lake)) == 2

    untrusting = configure(uri=secure["uri"], password=PASSWORD)
    assert "set ca_file" in sinter("engine", "test", "wh", *untrusting, status=1).stdout


def test_a_restarted_sinter_reattaches(sinter, lake, trino):
    table, seen = fragmented(lake), statements_seen(trino)
    with stalled_compaction(sinter, lake, "--engine", trino.uri) as first:
        rival = rewrite(sinter, "--engine", trino.uri, outcome="deferred")
        assert "another run has a job" in rival["deferred"][0]["reason"]
        first.kill()
        first.communicate()
        second = sinter.start("compact", TABLE, "--json", "--engine", trino.uri)
        assert "looking for the job" in second.stderr.readline()
    (receipt,) = json.loads(finish(second).stdout)["tables"]
    (job,) = receipt["jobs"]
    assert statements_seen(trino) - seen == {job["id"]}
    (killed,) = sinter.json("runs", "--status", "interrupted")["runs"]
    assert (job["status"], job["resumed_from_run"]) == ("succeeded", killed["run"])
    assert (receipt["before"]["data_files"], receipt["after"]["data_files"]) == (5, 1)
    assert (receipt["status"], receipt["rewritten_data_files"]) == ("done", 5)
    assert table.refresh().serials() == list(range(50))


def test_an_interrupt_cancels_the_statement(sinter, lake, trino):
    fragmented(lake)
    with stalled_compaction(sinter, lake, "--engine", trino.uri) as process:
        process.send_signal(signal.SIGINT)
        (receipt,) = json.loads(finish(process, status=1).stdout)["tables"]
    query = "SELECT error_code FROM system.runtime.queries WHERE query_id = '{id}'"
    assert trino.rows(query.format(**receipt["jobs"][0])) == [("USER_CANCELED",)]


@pytest.fixture
def doomed_trino(trino):
    return trino


def test_killing_trino_fails_the_run_and_spares_the_table(sinter, lake, doomed_trino, configure):
    table, _ = degrade(lake)
    rows, head = table.refresh().serials(), table.head()
    flags = (*configure(reconnect_timeout="1s"), "--engine", "wh")
    with stalled_compaction(sinter, lake, *flags) as process:
        doomed_trino.kill()
    (receipt,) = json.loads(finish(process, status=1).stdout)["tables"]
    assert (receipt["status"], receipt["changed"]) == ("failed", False)
    assert "lost contact" in receipt["error"]
    assert table.refresh().head() == head and table.serials() == rows
    sinter("verify", TABLE)
    (deferred,) = rewrite(sinter, *flags, outcome="deferred")["deferred"]
    assert "may still be running" in deferred["reason"]

    if IS_THOROUGH:
        doomed_trino.start()
        assert [job["status"] for job in rewrite(sinter, *flags)["jobs"]] == ["lost", "succeeded"]
        assert table.refresh().serials() == rows and len(paths(lake)) == 3
