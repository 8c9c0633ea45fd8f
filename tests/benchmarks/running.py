"""What running cases costs."""

import itertools
import json
import os
import random
import re
import statistics
import time
from pathlib import Path

from measuring import PYTEST, best, process, resident_megabytes
from storing import _corpus
from support import PYPROJECT, QUICK, ROOT, Lab

from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.footprints import footprint_of

_WITH_STOPWATCH = os.pathsep.join(map(str, [Path(__file__).parent, ROOT]))


def _stopped(arguments, folder, **variables):
    """The seconds of a run, its processor seconds by process, and its output."""
    output = process(
        [*PYTEST, "--tb=no", "-p", "stopwatch", *arguments], folder, PYTHONPATH=_WITH_STOPWATCH, **variables
    )[2]
    seconds, by_process = re.search(r"stopwatch (\S+) (.*)", output).groups()
    return float(seconds), json.loads(by_process), output


def _results(output):
    return int(re.search(r"(\d+) results for", output)[1])


def _against_no_op_tests(options, folder, *arguments):
    # The clock starts after the first item, which must not be a whole group.
    (folder / "first.txt").write_text("abs(Tensor.float32((4,)))")
    arguments = ["--tscase=first.txt", f"--tscase={options.cases.resolve()}", *arguments]
    ours, bare, by_process = [], [], []
    for _ in range(options.rounds or 9):
        seconds, used, output = _stopped(arguments, folder)
        count = _results(output)
        (folder / "test_nothing.py").write_text(
            f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test(n): pass\n"
        )
        of_bare, used_by_bare, _ = _stopped(["test_nothing.py"], folder)
        ours.append(seconds / count)
        bare.append(of_bare / count)
        by_process.append({name: each / used_by_bare["pytest"] for name, each in used.items()})
    ratios = sorted(a / b for a, b in zip(ours, bare, strict=True))
    ours, bare = statistics.median(ours), statistics.median(bare)
    print(
        f"{count - 1} cases: {ours * 1e3:.2f} ms each ({1 / ours:.0f} a second); a no-op test {bare * 1e3:.2f} ms; ratio {ours / bare:.2f} ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    )
    shares = {name: statistics.median(each.get(name, 0) for each in by_process) for name in by_process[0]}
    listed = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
    print(f"processor time in no-op tests: {listed}; {sum(shares.values()):.2f} in all")


def per_case(options, folder):
    _against_no_op_tests(options, folder)


def in_groups(options, folder):
    _against_no_op_tests(options, folder, "--tscase-group=100")


def _small_lines(options, count):
    """Distinct lines that are drawn from the corpus, whose inputs and results have at most 4,096 elements."""
    places = {line: place for place, line in enumerate(_corpus(options))}
    lines = random.Random(0).sample(list(places), len(places))
    catalog = Catalog()

    def is_small(line):
        try:
            case = catalog.complete(parse_case(line))
        except CaseError:
            return False
        elements = sum(spec.size for spec in case.tensors)
        return max(elements, footprint_of(case, catalog.op_of(case)).most_elements) <= 1 << 12

    return sorted(itertools.islice(filter(is_small, lines), count), key=places.get)


def with_xdist(options, folder):
    """Whole runs, start-up included."""
    (folder / "cases.txt").write_text("\n".join(_small_lines(options, 20_000)))
    seconds = {"0": [], "2": []}
    for turn in range(options.rounds or 3):
        for workers in sorted(seconds, reverse=turn % 2):
            took, _, output = process([*PYTEST, "--tb=no", "--tscase=cases.txt", "-n", workers], folder)
            seconds[workers].append(took)
            print(f"-n {workers}: {took:.1f} s; {re.search(r'[0-9]+ results for.*', output)[0]}", flush=True)
    print(f"-n 2 takes {statistics.median(seconds['2']) / statistics.median(seconds['0']):.2f} times as long")


def cold_start(options, folder):
    lab = Lab(folder)
    (folder / "one.txt").write_text("abs(Tensor.float32((4,)).state(need_grad=True))")
    imports = {
        name: best(lambda name=name: process([lab.python(name), "-c", f"import {name}"], folder))
        for name in ("paddle", "torch")
    }
    ours = best(lambda: process([*PYTEST, "--tscase=one.txt"], folder))
    print(
        f"one case: {ours:.2f} s; importing Paddle {imports['paddle']:.2f} s, torch {imports['torch']:.2f} s; ratio {ours / max(imports.values()):.2f}"
    )


def unused(options, folder):
    (folder / "test_one.py").write_text("def test(): pass")
    samples = [
        [process([*PYTEST, *more], folder)[0] for more in ([], ["-p", "no:pytest_tensorspec.plugin"])]
        for _ in range(40)
    ]
    with_it, without = (min(column) for column in zip(*samples, strict=True))
    print(
        f"installed {with_it * 1e3:.1f} ms, disabled {without * 1e3:.1f} ms: it adds {(with_it - without) * 1e3:.1f} ms"
    )


def _misbehaving(count):
    return [
        f"misbehave(Tensor.float32(({2 + n % 50},)), '{'right' if n % 10 else 'wrong'}', '{n}')"
        for n in range(count)
    ]


def many_failures(options, folder):
    (folder / "pyproject.toml").write_text(PYPROJECT)
    for count in (10_000, 100_000):
        (folder / "cases.txt").write_text("\n".join(_misbehaving(count)))
        seconds, peak, output = process(
            [*PYTEST, *QUICK, "--tscase=cases.txt", "--tscase-log=log.jsonl"], folder
        )
        said = [line for line in output.splitlines() if not line.endswith("%]")]
        print(
            f"{count} cases, a tenth failing: {seconds / count * 1e3:.2f} ms each, peak {peak:.0f} MB, {len(said)} lines of report"
        )
    lab = Lab(folder)
    for n in range(100_000):
        lab.judge(
            f"add(Tensor.float32(({n % 317}, {n // 317 % 40})).state(need_grad=True), Tensor.float32((1,)))"
        )
        if n + 1 in (10_000, 100_000):
            sizes = {
                name: resident_megabytes(lab.runner.pool.worker(lab.settings.target(name)).info["pid"])
                for name in ("paddle", "torch")
            }
            print(
                f"workers after {n + 1} cases: "
                + ", ".join(f"{name} {size:.0f} MB" for name, size in sizes.items())
            )
    lab.close()


def restart(options, folder):
    lab = Lab(folder)
    crashing = "remainder(Tensor.int32((1,)).values([-2147483648]), Tensor.int32((1,)).values([-1]))"
    assert lab.judge(crashing).outcome == "crash"
    seconds = best(lambda: [lab.judge(crashing) for _ in range(50)], 2) / 50
    importing = best(lambda: process([lab.python("paddle"), "-c", "import paddle"], folder), 3)
    print(
        f"a case that crashes Paddle: {seconds * 1e3:.0f} ms; importing it again would take {importing / seconds:.0f} times as long"
    )
    lab.close()


def jax_cache(options, folder):
    """The same cases in whole runs, start-up excluded."""
    arguments = [f"--tscase={ROOT / 'cases' / 'jax_vs_torch.tscase'}", "--tscase-sample=300"]
    seconds = {}
    for name, cache in (("off", "0"), ("cold", "code"), ("warm", "code")):
        seconds[name], _, output = _stopped(arguments, folder, TENSORSPEC_COMPILE_CACHE=cache)
        print(
            f"{name}: {seconds[name] / _results(output) * 1e3:.0f} ms a case; {re.search(r'[0-9]+ results for.*', output)[0]}"
        )
    size = sum(path.stat().st_size for path in (folder / "code").rglob("*.xla"))
    print(
        f"warm is {seconds['cold'] / seconds['warm']:.2f} times as fast as cold, and cold takes {seconds['cold'] / seconds['off']:.2f} times as long as off; {size / 2**20:.1f} MB are kept"
    )


def jax_shapes(options, folder):
    lab = Lab(folder, PYPROJECT.replace("[tool.tensorspec]", "[tool.tensorspec]\ncompile_cache = false"))
    ops = ("nn.softmax", "nn.gelu", "var", "tanh", "logsumexp")

    def seconds_a_case(spec, shapes):
        start = time.perf_counter()
        for n in shapes:
            assert lab.judge(
                f"{ops[n % 5]}(Tensor.float32(({2 + n % 61}, {2 + n // 61})).state(need_grad=True))",
                spec,
                None,
            ).passed
        return (time.perf_counter() - start) / len(shapes)

    for spec in ("jax,staged=false", "jax"):
        seconds_a_case(spec, range(9000, 9005))
    eager, ours, sizes = seconds_a_case("jax,staged=false", range(100)), [], []
    for start in range(0, 2000, 400):
        ours.append(seconds_a_case("jax", range(start, start + 400)))
        sizes.append(
            f"{resident_megabytes(lab.runner.pool.worker(lab.settings.target('jax')).info['pid']):.0f}"
        )
    mean = statistics.mean(ours)
    print(
        f"2000 shapes: {mean * 1e3:.0f} ms each; op by op {eager * 1e3:.0f} ms; {eager / mean:.1f} times as fast"
    )
    print(f"the worker's MB after each 400: {', '.join(sizes)}")
    lab.close()
