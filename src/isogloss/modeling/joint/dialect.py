"""The dialect branch: from a state of the speech and the CTC head's output to the dialect's logits."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import RobertaConfig, RobertaModel

from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.modeling.context import BranchOutput
from isogloss.modeling.joint.layers import AttentionEncoder, MaskedBatchNorm, MaskedLayerNorm, RunningNorm
from isogloss.modeling.joint.pooling import pool
from isogloss.modeling.operations import Dropout, frame_mask, masked_mean

Tensor = torch.Tensor

_LONGEST_SUBWORD, _RAREST_SUBWORD = 5, 5


class _Convolution(nn.Module):
    """A convolution over steps, a norm and a GELU."""

    def __init__(self, inputs: int, outputs: int, kernel: int, norm: type[nn.Module]) -> None:
        super().__init__()
        self.convolution, self.norm = nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2), norm(outputs)

    def forward(self, state: Tensor, mask: Tensor) -> Tensor:
        convolved = self.convolution((state * mask[..., None]).transpose(1, 2))
        return functional.gelu(self.norm(convolved.transpose(1, 2), mask))


class BottleneckEncoder(nn.Module):
    """Narrows the state, attends at its narrowest, and widens it again."""

    def __init__(self, config: IsoglossJointConfig, width: int) -> None:
        super().__init__()
        size = config.dialect_size
        norm = MaskedLayerNorm if config.bottleneck_input == "mix" else MaskedBatchNorm
        self.first, self.second = _Convolution(width, 2 * size, 3, norm), _Convolution(2 * size, size, 3, norm)
        self.narrow, self.widen = _Convolution(size, size // 2, 1, norm), _Convolution(size // 2, size, 1, norm)
        self.attention = nn.MultiheadAttention(size // 2, config.attention_heads, config.dropout, batch_first=True)
        self.norm, self.dropout = nn.LayerNorm(size // 2), Dropout(config.dropout)

    def forward(self, state: Tensor, mask: Tensor) -> Tensor:
        skip = self.dropout(self.second(self.dropout(self.first(state, mask)), mask))
        narrow = self.narrow(skip, mask)
        attended, _ = self.attention(narrow, narrow, narrow, key_padding_mask=~mask, need_weights=False)
        return self.widen(self.norm(attended), mask) + self.dropout(skip)


class Roberta(nn.Module):
    """An untrained RoBERTa that reads embeddings, and so has no word table."""

    def __init__(self, config: IsoglossJointConfig) -> None:
        super().__init__()
        settings = RobertaConfig(
            vocab_size=3,
            hidden_size=config.dialect_size,
            num_hidden_layers=config.dialect_layers,
            num_attention_heads=config.attention_heads,
            intermediate_size=config.roberta_feed_forward,
            max_position_embeddings=config.roberta_positions,
        )
        self.model = RobertaModel(settings, add_pooling_layer=False)
        self.model.embeddings.word_embeddings = None

    def forward(self, embeddings: Tensor, mask: Tensor) -> Tensor:
        # Steps past the table share its last position.
        last = self.model.config.max_position_embeddings - 1
        positions = (torch.arange(mask.shape[1], device=mask.device) + 2).clamp(max=last).expand_as(mask)
        inputs = {"attention_mask": mask, "position_ids": positions, "token_type_ids": torch.zeros_like(positions)}
        return self.model(inputs_embeds=embeddings, **inputs, use_cache=False).last_hidden_state


class PosteriorEncoder(nn.Module):
    """A RoBERTa over every step's CTC posteriors."""

    def __init__(self, config: IsoglossJointConfig) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Linear(config.vocab_size, config.dialect_size), Dropout(config.dropout)
        self.roberta, self.norm = Roberta(config), nn.LayerNorm(config.dialect_size)

    def forward(self, posteriors: Tensor, mask: Tensor) -> Tensor:
        return self.norm(self.roberta(self.dropout(functional.gelu(self.embedding(posteriors))), mask))


