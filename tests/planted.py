"""Tiny encoders, and a language whose letters are tones, for tests that need no download."""

import csv
import json
import wave

import numpy as np
import torch
import transformers as tf

RATE = 16000
TONES = {"a": 400, "b": 900, "k": 1600, "o": 2600, "n": 3800, "z": 5200, " ": 6600}
WORDS = ["ab", "oka", "bon", "nakk", "ko", "an"]
RANDOM_WORDS = ["".join(np.random.default_rng(seed).choice(list("abkon"), 2 + seed % 3)) for seed in range(200)]
# A second language has a sound of its own in every word, and spells the sound of k as q.
DONOR_WORDS = ["za", "kaz", "bzo", "zok", "nz"]
SPELLINGS = {"qab": str.maketrans("k", "q")}

_SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "num_hidden_layers": 3}
_WAVEFORM = _SIZES | {"conv_dim": (16,) * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
_STABLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
_FILTERS = {"conv_dim": (32,), "conv_kernel": (400,), "conv_stride": (320,), "conv_bias": True}
_ADAPTER = {"add_adapter": True, "num_adapter_layers": 1}
_WHISPER = {"d_model": 32, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 48, "decoder_ffn_dim": 16}
CONFIGS = {
    "wav2vec2": (tf.Wav2Vec2Config, _WAVEFORM),
    "xls-r": (tf.Wav2Vec2Config, _WAVEFORM | _STABLE | _ADAPTER | {"adapter_attn_dim": 4}),
    "hubert": (tf.HubertConfig, _WAVEFORM | {"conv_pos_batch_norm": True}),
    "wavlm": (tf.WavLMConfig, _WAVEFORM),
    "wavlm-large": (tf.WavLMConfig, _WAVEFORM | _STABLE),
    "data2vec": (tf.Data2VecAudioConfig, _WAVEFORM | {"num_conv_pos_embeddings": 3}),
    "conformer": (tf.Wav2Vec2ConformerConfig, _WAVEFORM | {"conv_depthwise_kernel_size": 7}),
    "w2v-bert": (tf.Wav2Vec2BertConfig, _SIZES | _ADAPTER | {"use_intermediate_ffn_before_adapter": True}),
    "w2v-bert-rotary": (tf.Wav2Vec2BertConfig, _SIZES | {"position_embeddings_type": "rotary"}),
    "whisper": (tf.WhisperConfig, _WHISPER | {"encoder_attention_heads": 2, "decoder_attention_heads": 2}),
}
FAMILIES = list(CONFIGS)
STOCK_TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", "A", "B", "K", "N", "O"]


def save_checkpoint(family, folder, tokens=STOCK_TOKENS):
    """A random stock checkpoint: a CTC model with its tokenizer, or a whole Whisper."""
    torch.manual_seed(0)
    if family == "tones":
        return _save_tone_detector(folder)
    if family == "deaf":
        return _save_deaf_encoder(folder)
    config_class, settings = CONFIGS[family]
    if family == "whisper":
        ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
        config = config_class(**settings, **ids, vocab_size=8, begin_suppress_tokens=None, init_std=0.1)
        tf.WhisperForConditionalGeneration(config).save_pretrained(folder)
        tf.WhisperFeatureExtractor().save_pretrained(folder)
        return folder
    config = config_class(**settings, vocab_size=len(tokens), pad_token_id=tokens.index("<pad>"), initializer_range=0.1)
    tf.AutoModelForCTC.from_config(config).save_pretrained(folder)
    (tf.SeamlessM4TFeatureExtractor if "w2v-bert" in family else tf.Wav2Vec2FeatureExtractor)().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    tf.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    return folder


def _save_tone_detector(folder):
    """An encoder that is as good as pre-trained: its one convolution is a bank of filters for the tones."""
    return _save_with_tone_filters(tf.Wav2Vec2Model(tf.Wav2Vec2Config(**_WAVEFORM | _STABLE | _FILTERS)), folder)


@torch.no_grad()
def _save_deaf_encoder(folder):
    """Its one layer has the tones in its first 32 channels, and its last norm erases those.

    Only something inside the layer can move them to the other channels in time.
    """
    sizes = {"hidden_size": 48, "num_hidden_layers": 1, "feat_extract_norm": "layer"}
    model = tf.Wav2Vec2Model(tf.Wav2Vec2Config(**_WAVEFORM | _FILTERS | sizes))
    layer = model.encoder.layers[0]
    for linear in (model.feature_projection.projection, *layer.feed_forward.children()):
        if isinstance(linear, torch.nn.Linear):
            torch.nn.init.eye_(linear.weight)
            linear.bias.zero_()
    model.encoder.pos_conv_embed.conv.parametrizations.weight.original0.mul_(1e-4)
    layer.attention.out_proj.weight.mul_(1e-4)
    layer.final_layer_norm.weight[:32] = 0
    return _save_with_tone_filters(model, folder)


def _save_with_tone_filters(model, folder):
    time, window = np.arange(400) / RATE, np.pad(np.hanning(64), 168)
    filters = [window * np.cos(2 * np.pi * (tone * time + phase / 4)) for tone in TONES.values() for phase in range(4)]
    convolution = model.feature_extractor.conv_layers[0].conv
    convolution.weight.data = torch.tensor(np.pad(filters, ((0, 4), (0, 0))), dtype=torch.float32)[:, None]
    convolution.bias.data = torch.tensor([0.0] * 28 + [1.0, -1.0] * 2)  # keeps the norm from magnifying quiet
    model.save_pretrained(folder)
    tf.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    return folder


def speak(text, seed=0):
    """Each letter, and the space, is 80 ms of its tone and 40 ms of quiet."""
    generator = np.random.default_rng(seed)
    time = np.arange(1280) / RATE
    parts = [np.zeros(1600)]
    for letter in text:
        sound = 0.4 * np.sin(2 * np.pi * TONES[letter] * time)
        parts += [sound * np.hanning(1280), np.zeros(640)]
    samples = np.concatenate([*parts, np.zeros(1600)])
    return (samples + generator.normal(0, 0.002, len(samples))).astype(np.float32)


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE)).astype(np.float32)


def quiet(seconds, seed=9):
    return noise(seconds, seed) / 50


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_table(path):
    """Its rows, with absolute paths, so that they can be written anywhere."""
    with path.open(newline="", encoding="utf-8") as file:
        return [row | {"audio": str(path.parent / row["audio"])} for row in csv.DictReader(file)]


def write_corpus(folder, name, count, seed=0, words=WORDS, margins=(0,), language="qaa"):
    generator = np.random.default_rng(seed)
    rows = []
    for index in range(count):
        text = " ".join(generator.choice(words, generator.integers(2, 5)))
        margin, own_seed = margins[index % len(margins)], 1000 * seed + 3 * index
        samples = np.concatenate([quiet(margin, own_seed), speak(text, own_seed + 1), quiet(margin, own_seed + 2)])
        audio = write_wav(folder / f"secret-{name}-{index}.wav", samples)
        rows.append(
            {
                "audio": audio.name,
                "text": text.translate(SPELLINGS.get(language, {})),
                "language": language,
                "speaker": "Consultant-X",
            }
        )
    return write_table(folder / f"{name}.csv", rows)
