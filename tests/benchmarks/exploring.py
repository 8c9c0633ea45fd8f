"""How often exploring finds a known defect, starting from a mild case of its op."""

import re

from support import Lab

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.explore.explorer import explore
from pytest_tensorspec.report.recording import finding_record
from pytest_tensorspec.runtime.jobs import Job

VARIANTS, SEEDS = 200, 5
X = "Tensor.float32((4, 5))"
SOUGHT = [
    (f"nn.log_softmax({X})", "paddle", "output: float values"),
    (f"prod({X})", "paddle", "gradient: NaN or inf from paddle"),
    (f"sqrt({X})", "paddle", "output: NaN or inf from paddle"),
    (f"nn.relu({X})", "paddle", "output: NaN or inf from torch"),
    (f"logaddexp({X}, {X})", "paddle", "output: NaN or inf from paddle"),
    (f"nn.silu({X})", "paddle", "gradient: NaN or inf from paddle"),
    (f"pow({X}, {X})", "paddle", "output: int values"),
    (f"nn.selu({X})", "paddle", "output: last digits"),
    ("bmm(Tensor.float32((2, 3, 4)), Tensor.float32((2, 4, 5)))", "paddle", "for an empty input"),
    ("nn.avg_pool2d(Tensor.float32((2, 3, 8, 8)), 2)", "paddle", "output: structure"),
    (f"remainder({X}, {X})", "paddle", "SIGFPE"),
    (f"linalg.qr({X})", "paddle", "SIGSEGV|backward pass"),
    (f"remainder({X}, {X})", "paddle", "output: NaN or inf from torch"),
    (f"i0({X})", "jax", "gradient: float values"),
]
"""A mild case, the target to hold against torch, and the cause that the defect shows as."""


def rediscovery(options, folder):
    lab, found, sizes = Lab(folder), [0] * len(SOUGHT), []
    for seed in range(SEEDS):
        lab.configure(seed=seed)
        for at, (text, target, cause) in enumerate(SOUGHT):
            sides = Sides(lab.settings.target(target), lab.settings.target("torch"))
            findings = explore(lab.runner, Job(read_entry(text), sides), VARIANTS).findings
            found[at] += any(re.search(cause, finding_record(each, seed, ()).cause) for each in findings)
            sizes += [max(spec.size for spec in each.result.job.entry.case.tensors) for each in findings]
    print(f"{sum(found)} of {SEEDS * len(SOUGHT)} searches found their defect")
    print(f"missed: {[(text, SEEDS - n) for (text, *_), n in zip(SOUGHT, found, strict=True) if n < SEEDS]}")
    print(
        f"{sum(size <= 16 for size in sizes)} of {len(sizes)} shrunk cases have no tensor of over 16 elements"
    )
    lab.close()
