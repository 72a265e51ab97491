"""Spark as a destination, through its own Spark Connect server."""

import json
import random
import signal

import pyarrow as pa
import pytest

from support.aging import age_files, exists, plant
from support.certificate import make_certificate
from support.compaction import TABLE, paths, rewrite
from support.lake import Lake
from support.program import finish
from support.rows import assert_same_rows
from support.service import free_port
from support.spark_routes import Connect, configured, tls_front
from support.tcp_proxy import TcpProxy
from support.waiting import eventually


@pytest.fixture(scope="session")
def connect(spark_server):
    return Connect(spark_server)


@pytest.fixture
def remote(sinter, lake, spark, connect):
    """remote(**settings) gives the command line with Spark Connect as its engine."""
    zone = {"spark.sql.session.timeZone": "Asia/Kolkata"}
    return lambda **more: configured(sinter, lake, **connect.settings(lake, **zone) | more)


def small_files(lake, name=TABLE):
    lake.create(name, [pa.table({"id": [n, n + 10], "x": [-n, n]}) for n in range(5)])


def degrade(spark, name):
    """Day 1 has small files, day 2 has deletes, and day 3 is healthy."""
    spark.sql(
        f"CREATE TABLE {name} (id bigint, kind string, ts timestamp) USING iceberg"
        " PARTITIONED BY (days(ts), bucket(1, id))"
        " TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', 'write.distribution-mode' = 'none',"
        " 'write.delete.granularity' = 'partition')"
    )
    rows = f"INSERT INTO {name} SELECT id, 'k' || id % 3, timestamp'2024-01-0{{}} 23:30:00'"
    for start in range(0, 50, 10):
        spark.sql(f"{rows.format(1)} FROM range({start}, {start + 10})")
    spark.sql(
        f"{rows.format(2)} FROM range(100, 200) UNION ALL "
        f"{rows.format(3).partition(name)[2]} FROM range(200, 300)",
        f"DELETE FROM {name} WHERE id IN (101, 150)",
        f"DELETE FROM {name} WHERE id = 102",
    )
    spark.delete_by_equality(name, ["id"], [(103,)], "ts_day=2024-01-02/id_bucket=0")


def in_day(lake, day):
    return {path for path in paths(lake) if f"2024-01-0{day}" in path}


def test_a_degraded_table_ends_as_it_does_natively(sinter, lake, spark, remote):
    for name in TABLE, "db.twin":
        degrade(spark, name)
    program, healthy, with_deletes = remote(), in_day(lake, 3), in_day(lake, 2)

    def both(command, *flags):
        sinter(command, "db.twin", *flags)
        receipt = rewrite(program, *flags, command=command)
        assert {job["engine"] for job in receipt["jobs"]} == {"spark"}
        return receipt

    receipt = both("compact")
    assert (receipt["before"]["data_files"], receipt["after"]["data_files"]) == (7, 3)
    assert len(in_day(lake, 1)) == 1 and in_day(lake, 2) == with_deletes
    both("rewrite-position-deletes")
    assert len(lake.delete_files(TABLE)) == 2 and in_day(lake, 2) == with_deletes
    both("convert-deletes")
    assert lake.delete_files(TABLE) == []
    both("rewrite-manifests", "--rewrite-all")
    both("compute-stats", "--columns", "kind")
    metadata = lake.table(TABLE).metadata
    (blob,) = metadata.statistics[-1].blob_metadata
    assert blob.properties["ndv"] == "3" and metadata.partition_statistics
    assert rewrite(
        program, "--columns", "id", "--dry-run", command="compute-stats", outcome="planned"
    )["statements"]

    _, job = both("expire-snapshots", "--older-than", "0s", "--grace", "0s")["jobs"]
    assert job["result"]["deleted_data_files_count"] == 6
    assert len(lake.table(TABLE).snapshots()) == 1
    assert not any(exists(path) for path in with_deletes)

    location = lake.table(TABLE).location()
    age_files(paths(lake))
    orphan, young = plant(f"{location}/data/old.parquet"), plant(f"{location}/data/new", days=1)
    receipt = both("remove-orphans", "--older-than", "3d", "--grace", "0s")
    assert [job["result"]["orphan_files_count"] for job in receipt["jobs"][1:]] == [1, 0]
    assert receipt["estimated_deleted_files"] == 1
    assert not exists(orphan) and exists(young)

    assert in_day(lake, 3) == healthy
    assert len(rows := spark.table_rows(TABLE)) == 246
    assert_same_rows(rows, spark.table_rows("db.twin"))
    for command in "compact", "convert-deletes", "compute-stats":
        flags = ["--columns", "kind"] if command == "compute-stats" else []
        rewrite(program, *flags, command=command, outcome="nothing-to-do")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--sort-by", "x DESC, truncate(2, id)"], [14, 13, 12, 11, 0, 10, 1, 2, 3, 4]),
        (["--zorder-by", "id,x"], None),
    ],
)
def test_ordering(lake, remote, flags, expected):
    small_files(lake)
    before = lake.rows(TABLE)
    assert rewrite(remote(), *flags)["engine"] == "spark"
    ids = [row[0] for row in lake.rows(TABLE)]
    assert_same_rows(lake.rows(TABLE), before)
    # The sign of x is the curve's highest bit that differs.
    assert ids == expected if expected else set(ids[:4]) == {1, 2, 3, 4}
    rewrite(remote(), *flags, outcome="nothing-to-do")


