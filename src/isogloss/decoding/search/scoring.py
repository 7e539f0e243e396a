"""What hotwords and the n-gram model add to a hypothesis's score as it grows. Compiled."""

from typing import NamedTuple

import numpy as np

from isogloss.decoding.automaton import ABSENT, ROOT, child, kernel, step
from isogloss.decoding.hotwords.graph import BOUNDARY, HotwordGraph
from isogloss.decoding.ngram.kneser_ney import END, RESERVED, START, UNKNOWN
from isogloss.decoding.search.fusion import BY_CHARACTER, BY_WORD, NO_MODEL, Fusion

CONTEXT = [
    ("bonus", np.float64),  # the weighted n-gram score and the bonuses of completed hotwords
    ("advance", np.float64),  # the bonus of an unfinished hotword
    ("spelling", np.float64),  # word models: the log-probability of the current word's letters
    ("estimate", np.float64),  # word models: what `bonus` holds for the current word until it ends, unweighted
    ("hotword_node", np.int32),
    ("letter_node", np.int32),
    ("heard_node", np.int32),
    ("word_node", np.int32),
    ("lexicon_node", np.int32),
]
"""The fields of a hypothesis that this module owns."""

RECORD = np.dtype(CONTEXT, align=True)
"""Those fields alone, for scoring a text outside a search."""

_FIRST_LETTER = len(RESERVED)  # the token of symbol 0 in a model of spelling
_MOST_REFUND = 6.0  # nats, for one letter
_RAREST_LETTER = -20.0  # a file may give `<unk>` no probability, but a letter that it lacks must stay possible


class Weights(NamedTuple):
    """The n-gram weight, and the word bonus, the letter bonus and the spelling refund already multiplied by it."""

    lm: float
    word: float
    letter: float
    refund: float


@kernel
def begin(hypothesis: np.record, graph: HotwordGraph, fusion: Fusion) -> None:
    """Set up a zeroed hypothesis as the empty text."""
    hypothesis.hotword_node = step(graph.nodes, np.int32(ROOT), np.int32(BOUNDARY))[1]
    hypothesis.letter_node = step(fusion.letters, np.int32(ROOT), np.int32(START))[1]
    hypothesis.heard_node = step(fusion.heard_letters, np.int32(ROOT), np.int32(START))[1]
    hypothesis.word_node = step(fusion.words, np.int32(ROOT), np.int32(START))[1]


@kernel
def begin_without_context(hypothesis: np.record, space: int, fusion: Fusion) -> None:
    """Set up a zeroed hypothesis as following an unknown text, which ends in `space` unless that is `ABSENT`."""
    if fusion.mode == BY_WORD:
        hypothesis.letter_node = hypothesis.heard_node = 1 + START
    elif space != ABSENT:
        _spell(hypothesis, space, fusion)


@kernel
def add_letter(hypothesis: np.record, symbol: int, graph: HotwordGraph, fusion: Fusion, weights: Weights) -> None:
    """Score one more symbol, which is not the space."""
    if graph.unspaced[symbol]:
        _match_boundary(hypothesis, graph)
    _match(hypothesis, np.int32(symbol), graph)
    if graph.unspaced[symbol]:
        _match_boundary(hypothesis, graph)
    if fusion.mode == NO_MODEL:
        return
    score = _spell(hypothesis, symbol, fusion)
    if fusion.mode == BY_WORD:
        score = _revise_estimate(hypothesis, symbol, score, fusion)
        _refund(hypothesis, np.int32(_FIRST_LETTER + symbol), fusion, weights)
    hypothesis.bonus += weights.lm * score + weights.letter


@kernel
def add_space(hypothesis: np.record, space: int, graph: HotwordGraph, fusion: Fusion, weights: Weights) -> None:
    """Score a space after a word."""
    _end_word(hypothesis, graph, fusion, weights)
    if fusion.mode == BY_CHARACTER:
        hypothesis.bonus += weights.lm * _spell(hypothesis, space, fusion)


