"""Learning what drafts need besides the weights: confidence, utterances, style and voices."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from datasets import Dataset

from isogloss.decoding.confidence import Calibration, matching
from isogloss.decoding.decoder import Decoder
from isogloss.decoding.words import with_word_breaks
from isogloss.errors import IsoglossError
from isogloss.inference.drafting.habits import Habits
from isogloss.inference.drafting.style import Style, tokens_of
from isogloss.inference.drafting.utterances import Utterances
from isogloss.inference.drafting.voices import Voices
from isogloss.inference.pipeline import IsoglossPipeline
from isogloss.processing.audio import Clip
from isogloss.processing.columns import column, row_languages
from isogloss.training.batches import Example
from isogloss.training.default_decoding import earlier_places
from isogloss.training.scoring import language_logits
from isogloss.transcript import UNNAMED_SPEAKER

logger = logging.getLogger(__name__)

_MOST_DEV_UTTERANCES = 300
_MOST_TEXTS = 50_000
_MOST_VOICES, _MOST_HEARD = 100, 400  # speakers, and utterances of them all


def learn_habits(
    asr: IsoglossPipeline, train: Sequence[Dataset], dev: Sequence[Example], parent: str | None = None
) -> Habits:
    """The habits of a saved model.

    Args:
        asr: The model, with its n-gram models.
        train: The corpora that it learned from.
        dev: Speech that it did not learn from.
        parent: The model that it continues, whose habits stay where these rows show less.
    """
    earlier = _habits_of(parent, asr)
    calibrations: dict[int, dict[str, Calibration]] = {}
    utterances, styles = dict(earlier.utterances), dict(earlier.styles)
    names = asr.processor.languages if asr.model.conditioning is not None else []
    texts = [pair for rows in train for pair in zip(column(rows, "text"), row_languages(rows, names), strict=True)]
    texts = texts[:: 1 + len(texts) // _MOST_TEXTS]
    for language, name in enumerate(names or [asr.processor.normalizer.language]):
        normalizer = replace(asr.processor.normalizer, language=name)
        style = Style.learn([text for text, own in texts if text and own == language], normalizer)
        if style.words >= styles.get(language, Style()).words / 2:
            styles[language] = style
        held_out = [example for example in dev if example.language == language][:_MOST_DEV_UTTERANCES]
        logits = [
            with_word_breaks(own, asr.processor.alphabet, asr.frame_seconds)
            for own in language_logits(asr, held_out, language)
        ]
        references = [[token.word for token in tokens_of(example.text, normalizer)] for example in held_out]
        decoders = [asr.decoder(language, greedy=True), asr.decoder(language)]
        for decoder in dict.fromkeys(decoders):
            if calibration := _calibrate(decoder, logits, references):
                calibrations.setdefault(language, {})[decoder.evidence_kind] = calibration
        if learned := Utterances.learn([one.words for one in decoders[-1].decode(logits, asr.frame_seconds)]):
            utterances[language] = learned
    styles = {language: style for language, style in styles.items() if not style.is_plain}
    return Habits(calibrations, utterances, styles, _voices(train, earlier.voices))


def _habits_of(parent: str | None, asr: IsoglossPipeline) -> Habits:
    """Those of a parent that is still there, as far as its languages have kept their ids."""
    with suppress(IsoglossError, OSError):
        if parent:
            habits, places = Habits.load(parent), earlier_places(parent, asr.processor.languages).items()
            utterances = {new: habits.utterances[old] for new, old in places if old in habits.utterances}
            styles = {new: habits.styles[old] for new, old in places if old in habits.styles}
            return Habits({}, utterances, styles, habits.voices)
    return Habits()


def _calibrate(decoder: Decoder, logits: Sequence[np.ndarray], references: Sequence[list[str]]) -> Calibration | None:
    evidence, right = [], []
    for own, reference in zip(logits, references, strict=False):
        words, found = decoder.evidence(own)
        if words:
            evidence.append(found)
            right.append(matching(words, reference))
    if not evidence:
        return None
    joined = {name: np.concatenate([one[name] for one in evidence]) for name in evidence[0]}
    return Calibration.usual(decoder.evidence_kind).fitted(joined, np.concatenate(right))


def _voices(train: Sequence[Dataset], earlier: Voices | None) -> Voices | None:
    """Those of the speakers with the most rows. A draft's numbered speakers are other people in each recording."""
    rows: defaultdict[str, list[tuple[Dataset, int]]] = defaultdict(list)
    for corpus in train:
        for row, speaker in enumerate(column(corpus, "speaker")):
            if speaker and not speaker.startswith(UNNAMED_SPEAKER):
                rows[speaker].append((corpus, row))
    names = sorted(rows, key=lambda name: -len(rows[name]))[:_MOST_VOICES]
    if not names:
        return earlier
    clips = {}
    for name in names:
        heard = rows[name][:: 1 + len(rows[name]) * len(names) // _MOST_HEARD]
        clips[name] = [Clip.from_row(corpus[row]) for corpus, row in heard]
    try:
        voices = Voices.learn(clips)
    except IsoglossError as error:  # A disk may have been unplugged since training began, and the model must be saved.
        logger.warning(f"The speakers' voices were not learned, so drafts will only number them. {error}")
        return earlier
    return voices if earlier is None else Voices(earlier.means | voices.means, voices.variation or earlier.variation)
