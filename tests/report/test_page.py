"""The HTML report in Chromium, worked with the mouse and the keyboard."""

import json
import shlex
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import tensorspec

from pytest_tensorspec.report.page import Page
from pytest_tensorspec.report.records import record_from_json

pytestmark = pytest.mark.integration

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
LONG_REASON = "the kernel is unregistered " * 20 + "and that is all"
IS_UNCOVERED = """(element) => {
    const { left, top, bottom } = element.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(left + 4, y)));
}"""


def result(op, outcome="passed", dtypes=("float32",), number=0, **fields):
    plain = {"file": None, "line": None, "reason": None, "culprit": None, "culprit_side": None, "tensors": []}
    plain |= {"target": "paddle", "reference": "torch", "seed": 0, "versions": {}, "seconds": 0.0}
    own = {"id": f"{op}-{number}", "op": op, "case": f"{op}({number})", "outcome": outcome, "dtypes": dtypes}
    return record_from_json(plain | own | fields)


def failure(op, severity="wrong", culprit="paddle", **fields):
    outcome = "crash" if severity == "crash" else "mismatch"
    fields = {"cause": "out: values", "rerun": f"tensorspec run --case {op}"} | fields
    return result(op, outcome, severity=severity, culprit=culprit, **fields)


def tensor(error):
    errors = {"max_abs": error, "mean_abs": error, "rel": error, "identical": not error}
    return errors | {
        "name": "out",
        "passed": True,
        "rule": "default",
        "dtype": "float32",
        "shape": [],
        "kind": "output",
    }


def written(records, folder):
    report = Page()
    for each in records:
        report.add(each)
    report.write(folder / "page.html")
    return (folder / "page.html").as_uri()


RESULTS = [
    *(result(f"op{at}") for at in range(130)),
    *(failure("erf", "tail", "torch", number=at) for at in range(3)),
    failure("tanh", reason=LONG_REASON),
    failure("tanh", reference="jax"),
    failure("svd", "crash", None),
    result("cos", "known", severity="wrong"),
    result(
        "add", "unsupported", cause_kind="no_kernel", side="target", cause="no kernel", reason=LONG_REASON
    ),
    result("angle", "unsupported", cause_kind="no_kernel", side="reference", cause="torch has no kernel"),
    result("asin", "unsupported", cause_kind="no_mapping", side="reference", cause="no mapping to torch"),
    result("where", dtypes=("bool", "float16")),
    result("where", dtypes=("bool", "int32"), number=1),
    result("embedding", dtypes=("int64", "float16")),
]


