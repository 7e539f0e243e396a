"""A page for reading: paragraphs, each with its time and its speaker."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from isogloss.corpus.writers.annotations import phrases_of
from isogloss.corpus.writers.phrases import CLAUSE_END, Interval, printable
from isogloss.processing.normalizer import is_unspaced
from isogloss.processing.scripts import spaces_before
from isogloss.transcript import Transcript

_PARAGRAPH_PAUSE_MS = 3000
_PARAGRAPH_MS = 45_000  # After this long, the next phrase begins a new one.
_PAGE = """<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
body {{ max-width: 42em; margin: 2em auto; padding: 0 1em; font: 1.1em/1.6 system-ui, sans-serif; }}
small {{ color: #555; }}
u {{ text-decoration: underline dotted #b00; text-underline-offset: 0.25em; }}
</style>
<h1>{title}</h1>
{body}
</html>
"""
_DRAFT = "This is a machine's draft, which nobody has checked. Words that it is unsure of are underlined."
_UNFAMILIAR = " The recording is unlike the speech that the model was trained on."


def render_html(transcripts: Sequence[Transcript]) -> str:
    """One recording's page. It has no script, and loads nothing."""
    is_draft = any(transcript.draft for transcript in transcripts)
    notice = _DRAFT + _UNFAMILIAR * any(transcript.unfamiliar for transcript in transcripts)
    lines = [f'<p lang="en"><small>{notice}</small></p>'] if is_draft else []
    phrases = sorted((phrase for one in transcripts for phrase in phrases_of(one)), key=lambda phrase: phrase.start)
    for paragraph in _paragraphs(phrases):
        speaker = paragraph[0].speaker
        label = f"<small>{clock(paragraph[0].start / 1000)}</small>" + (f" <b>{escape(speaker)}</b>" if speaker else "")
        text = "".join(_marked(phrase, is_draft) + _gap_after(phrase) for phrase in paragraph[:-1])
        lines.append(f'<p dir="auto">{label}<br>{text}{_marked(paragraph[-1], is_draft)}</p>')
    title = next((Path(one.audio).stem for one in transcripts if one.audio), "Transcript")
    language = next((one.language for one in transcripts if one.language), "")
    return _PAGE.format(title=escape(printable(title)), language=escape(language), body="\n".join(lines))


def clock(seconds: float, decimals: int = 0) -> str:
    """A time as a player shows it, such as 1:02:03 or 2:03.4. It is rounded down."""
    whole, part = divmod(int(seconds * 10**decimals + 1e-6), 10**decimals)
    hours, minutes = divmod(whole // 60, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{whole % 60:02}" + (f".{part:0{decimals}}" if decimals else "")


def _paragraphs(phrases: Sequence[Interval]) -> Iterator[list[Interval]]:
    paragraph: list[Interval] = []
    for phrase in phrases:
        if paragraph and (
            phrase.speaker != paragraph[-1].speaker
            or phrase.start - paragraph[-1].end >= _PARAGRAPH_PAUSE_MS
            or phrase.start - paragraph[0].start >= _PARAGRAPH_MS
        ):
            yield paragraph
            paragraph = []
        paragraph.append(phrase)
    if paragraph:
        yield paragraph


def _gap_after(phrase: Interval) -> str:
    """Where no mark shows that a phrase has ended, a new line does."""
    if not CLAUSE_END.search(phrase.text):
        return "<br>"
    return "" if is_unspaced(phrase.text) else " "


def _marked(phrase: Interval, is_draft: bool) -> str:
    """The phrase as HTML, with a draft's unsure words underlined."""
    if not (is_draft and phrase.parts):
        return escape(phrase.text)
    words = [f"<u>{escape(word.text)}</u>" if word.is_unsure else escape(word.text) for word in phrase.parts]
    spaces = spaces_before([word.text for word in phrase.parts], phrase.text)
    return "".join(space + word for space, word in zip(spaces, words, strict=True))
