"""A worker's request loop."""

from __future__ import annotations

import gc
import math
import os
import platform
import traceback
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.activity import BOARD, Activity
from framework_workers.execute.allocator import unfilled_memory
from framework_workers.execute.bound import callee_for
from framework_workers.execute.call import Call, CallFailed
from framework_workers.execute.checks.derivatives import derivatives
from framework_workers.execute.checks.readings import NotApplicable
from framework_workers.execute.checks.variations import randomness, vary
from framework_workers.execute.device.results import DeviceResults
from framework_workers.execute.large import Large
from framework_workers.execute.loading import DeviceLoader, Loader
from framework_workers.execute.mappings import Callee
from framework_workers.execute.probes import PROBES
from framework_workers.execute.replies import Build, Failure, FailureKind, Output, Probe, Reply
from framework_workers.execute.results import Value
from framework_workers.process.builds import checksum_of_code
from framework_workers.process.last_words import print_stacks_on_a_crash
from framework_workers.process.loading import load_backend
from framework_workers.process.messages import Channel
from framework_workers.process.rehearsal import rehearse
from framework_workers.spec import Device
from framework_workers.spec.pieces import Part, Piece
from framework_workers.transport.arena import Arena
from framework_workers.transport.cuda_driver import OUT_OF_MEMORY, CudaError, Driver
from framework_workers.transport.shared_inputs import alone

_PROBES: dict[Probe, Any] = {**PROBES, Probe.DERIVATIVES: derivatives, Probe.RANDOMNESS: randomness}
_ROOM = 1 << 30
"""Bytes. A small case that runs out of memory while this much is free has asked for an absurd amount."""


class Responder:
    """Answers requests. A request is an action and its arguments, and `_ACTION` answers it."""

    def __init__(
        self, backend: Any, arenas: list[Arena], driver: Driver | None = None, shared_inputs: int = -1
    ) -> None:
        """Without a `driver`, all results come to the host. Only large cases need the file of `shared_inputs`."""
        self.backend, self.arenas, self._shared_inputs = backend, arenas, shared_inputs
        self.callees: dict[str, Callee] = {}
        self.on_device = DeviceResults(backend, driver) if driver and hasattr(backend, "pointer") else None

    def respond(self, action: str, request: dict[str, Any]) -> Reply:
        BOARD.begin(Activity.INPUTS if action == "run" else Activity.COMPARING)
        is_large = "offsets" in request and "piece" not in request["options"]
        reply = self._answer(action, request)
        if is_large:
            gc.collect()  # A traceback holds tensors in a cycle, and JAX lets go of numpy's memory only now.
        if reply.failure and not self._is_healthy():
            reply = Reply(failure=reply.failure, must_restart=True)
        elif self.on_device and action == "run":
            self._answer("give_back", {})  # At once, since the other side may still be running.
            if self.on_device.is_empty and self.on_device.memory.needs_restart:
                reply = replace(reply, must_restart=True)
        if reply.failure and reply.failure.kind is FailureKind.MEMORY and not reply.must_restart:
            reply = replace(reply, failure=replace(reply.failure, had_room=self._has_room()))
        return reply

    def make_call(
        self, op: str, args: Sequence[Any], kwargs: dict[str, Any], key: str, large: Large | None = None
    ) -> Call:
        return Call(self.callees[op], args, kwargs, key, large)

    def _has_room(self) -> bool:
        try:
            if self.on_device:
                self.on_device.driver.free(self.on_device.driver.allocate(_ROOM))
            else:
                with unfilled_memory():
                    np.empty(_ROOM, np.uint8)
        except (MemoryError, CudaError):
            return False
        return True

    def _is_healthy(self) -> bool:
        return self.backend.is_healthy() and (self.on_device is None or self.on_device.is_healthy())

    def _answer(self, action: str, request: dict[str, Any]) -> Reply:
        try:
            return getattr(self, f"_{action}")(**request)
        except CallFailed as failed:
            return Reply(failure=failed.failure)
        except CudaError as error:
            kind = FailureKind.MEMORY if error.code == OUT_OF_MEMORY else FailureKind.INTERNAL
            return Reply(failure=Failure(kind, str(error)))
        except Exception as error:
            if isinstance(error, MemoryError) or self.backend.classify(error) == FailureKind.MEMORY:
                return Reply(failure=Failure(FailureKind.MEMORY, str(error)[:500]))
            return Reply(
                failure=Failure(
                    FailureKind.INTERNAL, repr(error)[:2000], detail=traceback.format_exc()[-4000:]
                )
            )

    def _rehearse(self) -> Reply:
        return Reply(failure=rehearse(self.backend))

    def _identify(self, packages: list[str]) -> Reply:
        return Reply(figures=Build(checksum_of_code(packages)))

    def _run(
        self,
        call: tuple[Any, ...],
        arena: int,
        offset: int,
        probe: Probe,
        options: dict[str, Any],
        copy_up_to: int,
        aliases: bool,
        offsets: dict[str, int] | None = None,
    ) -> Reply:
        """A result on the GPU stays there, unless it has at most `copy_up_to` elements.

        Only a large case has `offsets`, even if none of its inputs is in the shared file.
        """
        large = None if offsets is None else self._large(offsets, options.pop("piece", None))
        with unfilled_memory():
            prepared = self.make_call(*call, large)
        if self.on_device and self.backend.supports_gpu_compare:
            prepared.largest_on_host = copy_up_to
        prepared.watches_aliases = aliases and probe is Probe.PLAIN
        self.backend.eager_part = ""
        if (variation := options.pop("variation", None)) and not vary(prepared, variation):
            return Reply(figures=NotApplicable())
        results = _PROBES[probe](prepared, **options)
        if results.failure and not self._is_healthy():
            return Reply(failure=results.failure)  # The outputs can no longer be read.
        space = self.arenas[arena]
        space.end = offset
        BOARD.begin(Activity.PUBLISHING)
        if large and not self.on_device:
            # A result is held twice while it is copied. One worker does that at a time, and then lets go of it.
            del prepared
            with alone(self._shared_inputs):
                outputs = self._publish_all(results.values, space, copy_up_to)
        else:
            outputs = self._publish_all(results.values, space, copy_up_to)
        return Reply(
            outputs,
            results.failure,
            results.input_digest,
            results.cotangent_digest,
            results.figures,
            watched_inputs=self.backend.has_mutable_tensors,
            end=space.end,
            overrun=results.overrun,
            eager_part=self.backend.eager_part,
        )

    def _large(self, offsets: dict[str, int], piece: tuple[Any, ...] | None) -> Large:
        loader = DeviceLoader(self.backend, self.on_device.driver) if self.on_device else Loader(self.backend)
        return Large(loader, self._shared_inputs, offsets, Piece(*piece) if piece else None)

    def _publish_all(self, values: dict[str, Value], arena: Arena, copy_up_to: int) -> tuple[Output, ...]:
        """It empties `values` as it goes."""
        return tuple([self._published(name, values.pop(name), arena, copy_up_to) for name in list(values)])

    def _published(self, name: str, value: Value, arena: Arena, copy_up_to: int) -> Output:
        described = (
            name,
            value.kind,
            value.dtype,
            value.shape,
            value.compare,
            value.stored_as,
            value.undeclared,
        )
        if not value.has_data:
            return Output(*described)
        count = math.prod(value.shape)
        stays = self.on_device and count > copy_up_to and self.backend.is_tensor(value.data)
        if stays and (held := self._device.hold(value.data, count * value.dtype.itemsize)):
            return Output(*described, -1, *held, aliases=value.aliases, is_misshapen=value.is_misshapen)
        offset, is_exact = arena.write(value.stored(self.backend)), self.backend.is_oracle
        return Output(
            *described, offset, aliases=value.aliases, is_exact=is_exact, is_misshapen=value.is_misshapen
        )

    @property
    def _device(self) -> DeviceResults:
        assert self.on_device
        return self.on_device

    def _export(self, key: int) -> Reply:
        return Reply(figures=self._device.export(key))

    def _compare(self, how: str, operands: list[Any], arguments: list[Any]) -> Reply:
        return Reply(figures=self._device.compare(how, operands, arguments))

    def _fetch(self, output: Output, arena: int, offset: int) -> Reply:
        space = self.arenas[arena]
        space.end = offset
        self._device.fetch(output.key, space.reserve(storage_of(output.stored_as), output.shape))
        return Reply((replace(output, offset=offset),), end=space.end)

    def _fetch_part(self, output: Output, part: tuple[Any, ...], arena: int, offset: int) -> Reply:
        space, wanted = self.arenas[arena], Part(*part)
        space.end = offset
        self._device.fetch_part(output.key, wanted, space.reserve(storage_of(output.stored_as), wanted.shape))
        return Reply(end=space.end)

    def _close(self) -> Reply:
        self._device.close()
        return Reply()

    def _release(self) -> Reply:
        self._device.release()
        return Reply(must_restart=self._device.memory.needs_restart)

    def _give_back(self) -> Reply:
        self._device.memory.give_back()
        return Reply()


