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
    """The shard's number, from 1, and how many shards there are."""
    sample: int | None = None
    seed: int = 0
    ids: frozenset[str] | None = None
    """Only these cases, if they are given."""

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

    def wants(self, case_id: str) -> bool:
        return (self.ids is None or case_id in self.ids) and self.in_shard(case_id)

    def in_shard(self, case_id: str) -> bool:
        """A case's shard depends on its id alone, so editing a file moves no other case."""
        if self.shard is None:
            return True
        number, shards = self.shard
        id_hash = int(case_id[-16:], 16)
        return id_hash % shards == number - 1

    def picks(self, counts: Sequence[Mapping[str, int]], *, must_match: bool = True) -> list[Picks]:
        """What to read of each file, given how many cases of each op it has."""
        ops = self._ops({op for each in counts for op in each})
        if must_match and not ops:
            raise TensorspecError(f"--tscase-op {self.op!r} matches no op in the case files")
        if self.ids is not None:
            ops &= {each.partition("-")[0] for each in self.ids}
        if self.sample is None:
            return [{op: range(count) for op, count in each.items() if op in ops} for each in counts]
        totals = {op: sum(each.get(op, 0) for each in counts) for op in sorted(ops)}
        picks: list[Picks] = [{} for _ in counts]
        for op, quota in sorted(self._quotas(totals, self.sample).items()):
            # Positions run on from one file to the next.
            positions = random.Random(f"{self.seed}/{op}").sample(range(totals[op]), quota)
            start = 0
            for file_counts, file_picks in zip(counts, picks, strict=True):
                end = start + file_counts.get(op, 0)
                inside = sorted(position - start for position in positions if start <= position < end)
                if inside:
                    file_picks[op] = inside
                start = end
        return picks

    def _ops(self, present: set[str]) -> set[str]:
        """A pattern of exact names, such as `abs|add`, chooses only those. Any other is searched for."""
        if self.op is None:
            return present
        exact_names = set(self.op.replace("\\.", ".").split("|"))
        if exact_names <= present:
            return exact_names
        return {op for op in present if re.search(self.op, op)}

    def _quotas(self, totals: dict[str, int], sample: int) -> dict[str, int]:
        """Equal shares for all ops. What a small op cannot fill goes to the others."""
        ops = list(totals)
        random.Random(self.seed).shuffle(ops)
        smallest_first = sorted(ops[:sample], key=lambda op: totals[op])
        quotas, cases_left, ops_left = {}, sample, len(smallest_first)
        for op in smallest_first:
            quotas[op] = min(totals[op], cases_left // ops_left)
            cases_left -= quotas[op]
            ops_left -= 1
        return quotas
