"""From a user's decoding options to a `Decoder`, with the model's own n-gram model as the default."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from isogloss.configuration.config import check_choice
from isogloss.decoding.decoder import Decoder
from isogloss.decoding.hotwords.lists import read_hotwords
from isogloss.decoding.settings import SearchSettings, check_search_size
from isogloss.errors import IsoglossError
from isogloss.hub import MATRIX_SETTINGS_FILE
from isogloss.inference.drafting.habits import Habits
from isogloss.inference.joint_search import BEAM_WIDTH, CTC_WEIGHT, JointDecoder
from isogloss.inference.own_lm import SavedLm, find_own_lm
from isogloss.inference.own_lm import own_lm as own_lm
from isogloss.inference.own_lm import save_default_lm as save_default_lm
from isogloss.inference.recognizer import Decoders, Recognizer
from isogloss.modeling.joint.model import IsoglossForJointASRDialect
from isogloss.pronunciation.matrix import PronunciationMatrix

if TYPE_CHECKING:
    from isogloss.decoding.ngram import NgramModel


@dataclass(frozen=True)
class DecodingOptions:
    """How to turn logits into text. Unset options follow the model.

    Attributes:
        language: The language spoken. Without it, a model of several languages predicts it.
        hotwords: Phrases to favour, a mapping from each to its weight, or the `Path` of a list.
        hotword_weight: How strongly to favour them.
        lm: An n-gram model or its ARPA file, in place of the model's own. `False` uses none.
        lm_weight: How much to trust it.
        beam_width: Hypotheses kept at each frame.
        n_best: How many different transcripts to give.
        greedy: Take the likeliest letter of each frame, with no search and no n-gram model.
        row_languages: Take each corpus row's language from its `language` column.
        any_letters: Let a model of several languages write the letters of them all, not only the spoken one's.
        pronunciations: A matrix, or its folder or Hub name, to put hotwords in place of words that sound like them.
            It works alone with `greedy` or a `hotword_weight` of 0.
        search: For the joint model, "joint" searches with its decoder and its CTC head together, and "ctc" with that
            head alone. By default it follows the model, unless another option needs "ctc".
        ctc_weight: The CTC head's share of the score in joint search.
        speakers: "auto", or how many speakers a recording has, to give each word and segment its speaker.
        segment_seconds: About how long segments should be. By default, as long as the training utterances.
    """

    language: str | None = None
    hotwords: Iterable[str] | Mapping[str, float] | os.PathLike[str] | None = None
    hotword_weight: float | None = None
    lm: NgramModel | str | os.PathLike[str] | bool | None = None
    lm_weight: float | None = None
    beam_width: int | None = None
    n_best: int = 1
    greedy: bool = False
    row_languages: bool = False
    any_letters: bool = False
    pronunciations: PronunciationMatrix | str | os.PathLike[str] | None = None
    search: str | None = None
    ctc_weight: float | None = None
    speakers: int | Literal["auto"] | None = None
    segment_seconds: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.hotwords, os.PathLike):
            object.__setattr__(self, "hotwords", read_hotwords(self.hotwords))
        elif isinstance(self.hotwords, str):
            raise IsoglossError("hotwords is one string. Give a list of phrases, or a pathlib.Path to a file of them.")
        elif self.hotwords is not None:
            phrases = dict(self.hotwords) if isinstance(self.hotwords, Mapping) else tuple(self.hotwords)
            object.__setattr__(self, "hotwords", phrases)
        if self.language is not None and (self.row_languages or not isinstance(self.language, str)):
            raise IsoglossError("Give either one language for all recordings, or have each row's own read.")
        self._check_search()
        self._check_drafting()
        check_search_size(self.beam_width, self.n_best)
        if self.hotword_weight is not None and self.hotwords is None:
            raise IsoglossError("A hotword weight needs hotwords.")
        if self.pronunciations is not None and self.hotwords is None:
            raise IsoglossError("A pronunciation matrix only repairs hotwords, so it needs a list of them.")
        favoured = self.hotwords if self.pronunciations is None else self.hotword_weight
        if self.greedy and (self.lm or favoured or self.beam_width or self.n_best > 1):
            raise IsoglossError(
                "Greedy decoding cannot use hotwords, an n-gram model, a beam or alternatives. Drop one."
            )

    @property
    def needs_ctc(self) -> bool:
        """Whether they ask for something that only the CTC search can do."""
        return bool(self.search == "ctc" or self.greedy or self.hotwords or self.lm or self.lm_weight is not None)

    def _check_drafting(self) -> None:
        if isinstance(self.speakers, str) and self.speakers.isdecimal():
            object.__setattr__(self, "speakers", int(self.speakers))
        is_count = type(self.speakers) is int and self.speakers >= 1
        if not (is_count or self.speakers in (None, "auto")):
            raise IsoglossError(f"speakers must be auto or a whole number of at least 1, not {self.speakers!r}.")
        seconds = self.segment_seconds
        if seconds is not None and not (isinstance(seconds, int | float) and 0.5 <= seconds <= 60):
            raise IsoglossError(f"The length of segments must be from 0.5 to 60 seconds, not {seconds!r}.")

    def _check_search(self) -> None:
        check_choice("search", self.search or "ctc", ("ctc", "joint"))
        if self.ctc_weight is not None and not 0 < self.ctc_weight <= 1:
            raise IsoglossError(f"ctc_weight must be above 0 and at most 1, not {self.ctc_weight}.")
        if (self.search == "joint" or self.ctc_weight) and self.needs_ctc:
            raise IsoglossError("Joint search cannot be greedy, or use hotwords or an n-gram model. Drop one.")


class DecoderFactory:
    """Builds a recogniser's decoders. It keeps each language's last, since a long list or a large model is slow."""

    def __init__(self, recognizer: Recognizer, **hub_options: Any) -> None:
        self._model, self._processor, self._hub_options = recognizer.model, recognizer.processor, hub_options
        self._frame_seconds = recognizer.frame_seconds
        self._last: dict[int, tuple[object, Decoder]] = {}
        self._load_version = lru_cache(len(self.languages))(_load_version)
        self._load_matrix = lru_cache(1)(self._read_matrix)
        self.habits = Habits.load(self._model.name_or_path, **hub_options)
        self._defaults = [self._find_default(language) for language in self.languages]

    @property
    def languages(self) -> range:
        """The ids of the languages that are decoded apart."""
        return range(1 if self._model.conditioning is None else len(self._model.config.languages or ()))

    def __call__(self, options: DecodingOptions) -> Decoders:
        """The decoder of each language. Bad options are refused now, before any audio is read."""
        likeliest = self._likeliest(options)
        lm, _ = self.language_model(options, likeliest)
        if options.lm is True and lm is None:
            raise IsoglossError("The model has no n-gram model of its own. Give lm= an ARPA file.")
        if lm is None and options.lm_weight is not None:
            raise IsoglossError("An n-gram weight needs an n-gram model, and none is in use.")
        self.decoder(options, likeliest)
        return partial(self.decoder, options)

    def joint_search(self, options: DecodingOptions) -> JointDecoder | None:
        """The joint search, if `options` or the model's default call for it."""
        model, asked = self._model, options.search == "joint" or options.ctc_weight is not None
        if not isinstance(model, IsoglossForJointASRDialect):
            if asked:
                raise IsoglossError("Joint search needs an attention decoder. Train with --model joint to get one.")
            return None
        if not asked and (options.needs_ctc or model.config.search != "joint"):
            return None
        width, weight = options.beam_width or max(BEAM_WIDTH, options.n_best), options.ctc_weight or CTC_WEIGHT
        held = model.conditioning is not None and not options.any_letters
        return JointDecoder(model, self._processor, self._frame_seconds, width, weight, options.n_best, held)

    def _likeliest(self, options: DecodingOptions) -> int:
        return 0 if options.language is None else self._model.find_language(options.language)

    def decoder(self, options: DecodingOptions, language: int) -> Decoder:
        """The decoder of the language with this id."""
        lm, settings = self.language_model(options, language)
        given = {name: getattr(options, name) for name in ("hotword_weight", "lm_weight", "beam_width")}
        settings = replace(settings, **{name: value for name, value in given.items() if value is not None})
        if options.greedy:
            settings = replace(settings, hotword_weight=0.0)
        matrix = options.pronunciations
        if isinstance(matrix, str | os.PathLike):
            matrix = self._load_matrix(os.fspath(matrix), _version(Path(matrix, MATRIX_SETTINGS_FILE)))
        key = (lm, settings, options.hotwords, options.any_letters, matrix, self._model.speller)
        last_key, decoder = self._last.get(language, (None, None))  # Read once: another thread may replace it.
        if decoder is None or last_key != key:
            alphabet, hotwords = self._processor.alphabet, options.hotwords
            assert not isinstance(hotwords, os.PathLike)  # DecodingOptions has read the file.
            held = self._model.conditioning is not None and not options.any_letters
            speller = None if language else self._model.speller
            decoder = Decoder(
                alphabet,
                self._processor.normalizer,
                lm=lm,
                speller=speller and speller.respell,
                settings=settings,
                hotwords=hotwords,
                pronunciations=matrix,
                language=alphabet.languages[language].name if alphabet.languages else None,
                barred=alphabet.foreign_letters(language) if held else (),
                calibrations=self.habits.calibrations.get(language, {}),
            )
            self._last[language] = key, decoder
        return decoder

    def describe(self, options: DecodingOptions) -> str:
        """The search that `options` lead to, in a few words: for the target, unless they name a language."""
        if self.joint_search(options):
            return "joint CTC and attention search"
        lm, settings = self.language_model(options, self._likeliest(options))
        favoured = options.hotwords and not options.greedy and options.hotword_weight != 0
        aids = [f"a {lm.unit} {lm.order}-gram model"] if lm else []
        aids += ["an LSTM"] if lm and lm.lstm and settings.lstm_weight and options.lm_weight != 0 else []
        aids += ["hotwords"] if favoured else []
        search = "beam search" if aids or options.beam_width or options.n_best > 1 else "greedy"
        if aids:
            search += f" with {' and '.join(aids)}"
        return f"{search}, then pronunciation correction" if options.pronunciations and options.hotwords else search

    def language_model(self, options: DecodingOptions, language: int) -> tuple[NgramModel | None, SearchSettings]:
        """The n-gram model that `options` ask for in a language, and the weights that go with it."""
        if options.greedy or options.lm is False:
            return None, SearchSettings()
        if isinstance(options.lm, str | os.PathLike):
            return self._load(SavedLm(os.fspath(options.lm), SearchSettings())), SearchSettings()
        if options.lm is None or options.lm is True:
            if isinstance(default := self._defaults[language], IsoglossError):
                raise default
            return (self._load(default), default.settings) if default else (None, SearchSettings())
        return options.lm, SearchSettings()

    def _load(self, saved: SavedLm) -> NgramModel:
        return self._load_version(saved, _version(Path(saved.file)))

    def _read_matrix(self, name: str, version: object) -> PronunciationMatrix:
        """A revision and a subfolder are the model's own, but its token and cache serve the matrix too."""
        shared = {key: value for key, value in self._hub_options.items() if key not in ("revision", "subfolder")}
        return PronunciationMatrix.from_pretrained(name, **shared)

    def _find_default(self, language: int) -> SavedLm | IsoglossError | None:
        """Damage is reported only when the n-gram model is wanted, so a model or adapter loads whole without it."""
        name = self._model.name_or_path
        try:
            return find_own_lm(name, language, **self._hub_options) if name else None
        except IsoglossError as error:
            return error


def _version(path: Path) -> object:
    """Changes when the file does."""
    return path.resolve(), path.exists() and path.stat().st_mtime_ns


def _load_version(saved: SavedLm, version: object) -> NgramModel:
    """`version` is there for the cache around this function."""
    return saved.load()
