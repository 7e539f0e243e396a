"""Plain text and JSON lines: one line for each transcript, so that line numbers match the input's rows."""

import json
from collections.abc import Sequence
from typing import Any

from isogloss.corpus.drafts.notes import note_for
from isogloss.transcript import Transcript, Word

_DECIMALS = 4

# JSON allows these raw, but `str.splitlines` and many editors end a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def render_txt(transcripts: Sequence[Transcript]) -> str:
    """The texts. A failed row is an empty line."""
    return "".join(" ".join(transcript.text.split()) + "\n" for transcript in transcripts)


def render_jsonl(transcripts: Sequence[Transcript]) -> str:
    """`audio`, `text` and `words`, and the other fields of `Transcript` where they have a value."""
    records = ({"audio": one.audio, **_record(one), **_draft_field(one)} for one in transcripts)
    return "".join(json.dumps(record, ensure_ascii=False).translate(_LINE_BREAKS) + "\n" for record in records)


def _draft_field(transcript: Transcript) -> dict[str, str]:
    return {"draft": note_for(transcript.text)} if transcript.draft else {}


def _record(transcript: Transcript) -> dict[str, Any]:
    dialects = transcript.dialect_probabilities or {}
    optional = {
        "written": transcript.written,
        "segments": None if transcript.written is None else [_fields(one.to_dict()) for one in transcript.segments],
        "unfamiliar": transcript.unfamiliar or None,
        "start": _rounded(transcript.start) if transcript.start or transcript.end is not None else None,
        "end": _rounded(transcript.end),
        "language": transcript.language,
        "language_probability": _rounded(transcript.language_probability),
        "dialect": transcript.dialect,
        "dialect_probabilities": {name: _rounded(value) for name, value in dialects.items()} or None,
        "score": _rounded(transcript.score),
        "replacements": [_fields(one._asdict()) for one in transcript.replacements] or None,
        "alternatives": [_record(alternative) for alternative in transcript.alternatives] or None,
        "precision": transcript.precision,
        "error": transcript.error,
    }
    present = {key: value for key, value in optional.items() if value is not None}
    return {"text": transcript.text, "words": [_word_record(word) for word in transcript.words], **present}


def _word_record(word: Word) -> dict[str, Any]:
    record: dict[str, Any] = {
        "word": word.word,
        "start": _rounded(word.start),
        "end": _rounded(word.end),
        "confidence": _rounded(word.confidence),
    }
    if word.speaker is not None:
        record["speaker"] = word.speaker
    if word.guessed:
        record["guessed"] = True
    if word.characters:
        record["characters"] = [_word_record(character) for character in word.characters]
    return record


def _fields(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value if isinstance(value, str) else _rounded(value) for key, value in values.items()}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), _DECIMALS)
