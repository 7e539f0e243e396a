"""Transcribing, aligning and searching whole corpora."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datasets import Dataset

from isogloss import processes
from isogloss.corpus import is_corpus, load_corpus
from isogloss.corpus.readers.rows import require_plain_name
from isogloss.errors import IsoglossError
from isogloss.inference.drafting.segments import with_own_sentences
from isogloss.processing.audio import Clip
from isogloss.processing.columns import column
from isogloss.progress import progress_bar
from isogloss.transcript import Transcript

if TYPE_CHECKING:
    from isogloss.inference.finding import Findings
    from isogloss.inference.options import DecodingOptions
    from isogloss.inference.pipeline import IsoglossPipeline

logger = logging.getLogger(__name__)

_ROUND = 128  # rows of each process
_MEASURED_ROWS = 200  # Of a larger corpus, only about this many are measured for the progress bar.
_BRIEF_SECONDS = 30  # Packing a model's weights as integers takes as long as they save on about this much speech.


def gather_inputs(paths: Sequence[str], tier: Sequence[str] | None, channel: int | None) -> Dataset:
    """Recordings and corpora, in the order given, as one corpus."""
    for path in paths:
        require_plain_name(Path(path))
    sources = [
        path
        if is_corpus(path)
        else Dataset.from_dict({"audio": [path], "text": [""], "origin": [path], "name": [path]})
        for path in paths
    ]
    return load_corpus(sources, tier=tier, channel=channel, need_text=False)


def transcribe_corpus(
    asr: IsoglossPipeline, corpus: Dataset, options: DecodingOptions, **extras: Any
) -> Iterator[Transcript]:
    """A transcript for each row, in order. Only the row's audio is read, unless `options` say otherwise."""

    def transcribe(rows: Dataset) -> Iterator[Transcript]:
        return asr.transcribe(rows, **vars(options), **extras) if len(rows) else iter(())

    if options.speakers is not None and processes.count() > 1 and any(column(corpus, "start")):
        raise IsoglossError("Speakers are found across a recording's rows, which needs one process. Start it alone.")
    return _reported(asr, _shared_out(transcribe, corpus), corpus, "Transcribing")


def _shared_out(transcribe: Callable[[Dataset], Iterator[Transcript]], corpus: Dataset) -> Iterator[Transcript]:
    """The processes take the rows in turn, and every so often all get each other's results."""
    count, rank = processes.count(), processes.rank()
    if count == 1:
        yield from transcribe(corpus)
        return
    own = transcribe(corpus.select(list(range(rank, len(corpus), count))))
    for _ in range(0, len(corpus), _ROUND * count):
        turns = zip_longest(*processes.gather(list(islice(own, _ROUND))))
        yield from (transcript for turn in turns for transcript in turn if transcript is not None)


def align_corpus(
    asr: IsoglossPipeline, corpus: Dataset, language: str | None = None, itse: bool = False
) -> Iterator[Transcript]:
    """Word and character times for each row's own text, in order. With `itse` they come only once all are aligned."""
    from isogloss.inference.pipeline import sources_of

    texts = [text or "" for text in corpus["text"][:]]
    languages = [language] * len(corpus) if language else column(corpus, "language")
    aligned = _reported(asr, asr.recognizer.align(sources_of(corpus), texts, languages), corpus, "Aligning")
    return map(with_own_sentences, asr.recognizer.refine(sources_of(corpus), aligned) if itse else aligned)


def search_corpus(
    asr: IsoglossPipeline, corpus: Dataset, words: Sequence[str], limit: int, language: str | None = None
) -> Findings:
    """The likeliest places of `words` in all the rows. Those that cannot be read are named."""
    from isogloss.inference.finding import find_words
    from isogloss.inference.pipeline import sources_of

    with _showing_progress(asr, corpus, "Listening"):
        findings = find_words(asr.recognizer, list(sources_of(corpus)), words, limit, language)
    for error in findings.errors:
        logger.warning(error)
    return findings


def _reported(
    asr: IsoglossPipeline, transcripts: Iterable[Transcript], corpus: Dataset, activity: str
) -> Iterator[Transcript]:
    """Show progress, and name each row that failed."""
    with _showing_progress(asr, corpus, activity):
        for transcript, origin in zip(transcripts, corpus["origin"][:], strict=True):
            if transcript.error is not None:
                logger.warning(transcript.error if origin in transcript.error else f"{origin}: {transcript.error}")
            yield transcript


@contextmanager
def _showing_progress(asr: IsoglossPipeline, corpus: Dataset, activity: str) -> Iterator[None]:
    """A bar of the seconds that have been heard."""
    with progress_bar(activity, _seconds_in(corpus) / processes.count(), delay=3, leave=False) as bar:
        asr.recognizer.on_heard = lambda seconds: bar.update(min(seconds, bar.total - bar.n))
        try:
            yield
        finally:
            asr.recognizer.on_heard = None


def is_brief(corpus: Dataset) -> bool:
    """Whether the rows hold so little speech that float32 is the quickest precision for them."""
    return len(corpus) <= _MEASURED_ROWS and _seconds_in(corpus) < _BRIEF_SECONDS


def _seconds_in(corpus: Dataset) -> float:
    """About how long the rows are together."""
    step, seconds = 1 + len(corpus) // _MEASURED_ROWS, 0.0
    for row in corpus.select(range(0, len(corpus), step)):
        with suppress(IsoglossError):  # The row is named when its turn comes.
            seconds += step * Clip.from_row(row).duration()
    return seconds
