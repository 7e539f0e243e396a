"""Invented word lists in ASJP's format."""

import random

from isogloss.similarity.asjp import CONCEPTS

HEADER = (
    "     2    28  1700\n(I4,20X,10A1)\n   1                    I\n   2                    you\n    \np\n3\n8\n  \n"
)


def vocabulary(seed, borrowed=None, count=0):
    """A random word for each concept. The first `count` are those of the vocabulary `borrowed`."""
    generator = random.Random(seed)
    words = {concept: "".join(generator.choices("ptkmnslaeiou", k=5)) for concept in CONCEPTS}
    return words | {concept: borrowed[concept] for concept in CONCEPTS[:count]}


def as_text(name, words, iso="", speakers=0):
    lines = [f"{name}{{Fam.GENUS|Family,Genus}}", f" 1   10.00  -20.00{speakers:12}   wls   {iso}"]
    return "\n".join([*lines, *(f"{concept} gloss\t{word} //" for concept, word in words.items())]) + "\n"
