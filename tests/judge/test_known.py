import pytest
from support import QUICK

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.judge.known import load_differences

CASE = "add(Tensor.float32((3,)).state(need_grad=True), Tensor.float32((3,)).state(need_grad=True))"


@pytest.mark.parametrize(
    ("conditions", "outcome"),
    [
        ("op = 'add'", "known"),
        ("op = 'subtract'", "mismatch"),
        ("op = ['abs', 'add']\ndtype = 'float32'\ndevice = 'cpu'\noutcome = 'mismatch'", "known"),
        ("op = 'add'\ndtype = ['float16', 'float64']", "mismatch"),
        ("op = 'add'\ndevice = 'cuda'", "mismatch"),
        ("op = 'add'\noutcome = 'crash'", "mismatch"),
        ("op = 'add'\ncause = 'results_differ'\nseverity = ['wrong', 'precision']", "known"),
        ("op = 'add'\ncause = 'side_failed'", "mismatch"),
        ("op = 'add'\nseverity = ['tail', 'crash']", "mismatch"),
        ("op = 'add'\nversions = { paddle = '>=3,<4', torch = '*' }", "known"),
        ("op = 'add'\nversions = { paddle = '<3' }", "mismatch"),
        ("op = 'add'\nversions = { jax = '*' }", "mismatch"),
        ("op = 'add'\ntensor = 'grad.*'", "known"),
        ("op = 'add'\ntensor = 'grad.x'", "mismatch"),
        (
            "op = 'add'\ntensor = 'grad.x'\nreason = 'a'\n[[difference]]\nop = 'add'\ntensor = 'grad.y'",
            "known",
        ),
        (f"case = '{CASE}'", "known"),
        (f"case = '{read_entry(CASE).id}'", "known"),
        (f"case = '{CASE.replace('3,', '4,')}'", "mismatch"),
    ],
)
def test_an_entry_explains_only_what_it_matches(lab, tmp_path, monkeypatch, conditions, outcome):
    (tmp_path / "known.toml").write_text(f"[[difference]]\n{conditions}\nreason = 'it is planted'\n")
    monkeypatch.setitem(
        lab.runner.known._by_case_file, None, load_differences(tmp_path / "known.toml", lab.runner.catalog)
    )
    assert lab.judge(CASE, "planted_gradients").outcome == outcome
    assert lab.judge(CASE).outcome == "passed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[difference]]\nop = 'add'", "needs a reason"),
        ("[[difference]]\nop = 'add'\nreason = ' '", "needs a reason"),
        ("[[difference]]\nreason = 'a'", "needs an op or a case"),
        ("[[difference]]\nop = 'nn.sofmax'\nreason = 'a'", "did you mean 'nn.softmax'"),
        ("[[difference]]\nop = 'add'\ndtypes = 'int8'\nreason = 'a'", "did you mean 'dtype'"),
        ("[[difference]]\nop = 'add'\ndtype = 'Float32'\nreason = 'a'", "did you mean 'float32'"),
        ("[[difference]]\nop = 'add'\ndtype = []\nreason = 'a'", "empty list"),
        ("[[difference]]\nop = 'add'\nversions = { paddle = 3.3 }\nreason = 'a'", "a version is a string"),
        ("[[difference]]\nop = 'add'\ntensor = '('\nreason = 'a'", "unterminated"),
        ("[[difference]]\ncase = 'open(\"x\").read()'\nreason = 'a'", "neither an id nor"),
        ("[[difference]]\nop = 'add'\ncheck = 'slop'\nreason = 'a'", "did you mean 'slope'"),
        ("[[differences]]", "did you mean 'difference'"),
        ("version = 2", "upgrade"),
    ],
)
def test_bad_files(lab, tmp_path, text, message):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_differences(tmp_path / "known.toml", lab.runner.catalog)


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "known.toml").write_bytes(
        "[[difference]]\r\nop = 'add'\r\nreason = '溢出'\r\n".encode("utf-16")
    )
    assert [entry.reason for entry in load_differences(tmp_path / "known.toml", Catalog())] == ["溢出"]


def test_the_summary_names_entries_that_explain_nothing(run, project):
    entries = [("misbehave", "int8", "still true"), ("misbehave", "int16", "mended"), ("abs", "int8", "gone")]
    (project.path / "k.toml").write_text(
        "".join(
            f"[[difference]]\nop = '{op}'\ndtype = '{dtype}'\nreason = '{why}'\n"
            for op, dtype, why in entries
        )
    )
    lines = ["misbehave(Tensor.int8((2,)), 'wrong')", "misbehave(Tensor.int16((2,)))"]

    def stale(*options):
        finished = run(*QUICK, "--tscase-known=k.toml", *options, lines=lines)
        assert (finished.status, finished.outcomes) == (0, ["known", "passed"])
        return [line.rpartition(": ")[2] for line in finished.output.splitlines() if line.startswith("stale")]

    assert stale() == ["mended", "gone"]
    assert stale("--tscase-op=misbehave") == ["mended"]
