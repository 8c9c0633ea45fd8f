import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from support import QUICK, tensorspec

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
HOSTILE = "</script><img src=x onerror=document.title=1> | `a` it's"
LINES = [
    "misbehave(Tensor.float32((8, 16)))",
    "misbehave(Tensor.float64((8, 16)), 'wrong')",
    "misbehave(Tensor.float32((2,)), 'segfault')",
    f"misbehave(Tensor.float32((3,)), 'raise', {HOSTILE!r})",
    "misbehave(Tensor.float32((4,)), 'slow')",
]
DRIVER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const settle = () => new Promise((done) => setTimeout(done, 400));
const type = (words) => {
  const box = document.querySelector("input");
  box.value = words;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  return settle();
};
(async () => { STEPS })().catch(String).then((seen) => {
  document.documentElement.replaceChildren(Object.assign(document.createElement("samp"), { textContent: JSON.stringify(seen) }));
});
</script>"""


def browse(page, steps):
    """What `steps` return, when they run in the loaded page."""
    if BROWSER is None:
        pytest.skip("no chromium, chromium-browser or google-chrome is on the PATH")
    driven = page.with_name("driven.html")
    driven.write_text(page.read_text() + DRIVER.replace("STEPS", steps))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    flags = [
        *flags.split(),
        f"user-data-dir={page.parent / 'profile'}",
        "virtual-time-budget=20000",
        "dump-dom",
    ]
    flags += ["no-sandbox"] * (os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags), driven.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(html.unescape(re.search("<samp>(.*)</samp>", shown, re.DOTALL)[1]))


@pytest.fixture
def finished(run):
    return run(*QUICK, "--tscase-html=page.html", "--tscase-time", "--tscase-fail-on-regression", lines=LINES)


def test_the_page_in_a_browser(finished, project):
    seen = browse(
        project.path / "page.html",
        """
        const seen = { totals: texts("#totals button"), changes: texts("#changes button.neutral"), cells: texts("#matrix td"), timings: texts("#timings td") };
        for (const each of all("#failures details")) each.open = true;
        await settle();
        seen.commands = texts("#failures .command pre");
        seen.bars = all("#failures .strip i").map((bar) => bar.offsetHeight > 0);
        seen.foreign = all("img, [src], [href]").length + performance.getEntriesByType("resource").length;
        await type("SIGSEGV");
        seen.typed = texts("#results summary");
        document.querySelector("[type=reset]").click();
        await settle();
        all("#matrix td button").at(-1).click();
        return { ...seen, clicked: texts("#count") };
        """,
    )
    assert seen["totals"] == ["2passed", "1mismatch", "1error", "1crash"]
    assert seen["changes"] == ["5untracked"]
    assert seen["cells"] == ["misbehave", "✗ 2/4", "✗ 0/1"]
    assert "slow" in seen["timings"][0]
    reruns = [record["rerun"] for record in finished.records if "rerun" in record]
    assert sorted(map(shlex.split, seen["commands"])) == sorted(map(shlex.split, reruns))
    assert seen["bars"] == [True] + [False] * 63
    assert seen["foreign"] == 0
    assert ["segfault" in each for each in seen["typed"]] == [True]
    assert seen["clicked"] == ["1 of 5 results"]


@pytest.mark.slow
def test_a_page_of_100_000_results_draws_few_and_finds_any(finished, project):
    with (project.path / "large.jsonl").open("w") as log:
        for at in range(100_000):
            record = finished.records[0 if at % 10 else 1]
            print(json.dumps(record | {"id": f"case-{at:06}", "op": f"op{at % 701}"}), file=log)
    assert tensorspec("report", "large.jsonl", "--html=large.html", "--markdown=large.md").returncode == 0
    assert (project.path / "large.md").stat().st_size < 30_000
    steps = """
        const before = [texts("#totals button"), all("*").length < 3000];
        await type("case-099990");
        return [...before, texts("#count"), all("#failures .command").length];
    """
    assert browse(project.path / "large.html", steps) == [
        ["90,000passed", "10,000mismatch"],
        True,
        ["1 of 100,000 results"],
        1,
    ]


def test_markdown_joins_logs_and_keeps_its_tables_whole(finished, project):
    lines = (project.path / "log.jsonl").read_text().splitlines(keepends=True)
    broken = json.loads(lines[3]) | {"baseline": "new_runtime_failure"}
    (project.path / "1.jsonl").write_text("".join(lines[:2]))
    (project.path / "2.jsonl").write_text("".join([*lines[1:3], json.dumps(broken) + "\n", lines[4]]))
    text = tensorspec("report", "1.jsonl", "2.jsonl").stdout
    assert text.startswith("## tensorspec: 5 results, 3 failed, 1 regressed\n")
    assert "| faulty | 2 | 1 | 1 | 1 |" in text
    (row,) = (line for line in text.splitlines() if line.startswith("| new_runtime_failure"))
    assert re.findall(r"(?<!\\)[|<`]", row) == ["|"] * 4
    assert finished.records[1]["rerun"] in text.splitlines()
    assert "### Speed against the reference" in text


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("", (), "there is no result in log"),
        ("hello\n", (), "log:1 is not a line of a tensorspec log"),
        ("", ("missing",), "cannot read the log missing"),
        ("", ("--html=log",), "would be overwritten"),
    ],
)
def test_bad_logs(tmp_path, content, words, message):
    (tmp_path / "log").write_text(content)
    done = tensorspec("report", "log", *words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)
