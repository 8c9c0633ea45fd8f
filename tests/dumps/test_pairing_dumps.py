"""Which tensors are compared, and in which order."""

import ml_dtypes
import numpy as np
import pytest
from support.dumps import X, line, names, write

from pytest_tensorspec.cli import console

LAYERS = {f"layers.{number}.out": X for number in range(12)}


def test_the_order_is_that_of_execution_whatever_the_targets_indices(compare):
    write("a", {"z": X, "b.10": X, "b.3": X})
    write("b", {"b.3": -X, "z": X, "b.10": -X}, start=98)
    finished = compare("a", "b")
    assert (finished.status, names(finished)) == (1, ["z", "b.10", "b.3"])
    assert line(finished, "first difference:").startswith("b.10 [step=0 rank=0]: ")


@pytest.mark.parametrize(("options", "first"), [([], "layers.3.out"), (["--stored-order"], "layers.10.out")])
def test_without_an_index_the_order_is_natural_or_as_stored(compare, options, first):
    backwards = dict(reversed(LAYERS.items()))
    np.savez("a.npz", **backwards)
    np.savez("b.npz", **backwards | {"layers.3.out": -X, "layers.10.out": -X})
    assert line(compare("a.npz", "b.npz", *options), "first difference:").startswith(f"{first}: ")


def test_a_module_that_is_called_twice_pairs_call_by_call(compare):
    for side, start, second in (("a", 9, X * 2), ("b", 3, X * 3)):
        write(side, {"act": X}, start)
        write(side, {"act": second}, start + 1)
    finished = compare("a", "b")
    assert finished.outcomes == ["passed", "mismatch"]
    assert line(finished, "first difference:").startswith("act #2 ")


@pytest.fixture
def steps(compare):
    """Only `y` of step 2 and rank 1 differs."""
    for step in (0, 2, 10):
        for rank in (0, 1):
            write("a", {"x": X, "y": X}, step=step, rank=rank)
            write("b", {"x": X, "y": -X if (step, rank) == (2, 1) else X}, step=step, rank=rank)


@pytest.mark.parametrize(
    ("options", "count", "status"),
    [
        ("", 12, 1),
        ("--step 0,10", 8, 0),
        ("--step 1-2", 4, 1),
        ("--rank 0", 6, 0),
        ("--step 2 --rank 1 --name y", 1, 1),
        ("--exclude y", 6, 0),
        ("--name .*rank=1.*", 6, 1),
    ],
)
def test_filters(compare, steps, options, count, status):
    finished = compare("a", "b", *options.split())
    assert (len(finished.records), finished.status) == (count, status)
    in_order = [int(record["dump"]["fields"]["step"]) for record in finished.records]
    assert in_order == sorted(in_order)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--step 1", "--step 1 chooses no tensor"),
        ("--rank 0,5", "--rank 5 chooses no tensor"),
        ("--step last", "takes numbers and ranges"),
        ("--name z", "matches the whole of no name"),
        ("--name (", "not a regular expression"),
        ("--exclude .*", "nothing is left to compare"),
        ("--precision half", "unknown precision"),
        ("--stpe 1", "--step"),
        ("--html page.npz", "named like a file of tensors"),
        ("--noise b", "needs a third run"),
        ("--noise c", "c does not exist"),
        ("--noise c --diff-threshold 1", "give one of them"),
    ],
)
def test_bad_options(compare, steps, options, message):
    finished = compare("a", "b", *options.split())
    assert (finished.status, finished.records) == (2, [])
    assert message in finished.output


def test_only_named_tensors_may_be_missing_and_they_are_compared_where_they_are_not(compare):
    write("a", {"x": X, "weights.0": X, "weights.1": X, "y": X})
    write("b", {"x": X, "weights.1": -X})
    finished = compare("a", "b", "--allow-missing", r"weights\..*")
    assert finished.outcomes == ["passed", "inconclusive", "mismatch", "mismatch"]
    assert "1 passed, 2 failed, 1 allowed to be missing" in finished.output


def test_dumps_with_no_pair_never_pass_until_the_field_that_parts_them_is_ignored(compare):
    write("a", {"x": X}, backend="eager")
    write("b", {"x": X}, backend="fused")
    assert "no name is on both sides" in compare("a", "b").output
    assert compare("a", "b", "--allow-missing", ".*").status == 2
    assert compare("a", "b", "--ignore-field", "backend").outcomes == ["passed"]


@pytest.mark.parametrize(
    ("factor", "dtype", "options", "status"),
    [
        (1, ml_dtypes.bfloat16, [], 1),
        (1, ml_dtypes.bfloat16, ["--precision", "coarser"], 0),
        (1.03, ml_dtypes.bfloat16, ["--precision", "coarser"], 1),
        (1, np.float32, ["--precision", "coarser"], 1),
        (1, np.float32, ["--precision", "bfloat16"], 0),
        (1.03, np.float32, ["--precision", "bfloat16"], 1),
        (1, np.int32, ["--precision", "coarser"], 1),
    ],
)
def test_across_dtypes_the_metrics_are_always_shown(compare, factor, dtype, options, status):
    np.save("a.npy", X)
    np.save("b.npy", (X * factor).astype(ml_dtypes.bfloat16).astype(dtype))
    finished = compare("a.npy", "b.npy", *options)
    assert (finished.status, "max_abs" in finished.output) == (status, True)


def test_a_long_comparison_shows_progress(compare, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_COUNTS", 0)
    write("a", LAYERS)
    assert "7 of 12 tensors compared" in compare("a", "a", "--brief").output
