"""Whatever the release stored opens whole."""

import json

import pytest

LOGGED_FILES = ("own.txt", "hanging.txt", "slowed.txt", "mild.txt", "mapped.tscase")
GATE = ("--tscase-baseline=baseline.json", "--tscase-fail-on-regression")


def collected(repo, file):
    lines = repo.pytest("--collect-only", f"--tscase={file}").stdout.splitlines()
    return sorted(line.rpartition("::")[2] for line in lines if "::" in line)


def missing_lines(released, printed):
    """A later release may print more, but not less and not otherwise."""
    return [line for line in released.splitlines() if line not in printed.splitlines()]


@pytest.mark.parametrize("name", ["version_1", "mapped"])
def test_a_packed_file_unpacks_to_the_same_text(repo, name):
    assert repo.tensorspec("unpack", f"{name}.tscase").stdout == repo.text(f"{name}.unpacked.txt")


@pytest.mark.parametrize("file", ["version_1.txt", "version_1.tscase", "version_1.unpacked.txt"])
def test_cases_keep_their_ids(repo, file):
    assert collected(repo, file) == sorted(repo.text("version_1.ids.txt").splitlines())


def test_the_log_gives_the_same_report(repo):
    done = repo.tensorspec("report", "log.jsonl", "--markdown", "new.md", "--html", "new.html")
    assert done.returncode == 0, done.stderr
    # The release put bad lines into the block of commands as they were. They are now comments there.
    assert missing_lines(repo.text("report.md"), repo.text("new.md").replace("# case: ", "")) == []
    page = repo.text("new.html")
    assert [record["id"] for record in repo.records("log.jsonl") if record["id"][-16:] not in page] == []


def test_a_resumed_run_skips_every_case_and_gives_the_same_summary(repo):
    stored = repo.text("log.jsonl")
    # The log names each known difference by its absolute path, so it moves with the repo.
    (repo.path / "log.jsonl").write_text(stored.replace("/repo/", f"{repo.path}/"))
    files = [f"--tscase={file}" for file in LOGGED_FILES]
    done = repo.pytest(*files, *GATE, "--tscase-log=log.jsonl", "--tscase-resume")
    summary = repo.text("resumed.txt").partition("no tests ran")[0]
    assert missing_lines(summary, done.stdout) == []
    assert "no tests ran" in done.stdout
    assert (done.returncode, repo.text("log.jsonl")) == (1, stored)


def test_a_torn_log_is_resumed_where_it_ends(repo):
    first, second, *_ = repo.text("log.jsonl").splitlines(keepends=True)
    (repo.path / "log.jsonl").write_text(first + second[:100])
    (repo.path / "own.txt").write_text("".join(f"{json.loads(line)['case']}\n" for line in (first, second)))
    done = repo.pytest("--tscase=own.txt", "--tscase-log=log.jsonl", "--tscase-resume")
    assert (done.returncode, "1 passed in" in done.stdout) == (0, True), done.stdout
    kept, appended = repo.records("log.jsonl")
    assert (kept, appended["id"]) == (json.loads(first), json.loads(second)["id"])


def test_updating_part_of_the_baseline_keeps_the_other_entries(repo):
    stored = json.loads(repo.text("baseline.json"))
    done = repo.pytest("--tscase=mild.txt", "--tscase-baseline=baseline.json", "--tscase-update-baseline")
    assert done.returncode == 0, done.stdout
    cases = json.loads(repo.text("baseline.json"))["cases"]
    assert list(cases.pop("mild.txt")) == ["clamp_negatives-aa009ff9d1052a93[candidate]"]
    assert cases == stored["cases"]


def test_a_paddleapitest_folder_is_continued(repo):
    def lists():
        return {path.name: path.read_text() for path in (repo.path / "test_log").glob("api_config_*.txt")}

    stored_lists, stored_results = lists(), repo.records("test_log/results.jsonl")
    new_line = "paddle.abs(Tensor([7],\n"
    (repo.path / "configs.txt").write_text(repo.text("configs.txt") + new_line)
    flags = ("--accuracy=True", "--test_cpu=True", "--api_config_file=configs.txt", "--log_dir=test_log")
    repo.tensorspec("paddleapitest", *flags)
    stored_lists["api_config_invalid.txt"] += new_line
    assert lists() == stored_lists
    assert repo.text("test_log/checkpoint.txt") == repo.text("configs.txt")
    assert repo.records("test_log/results.jsonl")[:-1] == stored_results
    assert "tensorspec: 6 results, 3 failed" in repo.tensorspec("report", "test_log/results.jsonl").stdout
