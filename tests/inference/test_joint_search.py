import itertools
from collections import defaultdict

import pytest
import torch
from joint_search import plain_search
from torch.testing import assert_close

from isogloss import IsoglossJointConfig
from isogloss.inference.joint_search import joint_search
from isogloss.inference.prefix_scores import PrefixScorer
from isogloss.modeling.joint.decoder import AttentionDecoder

BLANK = 1


def text_probabilities(logits):
    """By summing over every path."""
    totals, probabilities = defaultdict(float), logits.double().softmax(-1)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        text = tuple(token for token, _ in itertools.groupby(path) if token != BLANK)
        totals[text] += float(probabilities[range(len(path)), path].prod())
    return totals


@pytest.fixture
def decoder():
    torch.manual_seed(0)
    return AttentionDecoder(IsoglossJointConfig(vocab_size=3, context_size=16, decoder_layers=2)).eval()


@pytest.mark.parametrize("text", [(0, 2, 0), (2, 2, 0), (0, 0, 0)])
def test_prefix_scores_equal_brute_force(text):
    torch.manual_seed(0)
    logits, lengths = 2 * torch.randn(2, 6, 3), torch.tensor([6, 4])
    totals = [text_probabilities(row[:length]) for row, length in zip(logits, lengths, strict=True)]
    scorer = PrefixScorer(logits, lengths, BLANK, 1)
    for size, token in enumerate(text):
        for own, scores in zip(totals, scorer.scores()[:, 0].exp().tolist(), strict=True):
            expected = [sum(p for whole, p in own.items() if whole[: size + 1] == (*text[:size], c)) for c in range(3)]
            expected[BLANK] = own[text[:size]]
            assert scores == pytest.approx(expected, abs=1e-12)
        scorer.extend(torch.zeros(2, 1, dtype=torch.long), torch.full((2, 1), token))


def test_cached_steps_equal_the_whole_decoder(decoder):
    memory, lengths, tokens = torch.randn(2, 7, 16), torch.tensor([7, 3]), torch.randint(3, (2, 4, 5))
    cache = decoder.start(memory, lengths)
    stepped = torch.stack([decoder.step(tokens[..., position], cache) for position in range(5)], 2)
    for hypothesis in range(4):
        assert_close(stepped[:, hypothesis], decoder(tokens[:, hypothesis], memory, lengths), atol=1e-5, rtol=1e-4)


@torch.no_grad()
def test_a_wide_beam_finds_the_best_texts_of_all(decoder):
    logits, memory, lengths = torch.randn(1, 5, 3), torch.randn(1, 5, 16), torch.tensor([5])
    ranked = []
    for text, probability in text_probabilities(logits[0]).items():
        logs = decoder(torch.tensor([[BLANK, *text]]), memory, lengths)[0].log_softmax(-1)
        attention = logs[range(len(text) + 1), [*text, BLANK]].sum()
        ranked.append((float(0.7 * attention + 0.3 * torch.tensor(probability).log()), list(text)))
    found = joint_search(decoder, memory, lengths, logits, lengths, BLANK, width=64, ctc_weight=0.3, n_best=3)[0]
    assert found == [(pytest.approx(score, abs=1e-4), text) for score, text in sorted(ranked, reverse=True)[:3]]


@pytest.mark.parametrize("width", [1, 2, 10])
def test_a_batch_gives_the_text_of_one_hypothesis_at_a_time(decoder, width):
    logits, memory, lengths = 3 * torch.randn(4, 24, 3), torch.randn(4, 12, 16), torch.tensor([9, 24, 1, 16])
    steps = (lengths + 1) // 2
    found = joint_search(decoder, memory, steps, logits, lengths, BLANK, width)
    for row, (best,) in enumerate(found):
        score, tokens = plain_search(decoder, memory[row, : steps[row]], logits[row, : lengths[row]], BLANK, width)
        assert best == (pytest.approx(score, abs=1e-4), tokens)
