"""What users of the stock CTC models do without reading the manual."""

import peft
import pytest
import torch
import transformers as tf
from planted import FAMILIES, RATE, noise
from torch.nn import functional
from torch.testing import assert_close

from isogloss import IsoglossCollator, IsoglossError, IsoglossForCTC, IsoglossProcessor, load_corpus
from isogloss.modeling.encoder import base
from isogloss.processing.alphabet import UNSPELLED

CLOSE = {"atol": 2e-4, "rtol": 1e-3}
NO_NOISE = {
    **dict.fromkeys(["attention_dropout", "hidden_dropout", "activation_dropout", "feat_proj_dropout"], 0.0),
    **dict.fromkeys(["final_dropout", "mix_dropout", "mask_time_prob", "mask_feature_prob", "layerdrop"], 0.0),
}
every_loader = pytest.mark.parametrize("loader", [IsoglossForCTC, tf.AutoModelForCTC])


def inputs(processor, text=None):
    return processor([noise(1)], text, sampling_rate=RATE, return_tensors="pt")


@pytest.fixture(scope="module")
def folders(checkpoint, new_model, tmp_path_factory):
    """A checkpoint of each kind in which some of the encoder trains."""
    found = {"stock": checkpoint("wav2vec2")}
    for kind, tune in {"whole": "full", "adapter": "adapters"}.items():
        found[kind] = tmp_path_factory.mktemp(kind)
        for part in new_model("wav2vec2", tune=tune):
            part.save_pretrained(found[kind])
    return found


@pytest.mark.parametrize(
    ("loader", "kind"),
    [
        (IsoglossForCTC, "stock"),
        *((one, kind) for one in (IsoglossForCTC, tf.AutoModelForCTC) for kind in ("whole", "adapter")),
    ],
)
def test_each_source_of_noise_follows_its_stock_keyword(folders, loader, kind):
    batch = inputs(IsoglossProcessor.from_pretrained(folders[kind]))

    def is_noisy(**keywords):
        model = loader.from_pretrained(folders[kind], **NO_NOISE | keywords)
        return not torch.allclose(model(**batch).logits, model.train()(**batch).logits, **CLOSE)

    assert not is_noisy()
    for keyword in ("attention_dropout", "hidden_dropout", "final_dropout", "mask_time_prob", "layerdrop"):
        torch.manual_seed(0)
        assert is_noisy(**{keyword: 0.9}), keyword


@pytest.mark.parametrize("kind", ["stock", "whole", "adapter"])
def test_the_loss_can_be_a_mean_or_a_sum(folders, kind):
    processor = IsoglossProcessor.from_pretrained(folders[kind])
    alphabet = {"pad_token_id": processor.tokenizer.pad_token_id, "vocab_size": len(processor.alphabet)}
    mean, total = (
        IsoglossForCTC.from_pretrained(folders[kind], ctc_loss_reduction=reduction, **alphabet)(
            **inputs(processor, "abk")
        )
        for reduction in ("mean", "sum")
    )
    assert_close(total.loss, 3 * mean.loss)


@every_loader
@pytest.mark.parametrize("kind", ["whole", "adapter"])
def test_what_trains_can_be_chosen_on_loading(folders, loader, kind):
    model = loader.from_pretrained(folders[kind], tune="lora", gradient_checkpointing=True)
    trained = [name for name, weight in model.encoder.named_parameters() if weight.requires_grad]
    assert trained
    assert all("lora_" in name for name in trained)
    assert model.encoder.layers[0].gradient_checkpointing


@every_loader
@pytest.mark.parametrize("kind", ["whole", "adapter"])
@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mask_time_min_masks": 2}, "cannot honour mask_time_min_masks"),
        ({"add_adapter": True}, "cannot honour add_adapter"),
        ({"dropuot": 0.1}, "cannot honour dropuot"),
        ({"output_attentions": True}, "output_attentions"),
        ({"ctc_loss_reduction": "none"}, "one of mean, sum"),
        ({"vocab_size": 50}, "adapt_to"),
        ({"pad_token_id": 2}, "pad_token_id=0, not 2"),
        ({"target_lang": "fra"}, "target_lang cannot choose fra"),
    ],
    ids=str,
)
def test_a_keyword_that_cannot_be_honoured_is_refused(folders, loader, kind, keywords, message):
    with pytest.raises(IsoglossError, match=message):
        loader.from_pretrained(folders[kind], **keywords)


@pytest.mark.parametrize("kind", ["stock", "whole", "adapter"])
def test_a_new_head_can_be_asked_for(folders, kind):
    plain = IsoglossForCTC.from_pretrained(folders[kind])
    model = IsoglossForCTC.from_pretrained(folders[kind], vocab_size=50, ignore_mismatched_sizes=True)
    output = model(torch.from_numpy(noise(1))[None]).logits
    assert output.shape[-1] == 50
    assert output.abs().max() < 20
    assert_close(model.encoder.state_dict(), plain.encoder.state_dict())


