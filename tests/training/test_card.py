from huggingface_hub import ModelCard

from isogloss import IsoglossConfig
from isogloss.training.card import is_our_card, write_card


def test_a_card_names_its_base_model_and_keeps_users_text_as_text(tmp_path):
    config = IsoglossConfig(encoder_name="facebook/w2v-bert-2.0", languages=["nan", "no", "<script>|x"])
    write_card(tmp_path, config, {"seed": 0}, None)
    card = ModelCard.load(tmp_path / "README.md")
    assert (card.data.base_model, card.data.language) == ("facebook/w2v-bert-2.0", ["nan", "no"])
    assert "<script>" not in card.text and "not scored" in card.text
    assert is_our_card(tmp_path / "README.md")
