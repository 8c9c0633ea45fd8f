"""A case's footprint is foreseen from its text, and agrees with what torch really returns."""

import math
from dataclasses import replace

import pytest
from support import ROOT

from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.nests import map_leaves
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.sources import all_entries, case_files, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.bindings import stated_bindings
from pytest_tensorspec.catalog.families import family_files
from pytest_tensorspec.catalog.footprints import Footprint, footprint_of
from pytest_tensorspec.catalog.idle_keys import EntryCheck
from pytest_tensorspec.catalog.results import read_results
from pytest_tensorspec.catalog.results.calls import results_of_translations, stated_for
from pytest_tensorspec.catalog.results.foresight import result_faults
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.config.tables import ConfigError

CATALOG = Catalog()
HUGE = 2**31 + 2**27


def footprint(line, catalog=CATALOG):
    case = catalog.complete(parse_case(line))
    return footprint_of(case, catalog.op_of(case))


def f(*shape):
    return f"Tensor.float32({shape})"


def indices(*shape, below):
    return f"Tensor.int64({shape}).stats(low=0, high={below})"


GROWING = [
    f"add({f(7, 1)}, {f(1, 9)})",
    f"Tensor.__truediv__(Tensor.int8((7, 1)), {indices(9, below=5)})",
    f"where(Tensor.bool((7, 1)), {f(9)}, {f(3, 1, 1)})",
    "Tensor.astype(Tensor.int8((50,)), 'float64')",
    "arange(3, 100, 7)",
    "arange(0, 10, 0.25)",
    "eye(5, 9, dtype='float64')",
    "tril_indices(7, 5, 1)",
    "triu_indices(5, 9, -2)",
    f"tile({f(2, 3)}, [4, 5, 6])",
    f"tile({f(2, 3)}, Tensor.int32((2,)).values([5, 7]))",
    f"expand({f(3, 1)}, [5, -1, 7])",
    f"repeat_interleave({f(2, 3)}, 11, axis=1)",
    f"repeat_interleave({f(3)}, Tensor.int64((3,)).values([9, 0, 30]))",
    f"meshgrid({f(5)}, {f(7)}, {f(3)})",
    f"kron({f(3, 4)}, {f(2, 5, 6)})",
    f"outer({f(11)}, {f(13)})",
    f"matmul({f(5, 1, 2, 7)}, {f(3, 9, 2)}, True, True)",
    f"einsum('...i,j->...ij', {f(3, 5)}, {f(7)})",
    f"tensordot({f(5, 7, 2)}, {f(2, 9)}, 1)",
    f"cdist({f(11, 2)}, {f(13, 2)})",
    f"diag({f(9)}, offset=-2)",
    f"diag_embed({f(2, 9)}, 1)",
    f"vander({f(9)})",
    f"combinations({f(9)}, 3)",
    f"gather({f(3, 7)}, {indices(40, below=3)})",
    f"Tensor.__getitem__({f(3, 4, 5)}, ({indices(9, 1, below=3)}, slice(None), {indices(7, below=5)}))",
    f"nn.embedding({indices(5, 7, below=3)}, {f(3, 11)})",
    f"nn.one_hot({indices(7, below=5)}, 50)",
    f"concat([{f(3, 4)}, {f(3, 9)}, {f(3, 2)}], 1)",
    f"nn.pad({f(1, 2, 3, 4)}, [10, 20, 1, 2])",
    f"nn.interpolate({f(1, 2, 3, 4)}, scale_factor=[2.5, 4])",
    f"nn.unfold({f(1, 2, 9, 9)}, 3, paddings=1)",
    f"nn.conv2d({f(1, 1, 9, 9)}, {f(16, 1, 3, 3)}, padding=2)",
    f"nn.conv2d_transpose({f(1, 2, 4, 4)}, {f(2, 3, 3, 3)}, stride=4, groups=2)",
    f"nn.max_unpool1d({f(1, 1, 3)}, Tensor.int64((1, 1, 3)).values([0, 9, 20]), 8)",
    f"fft.fft({f(3, 4)}, n=50)",
    "nonzero(Tensor.bool((3, 4, 5)).stats(all_true=True))",
    f"torch.nn.functional.pad({f(2, 3, 4)}, (10, 20))",
    f"torch.nn.functional.linear({f(9, 2)}, {f(30, 2)})",
    f"torch.nn.functional.one_hot({indices(7, below=5)}, 50)",
    f"torch.Tensor.repeat({f(2, 3)}, 4, 5)",
    f"torch.sort({f(50)})",
    f"torch.ops.aten.select_backward({f(5)}, [30, 5], 0, 1)",
    f"jnp.pad({f(2, 3)}, 7)",
    f"jax.lax.dot_general({f(2, 7, 3)}, {f(2, 3, 9)}, (((2,), (1,)), ((0,), (0,))))",
    f"jax.image.resize({f(1, 1, 3, 3)}, (1, 1, 9, 12), 'nearest')",
    f"a = tile({f(2, 3)}, [5, 1]); b = a @ transpose(a, [1, 0]); (b > 0, b[2:, None])",
    f"a = topk({f(9, 9)}, 4); torch.nn.functional.one_hot(a[1], 30)",
]
SHRINKING = [
    "all(Tensor.bool((500,)))",
    "sum(Tensor.bool((5, 100)), 1)",
    f"less_than({f(50)}, {f(50)})",
    "abs(Tensor.complex64((50,)))",
    f"argmax({f(5, 100)}, -1)",
    f"topk({f(5, 100)}, 3)",
    f"linalg.norm({f(5, 9, 9)}, axis=[1, 2])",
    f"diagonal({f(20, 30)}, 15)",
    f"strided_slice({f(9, 90)}, [1], [80], [3], [-7])",
    f"nn.max_pool2d({f(1, 2, 17, 17)}, 4, ceil_mode=True)",
    f"nn.adaptive_avg_pool2d({f(1, 17, 17, 2)}, [3, None], 'NHWC')",
    f"nn.mse_loss({f(500)}, {f(500)})",
    f"nn.cross_entropy({f(5, 100)}, {indices(5, below=100)}, reduction='none')",
    f"torch.max({f(5, 100)}, 1)",
    f"torch.nn.functional.avg_pool2d({f(2, 16, 16)}, 4)",
    f"jnp.mean({f(5, 100)}, 1)",
    f"Tensor.add_({f(5, 100)}, {f(100)})",
    f"a = exp({f(50, 1)} * {f(50)}); sum(a, 0)",
]


