"""Logits with planted answers."""

import string

import numpy as np

from isogloss.decoding.decoder import Decoder, SearchSettings
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

LATIN = Alphabet(("", " ", *string.ascii_lowercase, "é", "-"))
FRAME = 0.02


def frames(rows, alphabet=LATIN):
    """One frame for each row: a symbol, `_` for the blank, or a mapping from symbols to logits."""
    logits = np.full((len(rows), len(alphabet)), -40.0, np.float32)
    for frame, row in enumerate(rows):
        for symbol, logit in ({row: 0} if isinstance(row, str) else row).items():
            logits[frame, alphabet.blank if symbol == "_" else alphabet.symbols.index(symbol)] = logit
    return logits


def heard(text, rival=None, gap=2.0, alphabet=LATIN):
    """Logits that say `text`, a blank after each letter. Where `rival` differs, its letters are `gap` nats behind."""
    rows = [{other: -gap, letter: 0} for letter, other in zip(text, rival or text, strict=True)]
    return frames([frame for row in rows for frame in (row, "_")], alphabet)


def decode(logits, *, alphabet=LATIN, case="lower", lm=None, hotwords=None, n_best=1, **settings):
    decoder = Decoder(alphabet, Normalizer(case), lm=lm, hotwords=hotwords, settings=SearchSettings(**settings))
    return decoder.decode([logits], FRAME, n_best=n_best)[0]
