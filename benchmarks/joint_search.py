"""Joint search beside the same search with one hypothesis at a time and no cache.

python benchmarks/joint_search.py JOINT_MODEL CORPUS [--rows N]
"""

import argparse
import copy
import time

import torch

from isogloss import load_corpus, pipeline
from isogloss.features.batching import pass_batches
from isogloss.inference.joint_search import BEAM_WIDTH, CTC_WEIGHT, joint_search
from isogloss.inference.prefix_scores import PrefixScorer
from isogloss.processing.audio import Clip


@torch.inference_mode()
def plain_search(decoder, memory, logits, edge, width=BEAM_WIDTH, ctc_weight=CTC_WEIGHT):
    """The best (score, tokens) of one utterance. The decoder reads each hypothesis alone, from its start."""
    steps, frames = torch.tensor([len(memory)]), torch.tensor([len(logits)])
    beam, best = [([], 0.0, PrefixScorer(logits[None], frames, edge, 1))], (-torch.inf, [])
    while beam:
        attention, scores = [], []
        for tokens, so_far, scorer in beam:
            following = decoder(torch.tensor([[edge, *tokens]]), memory[None], steps)[0, -1].log_softmax(-1)
            attention.append(so_far + following.double())
            scores.append((1 - ctc_weight) * attention[-1] + ctc_weight * scorer.scores()[0, 0])
            if len(tokens) == len(logits):
                scores[-1][torch.arange(len(following)) != edge] = -torch.inf
        top = torch.cat(scores).topk(min(width, len(beam) * len(following)))
        chosen = [
            (score, *divmod(index, len(following))) for score, index in zip(*map(torch.Tensor.tolist, top), strict=True)
        ]
        best = max([best, *((score, beam[parent][0]) for score, parent, token in chosen if token == edge)])
        parents, beam = beam, []
        for score, parent, token in chosen:
            if token != edge and score > best[0]:
                scorer = copy.copy(parents[parent][2])
                scorer.extend(torch.tensor([[0]]), torch.tensor([[token]]))
                beam.append(([*parents[parent][0], token], attention[parent][token], scorer))
    return best


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("--rows", type=int, default=60)
    options = parser.parse_args()
    asr, corpus = pipeline(options.model, device="cpu"), load_corpus(options.corpus)
    clips = [Clip.from_row(row) for row in corpus.take(min(options.rows, len(corpus)))]
    decoder, edge = asr.model.decoder, asr.model.config.dialect_tags + asr.model.config.blank
    batched = plain = same = 0
    for batch in pass_batches([clip.duration() for clip in clips], "cpu"):
        out = asr.model(**asr.processor([clips[index] for index in batch], return_tensors="pt"))
        began = time.perf_counter()
        ours = joint_search(decoder, out.memory, out.memory_lengths, out.search_logits, out.lengths, edge)
        middle = time.perf_counter()
        rows = zip(out.memory, out.memory_lengths, out.search_logits, out.lengths, strict=True)
        theirs = [
            plain_search(decoder, memory[:steps], logits[:frames], edge) for memory, steps, logits, frames in rows
        ]
        batched, plain = batched + middle - began, plain + time.perf_counter() - middle
        same += sum(found[0].tokens == tokens for found, (_, tokens) in zip(ours, theirs, strict=True))
    print(f"{len(clips)} utterances, {same} with the same text, on {torch.get_num_threads()} threads")
    print(f"batched and cached {batched:.2f} s, one at a time {plain:.2f} s: {plain / batched:.1f} times")


if __name__ == "__main__":
    main()
