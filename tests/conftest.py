import os
import sys
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from support import PYPROJECT, Finished, Lab, strict_json_lines

from pytest_tensorspec.config.settings import load_settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# pytester gives each run a new home, and the venvs are to be built only once.
os.environ.setdefault("TENSORSPEC_VENV_DIR", str(load_settings().venv_dir))

INTEGRATION_FIXTURES = {"lab", "judge", "pytester", "repo", "gpu", "real_gpu", "stand_ins"}
"""Those that start workers or whole runs. A test that does so without any of them is marked by hand."""


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if INTEGRATION_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.integration)
    _spare_first_parameters(items)


def _spare_first_parameters(items):
    """`slow(after=N)` does not hold for a test's first N sets of parameters."""
    seen = Counter()
    for item in items:
        if (mark := item.get_closest_marker("slow")) and mark.kwargs:
            seen[item.path, item.originalname] += 1
            if seen[item.path, item.originalname] <= mark.kwargs["after"]:
                item.own_markers.remove(mark)


@pytest.fixture(autouse=True)
def _no_frameworks_for_quick_tests(request, tmp_path_factory):
    """With no venvs, and none to be built, a quick test that needs a framework fails."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("integration"):
            patch.setenv("TENSORSPEC_VENV_DIR", str(tmp_path_factory.getbasetemp() / "no-venvs"))
            patch.setenv("TENSORSPEC_NO_INSTALL", "1")
        yield


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    made = Lab(tmp_path_factory.mktemp("lab"))
    yield made
    made.close()


@pytest.fixture
def project(pytester):
    """An empty repo that has our test targets."""
    (pytester.path / "pyproject.toml").write_text(PYPROJECT)
    return pytester


@pytest.fixture
def run(project):
    """Runs pytest in a process of its own; on `cases.txt` with those lines, if there are any."""

    def run(*options, lines=None):
        log = project.path / "log.jsonl"
        if lines is not None:
            (project.path / "cases.txt").write_text("".join(f"{line}\n" for line in lines))
            options = ("--tscase", "cases.txt", *options)
        result = project.run(sys.executable, "-m", "pytest", f"--tscase-log={log}", *options, timeout=600)
        return Finished(result.ret, "\n".join([*result.outlines, *result.errlines]), strict_json_lines(log))

    return run
