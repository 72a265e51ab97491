"""Seeded rows with every type of format v2, and the values that tend to break writers."""

import datetime
import math
import random
import uuid
from decimal import Decimal

import pyarrow as pa

EPOCH = datetime.datetime(1970, 1, 1)
KINDS = ["alpha", "beta", "gamma", "delta", "épsilon"]

_POINT = pa.struct([("x", pa.float64()), ("label", pa.string()), ("tags", pa.list_(pa.int32()))])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("flag", pa.bool_()),
        ("small", pa.int32()),
        ("big", pa.int64()),
        ("single", pa.float32()),
        ("measure", pa.float64()),
        ("price", pa.decimal128(9, 2)),
        ("total", pa.decimal128(18, 4)),
        ("huge", pa.decimal128(38, 10)),
        ("birthday", pa.date32()),
        ("clock", pa.time64("us")),
        ("wall", pa.timestamp("us")),
        ("instant", pa.timestamp("us", "UTC")),
        ("kind", pa.string()),
        ("note", pa.string()),
        ("token", pa.uuid()),
        ("digest", pa.binary(4)),
        ("blob", pa.binary()),
        ("nothing", pa.string()),
        ("point", _POINT),
        ("path", pa.list_(_POINT)),
        ("grid", pa.list_(pa.list_(pa.float32()))),
        ("counts", pa.map_(pa.string(), pa.list_(pa.int64()))),
    ]
)


def sample(ids, columns=SCHEMA.names):
    """A row depends only on its id. Most columns rise with it, so that filters can prune."""
    schema = pa.schema([SCHEMA.field(name) for name in columns])
    return pa.Table.from_pylist([_row(number) for number in ids], schema)


def moment(number):
    """Ids around 100 straddle 1970, where transforms must round towards the past."""
    return EPOCH + datetime.timedelta(minutes=10 * (number - 100), microseconds=number)


def _row(number):
    rng = random.Random(number)

    def maybe(value):
        return None if rng.random() < 0.1 else value

    def rarely(usual, *odd):
        return rng.choice(odd) if rng.random() < 0.04 else usual

    def real():
        return rarely(number / 4 - 20, math.nan, -0.0, 0.0, math.inf, -math.inf)

    def several(make):
        return maybe([make() for _ in range(rng.choice([0, 1, 1, 2, 4]))])

    def point():
        tags = several(lambda: maybe(rng.randrange(9)))
        return maybe({"x": maybe(real()), "label": maybe(rng.choice(KINDS)), "tags": tags})

    note = f"{number:06} {rng.randbytes(12).hex()}"
    optional = {
        "flag": rng.random() < 0.5,
        "small": rarely(number - 100, -(2**31) + 100, 2**31 - 1),
        "big": rarely((number - 100) * 10**10, -(2**63), 2**63 - 1),
        "single": real(),
        "measure": real(),
        "price": Decimal(number * 25 - 2500).scaleb(-2),
        "total": Decimal((number - 100) * 10**12).scaleb(-4),
        "huge": Decimal(f"{(number - 100) * 10**32 + 1}e-10"),
        "birthday": (EPOCH + datetime.timedelta(days=number - 100)).date(),
        "clock": datetime.time(number // 60 % 24, number % 60, 0, number),
        "wall": moment(number),
        "instant": moment(number).replace(tzinfo=datetime.UTC),
        "kind": KINDS[number // 40 % len(KINDS)] if rng.random() < 0.9 else KINDS[0],
        "note": rarely(note, "", "\U0001f600" * 20, note * 150),
        "token": uuid.UUID(int=rng.getrandbits(128)).bytes,
        "digest": rng.randbytes(4),
        "blob": rarely(rng.randbytes(rng.randrange(24)), b"\xff" * 20),
    }
    nested = {
        "point": point(),
        "path": several(point),
        "grid": several(lambda: several(lambda: maybe(real()))),
        "counts": maybe([(key, several(lambda: maybe(number))) for key in KINDS[: number % 3]]),
    }
    return {"id": number} | {name: maybe(value) for name, value in optional.items()} | nested