class Server(Responder):
    """A worker's process, which answers the requests on its channel in order."""

    def __init__(self, channel: Channel, files: list[int], settings: dict[str, Any]) -> None:
        board, shared_inputs, *arenas = files
        BOARD.attach(board)
        print_stacks_on_a_crash()
        warnings.simplefilter("ignore")
        np.seterr(all="ignore")
        self.channel = channel
        driver = _driver(settings)
        if driver:
            settings = settings | {"device": Device.cuda(driver.ordinal)}
        backend = load_backend(settings)(settings | {"compiling": BOARD.compiling})
        super().__init__(backend, list(map(Arena, arenas)), driver, shared_inputs)

    def serve(self) -> None:
        info = {"pid": os.getpid(), "python": platform.python_version(), "numpy": np.__version__}
        if self.on_device:
            driver = self.on_device.driver
            info |= {"gpu": driver.uuid, "gpu_bytes": driver.card_bytes}
            info |= {"gpu_compare": self.backend.supports_gpu_compare}
        self.channel.send(info | self.backend.describe())
        while True:
            try:
                action, request = self.channel.receive()
            except EOFError:
                return
            if action == "define":
                self.callees[request.name] = callee_for(request, self.backend)
            else:
                reply = self.respond(action, request)
                BOARD.begin(Activity.WAITING)
                self.channel.send(reply)


def _driver(settings: dict[str, Any]) -> Driver | None:
    device: Device = settings["device"]
    if device.kind == "cpu":
        return None
    try:
        return Driver(device.device_id if settings["turn"] is None else None, settings["turn"] or 0)
    except CudaError as error:
        raise SystemExit(f"there is no device {device} here: {error}") from None
