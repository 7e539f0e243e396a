"""Learn from a corpus which characters sound alike, then repair names in a recording with that.

python examples/correct_names.py MODEL CORPUS MATRIX AUDIO NAME...
"""

import argparse
from pathlib import Path

from isogloss import PronunciationMatrix, pipeline
from isogloss.workflows.pronunciations.build import build_matrix
from isogloss.workflows.pronunciations.request import MatrixRequest

parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "corpus", "matrix", "audio"):
    parser.add_argument(name)
parser.add_argument("names", nargs="+")
options = parser.parse_args()

if not Path(options.matrix, "pronunciations.json").exists():
    build_matrix(MatrixRequest(options.model, options.corpus, Path(options.matrix)))
matrix = PronunciationMatrix.from_pretrained(options.matrix)
for character in matrix.normalizer(options.names[0]):
    if character in matrix.units:
        print(character, "sounds like", *(other for other, _ in matrix.nearest(character, 3)))

asr = pipeline(options.model)
print("Plain:    ", asr(options.audio)["text"])
result = asr(options.audio, hotwords=options.names, pronunciations=matrix)
print("Corrected:", result["text"])
for replacement in result["replacements"]:
    print(f"{replacement['timestamp'][0]:.2f} s: {replacement['heard']} -> {replacement['hotword']}")
