"""Teaching a trained model's speller, and keeping it only if the dev set gains."""

import copy
import logging
import math
import random
import time
from collections.abc import Iterator
from itertools import chain, repeat

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from transformers import set_seed

from isogloss.evaluation.metrics import score
from isogloss.modeling.base import IsoglossModel
from isogloss.modeling.ctc import IsoglossForCTC
from isogloss.modeling.ctc_loss import ctc_loss
from isogloss.modeling.speller import Speller
from isogloss.processing.normalizer import is_unspaced
from isogloss.processing.processor import IsoglossProcessor, pad_labels
from isogloss.progress import timed_steps
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.batches import Example, model_inputs
from isogloss.training.evaluation import hear
from isogloss.training.feed import Feed
from isogloss.training.mishearing import Hearings, WordChains

logger = logging.getLogger(__name__)

_TIME_SHARE, _MOST_SECONDS = 0.2, 240.0
_SHORTEST_RUN_MINUTES = 3.0  # A quick round of corrections needs all its time for the head.
_MOST_STEPS, _STEPS_FOR_EACH_OF_THE_HEADS = 6000, 2
_FEWEST_LETTERS = 2000  # Less text has too few words to learn.
_LARGEST_ALPHABET = 400
_LAYERS = 4

_HEARINGS, _MOST_HEARD_SECONDS, _HEARING_TIME_SHARE = 4, 4800.0, 0.25
_FIRST_NOISE, _NOISE_STRIDE, _MOST_SILENCED = 1.2, 0.1, 0.75

_TEXTS, _LETTERS = 16, 40  # in a batch, and in each of its texts
_LEARNING_RATE = 1e-2
_JITTER, _JITTER_FRAMES = 0.5, 4  # It keeps the speller from recognising single hearings.
_LEAST_GAIN = 0.01  # relative


