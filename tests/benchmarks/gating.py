"""How often a baseline raises a false alarm, and whether it notices faults planted in Paddle."""

import json
import os
import subprocess
import sys
import time
from collections import Counter

SUITE = """
matmul(Tensor.float32((512, 512)), Tensor.float32((512, 512)))
matmul(Tensor.float64((384, 384)), Tensor.float64((384, 384)))
nn.conv2d(Tensor.float32((2, 16, 56, 56)), Tensor.float32((32, 16, 3, 3)), padding=1)
nn.softmax(Tensor.float32((512, 2048)))
nn.gelu(Tensor.float32((1024, 1024)))
add(Tensor.float32((2048, 1024)), Tensor.float32((2048, 1024)))
sum(Tensor.float32((2048, 2048)), axis=0)
cumsum(Tensor.float64((2048, 1024)), axis=1)
sort(Tensor.float32((128, 1024)))
tanh(Tensor.float64((512, 1024)))
abs(Tensor.float32((8,)))
"""
PYPROJECT = """
[tool.tensorspec]
adapters = ["."]
target = "build"

[tool.tensorspec.targets.build]
framework = "paddle"
backend = "build:Build"
"""
BACKEND = """
import ctypes, os
from framework_workers.backends.paddle import PaddleBackend

class Build(PaddleBackend):
    def native(self, name):
        op = super().native(name)
        return {
            "wrong": lambda *args, **kwargs: op(*args, **kwargs) * 1.01,
            "crash": lambda *args, **kwargs: ctypes.string_at(0),
            "twice": lambda *args, **kwargs: (op(*args, **kwargs).shape, op(*args, **kwargs))[1],
        }.get(os.environ["PLANT"], op)
"""


def run(folder, plant, *options):
    command = [sys.executable, "-m", "pytest", "--tscase=suite.txt", "--tscase-log=log", *options]
    begun = time.perf_counter()
    status = subprocess.run(
        command, cwd=folder, env=os.environ | {"PLANT": plant}, capture_output=True
    ).returncode
    records = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    losses = sorted(r["timing"]["loss_pct"] for r in records if "loss_pct" in r.get("timing", ()))
    span = f", loss {losses[0]:.0f}% to {losses[-1]:.0f}%" if losses else ""
    counts = dict(Counter(record["baseline"] for record in records))
    print(f"{plant:9} exit {status} in {time.perf_counter() - begun:.0f} s: {counts}{span}", flush=True)


def alarms(options, folder):
    for file, text in {"suite.txt": SUITE, "pyproject.toml": PYPROJECT, "build.py": BACKEND}.items():
        (folder / file).write_text(text)
    run(folder, "recording", "--tscase-update-baseline")
    for plant in [*["unchanged"] * 10, "wrong", "crash", "twice"]:
        run(folder, plant, "--tscase-fail-on-regression")
