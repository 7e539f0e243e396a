from pathlib import Path

import pytest
import torch
import transformers as tf
from datasets import Dataset
from planted import RATE, noise, read_table, write_table
from torch.testing import assert_close

from isogloss import (
    IsoglossCollator,
    IsoglossError,
    IsoglossForCTC,
    IsoglossForJointASRDialect,
    IsoglossJointConfig,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    load_corpus,
    pipeline,
)
from isogloss.configuration.joint import SYSTEMS
from isogloss.modeling.joint.front import spec_augment
from isogloss.workflows.recipes import with_recipe
from isogloss.workflows.request import TrainingRequest

NO_NOISE = dict.fromkeys(
    ["dropout", "mix_dropout", "channel_mask_prob", "time_mask_prob", "time_warp", "channel_masks", "time_masks"], 0
)
PAPER_BRANCH = {"bottleneck_input": "conformer", "embedding_residual": False, "pool_speech": False}
PAPER = {"front": "conv2d", "feedback_residual": False, **PAPER_BRANCH}
CLOSE = {"atol": 2e-4, "rtol": 1e-3}


def inputs(processor, *clips, **labels):
    return processor(list(clips), sampling_rate=RATE, return_tensors="pt", **labels)


@pytest.mark.parametrize(
    ("loss", "reached"),
    [
        ("ctc", {"lm_head", "feedback", "conformer", "front", "mix"}),
        ("attention", {"decoder", "feedback", "conformer", "front", "mix"}),
        ("dialect", {"dialect_branch", "lm_head", "conformer", "front", "mix"}),
    ],
)
def test_each_loss_reaches_the_papers_blocks_and_no_others(new_joint, checkpoint, loss, reached):
    _, processor = new_joint()
    sizes = {"context_size": 16, "projection_size": 16, "dialect_size": 16}
    model = IsoglossForJointASRDialect.from_encoder(checkpoint("tones"), processor, 2, **PAPER | sizes).train()
    model(**inputs(processor, noise(1), noise(0.7), text=["ab", "k"], dialect=["North", "South"])).losses[
        loss
    ].backward()
    moved = {
        name.partition(".")[0]
        for name, weight in model.named_parameters()
        if weight.grad is not None and weight.grad.any()
    }
    assert moved == reached


WORD_TABLE, POOLER = 3_216_960, 4_160


@pytest.mark.parametrize(
    ("recipe", "count"),
    [
        ("base-asr", 25_322_475),
        ("asr-bn", 25_454_863),
        ("asr-rob", 28_911_215 - WORD_TABLE - POOLER),
        ("asr-bn-rob", 31_377_447 - WORD_TABLE - POOLER - 1_028),
        ("joint-respin", 31_377_447 - WORD_TABLE - POOLER - 1_028),
        ("asr-did", 25_322_475),
        ("asr-did-aux", 25_322_475),
        ("asr-did-sc", 25_322_475 + 75 * 256 + 256),
        # Its own table of subwords and letters, and the two classifiers that the published count leaves out.
        ("asr-did-rob", 29_632_491 - WORD_TABLE - POOLER + (500 + 71) * 64 + 260 + 36),
    ],
)
def test_parameter_counts_at_the_papers_sizes(recipe, count):
    settings = with_recipe(TrainingRequest([], Path(), recipe=recipe)).config
    letters = 75 - 4 * SYSTEMS[settings["system"]].tagged
    encoder = tf.Wav2Vec2Config(num_hidden_layers=11)
    with torch.device("meta"):
        config = IsoglossJointConfig(encoder_config=encoder, vocab_size=letters, dialects=list("abcd"), **settings)
        model = IsoglossForJointASRDialect(config)
    assert model.num_parameters(only_trainable=True) == count and config.mix_layers == [7, 8, 9, 10, 11]


def test_the_papers_recipe_has_the_papers_branch():
    settings = with_recipe(TrainingRequest([], Path(), recipe="joint-respin")).config
    assert settings.items() >= (PAPER | {"balance_speakers": False, "mean_readout": False}).items()


