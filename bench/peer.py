"""Runs one copy by an embedded engine, in a process of its own so that its memory can be told.

Reads a JSON job on stdin and prints its Cost, which leaves out starting Python and the engine.
"""

import dataclasses
import json
import os
import sys
from pathlib import Path

from measure import fsync_tree, measure_inside


def duckdb_copy(output, query, level):
    import duckdb

    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    options = f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL {level}"
    return lambda: connection.execute(f"COPY ({query}) TO ? ({options})", [str(output)])


def datafusion_copy(output, directory, level):
    from datafusion import SessionContext

    context = SessionContext()
    return lambda: context.read_parquet(f"{directory}/").write_parquet(output, "zstd", level)


def file_copy(output, paths):
    def work():
        with open(output, "wb", buffering=0) as target:
            for path in paths:
                with open(path, "rb", buffering=0) as source:
                    while os.sendfile(target.fileno(), source.fileno(), None, 1 << 30):
                        pass

    return work


def main():
    job = json.load(sys.stdin)
    engines = {"duckdb": duckdb_copy, "datafusion": datafusion_copy, "copy": file_copy}
    output = Path(job.pop("output"))
    copy = engines[job.pop("engine")](output, **job)

    def durable_copy():
        copy()
        fsync_tree(output.parent)

    json.dump(dataclasses.asdict(measure_inside(os.getpid(), durable_copy)), sys.stdout)


if __name__ == "__main__":
    main()
