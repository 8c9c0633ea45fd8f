"""`python tests/benchmarks [NAME...]`. Each figure is printed beside what it is a ratio of, from the same run."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

BENCHMARKS = {
    "verdict": "verdict.detection",
    "planted": "planting.detection",
    "explore": "exploring.rediscovery",
    "gate": "gating.alarms",
    "case": "running.per_case",
    "groups": "running.in_groups",
    "xdist": "running.with_xdist",
    "cold": "running.cold_start",
    "unused": "running.unused",
    "many": "running.many_failures",
    "restart": "running.restart",
    "jax": "running.jax_shapes",
    "kept": "running.jax_cache",
    "generate": "generating.against_a_copy",
    "large": "large.whole_runs",
    "fits": "large.fitting",
    "footprint": "foreseeing.footprints",
    "host": "comparing.on_the_host",
    "kernels": "comparing.counted_on_the_cpu",
    "gpu": "hardware.comparing",
    "hardware": "hardware.whole_report",
    "models": "dumping.models",
    "dumps": "dumping.memory",
    "record": "recording.overhead",
    "pack": "storing.packing",
    "huge": "storing.ten_million",
}
SUITE = Path(__file__).parents[2] / "cases" / "paddle_vs_torch.tscase"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; by default all but hardware"
)
parser.add_argument("--cases", type=Path, default=SUITE, help="what `case` and `groups` run")
parser.add_argument("--rounds", type=int, help="of `case` and `groups` (9), and of `xdist` (3)")
parser.add_argument("--breadth", type=Path, default=SUITE, help="what `planted` plants faults in")
parser.add_argument(
    "--corpus",
    type=Path,
    help="traced lines for `xdist`, `fits`, `pack` and `huge`; by default, made-up ones",
)
parser.add_argument(
    "--stand-in", action="store_true", help="rehearse `gpu` and `hardware` on the stand-in, at small sizes"
)
parser.add_argument(
    "--transformers", metavar="PYTHON", help="one with torch and transformers, for `models` and `record`"
)
options = parser.parse_args()
for name in options.names or [each for each in BENCHMARKS if each != "hardware"]:
    if name not in BENCHMARKS:
        parser.error(f"there is no benchmark {name!r}")
    module, function = BENCHMARKS[name].split(".")
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        getattr(importlib.import_module(module), function)(options, Path(folder))
