"""The table that a streaming writer leaves after weeks without maintenance.

It follows Java's `newAppend`, which Flink and Kafka Connect use: a manifest for each commit, and a
merge up to 8 MiB whenever a hundred have gathered. Java would take far longer to write it, so the
entries are encoded here, once, and manifests are put together from their compressed blocks. The
data files are empty, because no metadata operation opens one.
"""

import contextlib
import dataclasses
import datetime
import fcntl
import functools
import io
import json
import os
import random
import struct
import uuid
import zlib

import fastavro
import pyarrow as pa
from pyiceberg.transforms import DayTransform

from datasets import TABLE
from report import megabytes, progress
from support import deps
from support.lake import Lake, local_path
from support.lean_format import ADDED, DELETED, EXISTING

FILES_PER_COMMIT = 55  # One for each tenant.
ORPHANS_PER_COMMIT = 1
FIRST_MS = 1_704_067_200_000  # The start of 2024.
COMMIT_INTERVAL_MS = 300_000

_VERSION = 1
_DAY_MS = 86_400_000
_MERGE_COUNT = 100
_MERGE_BYTES = 8 * 2**20
_ROWS_PER_FILE = 20_000
_COLUMNS = {"ts": pa.timestamp("us", "UTC"), "tenant": pa.int32()}
_COLUMNS |= dict.fromkeys(["user_id", "campaign_id", "session_id", "duration_ms"], pa.int64())
_COLUMNS |= dict.fromkeys(["event_id", "event_type", "country", "url"], pa.string())


def _long(value):
    value, encoded = value << 1, bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _bytes(value):
    return _long(len(value)) + value


_NULL, _PRESENT = _long(0), _long(1)
_KEYS = [_long(field_id + 1) for field_id in range(len(_COLUMNS))]


def _metric(values):
    pairs = b"".join(key + value for key, value in zip(_KEYS, values))
    return _PRESENT + _long(len(_KEYS)) + pairs + _long(0)


_VALUE_COUNTS = _metric([_long(_ROWS_PER_FILE)] * len(_COLUMNS))
_NULL_COUNTS = _metric([_long(0)] * len(_COLUMNS))


class _AvroForm:
    """The header and schema of a file that PyIceberg wrote, for writing others like it."""

    def __init__(self, location):
        content = local_path(location).read_bytes()
        self.sync = content[-16:]
        self.header = content[: content.index(self.sync) + 16]
        reader = fastavro.reader(io.BytesIO(content))
        assert reader.codec == "deflate"
        self.schema = fastavro.parse_schema(reader.writer_schema)

    def block(self, records):
        compressed = zlib.compress(b"".join(records), wbits=-15)
        return _long(len(records)) + _bytes(compressed) + self.sync

    def encode(self, record):
        encoded = io.BytesIO()
        fastavro.schemaless_writer(encoded, self.schema, record)
        return encoded.getvalue()


@dataclasses.dataclass
class _Manifest:
    path: str
    size_bytes: int
    commits: list  # Those whose files are live in it.
    record: bytes  # For a manifest list.


