"""The model card. It holds settings and scores, and no transcript, speaker or path."""

import html
import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash
from huggingface_hub import EvalResult, ModelCardData, metadata_load
from iso639 import Lang, is_language

from isogloss import __version__
from isogloss.hub import ALPHABET_FILE, hub_name, optional_file
from isogloss.saving import replacing

if TYPE_CHECKING:
    from isogloss.configuration.config import IsoglossConfig

CARD_FILE = "README.md"
_TASK = "automatic-speech-recognition"
_SEAL = "<!-- Written by isogloss, {} -->\n"

_BODY = """\
# {title}

A CTC speech recogniser{language}, trained with isogloss {version}.{parts}

## Use

Install the `isogloss` package, then:

```python
from isogloss import pipeline

asr = pipeline({name!r})
print(asr("recording.wav")["text"])
```

After `import isogloss`, or with `trust_remote_code=True`, Transformers' Auto classes and `pipeline` load it too.

## Scores

{scores}

## Alphabet

{alphabet}

## Licence

{licence}

## Training

| Setting | Value |
|---|---|
{settings}

## Limits

It writes only the letters of its training text, without sentence punctuation. Expect more errors on other voices,
microphones and topics, and treat its output as a draft.

"""

_MOST_SHOWN_LETTERS = 200
_TUNINGS = {"head": "frozen", "adapters": "frozen, with adapters", "lora": "tuned with LoRA", "full": "fine-tuned"}
# The settings that mean something to a stranger, with their names on the card.
_SETTING_NAMES = {
    "speech_minutes": "Minutes of speech in this run",
    "donor_minutes": "Minutes of speech in other languages in this run",
    "speeds": "Speeds at which the speech was played",
    "epochs_run": "Epochs",
    "steps_run": "Optimiser steps",
    "batch_seconds": "Seconds of audio in a batch",
    "learning_rate": "Peak learning rate",
    "encoder_learning_rate": "Peak learning rate in the encoder",
    "seed": "Random seed",
}

_DEV_SETS = {
    "seen-speaker": "Its speakers are also in the training data, so new voices will score worse.",
    "unseen-speaker": "Its speakers are not in the training data.",
    "unknown-speaker": "It is not known whether its speakers are in the training data.",
}


@dataclass(frozen=True)
class DevScores:
    """Greedy scores of the saved model.

    Attributes:
        scores: What `evaluation.metrics.score` gives.
        intervals: What `evaluation.intervals.bootstrap_interval` gives.
        kind: Whether the speakers were heard in training, as `corpus.Split.kind` says it.
        accuracies: The share of utterances whose "language" or "dialect" was recognised, where the model names it.
    """

    scores: Mapping[str, Any]
    intervals: Mapping[str, tuple[float, float] | None]
    kind: str
    accuracies: Mapping[str, float] = field(default_factory=dict)

    def rates(self) -> dict[str, float]:
        """The error rates that mean something for the script."""
        return {name: self.scores[name] for name in ("cer", "wer") if self.scores[name] is not None}


def write_card(
    folder: Path, config: IsoglossConfig, settings: Mapping[str, Any], dev: DevScores | None, repo_id: str | None = None
) -> None:
    """Write the card into the `folder` of a saved model.

    Beside the run's own, `settings` may have the folder or Hub name of the `parent` model that was continued, the
    `total_speech_minutes` and `machine_labelled_minutes` behind the model, and its `license`. Without a `repo_id` the
    model is called "my-model", since a folder is a path.
    """
    name, languages = repo_id or "my-model", config.languages or []
    parent = settings.get("parent")
    base = (parent and hub_name(parent)) or config.encoder_name
    licence, licensor = _find_licence(parent, config.encoder_name)
    body = _BODY.format(
        title=_text(repo_id or "Speech recognition model"),
        language=f" for {_text([_language_name(code) for code in languages])}" if languages else "",
        version=__version__,
        parts="".join(f" {sentence}" for sentence in (*_origins(config, settings), *_parts(config))),
        name=name,
        scores=_scores(dev) if dev else "The model was not scored on held-out speech.",
        alphabet=_alphabet(folder),
        licence=_licence_text(settings.get("license"), licence, licensor),
        settings="\n".join(f"| {label} | {_text(value)} |" for label, value in _rows(config, settings).items()),
    )
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag=_TASK,
        base_model=base,
        license=settings.get("license") or licence,
        language=[code.lower() for code in languages if re.fullmatch("[A-Za-z]{2,3}", code)] or None,
        base_model_relation="adapter" if base and not config.backbone_saved else None,
        tags=["isogloss", "ctc"],
        model_name=name.rpartition("/")[2] if dev else None,
        eval_results=_results(dev) if dev else None,
    )
    card = f"---\n{data.to_yaml()}\n---\n\n{body}"
    with replacing(folder / CARD_FILE) as partial:
        partial.write_text(card + _seal(card), encoding="utf-8")


def card_for(path: Path, repo_id: str) -> bytes:
    """The card at `path`, naming the repository that it goes to. One that the user has edited stays as it is."""
    if not is_our_card(path):
        return path.read_bytes()
    card = path.read_text(encoding="utf-8").rpartition("<!--")[0]
    card = re.sub(r"(?m)^asr = pipeline\(.*\)$", lambda _: f"asr = pipeline({repo_id!r})", card)
    card = re.sub(r"(?m)^# .*$", lambda _: f"# {_text(repo_id)}", card, count=1)
    return (card + _seal(card)).encode()


def _language_name(code: str) -> str:
    """The language's English name with its code, if the label is one."""
    is_code = is_language(code.lower(), ("pt1", "pt2b", "pt3"))
    return f"{Lang(code.lower()).name} ({code})" if is_code and not code.istitle() else code  # Mon is not `mon`.


