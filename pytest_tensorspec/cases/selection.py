"""Chooses cases by op, sample and shard, before any of them is parsed."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from framework_workers.spec import TensorspecError

Picks = dict[str, Sequence[int]]
"""For each op, ascending positions among its cases in one file."""


@dataclass(frozen=True, slots=True)
class Selection:
    op: str | None = None
    shard: tuple[int, int] | None = None
    sample: int | None = None
    seed: int = 0

    @classmethod
    def parse(cls, op: str | None, shard: str | None, sample: int | None, seed: int) -> Selection:
        try:
            re.compile(op or "")
        except re.error as error:
            raise TensorspecError(f"--tscase-op {op!r} is not a regular expression: {error}") from None
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard or "1/1")
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise TensorspecError(f"--tscase-shard takes I/N with I from 1 to N, as in 1/4, not {shard!r}")
        if sample is not None and sample < 1:
            raise TensorspecError(f"--tscase-sample takes a number from 1, not {sample}")
        return cls(op, (int(match[1]), int(match[2])) if shard else None, sample, seed)

    def in_shard(self, case_id: str) -> bool:
        """A case's shard depends on its id alone, so editing a file moves no other case."""
        return self.shard is None or int(case_id[-16:], 16) % self.shard[1] == self.shard[0] - 1

    def picks(self, counts: Sequence[Mapping[str, int]], *, must_match: bool = True) -> list[Picks]:
        """What to read of each file, given how many cases of each op it has."""
        ops = self._ops({op for each in counts for op in each})
        if must_match and not ops:
            raise TensorspecError(f"--tscase-op {self.op!r} matches no op in the case files")
        if self.sample is None:
            return [{op: range(count) for op, count in each.items() if op in ops} for each in counts]
        totals = {op: sum(each.get(op, 0) for each in counts) for op in sorted(ops)}
        picks: list[Picks] = [{} for _ in counts]
        for op, quota in sorted(self._quotas(totals, self.sample).items()):
            positions, start = random.Random(f"{self.seed}/{op}").sample(range(totals[op]), quota), 0
            for each, chosen in zip(counts, picks, strict=True):
                if inside := sorted(at - start for at in positions if 0 <= at - start < each.get(op, 0)):
                    chosen[op] = inside
                start += each.get(op, 0)
        return picks

    def _ops(self, present: set[str]) -> set[str]:
        if self.op is None:
            return present
        if (names := set(self.op.replace("\\.", ".").split("|"))) <= present:
            return names
        return {op for op in present if re.search(self.op, op)}

    def _quotas(self, totals: dict[str, int], left: int) -> dict[str, int]:
        """Equal shares for all ops. What a small op cannot fill goes to the others."""
        ops = list(totals)
        random.Random(self.seed).shuffle(ops)
        ops = sorted(ops[:left], key=totals.__getitem__)
        quotas = {}
        for done, op in enumerate(ops):
            quotas[op] = min(totals[op], left // (len(ops) - done))
            left -= quotas[op]
        return quotas
