"""`IsoglossForJointASRDialect`: one pass gives the transcript and the dialect."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from transformers.utils import can_return_tuple

from isogloss.configuration.joint import IsoglossJointConfig
from isogloss.errors import IsoglossError
from isogloss.modeling.base import Encoded, IsoglossModel, Languages, keeps_corpus_columns
from isogloss.modeling.context import BranchOutput, ContextLayers, LayerMix
from isogloss.modeling.ctc import IsoglossOutput
from isogloss.modeling.joint import losses
from isogloss.modeling.joint.conformer import Conformer
from isogloss.modeling.joint.decoder import AttentionDecoder
from isogloss.modeling.joint.dialect import DialectBranch, TextClassifier, learn_subwords
from isogloss.modeling.joint.front import ConvolutionFront
from isogloss.modeling.joint.layers import AttentionEncoder
from isogloss.modeling.joint.pooling import pool, speech_shares
from isogloss.modeling.joint.readout import HeardMeans, MeanReadout
from isogloss.modeling.operations import Dropout, emitted_share, frame_mask, grow, masked_mean
from isogloss.processing.processor import IsoglossProcessor

Tensor = torch.Tensor


@dataclass
class IsoglossJointOutput(IsoglossOutput):
    """`IsoglossOutput`, whose `loss` is here the mean for an utterance, and the following.

    Attributes:
        dialect_probabilities: (batch, dialects), unless the system names none.
        losses: The parts of `loss` before they are weighted: "ctc", "attention" and, with a dialect branch, "dialect".
        decoder_hits: The tokens that the decoder predicted rightly from the true ones before them, and all tokens.
        search_logits: `logits` with a column in front for each dialect's tag, if the system has tags.
        memory: (batch, steps, width), what the decoder attends to.
        memory_lengths: (batch,)
    """

    dialect_probabilities: Tensor | None = None
    losses: dict[str, Tensor] | None = None
    decoder_hits: Tensor | None = None
    search_logits: Tensor | None = None
    memory: Tensor | None = None
    memory_lengths: Tensor | None = None


class IsoglossForJointASRDialect(IsoglossModel):
    """A recogniser that also names the dialect, and feeds the dialect's embedding back into recognition.

    Its config chooses among the eight systems of arXiv 2607.02862. Padding never changes its results.
    """

    config_class = IsoglossJointConfig
    config: IsoglossJointConfig
    accepts_loss_kwargs = False  # `Trainer` would count labels, and this loss is divided by utterances.

    _heard: HeardMeans | None = None

    def build_head(self, config: IsoglossJointConfig) -> None:
        blocks, width, tags, ours = config.blocks, config.context_size, config.dialect_tags, config.front == "context"
        inputs = self.encoder.width if config.mix_layers else self.encoder.output_width
        branched, dialects, feedback = blocks.identifies and not blocks.tagged, len(config.dialects or ()), None
        if blocks.feeds_back:
            joined = width + config.dialect_size
            projection = (BranchOutput if config.feedback_residual else nn.Linear)(joined, width)
            feedback = AttentionEncoder(config, joined, config.feedback_feed_forward, projection)
        self.mix = LayerMix(config, inputs) if config.mix_layers else None
        self.context = ContextLayers(config, inputs) if ours else None
        self.front = None if ours else ConvolutionFront(config, inputs)
        self.conformer = Conformer(config)
        self.self_conditioning = nn.Linear(tags + config.vocab_size, width) if blocks.intermediate == "text" else None
        branch_width = inputs if config.bottleneck_input == "mix" else width
        self.dialect_branch = DialectBranch(config, branch_width) if branched else None
        self.readout = MeanReadout(inputs, dialects) if branched and config.mean_readout else None
        self.text_classifier = TextClassifier(config) if blocks.roberta == "text" else None
        self.feedback = feedback
        self.dropout = Dropout(config.dropout if ours else 0)
        self.lm_head = nn.Linear(width, config.vocab_size)
        self.tag_head = nn.Linear(width, tags) if tags else None
        self.conditioning = self.make_conditioning(config)
        self.decoder = AttentionDecoder(config)
        self._heard = None if self.readout is None else HeardMeans(dialects)

    def adapt_to(self, processor: IsoglossProcessor, conditioning: str | None = None) -> None:
        config = self.config
        if processor.dialects != config.dialects:
            raise IsoglossError(
                f"The model knows the dialects {', '.join(config.dialects or ())}, and cannot take on "
                f"{', '.join(processor.dialects)}. Train a new model, which --context-from can start from this one."
            )
        new = len(processor.alphabet) - config.vocab_size
        super().adapt_to(processor, conditioning)
        posterior = getattr(self.dialect_branch, "posterior", None)
        for module in (self.decoder.embedding, self.decoder.output, getattr(self.text_classifier, "embedding", None)):
            grow(module, new)
        for module in (self.self_conditioning, getattr(posterior, "embedding", None)):
            grow(module, new, inputs=True)

    def learn_from(self, labels: Sequence[Sequence[int]], dialects: Sequence[int], space: int | None) -> None:
        config = self.config
        self._heard = None  # A trainer that knows the whole set fits the readout itself, with speakers and dev data.
        config.dialect_counts = [dialects.count(index) for index in range(len(config.identified_dialects))] or None
        if self.text_classifier is not None and config.subwords is None:
            separators = [*(config.language_tags or ()), *([] if space is None else [space])]
            config.subwords = learn_subwords(labels, config.subword_count, separators)

    def train(self, mode: bool = True) -> Self:
        """Set the mode. On leaving training, the readout is fitted to the utterances that were heard."""
        if not mode:
            self._fit_readout()
        return super().train(mode)

    def _save_in(self, folder: Path, *args: Any, **kwargs: Any) -> Any:
        self._fit_readout()
        return super()._save_in(folder, *args, **kwargs)

    def _hear(self, encoded: Encoded, shares: Tensor, labels: Tensor, dialect_ids: Tensor) -> None:
        if self.training and self._heard is not None:
            means = [self._mean(source.detach(), encoded.lengths, shares) for source in encoded.sources]
            self._heard.add(torch.stack(means, 1), labels, encoded.lengths, dialect_ids)

    def _mean(self, frames: Tensor, lengths: Tensor, shares: Tensor) -> Tensor:
        """What the readout reads of the encoder's frames."""
        if self.config.pool_speech:
            return pool(_at_steps(frames, shares.shape[1]), shares)
        return masked_mean(frames.float(), lengths)

    @torch.no_grad()
    def _fit_readout(self) -> None:
        news = None if self._heard is None else self._heard.take_news()
        if news is not None and self.readout is not None:
            means, dialects = news
            mixed = means[:, 0] if self.mix is None else self.mix.without_noise(means)
            self.readout.fit(mixed.double().numpy(), dialects, 1 / np.bincount(dialects)[dialects])

    @keeps_corpus_columns("dialect")
    @can_return_tuple
    def forward(
        self,
        input_values: Tensor | None = None,
        attention_mask: Tensor | None = None,
        input_features: Tensor | None = None,
        labels: Tensor | None = None,
        dialect_ids: Tensor | None = None,
        language: Languages = None,
        language_ids: Tensor | None = None,
        output_fusion_weights: bool = False,
        prefix: dict[str, Tensor] | None = None,
        num_items_in_batch: Tensor | int | None = None,
        output_hidden_states: bool | None = None,
        speaker_weights: Tensor | None = None,
        **kwargs: Any,
    ) -> IsoglossJointOutput:
        """As `IsoglossForCTC.forward`, and:

        Args:
            dialect_ids: (batch,), places in `config.dialects`, or -1 where it is unknown. Only the loss reads them.
            num_items_in_batch: What the summed loss is divided by, in place of the number of utterances.
            speaker_weights: (batch,), by which each utterance's dialect loss is multiplied.
        """
        config, inputs = self.config, input_features if input_values is None else input_values
        self.refuse_arguments(kwargs)
        encoded = self.encode(inputs, attention_mask, prefix, output_fusion_weights, output_hidden_states)
        mixed, lengths, weights = encoded.state, encoded.lengths, encoded.fusion_weights
        language_ids = self.language_ids_of(language, language_ids, lengths)
        frames, middle = mixed.shape[1], []
        if self.context is not None:
            if config.remove_mean:
                mixed = mixed - masked_mean(mixed.float(), lengths)[:, None].to(mixed.dtype)
            state, *middle = self.context.steps(mixed, lengths, self.training and config.middle_loss_weight > 0)
            steps = (lengths + 1) // 2
        else:
            assert self.front is not None
            state, steps = self.front(mixed, lengths)
            frames, lengths = state.shape[1], steps
            if weights is not None:
                weights = _at_steps(weights, frames) * frame_mask(steps, frames)[..., None, None, None]

        def spell(state: Tensor) -> tuple[Tensor, Tensor | None]:
            return self._spell(state, frames, lengths, language_ids)

        def posteriors(state: Tensor) -> Tensor:
            return self._step_posteriors(spell(state)[0]).to(state.dtype)

        mask, conditioner = frame_mask(steps, state.shape[1]), self.self_conditioning
        state, intermediate = self.conformer(state, mask, conditioner and (lambda one: conditioner(posteriors(one))))
        memory, dialect_logits = state, None
        if self.dialect_branch is not None:
            first_logits = spell(state)[0]
            shares = self._shares(first_logits, lengths, steps)
            heard = self._clean_mix(encoded, state.shape[1]) if config.bottleneck_input == "mix" else state
            letters = self._step_posteriors(first_logits).to(state.dtype)
            dialect_logits, embedding = self.dialect_branch(heard, letters, mask, shares)
            memory = self._feed_back(state, embedding, mask)
        all_logits, language_probabilities = spell(memory)
        tag_logits, logits = all_logits.split([config.dialect_tags, config.vocab_size], -1)
        if self.text_classifier is not None:
            dialect_logits = self.text_classifier(tag_logits, logits, lengths)
        outputs: dict[str, Any] = {"search_logits": all_logits, "memory": memory, "memory_lengths": steps}
        if labels is not None:
            dialect_ids = torch.full_like(lengths, -1) if dialect_ids is None else dialect_ids
            if self.readout is not None:
                self._hear(encoded, shares, labels, dialect_ids)
            tokens = losses.inner_labels(self.own_labels(labels), dialect_ids, config.dialect_tags)
            further = self._further_ctc(middle, intermediate, state, tokens, dialect_ids)
            spelled = [(spell(one)[0], targets, share) for one, targets, share in further]
            parts = {"ctc": losses.mixed_ctc_loss(all_logits, lengths, tokens, spelled, config)}
            parts["attention"], outputs["decoder_hits"] = losses.attention_loss(
                self.decoder, tokens, memory, steps, config
            )
            if dialect_logits is not None:
                parts["dialect"] = losses.dialect_loss(dialect_logits, dialect_ids, speaker_weights, config)
            outputs |= self._weighted(parts, len(lengths) if num_items_in_batch is None else num_items_in_batch)
        if dialect_logits is not None:
            if self.readout is not None:
                dialect_logits = self.readout(self._mean(encoded.state, encoded.lengths, shares), dialect_logits)
            outputs["dialect_probabilities"] = dialect_logits.detach().float().softmax(-1)
        elif config.dialect_tags and not self.training:
            outputs["dialect_probabilities"] = self._first_token(all_logits, lengths, memory, steps)
        if config.dialect_tags:  # To whatever reads the alphabet's columns, a tag is a blank.
            blanks = torch.cat([tag_logits, logits[..., config.blank, None]], -1).logsumexp(-1, keepdim=True)
            logits = logits.index_copy(-1, lengths.new_tensor([config.blank]), blanks.to(logits.dtype))
        outputs |= {"language_probabilities": language_probabilities, "fusion_weights": weights}
        return IsoglossJointOutput(logits=logits, lengths=lengths, hidden_states=encoded.hidden_states, **outputs)

    def _spell(self, state: Tensor, frames: int, lengths: Tensor, ids: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """As `spell`, for a state of steps, and with the dialects' tags in front."""
        state = self.dropout(state if self.context is None else self.context.frames(state, frames))
        logits, probabilities = self.ctc_logits(state, lengths, ids)
        if self.tag_head is not None:
            tags = self.tag_head(state).masked_fill(~frame_mask(lengths, frames)[..., None], -1e4)
            logits = torch.cat([tags.to(logits.dtype), logits], -1)
        return logits, probabilities

    def _clean_mix(self, encoded: Encoded, count: int) -> Tensor:
        """The mix at each of `count` steps, without training's noise, which would upset its channels' statistics."""
        if self.mix is None or not self.training:
            return _at_steps(encoded.state, count)
        return self.mix.without_noise(torch.stack([_at_steps(source, count) for source in encoded.sources], -2))

    def _step_posteriors(self, logits: Tensor) -> Tensor:
        """Where a step has two frames of logits, its first stands for both."""
        return logits[:, :: 1 if self.context is None else 2].float().softmax(-1)

    @torch.no_grad()
    def _shares(self, logits: Tensor, lengths: Tensor, steps: Tensor) -> Tensor:
        """(batch, steps): how much each step counts towards its utterance's dialect."""
        blanks = logits.float().softmax(-1)[..., self.config.blank]
        if self.context is not None:  # A letter may fall on either frame of a step.
            blanks = functional.pad(blanks.masked_fill(~frame_mask(lengths, blanks.shape[1]), 1.0), (0, 1), value=1.0)
            blanks = torch.minimum(blanks[:, :-1], blanks[:, 1:])[:, ::2]
        return speech_shares(blanks if self.config.pool_speech else torch.zeros_like(blanks), steps)

    def _feed_back(self, state: Tensor, embedding: Tensor, mask: Tensor) -> Tensor:
        """What the CTC head and the decoder read."""
        if self.feedback is None:
            return state
        dialect = embedding.detach() if self.config.feed_back_dialect else torch.zeros_like(embedding)
        fed = self.feedback(torch.cat([state, dialect], -1), mask)
        return state + fed if self.config.feedback_residual else fed

    def _further_ctc(
        self, middle: list[Tensor], intermediate: Tensor, conformer: Tensor, tokens: Tensor, dialect_ids: Tensor
    ) -> list[tuple[Tensor, Tensor, float]]:
        """The state, the targets and the share of each CTC loss beside the one on the output."""
        config = self.config
        further = [(state, tokens, config.middle_loss_weight) for state in middle]
        if config.blocks.intermediate:
            targets = tokens if config.blocks.intermediate == "text" else dialect_ids[:, None]
            further.append((intermediate, targets, config.intermediate_weight))
        if config.conformer_ctc_weight:
            further.append((conformer, tokens, config.conformer_ctc_weight))
        return further

    def _weighted(self, sums: dict[str, Tensor], count: Tensor | int) -> dict[str, Any]:
        config, parts = self.config, {name: loss / count for name, loss in sums.items()}
        weights = {"ctc": config.ctc_weight, "attention": 1 - config.ctc_weight, "dialect": config.dialect_weight}
        return {"loss": sum(weights[name] * loss for name, loss in parts.items()), "losses": parts}

    def _first_token(self, logits: Tensor, lengths: Tensor, memory: Tensor, steps: Tensor) -> Tensor:
        """Each tag's probability as the first token, with the CTC head and the decoder weighted equally."""
        tags = self.config.dialect_tags
        start = torch.full_like(lengths, tags + self.config.blank)[:, None]
        decoded = functional.log_softmax(self.decoder(start, memory, steps)[:, 0, :tags].float(), -1)
        return ((emitted_share(logits, lengths, torch.arange(tags, device=lengths.device)) + decoded) / 2).softmax(-1)


def _at_steps(frames: Tensor, count: int) -> Tensor:
    """The first of the two encoder frames in each of `count` steps."""
    return frames[:, ::2][:, :count]