@pytest.mark.parametrize("line", [*GROWING, *SHRINKING])
def test_the_results_bytes_are_those_that_torch_returns(lab, line):
    outputs = []
    verdict = lab.judge(line, "torch", None, inspect=lambda run: outputs.extend(run.reply(TARGET).outputs))
    assert verdict.passed, verdict.reason
    assert footprint(line).outputs == sum(math.prod(each.shape) * each.dtype.itemsize for each in outputs)


def test_a_reduction_of_a_huge_mask_holds_little_more_than_the_mask():
    assert footprint('paddle.all(Tensor([2281701379],"bool"), )') == (2281701379, 1, 0, 1, 2281701379)


def test_the_largest_tensor_may_be_a_result():
    assert footprint(f"outer({f(1 << 16)}, {f(1 << 16)})").most_elements == 1 << 32


def test_a_layouts_gaps_count_as_input_and_not_as_gradient():
    found = footprint(f"abs({f(100)}.state(need_grad=True, strides=(3,)))")
    assert (found.inputs, found.outputs, found.gradients) == (298 * 4, 400, 400)


def test_a_sort_and_attention_hold_more_than_they_return():
    assert footprint("sort(Tensor.int8((1000,)))").temporaries == 9000
    heads = f(1, 1000, 2, 8)
    assert footprint(f"nn.scaled_dot_product_attention({heads}, {heads}, {heads})").temporaries >= 8 * 1000**2


