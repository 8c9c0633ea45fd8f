"""What the plugin and a worker say to each other: length-prefixed JSON on a socket of their own."""

from __future__ import annotations

import json
import select
import socket
import struct
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

from framework_workers.metrics import Location, Metrics
from framework_workers.spec import DTYPES, Device, DeviceType, DType, TensorSpec
from framework_workers.spec.operation import Mapping, MappingKind, Operation
from framework_workers.spec.signature import Parameter
from framework_workers.spec.tensors import NO_STATS

_LENGTH = struct.Struct("<I")


@dataclass(frozen=True, slots=True)
class Output:
    """One result of a call: an output or a gradient."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    compare: str = "value"
    """`value`, `shape` (uninitialised), `sample` (random), `absent` (no gradient came, so zeros) or `none`."""
    stored_as: str = ""
    """The dtype of the bytes. A view may keep more precision than `dtype` has."""
    offset: int = -1
    """Where the bytes lie in the arena, or -1 while they are still on the device."""
    key: int = -1
    """The worker's name for a result that it holds on the device."""
    exportable: bool = False


@dataclass(frozen=True, slots=True)
class Export:
    """How another process reaches a result on the GPU."""

    handle: str
    offset: int
    uuid: str
    copied: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    """What a worker found on the GPU, and what it cost beyond reading both tensors in place."""

    found: Metrics | Location
    realigned: bool
    copied_on_import: bool
    unfused_because: str


@dataclass(frozen=True, slots=True)
class Failure:
    kind: str
    """`error`, `unsupported`, `memory`, `crash`, `timeout`, `refused` or `internal`."""
    message: str
    stage: str = "forward"
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """What came of running a case. The outputs stand even where the backward pass failed, unless it
    spoilt the device.
    """

    outputs: tuple[Output, ...] = ()
    failure: Failure | None = None
    input_digest: int | None = None
    cotangent_digest: int | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """What a study measured."""
    end: int = 0
    """The arena's first free byte."""
    must_restart: bool = False


_RECORDS = {
    cls.__name__: cls
    for cls in (Comparison, Export, Failure, Location, Mapping, Metrics, Operation, Output, Parameter, Reply)
}
_FIELDS = {cls: attrgetter(*(each.name for each in fields(cls))) for cls in _RECORDS.values()}
_PLAIN = frozenset({int, float, str, bool, type(None)})


def to_wire(value: Any) -> Any:
    """JSON for a value. Everything but a plain value becomes a list that starts with its type."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is tuple or kind is list or kind in _FIELDS:
        items = _FIELDS[kind](value) if kind in _FIELDS else value
        return [kind.__name__, *[item if type(item) in _PLAIN else to_wire(item) for item in items]]
    if kind is dict:
        return {key: item if type(item) in _PLAIN else to_wire(item) for key, item in value.items()}
    if kind is TensorSpec:
        stats = {} if value.constraints is NO_STATS[value.dtype.kind] else value.constraints.given()
        state = (to_wire(value.elements), value.need_grad, value.is_contiguous)
        return ["TensorSpec", value.dtype.name, to_wire(value.shape), stats, *state]
    if kind is DType:
        return ["DType", value.name]
    if kind is MappingKind:
        return ["MappingKind", value.value]
    if kind is slice:
        return ["slice", to_wire(value.start), to_wire(value.stop), to_wire(value.step)]
    if kind is complex:
        return ["complex", value.real, value.imag]
    if kind is Device:
        return ["Device", int(value.device_type), value.device_id]
    if value is ...:
        return ["..."]
    raise TypeError(f"a message cannot hold a {kind.__name__}")


def _spec(name: str, shape: tuple[int, ...], stats: dict[str, Any], *rest: Any) -> TensorSpec:
    plain = NO_STATS[DTYPES[name].kind]
    return TensorSpec(DTYPES[name], shape, type(plain)(**stats) if stats else plain, *rest)


_BUILDERS: dict[str, Any] = {
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "TensorSpec": _spec,
    "DType": DTYPES.__getitem__,
    "MappingKind": MappingKind,
    "slice": slice,
    "complex": complex,
    "Device": lambda kind, number: Device(DeviceType(kind), number),
    "...": lambda: ...,
    **_RECORDS,
}


def from_wire(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return _BUILDERS[value[0]](*[item if type(item) in _PLAIN else from_wire(item) for item in value[1:]])
    if kind is dict:
        return {key: item if type(item) in _PLAIN else from_wire(item) for key, item in value.items()}
    return value


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def frame(message: Any) -> bytes:
    body = _encode(to_wire(message)).encode()
    return _LENGTH.pack(len(body)) + body


def readable(descriptors: list[int], milliseconds: int | None = None) -> list[int]:
    """`select` would not do: in a process with many targets, descriptors pass 1023."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(milliseconds)]


class Channel:
    """One end of a socket. `receive` raises EOFError once the other end is gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._buffer = bytearray()

    def send(self, message: Any) -> None:
        self.socket.sendall(frame(message))

    def receive(self) -> Any:
        self._fill(_LENGTH.size)
        end = _LENGTH.size + _LENGTH.unpack_from(self._buffer)[0]
        self._fill(end)
        body = self._buffer[_LENGTH.size : end].decode()
        del self._buffer[:end]
        return from_wire(json.loads(body))

    def is_readable(self) -> bool:
        return bool(self._buffer or readable([self.socket.fileno()], 0))

    def _fill(self, size: int) -> None:
        while len(self._buffer) < size:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionError:
                data = b""
            if not data:
                raise EOFError
            self._buffer += data

    def close(self) -> None:
        self.socket.close()
