"""Drafts without a model, and edits as the review page makes them."""

import uuid
from dataclasses import replace

from isogloss import load_corpus
from isogloss.corpus.writers.redrafting import Redraft, Slot
from isogloss.review.segments import Edit, State
from isogloss.review.worker import Worker
from isogloss.transcript import Transcript, Word

SPOKEN = ["ab ko", "oka bon", "ko an ab", "bon nakk", "an oka"]


class InProcess(Worker):
    """A process of its own would import torch again."""

    def run(self, job, *arguments, unless=None):
        return job(*arguments)


def heard(text, start, end):
    """A draft whose words share its time evenly. The last is doubtful."""
    texts = text.split()
    step = (end - start) / len(texts)
    words = [Word(word, start + index * step, start + (index + 1) * step, 1.0) for index, word in enumerate(texts)]
    return Transcript(text, (*words[:-1], words[-1]._replace(confidence=0.1)), start=start, end=end, draft=True)


def add_drafts(path, tier, texts):
    """Draft the empty segments of an ELAN file in place."""
    spans = [(row["start"], row["end"]) for row in load_corpus(path, need_text=False) if not row["text"]]
    results = [(Slot(tier, *span), heard(text, *span)) for span, text in zip(spans, texts, strict=True)]
    path.write_text(Redraft(None, path).apply(results, None).render(), encoding="utf-8")


def segments_of(workspace, name="story.eaf"):
    return list(workspace.files[name].contents.segments)


def edit_of(before, after, name="story.eaf"):
    return Edit(uuid.uuid4().hex, name, before[0].tier, tuple(before), tuple(after))


def confirming(segment, text, name="story.eaf"):
    return edit_of([segment], [replace(segment, text=text, state=State.CHECKED)], name)


def save(workspace, edit):
    """Returns why the edit was refused, if it was."""
    settled, failure = workspace.save([edit])
    assert failure is None
    return settled[edit.id]


def learned_from(path):
    """The texts that `isogloss train` would take from a file or a folder."""
    rows = load_corpus(path, keep_drafts=True)
    return [row["text"] for row in rows if row["text"] and not row.get("draft")]
