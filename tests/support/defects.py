"""The frameworks' confirmed defects. `python tests/support/defects.py` writes their page of the manual."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "defects.md"
DEFECTS = [
    each
    for path in sorted((ROOT / "tests" / "defects").glob("*.toml"))
    for each in tomllib.loads(path.read_text())["defect"]
]
_NAMES = {"paddle": "Paddle 3.3.1", "torch": "torch 2.13.0", "jax": "JAX 0.10.2"}
_INTRODUCTION = """# Defects in the frameworks

These are wrong results, crashes and refusals of valid calls in the CPU builds, on x86-64 with AVX2. Some entries are one
fault seen through several ops. They are model-labelled, and none has been confirmed by a framework's maintainers.

None is mapped around or built into the package, so each fails until your own
[known differences](verdict.md#known-differences) list it. To see one, run
`tensorspec run --backend paddle --reference torch --case 'CASE'`. Right values are flat, in row-major order, and a
gradient's is per unit cotangent. Each entry is a test; this page is made from `tests/defects/*.toml` by
`python tests/support/defects.py`.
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


def page():
    lines = [_INTRODUCTION]
    for framework, title in _NAMES.items():
        own = sorted(
            (each for each in DEFECTS if each["framework"] == framework), key=lambda each: each["case"]
        )
        lines += [f"## {title}\n", "| Case | What is wrong | What is right |", "|---|---|---|"]
        lines += [
            f"| `{_cell(each['case'])}` | {_cell(each['what'])} | {_cell(_right(each))} |" for each in own
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
