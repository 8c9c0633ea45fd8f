import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from support import tensorspec

X = np.array([1e-5, -1e-5], "float32")


@pytest.fixture
def folders(tmp_path):
    for side, g in (("a", X), ("b", -X)):
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "g.npy", g)
        np.save(tmp_path / side / "w.npy", np.ones(3))
    return tmp_path / "a", tmp_path / "b"


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ([], 1),
        (["--diff-threshold", "0.0085"], 1),
        (["--diff-threshold=2"], 0),
        (["--diff-threshold", "g.*", "rel <= 0.0085", ".*", "rel <= 0.001"], 1),
        (["--diff-threshold", "g.*", "rel <= 0.0085 or max_abs <= 1e-4", ".*", "rel <= 0.001"], 0),
    ],
)
def test_thresholds(folders, words, status):
    finished = tensorspec("compare", *folders, *words)
    assert finished.returncode == status
    assert "max_abs 2e-05, mean_abs 2e-05, rel 2" in finished.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["g", "rel < 3"], "catch-all"),
        (["g", "rel < 3", ".*"], "pairs"),
        ([], "pairs"),
        ([".*", "abs(rel) < 1"], "unknown name 'abs'"),
        (["(", "1"], "not a regular"),
    ],
)
def test_bad_thresholds(folders, words, message):
    finished = tensorspec("compare", *folders, "--diff-threshold", *words)
    assert (finished.returncode, finished.stdout, message in finished.stderr) == (2, "", True)


def test_formats_pair_by_name_and_a_lone_tensor_fails(tmp_path):
    tensors = {"w": np.arange(6.0).reshape(2, 3), "n": np.arange(3), "empty": np.zeros((0, 2), "float32")}
    np.savez_compressed(tmp_path / "a.npz", **tensors)
    save_file(tensors, tmp_path / "b.safetensors")
    assert tensorspec("compare", tmp_path / "a.npz", tmp_path / "b.safetensors").stdout.endswith(
        "3 passed, 0 failed\n"
    )
    save_file(tensors | {"extra": X.astype(ml_dtypes.bfloat16)}, tmp_path / "b.safetensors")
    finished = tensorspec("compare", tmp_path / "a.npz", tmp_path / "b.safetensors")
    assert (
        finished.returncode,
        "extra: bfloat16" in finished.stdout,
        "only the target has it" in finished.stdout,
    ) == (1, True, True)


def test_names_that_collide_take_their_files_stem(folders):
    for folder in folders:
        for step in (0, 1):
            np.savez(folder / f"step{step}.npz", loss=X)
    assert "step1/loss: float32 (2,), agrees" in tensorspec("compare", *folders).stdout


def test_two_single_arrays_are_a_pair_whatever_their_names(folders):
    np.save(folders[1] / "other.npy", X)
    assert tensorspec("compare", folders[0] / "g.npy", folders[1] / "other.npy").returncode == 0


def test_files_that_cannot_be_read(folders, tmp_path):
    np.save(folders[1] / "g.npy", np.array([print], object))
    (tmp_path / "cut.safetensors").write_bytes(b"\x40\0\0\0\0\0\0\0{")
    (tmp_path / "empty").mkdir()
    for path, message in (
        (folders[1], "Python objects"),
        (tmp_path / "cut.safetensors", "not a readable"),
        (tmp_path / "empty", "holds no tensors"),
    ):
        finished = tensorspec("compare", folders[0], path)
        assert (finished.returncode, message in finished.stderr) == (2, True), finished.stderr
