"""A corpus's clips joined into one recording: its error rate beside theirs, and memory and time as it grows.

    python benchmarks/long_recording.py MODEL CORPUS [--minutes 10 180] [--pause 0.5]

The clips are repeated until each length is reached, with `--pause` seconds of faint noise after each one.
"""

import argparse
import itertools
import json
import tempfile
import wave
from pathlib import Path

import numpy as np
from processes import measure

from isogloss import load_corpus
from isogloss.evaluation.metrics import score
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.normalizer import Normalizer


def join(rows: list[dict], path: Path, minutes: float, pause: float) -> tuple[str, float]:
    """Write the recording. Returns its text, and the second at which its last clip ends."""
    generator, texts, samples = np.random.default_rng(0), [], 0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLING_RATE, 0, "NONE", ""))
        for row, clip in itertools.cycle((row, Clip.from_row(row).load()) for row in rows):
            piece = np.concatenate([clip, generator.normal(0, 3e-4, round(pause * SAMPLING_RATE))])
            file.writeframes((piece.clip(-1, 1) * 32767).astype("<i2").tobytes())
            texts.append(row["text"])
            samples += len(piece)
            if samples >= minutes * 60 * SAMPLING_RATE:
                break
    return " ".join(texts), samples / SAMPLING_RATE - pause


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10, 180])
    parser.add_argument("--pause", type=float, default=0.5)
    arguments = parser.parse_args()

    normalize, rows = Normalizer(), list(load_corpus(arguments.corpus))
    clips = json.loads(measure("-m", "isogloss", "evaluate", arguments.model, arguments.corpus, "--json").output)
    print(f"As separate clips: CER {100 * clips['cer']:.1f}\n")
    print(
        "| Minutes | Seconds | Peak GB | CER | From the last word's end to the last clip's, s |\n|---|---|---|---|---|"
    )
    for minutes in arguments.minutes:
        with tempfile.TemporaryDirectory() as folder:
            text, end = join(rows, Path(folder, "long.wav"), minutes, arguments.pause)
            run = measure(
                "-m", "isogloss", "transcribe", arguments.model, Path(folder, "long.wav"), "--format", "jsonl"
            )
        result = json.loads(run.output)
        cer = score([normalize(text)], [normalize(result["text"])])["cer"]
        gap = end - result["words"][-1]["end"]
        print(f"| {minutes:g} | {run.seconds:.0f} | {run.gigabytes:.2f} | {100 * cer:.1f} | {gap:.2f} |", flush=True)


if __name__ == "__main__":
    main()
