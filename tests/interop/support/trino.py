"""A one-node Trino with the Iceberg connector."""

import contextlib
import sqlite3
import time

import pyarrow as pa
from trino import dbapi
from trino.exceptions import HttpError, TrinoConnectionError, TrinoQueryError
from trino.types import NamedRowTuple

from support import deps
from support.lake import Lake
from support.service import free_port, service
from support.spark import LIGHT_JVM_OPTIONS, SQLITE_DRIVER

_POINTER_COLUMNS = "table_namespace, table_name, metadata_location, previous_metadata_location"


@contextlib.contextmanager
def start_trino(directory):
    home = deps.conda("trino-server=434") / "opt/trino-server"
    port = free_port()
    own_lake = Lake(directory / "lake")
    _configure(directory, home, port, own_lake)
    command = [
        home.parents[1] / "bin/java",
        *LIGHT_JVM_OPTIONS,
        *("-Xms1g", "-Xmx2g", "-Dconfig=config.properties", "-Dfile.encoding=UTF-8"),
        *("-Djdk.attach.allowAttachSelf=true", "-cp", home / "lib/*"),
        "io.trino.server.TrinoServer",
    ]

    own_lake.create("db.probe", [pa.table({"id": [1]})])
    trino = Trino(port, own_lake)

    def is_ready():
        # Trino says that it has started some seconds before it can schedule a scan.
        try:
            return trino.connection.cursor().execute("SELECT * FROM db.probe").fetchall()
        except (HttpError, TrinoConnectionError, TrinoQueryError):
            time.sleep(0.5)
            return False

    with service(command, directory / "trino.log", is_ready, cwd=directory):
        yield trino


def _configure(directory, home, port, lake):
    plugin = directory / "plugin/iceberg"
    plugin.mkdir(parents=True)
    for jar in [*(home / "plugin/iceberg").iterdir(), deps.jar(SQLITE_DRIVER)]:
        (plugin / jar.name).symlink_to(jar)
    server = {
        "node.environment": "test",
        "node.id": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "node.external-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "plugin.dir": plugin.parent,
        "task.concurrency": 1,
    }
    catalog = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "jdbc",
        "iceberg.jdbc-catalog.catalog-name": lake.name,
        "iceberg.jdbc-catalog.driver-class": "org.sqlite.JDBC",
        "iceberg.jdbc-catalog.connection-url": f"jdbc:sqlite:{lake.database}?busy_timeout=60000",
        "iceberg.jdbc-catalog.default-warehouse-dir": lake.warehouse,
    }
    (directory / "etc/catalog").mkdir(parents=True)
    for path, settings in ("config.properties", server), ("etc/catalog/lake.properties", catalog):
        (directory / path).write_text("".join(f"{k}={v}\n" for k, v in settings.items()))


class Trino:
    """Table names such as "db.t" refer to the lake last passed to `use`.

    Trino's catalogs are fixed when it starts, so it has a database of its own, and the tables'
    pointers are copied there before each statement, and back after each call of `sql`.
    """

    def __init__(self, port, own_lake):
        self.connection = dbapi.connect(
            "127.0.0.1", port, "test", catalog="lake", timezone="UTC", max_attempts=1
        )
        self.own_lake = own_lake
        self.lake = None

    def use(self, lake):
        self.lake = lake
        return self

    def sql(self, *statements):
        for statement in statements:
            self.rows(statement)
            _copy_pointers(self.own_lake, self.lake)

    def rows(self, query):
        _copy_pointers(self.lake, self.own_lake)
        return [tuple(map(_plain, row)) for row in self.connection.cursor().execute(query)]

    def table_rows(self, name, where="true", columns="*"):
        return self.rows(f"SELECT {columns} FROM {name} WHERE {where}")


def _plain(value):
    match value:
        case NamedRowTuple():
            return dict(zip(value._names, map(_plain, value)))
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case _:
            return value


def _copy_pointers(source, target):
    with contextlib.closing(sqlite3.connect(target.database)) as database, database:
        database.execute("ATTACH ? AS source", [str(source.database)])
        database.execute("DELETE FROM main.iceberg_tables")
        database.execute(
            f"INSERT INTO main.iceberg_tables (catalog_name, {_POINTER_COLUMNS})"
            f" SELECT ?, {_POINTER_COLUMNS} FROM source.iceberg_tables",
            [target.name],
        )
