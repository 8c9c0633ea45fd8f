"""What is told of the error along a model, and what a third run may excuse."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import tensorspec
from support.dumps import X, line, names, write


def off_by(error, seed=1):
    return X + np.float32(error) * np.random.default_rng(seed).standard_normal(X.shape, np.float32)


def write_errors(folder, errors, seed=1):
    write(folder, {f"l{at}": off_by(error, seed) for at, error in enumerate(errors)})


def test_the_summary_the_log_and_the_page(compare):
    write("a", {"l0": X, "l1": X, "l2": X})
    write("b", {"l0": X, "l1": X * 1.01, "l2": X * 1.02})
    finished = compare("a", "b", "--html", "page.html")
    assert line(finished, "first difference:").startswith("l1 [step=0 rank=0]: it is 1% too large")
    assert re.findall(r"(?m)^ +([\d.]+)  (l\d)", finished.output) == [("0.01", "l1"), ("0.02", "l2")]
    assert [each["dump"]["error"] for each in finished.records] == pytest.approx([0, 0.01, 0.02], rel=0.02)
    assert tensorspec("report", "log.jsonl", "--html", "again.html").stderr.count("error") == 0
    for page in ("page.html", "again.html"):
        tips = re.findall(r'<(\w+) class="point"[^>]*><title>(l\d).*?: ([\d.]+)<', Path(page).read_text())
        assert sorted(tips) == [("circle", "l0", "0"), ("path", "l1", "0.01"), ("path", "l2", "0.02")]


@pytest.mark.parametrize(
    ("errors", "origin"),
    [([2e-3, 4e-3, 8e-3, 1.2e-2, 2e-2], None), ([2e-3, 4e-3, 8e-3, 1.2e-2, 2e-2, 0.3, 0.4], "l5")],
)
def test_a_jump_is_told_from_rounding_that_adds_up(compare, errors, origin):
    write_errors("a", [0] * len(errors))
    write_errors("b", errors)
    finished = compare("a", "b", "--precision", "bfloat16")
    assert names(finished, "mismatch")[0] != origin
    assert (line(finished, "likely origin:") or "")[:2] == (origin or "")
    assert ("no jump" in finished.output) == (origin is None)


def test_a_missing_tensor_does_not_hide_where_values_part(compare):
    write("a", {"extra": X, "l0": X, "l1": X})
    write("b", {"l0": X, "l1": np.where(X > 2, np.nan, X)})
    finished = compare("a", "b")
    assert line(finished, "first difference:").startswith("extra")
    assert line(finished, "first in values:").startswith("l1")
    assert finished.records[-1]["dump"]["error"] == "inf"


def with_one(array, value):
    array = array.copy()
    array[3, 5] += value
    return array


@pytest.mark.parametrize(
    ("target", "noise", "said"),
    [
        (off_by(0.015, 2), off_by(0.01), None),
        (off_by(0.01, 2) * 1.03, off_by(0.01), "times the noise, where 2 is allowed"),
        (with_one(off_by(0.01, 2), 0.3), off_by(0.01), "its worst element is off by"),
        (with_one(off_by(0.01, 2), np.nan), off_by(0.01), "NaN"),
        (off_by(0.01, 2)[:8], off_by(0.01), "shape"),
        (off_by(0.01, 2), X, "equals the baseline"),
        (off_by(0.01, 2), off_by(0.01)[:8], "has no such tensor"),
        (off_by(0.01, 2), with_one(X, np.inf), "itself far from the baseline"),
        (off_by(0.5, 2), off_by(0.5), "itself far from the baseline"),
    ],
)
def test_noise_excuses_only_errors_like_its_own(compare, target, noise, said):
    for name, array in {"a": X, "b": target, "c": noise}.items():
        np.save(name, array)
    finished = compare("a.npy", "b.npy", "--noise", "c.npy")
    assert finished.status == (said is not None)
    assert (said or "rule: within the noise") in finished.output


@pytest.mark.parametrize(("loss", "outcome"), [(1.02, "passed"), (1.08, "mismatch")])
def test_a_loss_borrows_the_noise_of_the_tensor_before_it_and_integers_get_none(compare, loss, outcome):
    ids = np.arange(1000, 1100)
    write("a", {"logits": X, "loss": 1.0, "ids": ids})
    write("b", {"logits": off_by(0.01, 2), "loss": loss, "ids": ids + 1})
    write("c", {"logits": off_by(0.01), "loss": 1.00001, "ids": ids + 1})
    assert compare("a", "b", "--noise", "c").outcomes == ["passed", outcome, "mismatch"]


def test_noise_of_a_coarser_dtype_is_warned_of(compare):
    for side, array in (("a", X), ("b", X * 1.0003), ("c", X.astype(np.float16))):
        write(side, {"x": array})
    assert "1 agreement(s) prove nothing" in compare("a", "b", "--noise", "c", "--brief").output


def test_noise_of_another_model_is_refused(compare):
    for side, name in (("a", "x"), ("b", "x"), ("c", "y")):
        write(side, {name: X})
    finished = compare("a", "b", "--noise", "c")
    assert (finished.status, "has none of the tensors" in finished.output) == (2, True)
