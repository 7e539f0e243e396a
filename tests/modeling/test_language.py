import pytest
import torch
from datasets import Dataset
from planted import RATE, noise
from torch.testing import assert_close

from isogloss import IsoglossCollator, IsoglossError, IsoglossForCTC, IsoglossProcessor, load_corpus


@pytest.fixture
def bilingual(new_model, train_csv, donor_csv):
    def make(biased=True, **settings):
        model, processor = new_model(corpus=[train_csv, donor_csv], babbling=True, **settings)
        if biased and model.config.conditioning == "bias":
            torch.nn.init.normal_(model.conditioning.weight)
        return model, processor

    return make


@torch.no_grad()
def hear(model, processor, *clips, **options):
    return model(**processor(list(clips), sampling_rate=RATE, return_tensors="pt"), **options)


def test_conditioning_turns_on_only_for_several_languages(new_model, bilingual):
    assert new_model()[0].config.conditioning == "none"
    config = bilingual()[0].config
    assert (config.conditioning, config.languages) == ("bias", ["qaa", "qab"])
    with pytest.raises(IsoglossError, match="two or more languages"):
        new_model(conditioning="tag")


def test_a_zero_bias_changes_nothing(bilingual):
    tagged, zero = (hear(*bilingual(False, conditioning=kind), noise(1), language="qab") for kind in ("tag", "bias"))
    assert torch.equal(tagged.logits, zero.logits)


def test_the_bias_touches_every_frame_and_no_tag_column(bilingual):
    model, processor = bilingual()
    first, second = (hear(model, processor, noise(1), language=name) for name in ("qaa", "qab"))
    change, tags = (second.logits - first.logits)[0], model.config.language_tags
    expected = (model.conditioning.weight[1] - model.conditioning.weight[0]).detach()
    expected[tags] = 0
    assert_close(change, expected.expand_as(change), atol=1e-5, rtol=0)
    assert not change[:, tags].any() and torch.equal(first.language_probabilities, second.language_probabilities)


@pytest.mark.parametrize("pool_tags", [True, False])
def test_a_batch_of_mixed_languages_equals_its_rows_run_alone(bilingual, pool_tags):
    model, processor = bilingual(pool_tags=pool_tags)
    clips, languages = [noise(0.5), noise(2, 1), noise(1, 2)], ["qab", "qaa", None]
    together = hear(model, processor, *clips, language=languages)
    for row, (clip, language) in enumerate(zip(clips, languages, strict=True)):
        alone = hear(model, processor, clip, language=language)
        assert_close(together.logits[row, : alone.lengths[0]], alone.logits[0], atol=2e-4, rtol=1e-3)
        assert_close(together.language_probabilities[row], alone.language_probabilities[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("favoured", [0, 1])
def test_the_predicted_languages_bias_is_applied_in_one_encoder_pass(bilingual, favoured):
    model, processor = bilingual()
    model.lm_head.bias.data[model.config.language_tags[favoured]] += 5
    passes = []
    model.encoder.layers[0].register_forward_hook(lambda *_: passes.append(1))
    predicted = hear(model, processor, noise(1))
    assert len(passes) == 1 and predicted.language_probabilities[0, favoured] > 0.9
    assert torch.equal(predicted.logits, hear(model, processor, noise(1), language=["qaa", "QAB"][favoured]).logits)


def test_labels_start_with_the_tag_and_tags_never_reach_the_text(bilingual, donor_csv):
    model, processor = bilingual()
    corpus = load_corpus(donor_csv)
    batch = IsoglossCollator(processor)([corpus[0]])
    assert batch["labels"][0, 0] == model.config.language_tags[1] and batch["language_ids"].tolist() == [1]
    assert processor.batch_decode(batch["labels"], group_tokens=False) == [corpus[0]["text"]]
    with pytest.raises(IsoglossError, match="needs its language"):
        processor(text="ab")


def test_a_pooled_model_learns_no_tag_and_refuses_a_language(bilingual, donor_csv):
    model, processor = bilingual(conditioning="none")
    batch = IsoglossCollator(processor)([load_corpus(donor_csv)[0]])
    assert model(**batch).loss == model(**{**batch, "labels": batch["labels"][:, 1:]}).loss
    with pytest.raises(IsoglossError, match="qaa, qab pooled"):
        hear(model, processor, noise(1), language="qaa")


def test_an_unknown_language_lists_the_known_ones(bilingual):
    with pytest.raises(IsoglossError, match=r"fra is not among .* qaa, qab"):
        hear(*bilingual(), noise(1), language="fra")


def test_it_reloads_with_the_same_outputs(bilingual, tmp_path):
    model, processor = bilingual()
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    again = IsoglossForCTC.from_pretrained(tmp_path), IsoglossProcessor.from_pretrained(tmp_path)
    assert again[1].alphabet == processor.alphabet
    assert torch.equal(
        hear(*again, noise(1), language="qab").logits, hear(model, processor, noise(1), language="qab").logits
    )


@pytest.mark.parametrize("languages", [["qab"], ["qac", "qab"]])
def test_a_language_keeps_its_bias_when_the_others_change(bilingual, languages):
    model, processor = bilingual()
    letters = [column for column, symbol in enumerate(processor.alphabet.symbols) if symbol]
    before = hear(model, processor, noise(1), language="qab").logits[..., letters]
    processor = processor.extended(Dataset.from_dict({"text": ["zé"] * len(languages), "language": languages}))
    model.adapt_to(processor)
    assert model.config.languages == languages and model.config.conditioning == ("bias" if languages[1:] else "none")
    assert_close(hear(model, processor, noise(1), language="qab").logits[..., letters], before, atol=1e-5, rtol=0)


def test_ids_do_not_depend_on_which_language_comes_first(checkpoint, train_csv, donor_csv):
    one, other = (
        IsoglossProcessor.from_corpus(load_corpus(order), checkpoint())
        for order in ([train_csv, donor_csv], [donor_csv, train_csv])
    )
    assert one.alphabet.languages == other.alphabet.languages[::-1] and other.languages == ["qab", "qaa"]
    assert [one.alphabet.symbols[column] for column in one.alphabet.foreign_letters(0)] == ["q", "z"]