@kernel
def finish(hypothesis: np.record, in_word: bool, graph: HotwordGraph, fusion: Fusion, weights: Weights) -> None:
    """Score the end of the utterance, and give back the advance on an unfinished hotword."""
    if in_word:
        _end_word(hypothesis, graph, fusion, weights)
    hypothesis.advance = 0.0
    if fusion.mode == BY_WORD:
        hypothesis.bonus += weights.lm * step(fusion.words, hypothesis.word_node, np.int32(END))[0]
    elif fusion.mode == BY_CHARACTER:
        hypothesis.bonus += weights.lm * step(fusion.letters, hypothesis.letter_node, np.int32(END))[0]


@kernel
def _match(hypothesis: np.record, token: int, graph: HotwordGraph) -> None:
    reward, node = step(graph.nodes, hypothesis.hotword_node, token)
    hypothesis.hotword_node = node
    hypothesis.bonus += reward
    hypothesis.advance = graph.advances[node]


@kernel
def _match_boundary(hypothesis: np.record, graph: HotwordGraph) -> None:
    if graph.nodes[hypothesis.hotword_node].token != BOUNDARY:
        _match(hypothesis, np.int32(BOUNDARY), graph)


@kernel
def _spell(hypothesis: np.record, symbol: int, fusion: Fusion) -> float:
    total = 0.0
    for place in range(fusion.spellings.shape[1]):
        if fusion.spellings[symbol, place] == ABSENT:
            break
        score, hypothesis.letter_node = step(fusion.letters, hypothesis.letter_node, fusion.spellings[symbol, place])
        total += max(score, _RAREST_LETTER)
    return total


@kernel
def _revise_estimate(hypothesis: np.record, symbol: int, spelling: float, fusion: Fusion) -> float:
    """Charge for a word while it is spelled, or pruning would favour hypotheses that put off their spaces."""
    hypothesis.spelling += spelling
    estimate = _unknown_share(hypothesis, fusion) + hypothesis.spelling
    if hypothesis.lexicon_node != ABSENT:
        hypothesis.lexicon_node = child(fusion.lexicon, hypothesis.lexicon_node, np.int32(symbol))
    if hypothesis.lexicon_node != ABSENT:
        estimate = max(estimate, fusion.lexicon[hypothesis.lexicon_node].score)
    change = estimate - hypothesis.estimate
    hypothesis.estimate = estimate
    return change


@kernel
def _refund(hypothesis: np.record, token: int, fusion: Fusion, weights: Weights) -> None:
    """The speech model has already charged for an unusual run of letters, so the word model must not do so again."""
    if weights.refund:
        score, hypothesis.heard_node = step(fusion.heard_letters, hypothesis.heard_node, token)
        hypothesis.bonus += weights.refund * (min(-score, _MOST_REFUND) - fusion.letter_cost)


@kernel
def _unknown_share(hypothesis: np.record, fusion: Fusion) -> float:
    return fusion.unknown_again if hypothesis.word_node == 1 + UNKNOWN else fusion.unknown_share


@kernel
def _end_word(hypothesis: np.record, graph: HotwordGraph, fusion: Fusion, weights: Weights) -> None:
    _match_boundary(hypothesis, graph)
    hypothesis.bonus += weights.word
    if fusion.mode != BY_WORD:
        return
    word = np.int32(UNKNOWN if hypothesis.lexicon_node == ABSENT else fusion.word_ids[hypothesis.lexicon_node])
    score, node = step(fusion.words, hypothesis.word_node, word)
    if word == UNKNOWN:
        score += _unknown_share(hypothesis, fusion) - fusion.words[1 + UNKNOWN].score
        score += hypothesis.spelling + step(fusion.letters, hypothesis.letter_node, np.int32(END))[0]
    hypothesis.bonus += weights.lm * (score - hypothesis.estimate)
    _refund(hypothesis, np.int32(END), fusion, weights)
    hypothesis.heard_node = 1 + START
    hypothesis.spelling = hypothesis.estimate = 0.0
    hypothesis.word_node, hypothesis.lexicon_node, hypothesis.letter_node = node, ROOT, 1 + START
