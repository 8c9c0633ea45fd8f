"""A worker's request loop."""

from __future__ import annotations

import faulthandler
import os
import platform
import traceback
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers import studies
from framework_workers.backends import load_backend
from framework_workers.call import Call, CallFailed
from framework_workers.mappings import Callee
from framework_workers.messages import Channel, Failure, Output, Reply
from framework_workers.results import Results
from framework_workers.transport.arena import Arena


class Server:
    def __init__(self, channel: Channel, arenas: list[int], settings: dict[str, Any]) -> None:
        faulthandler.enable()
        warnings.simplefilter("ignore")
        np.seterr(all="ignore")
        self.channel = channel
        self.arenas = [Arena(descriptor) for descriptor in arenas]
        self.backend = load_backend(settings)(settings)
        self.callees: dict[str, Callee] = {}

    def serve(self) -> None:
        versions = {"python": platform.python_version(), "numpy": np.__version__}
        self.channel.send({"pid": os.getpid(), **versions, **self.backend.describe()})
        while True:
            try:
                action, request = self.channel.receive()
            except EOFError:
                return
            if action == "define":
                self.callees[request.name] = Callee(request, self.backend)
            else:
                self.channel.send(self._answer(action, request))

    def _answer(self, action: str, request: dict[str, Any]) -> Reply:
        try:
            return getattr(self, f"_{action}")(**request)
        except CallFailed as failed:
            reply = Reply(failure=failed.failure)
        except MemoryError as error:
            reply = Reply(failure=Failure("memory", f"out of memory: {error}"))
        except Exception as error:
            reply = Reply(failure=Failure("internal", repr(error), detail=traceback.format_exc()))
        return replace(reply, must_restart=not self.backend.is_healthy())

    def _run(
        self, call: tuple[Any, ...], arena: int, offset: int, study: str, options: dict[str, Any]
    ) -> Reply:
        op, args, kwargs, key = call
        results = studies.STUDIES[study](Call(self.callees[op], args, kwargs, key), **options)
        space = self.arenas[arena]
        space.end = offset
        outputs = tuple(self._published(results, name, space) for name in results.values)
        must_restart = results.failure is not None and not self.backend.is_healthy()
        digests = results.input_digest, results.cotangent_digest
        return Reply(outputs, results.failure, *digests, results.figures, space.end, must_restart)

    def _published(self, results: Results, name: str, arena: Arena) -> Output:
        value = results.values[name]
        offset = arena.write(value.stored(self.backend)) if value.has_data else -1
        return Output(name, value.dtype.name, value.shape, value.compare, value.stored_as.name, offset)
