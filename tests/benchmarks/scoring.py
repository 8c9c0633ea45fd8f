"""Judges one case by the built-in rule and by two fixed tolerances, and prints tables of how often each objects."""

from typing import NamedTuple

RULES = BUILT_IN, ASSERT_CLOSE, LOOSE = ("built-in", "`assert_close`", "atol=rtol=1e-2")
_ASSERT_CLOSE = {52: (1e-7, 1e-7), 23: (1.3e-6, 1e-5), 10: (1e-3, 1e-5), 7: (1.6e-2, 1e-5)}
"""torch.testing.assert_close's default rtol and atol, by the dtype's mantissa bits."""


class Score(NamedTuple):
    outcome: str
    """The built-in rule's."""
    flagged_by: set
    """The rules that found the results to differ."""

    @property
    def is_decided(self):
        return self.outcome in ("passed", "mismatch")


def score(lab, text, target, reference="torch", **settings):
    """The fixed tolerances get the very same results as the built-in rule, views included."""
    flagged_by = set()

    def on_results(run):
        flagged_by.update(_fixed_tolerances_exceeded(run))

    outcome = lab.judge(text, target, reference, inspect=on_results, **settings).outcome
    if outcome == "mismatch":
        flagged_by.add(BUILT_IN)
    return Score(str(outcome), flagged_by)


def _fixed_tolerances_exceeded(run):
    expected = {each.name: each for each in run.reply("reference").outputs}
    for a in run.reply("target").outputs:
        b = expected.get(a.name)
        if b is None or (a.shape, a.dtype) != (b.shape, b.dtype):
            yield from (ASSERT_CLOSE, LOOSE)
        elif a.compare == b.compare == "value":
            tolerances = {ASSERT_CLOSE: _ASSERT_CLOSE.get(a.dtype.mantissa_bits, (0, 0)), LOOSE: (1e-2, 1e-2)}
            for rule, (rtol, atol) in tolerances.items():
                metrics = run.measure(a, b, rtol)
                if metrics.excess > atol or metrics.misplaced:
                    yield rule


def print_header(*titles):
    columns = (*titles, "Cases", *RULES)
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def print_row(titles, scores):
    """The share of the cases that each rule flags. A row without cases is left out."""
    if scores:
        shares = [f"{sum(rule in each.flagged_by for each in scores) / len(scores):.1%}" for rule in RULES]
        print(f"| {' | '.join((*titles, str(len(scores)), *shares))} |", flush=True)
