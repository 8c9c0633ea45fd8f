"""Native calls, compiled modes, mixed precision, repeats, and users' own ops and frameworks."""

import shutil
import subprocess
import sys

import pytest
from support import FRAMEWORKS, ROOT, with_path

MATMUL = "matmul(Tensor.float32((4, 8)).state(need_grad=True), Tensor.float32((8, 3)).state(need_grad=True))"


@pytest.mark.parametrize(
    ("text", "framework", "names"),
    [
        ("torch.special.erfcx(Tensor.float32((8,)).state(need_grad=True))", "torch", ["out", "grad.arg0"]),
        ("torch.Tensor.__add__(Tensor.int8((8,)), 2)", "torch", ["out"]),
        (
            "torch.nn.functional.softmin(input=Tensor.float32((8,)).state(need_grad=True), dim=0)",
            "torch",
            ["out", "grad.input"],
        ),
        ("torch.full((2,), 3, dtype=float16, device=Device.cpu())", "torch", ["out"]),
        ("jax.scipy.special.expit(Tensor.float32((8,)).state(need_grad=True))", "jax", ["out", "grad.arg0"]),
        ("Tensor.is_dense(Tensor.float32((8,)))", "paddle", ["out"]),
    ],
)
def test_native_calls_need_no_mapping(lab, text, framework, names):
    verdict = lab.judge(text, framework, framework)
    assert (verdict.outcome, [tensor.name for tensor in verdict.tensors]) == ("passed", names)


def test_a_native_call_without_a_binding_skips_against_another_framework(lab):
    for text, framework in (("torch.special.airy_ai", "torch"), ("Tensor.is_dense", "paddle")):
        assert lab.judge(f"{text}(Tensor.float32((8,)))", framework, framework).passed
        assert lab.judge(f"{text}(Tensor.float32((8,)))", framework, "jax").outcome == "unsupported"


