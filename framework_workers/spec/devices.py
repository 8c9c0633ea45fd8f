"""Devices, numbered as DLPack numbers them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from framework_workers.spec.errors import SpecError, unknown


class DeviceType(IntEnum):
    CPU = 1
    CUDA = 2


@dataclass(frozen=True, slots=True)
class Device:
    device_type: DeviceType
    device_id: int = 0

    def __post_init__(self) -> None:
        if type(self.device_id) is not int or self.device_id < 0:
            raise SpecError(f"a device's number is a whole number from 0, not {self.device_id!r}")

    @classmethod
    def cpu(cls, device_id: int = 0) -> Device:
        return cls(DeviceType.CPU, device_id)

    @classmethod
    def cuda(cls, device_id: int = 0) -> Device:
        return cls(DeviceType.CUDA, device_id)

    @classmethod
    def parse(cls, text: str) -> Device:
        """Read `cpu`, `cuda` or `cuda:1`."""
        name, colon, number = text.partition(":")
        number_is_valid = not colon or (number.isdecimal() and len(number) <= 4)
        if name not in ("cpu", "cuda") or not number_is_valid:
            raise SpecError(unknown("device", text, ["cpu", "cuda", "cuda:N"]))
        return cls(DeviceType[name.upper()], int(number or 0))

    @property
    def kind(self) -> str:
        return self.device_type.name.lower()

    def __dlpack_device__(self) -> tuple[DeviceType, int]:
        return self.device_type, self.device_id

    def __iter__(self) -> Iterator[int]:
        return iter(self.__dlpack_device__())

    def __str__(self) -> str:
        return "cpu" if self.device_type is DeviceType.CPU else f"cuda:{self.device_id}"
