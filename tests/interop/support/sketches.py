"""Reads a snapshot's Theta sketches, and works out what they should hold, without Sinter's code."""

import json
import struct
from dataclasses import dataclass

import mmh3
import zstandard

from support.lake import local_path

_SEED = 9001
_ENTRIES = 4096


@dataclass
class Sketch:
    blob: dict  # Its entry in the Puffin footer.
    stored: bytes

    @property
    def hashes(self):
        start = 8 * (self.stored[0] & 0x3F)
        return [each for (each,) in struct.iter_unpack("<Q", self.stored[start:])]

    @property
    def ndv(self):
        return int(self.blob["properties"]["ndv"])


def statistics_entry(metadata, snapshot_id=None, key="statistics"):
    """From a table's metadata JSON, by default for the head of main. None if there is none."""
    snapshot_id = snapshot_id or metadata["current-snapshot-id"]
    return next((e for e in metadata.get(key, []) if e["snapshot-id"] == snapshot_id), None)


def read_sketches(entry):
    """By field id. Checks that the file agrees with its entry."""
    content = local_path(entry["statistics-path"]).read_bytes()
    assert len(content) == entry["file-size-in-bytes"]
    footer = content[-entry["file-footer-size-in-bytes"] :]
    assert footer[:4] == footer[-4:] == b"PFA1"
    sketches = {}
    for blob, listed in zip(
        json.loads(footer[4:-12])["blobs"], entry["blob-metadata"], strict=True
    ):
        assert all(blob[key] == listed[key] for key in listed.keys() - {"properties"})
        assert listed["properties"].items() <= blob["properties"].items()
        (field_id,) = blob["fields"]
        assert field_id not in sketches
        frame = content[blob["offset"] :][: blob["length"]]
        sketches[field_id] = Sketch(
            blob, zstandard.ZstdDecompressor().decompressobj().decompress(frame)
        )
    return sketches


def sketches_by_name(lake, name="db.t"):
    """Those of the head of main."""
    metadata = json.loads(local_path(lake.table(name).metadata_location).read_text())
    schema = next(s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    names = {field["id"]: field["name"] for field in schema["fields"]}
    return {names[id_]: each for id_, each in read_sketches(statistics_entry(metadata)).items()}


def expected_hashes(values, type_name):
    """For ints, longs and strings."""
    encode = {"int": struct.Struct("<i").pack, "long": struct.Struct("<q").pack}
    encoded = map(encode.get(type_name, str.encode), set(values) - {None, ""})
    return sorted(mmh3.hash64(each, _SEED, signed=False)[0] >> 1 for each in encoded)[:_ENTRIES]


def check_sketches(entry, rows):
    """Sinter's sketches must be those of `rows`, which are dicts by field id."""
    for field_id, sketch in read_sketches(entry).items():
        values = [row[field_id] for row in rows]
        properties = sketch.blob["properties"]
        assert sketch.blob["snapshot-id"] == entry["snapshot-id"]
        assert sketch.hashes == expected_hashes(values, properties["sinter.type"]), field_id
        assert int(properties["sinter.detail.rows"]) == len(values)
        assert int(properties["sinter.detail.nulls"]) == values.count(None)
