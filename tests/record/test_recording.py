"""`tensorspec record` on real scripts, in each framework's own interpreter."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import tensorspec

SCRIPTS = Path(__file__).with_name("scripts")


@dataclass
class Recording:
    status: int
    printed: str
    told: str
    counts: dict

    def lines(self, part):
        return [line for line in self.counts if part in line]

    def line(self, part):
        (found,) = self.lines(part)
        return found


def read_counts(path):
    found = re.findall(r"^(\w.*)  # (\d+) calls?, first at", path.read_text(), re.MULTILINE)
    assert len(found) == len(dict(found))
    return {line: int(count) for line, count in found}


@pytest.fixture
def record(lab, tmp_path):
    def record(framework, script, *options):
        path = tmp_path / "calls.txt"
        arguments = [SCRIPTS / script] if script.endswith(".py") else ["-c", script]
        done = tensorspec("record", "-o", path, *options, "--", lab.python(framework), *arguments)
        return Recording(
            done.returncode, done.stdout, done.stderr, read_counts(path) if path.exists() else {}
        )

    return record


def failures(lab, lines, target, reference):
    verdicts = {line: lab.judge(line, target, reference) for line in lines}
    return {line: verdict.reason for line, verdict in verdicts.items() if not verdict.passed}


def test_torchs_functions(record, lab):
    recording = record("torch", "torch_model.py")
    assert recording.status == 0
    assert "and left out 0" in recording.told
    attention = recording.line("scaled_dot_product_attention")
    assert recording.counts[attention] == 2
    assert attention.count("need_grad=True, strides=(800, 4, 8, 1)") == 3
    assert "Tensor.float32((100, 100)).stats(min=0.0, max=0.0, causal=True))" in attention
    assert "mask_value=-100" in recording.line("cross_entropy")
    assert not [
        line for line in recording.counts if re.search(r"\.(size|shape|item|data)\(|values\(\[", line)
    ]
    assert not failures(
        lab, [attention, *recording.lines("embedding"), *recording.lines("_entropy")], "torch", None
    )


def test_paddle(record, lab):
    recording = record("paddle", "paddle_model.py")
    assert recording.status == 0
    assert re.search(r"left out .* _C_ops.adam_ \(42\)", recording.told)
    assert recording.counts[recording.line("nn.conv2d")] == 2
    assert "strides=(800, 4, 8, 1)" in recording.line("transpose_y")
    softmax = recording.line("nn.softmax")
    assert "causal=True" in softmax
    assert not failures(lab, recording.counts, "paddle", "torch")


def test_jax(record, lab):
    recording = record("jax", "jax_model.py")
    assert recording.status == 0
    assert recording.printed.count("a step") == 2
    assert "debug_print (2)" in recording.told
    assert recording.counts[recording.line("tanh")] == 6
    assert "causal=True" in recording.line("reduce_max")
    assert "stats(low=0, high=50)" in recording.line("take")
    assert len(recording.lines("dot_general")) == 4  # Two are of the backward pass.
    assert recording.counts[recording.line("sign")] == 2  # An eager call.
    assert not failures(lab, recording.lines("take"), "jax", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "level", "reference"),
    [
        ("torch_model.py", "function", "jax"),
        ("torch_model.py", "aten", "jax"),
        ("jax_model.py", "function", "torch"),
    ],
)
def test_every_call_passes_against_another_framework(record, lab, script, level, reference):
    framework = script.partition("_")[0]
    recording = record(framework, script, "--level", level)
    assert bool(recording.lines("aten.convolution_backward")) == (level == "aten")
    assert len(recording.counts) > 30
    assert not failures(lab, recording.counts, framework, reference)


@pytest.mark.slow
def test_a_recording_shows_a_wrong_kernel(record, lab):
    lines = record("paddle", "paddle_model.py").lines("nn.softmax")
    for fault in ("values", "gradients"):
        assert [lab.judge(line, f"planted_{fault}", "torch").outcome for line in lines] == ["mismatch"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "level", "expected"),
    [
        ("torch_model.py", "function", "conv2d"),
        ("torch_model.py", "aten", "convolution"),
        ("torch_features.py", "function", r"(?s)linear\(Tensor.bfloat16.*\.sinh\(.*\.atan\(.*\.asinh\("),
        ("torch_features.py", "aten", r"(?s)addmm.default\(Tensor.bfloat16.*\.atan\..*\.asinh\."),
        ("paddle_model.py", "function", "conv2d"),
        ("paddle_features.py", "function", "__setitem__"),
        ("jax_model.py", "function", "dot_general"),
    ],
)
def test_the_scripts_results_do_not_change(record, lab, script, level, expected):
    framework = script.partition("_")[0]
    plain = subprocess.run(
        [lab.python(framework), SCRIPTS / script], capture_output=True, text=True, check=True
    )
    recording = record(framework, script, "--level", level)
    assert "0x1." in plain.stdout
    assert (recording.status, recording.printed) == (0, plain.stdout)
    assert re.search(expected, "\n".join(recording.counts))
    assert "in measuring" not in recording.told
    assert "invalid line" not in recording.told
    assert ("not recorded" in recording.told) == ("features" in script)  # Those compile a part.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os.kill(os.getpid(), 9)", 137),
        ("os._exit(3)", 3),
        ("x @ x[:2]", 1),
        ("os.kill(os.getppid(), 15); time.sleep(60)", 143),
    ],
)
def test_a_script_that_dies_keeps_its_calls(record, ending, status):
    recording = record("torch", f"import os, time, torch; x = torch.arange(3.0); x.exp(); x.exp(); {ending}")
    assert recording.status == status
    assert "later calls are missing" in recording.told
    assert recording.counts[recording.line("exp")] == 2
    assert ("1 call for an exception: torch.Tensor.matmul" in recording.told) == (status == 1)


@pytest.mark.slow
def test_arguments_that_depend_on_each_others_values_stay_valid(record, lab):
    script = """
