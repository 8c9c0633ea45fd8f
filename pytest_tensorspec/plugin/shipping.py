"""Carries reports from xdist's workers to its controller.

xdist sends six messages for an item, each of which wakes two threads of the controller, and execnet encodes them value
by value in Python. That costs more than judging a small case, so all but the first go as one string of bytes. No hook
offers this. With an xdist that lacks the two methods that are wrapped here, the messages go one by one.
"""

from __future__ import annotations

import contextlib
import marshal
import threading
from collections.abc import Callable, Generator
from typing import Any

import pytest

from pytest_tensorspec.plugin.items import CONVICTIONS, RECORDS, Item
from pytest_tensorspec.report.encoding import record_to_bytes

_BUNDLE = "tscase_bundle"
"""The name of the message, and the key under which the controller tells a worker that it can open one."""
_MARSHAL_VERSION = 4
"""Every Python that runs the plugin reads it, and a worker may have another than the controller."""
Event = tuple[str, dict[str, Any]]


def xdist_worker(config: pytest.Config) -> Any:
    """xdist's own plugin in one of its workers, which has the queue of items and the channel."""
    return next((each for each in config.pluginmanager.get_plugins() if hasattr(each, "torun")), None)


class Shipping:
    """Other plugins get the same calls of their hooks, in the same order."""

    def __init__(self, config: pytest.Config) -> None:
        self._bundler: _Bundler | None = None
        worker = xdist_worker(config)
        if getattr(config, "workerinput", {}).get(_BUNDLE) and hasattr(worker, "sendevent"):
            self._bundler = worker.sendevent = _Bundler(worker.sendevent)

    def begin(self, item: pytest.Item) -> None:
        if self._bundler:
            self._bundler.is_holding = isinstance(item, Item)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if (process := getattr(node, "process_from_remote", None)) is None:
            return

        def process_all(event: Any) -> None:
            is_bundle = type(event) is tuple and event[0] == _BUNDLE
            for each in marshal.loads(event[1]["events"]) if is_bundle else [event]:
                process(each)

        node.process_from_remote, node.workerinput[_BUNDLE] = process_all, True

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        """Records always cross as bytes: execnet fails on an integer below -2**31, and on a lone surrogate."""
        data = yield
        for name in filter((data or {}).__contains__, (RECORDS, CONVICTIONS)):
            data[name] = list(map(record_to_bytes, data[name]))
        return data


class _Bundler:
    """Holds an item's reports until it ends, or one of them is no pass. That it has started is told at once."""

    def __init__(self, send: Callable[..., None]) -> None:
        self._send, self._thread = send, threading.get_ident()
        self._held: list[Event] = []
        self.is_holding = False

    def __call__(self, name: str, /, **arguments: Any) -> None:
        if not self.is_holding or threading.get_ident() != self._thread:
            self._send(name, **arguments)
            return
        self._held.append((name, arguments))
        if not (
            name == "logfinish" or (name == "testreport" and arguments["data"].get("outcome") == "passed")
        ):
            self._flush()

    def _flush(self) -> None:
        events, self._held = self._held, []
        if packed := _packed(events):
            events = [(_BUNDLE, {"events": packed})]
        for name, arguments in events:
            self._send(name, **arguments)


def _packed(events: list[Event]) -> bytes | None:
    with contextlib.suppress(ValueError):
        packed = marshal.dumps(events, _MARSHAL_VERSION)
        if marshal.loads(packed) == events:  # It would turn a numpy scalar into bytes.
            return packed
    return None