@pytest.fixture(scope="module")
def tab():
    if BROWSER is None:
        pytest.skip("no chromium, chromium-browser or google-chrome is on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=FLAGS.split())
        tab = browser.new_page(viewport={"width": 900, "height": 600})
        tab.set_default_timeout(300_000)
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert errors == []


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    return written(RESULTS, tmp_path_factory.mktemp("page"))


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    return tab


def texts(page, selector):
    return page.evaluate("(s) => [...document.querySelectorAll(s)].map((each) => each.textContent)", selector)


def shown(page):
    return int(texts(page, "#count")[0].split()[0].replace(",", ""))


def follow(page, link):
    page.click(link)
    page.wait_for_function("() => history.state")


def has_clear_focus(page):
    return page.evaluate(f"({IS_UNCOVERED})(document.activeElement)")


def test_the_page_of_a_real_run(finished, project, tab):
    tab.goto((project.path / "page.html").as_uri())
    assert texts(tab, "#totals .cards a") == ["3 failed", "2 passed"]
    assert texts(tab, "#changes .cards a") == ["5 untracked"]
    assert texts(tab, "#matrix tbody tr > *") == ["misbehave", "✗ 2/4", "✗ 0/1"]
    assert "slow" in texts(tab, "#timings td")[0]
    tab.evaluate("document.querySelectorAll('#failures details').forEach((each) => (each.open = true))")
    tab.wait_for_selector("#failures .command >> nth=2")
    reruns = [record["rerun"] for record in finished.records if "rerun" in record]
    assert sorted(map(shlex.split, texts(tab, "#failures .command pre"))) == sorted(map(shlex.split, reruns))
    bars = tab.locator("#failures .strip i").evaluate_all("(bars) => bars.map((bar) => bar.offsetHeight > 0)")
    assert bars == [True] + [False] * 63
    foreign = "document.querySelectorAll('img, [src], [href]:not([href^=\"#\"])').length"
    assert tab.evaluate(f"{foreign} + performance.getEntriesByType('resource').length") == 0
    tab.fill("[name=words]", "SIGSEGV")
    assert ["segfault" in each for each in texts(tab, "#results summary")] == [True]


def test_failures_are_counted_and_grouped_by_their_sides_with_the_gravest_first(page):
    assert texts(page, "#totals .cards a") == ["6 failed", "1 known", "3 skipped", "133 passed"]
    assert texts(page, "#failures h2") == ["6 failures in 4 groups"]
    assert texts(page, "#failures summary > .tag") == ["crash", "wrong", "wrong", "tail"]
    assert texts(page, "#failures summary > .quiet")[1:3] == [
        "paddle against torch, culprit paddle",
        "paddle against jax, culprit paddle",
    ]
    assert texts(page, "#matrix h3") == ["paddle against torch", "paddle against jax"]


def test_filters_by_status_severity_and_culprit(page):
    page.select_option("[name=status]", "failed")
    assert shown(page) == 6
    page.select_option("[name=culprit]", "unknown")
    assert texts(page, "#results summary code") == ["svd(0)"]
    page.click("#clear")
    follow(page, "#totals >> text=2 wrong")  # The known difference is as grave, and is not among them.
    assert texts(page, "#results summary code") == ["tanh(0)"] * 2
    assert page.input_value("[name=severity]") == "wrong"


def test_back_and_forward_keep_the_controls_and_the_results_together(page):
    def state():
        return page.input_value("[name=culprit]"), page.input_value("[name=words]"), shown(page)

    page.select_option("[name=culprit]", "torch")
    page.locator("[name=words]").press_sequentially("(1)")
    page.goto("about:blank")
    page.go_back()
    assert state() == ("torch", "(1)", 1)
    page.go_back()
    assert state() == ("torch", "", 3)
    page.go_back()
    assert state() == ("", "", len(RESULTS))
    page.go_forward()
    assert state() == ("torch", "", 3)


def test_links_open_one_failure_or_one_group(page, address):
    page.click("#failures summary:has-text('erf')")
    group = page.get_attribute("text=A link to this group", "href")
    page.click("#failures summary:has-text('against jax')")
    follow(page, "#failures a:text('tanh-0')")
    page.reload()
    assert (shown(page), texts(page, "#failures .command pre")) == (1, ["tensorspec run --case tanh"])
    page.goto(address + group)
    assert texts(page, "#results summary code") == ["erf(0)", "erf(1)", "erf(2)"]
    follow(page, "#chips a")
    assert shown(page) == len(RESULTS)


def test_a_link_from_another_run_shows_why_nothing_matches(tab, address):
    tab.goto(f"{address}#op=gone&colour=<img>")
    assert (shown(tab), tab.is_visible("#nothing")) == (0, True)
    assert (tab.input_value("[name=op]"), texts(tab, "#chips a")) == ("gone", ["colour: <img> ×"])


def test_filtering_while_scrolled_brings_the_results_into_view(page):
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.select_option("[name=status]", "passed")
    assert page.locator("#totals .cards a").evaluate(IS_UNCOVERED)
    follow(page, "#matrix td a >> nth=20")
    assert (shown(page), page.locator("#totals .cards a").evaluate(IS_UNCOVERED)) == (1, True)


def test_the_matrix(page):
    page.click("#matrix .more")
    head, *rows = page.locator("#matrix table >> nth=0").evaluate(
        "(table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    cells = {
        op: {dtype: text for dtype, text in zip(head[1:], row, strict=True) if text} for op, *row in rows
    }
    assert cells.keys() == {each.op for each in RESULTS}
    assert cells["where"] == {"float16": "1/1", "int32": "1/1"}
    assert cells["embedding"] == {"float16": "1/1"}
    gaps = [cells[op]["float32"] for op in ("add", "angle", "asin")]
    assert gaps == ["no kernel", "no ref.", "no mapping"]
    assert {*gaps} < {*texts(page, "#matrix .legend .tag")}
    page.locator("#matrix th:text('op100')").evaluate("(cell) => cell.scrollIntoView()")
    assert page.locator("#matrix th:text-is('float16')").evaluate(IS_UNCOVERED)


@pytest.mark.parametrize(("section", "first_new"), [("results", "op25(0)"), ("matrix", "op17")])
def test_the_keyboard_goes_on_after_show_all_and_stays_clear_of_the_bar(page, section, first_new):
    page.press(f"#{section} .more", "Enter")
    assert first_new in page.evaluate("document.activeElement.closest('tr, summary').textContent")
    assert has_clear_focus(page)
    # The items before it are now in the window, but under the bar or the matrix's header.
    bar_height = page.locator("#filter").bounding_box()["height"]
    page.evaluate(f"scrollBy(0, document.activeElement.getBoundingClientRect().top - {bar_height + 30})")
    for _ in range(3):
        page.keyboard.press("Shift+Tab")
        assert has_clear_focus(page)


def test_a_failures_reason_is_whole_and_a_skips_is_cut_between_words_with_a_mark(tab, address):
    tab.goto(f"{address}#op=tanh&reference=torch")
    assert texts(tab, "#failures details details p")[0] == f"{LONG_REASON} tanh-0"
    tab.goto(f"{address}#op=add")
    kept, mark = texts(tab, "#results p")[0].split(" ... ")
    assert (LONG_REASON.startswith(f"{kept} "), mark) == (True, "(the log has the rest) add-0")


def test_copy_copies_and_says_so(tab, address):
    tab.goto(f"{address}#op=svd")
    tab.click("#failures .command button")
    assert texts(tab, "#failures .command button") == ["Copied"]
    tab.press("[name=words]", "ControlOrMeta+v")
    assert tab.input_value("[name=words]").strip() == "tensorspec run --case svd"


def test_groups_are_by_bug_and_what_fails_alike_stands_apart(tab, tmp_path):
    listed = {"framework": "paddle", "case": "digamma(1)", "what": "off near the poles"}
    records = [
        *(failure(op, kernel="digamma", resembles=listed) for op in ("digamma", "Tensor.digamma")),
        *(failure(op, "crash", cause="SIGSEGV", crash_site="phi::QrGradKernel") for op in ("qr", "svd")),
        failure("tile", "crash", None, cause="SIGABRT", fails_alike=True),
    ]
    tab.goto(written(records, tmp_path))
    assert texts(tab, "#failures :is(h2, summary)") == [
        "4 failures in 2 groups",
        "crash2 × qr, svd SIGSEGV in phi::QrGradKernel culprit paddle",
        "wrong2 × digamma, Tensor.digamma out: values culprit paddle, like a listed defect",
        "1 failure in 1 group, alike on both sides",
        "crash1 × tile SIGABRT culprit unknown",
    ]
    tab.fill("[name=words]", "QrGrad")
    assert shown(tab) == 2


def test_the_share_of_identical_results(tab, tmp_path):
    records = [result("exp", number=at, tensors=[tensor(at)], basis={"rule": 2}) for at in (0, 1, 2, 3)]
    tab.goto(written(records, tmp_path))
    tab.click("text=Bit-identical to the reference: 1 of 4 (25%)")
    assert tab.locator("#identical td").first.text_content() == "exp"


def test_the_differences_between_two_logs(tab, tmp_path):
    pairs = [
        (result("abs"), result("abs")),
        (result("svd"), failure("svd", "crash", cause="SIGSEGV")),
        (result("add"), result("add", "unsupported", side="target", cause="no kernel")),
        (failure("erf", reason="off by 3"), result("erf")),
        (failure("tanh"), failure("tanh")),
        (failure("cos"), result("cos", "unsupported", side="reference")),
        (result("exp", tensors=[tensor(0)]), result("exp", tensors=[tensor(2)])),
        (failure("sin"), None),
    ]
    for name, records in zip(("old", "new"), zip(*pairs, strict=True), strict=True):
        with (tmp_path / name).open("w") as log:
            for each in filter(None, records):
                print(json.dumps({"event": "result", "version": 1} | each.as_json()), file=log)
    assert tensorspec("diff", "old", "new", "--html=diff.html", cwd=tmp_path).returncode == 1
    tab.goto((tmp_path / "diff.html").as_uri())
    assert [each.partition(" in ")[0] for each in texts(tab, "#shifts :is(h2, summary > b)")] == [
        *("2 broken", "1 × svd", "1 × add", "1 fixed", "1 × erf", "1 still failing", "1 × tanh"),
        *("1 no longer judged", "1 × cos", "1 changed within tolerance", "1 × exp"),
        *("1 failed before, and not run again", "1 × sin"),
    ]
    follow(tab, ".cards >> text=fixed")
    assert texts(tab, "#shifts summary > .tag")[:2] == ["mismatch", "passed"]
    story, _, command = texts(tab, "#shifts pre")
    assert story == "before, paddle: mismatch (culprit: paddle): off by 3\nnow, paddle: passed"
    assert command == "tensorspec run --case erf"
    tab.select_option("[name=change]", "changed")
    assert texts(tab, "#shifts pre")[0].endswith("out: from identical to max_abs 2 and mean_abs 2")


@pytest.mark.slow
def test_a_page_of_100_000_results_draws_few_and_finds_any(finished, project, tab):
    with (project.path / "large.jsonl").open("w") as log:
        for at in range(100_000):
            record = finished.records[0 if at % 10 else 1]
            print(json.dumps(record | {"id": f"case-{at:06}", "op": f"op{at % 701}"}), file=log)
    assert tensorspec("report", "large.jsonl", "--html=large.html", "--markdown=large.md").returncode == 0
    assert (project.path / "large.md").stat().st_size < 30_000
    tab.goto((project.path / "large.html").as_uri())
    assert texts(tab, "#totals .cards a") == ["10,000 failed", "90,000 passed"]
    assert tab.locator("*").count() < 3000
    tab.fill("[name=words]", "case-099990")
    tab.wait_for_selector("#count:text-is('1 of 100,000 results')")
    assert "The log has them" in texts(tab, "#failures pre")[0]
    assert len(texts(tab, "#failures .command")) == 1
