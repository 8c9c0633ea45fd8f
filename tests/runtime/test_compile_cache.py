"""Compiled code is kept between runs, and never served to another build."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PYPROJECT, Lab

from framework_workers.backends import code_store
from framework_workers.backends.code_store import Store
from pytest_tensorspec.config.settings import load_settings

CASE = "square(Tensor.float32((5,)).state(need_grad=True))"


def entries(folder):
    """An entry that is compiled again is a new file."""
    return {path: path.stat().st_ino for path in Path(folder).rglob("*.xla")}


def test_an_entry_is_found_only_whole_and_by_the_same_build(tmp_path):
    store = Store(tmp_path / "code", b"build")
    store.put("key", b"value")
    assert (store.get("key"), store.get("other")) == (b"value", None)
    assert Store(tmp_path / "code", b"other build").get("key") is None
    (path,) = entries(tmp_path)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + b"?"):
        path.write_bytes(damaged)
        assert store.get("key") is None
    store.put("key", b"value")
    assert store.get("key") == b"value"


def test_code_that_others_can_write_is_not_run(tmp_path):
    store = Store(tmp_path / "code", b"")
    store.put("key", b"value")
    assert (tmp_path / "code").stat().st_mode & 0o777 == 0o700
    next(iter(entries(tmp_path))).chmod(0o666)
    assert store.get("key") is None
    (tmp_path / "code").chmod(0o777)
    with pytest.raises(PermissionError, match="others can write"):
        Store(tmp_path / "code", b"")


def test_the_size_is_bounded_under_several_writers(tmp_path, monkeypatch):
    monkeypatch.setattr(code_store, "MOST_BYTES", 256 * 3000)
    store = Store(tmp_path / "code", b"")

    def put_and_get(number):
        key = str(number // 2)
        store.put(key, key.encode().ljust(1000))
        return store.get(key) in (None, key.encode().ljust(1000))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(put_and_get, range(3000)))
    assert 256 * 1000 < sum(path.stat().st_size for path in entries(tmp_path)) <= 256 * 3000
    store.put("large", bytes(3000))
    assert store.get("large") is None


@pytest.mark.parametrize(
    ("variable", "key", "folder"),
    [("", "false", None), ("0", "'code'", None), ("", "'code'", "code"), ("mine", "false", "mine")],
)
def test_it_can_be_moved_or_switched_off(tmp_path, monkeypatch, variable, key, folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSORSPEC_COMPILE_CACHE", variable)
    (tmp_path / "pyproject.toml").write_text(f"[tool.tensorspec]\ncompile_cache = {key}")
    assert load_settings([tmp_path]).compile_cache == (folder and tmp_path / folder)


@pytest.fixture
def make_lab(tmp_path, monkeypatch):
    """Of a JAX named `built`, whose compiler has a library that a test can change: `tmp_path / "pass.so"`."""
    monkeypatch.setenv("TENSORSPEC_COMPILE_CACHE", str(tmp_path / "code"))
    maps = Path("/proc/self/maps").read_text().split()
    shutil.copy(next(word for word in maps if "/libm.so" in word or "/libm-" in word), tmp_path / "pass.so")
    labs = []

    def make(**env):
        env["LD_PRELOAD"] = str(tmp_path / "pass.so")
        variables = ", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())
        table = f'[tool.tensorspec.targets.built]\nframework = "jax"\nenv = {{ {variables} }}\n'
        labs.append(Lab(tmp_path, PYPROJECT + table))
        return labs[-1]

    yield make
    for each in labs:
        each.close()


def compiles(lab, folder, target="built"):
    """Whether a fresh worker has to compile the case, and keeps that."""
    before = entries(folder)
    lab.runner.pool.restart()
    assert lab.judge(CASE, target, "exact").passed
    return entries(folder) != before


def change_in_place(library):
    """With the same size, modification time and inode."""
    status = library.stat()
    with library.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\1")
    os.utime(library, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.integration
def test_a_changed_build_is_not_served_from_the_cache(make_lab, tmp_path):
    assert compiles(make_lab(), tmp_path)
    older = make_lab()
    assert not compiles(older, tmp_path)
    change_in_place(tmp_path / "pass.so")
    # Its supervisor still has the old code, so what it compiles must not pass for the new build's.
    assert not compiles(older, tmp_path)
    assert "has changed" in older.runner.pool.worker(older.settings.target("built")).info["compile_cache"]
    assert compiles(make_lab(), tmp_path)


@pytest.mark.integration
@pytest.mark.slow
def test_other_flags_and_torn_entries_are_compiled_again(make_lab, tmp_path):
    lab = make_lab()
    assert compiles(lab, tmp_path)
    for path in entries(tmp_path):
        path.write_bytes(path.read_bytes()[:200])
    assert (compiles(lab, tmp_path), compiles(lab, tmp_path)) == (True, False)
    assert compiles(make_lab(XLA_FLAGS="--xla_cpu_enable_fast_math=true"), tmp_path)
    assert compiles(make_lab(MY_PASS="on"), tmp_path)
    assert not compiles(make_lab(XLA_FLAGS=f"--xla_dump_to={tmp_path}/dumps"), tmp_path)
    assert list((tmp_path / "dumps").glob("*jit_outputs*"))


@pytest.mark.integration
@pytest.mark.slow
@pytest.mark.parametrize("key", ["mode=compiled", "staged=false"])
def test_no_cache_stands_in_for_a_compiler_under_test_or_confirms_a_mismatch(make_lab, tmp_path, key):
    own = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "own"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    assert not compiles(make_lab(**own), tmp_path, f"built,{key}")
    assert not list(tmp_path.glob("own/*"))


@pytest.mark.integration
@pytest.mark.slow
def test_a_compiler_pass_of_the_users_runs_in_every_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORSPEC_COMPILE_CACHE", str(tmp_path / "code"))
    (tmp_path / "ops.toml").write_text('[mine]\nparams = "x"\njax = { adapter = "passes.double" }')
    (tmp_path / "passes.py").write_text(
        "import pathlib, jax.extend.xla\n"
        f"touch = lambda module: pathlib.Path({str(tmp_path / 'ran')!r}).touch()\n"
        "jax.extend.xla.register_hlo_module_transformation(touch, name='mine', platforms='cpu')\n"
        "def double(x): return x + x\n"
    )
    for _ in range(2):
        lab = Lab(tmp_path, '[tool.tensorspec]\ncatalog = "ops.toml"\nadapters = "."')
        assert lab.judge("mine(Tensor.float32((3,)))", "jax", None).passed
        lab.close()
        (tmp_path / "ran").unlink()