class SpellerLesson:
    """Gives a model whose head has been trained the speller that does best on the dev set, which may be none.

    Args:
        model: It has no speller now.
        processor: The model's.
        feed: What the head has learned from.
        args, accelerator: The trainer's.
    """

    def __init__(
        self,
        model: IsoglossModel,
        processor: IsoglossProcessor,
        feed: Feed,
        args: IsoglossTrainingArguments,
        accelerator: Accelerator,
    ) -> None:
        self._model, self._processor, self._feed, self._args = model, processor, feed, args
        self._accelerator = accelerator
        self._is_wanted = not args.greedy if args.speller_steps is None else args.speller_steps > 0
        is_pooled = model.conditioning is None  # It cannot tell its languages apart, so one speller serves them all.
        self._examples = [one for one in feed.train if one.text and (is_pooled or not one.language)]
        self._tag = [] if is_pooled else (model.config.language_tags or [])[:1]

    def start_before(self, deadline: float | None) -> float | None:
        """When the head must be done, in a run that begins now and ends at the `deadline`."""
        if deadline is None or not self._most_steps():
            return deadline
        return deadline - min(_TIME_SHARE * (deadline - time.monotonic()), _MOST_SECONDS)

    def give(self, earlier: Speller | None, head_steps: int, deadline: float | None) -> None:
        """Train a speller, starting from the `earlier` one. That one may also stay as it is."""
        if not self._is_wanted:
            return
        if not self._feed.target_dev:
            self._model.set_speller(earlier)
            return
        steps = self._most_steps()
        if not (earlier or steps):
            return
        plain = self._dev_rates(None)
        candidates = [earlier] if earlier else []
        if steps:
            if deadline is None and self._args.speller_steps is None:
                steps = min(steps, _STEPS_FOR_EACH_OF_THE_HEADS * head_steps)
            candidates.append(self._taught(earlier, plain["cer"], steps, deadline or math.inf))
        self._keep_best(candidates, plain)

    def _most_steps(self) -> int:
        """Zero if the model can have no speller, or if by default it is not worth one."""
        model, args, alphabet = self._model, self._args, self._processor.alphabet
        text = " ".join(example.text for example in self._examples)
        has_own_head = isinstance(model, IsoglossForCTC) and model.context is not None
        # In a script without spaces, the words would be whole sentences.
        has_words = alphabet.space is not None and not is_unspaced(text) and len(alphabet) <= _LARGEST_ALPHABET
        if not (self._is_wanted and has_own_head and has_words and self._feed.target_dev):
            return 0
        if args.speller_steps is not None:
            return args.speller_steps
        is_quick = (args.max_minutes or math.inf) < _SHORTEST_RUN_MINUTES
        return 0 if is_quick or len(text) < _FEWEST_LETTERS else _MOST_STEPS

    def _taught(self, earlier: Speller | None, dev_cer: float, steps: int, deadline: float) -> Speller:
        set_seed(self._args.seed)
        generator = random.Random(self._args.seed)
        speller = copy.deepcopy(earlier) or Speller(self._model.config, _LAYERS).to(self._model.device)
        hearing_deadline = time.monotonic() + _HEARING_TIME_SHARE * (deadline - time.monotonic())
        hearings = self._hear_under_noise(dev_cer, hearing_deadline, generator)
        self._train(speller, hearings, timed_steps("Spelling", steps, deadline), generator)
        return speller

    def _keep_best(self, candidates: list[Speller], plain: dict[str, float]) -> None:
        model = self._model
        trials = [(self._dev_rates(speller), speller) for speller in candidates]
        rates, best = min(trials, key=lambda trial: _cost(trial[0]))
        if _cost(rates) < (1 - _LEAST_GAIN) * _cost(plain):
            model.set_speller(best)
            logger.info(f"The model's speller takes the greedy dev WER from {plain['wer']:.1%} to {rates['wer']:.1%}.")
        else:
            model.set_speller(None)
            logger.info("A speller did not help on the dev set, so the model has none.")

    def _dev_rates(self, speller: Speller | None) -> dict[str, float]:
        dev = self._feed.target_dev
        self._model.set_speller(speller)
        heard = hear(self._model, self._feed.scoring_loader(dev, exact=True), self._accelerator)
        scores = score([example.text for example in dev], list(map(self._processor.decode, heard.frame_ids)))
        return {name: scores[name] or 0.0 for name in ("cer", "wer")}

    @torch.no_grad()
    def _hear_under_noise(self, cer: float, deadline: float, generator: random.Random) -> Hearings:
        """The head knows its training speech by heart, so it hears it under as much noise as gives the dev `cer`."""
        model, config = self._model, self._model.config
        shares = (config.dropout, config.mix_dropout, config.channel_mask_prob, config.time_mask_prob)
        most_noise = _MOST_SILENCED / max(*shares, 0.1)
        hearings, noise = Hearings(config.blank, generator), min(_FIRST_NOISE, most_noise)
        for examples, inputs in self._batches(generator):
            model.train().set_noise(noise)
            with self._accelerator.autocast():
                output = model(**inputs)
            model.eval().set_noise(1.0)
            heard = [row[:length].float().cpu() for row, length in zip(output.logits, output.lengths, strict=True)]
            for example, logits in zip(examples, heard, strict=True):
                hearings.add(logits.log_softmax(-1), self._tag + self._letters(example))
            texts = [self._processor.decode(logits.argmax(-1)) for logits in heard]
            is_too_easy = (score([example.text for example in examples], texts)["cer"] or 0.0) < cer
            noise = min(max(0.0, noise + (_NOISE_STRIDE if is_too_easy else -_NOISE_STRIDE)), most_noise)
            if time.monotonic() >= deadline:
                break
        return hearings

    def _batches(self, generator: random.Random) -> Iterator[tuple[list[Example], dict]]:
        """The training speech a few times over, in a random order, with the model's inputs."""
        batches = list(self._feed.scoring_loader(self._examples, exact=False).batch_sampler)
        generator.shuffle(batches)
        seconds = 0.0
        for items in chain.from_iterable(repeat(batches, _HEARINGS)):
            examples = [self._examples[index] for index, _ in items]
            inputs = model_inputs(self._examples, items, self._feed.store()) | {"labels": None}
            yield examples, send_to_device(inputs, self._accelerator.device)
            if (seconds := seconds + sum(example.seconds for example in examples)) >= _MOST_HEARD_SECONDS:
                break

    def _letters(self, example: Example) -> list[int]:
        return self._processor.alphabet.encode(example.text)

    def _train(self, speller: Speller, hearings: Hearings, rates: Iterator[float], generator: random.Random) -> None:
        space, device = self._processor.alphabet.space, self._model.device
        assert space is not None
        words = WordChains(filter(hearings.covers, map(self._letters, self._examples)), space, generator)
        optimizer = torch.optim.AdamW(speller.train().requires_grad_().parameters(), betas=(0.9, 0.98), fused=True)
        for rate in rates:
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * rate
            texts = [self._tag + words.draw(_LETTERS) for _ in range(_TEXTS)]
            log_probs, lengths = send_to_device(hearings.frames_for(texts), device)
            labels = torch.tensor(pad_labels(texts), device=device)
            optimizer.zero_grad()
            ctc_loss(speller(_jittered(log_probs), lengths), lengths, labels, speller.blank).backward()
            torch.nn.utils.clip_grad_norm_(speller.parameters(), 1.0, foreach=True)
            optimizer.step()
        optimizer.zero_grad()


def _jittered(log_probs: torch.Tensor) -> torch.Tensor:
    noise = torch.randn_like(log_probs[:, ::_JITTER_FRAMES]).repeat_interleave(_JITTER_FRAMES, 1)
    return log_probs + _JITTER * noise[:, : log_probs.shape[1]]


def _cost(rates: dict[str, float]) -> float:
    return rates["cer"] + rates["wer"]
