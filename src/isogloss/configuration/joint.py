"""The configuration of `IsoglossForJointASRDialect`."""

from typing import Any, ClassVar, NamedTuple

from huggingface_hub.dataclasses import strict
from transformers import ProcessorMixin

from isogloss.configuration.config import IsoglossConfig, check_choice
from isogloss.errors import IsoglossError


class System(NamedTuple):
    """Which blocks one of the compared systems has.

    Attributes:
        tagged: A dialect token stands in front of each transcript.
        intermediate: What a CTC loss after an early Conformer block is for: "text", whose posteriors also go on into
            the next block, or "dialect".
        bottleneck: It has the bottleneck encoder.
        roberta: What a RoBERTa reads: the CTC "posteriors", or the best "text".
    """

    tagged: bool = False
    intermediate: str | None = None
    bottleneck: bool = False
    roberta: str | None = None

    @property
    def feeds_back(self) -> bool:
        """Whether it has the gate, the dialect embedding and the feedback encoder."""
        return self.bottleneck and self.roberta is not None

    @property
    def identifies(self) -> bool:
        """Whether it names the dialect."""
        return self != System()


SYSTEMS = {
    "base-asr": System(),
    "asr-did": System(tagged=True),
    "asr-did-sc": System(tagged=True, intermediate="text"),
    "asr-did-aux": System(tagged=True, intermediate="dialect"),
    "asr-did-rob": System(tagged=True, roberta="text"),
    "asr-bn": System(bottleneck=True),
    "asr-rob": System(roberta="posteriors"),
    "asr-bn-rob": System(bottleneck=True, roberta="posteriors"),
}

# A saved config that lacks one of these settings is older than it, and its model was made in this way.
_BEFORE_THE_SETTING = {
    "bottleneck_input": "conformer",
    "embedding_residual": False,
    "pool_speech": False,
    "balance_speakers": False,
}