def test_a_sum_holds_a_wide_copy_only_of_the_integers_that_it_widens():
    lines = ["sum(Tensor.int8((900,)))", "sum(Tensor.bool((900,)))", "torch.sum(Tensor.int8((900,)))"]
    assert [footprint(line).temporaries for line in lines] == [0, 7200, 7200]


def test_a_programs_steps_are_its_temporaries():
    assert footprint(f"a = {f(1000, 1)} * {f(1000)}; sum(a)")[1:4] == (4, 0, 4 * 1000**2)


def test_an_embeddings_table_is_an_output_only_where_it_is_renormalised():
    call = f"nn.embedding({indices(2, below=9)}, {f(1000, 5)}"
    assert (footprint(f"{call})").outputs, footprint(f"{call}, max_norm=1.0)").outputs) == (40, 20040)


# A user's ops.


def catalog_with(tmp_path, keys, params="x, weight=None, n=1, both=False"):
    (tmp_path / "ops.toml").write_text(f'[mine]\nparams = "{params}"\ntorch = "torch.abs"\n{keys}\n')
    return Catalog([tmp_path / "ops.toml"])


def test_an_op_that_says_nothing_returns_as_much_as_its_largest_input(tmp_path):
    found = footprint(f"mine(Tensor.int8(({HUGE},)))", catalog_with(tmp_path, ""))
    assert found == Footprint(HUGE, HUGE, 0, HUGE, HUGE)


@pytest.mark.parametrize(
    ("keys", "outputs"),
    [
        ('result = { shape = ["x[:-1]", "weight[-1]", "n", 2] }', 3 * 7 * 10 * 2 * 4),
        ('result = { shape = [], dtype = "bool" }', 1),
        ('result = [{ shape = "x" }, { dtype = "int64", when = "n" }, { when = "both" }]', 15 * 12),
        ('result = { rule = "linalg:matmul", y = "weight", dtype = "complex" }', 21 * 8),
        ('mutates = ["x"]', (35 + 15) * 4),
    ],
)
def test_an_op_states_its_result(tmp_path, keys, outputs):
    assert footprint(f"mine({f(3, 5)}, {f(5, 7)}, 10)", catalog_with(tmp_path, keys)).outputs == outputs


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('result = "x"', 'there is no rule .x.; for the shape of an argument, write { shape = "x" }'),
        ('result = "linalg:nothing"', "there is no rule"),
        ('result = { shape = ["n * 2"] }', "a shape holds lengths and parameters"),
        ("result = { shape = [-1] }", "a shape holds lengths and parameters"),
        ('temporaries = { shap = "x" }', "temporaries: unknown key 'shap'"),
        ('result = { rule = "linalg:matmul", z = "x" }', "unknown key 'z'"),
        ('result = { rule = "linalg:matmul", shape = "x" }', "either a shape or a rule"),
    ],
)
def test_a_malformed_result_is_an_error(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        catalog_with(tmp_path, keys)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ('result = { shape = "wieght[0]" }', "unknown parameter 'wieght'"),
        ('result = "linalg:matmul"', "unknown parameter 'y'"),
        ('result = { dtype = "flaot32" }', "unknown dtype 'flaot32'"),
        ('result = { when = "boht" }', "unknown parameter 'boht'"),
    ],
)
def test_a_result_that_cannot_hold_is_reported(tmp_path, keys, why):
    catalog = catalog_with(tmp_path, keys)
    check = EntryCheck(catalog.definition("mine"), {"mine": catalog.op("mine")}, ["torch"], [])
    (idle,) = check.idle_keys()
    assert (idle.key, why in idle.why) == ("result", True)


