"""The frameworks' confirmed defects. `python tests/support/defects.py` writes their page and case files.

It also writes the list by which reports name the defect that a failure resembles, and for that runs each defect
that is not in it yet. An entry's `also` names further ops that the same code serves.
"""

import contextlib
import json
import tomllib
from pathlib import Path

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.report.defects import LISTING
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "pytest_tensorspec" / "report" / LISTING
_MEASURED = ("symptom", "severity", "dtypes", "crash_site")


def _read(folder):
    return [
        each for path in sorted(folder.glob("*.toml")) for each in tomllib.loads(path.read_text())["defect"]
    ]


def _for_each_framework(entry):
    """An entry that the oracle showed names all the frameworks that have it."""
    frameworks, common = entry["frameworks"], {"outcome": "mismatch", "witness": "exact", "basis": "`exact`"}
    for framework in frameworks:
        others = [_SHORT_NAMES[each] for each in frameworks if each != framework]
        what = entry["what"] + f" Shared with {' and '.join(others)}." * bool(others)
        yield common | entry | {"framework": framework, "shared": bool(others), "what": what}


_SHORT_NAMES = {"paddle": "Paddle", "torch": "torch", "jax": "JAX"}
BY_THE_ORACLE = [
    each for entry in _read(ROOT / "tests" / "defects" / "exact") for each in _for_each_framework(entry)
]
DEFECTS = _read(ROOT / "tests" / "defects") + BY_THE_ORACLE
COMPILED = _read(ROOT / "tests" / "defects" / "compiled")
"""Those of a compiled mode, for which the framework's own eager mode is right."""
CHECKED = _read(ROOT / "tests" / "defects" / "checked")
"""Those that a check shows without a reference. `check` is its name in the log, with the mode."""
_NAMES = {"paddle": "Paddle 3.3.1", "torch": "torch 2.13.0", "jax": "JAX 0.10.2"}
_INTRODUCTION = """# Defects in the frameworks

These are wrong results, crashes and refusals of valid calls in the CPU builds, on x86-64 with AVX2. They came from traced
calls, the shipped suites, [exploring](exploring.md) and [the oracle](exact.md). Entries with the same cause in italics count as one. They are model-labelled, and none has been confirmed by a framework's maintainers.

None is mapped around. A report [names the one that a failure resembles](triage.md#listed-defects), and it fails until your own
[known differences](verdict.md#known-differences) list it. To see one, run
`tensorspec run --backend paddle --reference torch --case 'CASE'` with its framework, and with `--reference exact` where the right value is by `exact`. Right values are flat, in row-major order, and a
gradient's is per unit cotangent. Each entry is a test, and a case in `cases/defects/`, whose known differences list it:
`pytest --tscase=cases/defects --tscase-check=all` names those that a newer build has mended. `python tests/support/defects.py` makes that folder and this page
from the TOML files in `tests/defects/`.

Two defects depend on the CPU, and so are no entries:

- Paddle's float32 `fused_layer_norm` and `fused_rms_norm` use AVX-512 without checking for it, and die of SIGILL where it is missing.
- On a CPU where torch hands `aten._int_mm` to oneDNN, a row with the strides (0, 1) leaves the result unwritten. The check
  `layout` shows it. It is reported as https://github.com/pytorch/pytorch/issues/195066.
"""
_OF_CHECKS = """## Shown by the checks

The plain call is right in all of these, and a [check](checks.md) fails. To see one, run
`tensorspec run --backend torch --check all --case 'CASE'` with its framework.

| Framework | Case | Check | What is wrong | What is right | Reported upstream |
|---|---|---|---|---|---|"""
_OF_COMPILERS = """## Compiled modes

[Generated programs](generating.md) showed these, except the last, which a shipped case did. Eager mode is right in all of them. To see one,
run `tensorspec run --backend torch,mode=compiled --reference torch --case 'CASE'`. `tensorspec shrink` takes the same options, and
with `--script FILE` writes a script that needs only torch and numpy.

| Compiler of | Case | What is wrong | What is right | Reported upstream |
|---|---|---|---|---|"""


def _cell(text):
    return " ".join(str(text).split()).replace("|", "\\|")


def _right(defect):
    if "right" not in defect:
        return defect["basis"]
    values = defect["right"]
    shown = (
        f"{len(values)} times {values[0]}" if len(values) > 3 and len(set(map(str, values))) == 1 else values
    )
    return f"`{defect['tensor']}` = {shown}, by {defect['basis']}"


def witness(defect):
    """A framework that is right."""
    return defect.get("witness", "jax" if defect["framework"] == "torch" else "torch")


