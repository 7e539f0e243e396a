import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from planted import FAMILIES, RATE, noise, quiet, read_table, speak, write_wav

from isogloss import IsoglossError, IsoglossPipeline, load_corpus, pipeline
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.inference.options import DecoderFactory, DecodingOptions
from isogloss.inference.own_lm import save_default_lm
from isogloss.inference.pieces import cut_at_pauses


@pytest.fixture(scope="module")
def asr(trained):
    return pipeline(trained, sampling_rate=RATE)


def assert_same_result(batched, alone):
    """The size of a batch changes how float32 rounds, which shows in the confidences."""
    segments = [one | {"confidence": pytest.approx(one["confidence"], abs=1e-5)} for one in alone["segments"]]
    assert batched == alone | {"segments": segments}


def test_it_transcribes_every_kind_of_input(asr, tmp_path):
    samples = speak("bon nakk ab", seed=77)
    path = write_wav(tmp_path / "a.wav", samples)
    cell = {"bytes": path.read_bytes(), "path": None}
    inputs = [
        path,
        str(path),
        path.read_bytes(),
        samples,
        cell,
        {"audio": cell},
        {"raw": samples, "sampling_rate": RATE},
    ]
    assert isinstance(asr, tf.AutomaticSpeechRecognitionPipeline)
    assert [(one["text"], one["language"]) for one in asr(inputs)] == [("bon nakk ab", "qaa")] * len(inputs)
    assert_same_result(next(asr(iter(inputs))), alone=asr(path))
    assert asr([]) == []


def test_an_iterator_gives_what_single_calls_give(asr):
    clips = [speak("bon nakk ab"), speak("oka an")]
    results = asr(iter(clips))
    for clip in clips:
        assert_same_result(next(results), alone=asr(clip))


def test_word_times_cover_the_planted_words(asr):
    first, second = asr(speak("oka an"), return_timestamps="word")["chunks"]
    assert (first["text"], second["text"]) == ("oka", "an")
    assert first["timestamp"] == pytest.approx((0.1, 0.42), abs=0.15)
    assert second["timestamp"] == pytest.approx((0.58, 0.78), abs=0.15)
    assert 0.3 < first["confidence"] <= 1


def test_a_segments_times_count_from_the_start_of_its_recording(asr, tmp_path):
    path = write_wav(tmp_path / "a.wav", np.concatenate([quiet(5), speak("oka an"), quiet(1)]))
    chunks = asr({"audio": path, "start": 5.0, "end": 5.92}, return_timestamps="word")["chunks"]
    assert chunks[0]["timestamp"][0] == pytest.approx(5.1, abs=0.15)


def test_the_stock_pipeline_agrees(asr, trained):
    clips = [speak("oka an"), speak("bon nakk ab ko")]
    ours = asr(clips, greedy=True, return_timestamps="word")
    plain = tf.pipeline(
        "automatic-speech-recognition", str(trained), pipeline_class=tf.AutomaticSpeechRecognitionPipeline
    )
    stock = plain(clips, return_timestamps="word", batch_size=2)
    for one, other in zip(ours, stock, strict=True):
        assert one["text"] == other["text"]
        np.testing.assert_allclose(*([chunk["timestamp"] for chunk in result["chunks"]] for result in (one, other)))
    subclassed = tf.pipeline("automatic-speech-recognition", str(trained), pipeline_class=IsoglossPipeline)
    assert subclassed(clips[0], sampling_rate=RATE, hotwords=["Oka"])["text"] == "Oka an"


def test_a_stock_checkpoint_gives_the_stock_pipelines_text(checkpoint):
    folder, clip = str(checkpoint("wav2vec2")), speak("bon nakk")
    stock = tf.pipeline("automatic-speech-recognition", folder)
    stock.model.lm_head.bias.data[1:4] = -100  # A random model would write control tokens, which ours leaves out.
    ours = pipeline(folder)
    ours.model.lm_head.bias.data[1:4] = -100
    assert ours(clip, sampling_rate=RATE)["text"] == " ".join(stock(clip)["text"].split()) != ""


def test_clips_too_short_for_speech_are_empty_and_harm_no_other(asr):
    results = asr([*(noise(1)[:length] for length in (0, 1, 399, 400)), speak("ab ko")])
    assert [result["text"] for result in results] == ["", "", "", "", "ab ko"]


def test_silence_and_steady_noise_give_no_text(new_model):
    untrained = pipeline(*new_model(babbling=True), sampling_rate=RATE)
    assert untrained(speak("ab ko"))["text"]
    assert [result["text"] for result in untrained([np.zeros(120 * RATE), noise(120)])] == ["", ""]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_long_recording_equals_its_pieces_run_alone(new_model, family):
    untrained = pipeline(*new_model(family, babbling=True), sampling_rate=RATE, return_timestamps="word")
    samples = np.concatenate([part for seed in range(10) for part in (speak("bon nakk ab ko " * 3, seed), quiet(1.4))])
    pieces = [
        piece for piece in cut_at_pauses([samples], max_seconds=untrained.model.config.piece_seconds) if piece.speech
    ]
    expected = [
        np.add(chunk["timestamp"], piece.start / RATE)
        for piece in pieces
        for chunk in untrained(piece.samples)["chunks"]
    ]
    assert len(samples) >= 70 * RATE and len(pieces) > 2 and expected
    np.testing.assert_allclose([chunk["timestamp"] for chunk in untrained(samples)["chunks"]], expected, atol=1e-3)


def test_no_word_is_lost_or_doubled_at_a_cut(asr):
    sentences = ["bon nakk ab", "ko an oka", "ab ko"] * 12
    samples = np.concatenate([part for text in sentences for part in (speak(text), quiet(2.5))])
    result = asr(samples, n_best=3)
    assert result["text"] == " ".join(sentences)
    assert all(other["score"] <= result["score"] for other in result["alternatives"])