@strict
class IsoglossJointConfig(IsoglossConfig):
    """`IsoglossConfig` with a Conformer, a dialect branch and an attention decoder. The defaults suit a small corpus.

    `context_size` is the width of the Conformer and the decoder.

    Args:
        system: One of `SYSTEMS`.
        dialects: Spelled as in the corpus.
        front: What takes the mix to 25 steps a second. "context" is the CTC model's context layers, and gives 50 frames
            of logits a second. "conv2d" is the paper's two convolutions, and gives 25.
        remove_mean: Take each utterance's mean from the mix before "context", as "conv2d" always does. It makes
            voices and microphones easy to learn by heart.
        bottleneck_input: What the bottleneck encoder reads: the "mix" with its mean, through layer norms, or as in the
            paper the output of the "conformer", through batch norms.
        embedding_residual: Add the dialect head's attention encoder to the gate's output, rather than replacing it,
            and classify with one linear layer rather than two.
        pool_speech: Judge the dialect from the steps near which the CTC head finds letters, and not from pauses.
        mean_readout: Add a linear reading of the mix's mean to the dialect branch's logits.
        projection_size: The width that "conv2d" starts from.
        time_warp: The frames by which "conv2d" may warp time in training.
        channel_masks, channel_mask_width: The number and the greatest width of its masks over channels.
        time_masks, time_mask_share: The number of its masks over time, and the greatest share that one covers.
        attention_heads: In every block after the encoder.
        conformer_layers, conformer_feed_forward, conformer_kernel: The Conformer's blocks and their sizes.
        decoder_layers, decoder_feed_forward: The attention decoder's.
        dialect_size: The width of the dialect branch. The bottleneck passes through twice and half of it.
        dialect_layers: The layers of the RoBERTa, of the dialect head and of the feedback encoder.
        roberta_feed_forward, roberta_positions: The RoBERTa's sizes.
        feedback_feed_forward: The feedback encoder's.
        feedback_residual: Add the feedback encoder's output to the Conformer's, rather than replacing it.
        feed_back_dialect: With `False` the feedback encoder gets zeros for the dialect embedding, and all else stays.
        subword_count: The subwords that the RoBERTa of "asr-did-rob" has beside single letters.
        subwords: Their columns, which `IsoglossTrainer` learns from the training text.
        ctc_weight: The CTC loss's share against the decoder's.
        dialect_weight: Multiplies the dialect loss. The other losses are sums over an utterance.
        balance_dialects: Weigh each dialect's loss so that rare ones count as much as common ones.
        balance_speakers: Weigh that loss so that a dialect's speakers all count the same, under `IsoglossTrainer`.
        dialect_counts: The training rows of each dialect, which `IsoglossTrainer` counts.
        label_smoothing: In the decoder's loss.
        intermediate_layer, intermediate_weight: The block after which two systems take a CTC loss, and its share.
        conformer_ctc_weight: The share of a CTC loss on the Conformer's output, before the feedback.
        search: The default decoding, "ctc" or "joint". With `None` it is "ctc", and `train` lets dev data choose.
    """

    model_type = "isogloss-joint"
    keys_to_ignore_at_inference: ClassVar = [
        *IsoglossConfig.keys_to_ignore_at_inference,
        *("dialect_probabilities", "losses", "decoder_hits", "search_logits", "memory", "memory_lengths"),
    ]

    mixed_depths: ClassVar = (2 / 3, 5 / 6, 1)  # Lower layers tell voices apart, not dialects.

    system: str = "asr-bn-rob"
    dialects: list[str] | None = None
    front: str = "context"
    remove_mean: bool = True
    bottleneck_input: str = "mix"
    embedding_residual: bool = True
    pool_speech: bool = True
    mean_readout: bool = True
    projection_size: int = 80
    time_warp: int = 5
    channel_masks: int = 2
    channel_mask_width: int = 27
    time_masks: int = 5
    time_mask_share: float | int = 0.05
    attention_heads: int = 4
    conformer_layers: int = 1
    conformer_feed_forward: int = 384
    conformer_kernel: int = 15
    decoder_layers: int = 1
    decoder_feed_forward: int = 384
    dialect_size: int = 32
    dialect_layers: int = 1
    roberta_feed_forward: int = 64
    roberta_positions: int = 1024
    feedback_feed_forward: int = 256
    feedback_residual: bool = True
    feed_back_dialect: bool = True
    subword_count: int = 500
    subwords: list[list[int]] | None = None
    ctc_weight: float | int = 0.8
    dialect_weight: float | int = 5
    balance_dialects: bool = True
    balance_speakers: bool = True
    dialect_counts: list[int] | None = None
    label_smoothing: float | int = 0.1
    intermediate_layer: int = 2
    intermediate_weight: float | int = 0.5
    conformer_ctc_weight: float | int = 0
    search: str | None = None

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return super().from_dict(_BEFORE_THE_SETTING | config_dict, **kwargs)

    def check(self) -> None:
        super().check()
        check_choice("ctc_loss_reduction", self.ctc_loss_reduction, ("mean",))
        check_choice("system", self.system, SYSTEMS)
        check_choice("front", self.front, ("context", "conv2d"))
        check_choice("bottleneck_input", self.bottleneck_input, ("mix", "conformer"))
        check_choice("search", self.search or "ctc", ("ctc", "joint"))
        self.check_shares(
            "time_mask_share", "ctc_weight", "label_smoothing", "intermediate_weight", "conformer_ctc_weight"
        )
        for name in ("context_size", "dialect_size"):
            if getattr(self, name) % (2 * self.attention_heads):
                raise IsoglossError(f"{name} must be a multiple of twice attention_heads, not {getattr(self, name)}.")
        if self.conformer_kernel % 2 == 0 or self.conformer_layers < 1:
            raise IsoglossError("conformer_kernel must be odd, and conformer_layers at least 1.")
        if self.dialects is not None:
            self.check_dialects(self.system, self.dialects)

    @classmethod
    def settings_for(cls, processor: ProcessorMixin) -> dict[str, Any]:
        return super().settings_for(processor) | {"dialects": processor.dialects}

    @staticmethod
    def check_dialects(system: str, dialects: list[str]) -> None:
        """Refuse to learn dialects from fewer than two."""
        check_choice("system", system, SYSTEMS)
        if SYSTEMS[system].identifies and len(dialects) < 2:
            found = f"only the dialect {dialects[0]}" if dialects else "no dialect column, or an empty one"
            raise IsoglossError(
                f"The joint model learns to tell dialects apart, and the corpus has {found}. Label rows with two or "
                "more dialects, or train the CTC model."
            )

    @property
    def blocks(self) -> System:
        """The blocks of `system`."""
        return SYSTEMS[self.system]

    @property
    def identified_dialects(self) -> list[str]:
        return (self.dialects or []) if self.blocks.identifies else []

    @property
    def dialect_tags(self) -> int:
        """The tokens that come before the alphabet's columns inside the model."""
        return len(self.dialects or ()) * self.blocks.tagged

    @property
    def inputs_to_logits_ratio(self) -> int:
        return super().inputs_to_logits_ratio * (2 if self.front == "conv2d" else 1)

    def frames(self, samples: int) -> int:
        frames = super().frames(samples)
        return max(min(frames, 1), (frames - 1) // 2 - 2) if self.front == "conv2d" else frames

    def label_frames(self, samples: int) -> int:
        return max(0, super().label_frames(samples) - self.blocks.tagged)
