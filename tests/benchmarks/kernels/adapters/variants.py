"""The adapter of every torch kernel: runs an op as one of its sound variants, with or without a fault.

Beside the reference `NAME` in `torch_ops` stand `NAME_kernel`, and for some ops `NAME_online` and `NAME_rearranged`.
Each of those takes a `Reducer` and the op's tensors, and computes in the dtype that it is given.
"""

import importlib
import os
import random
from typing import NamedTuple

import accumulators
from faults import SPOILERS
from reductions import Reducer

IGNORE_FAULTS = "KERNELS_IGNORE_FAULTS" in os.environ


class Variant(NamedTuple):
    suffix: str
    accumulator: object
    float32_inside: bool = True


VARIANTS = {
    "blocked": Variant("kernel", accumulators.Blocked()),
    "reversed": Variant("kernel", accumulators.Reversed()),
    "split-K": Variant("kernel", accumulators.SplitK()),
    "stepwise": Variant("kernel", accumulators.Native(), float32_inside=False),
    "online": Variant("online", accumulators.Native()),
    "rearranged": Variant("rearranged", accumulators.Native()),
}


class Fault(NamedTuple):
    kind: str = ""
    stage: str = ""
    """Either "values" or "gradients". The other of the two stays sound."""
    size: float = 0.0
    seed: int = 0


def run(*tensors, op, variant, fault):
    """`op` is `module.NAME`, and `fault` is None or the fields of a `Fault`."""
    variant = VARIANTS[variant]
    fault = Fault() if fault is None or IGNORE_FAULTS else Fault(*fault)
    module, name = op.split(".")
    kernel = getattr(importlib.import_module(f"torch_ops.{module}"), f"{name}_{variant.suffix}")
    dtype = tensors[0].dtype

    def compute(reducer):
        inputs = [
            each.float() if variant.float32_inside and each.is_floating_point() else each for each in tensors
        ]
        if fault.kind in SPOILERS and fault.stage == "gradients":
            inputs = _with_a_spoiled_gradient(inputs, fault)
        results = kernel(reducer, *inputs)
        return list(results) if isinstance(results, tuple) else [results]

    sound = variant.accumulator
    faulty = {
        "last terms dropped": accumulators.DroppedTail(),
        "narrow accumulator": accumulators.Narrow(dtype),
    }.get(fault.kind)
    results = compute(Reducer(sound, faulty if faulty and fault.stage == "gradients" else sound))
    if fault.stage == "values":
        wrong = compute(Reducer(faulty, sound)) if faulty else _with_a_spoiled_value(results, fault)
        # The values of the wrong results, and the gradients of the right ones.
        results = [bad.detach() + (good - good.detach()) for bad, good in zip(wrong, results, strict=True)]
    results = [each.to(dtype) for each in results]
    return results[0] if len(results) == 1 else tuple(results)


def _with_a_spoiled_value(results, fault):
    """Spoils one of the results that the fault fits, if there is any."""
    spoiler, rng = SPOILERS[fault.kind], random.Random(fault.seed)
    results = list(results)
    if fitting := [at for at, each in enumerate(results) if spoiler.fits(each)]:
        at = rng.choice(fitting)
        results[at] = spoiler.spoiled(results[at], fault.size, rng)
    return results


def _with_a_spoiled_gradient(inputs, fault):
    """Spoils the gradient of one of the inputs that the fault fits, if there is any."""
    spoiler, rng = SPOILERS[fault.kind], random.Random(fault.seed)
    inputs = list(inputs)
    if fitting := [at for at, each in enumerate(inputs) if each.requires_grad and spoiler.fits(each)]:
        at = rng.choice(fitting)
        inputs[at] = inputs[at].clone()  # The hook must not stay on the caller's tensor.
        inputs[at].register_hook(lambda gradient: spoiler.spoiled(gradient, fault.size, rng))
    return inputs