def test_the_losses_are_sums_over_tokens_and_means_over_utterances(new_joint):
    model, processor = new_joint(**PAPER, ctc_weight=0.3)
    rows = [(noise(1), "ab nakk", "North"), (noise(0.6, 1), "k", "South"), (noise(0.8, 2), "ko", None)]
    alone = [model(**inputs(processor, clip, text=text, dialect=[dialect])) for clip, text, dialect in rows]
    clips, texts, dialects = zip(*rows, strict=True)
    together = model(**inputs(processor, *clips, text=texts, dialect=dialects))
    assert_close(together.loss, sum(one.loss for one in alone) / 3, **CLOSE)
    parts, labels = alone[0].losses, torch.tensor([processor.tokenizer.labels("ab nakk")])
    assert_close(alone[0].loss, 0.3 * parts["ctc"] + 0.7 * parts["attention"] + 5 * parts["dialect"])
    logs = alone[0].logits.log_softmax(-1).transpose(0, 1)
    assert_close(
        parts["ctc"], torch.nn.functional.ctc_loss(logs, labels, alone[0].lengths, torch.tensor([7]), reduction="sum")
    )
    assert alone[2].losses["dialect"] == 0 and alone[2].losses["ctc"] > 0


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("front", ["context", "conv2d"])
@torch.no_grad()
def test_padding_changes_no_result(new_joint, system, front):
    model, processor = new_joint(system=system, front=front, **NO_NOISE)
    model.lm_head.bias.zero_()
    clips = [noise(0.51), noise(2, 1), noise(0.05, 2)]
    together = model(**inputs(processor, *clips))
    for row in (0, 2):
        alone = model(**inputs(processor, clips[row]))
        assert alone.lengths[0] == model.config.frames(len(clips[row]))
        assert_close(together.logits[row, : alone.lengths[0]], alone.logits[0], **CLOSE)
        if system != "base-asr":
            assert_close(together.dialect_probabilities[row], alone.dialect_probabilities[0], **CLOSE)