def test_freezing(folders):
    model = IsoglossForCTC.from_pretrained(folders["stock"]).requires_grad_(True)
    model.freeze_feature_encoder()
    frozen = [name for name, weight in model.named_parameters() if not weight.requires_grad]
    assert frozen == [name for name, _ in model.named_parameters() if "feature_extractor" in name]
    model.freeze_base_model()
    assert {name for name, weight in model.named_parameters() if weight.requires_grad} == {
        "lm_head.weight",
        "lm_head.bias",
    }


@pytest.mark.filterwarnings("ignore:Support for mismatched key_padding_mask")  # from the stock WavLM
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "whisper"])
@torch.no_grad()
def test_hidden_states_and_embeddings_are_the_stock_encoders(checkpoint, family, tmp_path):
    model = IsoglossForCTC.from_pretrained(checkpoint(family))
    batch = inputs(IsoglossProcessor.from_pretrained(checkpoint(family)))
    stock = tf.AutoModel.from_pretrained(checkpoint(family))(**batch, output_hidden_states=True)
    states = model(**batch, output_hidden_states=True).hidden_states
    assert_close(states, stock.hidden_states, **CLOSE)
    assert states[0].shape[-1] == model.config.hidden_size
    model.save_pretrained(tmp_path)
    assert_close(tf.AutoModel.from_pretrained(tmp_path)(**batch).last_hidden_state, stock.last_hidden_state, **CLOSE)


@pytest.mark.parametrize("kind", ["ctc", "joint"])
@torch.no_grad()
def test_automodel_gives_the_embeddings_of_an_adapter(new_model, new_joint, kind, tmp_path):
    model, processor = {"ctc": new_model, "joint": new_joint}[kind](tune="adapters")
    model.encoder.layers[-1].adapters.at(0).up_bias.normal_()
    model.save_pretrained(tmp_path)
    output = tf.AutoModel.from_pretrained(tmp_path, output_hidden_states=True)(**inputs(processor))
    assert_close(output.hidden_states, model(**inputs(processor), output_hidden_states=True).hidden_states)
    assert len(output.hidden_states) == model.config.num_layers + 1


@pytest.mark.parametrize("kind", ["whole", "adapter"])
def test_peft_on_all_linear_layers_trains_saves_and_loads(folders, kind, tmp_path):
    batch = inputs(IsoglossProcessor.from_pretrained(folders[kind]), "ab")
    base_model = IsoglossForCTC.from_pretrained(folders[kind])
    before = base_model(**batch).logits
    model = peft.get_peft_model(base_model, peft.LoraConfig(target_modules="all-linear"))
    model.train()(**batch).loss.backward()
    torch.optim.Adam(model.parameters(), 0.01).step()
    model.save_pretrained(tmp_path)
    again = peft.PeftModel.from_pretrained(IsoglossForCTC.from_pretrained(folders[kind]), tmp_path)
    assert_close(again(**batch).logits, model.eval()(**batch).logits)
    assert not torch.allclose(again(**batch).logits, before, **CLOSE)


def test_a_plain_trainer_fits_the_joint_models_readout(new_joint, dialects_csv, tmp_path):
    model, processor = new_joint()
    corpus, collator = load_corpus(dialects_csv), IsoglossCollator(processor)
    args = tf.TrainingArguments(tmp_path, num_train_epochs=1, use_cpu=True, learning_rate=0, save_strategy="no")
    trainer = tf.Trainer(model, args, collator, corpus, processing_class=processor)
    trainer.train()
    trainer.save_model()
    batch = collator(list(corpus))
    again = tf.AutoModelForCTC.from_pretrained(tmp_path)
    # The rate is zero, so the branch has learned nothing.
    assert (again(**batch).dialect_probabilities.argmax(-1) == batch["dialect_ids"]).float().mean() > 0.9


@pytest.mark.parametrize(("label", "message"), [(0, "the CTC blank"), (UNSPELLED, "letters that the alphabet lacks")])
def test_labels_that_cannot_be_learned_are_refused(new_model, label, message):
    model, processor = new_model()
    with pytest.raises(IsoglossError, match=message):
        model.train()(**inputs(processor), labels=torch.tensor([[2, label]]))


@pytest.mark.parametrize("family", ["w2v-bert", "wav2vec2", "whisper"])
def test_adapters_train_where_attention_dropout_needs_a_gradient(new_model, monkeypatch, family):
    """The processor stands in for Apple's mps, whose attention has that rule."""
    attend, needs_gradient = functional.scaled_dot_product_attention, []

    def watched(query, *arguments, **options):
        needs_gradient.append(query.requires_grad)
        return attend(query, *arguments, **options)

    model, processor = new_model(family, tune="adapters", tuned_layers=1)
    monkeypatch.setattr(functional, "scaled_dot_product_attention", watched)
    monkeypatch.setattr(base, "_DROPOUT_NEEDS_GRADIENT", ("cpu",))
    model.train()(**inputs(processor, "ab")).loss.backward()
    assert needs_gradient == [False, True]  # The frozen layer has no dropout.
