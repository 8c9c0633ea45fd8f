"""The manual's examples, run as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.runtime.runner import Runner

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_RUN = {
    "device=cuda": "it needs a GPU",
    "ssh=": "it needs other hosts",
    "--tscase cases/paddle_vs_torch.tscase": "it is the main job, which CI runs itself",
    "tests/benchmarks": "it is a benchmark",
}
ENV = os.environ | {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "GITHUB_STEP_SUMMARY": "step.md",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(*languages):
    found = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def shell(command, folder):
    return subprocess.run(["bash", "-ec", command], cwd=folder, env=ENV, capture_output=True, text=True)


def save_named_files(page, folder):
    for text in blocks(page, "text"):
        if name := re.match(r"# (\S+\.txt)\n", text):
            (folder / name[1]).write_text(text)


@pages_with("console")
@pytest.mark.integration
@pytest.mark.slow(after=4)
def test_commands(page, tmp_path):
    save_named_files(page, tmp_path)
    shutil.copytree(ROOT / "cases" / "src", tmp_path / "cases" / "src")
    (tmp_path / "configs.txt").write_text('paddle.abs(Tensor([2],"float32"), )\n')
    commands = [
        line[2:] for block in blocks(page, "console") for line in block.splitlines() if line[:2] == "$ "
    ]
    assert commands
    for command in commands:
        if not any(mark in command for mark in NOT_RUN):
            done = shell(command, tmp_path)
            assert done.returncode == command.endswith("# exits 1"), command + done.stdout + done.stderr


@pytest.mark.integration
def test_the_workflows_steps(tmp_path):
    page = ROOT / "docs" / "ci.md"
    save_named_files(page, tmp_path)
    check, summary, refresh = re.findall(r"run: ((?:pytest|tensorspec) .*)", blocks(page, "yaml")[0])
    (tmp_path / "pyproject.toml").write_text("[tool.tensorspec]\nregression_threshold_pct = 100\n")
    for command in (refresh, check.replace("${{ matrix.shard }}/2", "1/1"), summary):
        done = shell(command, tmp_path)
        assert done.returncode == 0, command + done.stdout + done.stderr
    assert "2 results, 1 failed, 0 regressed" in (tmp_path / "step.md").read_text()
    assert {"junit.xml", "report.html"} <= {path.name for path in tmp_path.iterdir()}


@pages_with("python")
def test_python(page, pytester):
    pytester.makepyfile("\n".join(blocks(page, "python")))
    pytester.runpytest_subprocess().assert_outcomes(passed=page.read_text().count("\ndef test_"))


@pages_with("toml")
def test_settings_catalogs_and_known_differences(page, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "fused_kernel", tmp_path / "repo")
    for text in blocks(page, "toml"):
        if text.startswith("[tool.tensorspec]"):
            (folder / "pyproject.toml").write_text(text)
            assert load_settings([folder]).root == folder
        elif "[[difference]]" in text:
            (folder / "known_differences.toml").write_text(text)
            assert Runner(load_settings([folder]), print).known.for_file(folder / "cases.txt")
        elif name := re.search(r"^\[(\w+)\]\nparams", text, re.MULTILINE):
            (tmp_path / "ops.toml").write_text(text)
            assert Catalog([tmp_path / "ops.toml"]).op(name[1]).signature


def test_cases():
    lines = [line for page in PAGES for text in blocks(page, "text") for line in text.splitlines()]
    cases = [line for line in lines if re.match(r"[\w.]+\(", line)]
    catalog = Catalog()
    assert len([catalog.check(read_entry(line).case) for line in cases]) > 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*?\.md)?(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
