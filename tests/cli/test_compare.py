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


def test_linked_folders_and_files_are_compared_under_each_name(folders, tmp_path):
    for folder, g in zip(folders, (X, -X), strict=True):
        (elsewhere := tmp_path / f"{folder.name}_steps").mkdir()
        (folder / "g.npy").unlink()
        np.save(elsewhere / "g.npy", g)
        (folder / "steps").symlink_to(elsewhere)
        (folder / "up").symlink_to("..")
        (folder / "tied.npy").symlink_to("w.npy")
    finished = tensorspec("compare", *folders)
    assert (finished.returncode, "steps/g: " in finished.stdout) == (1, True)
    assert finished.stdout.endswith("2 passed, 1 failed\n")


@pytest.fixture
def equal(folders):
    np.save(folders[1] / "g.npy", X)
    return folders


@pytest.mark.parametrize("name", ["model.pt", "state.pkl", "dump", "loss.txt", "cut.npz", "cut.npy", "link"])
def test_a_file_that_may_hold_tensors_is_never_ignored(equal, name):
    for folder in equal:
        (folder / name).symlink_to("nowhere") if name == "link" else (folder / name).write_text("1.5")
    finished = tensorspec("compare", *equal)
    assert (finished.returncode, "2 passed, 0 failed, " in finished.stdout) == (2, True)
    assert all(word in finished.stderr for word in ("not compared", str(equal[1] / name)))


def test_what_plainly_is_no_tensor_gets_a_note(equal):
    names = ["README.md", "LICENSE", "config.json", ".DS_Store", "._g.npy"]
    for name in names:
        (equal[0] / name).write_text("text")
    finished = tensorspec("compare", *equal)
    assert (finished.returncode, [name for name in names if name not in finished.stderr]) == (0, [])


def test_a_suffix_in_capitals_is_read(folders):
    for folder in folders:
        (folder / "g.npy").rename(folder / "g.NPY")
    assert tensorspec("compare", *folders).stdout.endswith("1 passed, 1 failed\n")


@pytest.mark.parametrize(
    ("member", "status", "said"),
    [
        ("adam", 0, "a: text, equal"),
        ("sgd", 1, "a: text, differs"),
        (X, 1, "a: text, differs"),
        (np.array([{}], object), 2, "not compared: a: "),
        (np.datetime64("2020"), 2, "not compared: a: "),
    ],
)
def test_a_member_that_is_no_tensor_neither_stops_the_rest_nor_passes_unseen(tmp_path, member, status, said):
    np.savez(tmp_path / "a.npz", a="adam", w=X)
    np.savez(tmp_path / "b.npz", a=member, w=X)
    finished = tensorspec("compare", tmp_path / "a.npz", tmp_path / "b.npz")
    assert (finished.returncode, "w: float32 (2,), agrees" in finished.stdout) == (status, True)
    assert said in finished.stdout + finished.stderr
