"""How often each rule catches a fault that is planted in Paddle's backend, over the catalog's own ops."""

import os
from collections import Counter, defaultdict

from scoring import BUILT_IN, print_header, print_row, score
from support import PYPROJECT, Lab

from pytest_tensorspec.cases.sources import all_entries, open_source

SEEDS = 20
SLIGHT_SIZES = {"bfloat16": "3%", "float16": "0.5%"}
"""The size of the two slight faults in `planted.py`. In any other dtype it is 0.1%."""
SLIGHT_FAULTS = {"values": "slight_values", "gradients": "slight_gradients"}
EVERY_OP_FAULTS = {"float64 rounded to float32": "narrow", "a conjugated result": "conjugate"}
ONE_OP_FAULTS = {
    "tanh for erf in gelu": ("formula", "nn.gelu(Tensor.float32((64,)))"),
    "biased variance at n=1000": ("formula", "var(Tensor.float32((1000,)))"),
    "a missing clamp in relu6": ("formula", "nn.relu6(Tensor.float32((16,)))"),
    "a 1000-class softmax of zeros": (
        "zeros",
        "nn.softmax(Tensor.float32((2, 1000)).stats(min=-0.5, max=0.5))",
    ),
    "a wrong dtype": ("dtype", "abs(Tensor.float32((16,)))"),
}
SLIGHT_TARGETS = "".join(
    f"""
[tool.tensorspec.targets.planted_{fault}]
framework = "paddle"
backend = "planted:PlantedBackend"
env = {{ PLANTED_FAULT = "{fault}" }}
"""
    for fault in SLIGHT_FAULTS.values()
)


def detection(options, folder):
    witness = folder / "changed"
    os.environ["PLANTED_WITNESS"] = str(witness)
    lab = Lab(folder, PYPROJECT + SLIGHT_TARGETS)
    passing = [
        entry for entry in all_entries(open_source(options.breadth)) if has_values(lab.judge(entry.text))
    ]
    rows = {}
    for stage, fault in SLIGHT_FAULTS.items():
        by_size = defaultdict(list)
        for entry, found, dtypes in changed_cases(lab, passing, fault, witness):
            by_size[size_in_words(dtypes)].append((entry, found))
        rows |= {f"{stage} off by {size}": cases for size, cases in sorted(by_size.items())}
    for title, fault in EVERY_OP_FAULTS.items():
        rows[title] = [(entry, found) for entry, found, _ in changed_cases(lab, passing, fault, witness)]

    print("\nFaults planted in Paddle's backend, in the catalog's own ops, which carry hints for the rule.")
    print_header("Fault")
    for title, cases in rows.items():
        print_row([title], [found for _, found in cases])
    for title, (fault, text) in ONE_OP_FAULTS.items():
        scores = [score(lab, text, f"planted_{fault}", seed=seed) for seed in range(SEEDS)]
        print_row([f"{title} (one float32 case, on {SEEDS} seeds)"], scores)
    for title, cases in rows.items():
        if missed := Counter(entry.op for entry, found in cases if BUILT_IN not in found.flagged_by):
            print(f"\nMissed by the built-in rule, {title}: {dict(missed)}")
    lab.close()


def has_values(verdict):
    """Uninitialised memory has no right value that a fault could change."""
    return verdict.passed and any(tensor.rule != "shape and dtype" for tensor in verdict.tensors)


def changed_cases(lab, entries, fault, witness):
    """Each entry whose result the fault changes, with its score and the dtypes of the changed tensors."""
    for entry in entries:
        witness.unlink(missing_ok=True)
        found = score(lab, entry.text, f"planted_{fault}")
        if witness.exists():
            yield entry, found, witness.read_text().split()


def size_in_words(dtypes):
    """A case counts under the largest error that was planted in it."""
    for dtype, size in SLIGHT_SIZES.items():
        if dtype in dtypes:
            return f"{size} in {dtype}"
    return "0.1% in float32, float64 or complex"
