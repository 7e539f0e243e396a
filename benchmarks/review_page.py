"""`isogloss review` in a real browser: its speed on a long recording, and what kills of the server lose.

    python benchmarks/review_page.py CORPUS -o DIR [--model MODEL] [--segments 3000] [--presses 20] [--kills 20]

The corpus's clips are joined, again and again, into one recording. Their texts stand in for drafts, with a tier of
timed words, which makes the largest kind of file. With MODEL, a batch is confirmed and Enter is timed during training.
"""

import argparse
import random
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from playwright.sync_api import BrowserContext, Page, expect, sync_playwright
from review_folder import join_clips

from isogloss import load_corpus
from isogloss.corpus.writers import render
from isogloss.processing.audio import Clip
from isogloss.review.rounds import BATCH_SECONDS
from isogloss.transcript import Transcript, Word

_MOST_CLIPS = 300
_PATIENCE_MS = 600_000
# The time from each Enter until the next sound's clock started. The page may be busy drawing when it does.
_STOPWATCH = """
window.delays = [];
let pressed = null;
addEventListener("keydown", event => { if (event.key === "Enter") pressed = event.timeStamp; }, true);
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
    const since = pressed;
    pressed = null;
    const look = () => {
        if (this.currentTime > 0) delays.push(performance.now() - 1000 * this.currentTime - since);
        else setTimeout(look, 2);
    };
    return play.call(this).then(() => { if (since !== null) look(); });
};
"""
_NEXT_DRAFTS = """() => {
    const rows = [...document.querySelectorAll("#segments .draft")].slice(1, 100);
    return Object.fromEntries(rows.map(row => [row.dataset.place, row.textContent]));
}"""


def prepare(folder: Path, corpus: str, segments: int) -> list[str]:
    """Make the folder anew. Returns each segment's text."""
    shutil.rmtree(folder, ignore_errors=True)
    rows = list(islice(load_corpus(corpus), min(segments, _MOST_CLIPS)))
    clips = [Clip.from_row(row).load() for row in rows]
    spans = join_clips(recording := folder / "story.wav", islice(cycle(clips), segments))
    transcripts = []
    for row, (start, end) in zip(cycle(rows), spans):
        texts = row["text"].split()
        step = (end - start) / len(texts)
        words = tuple(
            Word(text, start + n * step, start + (n + 1) * step, float(n % 3 > 0)) for n, text in enumerate(texts)
        )
        transcripts.append(Transcript(row["text"], words, audio=str(recording), start=start, end=end, draft=True))
    size = recording.with_suffix(".eaf").write_bytes(render(transcripts, "eaf").encode())
    print(f"{segments} segments, {spans[-1][1] / 3600:.1f} hours, an ELAN file of {size / 1e6:.1f} MB")
    return [transcript.text for transcript in transcripts]


