"""Carries reports from xdist's workers to its controller."""

from __future__ import annotations

import contextlib
import marshal
from collections.abc import Generator
from typing import Any

import pytest

from pytest_tensorspec.plugin.items import CONVICTIONS, RECORDS, Item
from pytest_tensorspec.report.encoding import record_to_bytes

_PACKED = "tscase_packed"
_MARSHAL_VERSION = 4
"""Every Python that runs the plugin reads it, and a worker may have another than the controller."""


class Shipping:
    """execnet encodes a report value by value in Python, which costs more than judging a small case. So the
    reports of our items cross as one string of bytes. Other plugins see them as ever, on both sides.
    """

    def __init__(self, *, is_xdist_worker: bool) -> None:
        self._is_xdist_worker = is_xdist_worker
        self._running: str | None = None
        """The node id of the item that this worker is running, if that is one of ours."""

    def begin(self, item: pytest.Item) -> None:
        self._running = item.nodeid if self._is_xdist_worker and isinstance(item, Item) else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        """Records always cross as bytes: execnet fails on an integer below -2**31, and on a lone surrogate."""
        data = yield
        if not data:
            return data
        for name in filter(data.__contains__, (RECORDS, CONVICTIONS)):
            data[name] = list(map(record_to_bytes, data[name]))
        if self._running and data.get("nodeid") == self._running:
            with contextlib.suppress(ValueError):
                packed = marshal.dumps(data, _MARSHAL_VERSION)
                if marshal.loads(packed) == data:  # It would turn a numpy scalar into bytes.
                    return {_PACKED: packed}
        return data

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_from_serializable(self, data: dict[str, Any]) -> Generator[None, Any, Any]:
        if _PACKED in data:
            data.update(marshal.loads(data.pop(_PACKED)))
        return (yield)