def _origins(config: IsoglossConfig, settings: Mapping[str, Any]) -> list[str]:
    """The models and the speech that are behind this one."""
    sentences = []
    if settings.get("parent"):
        sentences.append(f"It continues {_model_name(settings['parent'])}.")
    if config.encoder_name and config.encoder_name != settings.get("parent"):
        sentences.append(f"Its encoder comes from {_text(config.encoder_name)}.")
    if settings.get("total_speech_minutes"):
        minutes = round(settings["total_speech_minutes"], 1)
        sentences.append(f"It has learned from {minutes:,g} minutes of transcribed speech, over all its isogloss runs.")
    if minutes := settings.get("machine_labelled_minutes"):
        sentences.append(
            f"It has also learned from {minutes:,g} minutes of machine-labelled speech, whose text no person wrote "
            "or checked."
        )
    return sentences


def _model_name(name: str) -> str:
    """A folder is a path, which no card may show."""
    return _text(hub_name(name) or "an earlier model that is not on the Hub")


def _rows(config: IsoglossConfig, settings: Mapping[str, Any]) -> dict[str, Any]:
    rows: dict[str, Any] = {"Encoder layers kept": config.num_layers}
    rows["Encoder weights"] = _TUNINGS[settings.get("tune") or config.tune]
    if config.adapter_layers:
        rows |= {"Layers with adapters": config.adapter_layers, "Adapter width": config.adapter_size}
    for key, label in _SETTING_NAMES.items():
        if settings.get(key) or (key == "seed" and key in settings):
            rows[label] = settings[key]
    return rows


def _alphabet(folder: Path) -> str:
    if not (folder / ALPHABET_FILE).exists():
        return "The alphabet is saved with the model's processor."
    letters = sorted(filter(str.strip, json.loads((folder / ALPHABET_FILE).read_bytes())["symbols"]))
    # A combining mark is shown on a dotted circle.
    shown = [f"◌{letter}" if unicodedata.category(letter[0])[0] == "M" else letter for letter in letters]
    rest = f" and the others in `{ALPHABET_FILE}`" if len(shown) > _MOST_SHOWN_LETTERS else ""
    return f"It writes {len(letters):,} letters: {_text(' '.join(shown[:_MOST_SHOWN_LETTERS]))}{rest}"


def _find_licence(*names: str | None) -> tuple[str | None, str | None]:
    """The licence on the card of the first of these models that states one, and that model's name."""
    for name in filter(None, names):
        with suppress(OSError, ValueError):  # The Hub cannot be reached, or the card has no valid metadata.
            card = optional_file(name, CARD_FILE)
            licence = (metadata_load(card) or {}).get("license") if card else None
            if isinstance(licence, str) and licence != "other":  # "other" points to a file of that repository.
                return licence, name
    return None, None


def _licence_text(own: str | None, inherited: str | None, licensor: str | None) -> str:
    if own:
        return f"The licence is {_text(own)}."
    if inherited and licensor:
        return f"The licence is {_text(inherited)}, as for {_model_name(licensor)}, which this model is built on."
    return "No licence is stated. The terms of the model that it is built on apply; ask its makers before using it."


def _parts(config: IsoglossConfig) -> list[str]:
    """What a user must know about the model's languages and backbone."""
    sentences = []
    if len(languages := config.languages or []) > 1:
        manner = (
            "pools its languages" if config.conditioning == "none" else "predicts the language, or takes `language=`"
        )
        sentences.append(f"It {manner}. The error rates are for {_text(languages[0])}.")
    if config.speller_layers:
        sentences.append("Its speller favours the words of the training text, and is part of its greedy scores.")
    if config.identified_dialects:
        sentences.append(f"It also names the dialect: {_text(config.identified_dialects)}.")
    if config.adapter_sources:
        sentences.append(f"It fuses adapters that were first trained on {_text(config.adapter_sources)}.")
    if not config.backbone_saved:
        where = _text(config.backbone_name) if config.backbone_name else "wherever `ISOGLOSS_BACKBONE` points"
        sentences.append(f"These files are an adapter: the encoder's weights are loaded from {where}.")
    return sentences


def is_our_card(path: Path) -> bool:
    """Whether `write_card` wrote this file and nobody has edited it since."""
    text = path.read_text(encoding="utf-8", errors="replace")
    card = text[: text.rfind("<!--")]
    return text == card + _seal(card)


def _seal(card: str) -> str:
    return _SEAL.format(xxhash.xxh3_64_hexdigest(card.encode()))


def _scores(dev: DevScores) -> str:
    lines = ["| Greedy decoding | Rate | 95 % interval |", "|---|---|---|"]
    for name, rate in dev.rates().items():
        interval = dev.intervals[name]
        span = "" if interval is None else f"{interval[0]:.1%} to {interval[1]:.1%}"
        lines.append(f"| {name.upper()} | {rate:.1%} | {span} |")
    lines += [f"| {name.capitalize()} accuracy | {share:.1%} | |" for name, share in dev.accuracies.items()]
    return "\n".join(lines) + (
        f"\n\nMeasured with the saved model on a dev set of {dev.scores['utterances']} utterances. "
        f"{_DEV_SETS[dev.kind]} The dev set also chose the checkpoint, so a test set may score a little worse."
    )


def _results(dev: DevScores) -> list[EvalResult]:
    return [
        EvalResult(
            _TASK,
            "custom",
            f"Dev set ({dev.kind})",
            name,
            round(rate, 4),
            metric_name=name.upper(),
            dataset_split="dev",
        )
        for name, rate in dev.rates().items()
    ]


def _text(value: Any) -> str:
    """A value as Markdown that shows it and does nothing else."""
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.sub(r"[\\`*_\[\]|$~]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))