def test_hotwords_are_printed_as_the_user_spells_them(asr, tmp_path):
    (tmp_path / "names.txt").write_text("Bon Nakk\n")
    for hotwords in (["Bon Nakk"], {"Bon Nakk": 2.0}, tmp_path / "names.txt"):
        assert asr(speak("ab bon nakk"), hotwords=hotwords)["text"] == "ab Bon Nakk"
    assert asr(speak("ab bon nakk"))["text"] == "ab bon nakk"


def test_an_n_gram_model_can_overrule_the_audio(asr, tmp_path):
    NgramModel.build(["ab an"] * 20).save(tmp_path / "lm.arpa")
    assert asr(speak("ab ann"), lm=tmp_path / "lm.arpa", lm_weight=3)["text"] == "ab an"
    assert asr(speak("ab ann"), greedy=True)["text"] == "ab ann"


def test_alignment_gives_one_result_for_each_word(asr):
    chunks = asr.align(np.concatenate([quiet(40), speak("oka bon an")]), "Oka, 42 an!", sampling_rate=RATE)["chunks"]
    assert [(chunk["text"], chunk["guessed"]) for chunk in chunks] == [("Oka,", False), ("42", True), ("an!", False)]
    assert chunks[2]["timestamp"] == pytest.approx((41.06, 41.26), abs=0.2)
    assert [letter["text"] for letter in chunks[2]["characters"]] == ["a", "n"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "fra"}, "fra is not among those in training. Use one of: qaa"),
        ({"hotword": ["ab"]}, "Unknown option hotword"),
        ({"hotwords": "ab"}, "one string"),
        ({"hotwords": Path("missing.txt")}, "missing.txt"),
        ({"greedy": True, "hotwords": ["ab"]}, "Greedy decoding cannot"),
        ({"beam_width": 10**9}, "at most 10,000"),
        ({"n_best": 10**9}, "at most 1,000"),
        ({"n_best": 2.5}, "whole number"),
        ({"return_timestamps": "char"}, "word"),
    ],
)
def test_an_option_is_honoured_or_refused(asr, options, message):
    assert asr(speak("ab ko"), language="qaa")["text"] == "ab ko"
    with pytest.raises(IsoglossError, match=message):
        asr(speak("ab ko"), **options)


def test_bad_audio_raises(trained):
    with pytest.raises(IsoglossError, match="sampling rate"):
        pipeline(trained)(speak("ab"))
    with pytest.raises(IsoglossError, match=r"gone\.wav"):
        pipeline(trained)("gone.wav")


def test_a_corpus_is_transcribed_in_order(asr, dev_csv):
    assert [result["text"] for result in asr(load_corpus(dev_csv))] == [row["text"] for row in read_table(dev_csv)]


def test_transformers_pipeline_honours_our_options(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    save_default_lm(folder, NgramModel.build(["ab an"] * 20), SearchSettings(lm_weight=3))
    theirs = tf.pipeline("automatic-speech-recognition", str(folder), local_files_only=True)
    assert theirs(speak("ab ann"))["text"] == "ab an"
    assert theirs(speak("ab ann"), lm=False, hotwords=["Ab"])["text"] == "Ab ann"
    with pytest.raises(IsoglossError, match="fra is not among"):
        theirs(speak("ab"), language="fra")


def test_transformers_pipeline_is_unchanged_for_other_models(checkpoint):
    stock = tf.pipeline("automatic-speech-recognition", str(checkpoint("wav2vec2")))
    assert type(stock) is tf.AutomaticSpeechRecognitionPipeline


def test_no_call_gets_the_hotwords_of_another_thread(asr):
    factory = DecoderFactory(asr.recognizer)

    class Interrupted(dict):
        """Another thread's call comes just after this one has stored its decoder."""

        def __setitem__(self, language, entry):
            super().__setitem__(language, (None, "another call's decoder"))

    factory._last = Interrupted()
    decoder = factory(DecodingOptions(hotwords=["Bon"]))(0)
    assert decoder.decode(asr.logits(speak("ab bon"), RATE), asr.frame_seconds)[0].text == "ab Bon"


def test_a_wholly_wrong_transcript_is_named(asr, caplog):
    asr.align(speak("bon nakk ab"), "bon nakk ab", sampling_rate=RATE)
    assert not caplog.records
    asr.align([speak("ab ab ab ab")] * 9, ["nokk onk"] * 9, sampling_rate=RATE)
    assert "'nokk onk' hardly matches the speech" in caplog.messages[0]
    assert caplog.messages[5:] == ["In all, 9 texts hardly match their recordings."]


def test_unspellable_hotwords_are_summed_up(asr, caplog):
    asr(speak("ab"), hotwords=[f"x{'a' * (index % 50)}{'b' * (index // 50)}" for index in range(2000)])
    assert len(caplog.messages) == 1
    assert caplog.messages[0].endswith("and 1,980 more")


def test_the_device_is_honoured_or_refused(trained, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    assert pipeline(trained, device="cpu").model.device.type == "cpu"
    for absent in ("cuda", "mps"):
        with pytest.raises(IsoglossError, match=f"no {absent} device"):
            pipeline(trained, device=absent)


def test_progress_is_told_inside_a_long_recording(trained):
    asr, heard = pipeline(trained), []
    asr.recognizer.on_heard = heard.append
    samples = np.concatenate([*[speak("ab ko nakk")] * 40, np.zeros(10 * 16000, np.float32)])
    asr(samples, sampling_rate=16000)
    assert len(heard) > 2 and sum(heard) == pytest.approx(len(samples) / 16000)
