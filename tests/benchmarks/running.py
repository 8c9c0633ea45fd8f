"""What running cases costs."""

import re
import statistics
import time
from pathlib import Path

from measuring import PYTEST, best, process, resident_megabytes
from support import PYPROJECT, QUICK, Lab


def _seconds_an_item(arguments, folder):
    output = process(
        [*PYTEST, "--tb=no", "-p", "stopwatch", *arguments], folder, PYTHONPATH=str(Path(__file__).parent)
    )[2]
    count, seconds = re.search(r"stopwatch (\d+) (\S+)", output).groups()
    return int(count), float(seconds) / int(count)


def per_case(options, folder):
    ours, bare = [], []
    for _ in range(9):
        count, seconds = _seconds_an_item([f"--tscase={options.cases.resolve()}"], folder)
        (folder / "test_nothing.py").write_text(
            f"import pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test(n): pass\n"
        )
        ours.append(seconds)
        bare.append(_seconds_an_item(["test_nothing.py"], folder)[1])
    ratios = sorted(a / b for a, b in zip(ours, bare, strict=True))
    ours, bare = statistics.median(ours), statistics.median(bare)
    print(
        f"{count} cases: {ours * 1e3:.2f} ms each ({1 / ours:.0f} a second); a no-op test {bare * 1e3:.2f} ms; ratio {ours / bare:.2f} ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    )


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


def jax_shapes(options, folder):
    lab = Lab(folder)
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
