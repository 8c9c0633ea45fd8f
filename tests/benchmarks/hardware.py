"""What needs a real GPU. With --stand-in, the same steps run on the CPU, and their figures mean nothing."""

import itertools
import subprocess
import time

from measuring import PYTEST, TENSORSPEC, best
from support import ROOT, Lab
from support.gpu import GPU_PYPROJECT, why_no_gpu
from support.stand_in import StandIn

from framework_workers.execute import metrics

SIDES = ("--tscase-target=cuda_jax", "--tscase-reference=cuda_torch")


def _pyproject(options, folder):
    if not options.stand_in:
        return GPU_PYPROJECT
    print("This is the stand-in. Nothing below ran on a GPU.")
    return StandIn(folder, Lab(folder)).pyproject


def comparing(options, folder):
    if not options.stand_in and (reason := why_no_gpu()):
        print(f"not run: {reason}")
        return
    lab = Lab(folder, _pyproject(options, folder))
    free = lab.values("own_memory()", "cuda_torch")["out"][1]
    powers = [10, 19] if options.stand_in else [power for power in range(10, 33, 2) if 10 << power < free]
    for power in powers:
        reading, theirs, copying = lab.values(f"seconds_on_the_card({1 << power})", "cuda_torch")["out"]
        print(
            f"2 x 2^{power} float32: one read {reading * 1e3:.3f} ms; a copy moves {(8 << power) / copying / 1e9:.0f} GB/s; "
            f"torch.testing.assert_close {theirs * 1e3:.2f} ms (nan: out of memory)"
        )
        for target, on_device in itertools.product(
            ("spoilt", "cuda_jax"), (False, True) if power <= 18 else (True,)
        ):
            _compare(lab, power, target, on_device, reading)
    lab.close()


def _compare(lab, power, target, on_device, reading):
    """The first call is the judge's own, so it is timed as what the whole case takes longer than a second one."""

    def measure(run):
        seconds.append(time.perf_counter() - begun)
        if len(seconds) == 1 or any(run.reply(side).failure for side in ("target", "reference")):
            return
        (a,), (b,) = (run.reply(side).outputs for side in ("target", "reference"))
        measuring, locating = (
            best(lambda: run.measure(a, b, 1e-6)),
            best(lambda: run.locate(a, b, 0.0, 0.0)),
        )
        figures.append(
            f"measure {measuring * 1e3:.2f} ms, {measuring / reading:.1f} reads; locate {locating * 1e3:.2f} ms"
        )
        if target == "spoilt" and power <= 28:
            through_host = best(lambda: metrics.measure(run.stored(a), run.stored(b), 1e-6), 1)
            figures.append(f"through the host {through_host * 1e3:.1f} ms")

    seconds, figures = [], []
    for _ in range(2):
        begun = time.perf_counter()
        verdict = lab.judge(
            f"filled({1 << power})", target, "cuda_torch", inspect=measure, require_device_compare=on_device
        )
    if target == "spoilt":
        peak = lab.values("peak_memory()", "cuda_torch")["out"] - (4 << power)
        figures.append(f"the comparer's peak beyond its tensor {max(peak, 0) / 2**20:.0f} MB")
    cases = ", then ".join(f"{each:.2f} s" for each in seconds)
    print(
        f"  {target}: {verdict.outcome} {verdict.reason}{': '.join(verdict.route or ())}\n    the case {cases}; {'; '.join(figures)}",
        flush=True,
    )


def whole_report(options, folder):
    """Every step runs even if an earlier one fails, since a GPU is seldom at hand. Exits 1 if any did."""
    if not options.stand_in and (reason := why_no_gpu()):
        raise SystemExit(f"not run: {reason}")
    (folder / "pyproject.toml").write_text(_pyproject(options, folder))
    tests = ["-k", "stand-in"] if options.stand_in else ["-m", "cuda"]
    suite = [f"--tscase={ROOT}/cases/jax_vs_torch.tscase", *SIDES, *["--tscase-sample=5"] * options.stand_in]
    steps = {
        "Versions, settings and a round trip": [*TENSORSPEC, "doctor", "cuda_torch", "cuda_jax"],
        "The tests": [*PYTEST, ROOT / "tests" / "cuda" / "test_real_gpu.py", *tests],
        "Comparing": [PYTEST[0], ROOT / "tests" / "benchmarks", "gpu", *["--stand-in"] * options.stand_in],
        "JAX against torch": [*PYTEST, *suite, "-n", "0" if options.stand_in else "4"],
    }
    failed = []
    for title, command in steps.items():
        print(f"\n-- {title}", flush=True)
        begun = time.perf_counter()
        status = subprocess.run(command, cwd=folder).returncode
        print(f"-- exit {status} after {time.perf_counter() - begun:.0f} s", flush=True)
        failed += [title] if status else []
    if failed:
        raise SystemExit(f"failed: {'; '.join(failed)}")