@pytest.mark.parametrize(("branch", "count"), [({}, 6), (PAPER_BRANCH, 12)])
def test_running_statistics_learn_nothing_from_padding(new_joint, branch, count):
    statistics = []
    for extra in (0, RATE):
        model, processor = new_joint(**NO_NOISE | branch)
        batch = inputs(processor, noise(1), noise(0.5))
        prefix = model.encode_prefix(batch["input_values"], batch["attention_mask"])
        prefix["tap_1"] = torch.nn.functional.pad(prefix["tap_1"], (0, 0, 0, extra // 320), value=3.0)
        model.train()(prefix=prefix)
        statistics.append({name: value for name, value in model.state_dict().items() if "running" in name})
    assert_close(*statistics, **CLOSE)
    assert len(statistics[0]) == count and all(value.any() for value in statistics[0].values())


def test_spec_augment_warps_and_masks_within_its_limits():
    torch.manual_seed(0)
    ramp, lengths = torch.arange(1.0, 201)[None, :, None].repeat(8, 1, 100), torch.full([8], 160)
    warped = spec_augment(ramp, lengths, IsoglossJointConfig(channel_masks=0, time_masks=0))
    assert 1 < (warped - ramp).abs().max() < 6 and torch.equal(warped[:, 160:], ramp[:, 160:])
    silent = spec_augment(ramp, lengths, IsoglossJointConfig(time_warp=0)) == 0
    assert 0 < silent.all(1).sum(1).max() <= 2 * 27 and 0 < silent.all(2).sum(1).max() <= 5 * 8


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_system_learns_and_reloads(new_joint, dialects_csv, tmp_path, system):
    settings = PAPER if system in ("asr-bn-rob", "asr-did") else {"context_layers": 1, "conformer_layers": 1}
    model, processor = new_joint(system=system, ctc_weight=0.5, **NO_NOISE | settings)
    quick = {"batch_seconds": 6, "speeds": [1.0], "learning_rate": 1e-2, "bf16": False, "save_strategy": "no"}
    quick |= {"max_steps": 120}
    if system == "asr-bn-rob":  # With no residual around the feedback encoder, it needs gentler and more steps.
        quick |= {"max_steps": 400, "learning_rate": 4e-3, "weight_decay": 0.0, "batch_seconds": 4}
    corpus = load_corpus(dialects_csv)
    trainer = IsoglossTrainer(model, IsoglossTrainingArguments(tmp_path, **quick), None, corpus, None, processor)
    trainer.train()
    trainer.save_model()
    asr, rows = pipeline(tmp_path), corpus.select(range(0, 64, 6))
    for search in ("ctc", "joint"):
        results = list(zip(asr(rows, search=search), rows, strict=True))
        assert sum(result["text"] == row["text"] for result, row in results) >= 8
        assert all(
            result.get("dialect") == (row["dialect"] if system != "base-asr" else None) for result, row in results
        )
    batch = IsoglossCollator(processor)([rows[0], rows[-1]])
    assert_close(dict(asr.model(**batch)), dict(model.eval()(**batch)), atol=0, rtol=0)
    assert bool(asr.model.config.subwords) == (system == "asr-did-rob")


def test_a_plain_trainer_trains_it_with_adapters_and_languages(new_joint, dialects_csv, tmp_path):
    rows = [
        row | {"language": ["qaa", "qab"][index % 2], "dialect": row["dialect"] * (index % 3 > 0)}
        for index, row in enumerate(read_table(dialects_csv))
    ]
    corpus = load_corpus(write_table(tmp_path / "mixed.csv", rows))
    model, processor = new_joint(corpus=corpus, tune="adapters", num_adapters=2, front="conv2d")
    before = {name: weight.clone() for name, weight in model.named_parameters() if weight.requires_grad}
    args = tf.TrainingArguments(tmp_path / "model", max_steps=3, use_cpu=True, learning_rate=1e-2, save_strategy="no")
    trainer = tf.Trainer(model, args, IsoglossCollator(processor), corpus, corpus.take(4), processor)
    trainer.train()
    trainer.save_model()
    assert trainer.evaluate()["eval_loss"] > 0
    again = tf.AutoModelForCTC.from_pretrained(tmp_path / "model")
    unmoved = {name for name, weight in before.items() if torch.equal(weight, again.get_parameter(name))}
    assert unmoved <= {"mix.weight"} and not again.config.backbone_saved  # One layer has nothing to be mixed with.
    asr = pipeline(tmp_path / "model")
    result = asr(rows[0]["audio"], language="qab", search="joint", output_fusion_weights=True)
    assert result["language"] == "qab" and len(result["fusion_weights"]) == len(asr.logits(rows[0]["audio"])[0])
    result = tf.pipeline("automatic-speech-recognition", str(tmp_path / "model"))(noise(1))
    assert result.keys() == {"text", "written", "segments"}
    with pytest.raises(IsoglossError, match="AutoModelForCTC"):
        IsoglossForCTC.from_pretrained(tmp_path / "model")


def test_text_too_long_for_the_frames_is_never_silent(new_joint, caplog):
    model, processor = new_joint(front="conv2d")
    model(**inputs(processor, noise(1), noise(0.3), text=["ab", "nakk"]))
    assert "Item 2 of a batch needs 5 frames for its text and has 4" in caplog.text


@pytest.mark.parametrize("system", ["asr-bn-rob", "asr-did-sc", "asr-did-rob"])
def test_the_alphabet_can_grow(new_joint, system):
    model, processor = new_joint(system=system)
    processor = processor.extended(Dataset.from_dict({"text": ["é"]}))
    model.adapt_to(processor)
    assert model(**inputs(processor, noise(1), text="é", dialect="North")).loss.isfinite()
    assert {name: value.shape for name, value in model.state_dict().items()} == {
        name: value.shape for name, value in type(model)(model.config).state_dict().items()
    }
    with pytest.raises(IsoglossError, match="knows the dialects North, South"):
        model.adapt_to(processor.extended(Dataset.from_dict({"text": ["a"], "dialect": ["West"]})))
