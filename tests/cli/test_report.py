import pytest
from planted import read_table, write_table

from isogloss.evaluation.metrics import score
from isogloss.evaluation.report import Utterance, render_report
from isogloss.processing.audio import Clip

MARKUP = '<script>document.title="x"</script><img src=x onerror=alert(1)> --> "'
EDGES = """element => [0, element.firstChild.length - 1].map(place => {
    const range = document.createRange();
    range.setStart(element.firstChild, place);
    range.setEnd(element.firstChild, place + 1);
    return range.getBoundingClientRect().x;
})"""


@pytest.fixture
def page(browser):
    """Fails the test if the page loads anything, or if the browser finds fault with it."""
    page, faults = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url[:80]))
    page.on("console", lambda message: faults.append(message.text))
    yield page
    assert not [fault for fault in faults if not fault.startswith("data:")]
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_report_shows_scores_curve_groups_and_errors(run, trained, dev_csv, tmp_path, page):
    rows = read_table(dev_csv)
    rows[0] |= {"speaker": MARKUP, "text": rows[0]["text"].replace("n", "m").replace("a", "e")}
    command = ["evaluate", trained, write_table(tmp_path / "t.csv", rows), "--report", report := tmp_path / "r.html"]
    printed = run(*command).out
    page.goto(report.as_uri())
    assert f"CER {page.locator('#scores td').nth(1).inner_text()} (95" in printed
    assert page.locator("#curves svg").first.locator("circle").count() == 10
    assert MARKUP in page.locator("#by_speaker").inner_text() and not page.locator("script, img, audio").count()
    assert "e (U+0065)\ta (U+0061)" in page.locator("#confusions").inner_text()
    assert page.locator("article").count() == 1 and "t.csv, row 2" in page.locator("article").inner_text()
    assert str(tmp_path) not in report.read_text() and "--overwrite" in run(*command).err
    assert run(*command, "--report-audio", "--overwrite").status == 0
    page.reload()
    seconds = page.locator("audio").evaluate(
        "one => one.duration || new Promise(done => one.ondurationchange = () => done(one.duration))"
    )
    assert seconds == pytest.approx(Clip(rows[0]["audio"]).duration(), abs=0.01)


def test_right_to_left_text_marks_and_markup_are_shown_as_they_are(page):
    pairs = [("كتاب جديد", "كتاب حديد"), ("kɛ̃́ba", "kɛ̃ba"), ("می\u200cروم", "میروم"), (MARKUP, "a")]
    scores = score(*zip(*pairs, strict=True)) | {
        "decoding": "greedy",
        "precision": "float32",
        "resampled": "utterance",
        "failed": 0,
        "drafts": 0,
    }
    page.set_content(
        render_report(MARKUP, scores, [Utterance(str(n), Clip("a"), *pair) for n, pair in enumerate(pairs)])
    )
    said = {one.locator("bdi").inner_text(): one.locator("dd").first for one in page.locator("article").all()}
    first, last = said["0"].evaluate(EDGES)
    assert first > last and said["0"].locator("del").inner_text() == "ج"
    assert said["1"].locator("del").inner_text() == "ɛ̃́" and "U+200C" in said["2"].inner_text()
    assert said["3"].inner_text() == page.title() == MARKUP and not page.locator("script, img").count()
