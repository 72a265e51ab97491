"""Iceberg's file formats, written from the spec with no Iceberg library, for `lean_table`."""

import datetime
import functools
import json
import struct
import zlib

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap

from support.lake import local_path

DATA, POSITION, EQUALITY = 0, 1, 2
EXISTING, ADDED, DELETED = 0, 1, 2
FILE_PATH_ID, POS_ID = 2147483546, 2147483545
ROW_ID, LAST_UPDATED_ID = 2147483540, 2147483539

EPOCH = datetime.date(1970, 1, 1)
_AVRO_TYPES = {"date": {"type": "int", "logicalType": "date"}}
_ARROW_TYPES = {"int": pa.int32(), "long": pa.int64(), "string": pa.string(), "date": pa.date32()}
_VECTOR_MAGIC = bytes([0xD1, 0xD3, 0x39, 0x64])


def bound(kind, value):
    if kind == "date":
        return bound("int", (value - EPOCH).days)
    return value.encode() if kind == "string" else struct.pack({"int": "<i"}.get(kind, "<q"), value)


def write_parquet(location, fields, rows):
    """`rows` are dicts by field id. Returns the file's size."""
    schema = _arrow_schema(tuple((f["id"], f["name"], f["type"], f["required"]) for f in fields))
    columns = [[row.get(field["id"]) for row in rows] for field in fields]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns, schema), sink, compression="zstd", store_schema=False)
    return local_path(location).write_bytes(sink.getvalue())


@functools.cache
def _arrow_schema(fields):
    return pa.schema(
        pa.field(name, _ARROW_TYPES[kind], not required, {"PARQUET:field_id": str(field_id)})
        for field_id, name, kind, required in fields
    )


def read_parquet(location):
    """The rows, as dicts by field id."""
    table = pq.ParquetFile(pa.BufferReader(local_path(location).read_bytes())).read(
        use_threads=False
    )
    ids = [int(field.metadata[b"PARQUET:field_id"]) for field in table.schema]
    return [dict(zip(ids, row)) for row in zip(*(column.to_pylist() for column in table.columns))]


def write_vectors(location, positions_by_path):
    """Writes a Puffin file. Returns its size, and each vector's offset and size by path."""
    content, blobs, places = b"PFA1", [], {}
    for path, positions in positions_by_path.items():
        body = _VECTOR_MAGIC + struct.pack("<qi", 1, 0) + BitMap(positions).serialize()
        blob = struct.pack(">i", len(body)) + body + struct.pack(">I", zlib.crc32(body))
        places[path] = (len(content), len(blob))
        properties = {"referenced-data-file": path, "cardinality": str(len(positions))}
        blobs.append(
            {"type": "deletion-vector-v1", "fields": [2147483645], "properties": properties}
            | {"snapshot-id": -1, "sequence-number": -1}
            | {"offset": len(content), "length": len(blob)}
        )
        content += blob
    footer = json.dumps({"blobs": blobs}).encode()
    content += b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1"
    return local_path(location).write_bytes(content), places


def read_vector(location, offset, size):
    blob = local_path(location).read_bytes()[offset : offset + size]
    body = blob[4:-4]
    assert struct.unpack(">i", blob[:4]) == (len(body),)
    assert struct.unpack(">I", blob[-4:]) == (zlib.crc32(body),)
    assert body[:16] == _VECTOR_MAGIC + struct.pack("<qi", 1, 0)
    return set(BitMap.deserialize(body[16:]))


def _required(field_id, name, kind):
    return {"name": name, "type": kind, "field-id": field_id}


def _optional(field_id, name, kind):
    return {"name": name, "type": ["null", kind], "default": None, "field-id": field_id}


def _record(name, fields):
    return {"type": "record", "name": name, "fields": fields}


def _map(field_id, name, key_id, kind):
    pair = [_required(key_id, "key", "int"), _required(key_id + 1, "value", kind)]
    items = _record(f"k{key_id}_v{key_id + 1}", pair)
    return _optional(field_id, name, {"type": "array", "logicalType": "map", "items": items})


@functools.cache
def _manifest_schema(version, partition_fields):
    partition = [
        _optional(*names, _AVRO_TYPES.get(kind, kind)) for *names, kind in partition_fields
    ]
    file = [
        *([_required(134, "content", "int")] if version > 1 else []),
        _required(100, "file_path", "string"),
        _required(101, "file_format", "string"),
        _required(102, "partition", _record("r102", partition)),
        _required(103, "record_count", "long"),
        _required(104, "file_size_in_bytes", "long"),
        *([_required(105, "block_size_in_bytes", "long") | {"default": 0}] if version == 1 else []),
        _map(110, "null_value_counts", 121, "long"),
        _map(125, "lower_bounds", 126, "bytes"),
        _map(128, "upper_bounds", 129, "bytes"),
    ]
    entry = [_required(0, "status", "int"), _optional(1, "snapshot_id", "long")]
    if version > 1:
        entry += [_optional(3, "sequence_number", "long")]
        entry += [_optional(4, "file_sequence_number", "long")]
        file += [
            _optional(135, "equality_ids", {"type": "array", "items": "int", "element-id": 136}),
            _optional(143, "referenced_data_file", "string"),
        ]
    if version > 2:
        file += [
            _optional(142, "first_row_id", "long"),
            _optional(144, "content_offset", "long"),
            _optional(145, "content_size_in_bytes", "long"),
        ]
    entry += [_required(2, "data_file", _record("r2", file))]
    return fastavro.parse_schema(_record("manifest_entry", entry))


@functools.cache
def _list_schema(version):
    fields = [
        _required(500, "manifest_path", "string"),
        _required(501, "manifest_length", "long"),
        _required(502, "partition_spec_id", "int"),
        _required(503, "added_snapshot_id", "long"),
    ]
    for index, status in enumerate(["added", "existing", "deleted"]):
        fields += [_required(504 + index, f"{status}_files_count", "int")]
        fields += [_required(512 + index, f"{status}_rows_count", "long")]
    if version > 1:
        fields += [
            _required(517, "content", "int"),
            _required(515, "sequence_number", "long"),
            _required(516, "min_sequence_number", "long"),
        ]
    if version > 2:
        fields += [_optional(520, "first_row_id", "long")]
    return fastavro.parse_schema(_record("manifest_file", fields))


def _write_avro(location, schema, records, header):
    with local_path(location).open("wb") as file:
        fastavro.writer(file, schema, records, metadata=header)
        return file.tell()


def write_manifest(location, version, partition_fields, entries, header):
    """`partition_fields` is a tuple of (id, name, type). Returns the file's size."""
    return _write_avro(location, _manifest_schema(version, partition_fields), entries, header)


def write_manifest_list(location, version, manifests):
    _write_avro(location, _list_schema(version), manifests, {"format-version": str(version)})


def read_avro(location):
    with local_path(location).open("rb") as file:
        return list(fastavro.reader(file))
