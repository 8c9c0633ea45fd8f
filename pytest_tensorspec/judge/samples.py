"""Judges random draws by their distribution."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.execute.replies import Output
from pytest_tensorspec.judge.problems import OtherDistribution
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Step, TensorVerdict

_LARGEST_SAMPLE = 1 << 18
FALSE_ALARM_RATE = 1e-9
"""How often two samples of one distribution are called different."""


def judge_samples(run: CaseRun, a: Output, b: Output) -> TensorVerdict:
    """The two-sample Kolmogorov-Smirnov test, on each part of a complex sample."""
    stride = -(-max(math.prod(a.shape), 1) // _LARGEST_SAMPLE)
    samples = [run.values(side).reshape(-1)[::stride] for side in (a, b)]
    count = samples[0].size
    parts = (np.real, np.imag) if np.iscomplexobj(samples[0]) else (np.real,)
    gap = max(cdf_gap(*map(part, samples)) for part in parts) if count else 0.0
    by_chance = math.sqrt(math.log(2 / FALSE_ALARM_RATE) / max(count, 1))
    problem = OtherDistribution(gap, by_chance) if gap > by_chance else None
    return TensorVerdict(a, Step.DISTRIBUTION, problem=problem)


def cdf_gap(first: np.ndarray, second: np.ndarray) -> float:
    """The largest distance between the CDFs of two samples of one size. NaN counts as the largest value."""
    points = np.concatenate([np.sort(first), np.sort(second)])
    order = points.argsort(kind="stable")  # It only has to merge the halves.
    lead, points = np.cumsum(np.where(order < first.size, 1, -1))[:-1], points[order]
    last_of_equals = (points[:-1] != points[1:]) & (points[:-1] == points[:-1])
    return float(np.abs(lead[last_of_equals]).max(initial=0)) / first.size
