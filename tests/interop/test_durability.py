"""Local tables under strace: what is on the disk before a commit, and a disk that is full."""

import json
import re
from pathlib import Path

import pytest

from support import deps
from support.lean_table import fragmented

FULL = "the disk is full or over quota; free some space"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "calls"


@pytest.fixture
def strace(log):
    """strace(*flags) gives the options that run a Program under it."""
    command = [deps.program("strace", "strace"), "-f", "-y", "-o", log]
    # LeakSanitizer cannot work in a traced process.
    return lambda *flags: {"under": [*command, *flags], "env": {"ASAN_OPTIONS": "detect_leaks=0"}}


def test_files_and_new_folders_are_synced_before_the_pointer_moves(lake, sinter, strace, log):
    fresh = lake.directory / "warehouse/new/data"
    fragmented(lake, properties={"write.data.path": f"file://{fresh}"})
    before = lake.stored_files()
    sinter("compact", "db.t", **strace("-e", "trace=write,pwrite64,fsync"))

    calls = [(name, Path(path)) for name, path in re.findall(r"(\w+)\(\d+<(.*?)>", log.read_text())]
    commit = min(i for i, (_, path) in enumerate(calls) if path.name.startswith("catalog.db"))
    written = lake.stored_files() - before
    assert {path.suffix for path in written} == {".parquet", ".avro", ".json"}
    for path in written:
        last = max(i for i, call in enumerate(calls) if call[1] == path)
        assert calls[last] == ("fsync", path)
        assert ("fsync", path.parent) in calls[last:commit]
    assert {("fsync", fresh.parent), ("fsync", fresh.parent.parent)} <= set(calls[:commit])


def test_a_disk_that_is_full_at_the_sync_commits_nothing(lake, sinter, strace):
    fragmented(lake)
    sinter("runs")  # Creates the state store while there is room.
    before = lake.stored_files(), lake.table("db.t").metadata_location
    full = strace("-e", "trace=fsync", "-e", "inject=fsync:error=ENOSPC")
    (receipt,) = sinter.json("compact", "db.t", status=1, **full)["tables"]
    assert re.search(rf"writing {lake.directory}/.*: {FULL}", receipt["error"])
    assert (lake.stored_files(), lake.table("db.t").metadata_location) == before


@pytest.mark.parametrize("error", ["ENOSPC", "EDQUOT"])
def test_a_write_that_finds_no_room_says_so_and_leaves_no_file(driver, strace, tmp_path, error):
    path = tmp_path / "file"
    requests = [
        {"command": "create", "path": str(path)},
        {"command": "append", "from": __file__},
        {"command": "finish"},
    ]
    output = driver("storage_shell")(
        json.dumps({"properties": {}}),
        stdin="".join(json.dumps(each) + "\n" for each in requests),
        **strace("-P", path, "-e", f"inject=write:error={error}"),
    ).stdout
    assert f"writing {path}: {FULL}" in output and not path.exists()
