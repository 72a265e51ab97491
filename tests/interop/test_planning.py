"""What compaction picks on tables with deletes, and what it refuses to touch."""

import pytest

from support.lean_format import DATA
from support.lean_table import LeanTable, fragmented, make_rows, without


@pytest.fixture
def compact(sinter):
    return lambda *flags: sinter.json("compact", "db.t", *flags)["tables"][0]


@pytest.fixture
def well_sized(lake):
    """A table of one file, and the flags that make that file's size the target."""
    table = LeanTable(lake, "t")
    (file,) = table.append(make_rows(range(100)))
    return table, ["--target-file-size", file.record["file_size_in_bytes"]]


def test_file_is_rewritten_once_ten_delete_files_apply(compact, well_sized):
    table, flags = well_sized
    for key in range(9):
        table.delete_keys([key])
    assert compact(*flags)["status"] == "nothing-to-do"
    assert compact(*flags, "--delete-file-threshold", 9, "--dry-run")["status"] == "planned"
    table.delete_positions(table.places(9))
    assert compact(*flags)["after"]["delete_files"] == 0
    assert table.serials() == list(range(10, 100))


@pytest.mark.parametrize("kind", ["reference", "hidden", "equality"])
def test_file_is_rewritten_once_three_tenths_are_deleted(compact, well_sized, kind):
    table, flags = well_sized

    def delete(*serials):
        if kind == "equality":
            table.delete_keys(serials)
        else:
            table.delete_positions(table.places(*serials), kind)

    delete(*range(29))
    assert compact(*flags)["status"] == "nothing-to-do"
    delete(29)
    assert compact(*flags, "--delete-percent-threshold", 31)["status"] == "nothing-to-do"
    assert compact(*flags)["deleted_records"] == 30


def test_file_whose_rows_are_all_deleted_is_dropped(compact, lake):
    table = fragmented(lake, file_count=1)
    table.delete_keys(range(10))
    compact()
    assert table.refresh().live() == []


@pytest.mark.parametrize("in_one_manifest", [False, True])
def test_path_that_is_live_twice_is_reported_and_left(compact, lake, in_one_manifest):
    table = fragmented(lake, file_count=6)
    twice = table.places(0)[0][0]
    table.commit("append", [twice.replace(sequence_number=None)], merge_manifests=in_one_manifest)
    before = table.serials()

    receipt = compact()
    (skipped,) = receipt["skipped"]
    assert skipped["scope"] == twice.path
    assert "more than once" in skipped["reason"]
    assert receipt["rewritten_data_files"] == 5
    assert table.serials() == before


def test_file_with_two_deletion_vectors_is_reported_and_left(compact, lake):
    table = fragmented(lake, version=3, file_count=6)
    table.commit(
        "delete", table.vector_files(table.places(1)) + table.vector_files(table.places(2))
    )
    receipt = compact()
    assert "more than one deletion vector" in receipt["skipped"][0]["reason"]
    assert (receipt["rewritten_data_files"], receipt["after"]["delete_files"]) == (5, 2)


@pytest.mark.parametrize("file_format", ["ORC", "Avro"])
@pytest.mark.parametrize("content", ["data", "delete"])
def test_partition_with_another_format_is_skipped_with_that_reason(
    compact, lake, file_format, content
):
    table = fragmented(lake, "ab")
    write = table.data_files if content == "data" else table.equality_files
    (file,) = write(make_rows([2], "ab"))
    table.commit("overwrite", [file.replace(file_format=file_format.upper())])
    table.delete_keys([1], "ab")

    receipt = compact()
    (skipped,) = receipt["skipped"]
    assert skipped["scope"] == "region=a"
    assert f"{file_format} {content} files" in skipped["reason"]
    assert [f.scope[1] for f in table.refresh().live(content=DATA)].count(("b",)) == 1
    assert set(table.serials()) >= set(without(50, 1, 2))


@pytest.mark.parametrize("target_bytes", range(1100, 2000, 200))
def test_second_run_finds_nothing_even_if_footers_dwarf_the_rows(compact, lake, target_bytes):
    table = LeanTable(lake, "t", version=3)
    for start in range(0, 15, 3):
        table.append(make_rows(range(start, start + 3)))
    table.delete_keys([0])
    flags = ["--target-file-size", target_bytes]
    assert compact(*flags)["status"] == "done"
    assert compact(*flags)["status"] == "nothing-to-do"


def test_partition_with_more_files_than_memory_allows_ends_in_one_file(compact, lake):
    table = LeanTable(lake, "t")
    table.commit("append", [f for n in range(1500) for f in table.data_files(make_rows([n]))])
    flags = ["--memory-limit", "48MiB", "--min-input-files", 2]
    receipt = compact(*flags)
    assert receipt["groups"] > 2
    assert receipt["after"]["data_files"] == 1
    assert table.serials() == list(range(1500))
    assert compact(*flags)["status"] == "nothing-to-do"
