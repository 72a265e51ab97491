"""The SQL catalog: URIs, names, both of Java's layouts, and races on the pointer."""

import contextlib
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from support.catalog_servers import POSTGRESQL_PASSWORD
from support.catalogs import numbers, set_properties
from support.lake import local_path


def run_sql(lake, statement, *values):
    with contextlib.closing(sqlite3.connect(lake.database)) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.mark.parametrize(
    "spelling",
    [
        "sqlite:///{path}",
        "sqlite:///../sqlite/catalog.db",
        "sqlite+pysqlite:///{path}?timeout=5",
        "jdbc:sqlite:{path}",
        "jdbc:sqlite:file:{path}?busy_timeout=1",
    ],
)
def test_every_spelling_of_a_sqlite_uri_is_one_catalog(spelling, sqlite_lake, open_catalog):
    opened = open_catalog(None, {"uri": spelling.format(path=sqlite_lake.database)}).opened
    assert opened["endpoint"] == f"sqlite:///{sqlite_lake.database}"
    assert opened["name"] == sqlite_lake.name


def test_wrong_database_file_is_an_error_and_is_not_created(open_catalog, tmp_path):
    path = tmp_path / "typo.db"
    uri = {"uri": f"sqlite:///{path}"}
    assert str(path) in open_catalog(None, uri, "not-found").opened
    assert not path.exists()

    path.touch()
    assert "holds no Iceberg catalog" in open_catalog(None, uri, "not-found").opened
    path.write_text("not a database, but long enough to have a header" * 10)
    assert "not a database" in open_catalog(None, uri, "corrupt").opened
    assert "names no file" in open_catalog(None, {"uri": "sqlite://x.db"}, "invalid").opened


def test_database_with_several_catalogs_needs_a_name_that_it_holds(sqlite_lake, driver):
    uri = sqlite_lake.properties["uri"]
    SqlCatalog("other", uri=uri).create_namespace("db")
    sinter = driver("sinter", "--uri", uri)

    names = f"--catalog: {sqlite_lake.name}, other"
    assert names in sinter("connect", status=2).stderr
    assert names in sinter("connect", "--catalog", "typo", status=2).stderr
    assert sinter.json("connect", "--catalog", "other")["namespace_count"] == 1


@pytest.mark.parametrize("layout", ["without types", "null type", "with a view"])
def test_both_table_layouts_work(layout, sqlite_lake, open_catalog):
    lake = sqlite_lake
    name = lake.fragmented()
    if "iceberg_type" in str(run_sql(lake, "PRAGMA table_info(iceberg_tables)")):
        run_sql(lake, "ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
    if layout != "without types":
        run_sql(lake, "ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)")
    if layout == "with a view":
        run_sql(lake, "UPDATE iceberg_tables SET iceberg_type = 'TABLE'")
        insert = "INSERT INTO iceberg_tables VALUES (?, ?, 'v', 'view.json', NULL, 'VIEW')"
        run_sql(lake, insert, lake.name, lake.namespace)
    catalog = open_catalog(lake)

    assert catalog(tables=[lake.namespace]) == [name]
    catalog("not-found", load=f"{lake.namespace}.v")
    old = catalog(load=name)["location"]
    new = catalog(commit=set_properties(a="b"))["location"]
    pointers = "SELECT metadata_location, previous_metadata_location FROM iceberg_tables"
    assert (new, old) in run_sql(lake, pointers)


def test_sqlite_writer_that_overtakes_a_commit_is_not_overwritten(sqlite_lake, open_catalog):
    lake = sqlite_lake
    name = lake.fragmented()
    catalog = open_catalog(lake)
    base = catalog(load=name)["location"]
    rival = lake.table(name)
    rival.append(numbers(10))
    move = "UPDATE iceberg_tables SET metadata_location = ?"
    run_sql(lake, move, base)
    folder = local_path(base).parent
    files = set(folder.iterdir())

    # The rival's move stays invisible until Sinter has checked the pointer and written its file.
    with contextlib.closing(sqlite3.connect(lake.database, timeout=60)) as database, database:
        database.execute(move, [rival.metadata_location])
        catalog.send(commit=set_properties(a="b"))
        while set(folder.iterdir()) == files:
            time.sleep(0.01)

    catalog.wait("conflict")
    assert len(lake.rows(name)) == 20
    assert set(folder.iterdir()) == files


@pytest.mark.parametrize(
    ("uri", "more"),
    [
        ("postgresql://postgres:{password}@{host}/postgres", {}),
        ("postgres://{host}/postgres?sslmode=disable", {"jdbc.user": "postgres"}),
        ("jdbc:postgresql://{host}/postgres?user=postgres&currentSchema=public", {}),
        ("jdbc:postgresql://{host}/postgres?user=postgres&sslmode=disable&ssl=true", {}),
    ],
)
def test_postgresql_uris_and_passwords(uri, more, postgresql_lake, open_catalog):
    host = f"127.0.0.1:{postgresql_lake.proxy.port}"
    typed = POSTGRESQL_PASSWORD.replace("%", "%25")
    more = more | {"uri": uri.format(host=host, password=typed)}
    if "password" not in uri:
        more["jdbc.password"] = POSTGRESQL_PASSWORD
    catalog = open_catalog(postgresql_lake, more)
    assert catalog.opened["endpoint"] == f"postgresql://{host}/postgres"
    assert postgresql_lake.namespace in catalog(namespaces=[])


@pytest.mark.parametrize(
    ("uri", "status"),
    [
        ("postgresql://postgres:hunter2@{host}/postgres", "denied"),
        ("postgresql://postgres:a/hunter2@b@{host}/postgres", "denied"),
        ("jdbc:postgresql://{host}/postgres?user=postgres&password=hunter2", "denied"),
        ("postgresql://postgres:hunter2%zz@{host}/postgres?bogus=1", "io"),
    ],
)
def test_postgresql_refusal_does_not_show_the_password(uri, status, postgresql_lake, open_catalog):
    uri = uri.format(host=f"127.0.0.1:{postgresql_lake.proxy.port}")
    assert "hunter2" not in open_catalog(None, {"uri": uri}, status).opened


def test_jdbcs_ssl_switch_asks_for_a_verified_server(open_catalog):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:

        def agree_to_tls():
            with server.accept()[0] as client:
                client.recv(8)
                client.sendall(b"S")
                client.recv(1)

        server.settimeout(60)
        pool.submit(agree_to_tls)
        host = f"127.0.0.1:{server.getsockname()[1]}"
        uri = f"jdbc:postgresql://{host}/db?ssl=true&gssencmode=disable&sslrootcert=missing.pem"
        assert 'missing.pem" does not exist' in open_catalog(None, {"uri": uri}, "io").opened


def test_connection_lost_while_idle_puts_no_commit_in_doubt(postgresql_lake, open_catalog):
    name = postgresql_lake.fragmented()
    catalog = open_catalog(postgresql_lake)
    catalog(load=name)
    postgresql_lake.proxy.drop_connections()
    catalog(commit=set_properties(a="b"))
    assert postgresql_lake.table(name).properties["a"] == "b"
