"""What tests and benchmarks share."""

import json
import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.sides import TARGET, Sides
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.runtime.environments import find_interpreter
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
ADAPTERS = HERE / "adapters"
FRAMEWORKS = ("paddle", "torch", "jax")
FAULTS = (
    "values",
    "gradients",
    "narrow",
    "conjugate",
    "dtype",
    "zeros",
    "formula",
    "float32_only",
    "noise",
    "data",
    "nan",
    "nan_gradients",
)

PYPROJECT = f"""
[tool.tensorspec]
timeout = 600
catalog = [{json.dumps(str(HERE / "ops.toml"))}]
adapters = [{json.dumps(str(ADAPTERS))}, {json.dumps(str(ROOT / "examples" / "numpy_backend"))}]

# Processes that start at once, for tests of what happens around an op.
[tool.tensorspec.targets.quick]
framework = "torch"
backend = "tensorspec_numpy:NumpyBackend"
python = {json.dumps(sys.executable)}

[tool.tensorspec.targets.faulty]
framework = "torch"
backend = "tensorspec_numpy:NumpyBackend"
python = {json.dumps(sys.executable)}
env = {{ IS_UNDER_TEST = "1" }}

[tool.tensorspec.targets.spoiled]
framework = "torch"
backend = "spoiled_torch:SpoiledBackend"
""" + "".join(
    f"""
[tool.tensorspec.targets.planted_{fault}]
framework = "paddle"
backend = "planted:PlantedBackend"
env = {{ PLANTED_FAULT = "{fault}" }}
"""
    for fault in FAULTS
)
QUICK = ("--tscase-target=faulty", "--tscase-reference=quick")


class Told:
    """A verdict, with the words that reports give it in the place of its typed causes and sides."""

    def __init__(self, result):
        self.verdict, record = result.verdict, result_record(result, 0, ())
        self.reason, self.cause, self.culprit = record.reason or "", record.cause, record.culprit
        self.evidence, self.notes, self.detail = record.evidence, record.notes, record.detail

    def __getattr__(self, name):
        return getattr(self.verdict, name)


class Lab:
    """Runs cases in this process's own long-lived workers."""

    def __init__(self, folder, pyproject=PYPROJECT):
        (folder / "pyproject.toml").write_text(pyproject)
        self.settings = load_settings([folder])
        self.runner = Runner(self.settings, print)

    def configure(self, **settings):
        self.runner.configure(replace(self.settings, **settings))

    def result(self, text, target="paddle", reference="torch", arbiter=None, inspect=None, **settings):
        sides = Sides(*(spec and self.settings.target(spec) for spec in (target, reference, arbiter)))
        self.configure(**settings)
        return self.runner.run(Job(read_entry(text), sides), inspect=inspect)

    def judge(self, *arguments, **options):
        return Told(self.result(*arguments, **options))

    def values(self, text, target, **settings):
        """One side's results, by name."""
        found = {}

        def collect(run):
            found.update(
                {each.name: run.values(each) for each in run.reply(TARGET).outputs if each.compare.has_data}
            )

        verdict = self.judge(text, target, None, inspect=collect, **settings)
        assert verdict.passed, verdict.reason
        return found

    def python(self, framework):
        return find_interpreter(self.settings.target(framework), self.settings, print).path

    def close(self):
        self.runner.close()


@dataclass
class Finished:
    status: int
    output: str
    records: list

    @property
    def outcomes(self):
        return [record["outcome"] for record in self.records]


def strict_json_lines(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    lines = path.read_text().splitlines() if path.exists() else []
    return [json.loads(line, parse_constant=refuse) for line in lines]


def junit_cases(path):
    """Each test case's name and how it ended, after holding the suite's own counts against them."""
    suite = ElementTree.parse(path).find("testsuite")
    tags = ("failure", "error", "skipped")
    cases = [
        (case.get("name"), next((tag for tag in tags if case.find(tag) is not None), "passed"))
        for case in suite.iter("testcase")
    ]
    counts = [len(cases), *(sum(ending == tag for _, ending in cases) for tag in tags)]
    assert [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")] == counts
    return cases


def misbehaving(how, size=3, path=None):
    return f"misbehave(Tensor.float32(({size},)), {how!r}{f', {str(path)!r}' if path else ''})"


def tensorspec(*words, **options):
    command = [sys.executable, "-m", "pytest_tensorspec.cli", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def pytest_in(python, *words, **options):
    """Runs pytest in a framework's interpreter, which finds our packages after its own."""
    start = f"import site, sys; site.addsitedir({sysconfig.get_path('purelib')!r}); import pytest; sys.exit(pytest.main())"
    command = [python, "-c", start, "-p", "no:cacheprovider", *map(str, words)]
    environment = with_path(ROOT) | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment, **options)


def descendants(pid):
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if state != "Z":
            parents[int(folder.name)] = int(parent)
    found = [pid]
    for each in found:
        found += [child for child, parent in parents.items() if parent == each]
    return found[1:]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def with_path(*folders):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
