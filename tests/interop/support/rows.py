"""Compares rows as multisets, exactly: NaN equals NaN, -0.0 is not 0.0, and null is not empty."""

import datetime
import uuid
from collections import Counter

import pyarrow as pa

_SHOWN_ROWS = 5
_PLAIN_TYPES = {int, str, bytes, type(None)}


def arrow_rows(table):
    """The rows of an Arrow table as tuples."""
    columns = []
    for column in table.columns:
        if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
            column = column.cast(pa.int64())  # A datetime cannot hold nanoseconds.
        columns.append(column.to_pylist(maps_as_pydicts="strict"))
    return list(zip(*columns))


def canonical(value):
    """A hashable form that is the same whichever engine's client returned the value."""
    if type(value) in _PLAIN_TYPES:
        return value
    match value:
        case float():
            return ("float", repr(value))
        case bool():
            return ("bool", value)
        case bytearray() | memoryview():
            return bytes(value)
        case uuid.UUID():
            return str(value)
        case datetime.datetime(tzinfo=datetime.tzinfo()):
            return value.astimezone(datetime.UTC).replace(tzinfo=None)
        case dict():
            return frozenset((canonical(key), canonical(item)) for key, item in value.items())
        case tuple() if hasattr(value, "asDict"):
            return canonical(value.asDict())
        case list() | tuple():
            return tuple(canonical(item) for item in value)
        case _:
            return value


def assert_same_rows(actual, expected, context=""):
    """Each side is an Arrow table, or a sequence of tuples or dicts with columns in one order."""
    __tracebackhide__ = True
    actual, expected = _multiset(actual), _multiset(expected)
    if actual != expected:
        raise AssertionError(
            f"{context}: {actual.total()} rows, expected {expected.total()}"
            f"{_describe('missing', expected - actual)}{_describe('unexpected', actual - expected)}"
        )


def _multiset(rows):
    if isinstance(rows, pa.Table):
        rows = arrow_rows(rows)
    return Counter(canonical(list(row.values() if isinstance(row, dict) else row)) for row in rows)


def _describe(label, rows):
    shown = sorted(repr(row)[:600] for row in rows)[:_SHOWN_ROWS]
    return "\n  ".join([f"\n{rows.total()} {label}:", *shown])