import torch
x, repeats = torch.randn(40, 30), torch.randint(0, 4, (300,))
x[x > 0] = x[x > 0] * 2
torch.randn(300).repeat_interleave(repeats, output_size=int(repeats.sum()))
torch.nn.functional.embedding_bag(torch.randint(0, 40, (1000,)), x, repeats.add(1).cumsum(0) - repeats[0] - 1)
x.type(torch.float64), x.type("torch.DoubleTensor"), x.type(), x.to("cpu"), x == None
"""
    recording = record("torch", script)
    assert "and left out 0" in recording.told
    assert "float64" in (cast := recording.line("Tensor.to("))
    assert recording.counts[cast] == 2
    assert not failures(lab, recording.counts, "torch", "torch")


@pytest.mark.slow
def test_attention_is_also_written_without_its_dropout(record, lab, tmp_path):
    record(
        "torch",
        "import torch; q = torch.randn(1, 2, 9, 4); torch._C._nn.scaled_dot_product_attention(q, q, q, None, 0.1)",
    )
    called, added = (
        line.partition("  #")[0] for line in (tmp_path / "calls.txt").read_text().splitlines()[-2:]
    )
    assert added == called.replace("None, 0.1)", "None, 0.0)") != called
    assert list(failures(lab, [called, added], "torch", "jax")) == [called]


@pytest.mark.slow
def test_real_values_are_stored_only_as_far_as_asked(record):
    script = "import torch; torch.tensor([0.123456, 7.5]).sin(); torch.tensor([31337, 4]).abs()"
    stored = {
        (): ["31337, 4"],
        ("--float-values=2", "--integer-values=0"): ["0.123456"],
    }
    for options, expected in stored.items():
        text = "\n".join(record("torch", script, *options).counts)
        assert [each for each in ("0.123456", "31337, 4") if each in text] == expected


@pytest.mark.slow
def test_changing_numbers_and_further_processes(record):
    script = """
import subprocess, sys, torch
x = torch.arange(3.0)
for step in range(10):
    x.mul(step)
state = torch.zeros(100)
for _ in range(3):
    state.add_(torch.randn(100))
subprocess.run([sys.executable, "-c", "import torch; torch.arange(3.0).mul(0)"], check=True)
"""
    recording = record("torch", script, "--variants=4")
    assert [recording.counts[line] for line in recording.lines("mul")] == [2, 1, 1, 1]
    assert "values(" not in recording.line("add_")  # Its zeros gave way to the later state.
    assert "6 calls for new numbers beyond --variants" in recording.told


@pytest.mark.integration
@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", sys.executable, "-m", "this"], "no process imported torch or paddle or jax"),
        (["--", "train.py"], "name the interpreter too: -- python train.py"),
        (["--level=atem", "--", sys.executable], "unknown level 'atem'"),
        (["-o", "train.py", "--", sys.executable], "name a .txt file"),
        (["-o", ".", "--", sys.executable], "cannot write ."),
    ],
)
def test_an_earlier_file_survives_a_mistake(tmp_path, words, message):
    (tmp_path / "calls.txt").write_text("earlier")
    done = tensorspec("record", "-o", "calls.txt", *words, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"calls.txt": "earlier"}
