"""How often each rule catches a planted fault, and how often it flags correct results."""

import os
from collections import Counter

from support import Lab

from pytest_tensorspec.cases.sources import all_entries, open_source

RULES = ("built-in", "atol=rtol=1e-2", "assert_close", "rel <= 0.001")
_ASSERT_CLOSE = {52: (1e-7, 1e-7), 23: (1.3e-6, 1e-5), 10: (1e-3, 1e-5), 7: (1.6e-2, 1e-5)}
"""torch.testing.assert_close's default rtol and atol, by the dtype's mantissa bits."""
GRAD = ".state(need_grad=True)"
SEEDS = 20
CORRECT = [
    "sum(Tensor.float32((60000, 6)).stats(min=0.0, max=1.0), axis=0)",
    "mean(Tensor.float32((300, 1000)))",
    "cumsum(Tensor.float32((80000,)), axis=0)",
    "dot(Tensor.float32((90000,)), Tensor.float32((90000,)))",
    f"matmul(Tensor.float32((16, 4096)){GRAD}, Tensor.float32((4096, 16)))",
    f"nn.conv2d(Tensor.float32((4, 16, 32, 32)), Tensor.float32((8, 16, 3, 3)){GRAD})",
    f"nn.layer_norm(Tensor.float32((8, 4096)){GRAD}, [4096])",
    "linalg.solve(Tensor.float32((48, 48)), Tensor.float32((48, 2)))",
    "fft.fft(Tensor.complex64((4096,)))",
    f"tanh(Tensor.float32((4096,)){GRAD})",
]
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
EVERY_OP_FAULTS = {
    "values off by 0.1% (10% in half precision)": "values",
    "gradients off by the same": "gradients",
    "float64 rounded to float32": "narrow",
    "a conjugated result": "conjugate",
}


def flags(lab, text, target, **settings):
    """Which rules fail the case. The others get the same results as ours, views included."""
    flagged = set()

    def by_other_rules(run):
        theirs = {each.name: each for each in run.reply("reference").outputs}
        for a in run.reply("target").outputs:
            b = theirs.get(a.name)
            if b is None or (a.shape, a.dtype) != (b.shape, b.dtype):
                flagged.update(RULES[1:])
            elif a.compare == b.compare == "value":
                rtol, atol = _ASSERT_CLOSE.get(a.dtype.mantissa_bits, (0, 0))
                loose, tight = run.measure(a, b, 1e-2), run.measure(a, b, rtol)
                failing = loose.excess > 1e-2, tight.excess > atol, loose.rel > 1e-3
                flagged.update(
                    rule for rule, fails in zip(RULES[1:], failing, strict=True) if fails or loose.misplaced
                )

    verdict = lab.judge(text, target, inspect=by_other_rules, **settings)
    return flagged | ({RULES[0]} if verdict.outcome.fails else set())


def row(title, found):
    counts = Counter(rule for flagged in found for rule in flagged)
    print(
        f"| {title} | {len(found)} | "
        + " | ".join(f"{counts[rule] / max(len(found), 1):.1%}" for rule in RULES)
        + " |",
        flush=True,
    )


def has_values(verdict):
    """Uninitialised memory has no right value that a fault could change."""
    return verdict.passed and any(tensor.rule != "shape and dtype" for tensor in verdict.tensors)


def detection(options, folder):
    witness = folder / "changed"
    os.environ["PLANTED_WITNESS"] = str(witness)
    lab = Lab(folder)
    passing = [
        entry for entry in all_entries(open_source(options.breadth)) if has_values(lab.judge(entry.text))
    ]
    print(f"| Fault | Cases | {' | '.join(RULES)} |\n|---|---|{'---|' * len(RULES)}")
    missed = {}
    for title, fault in EVERY_OP_FAULTS.items():
        found = []
        for entry in passing:
            witness.unlink(missing_ok=True)
            flagged = flags(lab, entry.text, f"planted_{fault}")
            if witness.exists():
                found.append(flagged)
                missed.setdefault(title, Counter())[entry.op] += RULES[0] not in flagged
        row(title, found)
    for title, (fault, text) in ONE_OP_FAULTS.items():
        row(title, [flags(lab, text, f"planted_{fault}", seed=seed) for seed in range(SEEDS)])
    row(
        "none: false alarms",
        [
            flags(lab, text, target, seed=seed)
            for text in CORRECT
            for target in ("paddle", "jax")
            for seed in range(SEEDS)
        ],
    )
    for title, ops in missed.items():
        print(f"\nmissed by the built-in rule, {title}: {dict(+ops)}")
    lab.close()
