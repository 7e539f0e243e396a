import numpy as np
import pytest

from isogloss.similarity.atds import atds, inventory_sizes, piece_similarities

SOUNDS = np.random.default_rng(0).normal(size=(80, 16))  # more than there are clusters, as in speech
WORDS = [np.random.default_rng(seed).permutation(80)[:4] for seed in range(30)]
BACKWARDS = [word[::-1] for word in WORDS]


def speech(words, seed):
    generator = np.random.default_rng(seed)
    sounds = [np.concatenate([words[index] for index in generator.integers(len(words), size=6)]) for _ in range(150)]
    return [SOUNDS[one.repeat(generator.integers(1, 4, len(one)))].astype(np.float16) for one in sounds]


def test_shared_words_count_and_not_just_shared_sounds():
    vocabularies = WORDS, WORDS[:15] + BACKWARDS[15:], BACKWARDS
    same, half, none = atds(speech(WORDS, 0), [iter(speech(words, 1)) for words in vocabularies])
    assert same > 0.8 and same - 0.1 > half > none + 0.1


def test_a_worked_example():
    def utterances(*clusters):
        return [np.array(one) for one in clusters]

    # Runs merge, so the target counts (3, 4), and the first candidate (1, 0) in the three frames of the shortest.
    target = utterances([0, 0], [0], [0], [1, 1, 1], [1], [1], [1])
    candidates = utterances([0, 0, 0, 1], [1]), utterances([0], [1, 1]), utterances([2, 2, 2])
    assert piece_similarities(target, candidates, 10) == pytest.approx([3 / 5, 7 / 5 / 2**0.5, 0])


@pytest.mark.parametrize(
    ("minutes", "sizes"), [(600, (500, 10_001)), (300, (500, 10_001)), (75, (250, 2500)), (0.75, (25, 50))]
)
def test_sizes_are_the_papers_from_five_hours(minutes, sizes):
    assert inventory_sizes(int(minutes * 60 * 50)) == sizes
