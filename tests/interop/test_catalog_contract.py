"""What every catalog must do, checked against tables that PyIceberg writes and reads."""

import pytest

from support.catalogs import numbers, set_properties, tag_head
from support.lake import local_path


def test_lists_what_another_client_created(any_lake, open_catalog):
    lake = any_lake
    names = [lake.fragmented(name, 0) for name in ("a", "b_2", "c")]
    empty = f"{lake.namespace}_empty"
    lake.catalog.create_namespace(empty)
    catalog = open_catalog(lake)

    assert {lake.namespace, empty} <= set(catalog(namespaces=[]))
    assert sorted(catalog(tables=[lake.namespace])) == names
    assert catalog(tables=[empty]) == []
    assert catalog(namespaces=[lake.namespace]) == []


def test_what_is_absent_is_not_found(any_lake, open_catalog):
    catalog = open_catalog(any_lake)
    assert "nothing" in catalog("not-found", load=f"{any_lake.namespace}.nothing")
    catalog("not-found", load="nowhere.t")
    catalog("not-found", load=f"{any_lake.namespace}.deeper.t")
    catalog("not-found", load=f"{any_lake.namespace}.`x' OR '1'='1`")
    assert "nowhere" in catalog("not-found", tables=["nowhere"])


def test_namespaces_nest_and_names_may_be_awkward(nesting_lake, open_catalog):
    lake = nesting_lake
    top, inner = lake.namespace, "r%w ü/+"
    lake.catalog.create_namespace((top, inner))
    lake.catalog.create_namespace((top, inner, "deep"))
    lake.catalog.create_namespace(f"{top}x")
    name = lake.fragmented("it's #1", 0, f"{top}.{inner}")
    catalog = open_catalog(lake)

    assert catalog(namespaces=[top]) == [f"{top}.{inner}"]
    assert catalog(namespaces=[top, inner]) == [f"{top}.{inner}.deep"]
    assert catalog(tables=[top]) == []
    assert catalog(tables=[top, inner]) == [name]
    catalog(load=name)
    catalog(commit=set_properties(seen="yes"))
    assert lake.table(name).properties["seen"] == "yes"


def test_loads_again_only_after_a_change(any_lake, open_catalog):
    name = any_lake.fragmented()
    catalog = open_catalog(any_lake)
    first = catalog(load=name)
    assert first["location"] == any_lake.table(name).metadata_location
    assert catalog(load=name, known=first["location"]) is None

    any_lake.table(name).append(numbers(10))
    assert len(catalog(load=name, known=first["location"])["metadata"]["snapshots"]) == 2


def test_another_client_sees_commits_and_builds_on_them(any_lake, open_catalog):
    name = any_lake.fragmented()
    catalog = open_catalog(any_lake)
    catalog(commit=tag_head(catalog(load=name)))
    committed = catalog(commit=set_properties(note="ünï"))

    table = any_lake.table(name)
    assert table.metadata_location == committed["location"]
    assert table.properties["note"] == "ünï"
    assert table.snapshot_by_name("mark") == table.current_snapshot()
    table.append(numbers(10))
    assert len(any_lake.rows(name)) == 20


def test_commit_on_a_stale_base_is_rejected_and_leaves_nothing(any_lake, open_catalog):
    name = any_lake.fragmented()
    catalog = open_catalog(any_lake)
    loaded = catalog(load=name)
    any_lake.table(name).append(numbers(10))
    files = any_lake.stored_files()

    catalog("conflict", commit=tag_head(loaded))
    assert any_lake.table(name).snapshot_by_name("mark") is None
    assert any_lake.stored_files() == files


def test_writer_that_overtakes_a_commit_in_flight_is_not_overwritten(served_lake, open_catalog):
    lake = served_lake
    name = lake.fragmented()
    catalog = open_catalog(lake)
    loaded = catalog(load=name)
    lake.before_commit(lambda: lake.table(name).append(numbers(10)))

    catalog("conflict", commit=tag_head(loaded))
    assert len(lake.rows(name)) == 20
    assert lake.table(name).snapshot_by_name("mark") is None


def test_commit_whose_reply_is_lost_is_unknown_and_not_sent_again(served_lake, open_catalog):
    name = served_lake.fragmented()
    catalog = open_catalog(served_lake)
    catalog(load=name)
    served_lake.lose_commit_reply()

    catalog("unknown", commit=set_properties(landed="yes"))
    assert served_lake.commits_sent() == 1
    assert served_lake.table(name).properties["landed"] == "yes"
    assert catalog(load=name)["metadata"]["properties"]["landed"] == "yes"


@pytest.mark.parametrize("damage", ["delete", "truncate"])
def test_table_with_broken_metadata_is_listed_and_fails(damage, sqlite_lake, open_catalog):
    name = sqlite_lake.fragmented()
    path = local_path(sqlite_lake.table(name).metadata_location)
    if damage == "delete":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:100])
    catalog = open_catalog(sqlite_lake)

    assert catalog(tables=[sqlite_lake.namespace]) == [name]
    assert path.name in catalog("corrupt", load=name)
