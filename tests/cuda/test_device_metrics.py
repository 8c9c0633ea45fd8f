"""The device's metric code, on CPU tensors of each framework, against the host's."""

import json

import pytest
from support import FRAMEWORKS

DTYPES = ("bool", "int8", "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128")


@pytest.mark.parametrize(
    ("framework", "dtype", "fused"),
    [
        *((framework, dtype, False) for framework in FRAMEWORKS for dtype in DTYPES),
        ("torch", "float32", True),
        ("jax", "float32", True),
    ],
)
def test_the_figures_are_the_hosts(lab, framework, dtype, fused):
    printed = lab.values(f"device_figures({framework!r}, {dtype!r}, {fused})", f"{framework},staged=false")[
        "out"
    ]
    answer = json.loads(bytes(printed))
    assert not answer["copied"]
    assert len(answer["found"]) >= 2
    for on_device, on_host, place_on_device, place_on_host in answer["found"]:
        assert on_device == pytest.approx(on_host, rel=1e-5, abs=0)
        assert place_on_device == place_on_host
