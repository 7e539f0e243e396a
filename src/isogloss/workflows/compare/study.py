"""Reading a study file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from isogloss.corpus import load_corpus, split_language
from isogloss.errors import IsoglossError
from isogloss.processing.columns import corpus_labels
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.orthography import learn_spelling
from isogloss.workflows.recipes import RECIPES, checked, overlaid, read_yaml, training_settings, with_recipe
from isogloss.workflows.request import SETTLED_BY_A_MODEL, SPELLING, TrainingRequest

_Paths = str | list[str]
_STUDY = {
    "test": _Paths,
    "seeds": list[int],
    "subsets": list[float | Literal["all"]],
    "baseline": str,
    "metric": Literal["cer", "wer"],
    "shared": dict,
    "sources": dict[str | int, dict | None],
    "systems": dict[str | int, dict | None],
}
_DATA = {**dict.fromkeys(("train", "donors", "dev", "text", "untranscribed"), _Paths), "recipe": str}
_OWN = {"seeds": _STUDY["seeds"], "subsets": _STUDY["subsets"], "decoding": dict, "baseline": str}
_DECODING = {
    **dict.fromkeys(("row_languages", "any_letters", "greedy"), bool),
    **dict.fromkeys(("ctc_weight", "lm_weight"), float),
    **{"language": str, "search": str, "beam_width": int},
}
_NAME = re.compile(r"\w[\w .+-]*(?<![ .])")  # It becomes a folder's name.


@dataclass(frozen=True)
class Run:
    """One model to train.

    Attributes:
        system: Its name in the study.
        subset: The minutes of the target's speech that it gets. `None` means all.
        request: How to train it.
        decoding: Fields of `DecodingOptions` for the test set.
        needs: The sources that it starts from.
    """

    system: str
    subset: float | None
    request: TrainingRequest
    decoding: Mapping[str, Any]
    needs: tuple[str, ...]

    @property
    def folder(self) -> Path:
        """Holds its model and its results."""
        return self.request.output.parent

    def __str__(self) -> str:
        return f"{self.system}, {f'{self.subset:g} minutes, ' if self.subset else ''}seed {self.request.seed}"


@dataclass(frozen=True)
class Study:
    """A study file, with every path made absolute.

    Attributes:
        test: The corpora that every system is scored on.
        sources: Models that are trained once, for systems to start from.
        runs: Each system at each of its subsets and seeds.
        baselines: What each system is compared with.
        metric: The error rate that verdicts rest on, if the file names one.
        normalizer: The one that all systems are scored with.
        reading: The options for reading the test set.
    """

    test: list[str]
    sources: dict[str, Run]
    runs: list[Run]
    baselines: dict[str, str]
    metric: str | None
    normalizer: Normalizer
    reading: dict[str, Any]

    @classmethod
    def read(cls, path: Path, output: Path, data: Path | None = None, **reading: Any) -> Study:
        """Check the whole file, so that no mistake waits for hours of training.

        Results will go in `output`. Paths in the file count from `data`, by default its own folder. `reading`
        may give a `tier` and a `channel`, in place of those under `shared`.
        """
        content = checked(read_yaml(path), _STUDY, str(path))
        if not content.get("test") or not content.get("systems"):
            raise IsoglossError(f"{path} needs `test`, a corpus, and `systems`, with at least one name under it.")
        content["shared"] = content.get("shared", {}) | {name: value for name, value in reading.items() if value}
        reader = _Reader(path, (data or path.parent).resolve(), output.resolve(), content)
        sources = {name: reader.source(name) for name in reader.sources}
        runs, baselines = [], {}
        for name, own in reader.systems.items():
            settings = overlaid(reader.shared, reader.settings(own, f"system {name}"))
            baselines[name] = settings.get("baseline") or content.get("baseline") or next(iter(reader.systems))
            if baselines[name] not in reader.systems:
                raise IsoglossError(
                    f"{path}: the baseline {baselines[name]} is not one of: {', '.join(reader.systems)}."
                )
            runs += reader.runs(name, settings)
        shared = reader.shared
        reading = {name: shared.get(name) for name in ("tier", "channel")}
        test = reader.corpora(content["test"])
        # As for a dev set, a test set that names no language is in the target's.
        if target := reader.languages(str(runs[0].request.corpora[0]), runs[0].request.tier)[:1]:
            test = [one if reader.languages(one, shared.get("tier")) else f"{target[0]}={one}" for one in test]
        text = load_corpus([runs[0].request.corpora[0], *test], split="all", **reading)
        normalizer = learn_spelling(text, **{name: shared[name] for name in SPELLING if name in shared}).normalizer
        # Seed by seed, so that a study that is cut short still has pairs to compare.
        runs.sort(key=lambda run: run.request.seed)
        return cls(test, sources, runs, baselines, content.get("metric"), normalizer, reading)


class _Reader:
    def __init__(self, path: Path, home: Path, output: Path, content: Mapping[str, Any]) -> None:
        self._path, self._home, self._output, self._content = path, home, output, content
        self.sources, self.systems = (self._named(content.get(key, {})) for key in ("sources", "systems"))
        self.shared = self.settings(content.get("shared", {}), "shared")
        self._earlier: list[str] = []
        self._languages: dict[str, list[str]] = {}

    def _named(self, entries: Mapping[Any, Any]) -> dict[str, Any]:
        names = [str(name) for name in entries]
        for name in names:
            if not _NAME.fullmatch(name) or [other.casefold() for other in names].count(name.casefold()) > 1:
                raise IsoglossError(
                    f"{self._path}: {name!r} cannot be a name. Use letters, digits, spaces and . + - _, and make "
                    "names differ by more than case."
                )
        return {name: own or {} for name, own in zip(names, entries.values(), strict=True)}

    def settings(self, entry: Any, place: str) -> dict[str, Any]:
        place = f"{self._path}, {place}"
        settings = training_settings(entry, place, self._home, _DATA | _OWN, self.sources)
        for name in ("seed", "target_minutes"):
            if name in settings and not place.startswith(f"{self._path}, source"):
                raise IsoglossError(f"{place}: a study sets {name} through its lists `seeds` and `subsets`.")
        if "decoding" in settings:
            from isogloss.inference.options import DecodingOptions

            settings["decoding"] = checked(settings["decoding"], _DECODING, f"{place}, decoding")
            try:
                DecodingOptions(**settings["decoding"])
            except IsoglossError as error:
                raise IsoglossError(f"{place}: {error}") from error
        return settings

    def corpora(self, sources: _Paths) -> list[str]:
        found = []
        for source in [sources] if isinstance(sources, str) else sources:
            language, name = (None, source) if (self._home / source).exists() else split_language(source)
            if not (path := self._home / Path(name).expanduser()).exists():
                raise IsoglossError(f"{self._path}: there is no corpus {name}. Paths count from {self._home}.")
            found.append(f"{language}={path}" if language else str(path))
        return found

    def languages(self, source: str, tier: Sequence[str] | None) -> list[str]:
        if source not in self._languages:
            self._languages[source] = corpus_labels(load_corpus(source, tier=tier))
        return self._languages[source]

    def _differ(self, own: list[str], donors: list[str], tier: Sequence[str] | None) -> bool:
        target = [language.casefold() for language in self.languages(own[0], tier)[:1]]
        others = [[language.casefold() for language in self.languages(donor, tier)] for donor in donors]
        return bool(target) and all(languages and target[0] not in languages for languages in others)

    def source(self, name: str) -> Run:
        """A source takes only its backbone from `shared`: it has data and a purpose of its own."""
        backbone = {key: self.shared[key] for key in SETTLED_BY_A_MODEL if key in self.shared}
        run = self._run(
            name,
            overlaid(backbone, self.settings(self.sources[name], f"source {name}")),
            self._output / "sources" / name,
            None,
        )
        self._earlier.append(name)
        return run

    def runs(self, name: str, settings: dict[str, Any]) -> list[Run]:
        seeds = settings.get("seeds") or self._content.get("seeds") or [0, 1, 2]
        subsets = settings.get("subsets") or self._content.get("subsets") or ["all"]
        runs = []
        for subset in dict.fromkeys(None if subset == "all" else subset for subset in subsets):
            for seed in dict.fromkeys(seeds):
                folder = self._output / "systems" / name / f"{f'{subset:g}-minutes-' if subset else ''}seed-{seed}"
                runs.append(self._run(name, settings | {"seed": seed, "target_minutes": subset}, folder, subset))
        return runs

    def _run(self, name: str, settings: dict[str, Any], folder: Path, subset: float | None) -> Run:
        if not settings.get("train"):
            raise IsoglossError(f"{self._path}: {name} has no `train`. Name its corpus there, or under `shared`.")
        options = {key: value for key, value in settings.items() if key not in _DATA | _OWN}
        starts = [*options.get("fuse", ()), options.get("init"), options.get("context_from")]
        needs = tuple(dict.fromkeys(start for start in starts if start in self.sources))
        if later := [need for need in needs if need not in self._earlier]:
            raise IsoglossError(f"{self._path}: {name} starts from {later[0]}, so that source must stand above it.")
        folders = {need: str(self._output / "sources" / need / "model") for need in needs}
        options |= {key: folders[options[key]] for key in ("init", "context_from") if options.get(key) in folders}
        options["fuse"] = tuple(folders.get(start, start) for start in options.get("fuse", ()))
        if (recipe := settings.get("recipe")) and not (RECIPES / f"{recipe}.yaml").exists():
            recipe = str(self._home / recipe)
        own, donors = self.corpora(settings["train"]), self.corpora(settings.get("donors", []))
        if donors and not self._differ(own, donors, settings.get("tier")):
            raise IsoglossError(
                f"{self._path}, {name}: the target and its donors must name different languages, or they would be "
                "pooled as one. Write them as CODE=PATH."
            )
        corpora = own + donors
        dev = self.corpora(settings.get("dev", [])) or None
        options |= {key: tuple(self.corpora(settings.get(key, []))) for key in ("text", "untranscribed")}
        options["withheld"] = tuple(self.corpora(self._content["test"]))
        try:
            request = with_recipe(TrainingRequest(corpora, folder / "model", dev, recipe, **options))
        except IsoglossError as error:
            raise IsoglossError(f"{self._path}, {name}: {error}") from error
        return Run(name, subset, request, settings.get("decoding", {}), needs)
