"""The page in a real browser."""

import errno
import os
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pytest
from elan_files import retype, texts, write_story
from planted import quiet, speak, write_wav
from playwright.sync_api import expect
from reviewing import SPOKEN, add_drafts, heard, learned_from, segments_of

from isogloss.review.segments import State

DRAFTS = "tx@A-machine-draft"
MARKUP = '<img src=x onerror="document.title=1"> & </textarea>'
# Notes each sound that starts, and hurries the polling.
WATCH = """
window.played = [];
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
    return play.call(this).then(() => played.push(this));
};
const wait = setTimeout;
window.setTimeout = (action, milliseconds) => wait(action, milliseconds / 5);
"""


@pytest.fixture
def context(browser):
    """Fails the test if a page has an error, or asks another host for anything."""
    faults = []
    with closing(browser.new_context(viewport={"width": 360, "height": 640})) as context:
        context.add_init_script(WATCH)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", lambda one: "//127.0.0.1:" in one.url or faults.append(one.url))
        yield context
    assert not faults


def open_page(context, address, name="story"):
    page = context.new_page()
    page.goto(address)
    page.get_by_role("link", name=name).press("Enter")
    expect(page.locator("#text")).to_be_focused()
    return page


@pytest.fixture
def page(context, address):
    return open_page(context, address)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def retype_field(page, text):
    press(page, "Control+a")
    page.keyboard.insert_text(text)


def tab_to(page, selector, key="Tab"):
    for _ in range(25):
        press(page, key)
        if page.locator(f"{selector}:focus").count():
            return
    raise AssertionError(f"The keyboard does not reach {selector}.")


