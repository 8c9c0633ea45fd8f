"""The ways in which a worker can run a case. All but `PLAIN` and `TIMED` serve to judge or explain a result."""

from __future__ import annotations

from collections.abc import Callable

from framework_workers.execute.probes import exactness, kinks, narrowing, oracle, reruns, scales, slopes
from framework_workers.execute.replies import Probe
from framework_workers.execute.results import Results
from framework_workers.execute.timing import timed

PROBES: dict[Probe, Callable[..., Results]] = {
    Probe.PLAIN: reruns.plain,
    Probe.AGAIN: reruns.plain,
    Probe.UNVIEWED: reruns.unviewed,
    Probe.UNIT_COTANGENTS: reruns.unit_cotangents,
    Probe.WIDE: reruns.wide,
    Probe.SAMPLES: reruns.samples,
    Probe.OVERWRITING: reruns.overwriting,
    Probe.SCALES: scales.scales,
    Probe.EXACTNESS: exactness.exactness,
    Probe.NARROWING: narrowing.narrowing,
    Probe.TIES: kinks.ties,
    Probe.ENVELOPE: kinks.envelope,
    Probe.SLOPES: slopes.slopes,
    Probe.CONDITION: oracle.condition,
    Probe.ANSWER: oracle.answer,
    Probe.TIMED: timed,
}
