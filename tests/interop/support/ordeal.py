"""An operation on a small table, to be run again and again from the same start, and judged."""

import datetime
import json
import os
import re
import shutil
import time

from support import aging
from support.dated_history import BY_DAY, DAY
from support.lake import local_path
from support.lean_table import FIELDS, KEY, LeanTable, make_rows

# The arguments, and the table's format version. RUN and SNAPSHOT are filled in.
OPERATIONS = {
    "compact": ("compact db.t --min-input-files 2", 2),
    "compact-v3": ("compact db.t --min-input-files 2 --commit-size 1 --verify full", 3),
    "sort": ("compact db.t --sort-by region,key", 2),
    "curve": ("compact db.t --hilbert-by region,key", 3),
    "convert-deletes": ("convert-deletes db.t", 2),
    "position-deletes": ("rewrite-position-deletes db.t --convert-equality", 2),
    "vectors": ("rewrite-position-deletes db.t --convert-equality", 3),
    "rewrite-manifests": ("rewrite-manifests db.t", 2),
    "compute-stats": ("compute-stats db.t", 2),
    "expire-snapshots": ("expire-snapshots db.t --older-than 1d --retain-last 2", 2),
    "remove-orphans": ("remove-orphans db.t", 2),
    "expire-data": ("expire-data db.t --older-than 5d", 2),
    "rollback": ("rollback db.t --snapshot SNAPSHOT", 2),
    "undo": ("undo RUN", 2),
    "pin": ("pin db.t --name audit", 2),
    "layout": ("layout apply db.t --sort-by region,key", 2),
    "maintain": ("maintain db.*", 2),
    "set-properties": ("maintain db.t --config properties.json", 2),
}
_OTHER_STEPS = (
    "convert_deletes rewrite_position_deletes compact rewrite_manifests compute_stats"
    " expire_snapshots remove_orphans"
)
_ONLY_PROPERTIES = {"properties": {"owner": "data"}} | {
    step: {"enabled": False} for step in _OTHER_STEPS.split()
}


def _build_table(lake, version):
    """Two partitions, both kinds of deletes, a tag, files to expire, and an orphan."""
    table = LeanTable(lake, "t", version)
    table.set_fields([*FIELDS, {"id": DAY, "name": "day", "type": "date", "required": False}])
    table.update({"partition-specs": [{"spec-id": 0, "fields": [BY_DAY]}]})
    today = datetime.date.today()

    def rows(serials):
        return [
            row | {DAY: today - datetime.timedelta(row[KEY] % 2 * 10)}
            for row in make_rows(serials, "abc")
        ]

    table.commit("delete", removed=table.append(rows([100, 101])))
    table.append(rows(range(8)))
    table.set_ref("kept", table.head(), type="tag")
    table.append(rows(range(8, 16)))
    table.delete_positions(table.places(0, 2, 9))
    table.commit("delete", table.equality_files(rows([3, 4, 6])))
    aging.backdate(table, 20)
    aging.plant(f"{table.location}/data/orphan.parquet")
    aging.age_files(table.stored_paths())
    return table


class Ordeal:
    def __init__(self, lake, driver, operation):
        words, version = OPERATIONS[operation]
        flags = [*lake.flags, "--state", lake.directory / "state"]
        self.sinter, self.faulty = driver("sinter", *flags), driver("sinter_faulty", *flags)
        self.table = _build_table(lake, version)
        self._directory = lake.directory
        self.sinter("runs")

        rows = self.table.serials()
        self.goal = [serial for serial in rows if serial % 2 == 0 or operation != "expire-data"]
        if operation == "rollback":
            tagged = self.table.head("kept")
            words = words.replace("SNAPSHOT", str(tagged["snapshot-id"]))
            self.goal = self.table.serials(tagged)
        if operation == "set-properties":
            config = {"policies": {"lake": _ONLY_PROPERTIES}}
            (self.sinter.home / "properties.json").write_text(json.dumps(config))
        if operation == "undo":
            (receipt,) = self.sinter.json("convert-deletes", "db.t")["tables"]
            words = words.replace("RUN", receipt["run"])
        self.arguments = words.split()
        self._start = rows
        self._history = {
            id: self.table.serials(each) for id, each in self.table.refresh().snapshots.items()
        }
        files = (path for path in self._directory.rglob("*") if path.is_file())
        self._files = {path: (path.read_bytes(), path.stat().st_mtime) for path in files}

    def reset(self):
        shutil.rmtree(self._directory)
        for path, (content, modified) in self._files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            os.utime(path, (modified, modified))

    def rehearse(self):
        """Runs it without a fault. Returns its count of each kind of call, and its seconds."""
        self.reset()
        started = time.monotonic()
        result = self.faulty(*self.arguments, "--json")
        seconds = time.monotonic() - started
        assert '"changed": true' in result.stdout, "the table gives this operation nothing to do"
        assert self.check_rows() == self.goal
        counts = re.findall(r"(\w+)=(\d+)", result.stderr.rpartition("calls:")[2])
        return {kind: int(count) for kind, count in counts}, seconds

    def check_rows(self):
        """Reads every snapshot with the tests' own reader, and returns the head's rows."""
        table = self.table.refresh()
        assert table.head("kept")
        statistics = table.metadata.get("statistics", [])
        statistics = statistics + table.metadata.get("partition-statistics", [])
        used = {entry["statistics-path"] for entry in statistics}
        for id, snapshot in table.snapshots.items():
            expected = [self._history[id]] if id in self._history else [self._start, self.goal]
            assert table.serials(snapshot) in expected
            used |= table.referenced_paths(snapshot)
        for path in map(local_path, used):  # The reader remembers what it has read.
            content = path.read_bytes()
            assert content == self._files.get(path, [content])[0]
        rows = table.serials()
        assert rows in (self._start, self.goal)
        return rows

    def check_recovery(self):
        """The rows are right, and the next run leaves nothing to do."""
        self.check_rows()
        self.sinter(*self.arguments)
        assert self.check_rows() == self.goal
        (left,) = self.sinter.json(*self.arguments, "--dry-run")["tables"]
        receipts = left.get("receipts", [left])  # `maintain` has one for each step.
        assert not any(receipt["changed"] for receipt in receipts), left
