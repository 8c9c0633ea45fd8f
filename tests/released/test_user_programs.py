"""What a user wrote against the release keeps working, and reads the same fields in the log."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NAMES = tomllib.loads((HERE / "names.toml").read_text())
OPTIONS = {
    command: options
    for command, *options in map(str.split, (HERE / "written" / "options.txt").read_text().splitlines())
}
FREE_TO_CHANGE = {
    *("seconds", "timing", "versions", "max_abs", "mean_abs", "rel"),  # They depend on the machine.
    *("detail", "evidence", "notes", "flaky", "rerun", "problem"),  # They are for people to read.
    *("explored", "count"),  # They depend on which variants are drawn.
}
"""Fields that keep their type. All others keep their value too."""
CORRECTED = {
    # The backend classes the error as a missing kernel. The release went by the exception's name.
    "double-091f5ce9959e6fe1.cause: 'no mapping to candidate' became 'candidate has no kernel'",
    # The release counted four times the input for each side, which is twice what the case takes.
    "double-5787a3204631c5b4.reason: 'over the memory budget of 1.0 GB: it needs about 298.0 GB' became "
    "'over the memory budget of 1.0 GB: it needs about 149.0 GB'",
}
"""Where the release gave a wrong result."""
JUDGED_ANEW = (
    "double-42cd70af1f94923f.",  # It runs out of memory on a tiny input. The release skipped it.
    "double-a87bf1e2a790dec1.",  # It ends its worker once. The release passed it.
)
"""Cases that now fail."""


def differences(released, fresh, path, *, by_value=True):
    """Where a fresh record lacks something of the released one. It may have more fields."""
    if type(released) is not type(fresh):
        yield f"{path}: {released!r} became {fresh!r}"
    elif isinstance(released, dict):
        for key, value in released.items():
            if key not in fresh:
                yield f"{path}.{key} is gone"
            else:
                same = by_value and key not in FREE_TO_CHANGE
                yield from differences(value, fresh[key], f"{path}.{key}", by_value=same)
    elif isinstance(released, list):
        if len(released) != len(fresh) and (by_value or not fresh):
            yield f"{path}: {released!r} became {fresh!r}"
        for position, pair in enumerate(zip(released, fresh, strict=False)):
            yield from differences(*pair, f"{path}[{position}]", by_value=by_value)
    elif by_value and released != fresh:
        yield f"{path}: {released!r} became {fresh!r}"


@pytest.mark.parametrize(
    ("file", "options", "status"),
    [
        ("own.txt", ["--tscase-baseline=baseline.json", "--tscase-fail-on-regression", "--tscase-time"], 1),
        ("hanging.txt", ["--tscase-timeout=1"], 1),
        ("mild.txt", ["--tscase-explore=30"], 1),
        ("mapped.tscase", [], 0),
    ],
    ids=["every outcome and the gate", "timeout", "exploring", "our names in their catalog"],
)
def test_a_fresh_log_says_what_the_released_one_said(repo, file, options, status):
    done = repo.pytest(f"--tscase={file}", "--tscase-log=fresh.jsonl", *options)
    assert done.returncode == status, done.stdout + done.stderr
    released = {record["id"]: record for record in repo.records("log.jsonl") if record["file"] == file}
    fresh = {record["id"]: record for record in repo.records("fresh.jsonl")}
    assert sorted(fresh) == sorted(released)
    found = {each for case in released for each in differences(released[case], fresh[case], case)}
    assert {each for each in found - CORRECTED if not each.startswith(JUDGED_ANEW)} == set()
    for case, record in released.items():
        assert fresh[case].get("timing", {}).get("baseline") == record.get("timing", {}).get("baseline")


def test_a_logged_rerun_command_repeats_its_failure(repo):
    record = next(each for each in repo.records("log.jsonl") if each["outcome"] == "mismatch")
    words = [word.replace("/repo/", f"{repo.path}/") for word in shlex.split(record["rerun"])]
    done = repo.tensorspec(*words[1:], "--json")
    again = json.loads(done.stdout)
    assert (done.returncode, again["id"], again["reason"]) == (1, record["id"], record["reason"])


def test_the_users_own_tests_pass(repo):
    """All but one, which holds a wrong result of the release: that 1.5 passes for 1.0 beside a million."""
    done = repo.pytest("test_kernels.py")
    failed = re.findall(r"^FAILED \S+::(\w+)", done.stdout, re.MULTILINE)
    assert (failed, "13 passed" in done.stdout) == (["test_elementwise"], True), done.stdout


def test_a_backend_gets_its_settings(repo):
    assert "eager with 2 threads and amp None" in repo.tensorspec("doctor", "candidate").stdout


def test_every_command_exists(repo):
    listed = repo.tensorspec("--help").stdout
    assert [name for name in OPTIONS if not re.search(rf"^ +{name} ", listed, re.MULTILINE)] == ["pytest"]


@pytest.mark.parametrize("command", [name for name, options in OPTIONS.items() if options != ["--help"]])
def test_every_command_has_its_options(repo, command):
    done = repo.pytest("--help") if command == "pytest" else repo.tensorspec(command, "--help")
    assert done.returncode == 0
    assert set(OPTIONS[command]) - set(re.findall(r"(?<![\w-])--?[\w-]+", done.stdout)) == set()


def run_entries(repo, target, entries, arguments=""):
    """Makes the catalog of these entries, calls each op once, and gives the records by op."""
    (repo.path / "ops.toml").write_text("".join(f'["{op}"]\n{keys}\n' for op, keys in entries.items()))
    (repo.path / "known.toml").write_text("")
    (repo.path / "all.txt").write_text("".join(f"{op}({arguments})\n" for op in entries))
    sides = (f"--tscase-target={target}", "--tscase-reference=none", "--tscase-arbiter=none")
    done = repo.pytest("--tscase=all.txt", "--tscase-log=all.jsonl", "--tb=no", *sides)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return {record["op"]: record for record in repo.records("all.jsonl")}


@pytest.mark.parametrize("framework", ["torch", "jax"])
@pytest.mark.slow(after=1)
def test_every_adapter_and_formula_is_found_and_needs_the_same_arguments(repo, framework):
    """Called with no arguments, a function that is found names those that it lacks."""
    entries, required = {}, {}
    for kind, table in (("adapter", framework), ("formula", "formulas")):
        for name, parameters in NAMES[table].items():
            entries[f"{kind}.{name}"] = f'params = ""\n{kind} = "{name}"'
            required[f"{kind}.{name}"] = sorted(parameters)
    lacking = {
        op: sorted(re.findall(r"'(\w+)'", record["reason"] or ""))
        for op, record in run_entries(repo, framework, entries).items()
    }
    assert lacking == required


def test_every_view_is_found(repo):
    """Most views cannot serve this op, but they must be found before they can say so."""
    views = [*NAMES["views"], "selection.NoSuchView", "no_such_module.View"]
    entries = {
        f"view.{name}": f'params = "x, fault=None"\nadapter = "kernels.double"\nview = "{name}"'
        for name in views
    }
    records = run_entries(repo, "candidate", entries, "Tensor.float32((2, 2))")
    not_found = [
        name
        for name in views
        if re.search(r"\bmodule\b|ImportError", records[f"view.{name}"]["reason"] or "", re.IGNORECASE)
    ]
    assert not_found == ["selection.NoSuchView", "no_such_module.View"]


def test_every_domain_rule_is_found(repo):
    def check(rules):
        entries = (f'["rule.{name}"]\nparams = "x"\ndomain.x = {{ rule = "{name}" }}\n' for name in rules)
        (repo.path / "ops.toml").write_text("".join(entries))
        (repo.path / "known.toml").write_text("")
        return repo.tensorspec("check", "version_1.txt")

    done = check(NAMES["rules"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert check(["common.no_such_rule"]).returncode == 2
