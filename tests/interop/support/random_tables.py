"""Random Iceberg schemas, with rows for them and ways for PyArrow to write those."""

import datetime
import decimal
import itertools
import math
import struct
import uuid
from dataclasses import dataclass, field

import pyarrow as pa

from support.tasks import arrow_field

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_EXACT = decimal.Context(prec=40)
_LETTERS = "ab/é漢\ud7ff\U0010ffff\x00"


def _text(rng):
    prefix = rng.choice(["", "", "https://example.com/a/", "x" * 15, "y" * 70])
    return prefix + "".join(rng.choices(_LETTERS, k=rng.randrange(12)))


def _real(rng):
    special = rng.random() < 0.003
    value = rng.choice([math.nan, math.inf, -math.inf]) if special else rng.uniform(-9, 9)
    return rng.choice([0.0, -0.0]) if abs(value) < 0.5 else value


def _decimal(precision):
    def make(rng):
        limit = 10 ** rng.randint(1, precision)
        return decimal.Decimal(rng.randrange(1 - limit, limit)).scaleb(-2, _EXACT)

    def encode(value):
        unscaled = int(value.scaleb(2, _EXACT))
        return unscaled.to_bytes(max(unscaled, ~unscaled).bit_length() // 8 + 1, signed=True)

    return pa.decimal128(precision, 2), make, encode


def _moment(rng):
    return _EPOCH + rng.randrange(-(10**15), 10**15) * _MICROSECOND


def _micros(moment):
    return struct.pack("<q", (moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND)


# For each Iceberg type: its Arrow type, a maker of values, and a value's single-value form.
PRIMITIVES = {
    "boolean": (pa.bool_(), lambda rng: rng.random() < 0.5, lambda value: bytes([value])),
    "int": (pa.int32(), lambda rng: rng.randrange(-(2**31), 2**31), struct.Struct("<i").pack),
    "long": (pa.int64(), lambda rng: rng.randrange(-(2**63), 2**63), struct.Struct("<q").pack),
    "float": (pa.float32(), _real, struct.Struct("<f").pack),
    "double": (pa.float64(), _real, struct.Struct("<d").pack),
    "decimal(9, 2)": _decimal(9),
    "decimal(18, 2)": _decimal(18),
    "decimal(38, 2)": _decimal(38),
    "date": (
        pa.date32(),
        lambda rng: _moment(rng).date(),
        lambda value: struct.pack("<i", (value - _EPOCH.date()).days),
    ),
    "time": (
        pa.time64("us"),
        lambda rng: _moment(rng).time(),
        lambda value: _micros(datetime.datetime.combine(_EPOCH, value)),
    ),
    "timestamp": (pa.timestamp("us"), _moment, _micros),
    "timestamptz": (pa.timestamp("us", "UTC"), _moment, _micros),
    "string": (pa.string(), _text, str.encode),
    "uuid": (
        pa.binary(16),
        lambda rng: rng.randbytes(16),
        lambda value: value.bytes if isinstance(value, uuid.UUID) else value,
    ),
    "fixed[3]": (pa.binary(3), lambda rng: rng.randbytes(3), bytes),
    "binary": (
        pa.binary(),
        lambda rng: rng.choice([b"", b"\xff" * 17]) + rng.randbytes(rng.randrange(20)),
        bytes,
    ),
}


@dataclass
class Node:
    """A field. `kind` is "struct", "list", "map" or a key of PRIMITIVES."""

    name: str
    id: int
    kind: str
    required: bool
    null_share: float = 0
    children: list = field(default_factory=list)
    pool: list | None = None  # The values to draw from, where they are to repeat.

    def iceberg_type(self):
        if self.kind == "struct":
            return {"type": "struct", "fields": [child.iceberg() for child in self.children]}
        parts = {"type": self.kind}
        for child in self.children:
            parts |= {child.name: child.iceberg_type(), f"{child.name}-id": child.id}
            parts |= {} if child.name == "key" else {f"{child.name}-required": child.required}
        return parts if self.children else self.kind

    def iceberg(self):
        kind = self.iceberg_type()
        return {"id": self.id, "name": self.name, "required": self.required, "type": kind}

    def arrow(self):
        children = [child.arrow() for child in self.children]
        match self.kind:
            case "struct":
                arrow_type = pa.struct(children)
            case "list":
                arrow_type = pa.list_(*children)
            case "map":
                arrow_type = pa.map_(*children)
            case _:
                arrow_type = PRIMITIVES[self.kind][0]
        return arrow_field(self.name, arrow_type, self.id, self.required)

    def value(self, rng):
        if rng.random() < self.null_share:
            return None
        match self.kind:
            case "struct":
                return {child.name: child.value(rng) for child in self.children}
            case "list":
                return [self.children[0].value(rng) for _ in range(rng.choice([0, 1, 2, 5]))]
            case "map":
                key, value = self.children
                return [(key.value(rng), value.value(rng)) for _ in range(rng.randrange(3))]
        return rng.choice(self.pool) if self.pool else PRIMITIVES[self.kind][1](rng)

    def leaves(self, parents=()):
        """Each leaf at or below this field, as the nodes on the way to it."""
        if not self.children:
            yield (*parents, self)
        for child in self.children:
            yield from child.leaves((*parents, self))


def _random_node(rng, name, ids, depth):
    nested = name != "key" and depth < 3 and rng.random() < 0.3
    kind = rng.choice(["struct", "list", "map"] if nested else [*PRIMITIVES, "string", "long"])
    node = Node(name, next(ids), kind, required=name == "key" or rng.random() < 0.3)
    node.null_share = 0 if node.required else rng.choice([0, 0, 0.02, 0.3, 0.3, 0.95, 1])
    names = {"struct": "xyz"[: rng.randint(1, 3)], "list": ["element"], "map": ["key", "value"]}
    node.children = [_random_node(rng, child, ids, depth + 1) for child in names.get(kind, [])]
    if not nested and rng.random() < 0.5:
        node.pool = [PRIMITIVES[kind][1](rng) for _ in range(rng.choice([1, 2, 9, 300]))]
    return node


def random_schema(rng):
    ids = itertools.count(1)
    return [_random_node(rng, f"c{number}", ids, 0) for number in range(rng.randint(1, 5))]


def random_rows(rng, nodes, row_count):
    columns = [[node.value(rng) for _ in range(row_count)] for node in nodes]
    # As Spark does, store some optional fields as required.
    fields = [
        node.arrow().with_nullable(False)
        if None not in column and rng.random() < 0.5
        else node.arrow()
        for node, column in zip(nodes, columns)
    ]
    return pa.table(columns, pa.schema(fields))


def _encodings(kind):
    if kind in ("string", "binary"):
        return ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"]
    if kind in ("int", "long", "date", "time", "timestamp", "timestamptz"):
        return ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]
    return ["RLE" if kind == "boolean" else "BYTE_STREAM_SPLIT"]


def _parquet_path(leaf):
    groups = {"list": ".list", "map": ".key_value"}
    return ".".join(node.name + groups.get(node.kind, "") for node in leaf)


def random_write_options(rng, nodes, codec):
    """Arguments for pyarrow.parquet.write_table."""
    leaves = {_parquet_path(leaf): leaf[-1].kind for node in nodes for leaf in node.leaves()}
    dictionary_share = rng.choice([0, 0.5, 1])
    dictionary = [path for path in leaves if rng.random() < dictionary_share]
    return {
        "compression": codec,
        "use_dictionary": dictionary,
        "column_encoding": {
            path: rng.choice(_encodings(kind))
            for path, kind in leaves.items()
            if path not in dictionary and rng.random() < 0.2
        },
        "dictionary_pagesize_limit": rng.choice([500, 3000, 1 << 20]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([100, 1000, 3000, 1 << 20]),
        "write_batch_size": rng.choice([7, 64, 1024]),
        "row_group_size": rng.choice([150, 700, 1 << 20, 1 << 20]),
        "write_statistics": rng.random() < 0.8,
        "write_page_index": rng.random() < 0.6,
        "write_page_checksum": rng.random() < 0.6,
        "store_decimal_as_integer": rng.random() < 0.7,
    }
