"""A corpus's capitals and punctuation: learning them from its text, and giving them to recognised words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import regex

from isogloss.processing.markers import without
from isogloss.processing.normalizer import Normalizer
from isogloss.processing.scripts import UNSPACED

_TOKEN = regex.compile(rf"{UNSPACED}\p{{M}}*\p{{P}}*|(?:(?!{UNSPACED})\S)+")
_MARK = regex.compile(r"\p{Terminal_Punctuation}")
_FIRST_LETTER = regex.compile(r"\p{Ll}")
_START = "start"  # stands for the mark before an utterance's first word
_MOST_WORDS = 50_000  # that marks are learned from; more would take long, and add little
_FEWEST_MARKS = 3  # A rarer mark is never written.
_PULL = 0.5  # of each cue's weights towards zero
_NEGLIGIBLE = 0.05


class Token(NamedTuple):
    """A word of a written text: normalised, as it is written, and the mark after it, if any."""

    word: str
    form: str
    mark: str = ""


def tokens_of(text: str, normalizer: Normalizer) -> list[Token]:
    """The words of a text as a person wrote it. In a script without spaces, each character is one."""
    tokens: list[Token] = []
    text = Normalizer(case="keep").fold(text)
    for written in _TOKEN.findall(without(normalizer.locate_markers(text), text)):
        folded, position = normalizer.fold(written), 0
        for word in normalizer.word_cleaner()(written).split():
            found = folded.find(word, position)
            is_whole = found >= 0 and len(folded) == len(written)
            position = found + len(word) if found >= 0 else position
            tokens.append(Token(word, written[found:position] if is_whole else word))
        if tokens and not tokens[-1].mark and (mark := _MARK.search(folded, position)):
            tokens[-1] = tokens[-1]._replace(mark=mark[0])
    return tokens


@dataclass(frozen=True)
class Style:
    """How a corpus writes. It spells out words of the training text, so it is private.

    Attributes:
        words: How many words it was learned from.
        language: The language whose case rules hold.
        lowers: The model spells in capitals, and the corpus does not.
        forms: The words, such as names, that have a capital wherever they stand.
        capital_after: The marks that a capital follows.
        marks: The marks that may follow a word. The first is none.
        cues: What each cue of `_cues` adds to the score of each of `marks`.
    """

    words: int = 0
    language: str | None = None
    lowers: bool = False
    forms: dict[str, str] = field(default_factory=dict)
    capital_after: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=lambda: [""])
    cues: dict[str, list[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        texts = [*dict(self.forms).values(), *self.capital_after, *self.marks]
        has_weights = all(np.shape(np.array(own, float)) == (len(self.marks),) for own in dict(self.cues).values())
        if not (has_weights and all(isinstance(text, str) for text in texts)):
            raise ValueError("a style needs texts as its forms and marks, and a weight for each mark in each cue")

    @classmethod
    def learn(cls, texts: Sequence[str], normalizer: Normalizer) -> Self:
        """From utterances as their transcriber wrote them."""
        utterances = [tokens for text in texts if (tokens := tokens_of(text, normalizer))]
        tokens = [token for utterance in utterances for token in utterance]
        lowers = normalizer.case == "upper" and 2 * sum(token.form != token.word for token in tokens) > len(tokens)
        before = [mark for utterance in utterances for mark in (_START, *(token.mark for token in utterance[:-1]))]

        capitals: Counter[str] = Counter()
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for mark, token in zip(before, tokens, strict=True):
            capitals[mark] += 1 if token.form != (token.word.lower() if lowers else token.word) else -1
        capital_after = sorted(mark for mark, lead in capitals.items() if mark and lead > 0)
        for mark, token in zip(before, tokens, strict=True):
            if mark not in (_START, *capital_after):
                spellings[token.word][token.form] += 1
        usual = {word: counts.most_common(1)[0][0] for word, counts in spellings.items()}
        forms = {word: form for word, form in usual.items() if form != (word.lower() if lowers else word)}
        marks, cues = _learn_marks(utterances[:: 1 + len(tokens) // _MOST_WORDS])
        return cls(len(tokens), normalizer.language, lowers, forms, capital_after, marks, cues)

    @property
    def is_plain(self) -> bool:
        """Whether it writes every text as the model spells it."""
        return not (self.lowers or self.forms or self.capital_after or self.cues)

    def write(self, words: Sequence[str]) -> list[str]:
        """Each word of an utterance with its capital and its mark. A hotword keeps the capitals that it has."""
        written, mark = [], _START
        for place, word in enumerate(words):
            form = self.forms.get(word, word.lower() if self.lowers and word.isupper() else word)
            if mark in self.capital_after and form.islower():
                form = _FIRST_LETTER.sub(lambda letter: self._capital(letter[0]), form, count=1)
            weights = [self.cues[cue] for cue in _cues(words, place) if cue in self.cues]
            has_mark = _MARK.match(word[-1:])
            mark = self.marks[np.sum(weights, axis=0).argmax()] if weights and not has_mark else ""
            written.append(form + mark)
        return written

    def _capital(self, letter: str) -> str:
        return Normalizer(case="upper", language=self.language).fold(letter)


def _cues(words: Sequence[str], place: int) -> Iterator[str]:
    """What may tell of the mark after a word of an utterance."""
    word = words[place]
    if place == len(words) - 1:
        yield from ("end", f"ends with {word}", f"starts with {words[0]}")
    else:
        following = words[place + 1]
        yield from ("inside", f"after {word}", f"before {following}", f"between {word} {following}")
        yield f"ahead {' '.join(words[place + 1 : place + 3])}"
        yield f"words before {min(place, 5)}"
        yield f"words after {min(len(words) - place, 5)}"


def _learn_marks(utterances: Sequence[Sequence[Token]]) -> tuple[list[str], dict[str, list[float]]]:
    """`Style.marks` and `Style.cues`, by logistic regression."""
    counts = Counter(token.mark for utterance in utterances for token in utterance)
    marks = ["", *sorted(mark for mark, count in counts.items() if mark and count >= _FEWEST_MARKS)]
    if len(marks) == 1 or not counts[""]:
        return [""], {}
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    rows, labels = [], []
    for utterance in utterances:
        words = [token.word for token in utterance]
        rows += [dict.fromkeys(_cues(words, place), 1) for place in range(len(words))]
        labels += [marks.index(token.mark) if token.mark in marks else 0 for token in utterance]
    vectorizer = DictVectorizer()
    model = LogisticRegression(alpha=_PULL, fit_intercept=False, max_iter=300)
    weights = model.fit(vectorizer.fit_transform(rows), labels).coef_.T
    if len(marks) == 2:  # Two classes get one column, which is the second's lead.
        weights = np.column_stack([np.zeros(len(weights)), weights])
    pairs = zip(vectorizer.feature_names_, weights.round(2), strict=True)
    return marks, {cue: own.tolist() for cue, own in pairs if np.abs(own).max() > _NEGLIGIBLE}
