"""Make the demo's sample: short Esperanto sentences, spoken by the espeak-ng synthesiser.

    python examples/make_sample.py src/isogloss/workflows/sample

Needs `espeak-ng` on the path. The seed fixes the sentences, speeds and pitches.
"""

import argparse
import csv
import itertools
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from isogloss.processing.audio import SAMPLING_RATE, Clip

VOICES = ("m1", "f2", "m3", "f4", "m7", "f1")
TRAIN_SECONDS = 240
TEST_SECONDS = 30
PAUSE_SECONDS = 0.2
BITS_PER_SECOND = 12_000

PRONOUNS = ("mi", "vi", "li", "ŝi", "ni", "ili")
PEOPLE = ("patro", "amiko", "knabo", "virino", "infano", "kato", "hundo", "birdo")
THINGS = ("pano", "pomo", "libro", "floro", "fiŝo", "tablo", "letero", "ŝuo")
PLACES = ("domo", "urbo", "ĝardeno", "rivero", "arbo", "monto")
QUALITIES = ("bona", "granda", "nova", "bela", "ruĝa", "verda")
TRANSITIVE = ("vid", "hav", "port", "trov", "serĉ", "ŝat")
INTRANSITIVE = ("kur", "dorm", "kant", "sid", "lud", "manĝ")


def sentences(generator: random.Random) -> Iterator[str]:
    """Sentences that never repeat, so that those of the test set are unseen."""
    pick = generator.choice
    seen = set()
    while True:
        subject = pick([pick(PRONOUNS), f"la {pick(PEOPLE)}", f"mia {pick(PEOPLE)}"])
        tense = pick(["as", "is", "os"])
        predicate = pick(
            [
                f"{pick(TRANSITIVE)}{tense} {pick(QUALITIES)}n {pick(THINGS)}n",
                f"ne {pick(TRANSITIVE)}{tense} la {pick(THINGS)}jn",
                f"{pick(INTRANSITIVE)}{tense} {pick(['en', 'apud', 'ĉe'])} la {pick(PLACES)}",
            ]
        )
        if (sentence := f"{subject} {predicate}.".capitalize()) not in seen:
            seen.add(sentence)
            yield sentence


def speak(text: str, voice: str, generator: random.Random) -> np.ndarray:
    """The sentence at 16 kHz, padded with silence to whole hundredths of a second."""
    speed, pitch = generator.randint(150, 185), generator.randint(40, 60)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        options = ["-z", "-v", f"eo+{voice}", "-s", str(speed), "-p", str(pitch), "-a", "70", "-w", str(path)]
        subprocess.run(["espeak-ng", *options, text], check=True)
        samples = Clip(str(path)).load()
    margin = int(PAUSE_SECONDS / 2 * SAMPLING_RATE)
    return np.pad(samples, (margin, margin + -len(samples) % (SAMPLING_RATE // 100)))


def write_opus(path: Path, samples: np.ndarray) -> None:
    with av.open(str(path), "w", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libopus", rate=SAMPLING_RATE, layout="mono")
        stream.codec_context.bit_rate = BITS_PER_SECOND
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLING_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


def write_table(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def make_train(folder: Path, texts: Iterator[str], generator: random.Random) -> None:
    """One recording for each voice, and a row with `start` and `end` for each sentence in it."""
    rows = []
    for voice in VOICES:
        audio, clips, start = f"audio/train-{voice}.opus", [], 0.0
        while start < TRAIN_SECONDS / len(VOICES):
            text = next(texts)
            clips.append(speak(text, voice, generator))
            end = start + len(clips[-1]) / SAMPLING_RATE
            times = {"start": f"{start:.2f}", "end": f"{end:.2f}"}
            rows.append({"audio": audio, "text": text, "language": "epo", "speaker": voice, **times})
            start = end
        write_opus(folder / audio, np.concatenate(clips))
    write_table(folder / "train.csv", rows)


def make_test(folder: Path, texts: Iterator[str], generator: random.Random) -> None:
    """One recording for each sentence."""
    rows, seconds, voices = [], 0.0, itertools.cycle(VOICES)
    while seconds < TEST_SECONDS:
        audio, text, voice = f"audio/test-{len(rows) + 1:02}.opus", next(texts), next(voices)
        samples = speak(text, voice, generator)
        write_opus(folder / audio, samples)
        rows.append({"audio": audio, "text": text, "language": "epo", "speaker": voice})
        seconds += len(samples) / SAMPLING_RATE
    write_table(folder / "test.csv", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    (arguments.folder / "audio").mkdir(parents=True, exist_ok=True)
    generator = random.Random(arguments.seed)
    texts = sentences(generator)
    make_train(arguments.folder, texts, generator)
    make_test(arguments.folder, texts, generator)


if __name__ == "__main__":
    main()
