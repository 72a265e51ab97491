"""What is particular to local files: links, special files and writes that fail."""

import os
import resource

import pytest

from support.storage_shell import Failure


@pytest.fixture
def shell(open_shell):
    return open_shell({})


def test_links_are_neither_listed_nor_followed(shell, tmp_path):
    for name in ("table/file", "elsewhere/precious"):
        shell.write(f"{tmp_path}/{name}", b"x")
    (tmp_path / "table/to-folder").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "table/to-file").symlink_to(tmp_path / "elsewhere/precious")
    assert set(shell.list(f"{tmp_path}/table/")) == {f"{tmp_path}/table/file"}


def test_a_pipe_or_folder_is_an_error_and_not_a_hang(shell, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (f"{tmp_path}/pipe", str(tmp_path)):
        for attempt in (shell.read, shell.stat):
            with pytest.raises(Failure, match=r"^io: .*not a regular file"):
                attempt(path)


def test_a_path_with_a_host_is_refused(shell):
    with pytest.raises(Failure, match=r"^invalid: file://tmp/x names a host"):
        shell.read("file://tmp/x")


@pytest.mark.parametrize("size_bytes", [200_000, 20_000_000])
def test_a_write_that_fails_part_way_cannot_be_finished(shell, tmp_path, size_bytes):
    resource.prlimit(shell.pid, resource.RLIMIT_FSIZE, (size_bytes // 2,) * 2)
    shell.call("create", path=f"{tmp_path}/table/file")
    with pytest.raises(Failure, match=r"^io: writing .*table/file"):
        shell.append(bytes(size_bytes))
    with pytest.raises(Failure, match="incomplete"):
        shell.call("finish")
    assert list((tmp_path / "table").iterdir()) == []
