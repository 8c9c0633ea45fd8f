"""`dump`, on real torch and Paddle models."""

import json
import re
import shlex

import numpy as np
import pytest
from support import ROOT
from support.dumps import line, names, run_script

from pytest_tensorspec import TensorspecError, dump

PAGE = (ROOT / "docs" / "dumps.md").read_text()
TORCH = """
import torch
from torch import nn, tensor

Module, Layers, Relu = nn.Module, nn.ModuleList, lambda: nn.ReLU(inplace=True)
"""
PADDLE = """
from paddle import nn, to_tensor as tensor

Module, Layers, Relu = nn.Layer, nn.LayerList, nn.ReLU
"""
RUNS = """
import json, os, numpy as np
from pytest_tensorspec import TensorspecError, dump

def draw(seed, *shape):
    return tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))

class Scale(Module):
    def __init__(self, seed):
        super().__init__()
        self.weight, self.leak = nn.Parameter(draw(seed, 8, 8)), 0.0

    def forward(self, x):
        out = x @ self.weight
        return out + (out - out.detach()) * self.leak  # This changes only the gradient.

class Model(Module):
    def __init__(self):
        super().__init__()
        self.layers, self.act = Layers([Scale(seed) for seed in range(3)]), Relu()

    def forward(self, x, *, shift):
        for layer in self.layers:
            x = self.act(layer(x))
        return {"logits": x + shift, "cache": None}

def run(folder, leak=0.0, steps=1, backward=True, **options):
    model = Model()
    model.layers[1].leak = leak
    with dump(model, folder, **options) as save:
        for step in range(steps):
            loss = model(draw(9, 4, 8), shift=draw(8, 8))["logits"].sum()
            save("loss", loss)
            if backward:
                loss.backward()
    model(draw(9, 4, 8), shift=draw(8, 8))["logits"].sum().backward()  # The hooks are gone.

run("good", gradients=True)
run("bad", leak=0.01, gradients=True)
os.environ["RANK"] = "3"
run("some", steps=2, modules=r"layers\\.2")
errors = []
for folder, options in (
    ("some", {}), ("typo", {"modules": "layer"}), ("idle", {"steps": 0}), ("forward", {"gradients": True, "backward": False})
):
    try:
        run(folder, **options)
    except TensorspecError as error:
        errors.append(str(error))
with open("errors.json", "w") as file:
    json.dump(errors, file)
"""


@pytest.fixture(scope="module")
def dumped(lab, tmp_path_factory):
    folders = {framework: tmp_path_factory.mktemp(framework) for framework in ("torch", "paddle")}
    for framework, prelude in (("torch", TORCH), ("paddle", PADDLE)):
        run_script(lab.python(framework), prelude + RUNS, folders[framework])
    return folders


each_framework = pytest.mark.parametrize("framework", ["torch", "paddle"])


def test_torch_and_paddle_agree_on_outputs_and_gradients(compare, dumped):
    finished = compare(dumped["torch"] / "good", dumped["paddle"] / "good")
    forward = (
        "input.0 input.shift layers.0.out act.out layers.1.out act.out layers.2.out act.out out.logits loss"
    )
    assert names(finished)[:10] == forward.split()
    assert {"grad.layers.0.weight", "grad.layers.2.out", "grad.out.logits"} <= set(names(finished))
    assert finished.status == 0, finished.output


@each_framework
def test_an_output_is_dumped_before_the_next_module_overwrites_it(dumped, framework):
    x, weight = (
        np.random.default_rng(seed).standard_normal((n, 8), np.float32) for seed, n in ((9, 4), (0, 8))
    )
    (file,) = (dumped[framework] / "good").glob("*name=layers.0.out.npy")
    np.testing.assert_allclose(np.load(file), x @ weight, atol=1e-5)


@each_framework
def test_a_fault_in_a_backward_pass_shows_first_in_its_layers_gradients(compare, dumped, framework):
    finished = compare(dumped[framework] / "good", dumped[framework] / "bad")
    assert line(finished, "first difference:").startswith(("grad.layers.1.weight ", "grad.act.out #3 "))
    assert "grad.layers.1.out" in names(finished, "passed")


@each_framework
def test_chosen_modules_steps_and_the_launchers_rank(compare, dumped, framework):
    finished = compare(dumped[framework] / "some", dumped[framework] / "some")
    chosen = ["input.0", "input.shift", "layers.2.out", "out.logits", "loss"]
    expected = [f"{name} [step={step} rank=3]" for step in (0, 1) for name in chosen]
    assert [record["case"] for record in finished.records] == expected


@each_framework
def test_a_dump_that_would_mislead_is_refused(dumped, framework):
    errors = json.loads((dumped[framework] / "errors.json").read_text())
    causes = [
        "already holds a dump of rank 3",
        "the whole of no name",
        "nothing was dumped",
        "call backward()",
    ]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 4


def test_a_function_is_no_model(tmp_path):
    with pytest.raises(TensorspecError, match="a torch Module or a Paddle Layer"), dump(print, tmp_path):
        pass


def test_the_manuals_examples_print_what_it_shows(compare, lab, tmp_path):
    scripts = re.findall(r"```py\n(# (\S+)\n.*?)```", PAGE, re.DOTALL)
    for script, name in scripts:
        (tmp_path / name).write_text(script)
    run_script(lab.python("torch"), "".join(script for script, _ in scripts), tmp_path)
    printed = ""
    for command in re.findall(r"(?m)^tensorspec compare (.*)", PAGE):
        finished = compare(*shlex.split(command, comments=True))
        assert finished.status == command.endswith("# exits 1"), finished.output
        printed += finished.output
    assert "first unequal" in compare("noise", "fused", "--name", "0.self_attn.out.0|input.0").output
    shown = re.findall(r"(?m)^first difference: \S+", PAGE)
    assert (
        re.findall(r"(?m)^first difference: \S+", printed) == shown == ["first difference: 3.linear2.out"] * 2
    )


@pytest.mark.slow
def test_a_compiled_model_has_the_names_of_the_eager_one(compare, lab, tmp_path):
    script = """
import torch
from pytest_tensorspec import dump

model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2)), torch.randn(4, 8)
compiled = torch.compile(model, backend="aot_eager")
compiled(x)  # What it compiles now has no hooks.
for folder, each in ("eager", model), ("compiled", compiled):
    with dump(each, folder, gradients=True):
        each(x).sum().backward()
compiled(x)  # It is not dumped.
"""
    run_script(lab.python("torch"), script, tmp_path)
    finished = compare("eager", "compiled")
    assert (finished.status, "1.out" in names(finished)) == (0, True), finished.output
