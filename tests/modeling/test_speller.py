import pytest
import torch
from planted import speak
from torch.testing import assert_close

from isogloss import IsoglossForCTC, load_corpus
from isogloss.modeling.speller import Speller


def with_speller(model):
    model.set_speller(Speller(model.config, 2))
    return model


def run(model, processor, texts=("bon ab",), **options):
    inputs = processor([speak(text) for text in texts], sampling_rate=16000, return_tensors="pt")
    return model(**inputs, **options)


def frames_of(processor, pattern):
    """A dash is a blank, and a capital is a blank with that letter close behind."""
    alphabet = processor.alphabet
    logits = torch.full((1, len(pattern), len(alphabet)), -30.0)
    for frame, symbol in enumerate(pattern):
        logits[0, frame, alphabet.encode(symbol)[0] if symbol.islower() else alphabet.blank] = 0
        if symbol.isupper():
            logits[0, frame, alphabet.encode(symbol.lower())[0]] = -1
    return logits, torch.tensor([len(pattern)])


@pytest.fixture
def idle(new_model):
    """A speller that adds nothing of its own, and a function that shows what it makes of each frame."""
    model, processor = new_model(num_layers=1)
    speller = Speller(model.config, 1).eval().requires_grad_(False)
    speller.output.weight.zero_()
    speller.output.bias.zero_()

    def spell(pattern):
        ids = speller(*frames_of(processor, pattern))[0].argmax(-1)
        return "".join(processor.alphabet.symbols[one] or "-" for one in ids)

    return speller, processor.alphabet, spell


def test_each_letter_keeps_its_first_frame(idle):
    assert idle[2]("--aa-abbb--k") == "--a--ab----k"
    assert idle[2]("---") == "---"


def test_a_new_letter_goes_where_the_blank_was_least_sure(idle):
    speller, alphabet, spell = idle
    speller.output.bias[len(alphabet) + alphabet.encode("o")[0]] = 2
    assert spell("-b--O--n--") == "-b--o--n--"


def test_padding_changes_nothing_and_the_loss_is_the_heads(new_model):
    model, processor = new_model(num_layers=1, babbling=True)
    plain = run(model, processor, labels=torch.tensor([[3, 4]]))
    alone = run(with_speller(model), processor, labels=torch.tensor([[3, 4]]))
    assert_close((alone.heard_logits, alone.loss), (plain.logits, plain.loss))
    assert not torch.allclose(alone.logits, plain.logits)
    assert_close(run(model, processor, use_speller=False).logits, plain.logits)
    padded = run(model, processor, ["bon ab", "nakk oka ko an"])
    assert_close(padded.logits[:1, : alone.lengths[0]], alone.logits, atol=1e-3, rtol=0)


def test_a_donor_language_is_left_as_it_was_heard(new_model, train_csv, donor_csv):
    model, processor = new_model(num_layers=1, babbling=True, corpus=[train_csv, donor_csv])
    output = run(with_speller(model), processor, ["bon", "bon"], language=["qaa", "qab"])
    assert [torch.equal(*pair) for pair in zip(output.logits, output.heard_logits, strict=True)] == [False, True]


@pytest.mark.parametrize("tune", ["head", "adapters"])
def test_it_is_saved_with_the_weights_and_can_be_left_out(new_model, tmp_path, tune):
    model, processor = new_model(num_layers=1, babbling=True, tune=tune)
    with_speller(model).save_pretrained(tmp_path)
    loaded, expected = IsoglossForCTC.from_pretrained(tmp_path), run(model, processor)
    assert_close(run(loaded, processor).logits, expected.logits)
    assert not any(weight.requires_grad for weight in loaded.speller.parameters())
    bare = IsoglossForCTC.from_pretrained(tmp_path, speller_layers=0)
    assert_close(run(bare, processor).logits, expected.heard_logits)


def test_swapping_adapters_swaps_the_speller(new_model, tmp_path):
    model, processor = new_model(num_layers=1, tune="adapters")
    for name in ("without", "with"):
        model.save_pretrained(tmp_path / name)
        processor.save_pretrained(tmp_path / name)
        with_speller(model)
    model.swap_adapter(tmp_path / "without")
    assert model.speller is None and not model.config.speller_layers
    model.swap_adapter(tmp_path / "with")
    assert run(model, processor).heard_logits is not None


def test_new_letters_outdate_it(new_model, donor_csv):
    model, processor = new_model(num_layers=1)
    with_speller(model).adapt_to(processor.extended(load_corpus(donor_csv)))
    assert model.speller is None and not model.config.speller_layers
