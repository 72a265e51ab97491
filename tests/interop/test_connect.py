"""`sinter connect`, and how TABLES arguments select tables."""

import contextlib
import sqlite3

import pytest

from support.catalogs import numbers
from support.fault_proxy import ALWAYS, FaultProxy, answer
from support.lake import local_path
from support.mock_server import MockServer, Reply

DENIED = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
NO_BUCKET = "<Error><Code>NoSuchBucket</Code><Message>No such bucket</Message></Error>"


def with_store(driver, lake, properties):
    return driver("sinter", *lake.flags, *(f"--property={k}={v}" for k, v in properties.items()))


def granted(policy):
    """Each (action, resource) that a policy allows."""
    statements = policy["Statement"]
    return {(a, r) for each in statements for a in each["Action"] for r in each["Resource"]}


def test_every_catalog_connects_and_nothing_is_written(any_lake, driver):
    names = [any_lake.fragmented(name) for name in "ab"]
    files = any_lake.stored_files()
    locations = [any_lake.table(name).metadata_location for name in names]

    output = driver("sinter", *any_lake.flags)("connect", f"{any_lake.namespace}.*").stdout
    assert f"Connected to catalog '{any_lake.name}'" in output
    assert ["file://", "2", "readable"] in [line.split() for line in output.splitlines()]
    assert any_lake.stored_files() == files
    assert [any_lake.table(name).metadata_location for name in names] == locations


def test_buckets_are_ranked_and_labelled(sqlite_lake, moto_server, driver):
    lake = sqlite_lake
    lake.store_in(moto_server)
    readable, denied, missing = (moto_server.new_bucket() for _ in range(3))
    for bucket, table_count in (readable, 2), (denied, 3), (missing, 1):
        lake.warehouse = f"s3://{bucket}/lake"
        for index in range(table_count):
            lake.fragmented(f"{bucket}_{index}", 0)

    with FaultProxy(moto_server.url) as gate:
        gate.inject(denied, answer(403, DENIED), ALWAYS)
        gate.inject(missing, answer(404, NO_BUCKET), ALWAYS)
        sinter = with_store(driver, lake, moto_server.properties_via(gate.url))
        report = sinter.json("connect", status=1)

    assert [
        (each["bucket"], each["table_count"], each["access"]) for each in report["buckets"]
    ] == [
        (f"s3://{denied}", 3, "no-access"),
        (f"s3://{readable}", 2, "readable"),
        (f"s3://{missing}", 1, "not-found"),
    ]
    assert not gate.received("^(PUT|POST|DELETE)")


def test_dead_store_is_not_tried_for_every_table(sqlite_lake, driver):
    sqlite_lake.fragmented()
    with contextlib.closing(sqlite3.connect(sqlite_lake.database)) as database, database:
        database.executemany(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name,"
            " metadata_location) VALUES (?, 'db', ?, 's3://dead/t/metadata/1.metadata.json')",
            [(sqlite_lake.name, f"t{index}") for index in range(100)],
        )
    with MockServer(lambda request: Reply(500)) as store:
        properties = {"s3.endpoint": store.url, "s3.max-retries": 0}
        dead, local = with_store(driver, sqlite_lake, properties).json("connect", status=1)[
            "buckets"
        ]

    assert (dead["table_count"], dead["access"], local["access"]) == (100, "error", "readable")
    assert 0 < len(store.requests) < 50


def test_policies_cover_just_the_tables_and_only_maintenance_writes(glue_lake, moto_server, driver):
    lake = glue_lake
    lake.store_in(moto_server)
    bucket, elsewhere = moto_server.new_bucket(), moto_server.new_bucket()
    lake.warehouse = f"s3://{bucket}/lake/$a"
    lake.fragmented("a")
    lake.fragmented("b", **{"write.data.path": f"s3://{elsewhere}/b"})
    sinter = with_store(driver, lake, moto_server.properties | {"glue.id": "123456789012"})
    policies = sinter.json("connect", f"{lake.namespace}.*")["iam_policies"]

    read_only, maintenance = granted(policies["read_only"]), granted(policies["maintenance"])
    objects = {f"arn:aws:s3:::{bucket}/lake/${{$}}a/*", f"arn:aws:s3:::{elsewhere}/b/*"}
    tables = f"arn:aws:glue:us-east-1:123456789012:table/{lake.namespace}/*"
    assert {resource for action, resource in read_only if action == "s3:GetObject"} == objects
    assert {resource for action, resource in maintenance if action == "s3:DeleteObject"} == objects
    assert all(action.split(":")[1].startswith(("Get", "List")) for action, _ in read_only)
    assert ("glue:GetTable", tables) in read_only
    assert read_only | {("glue:UpdateTable", tables)} < maintenance


def test_broken_table_is_reported_and_spoils_nothing(sqlite_lake, driver):
    names = [sqlite_lake.fragmented(name) for name in "ab"]
    local_path(sqlite_lake.table(names[0]).metadata_location).unlink()
    report = driver("sinter", *sqlite_lake.flags).json("connect", status=1)

    assert [failure["scope"] for failure in report["failures"]] == names[:1]
    assert [(each["table_count"], each["access"]) for each in report["buckets"]] == [
        (2, "readable")
    ]
    assert "iam_policies" not in report


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["db.*"], ["db.`a.b`", "db.a1", "db.a2", "db.raw.a1"]),
        (["db.a?"], ["db.a1", "db.a2"]),
        (["*.a1"], ["db.a1", "other.a1"]),
        (["db.*.a1", "other.a1", "db.raw.*"], ["db.raw.a1", "other.a1"]),
        (['db."a.b"'], ["db.`a.b`"]),
    ],
)
def test_globs_select_tables(patterns, expected, lake, sinter):
    lake.catalog.create_namespace("db.raw")
    lake.catalog.create_namespace("other")
    for name in "db.a2", "db.a1", ("db", "a.b"), "db.raw.a1", "other.a1":
        lake.catalog.create_table(name, numbers(0).schema)
    assert [each["table"] for each in sinter.json("compact", *patterns)["tables"]] == expected


def test_exact_name_needs_no_right_to_list(rest_lake, driver):
    name = rest_lake.fragmented()
    rest_lake.proxy.inject(r"^GET \S*/(namespaces|tables)(\?|$)", answer(403), ALWAYS)
    sinter = driver("sinter", *rest_lake.flags)

    assert sinter.json("connect", name)["table_count"] == 1
    assert "403" in sinter("connect", status=1).stderr
    assert "403" in sinter("connect", f"{rest_lake.namespace}.*", status=1).stderr