@pytest.mark.parametrize(
    "name",
    [
        "torch.save",
        "torch.load",
        "torch.from_file",
        "torch.os.system",
        "torch.hub.load",
        "torch.ops.load_library",
        "torch.Tensor.type",
        "torch.Tensor.__class__",
        "torch.Tensor.__reduce_ex__",
        "torch.Tensor.numpy",
        "torch.nn.functional.torch.save",
        "torch.compile",
        "torch.set_default_dtype",
        "torch._C._jit_get_operation",
        "torch.import_ir_module",
        "torch.Tensor.register_hook",
        "jax.numpy.save",
        "jax.numpy.load",
        "jax.numpy.savez",
        "jax.numpy.fromfile",
        "jax.numpy.set_printoptions",
        "jax.numpy.np.save",
        "jax.config.update",
        "jax.profiler.start_trace",
        "jax.distributed.initialize",
        "save",
        "load",
        "jit.load",
        "hub.load",
        "os.system",
        "vision.ops.read_file",
        "Tensor.__class__",
        "Tensor.apply",
        "set_flags",
    ],
)
def test_a_name_resolves_only_to_public_tensor_operations(lab, tmp_path, name):
    framework = name.partition(".")[0] if name.startswith(("torch.", "jax.")) else "paddle"
    for arguments in (f"'{tmp_path}/file', Tensor.int8((1,))", f"Tensor.int8((1,)), '{tmp_path}/file'"):
        verdict = lab.judge(f"{name}({arguments})", framework, None)
        assert (verdict.outcome, "unknown" in verdict.reason) == ("invalid", True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_compiled_against_eager(lab, framework):
    verdict = lab.judge(MATMUL, f"{framework},mode=compiled", framework)
    assert (verdict.outcome, len(verdict.tensors)) == ("passed", 3), verdict.reason
    for mode, compiling in (("compiled", 1), ("eager,staged=false", 0)):
        assert (
            lab.values("is_compiling(Tensor.float32((1,)).values(0.0))", f"{framework},mode={mode}")["out"]
            == compiling
        )


def test_mixed_precision(lab):
    verdict = lab.judge(MATMUL, "torch,amp=bfloat16", "torch")
    assert (verdict.outcome, [tensor.output.dtype.name for tensor in verdict.tensors]) == (
        "passed",
        ["bfloat16", "float32", "float32"],
    )
    assert verdict.tensors[0].metrics.max_abs > 1e-3
    assert lab.judge(MATMUL, "planted_zeros", "torch,amp=bfloat16").outcome == "mismatch"


def test_a_repeat_wants_the_same_bits(lab):
    text = "exp(Tensor.float32((64,)))"
    assert lab.judge(text, "planted_noise").passed
    verdict = lab.judge(text, "planted_noise", repeat=True)
    assert (verdict.outcome, verdict.cause, verdict.culprit) == (
        "mismatch",
        "not repeatable",
        "planted_noise",
    )
    for framework in FRAMEWORKS:
        assert lab.judge(
            "nn.dropout(Tensor.float32((64,)).state(need_grad=True))", framework, None, repeat=True
        ).passed


def run_example(folder, **options):
    return subprocess.run(
        [sys.executable, "-m", "pytest", "--tscase", "cases.txt"],
        cwd=folder,
        capture_output=True,
        text=True,
        **options,
    )


@pytest.mark.integration
def test_the_example_of_a_fused_kernel(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "fused_kernel", tmp_path / "repo")
    assert "2 passed" in run_example(folder).stdout
    kernel = folder / "kernels" / "bias_silu.py"
    kernel.write_text(kernel.read_text().replace("context.scale * cotangent", "cotangent"))
    spoilt = run_example(folder).stdout
    assert "1 failed, 1 passed" in spoilt
    assert "culprit: fused" in spoilt


@pytest.mark.parametrize("package", ["mylib", "src/mylib"])
def test_an_adapter_imports_the_repos_own_package(project, run, package):
    (project.path / package).mkdir(parents=True)
    (project.path / package / "__init__.py").write_text("def twice(x): return x + x")
    (project.mkdir("kernels") / "mine.py").write_text("import mylib\ndef twice(x): return mylib.twice(x)")
    project.makefile(".toml", ops="[twice]\nparams = 'x'\ntorch = { adapter = 'mine.twice' }")
    settings = project.path / "pyproject.toml"
    text = settings.read_text().replace("catalog = [", "catalog = ['ops.toml', ")
    settings.write_text(text.replace("adapters = [", "adapters = ['kernels', "))
    sides = ("--tscase-target=faulty", "--tscase-reference=quick")
    assert run(*sides, lines=["twice(Tensor.float32((3,)))"]).outcomes == ["passed"]


@pytest.mark.integration
def test_the_example_of_a_backend(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "numpy_backend", tmp_path / "repo")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--quiet",
            "--python",
            sys.executable,
            "--target",
            tmp_path / "site",
            folder,
        ],
        check=True,
    )
    assert "2 passed" in run_example(folder, env=with_path(tmp_path / "site")).stdout


def test_a_difference_that_staging_causes_is_not_held_against_eager_jax(lab):
    """Compiled as one function, the maximum is computed twice with different rounding, and loses its gradient."""
    text = "audio.functional.power_to_db(spect=Tensor.float32((3, 5)).values([6.65523624420166, 13.001277923583984, 11.75609016418457, 4.720188617706299, 1.8964900970458984, 6.762619972229004, 3.4792819023132324, 6.015115737915039, 3.2710299491882324, 6.614720821380615, 2.561372756958008, 13.081432342529297, 1.2837834358215332, 5.227010726928711, 1.716463565826416]).state(need_grad=True), ref_value=2.0, top_db=6.0)"
    assert lab.judge(text, "jax").passed
    staged = lab.judge(text, "jax,staged=true")
    assert staged.passed != any("op by op" in note for note in lab.judge(text, "jax").notes)