def _page():
    lines = [_INTRODUCTION]
    for framework, title in _NAMES.items():
        own = [each for each in DEFECTS if each["framework"] == framework]
        causes = {each.get("cause", each["case"]) for each in own}
        lines += [f"## {title}\n", f"{len(own)} entries, of {len(causes)} distinct causes.\n"]
        lines += ["| Case | What is wrong | What is right |", "|---|---|---|"]
        for each in sorted(own, key=lambda each: (each.get("cause", ""), each["case"])):
            cause = f"*{each['cause']}.* " if "cause" in each else ""
            lines.append(
                f"| `{_cell(each['case'])}` | {cause}{_cell(each['what'])} | {_cell(_right(each))} |"
            )
        lines.append("")
    lines += [_OF_CHECKS, *map(_row, CHECKED), "", _OF_COMPILERS, *map(_row, COMPILED)]
    return "\n".join(lines) + "\n"


def _row(defect):
    cells = [_NAMES[defect["framework"]], f"`{defect['case']}`", defect.get("check"), defect["what"]]
    cells += [_right(defect), defect.get("reported", "No report found")]
    return f"| {' | '.join(map(_cell, filter(None, cells)))} |"


def check_of(defect):
    """Without the mode."""
    return defect["check"].split()[0]


def _single_calls():
    """A program has no one op by which to look it up."""
    return [each for each in [*DEFECTS, *CHECKED] if not read_entry(each["case"]).case.program]


def _measured():
    """How each defect shows, by framework and case, as far as that has been measured."""
    # A merge's markers are passed over, so that running this script resolves it.
    rows = [json.loads(line) for line in SHIPPED.read_text().splitlines() if line.startswith("{")]
    return {(row["framework"], row["case"]): {key: row[key] for key in _MEASURED} for row in rows}


def _measure(defects):
    settings = load_settings([ROOT])
    with contextlib.closing(Runner(settings, print)) as runner:
        for each in defects:
            is_checked = "check" in each
            runner.configure(load_settings([ROOT], check=[check_of(each)]) if is_checked else settings)
            sides = Sides(
                settings.target(each["framework"]), None if is_checked else settings.target(witness(each))
            )
            record = result_record(runner.run(Job(read_entry(each["case"]), sides)), 0, ())
            assert record.outcome == each["outcome"], f"{each['case']} gives {record.outcome}"
            yield (each["framework"], each["case"]), {key: getattr(record, key) for key in _MEASURED}


def _listing(measured):
    catalog, lines = Catalog(), []
    for each in _single_calls():
        ops = [catalog.op_of(read_entry(each["case"]).case), *map(catalog.op, each.get("also", ()))]
        row = {key: each.get(key, "") for key in ("framework", "case", "what", "cause")}
        row |= measured.get((each["framework"], each["case"]), {"symptom": "not measured"})
        lines += [json.dumps({"kernel": catalog.kernel(op)} | row) + "\n" for op in ops]
    return "".join(sorted(lines))


def generated():
    """Each file's text, by its path."""
    folder, mark = ROOT / "cases" / "defects", "# Made by tests/support/defects.py.\n"
    files = {ROOT / "docs" / "defects.md": _page(), folder / "known_differences.toml": f"{mark}version = 1\n"}
    for each in [*DEFECTS, *CHECKED, *COMPILED]:
        wrong = each["framework"]
        if each in COMPILED:
            target, right, path = f"{wrong},mode=compiled", wrong, folder / f"{wrong}_compiled.txt"
        elif each in CHECKED:
            target, right, path = wrong, "none", folder / f"{wrong}_checked.txt"
        else:
            target, right, path = wrong, witness(each), folder / f"{wrong}_vs_{witness(each)}.txt"
        files.setdefault(path, f"{mark}#! target: {target}\n#! reference: {right}\n")
        files[path] += f"{each['case']}\n"
        files[folder / "known_differences.toml"] += (
            f"\n[[difference]]\ncase = {json.dumps(each['case'])}\noutcome = {json.dumps(each['outcome'])}\n"
            f'versions = {{ {wrong} = "*" }}\ndevice = "cpu"\nreason = {json.dumps(each["what"])}\n'
        )
        if each in CHECKED:
            files[folder / "known_differences.toml"] += f'check = "{check_of(each)}"\n'
    return files | {SHIPPED: _listing(_measured())}


if __name__ == "__main__":
    known = _measured()
    new = [each for each in _single_calls() if (each["framework"], each["case"]) not in known]
    SHIPPED.write_text(_listing(known | dict(_measure(new))))
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
