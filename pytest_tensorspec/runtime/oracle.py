"""Asks the oracle about a case that has failed. Its worker is started by the first question."""

from __future__ import annotations

from typing import Any

from framework_workers.execute.replies import Answer, Output, Probe
from framework_workers.spec.pieces import Piece
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.config.targets import EXACT
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.worker import Request
from pytest_tensorspec.runtime.worker_run import Unanswered, WorkerRun

MOST_ELEMENTS = 1 << 26
"""Its worker generates all of the inputs of a case, or of its piece, even for one element of a result."""


class Oracle:
    """For one case. It is no side: whatever befalls its worker, there is just no answer."""

    def __init__(self, pool: Pool, run: WorkerRun, case: Case, piece: Piece | None = None) -> None:
        self._pool, self._run, self._case, self._piece = pool, run, case, piece
        self._requests: dict[tuple[str, int, bool], Request] = {}

    @property
    def is_answered(self) -> bool:
        return all(request.reply for request in self._requests.values())

    @property
    def has_the_op(self) -> bool:
        return self._run.op.has_definition

    def in_piece(self, piece: Piece) -> Oracle:
        return Oracle(self._pool, self._run, self._case, piece)

    def answer(self, output: Output, index: int, *, nearby: bool) -> Answer | None:
        if not self._piece and sum(spec.size for spec in self._case.tensors) > MOST_ELEMENTS:
            return None
        if (key := (output.name, index, nearby)) not in self._requests:
            options: dict[str, Any] = {
                "name": output.name,
                "shape": output.shape,
                "index": index,
                "nearby": nearby,
            }
            options["is_pointwise"] = self._run.op.is_pointwise
            if self._piece:
                options["piece"] = self._piece
            message = self._run.message(Probe.ANSWER, options, 0, arena=0)
            operation = self._run.op.operation(EXACT, EXACT)
            self._requests[key] = self._pool.oracle().submit(Request(message, operation=operation))
        if not (self._requests[key].reply or self._run.may_wait):
            raise Unanswered
        figures = self._pool.oracle().wait(self._requests[key]).figures
        return figures if isinstance(figures, Answer) else None
