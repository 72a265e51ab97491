"""The demo lake is a real one: other engines read it, and its rows survive maintenance."""

import shlex

from pyiceberg.catalog.sql import SqlCatalog


def test_the_demo_compacts_tables_that_pyiceberg_reads_the_same(driver, tmp_path):
    reply = driver("sinter").json("demo", "--dir", tmp_path / "a lake's folder")
    catalog = SqlCatalog(reply["catalog"], uri=reply["uri"])
    assert [each["table"] for each in reply["tables"]] == ["shop.clicks", "shop.orders"]
    for receipt in reply["tables"]:
        assert receipt["after"]["data_files"] * 10 < receipt["before"]["data_files"]
        assert receipt["after"]["delete_files"] == 0
        table = catalog.load_table(receipt["table"])
        before = table.scan(
            snapshot_id=table.snapshot_by_id(receipt["snapshot_ids"][0]).parent_snapshot_id
        )
        rows = table.scan().to_arrow().sort_by("id")
        assert rows.equals(before.to_arrow().sort_by("id"))
        assert rows["id"].to_pylist() == list(range(receipt["after"]["records"]))


def test_the_demo_spares_an_existing_lake_and_suggests_a_command_that_works(driver, lake):
    program = driver("sinter")
    database = lake.database.read_bytes()
    output = program("demo", "--dir", lake.directory).stdout
    assert lake.database.read_bytes() == database and not lake.stored_files()
    assert program(*shlex.split(output.splitlines()[-1])[1:]).stdout.count("nothing to do") == 2
