import json

import pytest
import transformers as tf
from planted import read_table, write_table
from safetensors.torch import load_file
from torch.testing import assert_close

from isogloss import IsoglossCollator, IsoglossForCTC, IsoglossProcessor, IsoglossTrainer, load_corpus, pipeline
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train import train


@pytest.fixture(scope="module")
def sources(tmp_path_factory, checkpoint, train_csv, donor_csv, quick_recipe):
    settings = {"recipe": str(quick_recipe), "encoder": str(checkpoint("tones")), "tune": "adapters", "max_steps": 120}
    folder = tmp_path_factory.mktemp("sources")
    return [train(TrainingRequest([table], folder / table.stem, **settings)) for table in (train_csv, donor_csv)]


@pytest.fixture
def target(train_csv, tmp_path):
    """A language that spells the sounds in its own way."""
    rows = [row | {"text": row["text"].replace("a", "e"), "language": "qac"} for row in read_table(train_csv)]
    return write_table(tmp_path / "target.csv", rows)


def test_an_adapter_is_a_model_to_every_command(run, sources, dev_csv):
    assert not any(".attention." in key for key in load_file(sources[0] / "model.safetensors"))
    assert json.loads(run("evaluate", sources[0], dev_csv, "--json").out)["cer"] < 0.1
    assert [run(command, sources[0], dev_csv).status for command in ("transcribe", "align")] == [0, 0]
    assert isinstance(tf.AutoModelForCTC.from_pretrained(sources[0]), IsoglossForCTC)


def test_a_pipeline_swaps_languages(sources, train_csv, donor_csv):
    asr, rows = pipeline(sources[0]), [read_table(table)[0] for table in (train_csv, donor_csv)]
    for language in (1, 0):
        asr.swap_adapter(sources[language])
        result = asr(rows[language]["audio"])
        assert (result["text"], result["language"]) == (rows[language]["text"], rows[language]["language"])


def test_fusion_learns_a_new_language_and_reports_its_shares(run, sources, target, quick_recipe, tmp_path):
    fuse = [part for source in sources for part in ("--fuse", source)]
    assert (
        run("train", target, *fuse, "--recipe", quick_recipe, "--max-steps", 120, "-o", tmp_path / "fused").status == 0
    )
    scores = json.loads(run("evaluate", tmp_path / "fused", target, "--json").out)
    assert scores["cer"] < 0.1 and list(scores["fusion_shares"]) == ["1", "2"]
    assert list(scores["fusion_shares"]["2"]) == ["qaa", "qab"] and sum(
        scores["fusion_shares"]["2"].values()
    ) == pytest.approx(1)
    assert "Fusion in layer 2: qaa" in run("evaluate", tmp_path / "fused", target, "--report", tmp_path / "r.html").out
    assert (tmp_path / "r.html").read_text().count("<polygon") == 5 * 2
    asr, audio = pipeline(tmp_path / "fused"), read_table(target)[0]["audio"]
    assert asr(audio, output_fusion_weights=True)["fusion_weights"].shape == (len(asr.logits(audio)[0]), 2, 2)
    result = run("train", target, *fuse, "--layers", 1, "-o", tmp_path / "other")
    assert result.status == 1 and "--fuse settles --layers" in result.err


def test_a_trained_head_seeds_the_run(run, trained, train_csv, dev_csv, tmp_path):
    result = run(
        "train", train_csv, "--dev", dev_csv, "--init", trained, "--tune", "adapters", "--max-steps", 2, "-o", tmp_path
    )
    assert result.status == 0 and "without its backbone" in result.err
    assert json.loads((tmp_path / "plan.json").read_text())["dev"]["cer"] < 0.1
    result = run("train", train_csv, "--init", tmp_path, "--max-steps", 1, "-o", trained, "--overwrite")
    assert result.status == 1 and "is an input of this run" in result.err, "it holds the adapter's backbone"


@pytest.mark.parametrize("stop", [5, 9, 14])
def test_a_run_resumes_in_either_phase_with_the_same_weights(
    run, checkpoint, small_recipe, train_csv, tmp_path, monkeypatch, stop
):
    options = ["train", train_csv, "--encoder", checkpoint(), "--recipe", small_recipe, "--greedy", "--keep-unlearned"]
    options += ["--tune", "adapters", "--head-share", 0.5, "--max-steps", 16]
    assert run(*options, "-o", tmp_path / "whole").status == 0
    step, steps = IsoglossTrainer.training_step, []

    def interrupted(*args, **kwargs):
        steps.append(1)
        if len(steps) == stop:
            raise OSError("interrupted")
        return step(*args, **kwargs)

    monkeypatch.setattr(IsoglossTrainer, "training_step", interrupted)
    assert run(*options, "-o", tmp_path / "cut").status == 1
    assert run(*options, "-o", tmp_path / "cut", "--resume").status == 0 and len(steps) < 20
    assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut")), atol=0, rtol=0)


def test_a_plain_trainer_trains_and_resumes_a_bilingual_fusion(sources, train_csv, donor_csv, tmp_path):
    corpus = load_corpus([train_csv, donor_csv])
    processor = IsoglossProcessor.from_corpus(corpus, sources[0])
    for steps in (2, 4):
        model = IsoglossForCTC.from_adapters(sources, processor)
        args = tf.TrainingArguments(tmp_path, max_steps=steps, save_steps=2, use_cpu=True, learning_rate=1e-2)
        trainer = tf.Trainer(model, args, IsoglossCollator(processor), corpus, corpus.take(2), processor)
        trainer.train(resume_from_checkpoint=steps > 2)
    trainer.save_model()
    assert trainer.predict(corpus.take(2)).predictions.shape[-1] == len(processor.alphabet)
    again = IsoglossForCTC.from_pretrained(tmp_path)
    assert again.conditioning.weight.any() and again.encoder.layers[1].adapters.fusion.weight.any()
    assert_close(again.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_an_adapter_loads_from_the_hub_over_a_copy_of_its_encoder(run, hub, sources, checkpoint, dev_csv, monkeypatch):
    assert "ISOGLOSS_BACKBONE" in run("push", sources[0], "team/qaa").err
    assert not any(str(checkpoint("tones")).encode() in content for content in hub.repos["team/qaa"].files.values())
    monkeypatch.setenv("ISOGLOSS_BACKBONE", str(checkpoint("tones")))
    assert run("transcribe", "team/qaa", dev_csv).out == run("transcribe", sources[0], dev_csv, "--greedy").out != ""