def test_an_entry_like_one_of_ours_may_rename_the_parameters_that_its_result_names(tmp_path):
    (tmp_path / "ops.toml").write_text('[mine]\nlike = "expand_as"\nparams = "a, b"\n')
    assert footprint(f"mine({f(1)}, {f(9)})", Catalog([tmp_path / "ops.toml"])).outputs == 36


# The built-in catalog.


def test_every_built_in_result_names_only_what_its_op_has():
    ops = map(CATALOG.op, CATALOG.names())
    stated = ((op, each) for op in ops for each in (*(op.results or ()), *(op.temporaries or ())))
    assert [
        (op.name, why) for op, each in stated for why in result_faults(each, op.signature.parameters)
    ] == []


@pytest.mark.parametrize("vocabulary", ["torch", "jax", "paddle"])
@pytest.mark.parametrize("key", ["result", "temporaries"])
def test_every_translations_result_has_bindings_and_names_only_what_they_have(vocabulary, key):
    stated = {
        (family, name): read_results(result, name)
        for family in family_files()
        for name, result in results_of_translations(family).get(key, {}).get(vocabulary, {}).items()
    }
    used, faults = set(), []
    for name, bindings in stated_bindings(vocabulary).items():
        for at, binding in enumerate(bindings):
            if (via := (binding.family, binding.table.get("via", "").rpartition(":")[2])) in stated:
                used.add(via)
                parameters = CATALOG.forms(name)[at].signature.parameters
                faults += [(name, why) for each in stated[via] for why in result_faults(each, parameters)]
    assert (used, faults) == (set(stated), [])


ODD_ARGUMENTS = [
    *(None, "ab", -3, 0, 1 << 62, 1e300, math.inf, math.nan, [], [1 << 62] * 4, [[-1, "a"]]),
    TensorSpec.of(DTYPES["int64"], (1 << 40,)),
    TensorSpec.of(DTYPES["float32"], (1 << 62,) * 32),
]


def with_numbers_and_lengths(value, number):
    def changed(leaf):
        if type(leaf) is TensorSpec:
            return TensorSpec.of(leaf.dtype, (abs(number),) * leaf.ndim)
        return number if type(leaf) is int else leaf

    return map_leaves(changed, value)


def odd_variants(case):
    for number in (1 << 62, -(1 << 40), 0):
        args, kwargs = with_numbers_and_lengths((case.args, case.kwargs), number)
        yield replace(case, args=args, kwargs=kwargs)
    # A text or a list that is multiplied by such a length fills the memory.
    case = case.with_tensors(lambda spec: TensorSpec.of(spec.dtype, (1 << 33,) * spec.ndim))
    for odd in ODD_ARGUMENTS:
        for at in range(len(case.args)):
            yield replace(case, args=(*case.args[:at], odd, *case.args[at + 1 :]))
        for name, _ in case.kwargs:
            yield replace(case, kwargs=tuple((dict(case.kwargs) | {name: odd}).items()))


@pytest.mark.usefixtures("little_memory")
def test_no_arguments_make_it_raise_or_fill_the_memory():
    fullest = {}
    for path in case_files([ROOT / "cases" / each for each in ("src", "torch", "jax", "paddle")]):
        for case in (entry.case for entry in all_entries(open_source(path)) if not entry.case.program):
            op = CATALOG.op_of(case)
            key = str(stated_for(op))
            if len(case.args + case.kwargs) > fullest.get(key, (-1,))[0]:
                fullest[key] = len(case.args + case.kwargs), case, op
    assert len(fullest) > 200
    for _, case, op in fullest.values():
        for variant in odd_variants(case):
            assert all(type(each) is int and 0 <= each < 1 << 120 for each in footprint_of(variant, op)), (
                variant
            )


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("step", ["kron(a, a)", "tensordot(a, a, 0)", "a[a]", "meshgrid(a, a)"])
def test_a_program_that_doubles_at_each_step_is_followed_to_its_end(step):
    assert footprint("; ".join([f"a = abs({f(3, 3)})", *[f"a = {step}"] * 40, "a"])).outputs >= 4
