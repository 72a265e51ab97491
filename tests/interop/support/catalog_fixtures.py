"""Fixtures for the catalogs. `KIND_lake` is a fresh lake; `any_lake` is each of them in turn."""

import contextlib

import pytest

SERVED_KINDS = ["postgresql", "rest", "hive2", "hive4", "glue"]


def _server_fixture(kind):
    @pytest.fixture(scope="session", name=f"{kind}_server")
    def server(tmp_path_factory):
        from support import catalog_servers

        with getattr(catalog_servers, f"start_{kind}")(tmp_path_factory.mktemp(kind)) as port:
            yield port

    return server


postgresql_server, rest_server, hive2_server, hive4_server = map(
    _server_fixture, ["postgresql", "rest", "hive2", "hive4"]
)


@pytest.fixture
def open_lake(request, tmp_path):
    """open_lake(KIND) gives a lake from support.catalogs, starting its server if need be."""
    from support import catalogs

    def open_one(kind):
        if kind == "sqlite":
            return catalogs.SqliteLake(tmp_path / kind)
        if kind == "glue":
            return catalogs.GlueLake(tmp_path / kind, request.getfixturevalue("moto_server").url)
        port = request.getfixturevalue(f"{kind}_server")
        if kind.startswith("hive"):
            return catalogs.HiveLake(tmp_path / kind, port, compares=kind == "hive2")
        lakes = {"postgresql": catalogs.PostgresqlLake, "rest": catalogs.RestLake}
        return lakes[kind](tmp_path / kind, port)

    with contextlib.ExitStack() as stack:
        yield lambda kind: stack.enter_context(open_one(kind))


def lake_fixture(name, *kinds):
    """A fixture that runs a test once for each kind. One xdist worker gets all of a server's."""
    params = [pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in kinds]

    @pytest.fixture(name=name, params=params)
    def lake(request, open_lake):
        return open_lake(request.param)

    return lake


any_lake = lake_fixture("any_lake", "sqlite", *SERVED_KINDS)
served_lake = lake_fixture("served_lake", *SERVED_KINDS)
# Hive 4 on Derby can deadlock within itself when two clients ask for locks at the same moment.
contended_lake = lake_fixture("contended_lake", "sqlite", "postgresql", "rest", "hive2", "glue")
sqlite_lake = lake_fixture("sqlite_lake", "sqlite")
postgresql_lake = lake_fixture("postgresql_lake", "postgresql")
rest_lake = lake_fixture("rest_lake", "rest")
hive_lake = lake_fixture("hive_lake", "hive2", "hive4")
hive2_lake = lake_fixture("hive2_lake", "hive2")
hive4_lake = lake_fixture("hive4_lake", "hive4")
nesting_lake = lake_fixture("nesting_lake", "sqlite", "rest")
glue_lake = lake_fixture("glue_lake", "glue")


@pytest.fixture
def open_catalog(driver):
    """open_catalog(lake, more_properties, status=...) gives a CatalogClient. `lake` may be None."""
    from support.catalogs import CatalogClient

    with contextlib.ExitStack() as stack:

        def open_one(lake, more=None, status="ok"):
            properties = (lake.properties if lake else {}) | (more or {})
            client = CatalogClient(driver("catalog_call"), properties, lake and lake.name, status)
            return stack.enter_context(client)

        yield open_one
