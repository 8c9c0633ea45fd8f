"""The frameworks' confirmed defects. `python tests/support/defects.py` writes their page and case files."""

import json
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEFECTS = [
    each
    for path in sorted((ROOT / "tests" / "defects").glob("*.toml"))
    for each in tomllib.loads(path.read_text())["defect"]
]
_NAMES = {"paddle": "Paddle 3.3.1", "torch": "torch 2.13.0", "jax": "JAX 0.10.2"}
_INTRODUCTION = """# Defects in the frameworks

These are wrong results, crashes and refusals of valid calls in the CPU builds, on x86-64 with AVX2. They came from traced
calls, the shipped suites and [exploring](exploring.md). Entries with the same cause in italics count as one. They are model-labelled, and none has been confirmed by a framework's maintainers.

None is mapped around or built into the package, so each fails until your own
[known differences](verdict.md#known-differences) list it. To see one, run
`tensorspec run --backend paddle --reference torch --case 'CASE'`. Right values are flat, in row-major order, and a
gradient's is per unit cotangent. Each entry is a test, and a case in `cases/defects/`, whose known differences list it:
`pytest --tscase=cases/defects` names those that a newer build has mended. `python tests/support/defects.py` makes that folder and this page
from `tests/defects/*.toml`.

One defect depends on the CPU, and so is no entry: Paddle's float32 `fused_layer_norm` and `fused_rms_norm` use AVX-512 without
checking for it, and die of SIGILL where it is missing.
"""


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
    return "\n".join(lines)


def generated():
    """Each file's text, by its path."""
    folder, mark = ROOT / "cases" / "defects", "# Made by tests/support/defects.py.\n"
    files = {ROOT / "docs" / "defects.md": _page(), folder / "known_differences.toml": f"{mark}version = 1\n"}
    for each in DEFECTS:
        wrong, right = each["framework"], witness(each)
        path = folder / f"{wrong}_vs_{right}.txt"
        files.setdefault(path, f"{mark}#! target: {wrong}\n#! reference: {right}\n")
        files[path] += f"{each['case']}\n"
        files[folder / "known_differences.toml"] += (
            f"\n[[difference]]\ncase = {json.dumps(each['case'])}\noutcome = {json.dumps(each['outcome'])}\n"
            f'versions = {{ {wrong} = "*" }}\ndevice = "cpu"\nreason = {json.dumps(each["what"])}\n'
        )
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
