"""Planted tasks that a head cannot learn, since the encoder erases the tones before the head can read them."""

import json

import pytest
import torch
from planted import RANDOM_WORDS, read_table, write_corpus

import isogloss
from isogloss.modeling.adapters import attached

SOUNDS = "abkon "


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    folder = tmp_path_factory.mktemp("letters")
    return [write_corpus(folder, name, count, count, RANDOM_WORDS) for name, count in {"train": 64, "dev": 8}.items()]


@pytest.fixture
def dev_cer(corpora, quick_recipe, tmp_path):
    """Trains into a folder of the given name, for the same number of steps each time."""

    def train(name, **options):
        same = {"recipe": quick_recipe, "max_steps": 200, "greedy": True, "keep_unlearned": True}
        same["arguments"] = {"encoder_learning_rate": 0.02}  # The encoder is tiny, and the steps are few.
        folder = isogloss.train(corpora[0], tmp_path / name, dev=corpora[1], **same, **options)
        return json.loads((folder / "plan.json").read_text())["dev"]["cer"]

    return train


def test_an_adapter_learns_what_a_head_cannot_hear(dev_cer, checkpoint):
    assert dev_cer("head", encoder=checkpoint("deaf"), tune="head") > 0.3
    assert dev_cer("adapter", encoder=checkpoint("deaf"), tune="adapters") < 0.1


def test_only_a_policy_that_varies_by_frame_can_spell_with_sources_of_one_sound_each(
    dev_cer, new_model, corpora, tmp_path
):
    """Each source writes its own channel, whatever it hears. So no source and no fixed blend of them tells anything."""
    sources = [tmp_path / f"source-{number}" for number in range(len(SOUNDS))]
    for number, folder in enumerate(sources):
        model, processor = new_model("deaf", 1, tune="adapters", adapter_size=1, context_kernel=3)
        attached(model.encoder.layers)[0].at(0).up_bias.data[0, -1 - number] = 4
        for part in (model, processor):
            part.save_pretrained(folder)

    assert dev_cer("averaged", fuse=sources, config={"num_adapters": 1}) > 0.3
    assert dev_cer("fused", fuse=sources, config={"freeze_adapters": True}, encoder_learning_rate=0.002) < 0.1
    heard = isogloss.pipeline(tmp_path / "fused")(read_table(corpora[1])[0]["audio"], output_fusion_weights=True)
    assert len(torch.as_tensor(heard["fusion_weights"]).argmax(-1).unique()) >= 3