class _Writer:
    def __init__(self, table):
        self.rng = random.Random(1)
        self.location = table.location()
        head = table.current_snapshot()
        self.list_form = _AvroForm(head.manifest_list)
        self.manifest_form = _AvroForm(head.manifests(table.io)[0].manifest_path)
        self.manifests = []  # Oldest first.
        self.snapshots = []
        self.paths, self.records = {}, {}  # Of each commit's data files.
        self.orphans = []
        self.listed = set()  # Manifests that some snapshot has.
        self.block = functools.cache(self._block)

    def _name(self):
        return uuid.UUID(int=self.rng.getrandbits(128), version=4)

    def _data_file(self, time_ms, tenant):
        day = datetime.datetime.fromtimestamp(time_ms / 1000, datetime.UTC).date()
        folder = f"{self.location}/data/ts_day={day}/tenant={tenant}"
        return f"{folder}/00000-{tenant}-{self._name()}-00001.parquet"

    def _bounds(self, time_ms, tenant):
        bits = self.rng.getrandbits
        values = [struct.pack("<q", time_ms * 1000 + bits(20)), struct.pack("<i", tenant)]
        values += [struct.pack("<q", bits(width)) for width in (30, 12, 40, 14)]
        values += [b"%016x" % bits(64), b"click", b"AR", b"https://shop.exa"]
        return _metric(map(_bytes, values))

    def _record(self, path, time_ms, tenant):
        sizes = [self.rng.randrange(2_000, 200_000) for _ in _COLUMNS]
        parts = [_long(0), _bytes(path.encode()), _bytes(b"PARQUET")]
        parts += [_PRESENT, _long(time_ms // _DAY_MS), _PRESENT, _long(tenant)]
        parts += [_long(_ROWS_PER_FILE), _long(sum(sizes)), _metric(map(_long, sizes))]
        parts += [_VALUE_COUNTS, _NULL_COUNTS, _NULL]
        parts += [self._bounds(time_ms - COMMIT_INTERVAL_MS, tenant), self._bounds(time_ms, tenant)]
        parts += [_NULL, _PRESENT, _long(1), _long(4), _long(0), _NULL, _PRESENT, _long(0)]
        return b"".join(parts)

    def _block(self, commit, status, snapshot_id):
        number = _NULL if status == ADDED else _PRESENT + _long(commit)
        start = _long(status) + _PRESENT + _long(snapshot_id) + number + number
        return self.manifest_form.block([start + record for record in self.records[commit]])

    def _write_manifest(self, number, live, dropped=()):
        groups = {
            "added": [(each, ADDED, _snapshot_id(each)) for each in live if each == number],
            "existing": [(each, EXISTING, _snapshot_id(each)) for each in live if each != number],
            "deleted": [(each, DELETED, _snapshot_id(number)) for each in dropped],
        }
        blocks = [self.block(*each) for group in groups.values() for each in reversed(group)]
        path = f"{self.location}/metadata/{self._name()}-m0.avro"
        size_bytes = local_path(path).write_bytes(self.manifest_form.header + b"".join(blocks))
        days = [_time_ms(each) // _DAY_MS for each in [*live, *dropped]]
        record = {
            "manifest_path": path,
            "manifest_length": size_bytes,
            "partition_spec_id": 1,
            "content": 0,
            "sequence_number": number,
            "min_sequence_number": min(live, default=number),
            "added_snapshot_id": _snapshot_id(number),
            "partitions": [_summary(min(days), max(days)), _summary(0, FILES_PER_COMMIT - 1)],
        }
        for name, group in groups.items():
            record[f"{name}_files_count"] = len(group) * FILES_PER_COMMIT
            record[f"{name}_rows_count"] = len(group) * FILES_PER_COMMIT * _ROWS_PER_FILE
        return _Manifest(path, size_bytes, list(live), self.list_form.encode(record))

    def _merge(self, number):
        bins, room_bytes = [], 0
        for manifest in self.manifests:
            if manifest.size_bytes > room_bytes:
                bins.append([])
                room_bytes = _MERGE_BYTES
            room_bytes -= manifest.size_bytes
            bins[-1].append(manifest)
        self.manifests = []
        for some in bins:
            if len(some) < (_MERGE_COUNT if some is bins[-1] else 2):
                self.manifests += some
            else:
                commits = [each for manifest in some for each in manifest.commits]
                self.manifests.append(self._write_manifest(number, commits))

    def _commit(self, number, operation):
        path = f"{self.location}/metadata/snap-{_snapshot_id(number)}-1-{self._name()}.avro"
        block = self.list_form.block([manifest.record for manifest in reversed(self.manifests)])
        local_path(path).write_bytes(self.list_form.header + block)
        self.listed.update(manifest.path for manifest in self.manifests)
        files = FILES_PER_COMMIT * sum(len(manifest.commits) for manifest in self.manifests)
        totals = {"total-data-files": files, "total-records": files * _ROWS_PER_FILE}
        self.snapshots.append(
            {"snapshot-id": _snapshot_id(number), "sequence-number": number}
            | ({"parent-snapshot-id": _snapshot_id(number - 1)} if number > 1 else {})
            | {"timestamp-ms": _time_ms(number), "manifest-list": path, "schema-id": 0}
            | {"summary": {"operation": operation} | {k: str(v) for k, v in totals.items()}}
        )

    def append(self, number):
        time_ms, tenants = _time_ms(number), range(FILES_PER_COMMIT)
        paths = self.paths[number] = [self._data_file(time_ms, tenant) for tenant in tenants]
        self.records[number] = [self._record(paths[each], time_ms, each) for each in tenants]
        failed = self.rng.sample(tenants, ORPHANS_PER_COMMIT)
        self.orphans += [self._data_file(time_ms, tenant) for tenant in failed]
        self.manifests = [manifest for manifest in self.manifests if manifest.commits]
        self.manifests.append(self._write_manifest(number, [number]))
        self._merge(number)
        self._commit(number, "append")

    def drop(self, number, commit_count):
        for place, manifest in enumerate(self.manifests):
            if dropped := [each for each in manifest.commits if each <= commit_count]:
                live = manifest.commits[len(dropped) :]
                self.manifests[place] = self._write_manifest(number, live, dropped)
        self._commit(number, "delete")

    def needed_by_head(self):
        files = [p for each in self.manifests for n in each.commits for p in self.paths[n]]
        return {self.snapshots[-1]["manifest-list"], *(m.path for m in self.manifests), *files}


def _snapshot_id(number):
    return number * 0x9E3779B97F4A7C15 % 2**63


def _time_ms(number):
    return FIRST_MS + number * COMMIT_INTERVAL_MS


def _summary(lowest, highest):
    bounds = {"lower_bound": struct.pack("<i", lowest), "upper_bound": struct.pack("<i", highest)}
    return {"contains_null": False, "contains_nan": False} | bounds


def _walk(folder):
    return {f"{top}/{name}" for top, _, names in os.walk(folder) for name in names}


def _local(locations):
    return sorted(location.removeprefix("file://") for location in locations)


def _build(directory, snapshot_count):
    table = Lake(directory).catalog.create_table(TABLE, pa.schema(_COLUMNS))
    with table.update_spec() as spec:
        spec.add_field("ts", DayTransform()).add_identity("tenant")
    table.append(pa.Table.from_pylist([{"ts": 0, "tenant": 0}], pa.schema(_COLUMNS)))
    metadata = json.loads(local_path(table.metadata_location).read_text())
    writer = _Writer(table)
    folder = local_path(table.location())
    for path in _walk(folder):
        os.unlink(path)

    # Shortly before the end, one commit drops the oldest files, which leaves 50 for each snapshot.
    for number in range(1, snapshot_count + 1):
        if number == snapshot_count - 10:
            writer.drop(number, snapshot_count // 11 - 1)
        else:
            writer.append(number)
    head_id = writer.snapshots[-1]["snapshot-id"]
    metadata |= {
        "snapshots": writer.snapshots,
        "snapshot-log": [
            {key: each[key] for key in ("snapshot-id", "timestamp-ms")} for each in writer.snapshots
        ],
        "metadata-log": [],
        "current-snapshot-id": head_id,
        "refs": {"main": {"snapshot-id": head_id, "type": "branch"}},
        "last-sequence-number": snapshot_count,
        "last-updated-ms": _time_ms(snapshot_count),
    }
    (folder / "metadata" / History.METADATA_NAME).write_text(json.dumps(metadata))

    # A manifest that was merged in its own commit is in no list, and Java deletes it.
    listed = _local(writer.listed | {each["manifest-list"] for each in writer.snapshots})
    for path in _walk(folder / "metadata").difference(listed):
        if path.endswith(".avro"):
            os.unlink(path)
    (folder / "metadata").rename(directory / "pristine")
    data = _local(path for paths in writer.paths.values() for path in paths)
    inventory = {
        "data": data,
        "orphans": _local(writer.orphans),
        "expired": sorted({*data, *listed}.difference(_local(writer.needed_by_head()))),
        "live_files": int(writer.snapshots[-1]["summary"]["total-data-files"]),
    }
    (directory / "inventory.json").write_text(json.dumps(inventory))


class History:
    """Its files have absolute paths, so each run uses them in place, after putting them back."""

    METADATA_NAME = "00000-history.metadata.json"

    def __init__(self, snapshot_count):
        def fill(directory):
            progress(f"building a history of {snapshot_count:,} snapshots, once")
            _build(directory, snapshot_count)

        self.snapshot_count = snapshot_count
        self.directory = deps.cached("bench", f"history-{snapshot_count}-v{_VERSION}", fill)
        self.folder = self.directory / "warehouse/db/t"
        inventory = json.loads((self.directory / "inventory.json").read_text())
        self.orphans, self.expired = set(inventory["orphans"]), set(inventory["expired"])
        self.live_file_count = inventory["live_files"]
        pristine = list((self.directory / "pristine").iterdir())
        self.metadata_bytes = sum(path.stat().st_size for path in pristine)
        self._originals = {str(self.folder / "metadata" / path.name): path for path in pristine}
        self._paths = {*inventory["data"], *self.orphans, *self._originals}

    def describe(self):
        return (
            f"{self.snapshot_count:,} snapshots, {self.live_file_count:,} live files,"
            f" {megabytes(self.metadata_bytes)} of metadata"
        )

    @contextlib.contextmanager
    def checkout(self, directory):
        """A new lake with the table as it was built. One process has it at a time."""
        with open(self.directory / "in-use", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._restore()
            lake = Lake(directory)
            lake.catalog.register_table(
                TABLE, f"file://{self.folder}/metadata/{self.METADATA_NAME}"
            )
            yield lake

    def deleted_paths(self):
        return self._paths - _walk(self.folder)

    def _restore(self):
        stored = _walk(self.folder)
        for path in stored - self._paths:
            os.unlink(path)
        missing = sorted(self._paths - stored)
        for folder in {os.path.dirname(path) for path in missing}:
            os.makedirs(folder, exist_ok=True)
        for path in missing:
            if path in self._originals:
                os.link(self._originals[path], path)
            else:
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o644))
            os.utime(path, (FIRST_MS / 1000, FIRST_MS / 1000))
        for path in self._originals.values():
            path.read_bytes()  # Into the page cache.
