"""The faulty and the sound cases of the `verdict` benchmark."""

import itertools
import zlib
from typing import NamedTuple

from kernel_inputs import OPS, case_text

FAULT_SIZES = {"bfloat16": 0.03, "float16": 0.005, "float32": 0.0001}
"""The relative error of a fault, by dtype."""
STAGES = ("values", "gradients")


class Fault(NamedTuple):
    kind: str
    """Its name in the kernels' adapters."""
    times: int = 1
    """A multiple of the dtype's fault size."""
    stages: tuple = STAGES
    dtypes: tuple = tuple(FAULT_SIZES)


FAULTS = {
    "scale": Fault("scale"),
    "one row": Fault("row"),
    "one row, ten times": Fault("row", times=10),
    "one 16 by 16 tile": Fault("tile"),
    "one element": Fault("element"),
    "one element, ten times": Fault("element", times=10),
    "smallest 30% zeroed": Fault("smallest zeroed"),
    "last 3 terms dropped": Fault("last terms dropped"),
    "last 3 elements dropped": Fault("last elements dropped"),
    "gradient to the wrong row": Fault("rows swapped", stages=("gradients",)),
    "half-precision accumulator": Fault("narrow accumulator", dtypes=("bfloat16", "float16")),
}
SOUND_KINDS = {
    "blocked": "float32 inside, blocked",
    "reversed": "float32 inside, reversed",
    "split-K": "float32 inside, split-K",
    "stepwise": "every step rounded",
    "online": "online softmax or variance",
    "rearranged": "another algebraic form",
    "jax": "JAX against torch",
}
"""The title of each variant."""


class Case(NamedTuple):
    op: str
    dtype: str
    kind: str
    """The title of its row."""
    sizes: tuple
    text: str
    stage: str = ""
    """Where its fault is, if it has one."""
    target: str = "kernels"

    @property
    def label(self):
        return " ".join(filter(None, (self.op, self.dtype, self.kind, self.stage, str(self.sizes))))


def faulty_cases(seed):
    """Each fault, in each op's blocked kernel. Some cannot change some ops, which only running them shows."""
    for (name, op), (title, fault) in itertools.product(OPS.items(), FAULTS.items()):
        for dtype, stage in itertools.product(fault.dtypes, fault.stages):
            place = zlib.crc32(f"{seed} {name} {title} {dtype} {stage}".encode())
            planted = (fault.kind, stage, round(fault.times * FAULT_SIZES[dtype], 6), place)
            # Often only one set of sizes has a reduction that is long enough for a narrow accumulator.
            both = fault.kind == "narrow accumulator"
            for sizes in op.sizes if both else [op.sizes[place // 1000 % len(op.sizes)]]:
                text = case_text(name, dtype, sizes, variant="blocked", fault=planted)
                yield Case(name, dtype, title, sizes, text, stage)


def sound_cases():
    for (name, op), dtype in itertools.product(OPS.items(), FAULT_SIZES):
        for variant, sizes in _variants_and_sizes(op):
            keywords, target = ({}, "jax") if variant == "jax" else ({"variant": variant}, "kernels")
            text = case_text(name, dtype, sizes, **keywords)
            yield Case(name, dtype, SOUND_KINDS[variant], sizes, text, target=target)


def _variants_and_sizes(op):
    round_sizes, awkward_sizes = op.sizes
    if op.reduces:
        yield from itertools.product(("blocked", "reversed", "split-K", "stepwise"), op.sizes)
    else:  # In float32 these two are one kernel, so only their sizes keep the cases distinct.
        yield from (("blocked", round_sizes), ("stepwise", awkward_sizes))
    for variant in op.extras:
        for sizes in [awkward_sizes] if variant == "jax" else op.sizes:  # JAX compiles each shape, slowly.
            yield variant, sizes
