"""Writing dumps by hand, and reading what `tensorspec compare` says of them."""

import subprocess
from pathlib import Path

import numpy as np

from support import ROOT, with_path

X = np.random.default_rng(0).standard_normal((16, 64), np.float32)


def write(folder, tensors, start=0, **fields):
    """In their order, with names like sglang's."""
    Path(folder).mkdir(exist_ok=True)
    stem = "".join(f"{key}={value}___" for key, value in ({"step": 0, "rank": 0} | fields).items())
    for index, (name, array) in enumerate(tensors.items(), start):
        np.save(Path(folder, f"{stem}dump_index={index}___name={name}.npy"), array)


def line(finished, start):
    """The rest of the one line that starts so, or None."""
    found = [
        each.removeprefix(start).strip() for each in finished.output.splitlines() if each.startswith(start)
    ]
    assert len(found) <= 1
    return found[0] if found else None


def names(finished, outcome=None):
    return [record["dump"]["name"] for record in finished.records if outcome in (None, record["outcome"])]


def run_script(python, script, folder):
    command = [python, "-c", script]
    done = subprocess.run(command, cwd=folder, env=with_path(ROOT), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
