"""A record as bytes, for the ledger and for crossing xdist. Nothing in this form outlives its run."""

from __future__ import annotations

import json

import msgspec

from pytest_tensorspec.report.records import Record, record_from_json

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Record).decode


def record_to_bytes(record: Record) -> bytes:
    try:
        return _encode(record)
    except (UnicodeEncodeError, OverflowError):  # A lone surrogate, or a seed of over 64 bits.
        return json.dumps(record.as_json()).encode()


def record_from_bytes(data: bytes) -> Record:
    return record_from_json(json.loads(data)) if data.startswith(b"{") else _decode(data)
