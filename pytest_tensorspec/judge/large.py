"""The built-in rule for a large case, whose reruns are made on pieces of it. docs/large.md tells it in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from framework_workers.execute.metrics import Location
from framework_workers.execute.replies import Exactness, FailureKind, Probe, Reply, TensorKind
from framework_workers.spec.pieces import Piece
from pytest_tensorspec.config.sides import REFERENCE, Side
from pytest_tensorspec.judge.builtin import BuiltinRule
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.onsets import boundaries, onset_of
from pytest_tensorspec.judge.pieces import Cut, find_cut, in_piece, trial_pieces
from pytest_tensorspec.judge.problems import FarApart
from pytest_tensorspec.judge.runs import CaseRun, LargeCaseRun
from pytest_tensorspec.judge.tolerances import CLOSE, tolerance_of
from pytest_tensorspec.judge.verdicts import Doubt, InPieces, Step, TensorVerdict

_ALL_JUDGED = 64
"""Where there are no more pieces than this, each is judged."""
_FEW_RESULTS = 1 << 16
_GROSS = 64
"""Units of the result's largest element. An element that is further off is listed as differing."""
_SHARES = (2.0**-8, 2.0**-1)
"""Of an element's own size. Rounding gives huge errors to huge elements, and large shares only to tiny ones. So the
element that is furthest beyond such a share is a wrong one, if any is."""
_SHOW_THEIR_SCALE = 16
"""Among so many elements of a result, some are not small by cancellation."""
_NOT_THE_OPS_DOING = (FailureKind.MEMORY, FailureKind.TIMEOUT, FailureKind.INTERNAL)


class _Uncut:
    """The run of a case that does not fall into pieces. It notes the probes for which that is too large."""

    def __init__(self, run: LargeCaseRun, criteria: Criteria) -> None:
        self._run, self._criteria = run, criteria
        self.has_lacked_room = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        if probe is Probe.EXACTNESS:  # An op that only moves data does so at any size.
            for piece in trial_pieces(self._run, self._criteria):
                if isinstance((reply := self._run.reply(side, probe, piece=piece)).figures, Exactness):
                    return reply
        reply = self._run.reply(side, probe, **options)
        self.has_lacked_room |= reply.failure is not None and reply.failure.kind in _NOT_THE_OPS_DOING
        return reply


