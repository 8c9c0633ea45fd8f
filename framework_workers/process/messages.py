"""What the plugin and a worker say to each other: length-prefixed JSON on a socket of their own."""

from __future__ import annotations

import json
import select
import socket
import struct
from dataclasses import fields, is_dataclass
from typing import Any

from framework_workers.execute import replies
from framework_workers.execute.checks.readings import Reading
from framework_workers.execute.metrics import Location, Metrics
from framework_workers.execute.weighing import Budget
from framework_workers.spec import DTYPES, Device, DeviceType, DType, TensorSpec
from framework_workers.spec.constants import TorchConstant
from framework_workers.spec.labels import Label
from framework_workers.spec.operation import Cancellation, Mapping, Operation, Traits
from framework_workers.spec.program import Apply, Name, Program, Slot, Step
from framework_workers.spec.signature import Parameter
from framework_workers.spec.tensors import NO_STATS

_LENGTH = struct.Struct("<I")
_RECORDS = {
    cls.__name__: cls
    for cls in (
        Apply,
        Budget,
        Cancellation,
        Location,
        Mapping,
        Metrics,
        Name,
        Operation,
        Parameter,
        Program,
        Reading,
        Slot,
        Step,
        Traits,
        *vars(replies).values(),
    )
    if isinstance(cls, type) and is_dataclass(cls) and cls is not DType
}
_LABELS = {cls.__name__: cls for cls in (TorchConstant, *Label.__subclasses__())}
_FIELDS = {cls: [each.name for each in fields(cls)] for cls in _RECORDS.values()}
_PLAIN = frozenset({int, float, str, bool, type(None)})


def to_wire(value: Any) -> Any:
    """JSON for a value. Everything but a plain value becomes a list that starts with its type."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is tuple or kind is list or kind in _FIELDS:
        items = [getattr(value, name) for name in _FIELDS[kind]] if kind in _FIELDS else value
        return [kind.__name__, *[item if type(item) in _PLAIN else to_wire(item) for item in items]]
    if isinstance(value, Label):
        return [kind.__name__, value]
    if kind is dict:
        return {key: item if type(item) in _PLAIN else to_wire(item) for key, item in value.items()}
    if kind is TensorSpec:
        stats = {} if value.constraints is NO_STATS[value.dtype.kind] else value.constraints.given()
        state = (to_wire(value.elements), value.need_grad, value.is_contiguous)
        if value.strides is not None or value.offset:
            state += (to_wire(value.strides), value.offset)
        return ["TensorSpec", value.dtype.name, to_wire(value.shape), stats, *state]
    if kind is DType:
        return ["DType", value.name]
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
    "slice": slice,
    "complex": complex,
    "Device": lambda kind, number: Device(DeviceType(kind), number),
    "...": lambda: ...,
    **_RECORDS,
    **{name: {each.value: each for each in cls}.__getitem__ for name, cls in _LABELS.items()},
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


def unframe(message: bytes) -> Any:
    return from_wire(json.loads(message[_LENGTH.size :]))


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