def test_the_autopilot_does_not_cluster_the_same_rows_again(sinter, lake, spark, connect, tmp_path):
    """Nothing in Spark's files says that they follow the curve."""
    numbers = random.Random(1)

    def rows(count):
        return pa.table({name: [numbers.getrandbits(63) for _ in range(count)] for name in "xy"})

    table = lake.create(TABLE, [rows(2000) for _ in range(5)])
    layout = {"sinter.cluster-by": "zorder(x, y)", "write.target-file-size-bytes": "180000"}
    table.transaction().set_properties(layout).commit_transaction()
    engines = {"spark": connect.settings(lake) | {"catalog": lake.name}}
    policy = {"compact": {"destination": "spark"}}
    config = tmp_path / "sinter.yaml"
    config.write_text(json.dumps({"engines": engines, "policies": {"lake": policy}}))

    def files_rewritten_after(appends):
        for _ in range(appends):
            lake.table(TABLE).append(rows(1))
        (report,) = sinter.json("maintain", TABLE, "--config", config)["tables"]
        (receipt,) = (each for each in report["receipts"] if each["operation"] == "compact")
        return receipt.get("rewritten_data_files", 0)

    assert [files_rewritten_after(appends) for appends in (0, 1, 4)] == [5, 0, 5]
    assert len(paths(lake)) == 2 and len(lake.rows(TABLE)) == 10_005


def test_a_namesake_in_sparks_catalog_costs_no_file(driver, lake, spark, connect, tmp_path):
    """To that table, every file of ours is an orphan."""
    ours = Lake(tmp_path / "ours")
    for each in lake, ours:
        small_files(each)
    plant(f"{ours.table(TABLE).location()}/data/old", content=b"x")
    age_files(paths(ours))
    program = configured(driver("sinter"), ours, catalog=lake.name, **connect.settings(lake))
    before = ours.stored_files(), lake.stored_files()
    for command, age in ("remove-orphans", "3d"), ("expire-snapshots", "0"):
        failed = rewrite(program, "--older-than", age, command=command, outcome="failed")
        assert "another table under this name" in failed["error"]
        assert "Cannot find snapshot" in failed["error"]  # So Spark did load its own table.
    assert (ours.stored_files(), lake.stored_files()) == before
    assert len(ours.rows(TABLE)) == 10 and len(lake.table(TABLE).snapshots()) == 5


def test_files_that_only_spark_reads(sinter, lake, spark, remote):
    """Format v3, with deletion vectors, and no engine is named."""
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint) USING iceberg TBLPROPERTIES ('format-version' = '3',"
        " 'write.format.default' = 'avro', 'write.delete.mode' = 'merge-on-read')",
        f"INSERT INTO {TABLE} SELECT * FROM range(10)",
        f"DELETE FROM {TABLE} WHERE id = 4",
    )
    before = spark.table_rows(TABLE, columns="id, _row_id")
    unnamed = sinter.with_flags(*remote().flags[:-2])
    assert rewrite(unnamed, command="convert-deletes")["engine"] == "spark"
    assert lake.delete_files(TABLE) == [] and len(before) == 9
    assert_same_rows(spark.table_rows(TABLE, columns="id, _row_id"), before)


