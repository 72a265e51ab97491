"""Reads the page headers and page indexes of a Parquet file, which PyArrow does not show.

A Thrift struct comes as a dict by field number; the numbers are those of parquet.thrift.
"""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

DICTIONARY_PAGE = 2
PLAIN = 0
DICTIONARY_ENCODINGS = {2, 8}


class _Thrift:
    def __init__(self, data, at):
        self.data = data
        self.at = at

    def take(self, count):
        self.at += count
        return self.data[self.at - count : self.at]

    def varint(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def value(self, kind):
        match kind:
            case 1 | 2:
                return self.take(1)[0] == 1
            case 3:
                return self.take(1)[0]
            case 4 | 5 | 6:
                zigzag = self.varint()
                return (zigzag >> 1) ^ -(zigzag & 1)
            case 8:
                return self.take(self.varint())
            case 9:
                count, item_kind = divmod(self.take(1)[0], 16)
                count = self.varint() if count == 15 else count
                return [self.value(item_kind) for _ in range(count)]
            case 12:
                return self.struct()
        raise AssertionError(f"unexpected Thrift type {kind}")

    def struct(self):
        fields, number = {}, 0
        while byte := self.take(1)[0]:
            delta, kind = divmod(byte, 16)
            number = number + delta if delta else self.value(4)
            fields[number] = kind == 1 if kind <= 2 else self.value(kind)
        return fields


@dataclass
class Page:
    kind: int
    encoding: int
    entry_count: int
    offset: int
    size_bytes: int  # With the header.
    uncompressed_bytes: int
    has_right_crc: bool


@dataclass
class Chunk:
    metadata: dict
    pages: list
    locations: list  # The offset index: (offset, size, first row) for each data page.
    column_index: dict | None

    @property
    def data_pages(self):
        return [page for page in self.pages if page.kind != DICTIONARY_PAGE]


def _pages(data, metadata):
    reader = _Thrift(data, metadata.get(11) or metadata[9])
    end = reader.at + metadata[7]
    while reader.at < end:
        offset = reader.at
        header = reader.struct()
        crc = zlib.crc32(reader.take(header[3]))
        details = header.get(5) or header.get(7) or header[8]
        encoding = details[4] if 8 in header else details[2]
        has_right_crc = 4 in header and header[4] & 0xFFFFFFFF == crc
        size_bytes = reader.at - offset
        yield Page(header[1], encoding, details[1], offset, size_bytes, header[2], has_right_crc)
    assert reader.at == end


def _chunk(data, column):
    offsets = _Thrift(data, column[4]).struct()[1] if 4 in column else []
    return Chunk(
        column[3],
        list(_pages(data, column[3])),
        [(page[1], page[2], page[3]) for page in offsets],
        _Thrift(data, column[6]).struct() if 6 in column else None,
    )


def row_groups(path):
    """For each row group, its row count and its list of chunks."""
    data = Path(path).read_bytes()
    (footer_bytes,) = struct.unpack("<I", data[-8:-4])
    footer = _Thrift(data, len(data) - 8 - footer_bytes).struct()
    return [(group[3], [_chunk(data, column) for column in group[1]]) for group in footer[4]]
