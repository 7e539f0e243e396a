"""Letting the dev set choose how a new model decodes: greedily, with an n-gram model, or by joint search."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from isogloss.configuration.checkpoints import read_config
from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.decoding.tuning import Tuned, tune_lm
from isogloss.evaluation.metrics import score
from isogloss.inference.own_lm import own_lm, save_default_lm
from isogloss.inference.pipeline import IsoglossPipeline
from isogloss.processing.written import WrittenText
from isogloss.training.batches import Example
from isogloss.training.scoring import language_logits

logger = logging.getLogger(__name__)

type EarlierLm = tuple[NgramModel, SearchSettings]


def earlier_lms(name: str, languages: Sequence[str]) -> dict[int, EarlierLm]:
    """The n-gram models of the saved model `name`, by the place of their language among `languages`."""
    if not name:
        return {}
    found = {new: own_lm(name, old) for new, old in earlier_places(name, languages).items()}
    return {language: lm for language, lm in found.items() if lm is not None}


def earlier_places(name: str, languages: Sequence[str]) -> dict[int, int]:
    """For the place of each of `languages` that the saved model `name` knows, its place there."""
    known = [language.casefold() for language in getattr(read_config(name), "languages", None) or ()]
    if not (known and languages):
        return {0: 0}
    return {new: known.index(one.casefold()) for new, one in enumerate(languages) if one.casefold() in known}


def choose_decoding(
    asr: IsoglossPipeline,
    folder: Path,
    train: Sequence[Example],
    dev: Sequence[Example],
    earlier: Mapping[int, EarlierLm],
    deadline: float | None,
    texts: Sequence[WrittenText] = (),
) -> None:
    """Save in the `folder` of `asr`'s model whatever decodes `dev` best. `earlier` n-gram models are merged in.

    `texts` are in the target's language.
    """
    deadline, config = deadline or math.inf, asr.model.config
    pooled = asr.model.conditioning is None  # It cannot tell its languages apart, so one n-gram model has them all.
    for language in range(1 if pooled else len(asr.processor.languages)):
        sentences = [example.text for example in train if pooled or example.language == language]
        own_dev = [example for example in dev if example.language == language]
        own_texts = () if language else texts
        error = _add_lm(asr, folder, language, sentences, own_dev, earlier.get(language), deadline, own_texts)
        may_search = isinstance(config, IsoglossJointConfig) and not config.search
        if not language and may_search and own_dev and time.monotonic() < deadline:
            config.search = _choose_search(asr, own_dev, error)
            config.save_pretrained(folder)
            if config.search == "joint":
                break


def _add_lm(
    asr: IsoglossPipeline,
    folder: Path,
    language: int,
    sentences: list[str],
    dev: Sequence[Example],
    earlier: EarlierLm | None,
    deadline: float,
    texts: Sequence[WrittenText],
) -> float | None:
    """Save an n-gram model for one language if it helps, and return its dev error."""
    of = "" if asr.model.conditioning is None else f" for {asr.processor.languages[language]}"
    if earlier is None and not dev:
        return None
    if texts:  # They were asked for, so they are tried even if that runs a little past the time limit.
        deadline = math.inf
    if earlier is None and time.monotonic() > deadline:
        logger.info(f"No time was left to tune an n-gram model{of}, so decoding is greedy.")
        return None
    tuned = tune_on(asr, language, sentences, dev, earlier, texts, deadline)
    if tuned is None:
        logger.info(f"No n-gram model of the training text was found to help{of}, so decoding is greedy.")
        return None
    save_default_lm(folder, tuned.lm, tuned.settings, language)
    source = "the training text" if earlier is None else "the earlier and the new text"
    logger.info(describe_lm(tuned, dev, texts, f" of {source}{of}"))
    return tuned.error


def tune_on(
    asr: IsoglossPipeline,
    language: int,
    sentences: Sequence[str],
    dev: Sequence[Example],
    earlier: EarlierLm | None,
    texts: Sequence[WrittenText],
    deadline: float | None = None,
) -> Tuned | None:
    """The n-gram model and weights with which `asr` decodes `dev` best, unless greedy decoding does."""
    logits = language_logits(asr, dev, language)
    earlier_lm, earlier_settings = earlier or (None, None)
    return tune_lm(
        sentences,
        logits,
        [example.text for example in dev[: len(logits)]],
        asr.processor.alphabet,
        asr.processor.normalizer,
        texts=texts,
        earlier=earlier_lm,
        earlier_settings=earlier_settings,
        deadline=deadline,
    )


def describe_lm(tuned: Tuned, dev: Sequence[Example], texts: Sequence[WrittenText], source: str = "") -> str:
    """What the tuning has chosen, and what became of each of the `texts`."""
    lstm = ", with an LSTM," if tuned.lm.lstm else ""
    report = f"A {tuned.lm.unit} {tuned.lm.order}-gram model{source}{lstm} is the default; --greedy turns it off."
    if tuned.error is not None:
        measure = _measure([example.text for example in dev]).upper()
        report += f" It takes the dev {measure} from {tuned.greedy_error:.1%} to {tuned.error:.1%}."
    used = {text.name for text in tuned.texts}
    for text in texts:
        outcome = "is in it" if text.name in used else "did not help on the dev set, and is left out"
        report += f"\n  {text.name} {outcome}."
    return report


def _choose_search(asr: IsoglossPipeline, dev: Sequence[Example], with_lm: float | None) -> str:
    references, clips = [example.text for example in dev], [example.takes[0].clip for example in dev]
    measure = _measure(references)

    def error(**options: object) -> float:
        return score(references, [one.text for one in asr.transcribe(clips, **options)])[measure] or 0.0

    ctc, joint = error(greedy=True) if with_lm is None else with_lm, error(search="joint")
    chosen = "joint" if joint < ctc else "ctc"
    logger.info(
        f"Dev {measure.upper()}: {joint:.1%} by joint search, {ctc:.1%} by CTC. The default is --search {chosen}."
    )
    return chosen


def _measure(references: Sequence[str]) -> str:
    return "cer" if score(references, references)["wer"] is None else "wer"
