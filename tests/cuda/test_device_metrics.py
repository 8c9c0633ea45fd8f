"""The device's metric code, on CPU tensors of each framework, against the host's."""

import json

import pytest

DTYPES = ("bool", "int8", "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128")


def answer_of(lab, framework, call):
    return json.loads(bytes(lab.values(call, f"{framework},staged=false")["out"]))


@pytest.mark.parametrize(
    ("framework", "dtype", "fused"),
    [
        *((framework, dtype, False) for framework in ("paddle", "torch") for dtype in DTYPES),
        *(("jax", dtype, True) for dtype in DTYPES),
        ("torch", "bfloat16", True),
    ],
)
@pytest.mark.slow(after=8)
def test_the_figures_are_the_hosts_at_any_length_and_offset(lab, framework, dtype, fused):
    answer = answer_of(lab, framework, f"device_figures({framework!r}, {dtype!r}, {fused})")
    assert (answer["copied"], answer["unfused"]) == (False, "" if fused else "its backend has no compiler")
    assert len(answer["found"]) >= 18
    for on_device, on_host, place_on_device, place_on_host in answer["found"]:
        assert on_device == pytest.approx(on_host, rel=1e-5, abs=0)
        assert place_on_device == place_on_host
    for on_device, on_host in answer["weighed"]:
        assert on_device == pytest.approx(on_host, rel=1e-3, abs=0.05)  # Some are differences of large sums.


def test_new_lengths_compile_nothing_and_a_large_pair_is_read_about_once(lab):
    counts = [(1 << 22) + 1, 1000, 300_007, 5_000_011, 9_000_001]
    first, *later = answer_of(lab, "jax", f"device_costs('jax', 'bfloat16', {counts})")
    for how in ("measure", "locate"):
        assert first[how]["compilations"] == 2
        assert [row[how]["compilations"] for row in later] == [0, 0, 0, 0]
        assert 1 <= later[-1][how]["reads"] <= 3
