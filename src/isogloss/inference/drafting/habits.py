"""What training learns for drafts besides the weights, and the files that hold it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from isogloss.configuration.checkpoints import reading
from isogloss.decoding.confidence import Calibration
from isogloss.hub import DRAFTING_FILE, STYLE_FILE, VOICES_FILE, optional_file
from isogloss.inference.drafting.style import Style
from isogloss.inference.drafting.utterances import Utterances
from isogloss.inference.drafting.voices import Voices
from isogloss.saving import write_json


@dataclass(frozen=True)
class Habits:
    """How a model errs, and how its corpus is cut, written and spoken. A model may lack any of it.

    Attributes:
        calibrations: By the language's id, and then by the kind of evidence.
        utterances: By the language's id.
        styles: By the language's id.
        voices: Those of the training corpus.
    """

    calibrations: dict[int, dict[str, Calibration]] = field(default_factory=dict)
    utterances: dict[int, Utterances] = field(default_factory=dict)
    styles: dict[int, Style] = field(default_factory=dict)
    voices: Voices | None = None

    @classmethod
    def load(cls, name: str | os.PathLike[str], **hub_options: Any) -> Self:
        """Those of a model's folder or Hub repository. A model that has no name has none."""

        def content(file: str) -> dict[str, Any]:
            path = name and optional_file(name, file, **hub_options)
            return dict(json.loads(Path(path).read_bytes())) if path else {}

        with reading(name, STYLE_FILE):
            styles = {int(language): Style(**style) for language, style in content(STYLE_FILE).items()}
        with reading(name, VOICES_FILE):
            saved = content(VOICES_FILE)
            voices = Voices(**saved) if saved else None
        with reading(name, DRAFTING_FILE):
            saved = content(DRAFTING_FILE)
            calibrations = {
                int(language): {kind: Calibration(**fields) for kind, fields in dict(kinds).items()}
                for language, kinds in dict(saved.get("calibrations", {})).items()
            }
            utterances = {
                int(language): Utterances(**own) for language, own in dict(saved.get("utterances", {})).items()
            }
        return cls(calibrations, utterances, styles, voices)

    def save(self, folder: Path) -> None:
        """Write the files that there is something for, and remove the others."""
        saved = asdict(self)
        public = {name: saved[name] for name in ("calibrations", "utterances") if saved[name]}
        for file, content in {DRAFTING_FILE: public, STYLE_FILE: saved["styles"], VOICES_FILE: saved["voices"]}.items():
            if content:
                write_json(folder / file, content)
            else:
                (folder / file).unlink(missing_ok=True)
