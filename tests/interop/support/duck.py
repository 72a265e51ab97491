"""DuckDB with its Iceberg extension."""

from importlib import resources

import duckdb

from support.rows import arrow_rows


def connect():
    """Extensions come from their Python packages, so DuckDB downloads nothing."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("avro", "iceberg"):
        package = resources.files(f"duckdb_extension_{name}")
        connection.load_extension(str(next(package.rglob("*.duckdb_extension"))))
    connection.execute("SET TimeZone = 'UTC'")
    return connection


class Duck:
    def __init__(self, connection, lake):
        self.connection = connection
        self.lake = lake

    def rows(self, query, *parameters):
        return arrow_rows(self.connection.execute(query, parameters).to_arrow_table())

    def table_rows(self, name, where="true", columns="*"):
        location = self.lake.table(name).metadata_location
        return self.rows(f"SELECT {columns} FROM iceberg_scan(?) WHERE {where}", location)
