"""Forced alignment beside ctc-segmentation: speed and word-boundary error, on the same logits and one thread.

    python benchmarks/alignment.py MODEL CORPUS WORD_TIMES --cache DIR

WORD_TIMES is a CSV file of `audio`, `word`, `start` and `end`, with `audio` relative to it and times in seconds. Both
aligners run on each clip, and then on all clips joined into one recording. Our time covers everything from raw logits
and raw text to words and letters; the peer is handed log-probabilities and token ids. Errors leave out the first third
of the clips, because the aligner's constants were chosen on that third of the Griko corpus.
"""

import argparse
import csv
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
from logits import load_logits
from peers import import_peer

from isogloss import load_corpus
from isogloss.decoding.alignment.aligner import align
from isogloss.decoding.alignment.text import _word_speller, spell
from isogloss.decoding.frames import log_probabilities
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

Job = Callable[[], list[tuple[float, float]]]


@dataclass
class Recording:
    """Logits, text, and each word's reference start and end, `(words, 2)`, NaN where it is not scored."""

    logits: np.ndarray
    text: str
    times: np.ndarray


@dataclass
class Aligners:
    """Each method prepares one recording, and returns the job to time."""

    alphabet: Alphabet
    normalizer: Normalizer
    frame_seconds: float

    def ours(self, recording: Recording) -> Job:
        run = partial(align, recording.logits, recording.text, self.alphabet, self.normalizer, self.frame_seconds)
        return lambda: [(word.start, word.end) for word in run().words]

    def theirs(self, peer: ModuleType, recording: Recording) -> Job:
        config = peer.CtcSegmentationParameters(
            char_list=list(self.alphabet.symbols), blank=self.alphabet.blank, index_duration=self.frame_seconds
        )
        log_probs = log_probabilities(recording.logits, self.alphabet)
        script = spell(recording.text, self.alphabet, self.normalizer)
        # The peer aligns a list of utterances. Each word is one, spelled as we spell it.
        labels = np.array(script.labels)
        words = [np.where(labels[a:b] < 0, self.alphabet.space or 0, labels[a:b]) for _, a, b in script.words]

        def run() -> list[tuple[float, float]]:
            truth, begins = peer.prepare_token_list(config, words)
            timings, probabilities, _ = peer.ctc_segmentation(config, log_probs, truth)
            segments = peer.determine_utterance_segments(config, begins, probabilities, timings, words)
            return [(start, end) for start, end, _ in segments]

        return run


def read_word_times(path: Path) -> dict[Path, list[tuple[float, float]]]:
    times = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            times[(path.parent / row["audio"]).resolve()].append((float(row["start"]), float(row["end"])))
    return times


def joined(clips: list[Recording], frame_seconds: float) -> Recording:
    offsets = frame_seconds * np.cumsum([0, *(len(clip.logits) for clip in clips[:-1])])
    times = np.concatenate([clip.times + offset for clip, offset in zip(clips, offsets, strict=True)])
    return Recording(np.concatenate([clip.logits for clip in clips]), " ".join(clip.text for clip in clips), times)


def measure(jobs: list[Job], repeats: int) -> tuple[float, np.ndarray]:
    """The least processor time for all jobs, and their word times, `(words, 2)`."""
    seconds = []
    for _ in range(repeats):
        _word_speller.cache_clear()  # No run may gain from the one before.
        began = time.process_time()
        results = [job() for job in jobs]
        seconds.append(time.process_time() - began)
    return min(seconds), np.concatenate(results)


def report(clips: list[Recording], aligners: Aligners, repeats: int) -> None:
    systems = {"isogloss": aligners.ours}
    if peer := import_peer("ctc_segmentation"):
        systems = {"ctc-segmentation": partial(aligners.theirs, peer)} | systems
    whole = joined(clips, aligners.frame_seconds)
    minutes, scored = len(whole.logits) * aligners.frame_seconds / 60, np.isfinite(whole.times[:, 0]).sum()
    print(f"{len(clips)} clips, {minutes:.1f} minutes, {scored} words scored\n")
    print("| Input | Aligner | Seconds | Speed | Mean error, ms | Median, ms | Within 50 ms | Within 100 ms |")
    print("|---|---|---|---|---|---|---|---|")
    aligners.ours(clips[0])()  # loads the compiled kernel
    for label, recordings in (("clips", clips), ("joined", [whole])):
        reference = np.concatenate([recording.times for recording in recordings])
        baseline = None
        for name, prepare in systems.items():
            seconds, times = measure([prepare(recording) for recording in recordings], repeats)
            baseline = baseline or seconds
            speed = f"{baseline / seconds:.1f}x" if peer else ""
            errors = 1000 * np.abs(times - reference)[np.isfinite(reference)].round(6)
            print(
                f"| {label} | {name} | {seconds:.3f} | {speed} | {errors.mean():.0f} "
                f"| {np.median(errors):.0f} | {np.mean(errors <= 50):.1%} | {np.mean(errors <= 100):.1%} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("word_times", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the logits")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    rows, word_times = load_corpus(arguments.corpus), read_word_times(arguments.word_times)
    heard = load_logits(arguments.model, arguments.corpus, arguments.cache)
    clips = []
    for index, (row, logits) in enumerate(zip(rows, heard.logits, strict=True)):
        count = len(spell(row["text"], heard.alphabet, heard.normalizer).words)
        times = word_times[Path(row["audio"]).resolve()]
        scored = index >= len(rows) // 3 and len(times) == count
        clips.append(Recording(logits, row["text"], np.array(times) if scored else np.full((count, 2), np.nan)))
    report(clips, Aligners(heard.alphabet, heard.normalizer, heard.frame_seconds), arguments.repeats)


if __name__ == "__main__":
    main()