@contextmanager
def launched(folder: Path, *options: str) -> Iterator[tuple[subprocess.Popen, str]]:
    """The server and the address of its recording. It is ended by a kill."""
    command = [sys.executable, "-m", "isogloss", "review", str(folder), "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server, server.stdout.readline().strip() + "#story.eaf"
        finally:
            server.kill()


def opened(context: BrowserContext, address: str) -> Page:
    """A new tab, once it has drawn the segments."""
    page = context.new_page()
    page.goto(address)
    page.wait_for_selector("#text:focus")
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
    return page


def confirm(page: Page, text: str) -> None:
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def await_status(page: Page, status: str) -> None:
    page.wait_for_function("status => document.getElementById('saving').textContent === status", arg=status)


def say(measure: str, figure: str) -> None:
    print(f"| {measure} | {figure} |", flush=True)


def say_delays(page: Page, when: str) -> None:
    page.wait_for_timeout(500)
    delays = page.evaluate("delays.splice(0)")
    figures = f"median {median(delays):.0f} ms, longest {max(delays):.0f} ms, of {len(delays)}"
    say(f"From Enter to the next sound, {when}", figures)


def time_page(context: BrowserContext, folder: Path, texts: Iterator[str], presses: int) -> None:
    started = time.monotonic()
    with launched(folder) as (_, address):
        say("From the command to its address", f"{time.monotonic() - started:.1f} s")
        page = opened(context, address)
        say("From that address to the drawn recording", f"{page.evaluate('performance.now()') / 1000:.1f} s")
        saves = []
        for text in islice(texts, presses):
            page.wait_for_timeout(200)
            confirm(page, text)
            started = time.monotonic()
            await_status(page, "Saved")
            saves.append(time.monotonic() - started)
        say_delays(page, "with no model")
        say("From Enter to the disk", f"median {median(saves):.1f} s, longest {max(saves):.1f} s")
        page.close()


def time_learning(context: BrowserContext, folder: Path, texts: Iterator[str], model: str) -> None:
    with launched(folder, "--model", model) as (_, address):
        page = opened(context, address)
        state, given = page.locator("#model-state"), page.evaluate(_NEXT_DRAFTS)
        while page.evaluate(_NEXT_DRAFTS) == given:  # The model has started once it has replaced the stand-ins.
            page.wait_for_timeout(500)
        confirmed = 0.0
        while confirmed < BATCH_SECONDS:
            page.wait_for_timeout(300)
            confirmed += page.evaluate("document.getElementById('end').value - document.getElementById('start').value")
            confirm(page, next(texts))
        started = time.monotonic()
        expect(state).to_contain_text("Learning", timeout=_PATIENCE_MS)
        say_delays(page, "while it drafts")
        before = page.evaluate(_NEXT_DRAFTS)
        while all(before.get(place, text) == text for place, text in page.evaluate(_NEXT_DRAFTS).items()):
            if problem := page.locator("#model-problem").text_content():
                sys.exit(problem)
            page.wait_for_timeout(1000)
            if round(time.monotonic() - started) % 3 == 0:
                confirm(page, next(texts))
        say("From the end of a batch to new drafts", f"{time.monotonic() - started:.0f} s")
        say_delays(page, "while it trains")
        page.close()


def count_losses(context: BrowserContext, folder: Path, kills: int) -> None:
    """Each kill falls amid quick confirmations. One more follows it, and then the tab is closed."""
    chance, typed = random.Random(0), []
    for _ in range(kills):
        with launched(folder) as (server, address):
            page = opened(context, address)
            await_status(page, "Saved")
            threading.Timer(chance.uniform(0.1, 0.8), server.kill).start()
            is_alive = True
            while is_alive:
                is_alive = server.poll() is None
                typed.append(f"typed {len(typed)}")
                confirm(page, typed[-1])
            await_status(page, "Cannot save")
            page.close()
    with launched(folder) as (_, address):
        await_status(opened(context, address), "Saved")
    lost = set(typed) - set(load_corpus(folder)["text"])
    say(f"Confirmed texts lost in {kills} kills", f"{len(lost)} of {len(typed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("-o", dest="folder", type=Path, required=True)
    parser.add_argument("--model")
    parser.add_argument("--segments", type=int, default=3000)
    parser.add_argument("--presses", type=int, default=20, help="How often to time Enter with no model.")
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    folder = arguments.folder / "long-recording"
    texts = iter(prepare(folder, arguments.corpus, arguments.segments))

    print("| Measure | Result |\n|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        context = browser.new_context()
        context.set_default_timeout(_PATIENCE_MS)
        context.add_init_script(_STOPWATCH)
        if arguments.presses:
            time_page(context, folder, texts, arguments.presses)
        if arguments.model:
            if arguments.presses:  # The model has not drafted what they confirmed, so it would have that to encode.
                texts = iter(prepare(folder, arguments.corpus, arguments.segments))
            time_learning(context, folder, texts, arguments.model)
        if arguments.kills:
            count_losses(context, folder, arguments.kills)


if __name__ == "__main__":
    main()
