"""Files as numpy, safetensors and the real torch write them."""

import shutil
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from support.dumps import X, line, names, run_script

from framework_workers.datagen.storage import decode
from pytest_tensorspec.runtime.saved import saved_tensors

FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
SAVING = f"""
import os, numpy as np, torch

x = torch.arange(-12.0, 12).reshape(4, 6) / 4
z = torch.complex(x, x + 1)
tensors = {{
    "transposed": x.T, "slice": x[1:, ::2], "expanded": x[0].expand(3, 6), "scalar": x[1, 1], "empty": x[:0],
    "parameter": torch.nn.Parameter(x), "conjugated": z.conj(), "negated": z.clone().conj().imag, "bool": x > 0,
    **{{name: x.abs().to(getattr(torch, name)) for name in ["float64", "float16", "int8", "int64", "uint16"]}},
}}
narrow = {{name: x.to(getattr(torch, name)) for name in {["bfloat16", *FLOAT8]}}}
torch.save(tensors | narrow, "all.pt")
plain = tensors | {{name: each.float() for name, each in narrow.items()}}
np.savez("all.npz", **{{name: each.numpy(force=True) for name, each in plain.items()}})

model = torch.nn.Linear(3, 2)
torch.save({{"model": model.state_dict(), "step": 3, "tag": "best", "pair": (x, [x, None])}}, "checkpoint.pth")
torch.save(model, "whole.pt")
torch.save(x.to_sparse(), "sparse.pt")
torch.save(x, "old.pt", _use_new_zipfile_serialization=False)

class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)

torch.save({{"x": x, "object": MakesAFolder()}}, "code.pt")

for side, start in ("a", 1), ("b", 95):
    os.mkdir(side)
    for layer in range(12):
        fields = dict(step=0, rank=0, dump_index=start + layer, name=f"layers.{{layer}}.out")
        value = (x * (1.1 if side == "b" and layer in (3, 10) else 1)).bfloat16()
        stem = "___".join(f"{{key}}={{each}}" for key, each in fields.items())
        torch.save({{"value": value, "meta": fields | {{"dtype": value.dtype}}}}, f"{{side}}/{{stem}}.pt")
"""


@pytest.fixture(scope="module")
def by_torch(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("by_torch")
    run_script(lab.python("torch"), SAVING, folder)
    return folder


def values_in(path, **options):
    loaded = {each.name: each.load() for each in saved_tensors(Path(path), **options).tensors}
    return {name: decode(each.array, each.dtype) for name, each in loaded.items()}


@pytest.mark.parametrize("dtype", ["bfloat16", *FLOAT8])
@pytest.mark.parametrize("file", ["x.npy", "x.npz", "x.safetensors"])
def test_narrow_floats_have_their_values(tmp_path, dtype, file):
    bits = np.arange(1 << 16, dtype=np.uint16) if dtype == "bfloat16" else np.arange(256, dtype=np.uint8)
    array, path = bits.view(getattr(ml_dtypes, dtype)), tmp_path / file
    match path.suffix:
        case ".npy":
            np.save(path, array)
        case ".npz":
            np.savez(path, x=array)
        case _:
            save_file({"x": array}, path)
    is_nameless = path.suffix != ".safetensors" and dtype not in ("bfloat16", "float8_e5m2")
    found = values_in(path, raw_dtype=dtype if is_nameless else None)
    np.testing.assert_array_equal(found["x"], array.astype(np.float32))


def test_bytes_with_no_name_are_never_guessed(compare):
    np.save("x.npy", X.astype(ml_dtypes.float8_e4m3fn))
    finished = compare("x.npy", "x.npy")
    assert (finished.status, "give --raw-dtype" in finished.output) == (2, True)


def test_every_layout_and_dtype_of_torch_has_its_values(by_torch):
    found, expected = values_in(by_torch / "all.pt"), np.load(by_torch / "all.npz")
    assert list(found) == list(expected)
    for name in expected:
        assert np.array_equal(found[name], expected[name]), name


def test_a_checkpoint_is_taken_apart(compare, by_torch):
    finished = compare(by_torch / "checkpoint.pth", by_torch / "checkpoint.pth")
    expected = "model.bias model.weight pair.0 pair.1.0 pair.1.1 step tag"
    assert (finished.status, names(finished)) == (0, expected.split())


def test_sglangs_dumps(compare, by_torch):
    finished = compare(by_torch / "a", by_torch / "b")
    assert (finished.status, names(finished, "mismatch")) == (1, ["layers.3.out", "layers.10.out"])
    assert line(finished, "first difference:").startswith("layers.3.out ")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("code.pt", "mkdir"),
        ("whole.pt", "torch.nn.modules.linear.Linear"),
        ("sparse.pt", "only dense tensors"),
        ("old.pt", "before torch 1.6"),
    ],
)
def test_what_needs_code_is_neither_run_nor_passed(compare, by_torch, file, message):
    finished = compare(by_torch / file, by_torch / file)
    assert (finished.status, message in finished.output) == (2, True), finished.output
    assert not Path("ran").exists()


def test_a_file_that_a_kill_cut_short_keeps_its_place(compare, by_torch):
    (cut,) = shutil.copytree(by_torch / "b", Path("b")).glob("*layers.1.out.pt")
    cut.write_bytes(cut.read_bytes()[:300])
    finished = compare(by_torch / "a", "b")
    assert (finished.status, finished.outcomes[:4]) == (2, ["passed", "invalid", "passed", "mismatch"])
    assert "1 earlier tensor(s) could not be compared" in finished.output


def test_a_storage_that_is_too_short_is_not_read_past(compare, by_torch):
    with zipfile.ZipFile(by_torch / "checkpoint.pth") as whole, zipfile.ZipFile("short.pt", "w") as short:
        for name in whole.namelist():
            short.writestr(name, whole.read(name)[: 8 if name.endswith("/data/0") else None])
    assert names(compare(by_torch / "checkpoint.pth", "short.pt"), "invalid") == ["model.weight"]