def test_a_global_delete_outlives_the_rewrite_of_one_partition(lake, spark, remote):
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint, p int) USING iceberg PARTITIONED BY (p)",
        f"INSERT INTO {TABLE} VALUES (1, 1), (2, 1), (1, 2), (2, 2)",
        f"ALTER TABLE {TABLE} DROP PARTITION FIELD p",
    )
    spark.delete_by_equality(TABLE, ["id"], [(1,)])
    moving = rewrite(remote(), "--dry-run", command="convert-deletes", outcome="planned")
    assert moving["engine"] == "native" and "--migrate-spec" in moving["rerouted"][0]["reason"]

    spark.sql(f"ALTER TABLE {TABLE} ADD PARTITION FIELD p")
    before = paths(lake)
    untouched = {path for path in paths(lake) if "p=2" in path}
    assert rewrite(remote(), "--where", "p = 1", command="convert-deletes")["engine"] == "spark"
    assert before & paths(lake) == untouched
    assert_same_rows(spark.table_rows(TABLE), [(2, 1), (2, 2)])


def test_a_branch_over_tls_with_a_token(lake, spark, connect, remote, tmp_path):
    certificate = make_certificate(tmp_path)
    small_files(lake)
    spark.sql(f"ALTER TABLE {TABLE} CREATE BRANCH `it's`")
    with TcpProxy(connect.port) as proxy, tls_front(proxy.port, certificate) as port:
        # Every character of this token takes more than a byte in HPACK's code, so it goes as is.
        settings = {"uri": f"sc://127.0.0.1:{port}/;use_ssl=true", "token": "~" * 40}
        assert "not trusted" in str(rewrite(remote(**settings), outcome="failed"))
        rewrite(remote(**settings, ca_file=certificate[0]), "--branch", "it's")
        assert proxy.received(b"Bearer " + b"~" * 40)
    assert (len(paths(lake)), len(paths(lake, "it's"))) == (5, 1)


def test_a_running_query_defers_the_work(lake, spark, connect, remote):
    small_files(lake)
    program = remote(ui_url=connect.context.uiWebUrl, max_running=0)
    with connect.occupied():
        rewrite(program, outcome="deferred")
    assert len(paths(lake)) == 5
    rewrite(program)
    assert len(paths(lake)) == 1


def test_a_restart_and_a_broken_connection_reattach(lake, connect, remote):
    small_files(lake)
    with TcpProxy(connect.port) as proxy:
        program = remote(uri=f"sc://127.0.0.1:{proxy.port}")
        with connect.occupied():
            first = program.start("compact", TABLE)
            eventually(lambda: connect.active_jobs() == 2)
            first.kill()
            finish(first, status=None)
            seen = len(proxy.requests)
            second = program.start("compact", TABLE)
            eventually(lambda: len(proxy.requests) > seen)
            proxy.drop_connections()
        finish(second)
        assert len(proxy.received(b"rewrite_data_files")) == 1
    assert len(paths(lake)) == 1 and len(lake.table(TABLE).snapshots()) == 6


def test_an_interrupt_cancels_the_statement(lake, connect, remote):
    small_files(lake)
    with connect.occupied():
        process = remote().start("compact", TABLE)
        eventually(lambda: connect.active_jobs() == 2)
        process.send_signal(signal.SIGINT)
        assert finish(process, status=None).returncode != 0
        eventually(lambda: connect.active_jobs() == 1)
    eventually(lambda: not connect.active_jobs())
    assert len(paths(lake)) == 5


def test_sparks_error_reaches_the_receipt(lake, remote):
    small_files(lake)
    receipt = rewrite(remote(catalog="elsewhere"), outcome="failed")
    assert "elsewhere" in str(receipt) and "\\tat " not in str(receipt)
    assert len(paths(lake)) == 5


def test_an_unreachable_server_or_ui_is_not_idle(lake, remote):
    small_files(lake)
    closed = f"127.0.0.1:{free_port()}"
    for settings in {"uri": f"sc://{closed}"}, {"ui_url": closed}:
        (receipt,) = remote(**settings).json("compact", TABLE, status=None)["tables"]
        assert "cannot reach" in str(receipt) and len(paths(lake)) == 5
    assert "its load is unknown" in rewrite(remote(ui_url=""), outcome="failed")["error"]
