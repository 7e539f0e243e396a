"""Transcribe recordings with the ONNX model in this folder, greedily. It needs neither torch nor isogloss.

pip install av numpy onnxruntime
python transcribe.py [--language CODE] AUDIO...
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import onnxruntime

RATE, STEP = 16000, 1600
SHORTEST, LONGEST = 10 * RATE, 30 * RATE  # of the pieces that a long recording is cut into


def read(path: str) -> np.ndarray:
    """Mono samples at 16 kHz."""
    resampler = av.AudioResampler("fltp", rate=RATE)
    with Path(path).open("rb") as file, av.open(file, "r", container_options={"protocol_whitelist": "none"}) as media:
        blocks = [one.to_ndarray().mean(0) for frame in media.decode(audio=0) for one in resampler.resample(frame)]
    return np.concatenate([*blocks, *(one.to_ndarray().mean(0) for one in resampler.resample(None))])


def pieces(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Cut at the quietest tenth of a second between 10 and 20 s, for as long as more than 30 s are left."""
    while len(samples) > LONGEST:
        loudness = samples[SHORTEST : 2 * SHORTEST].reshape(-1, STEP).var(1)
        cut = SHORTEST + STEP * int(loudness.argmin()) + STEP // 2
        yield samples[:cut]
        samples = samples[cut:]
    if len(samples) >= STEP // 2:
        yield samples


class Model:
    def __init__(self, folder: Path) -> None:
        self.session = onnxruntime.InferenceSession(folder / "model.onnx")
        self.alphabet = json.loads((folder / "alphabet.json").read_bytes())
        conditioned = len(self.session.get_inputs()) > 1
        self.languages = self.alphabet["languages"] if conditioned else []

    def hear(self, samples: np.ndarray, language: int = -1) -> str:
        """The text of one piece. A model of several languages keeps to the letters of one."""
        inputs = {"samples": samples[None]} | ({"language": np.array([language], np.int64)} if self.languages else {})
        logits, *probabilities = self.session.run(None, inputs)
        symbols = self.alphabet["symbols"]
        scores = np.exp(logits[0] - logits[0].max(1, keepdims=True))
        controls = [column for column, symbol in enumerate(symbols) if not symbol]
        scores[:, controls] = scores[:, controls].sum(1, keepdims=True)
        if self.languages:
            own = self.languages[probabilities[0].argmax() if language < 0 else language]["letters"]
            scores[:, [column for column, symbol in enumerate(symbols) if symbol.strip() and column not in own]] = 0
        return "".join(symbols[column] for column, _ in groupby(scores.argmax(1)))


if __name__ == "__main__":
    model = Model(Path(__file__).parent)
    names = [language["name"] for language in model.languages]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", nargs="+")
    parser.add_argument("--language", choices=names)
    arguments = parser.parse_args()
    language = names.index(arguments.language) if arguments.language else -1
    status = 0
    for path in arguments.audio:
        try:
            text = " ".join(model.hear(piece, language) for piece in pieces(read(path)))
        except (OSError, IndexError, ValueError, av.FFmpegError) as error:
            print(f"Cannot read {path}: {error}", file=sys.stderr)
            text, status = "", 1
        sys.stdout.buffer.write(" ".join(text.split()).encode() + b"\n")
    sys.exit(status)
