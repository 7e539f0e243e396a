"""Draw a part of a pronunciation matrix.

python benchmarks/pronunciation_picture.py MATRIX CHARACTERS PICTURE [--font FILE]
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from isogloss import PronunciationMatrix

parser = argparse.ArgumentParser(description=__doc__)
for name in ("matrix", "characters", "picture"):
    parser.add_argument(name)
parser.add_argument("--font", help="one that has the characters")
args = parser.parse_args()

matrix = PronunciationMatrix.from_pretrained(args.matrix)
ids = [matrix.ids[character] for character in args.characters]
figure = Figure(figsize=(7.2, 6), layout="constrained")
axes = figure.subplots()
image = axes.imshow(matrix.ratios[np.ix_(ids, ids)], cmap="Blues_r", vmin=1, vmax=1 + matrix.spread)
for axis, name in ((axes.xaxis, "Character of the hotword"), (axes.yaxis, "Recognised character")):
    axis.set_ticks(range(len(ids)), list(args.characters), fontproperties=FontProperties(fname=args.font, size=10))
    axis.set_label_text(name)
figure.colorbar(image, label="Ratio (red line: threshold)", extend="both").ax.axhline(matrix.threshold, color="red")
figure.savefig(args.picture, dpi=100)
