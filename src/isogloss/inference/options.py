"""From a user's decoding options to a `Decoder`, with the model's own n-gram model as the default."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers.utils import cached_file

from isogloss.decoding.decoder import Decoder
from isogloss.decoding.hotwords import read_hotwords
from isogloss.decoding.settings import SearchSettings
from isogloss.errors import IsoglossError
from isogloss.hub import LM_FILE, LM_SETTINGS_FILE
from isogloss.inference.recognizer import Recognizer

if TYPE_CHECKING:
    from isogloss.decoding.ngram import NgramModel


@dataclass(frozen=True)
class DecodingOptions:
    """How to turn logits into text. Unset options follow the model.

    Attributes:
        language: The language spoken. It must be the model's.
        hotwords: Phrases to favour, a mapping from each to its weight, or the `Path` of a list.
        hotword_weight: How strongly to favour them.
        lm: An n-gram model or its ARPA file, in place of the model's own. `False` uses none.
        lm_weight: How much to trust it.
        beam_width: Hypotheses kept at each frame.
        n_best: How many different transcripts to give.
        greedy: Take the likeliest letter of each frame, with no search and no n-gram model.
    """

    language: str | None = None
    hotwords: Iterable[str] | Mapping[str, float] | os.PathLike[str] | None = None
    hotword_weight: float | None = None
    lm: NgramModel | str | os.PathLike[str] | bool | None = None
    lm_weight: float | None = None
    beam_width: int | None = None
    n_best: int = 1
    greedy: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.hotwords, os.PathLike):
            object.__setattr__(self, "hotwords", read_hotwords(self.hotwords))
        elif isinstance(self.hotwords, str):
            raise IsoglossError("hotwords is one string. Give a list of phrases, or a pathlib.Path to a file of them.")
        elif self.hotwords is not None:
            phrases = dict(self.hotwords) if isinstance(self.hotwords, Mapping) else tuple(self.hotwords)
            object.__setattr__(self, "hotwords", phrases)
        if self.n_best < 1:
            raise IsoglossError(f"n_best must be at least 1, not {self.n_best}.")
        if self.hotword_weight is not None and self.hotwords is None:
            raise IsoglossError("A hotword weight needs hotwords.")
        if self.greedy and (self.lm or self.hotwords or self.beam_width or self.n_best > 1):
            raise IsoglossError(
                "Greedy decoding cannot use hotwords, an n-gram model, a beam or alternatives. Drop one."
            )


def save_default_lm(folder: Path, lm: NgramModel, settings: SearchSettings) -> None:
    """Make `lm` the default decoding of the model in `folder`."""
    lm.save(folder / LM_FILE)
    (folder / LM_SETTINGS_FILE).write_text(json.dumps(asdict(settings), indent=2) + "\n", encoding="utf-8")


class DecoderFactory:
    """Builds a recogniser's decoders. It keeps the last one, since a long list or a large model is slow to prepare."""

    def __init__(self, recognizer: Recognizer, **hub_options: Any) -> None:
        self._recognizer, self._hub_options = recognizer, hub_options
        self._last: tuple[object, Decoder] | None = None
        self._last_lm: tuple[object, NgramModel] | None = None
        self._default = self._find_default()

    def __call__(self, options: DecodingOptions) -> Decoder:
        check_language(self._recognizer, options.language)
        lm, settings = self.language_model(options)
        if lm is None and options.lm_weight is not None:
            raise IsoglossError("An n-gram weight needs an n-gram model, and none is in use.")
        given = {name: getattr(options, name) for name in ("hotword_weight", "lm_weight", "beam_width")}
        settings = replace(settings, **{name: value for name, value in given.items() if value is not None})
        key = (lm, settings, options.hotwords, options.language)
        if self._last is None or self._last[0] != key:
            processor, hotwords = self._recognizer.processor, options.hotwords
            assert not isinstance(hotwords, os.PathLike)  # DecodingOptions has read the file.
            spelling = processor.alphabet, processor.normalizer
            self._last = key, Decoder(*spelling, lm=lm, settings=settings, hotwords=hotwords, language=options.language)
        return self._last[1]

    def describe(self, options: DecodingOptions) -> str:
        """The search that `options` lead to, in a few words."""
        lm, _ = self.language_model(options)
        aids = ([f"a {lm.unit} {lm.order}-gram model"] if lm else []) + (["hotwords"] if options.hotwords else [])
        if aids:
            return f"beam search with {' and '.join(aids)}"
        return "beam search" if options.beam_width or options.n_best > 1 else "greedy"

    def language_model(self, options: DecodingOptions) -> tuple[NgramModel | None, SearchSettings]:
        """The n-gram model that `options` ask for, and the weights that go with it."""
        if options.lm is True and self._default is None:
            raise IsoglossError("The model has no n-gram model of its own. Give lm= an ARPA file.")
        if options.greedy or options.lm is False:
            return None, SearchSettings()
        if isinstance(options.lm, str | os.PathLike):
            return self._load(options.lm), SearchSettings()
        if options.lm is None or options.lm is True:
            return (self._load(self._default[0]), self._default[1]) if self._default else (None, SearchSettings())
        return options.lm, SearchSettings()

    def _load(self, path: str | os.PathLike[str]) -> NgramModel:
        from isogloss.decoding.ngram import NgramModel

        version = (Path(path).resolve(), Path(path).exists() and Path(path).stat().st_mtime_ns)
        if self._last_lm is None or self._last_lm[0] != version:
            self._last_lm = version, NgramModel.load(path)
        return self._last_lm[1]

    def _find_default(self) -> tuple[str, SearchSettings] | None:
        """The file and the tuned weights of the n-gram model that was saved with the model."""
        name = self._recognizer.model.name_or_path
        if not name:
            return None
        options = self._hub_options | {"_raise_exceptions_for_missing_entries": False}
        settings = cached_file(name, LM_SETTINGS_FILE, **options)
        lm = settings and cached_file(name, LM_FILE, **options)
        return (lm, SearchSettings(**json.loads(Path(settings).read_bytes()))) if lm else None


def check_language(recognizer: Recognizer, language: str | None) -> None:
    """Refuse a language that the model cannot be held to."""
    known = recognizer.model.config.languages or []
    if language is None or [language.casefold()] == [name.casefold() for name in known]:
        return
    if len(known) == 1:
        raise IsoglossError(f"The model was trained on {known[0]}, not {language}. Leave the language out.")
    reason = f"was trained on {', '.join(known)} pooled" if known else "records no language"
    raise IsoglossError(f"The model {reason}, so it cannot be held to {language}. Leave the language out.")
