import itertools

import pytest
from support import FRAMEWORKS, ROOT

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.sources import all_entries, case_files, open_source
from pytest_tensorspec.catalog import Catalog


def texts(*paths):
    return {render_case(entry.case) for path in case_files(paths) for entry in all_entries(open_source(path))}


@pytest.mark.parametrize(
    ("suite", "sources", "target", "reference"),
    [
        ("paddle_vs_torch", "src", "paddle", "torch"),
        ("jax_vs_torch", "src", "jax", "torch"),
        ("paddle_kernels", "paddle", "paddle", "torch"),
        ("torch_vocabulary", "torch", "torch", "jax"),
        ("jax_vocabulary", "jax", "jax", "torch"),
    ],
)
def test_a_suite_is_packed_from_its_sources(suite, sources, target, reference):
    packed = ROOT / "cases" / f"{suite}.tscase"
    remedy = f"run: tensorspec pack cases/{sources} -o cases/{packed.name} --target {target} --reference {reference}"
    assert texts(packed) == texts(ROOT / "cases" / sources), remedy
    assert open_source(packed).header == Header((target,), reference), remedy


def test_the_suites_cover_every_op_that_has_a_mapping():
    catalog = Catalog()
    mapped = {
        name for name in catalog.names() if catalog.op(name).mapping("torch", "torch").kind != "unsupported"
    }
    mapped -= {name for name in mapped if name.startswith("special.")}  # The oracle's tests have those.
    assert mapped - set(open_source(ROOT / "cases" / "paddle_vs_torch.tscase").counts) == set()


@pytest.mark.parametrize(
    "text",
    [
        "abs(x=Tensor.float64((1, 100)))",
        "linalg.cholesky(x=Tensor.float64((4, 4)).stats(positive_definite=True))",
        "nn.conv2d(x=Tensor.float32((1, 3, 224, 224)).state(need_grad=True), weight=Tensor.float32((64, 3, 7, 7)), stride=2, padding=3)",
        "Tensor.__add__(Tensor.float32((2,)).values([nan, -inf]), 1.5)",
    ],
)
def test_the_manuals_first_examples_pass_for_every_pair(lab, text):
    assert text in (ROOT / "docs" / "cases.md").read_text()
    for target, reference in itertools.permutations(FRAMEWORKS, 2):
        verdict = lab.judge(text, target, reference)
        assert verdict.passed, (target, reference, verdict.reason)


def test_jaxs_histogram_counts_the_largest_element(lab):
    counts = [
        lab.values("histogram(Tensor.float64((16,)), bins=4)", "jax", seed=seed)["out"] for seed in range(20)
    ]
    assert [each.sum() for each in counts] == [16] * 20