class LargeRule(BuiltinRule):
    """Every element is measured. What that leaves in doubt is settled in pieces, the most doubtful first."""

    def judge(self) -> TensorVerdict:
        metrics, criteria, run = self.metrics, self.criteria, cast(LargeCaseRun, self.run)
        self.is_close = metrics.excess <= CLOSE * self.budget.floor
        may_be_exact = metrics.max_abs and criteria.traits.exact is not False and not criteria.mixed
        if self._has_overflowed():
            return TensorVerdict(self.a, Step.DEFAULT, metrics, doubt=Doubt.OVERFLOWED)
        if metrics.identical or metrics.misplaced or (self.is_close and not may_be_exact):
            return super().judge()
        cut = find_cut(run, self.a, self.b, criteria)
        return self._by_pieces(run, cut) if cut else self._as_a_whole(run)

    def _has_overflowed(self) -> bool:
        """As a long sum does in float16, whichever terms the kernel takes."""
        metrics, size = self.metrics, math.prod(self.a.shape)
        if metrics.misplaced or metrics.all_nan or not 0 < size <= _FEW_RESULTS:
            return False
        return not np.isfinite(self.run.values(self.a)).any()

    def _by_pieces(self, run: LargeCaseRun, cut: Cut) -> TensorVerdict:
        verdict, judged = TensorVerdict(self.a, Step.DEFAULT, self.metrics), set()
        for piece in self._doubtful_pieces(cut):
            if piece in judged:
                continue
            judged.add(piece)
            with run.scratch():
                found = self._of_piece(run, cut, piece)
            if not found.passed:
                return replace(
                    found, output=self.a, metrics=self.metrics, location=self._placed(found, cut, piece)
                )
            step = verdict.rule if found.rule is Step.DEFAULT else found.rule
            verdict = replace(verdict, rule=step, doubt=verdict.doubt or found.doubt)
        count = len(cut.pieces())
        return (
            verdict
            if self.is_close or len(judged) == count
            else replace(verdict, pieces=InPieces(len(judged), count))
        )

    def _of_piece(self, run: LargeCaseRun, cut: Cut, piece: Piece) -> TensorVerdict:
        of_piece, criteria = in_piece(run, self.criteria, piece)
        a, b = (run.part(each, cut.part(piece)) for each in (self.a, self.b))
        outputs = [
            each for each in run.reply(REFERENCE, piece=piece).outputs if each.kind is TensorKind.OUTPUT
        ]
        return BuiltinRule(of_piece, a, b, criteria, outputs).judge()

    def _doubtful_pieces(self, cut: Cut) -> Iterator[Piece]:
        """Each search reads both tensors, so it is made only if the pieces before it have passed."""
        if self.is_close:  # All that is left to ask is whether the result had to be exact.
            yield cut.holding(self._differing_at_all().index)
            return
        yield cut.holding(self._far_off().index)
        if len(pieces := cut.pieces()) <= _ALL_JUDGED:
            yield from pieces
            return
        size = math.prod(self.a.shape)
        yield from map(cut.holding, (size - 1, 0, *(index for index, _ in boundaries(self.a, self.criteria))))
        yield from (cut.holding(self.run.locate(self.a, self.b, share, 0.0).index) for share in _SHARES)
        bins = self._not_close().bins
        densest = bins.index(max(bins))
        yield from (cut.holding(size * (4 * densest + quarter) // (4 * len(bins))) for quarter in (1, 3))

    def _differing_at_all(self) -> Location:
        return self.run.locate(self.a, self.b, 0.0, 0.0)

    def _not_close(self) -> Location:
        return self.run.locate(self.a, self.b, CLOSE * self.budget.unit, CLOSE * self.budget.floor)

    @property
    def _gross(self) -> float:
        return min(_GROSS * self.budget.unit, tolerance_of(self.precision).blind) * self.metrics.peak

    def _far_off(self) -> Location:
        return self.run.locate(self.a, self.b, CLOSE * self.budget.unit, self._gross)

    def _placed(self, failed: TensorVerdict, cut: Cut, piece: Piece) -> Location | None:
        """The piece's worst element, and the count of the whole tensor's that are about as far off."""
        if (worst := failed.location) is None:
            return None
        if self.is_close:
            counted = self._differing_at_all()
        elif self._far_off().count and not abs(worst.a - worst.b) <= self._gross:
            counted = self._far_off()
        else:
            counted = self._differing_at_all() if failed.rule is Step.EXACT else self._not_close()
        return replace(counted, index=cut.part(piece).in_whole(worst.index), a=worst.a, b=worst.b)

    def _as_a_whole(self, run: LargeCaseRun) -> TensorVerdict:
        """Without its reruns, the rule can neither excuse a difference nor demand exactness."""
        uncut = _Uncut(run, self.criteria)
        self.run = cast(CaseRun, uncut)
        verdict = super().judge()
        if not uncut.has_lacked_room or verdict.rule is Step.EXACT:
            return verdict
        if self._is_blind() and (far_off := self._far_off()).count:
            size = math.prod(self.a.shape)
            may_cancel = size < _SHOW_THEIR_SCALE and (self.scale is None or verdict.passed)
            may_be_ties = self.a.is_gradient and far_off.count <= size / 2
            if not (may_cancel or may_be_ties) or onset_of(self.a, far_off, self.criteria):
                return TensorVerdict(self.a, Step.DEFAULT, self.metrics, FarApart(), far_off)
        return TensorVerdict(self.a, Step.DEFAULT, self.metrics, doubt=Doubt.NO_ROOM)

    def _zero_signs(self) -> int:
        """They fail no case, and are not worth the slowest of all passes over the tensors."""
        return 0
