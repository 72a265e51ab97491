"""One round of compaction, expiry and orphan removal, for any catalog and any store."""


def assert_cleans_up(sinter, lake, name, store):
    """`name` is a table of five or more small files, which PyIceberg reads before and after."""

    def run(command, *flags):
        (receipt,) = sinter.json(command, name, "--older-than=0", *flags)["tables"]
        return receipt

    rows = sorted(lake.rows(name))
    location = lake.table(name).location()
    # The REST server of these tests keeps metadata files in its memory.
    stores_metadata = lake.table(name).metadata_location in store.paths(f"{location}/")
    orphans = {f"{location}/data/a b+%2F/orphan.parquet", f"{location}/metadata/orphan.avro"}
    sibling = f"{location}_old/data/precious.parquet"
    for path in (*orphans, sibling):
        store.put(path, b"x")
    sinter("compact", name)
    expired = run("expire-snapshots")
    before = store.paths(f"{location}/")
    assert orphans <= before and expired["by_kind"]["data"]["files"] >= 5

    assert run("remove-orphans", "--force")["deleted_files"] == len(orphans)
    table = lake.table(name)
    (head,) = table.snapshots()
    log = [table.metadata_location, *(each.metadata_file for each in table.metadata.metadata_log)]
    used = {
        *(log if stores_metadata else []),
        head.manifest_list,
        *(each.manifest_path for each in head.manifests(table.io)),
        *(each.file_path for each in lake.data_files(name)),
    }
    assert store.paths(f"{location}/") == used == before - orphans
    assert store.get(sibling) == b"x" and sorted(lake.rows(name)) == rows
