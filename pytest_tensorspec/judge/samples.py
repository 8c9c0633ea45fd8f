"""Judges random draws by their distribution."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.execute.replies import Output, Probe
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side
from pytest_tensorspec.judge.problems import OtherDistribution
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Doubt, Step, TensorVerdict

_LARGEST_SAMPLE = 1 << 18
FALSE_ALARM_RATE = 1e-9
"""How often two samples of one distribution are called different."""
_WANTED, _ENOUGH = 2048, 256
"""Draws. With the first, CDFs that are 0.1 apart are told; with fewer than the second, not even 0.29."""
_ROUNDS, _LEAST = 128, 512
"""A sample is drawn again at most so often, unless it takes more rounds to have so many draws."""


def judge_samples(run: CaseRun, a: Output, b: Output) -> TensorVerdict:
    """The two-sample Kolmogorov-Smirnov test, on each part of a complex sample."""
    if rounds := _rounds(math.prod(b.shape)):
        run.ask_ahead(REFERENCE, Probe.SAMPLES, rounds=rounds)
    ours, theirs = _draws(run, TARGET, a, rounds), _draws(run, REFERENCE, b, rounds)
    if not (ours.size and theirs.size):
        return TensorVerdict(a, Step.DISTRIBUTION)
    parts = (np.real, np.imag) if np.iscomplexobj(ours) else (np.real,)
    gap = max(cdf_gap(part(ours), part(theirs)) for part in parts)
    by_chance = math.sqrt(math.log(2 / FALSE_ALARM_RATE) / 2 * (1 / ours.size + 1 / theirs.size))
    if gap > by_chance:
        return TensorVerdict(a, Step.DISTRIBUTION, problem=OtherDistribution(gap, by_chance))
    # Both gave the same with every seed, as for a probability of 0, so there is no chance to judge.
    is_certain = ours.size == theirs.size == math.prod(a.shape) and gap == 0
    too_small = min(ours.size, theirs.size) < _ENOUGH and not is_certain
    return TensorVerdict(a, Step.DISTRIBUTION, doubt=Doubt.SMALL_SAMPLE if too_small else None)


def _rounds(count: int) -> int:
    """How often a sample of that size is drawn again."""
    if not 0 < count < _WANTED:
        return 0
    return min(math.ceil(_WANTED / count), max(_ROUNDS, math.ceil(_LEAST / count)))


def _draws(run: CaseRun, side: Side, output: Output, rounds: int) -> np.ndarray:
    if rounds:
        more = run.reply(side, Probe.SAMPLES, rounds=rounds).outputs
        output = next((each for each in more if each.name == output.name), output)
    values = run.values(output).reshape(-1)
    return values[:: -(-max(values.size, 1) // _LARGEST_SAMPLE)]


def cdf_gap(first: np.ndarray, second: np.ndarray) -> float:
    """The largest distance between the CDFs of two samples. NaN counts as the largest value."""
    points = np.concatenate([np.sort(first), np.sort(second)])
    order = points.argsort(kind="stable")  # It only has to merge the halves.
    lead, points = np.cumsum(np.where(order < first.size, second.size, -first.size))[:-1], points[order]
    last_of_equals = (points[:-1] != points[1:]) & (points[:-1] == points[:-1])
    return float(np.abs(lead[last_of_equals]).max(initial=0)) / (first.size * second.size)