def await_saving(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def await_sound(page, spoken, rate=1):
    """Wait until the last sound to have started is the sentence `spoken`."""
    check = (
        "([seconds, rate]) => Math.abs(played.at(-1)?.duration - seconds) < 0.01 && played.at(-1).playbackRate == rate"
    )
    page.wait_for_function(check, arg=[len(speak(spoken)) / 16000, rate], timeout=10_000)


def test_correcting_by_keyboard(page, story):
    expect(page.locator("#text")).to_have_value("oka ban")
    expect(page.locator("#marks mark")).to_have_text("ban")
    await_sound(page, "oka bon")
    press(page, "Backspace", "Backspace", "o", "n", "Enter")
    await_sound(page, "ko an ab")
    press(page, "Enter", "k", "Alt+ArrowDown")  # The third draft is changed, but skipped.
    await_sound(page, "an oka")
    await_saving(page)
    assert texts(story, DRAFTS) == ["oka bon", "ko an ab", "bon nakk", "an oka"]
    assert learned_from(story) == SPOKEN[:3]
    expect(page.locator("#count")).to_have_text("3 of 5")
    expect(page.locator("#corrected")).to_contain_text("20 %")

    tab_to(page, "#speed")
    press(page, "ArrowUp", "Tab", "Space", "Escape")
    await_sound(page, "an oka", rate=0.75)
    assert page.evaluate("played.at(-1).loop")
    tab_to(page, "#speaker")
    retype_field(page, "Bo")
    press(page, "Enter")
    expect(page.locator("#text")).to_be_focused()
    await_saving(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Text").press("Enter")
    assert download.value.suggested_filename == "story (with unchecked drafts).txt"
    assert "Bo: oka bon\n" in download.value.path().read_text()


def test_split_boundary_merge_and_undo(page, workspace, story):
    before = segments_of(workspace)
    press(page, "Home", "ArrowRight", "ArrowRight", "ArrowRight", "Control+Enter")
    await_saving(page)
    _, first, second, *_ = segments_of(workspace)
    assert (first.text, second.text) == ("oka", "ban")
    assert before[1].start == first.start < first.end == second.start < second.end == before[1].end

    tab_to(page, "#end")
    press(page, "ArrowRight")
    await_saving(page)
    _, longer, shorter, *_ = segments_of(workspace)
    assert first.end < longer.end == shorter.start

    press(page, "Enter", "Enter", "Alt+ArrowUp", "Control+Shift+Enter")  # Confirmed text is merged with a draft.
    await_saving(page)
    merged = segments_of(workspace)[1]
    assert (merged.span, merged.text, merged.state) == (before[1].span, "oka ban", State.UNFINISHED)
    assert learned_from(story) == ["ab ko"]

    press(page, *["Control+z"] * 4)
    await_saving(page)
    assert segments_of(workspace) == before


def test_renewed_drafts_appear_but_never_in_the_field(page, workspace, story):
    press(page, "o")
    segments = segments_of(workspace)
    workspace.learner.alternatives["story.eaf", segments[2].place] = {"nan": ["an", "na"]}
    workspace.files["story.eaf"].renew({one.place: heard("ko nan", *one.span) for one in segments})
    expect(page.locator("#segments li").last).to_contain_text("ko nan")
    expect(page.locator("#text")).to_have_value("oka bano")
    press(page, "Enter")
    expect(page.locator("#alternatives button")).to_have_text(["an", "na"])
    press(page, "Tab", "Enter", "Enter")
    await_saving(page)
    assert learned_from(story) == ["ab ko", "oka bano", "ko an"]


def test_input_methods_scripts_and_markup(context, served, open_folder, tmp_path):
    path = write_story(tmp_path / "field", SPOKEN[:3], [""] * 3, name="<b>é #1")
    add_drafts(path, "tx@A", ["كتاب جديد", "kɛ̃ba", MARKUP])
    with served(open_folder(path.parent)) as address:
        page = open_page(context, address, "<b>é #1")
        assert page.locator("#text").evaluate("field => field.matches(':dir(rtl)')")
        assert page.locator("#marks mark").bounding_box()["x"] > 180
        press(page, "Enter")
        page.get_by_role("button", name="ɛ", exact=True).click()
        page.get_by_role("button", name="◌̃").click()

        keyboard = context.new_cdp_session(page)
        keyboard.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
        keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
        keyboard.send("Input.insertText", {"text": "你"})
        expect(page.locator("#text")).to_have_value("kɛ̃baɛ̃你")
        press(page, "Enter", "Enter")
        await_saving(page)
        expect(page.locator("#segments .text").last).to_have_text(MARKUP)
        assert not page.locator("img, b").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert texts(path, DRAFTS) == ["كتاب جديد", "kɛ̃baɛ̃你", MARKUP]


def test_text_from_a_second_tab_or_from_elan_is_not_overwritten(page, context, address, story):
    retype_field(page, "first tab")
    other = open_page(context, address)
    retype_field(other, "second tab")
    press(other, "Enter")
    await_saving(other)
    press(page, "Enter")
    expect(page.locator("#notices blockquote")).to_contain_text("first tab")
    retype(story, DRAFTS, 1, "from elan")
    expect(page.locator("#text")).to_have_value("from elan")
    assert learned_from(story) == ["ab ko", "second tab", "from elan"]
    other.close()
    page.get_by_role("button", name="Dismiss").click()
    await_saving(page)


def test_the_page_says_when_it_cannot_save_and_loses_nothing(context, served, workspace, story, monkeypatch):
    def fill_up(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with served(workspace) as address:
        page = open_page(context, address)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_up)
            retype_field(page, "on a full disk")
            press(page, "Enter")
            expect(page.locator("#notices")).to_contain_text("No space left on device")
            expect(page.locator("#saving")).to_have_text("Cannot save")
        await_saving(page)
    retype_field(page, "with no server")
    press(page, "Enter")
    expect(page.locator("#notices")).to_contain_text("is not running")
    page.close()

    with served(workspace, urlsplit(address).port) as address:
        page = open_page(context, address)
        await_saving(page)
        assert learned_from(story) == ["ab ko", "on a full disk", "with no server"]
        retype_field(page, "in a closed tab")
        page.close(run_before_unload=True)
        expect(open_page(context, address).locator("#segments li.unfinished")).to_contain_text("in a closed tab")


def test_from_nothing_the_page_cuts_a_recording_and_offers_to_train(
    context, served, open_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("isogloss.review.learner.FIRST_MODEL_SECONDS", 3)
    write_wav(tmp_path / "tale.wav", np.concatenate([quiet(3), speak("oka bon"), quiet(4), speak("ab ko"), quiet(3)]))
    workspace = open_folder(tmp_path)
    with served(workspace) as address:
        page = open_page(context, address, "tale")
        offer = page.get_by_role("button", name="Train a model")
        for text in ("oka bon", "ab ko"):
            expect(offer).to_be_hidden()
            retype_field(page, text)
            press(page, "Enter")
            await_saving(page)
        expect(page.locator("#message")).to_have_text("Every segment is confirmed.")
        offer.click()
        expect(page.locator("#model-state")).to_contain_text("Learning")
    assert learned_from(tmp_path) == ["oka bon", "ab ko"]
