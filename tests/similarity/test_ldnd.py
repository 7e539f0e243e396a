import functools
import random
from itertools import product
from statistics import fmean

import pytest

from isogloss.similarity.asjp import CONCEPTS, WordList
from isogloss.similarity.ldnd import ldnd, split_units


@pytest.mark.parametrize(
    ("word", "units"),
    [
        ("pa7", "p a 7"),
        ('t"a*', 't" a*'),
        ("akw~a", "a kw~ a"),
        ("andy$a", "a ndy$ a"),
        ('k"w~a', 'k"w~ a'),
        ('kw~"a', 'kw~" a'),
        ("~ka", "~ k a"),
    ],
)
def test_units(word, units):
    assert split_units(word) == units.split()


def test_a_worked_example():
    first = WordList("A", words={1: ["pa"], 2: ["kw~i", "ki"], 3: ["pi"]})
    second = WordList("B", words={1: ["pa*"], 2: ["ki"]})
    # The same concept: 1/2, and the mean of 1/2 and 0. Different ones: 1 and 1, and 1/2 twice from concept 3.
    assert ldnd(first, [second, first]) == pytest.approx([100 * (3 / 8) / (3 / 4), 100 * (1 / 12) / (2 / 3)])
    assert ldnd(second, [first]) == pytest.approx([50])


@functools.cache
def edits(x, y):
    if not x or not y:
        return len(x) + len(y)
    return min(edits(x[1:], y) + 1, edits(x, y[1:]) + 1, edits(x[1:], y[1:]) + (x[0] != y[0]))


def test_many_lists_at_once_equal_the_definition():
    generator = random.Random(0)
    units = ["p", "a", "k", "w", "!", "a*", 'k"', "kw~", "ndy$"]

    def synonyms():
        return [tuple(generator.choices(units, k=generator.randint(1, 4))) for _ in range(generator.randint(1, 2))]

    def definition(a, b):
        d = {(i, j): fmean(edits(x, y) / max(len(x), len(y)) for x, y in product(a[i], b[j])) for i, j in product(a, b)}
        return 100 * fmean(d[i, j] for i, j in d if i == j) / fmean(d[i, j] for i, j in d if i != j)

    split = [{concept: synonyms() for concept in generator.sample(CONCEPTS, size)} for size in (33, 28, 40, 35)]
    lists = [WordList("A", words={i: list(map("".join, words)) for i, words in one.items()}) for one in split]
    assert ldnd(lists[0], lists[1:]) == pytest.approx([definition(split[0], one) for one in split[1:]], abs=1e-4)
