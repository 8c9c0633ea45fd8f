"""Whole runs of one elementwise case past 2^31 elements, and what share of a corpus's such lines fits a machine."""

import lzma
import math
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from support import ROOT, descendants

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.footprints import footprint_of
from pytest_tensorspec.runtime import memory

SIZE = 2_281_701_379
RUNS = {
    "passing": ("mine", f"negate(Tensor.int8(({SIZE},)))", 0),
    "wrapped at 2^31": ("mine", f"negate(Tensor.int8(({SIZE},)), 'wraps', {2**31})", 1),
    "wrong throughout": ("mine", f"negate(Tensor.int8(({SIZE},)), 'reversed')", 1),
    "as many bytes of float32, which round differently": (
        "paddle",
        f"tanh(Tensor.float32(({SIZE // 4},)))",
        0,
    ),
}


def touch_memory():
    """A virtual machine may have given its free pages to its host, and then pays ten times over for each."""
    np.ones(5 * SIZE, np.int8)


def rest():
    time.sleep(30)


def copy_seconds(prepare):
    source = np.ones(SIZE, np.int8)
    prepare()
    begun = time.perf_counter()
    copy = source.copy()
    seconds = time.perf_counter() - begun
    del copy
    return seconds


def _kilobytes(path, name):
    try:
        return int(re.search(rf"^{name}:\s+(\d+)", Path(path).read_text(), re.M)[1])
    except (OSError, TypeError):
        return 0


def timed_run(folder, target, line):
    """Its exit status, seconds and peak bytes. Those are each process's own pages, and all shared memory once."""
    (folder / "case.txt").write_text(f"#! target: {target}\n#! reference: torch\n{line}\n")
    command = [sys.executable, "-m", "pytest", "-q", "--tscase=case.txt", "--tscase-memory-budget=12G"]
    shared_before, peak, begun = _kilobytes("/proc/meminfo", "Shmem"), 0, time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        own = sum(
            _kilobytes(f"/proc/{pid}/status", "RssAnon") for pid in (process.pid, *descendants(process.pid))
        )
        peak = max(peak, own + _kilobytes("/proc/meminfo", "Shmem") - shared_before)
        time.sleep(0.05)
    return process.returncode, time.perf_counter() - begun, peak * 1024


def whole_runs(options, folder):
    folder = shutil.copytree(ROOT / "tests" / "large" / "repo", folder / "repo")
    for state, prepare in (
        ("in memory that was just in use", touch_memory),
        ("after half a minute's rest", rest),
    ):
        copy = copy_seconds(prepare)
        print(f"{state}, a copy of the input takes {copy:.2f} s")
        for name, (target, line, expected) in list(RUNS.items())[: 2 if prepare is rest else None]:
            prepare()
            status, seconds, peak = timed_run(folder, target, line)
            assert status == expected, f"{name}: pytest exited with {status}"
            print(
                f"  {name}: {seconds:.1f} s, or {seconds / copy:.1f} copies; "
                f"peak {peak / 2**30:.1f} GB, {peak / (2 * SIZE):.2f} times one side's input and result",
                flush=True,
            )


def _completed(corpus, catalog):
    with (lzma.open if corpus.suffix == ".xz" else open)(corpus, "rt") as lines:
        for line in lines:
            shapes = (map(int, re.findall(r"\d+", each)) for each in re.findall(r"Tensor\(\[([^]]*)", line))
            if any(math.prod(shape) > 2**31 for shape in shapes):
                try:
                    yield (case := read_entry(line).case) and catalog.complete(case)
                except CaseError:
                    yield None


def fitting(options, folder):
    if not options.corpus:
        print("not run: --corpus must name a file of traced lines")
        return
    catalog = Catalog(())
    found = list(_completed(options.corpus, catalog))
    cases = [(case, catalog.op_of(case)) for case in found if case]
    print(f"{len(found)} lines have a tensor of over 2^31 elements, and {len(cases)} of them bind")
    for name in ("with gradients", "without"):
        if name == "without":
            cases = [
                (case.with_tensors(lambda spec: replace(spec, need_grad=False)), op) for case, op in cases
            ]
        sizes = [footprint_of(case, op) for case, op in cases]
        needs = {
            "the host": [
                memory.on_the_host(case, op, size, [True, True], is_large=True).in_turn
                for (case, op), size in zip(cases, sizes, strict=True)
            ],
            "one card": [memory.on_a_card(size, 2).in_turn for size in sizes],
        }
        for where, each in needs.items():
            share = sum(need <= 80 << 30 for need in each) / len(found)
            print(
                f"{name}, both sides in 80 GB of {where}: {share:.1%} fit; median {np.median(each) / 2**30:.0f} GB"
            )