class DialectBranch(nn.Module):
    """The bottleneck encoder, the posterior encoder, or both with their gate and the dialect embedding."""

    def __init__(self, config: IsoglossJointConfig, width: int) -> None:
        super().__init__()
        size, dialects, blocks = config.dialect_size, len(config.dialects or ()), config.blocks
        self.residual = config.embedding_residual
        # A few of the encoder's channels are thirty times as loud as most, and would drown the dialect.
        self.input_norm = RunningNorm(width) if blocks.bottleneck and config.bottleneck_input == "mix" else None
        self.bottleneck = BottleneckEncoder(config, width) if blocks.bottleneck else None
        self.posterior = PosteriorEncoder(config) if blocks.roberta else None
        self.dropout = Dropout(config.dropout)
        self.classifier = nn.Sequential(nn.Linear(size, dialects))
        if blocks.feeds_back:
            self.gate = nn.Linear(2 * size, size)
            projection = (BranchOutput if self.residual else nn.Linear)(size, size)
            self.embedder = AttentionEncoder(config, size, 4 * size, projection)
            if not self.residual:
                self.classifier.extend([Dropout(config.dropout), nn.Linear(dialects, dialects)])

    def forward(self, state: Tensor, posteriors: Tensor, mask: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, dialects) logits, and the embedding of each step that they are pooled from by `shares`."""
        if self.input_norm is not None:
            state = self.input_norm(state, shares)
        readers = ((self.bottleneck, state), (self.posterior, posteriors))
        embedding, *others = (encoder(inputs, mask) for encoder, inputs in readers if encoder is not None)
        if others:
            gate = self.gate(torch.cat([embedding, others[0]], -1)).sigmoid()
            gated = gate * others[0] + (1 - gate) * embedding
            embedded = self.embedder(gated, mask, drop_before=True)
            embedding = gated + embedded if self.residual else embedded
        return self.classifier(self.dropout(pool(embedding, shares).to(embedding.dtype))), embedding


class TextClassifier(nn.Module):
    """ASR-DID-ROB's: a RoBERTa over the subwords of the best CTC tokens, joined with the dialect tokens' logits."""

    def __init__(self, config: IsoglossJointConfig) -> None:
        super().__init__()
        self.config, dialects = config, config.dialect_tags
        self.embedding = nn.Embedding(config.subword_count + config.vocab_size, config.dialect_size)
        self.roberta = Roberta(config)
        self.from_text, self.classifier = nn.Linear(config.dialect_size, dialects), nn.Linear(2 * dialects, dialects)

    def forward(self, tag_logits: Tensor, logits: Tensor, lengths: Tensor) -> Tensor:
        config = self.config
        ids = {tuple(subword): index for index, subword in enumerate(config.subwords or ())}
        texts = []
        for best, length in zip(logits.argmax(-1).tolist(), lengths.tolist(), strict=True):
            letters = [column for column in best[:length] if column != config.blank] or [config.blank]
            texts.append(lengths.new_tensor(_tokenize(letters, ids, config.subword_count)))
        tokens, counts = pad_sequence(texts, batch_first=True), lengths.new_tensor(list(map(len, texts)))
        read = self.roberta(self.embedding(tokens), frame_mask(counts, tokens.shape[1]))
        return self.classifier(
            torch.cat([self.from_text(masked_mean(read, counts)), masked_mean(tag_logits, lengths)], -1)
        )


def learn_subwords(texts: Iterable[Sequence[int]], count: int, separators: Iterable[int]) -> list[list[int]]:
    """The runs of letters that shorten `texts` most. None is rare or crosses a word's edge: they spell no sentence."""
    runs: Counter[tuple[int, ...]] = Counter()
    for text in map(tuple, texts):
        for size in range(2, _LONGEST_SUBWORD + 1):
            runs.update(text[start : start + size] for start in range(len(text) - size + 1))
    edges = set(separators)
    usable = [run for run, seen in runs.items() if seen >= _RAREST_SUBWORD and edges.isdisjoint(run)]
    return [list(run) for run in sorted(usable, key=lambda run: (-runs[run] * (len(run) - 1), run))[:count]]


def _tokenize(letters: list[int], ids: Mapping[tuple[int, ...], int], first_letter: int) -> list[int]:
    """Longest match first."""
    tokens, start = [], 0
    while start < len(letters):
        runs = (tuple(letters[start : start + size]) for size in range(_LONGEST_SUBWORD, 1, -1))
        run = next((run for run in runs if run in ids), (letters[start],))
        tokens.append(ids.get(run, first_letter + run[0]))
        start += len(run)
    return tokens
