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

    def scan(self, name):
        """What stands for a table, as it is now, in a FROM clause."""
        location = self.lake.table(name).metadata_location.replace("'", "''")
        return f"iceberg_scan('{location}')"

    def table_rows(self, name, where="true", columns="*"):
        return self.rows(f"SELECT {columns} FROM {self.scan(name)} WHERE {where}")
