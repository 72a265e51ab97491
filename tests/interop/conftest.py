"""Fixtures for every interoperability test. Engines start on first use, once per process."""

import os

import pytest

from support import deps, environment
from support.program import Program

environment.isolate()

# The engines' modules are imported inside their fixtures, so that a test pays only for its own.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps the tests that need a JVM on one xdist worker, so that each engine starts once."""
    for item in items:
        if {"spark_server", "trino_server"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("jvm"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except deps.Unavailable as problem:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"NOT TESTED, a dependency is missing: {problem}")


@pytest.fixture
def driver(tmp_path):
    """driver(NAME, *flags) gives the Program built from tests/drivers/NAME.c."""
    home = tmp_path / "home"
    home.mkdir(exist_ok=True)
    return lambda name, *flags: Program(name, home, flags)


@pytest.fixture
def lake(tmp_path):
    from support.lake import Lake

    return Lake(tmp_path / "lake")


@pytest.fixture
def sinter(driver, lake):
    """The command line, pointed at `lake`."""
    return driver("sinter", *lake.flags)


@pytest.fixture(scope="session")
def spark_server(tmp_path_factory):
    from support.spark import TINY_DATA_SETTINGS, start_spark

    with start_spark(tmp_path_factory.mktemp("spark"), TINY_DATA_SETTINGS) as server:
        yield server


@pytest.fixture
def spark(spark_server, lake):
    return spark_server.use(lake)


@pytest.fixture(scope="session")
def trino_server(tmp_path_factory):
    from support.trino import start_trino

    with start_trino(tmp_path_factory.mktemp("trino")) as server:
        yield server


@pytest.fixture
def trino(trino_server, lake):
    return trino_server.use(lake)


@pytest.fixture(scope="session")
def duck_connection():
    from support.duck import connect

    with connect() as connection:
        yield connection


@pytest.fixture
def duck(duck_connection, lake):
    from support.duck import Duck

    return Duck(duck_connection, lake)
