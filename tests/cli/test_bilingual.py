import json

import numpy as np
import pytest
from planted import DONOR_WORDS, quiet, read_table, speak, write_corpus, write_table, write_wav

from isogloss import IsoglossError, IsoglossForCTC, load_corpus, pipeline
from isogloss.decoding.ngram import NgramModel
from isogloss.decoding.settings import SearchSettings
from isogloss.inference.options import save_default_lm
from isogloss.workflows.request import TrainingRequest
from isogloss.workflows.train import train


@pytest.fixture(scope="module")
def bilingual(tmp_path_factory, checkpoint, train_csv, donor_csv, quick_recipe):
    settings = {"recipe": str(quick_recipe), "encoder": str(checkpoint("tones")), "layers": 1, "max_steps": 700}
    return train(TrainingRequest([train_csv, donor_csv], tmp_path_factory.mktemp("bilingual"), **settings))


@pytest.fixture(scope="module")
def test_csv(tmp_path_factory, dev_csv):
    folder = tmp_path_factory.mktemp("test")
    donor = write_corpus(folder, "donor", 6, seed=4, words=DONOR_WORDS, language="qab")
    return write_table(folder / "test.csv", read_table(dev_csv) + read_table(donor))


def without_language(table, folder):
    return write_table(folder / table.name, [{"audio": row["audio"], "text": row["text"]} for row in read_table(table)])


def test_it_learns_both_languages_and_tells_them_apart(run, bilingual, test_csv):
    scores = json.loads(run("evaluate", bilingual, test_csv, "--json").out)
    assert scores["language_accuracy"] == 1 and scores["by_language_recognised"]["right"]["utterances"] == 12
    assert max(own["cer"] for own in scores["by_language"].values()) < 0.1
    assert json.loads((bilingual / "plan.json").read_text())["dev"]["language_accuracy"] == 1


def test_transcribing_reads_the_language_column_only_when_asked(run, bilingual, test_csv, tmp_path):
    lying = write_table(tmp_path / "lying.csv", [read_table(test_csv)[0] | {"language": "QAB"}])
    predicted, told = (
        json.loads(run("transcribe", bilingual, lying, "--format", "jsonl", *flag).out)
        for flag in ([], ["--row-languages"])
    )
    assert predicted["language"] == "qaa" and predicted["language_probability"] > 0.5
    assert told["language"] == "qab" and "language_probability" not in told
    assert json.loads(run("transcribe", bilingual, lying, "--format", "jsonl", "--language", "qab").out) == told


def test_the_output_is_held_to_the_languages_letters(bilingual):
    asr = pipeline(bilingual, greedy=True)
    clip = {"array": speak("zok kaz"), "sampling_rate": 16000}
    assert asr(clip)["text"] == asr(clip, language="qab")["text"] == "zoq qaz"
    assert not {"z", "q"} & set(asr(clip, language="qaa")["text"])
    assert "z" in asr(clip, language="qaa", any_letters=True)["text"]
    assert "z" in asr(clip, language="qaa", greedy=False, hotwords=["zok"])["text"]
    with pytest.raises(IsoglossError, match="qaa, qab"):
        asr(clip, language="fra")
    assert asr.align(clip, "zoq qaz", language="qab")["language"] == "qab"


def test_each_piece_of_a_long_recording_has_its_own_language(bilingual, tmp_path):
    samples = np.concatenate([speak("oka nakk ko"), quiet(31), speak("zok kaz zok kaz")])
    result = pipeline(bilingual)(write_wav(tmp_path / "long.wav", samples), greedy=True)
    assert "k" in result["text"][:8] and "q" in result["text"][-8:] and result["language_probability"] < 0.9


def test_each_language_has_its_own_ngram_model(bilingual, hub, tmp_path):
    pipeline(bilingual).save_pretrained(tmp_path)
    for language, unit in enumerate(("word", "character")):
        save_default_lm(tmp_path, NgramModel.build(["ab za"], unit=unit), SearchSettings(), language)
    pipeline(tmp_path).save_pretrained(tmp_path / "again")
    asr = pipeline(tmp_path / "again")
    assert "word" in asr.describe_decoding(language="qaa") and "character" in asr.describe_decoding(language="qab")
    asr.push_to_hub("team/model")
    assert not [name for name in hub.repos["team/model"].files if name.startswith("lm")]


@pytest.fixture
def briefly(run, checkpoint, small_recipe, tmp_path):
    def briefly(*arguments):
        options = ["--encoder", checkpoint("wav2vec2"), "--recipe", small_recipe, "--max-steps", 1, "--greedy"]
        return run("train", *options, *arguments, "--keep-unlearned", "-o", tmp_path / "model")

    return briefly


def config_of(folder):
    return json.loads((folder / "model" / "config.json").read_text())


def test_files_without_a_language_are_pooled_and_a_prefix_names_one(briefly, train_csv, donor_csv, tmp_path):
    first, second = without_language(train_csv, tmp_path), without_language(donor_csv, tmp_path)
    assert briefly(first, second).status == 0 and config_of(tmp_path)["conditioning"] == "none"
    for kind in ("none", "tag", "bias"):
        assert briefly(f"no={second}", f"nan={first}", "--overwrite", "--conditioning", kind).status == 0
        assert (config_of(tmp_path)["languages"], config_of(tmp_path)["conditioning"]) == (["no", "nan"], kind)


def test_a_language_with_one_row_needs_no_dev_set(briefly, train_csv, donor_csv, tmp_path):
    assert briefly(train_csv, write_table(tmp_path / "one.csv", read_table(donor_csv)[:1])).status == 0
    assert config_of(tmp_path)["languages"] == ["qaa", "qab"]


def test_a_file_with_an_equals_sign_in_its_name_is_a_file(train_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "take=2.csv", read_table(train_csv))
    assert load_corpus("take=2.csv")[0]["language"] == "qaa" and load_corpus("x=take=2.csv")[0]["language"] == "x"


def test_mistakes_with_languages_are_named_before_training(briefly, train_csv, donor_csv, dev_csv, tmp_path):
    for arguments, message in [
        ((train_csv, donor_csv, without_language(dev_csv, tmp_path)), "6 of 70 rows have no language: "),
        ((train_csv, donor_csv, "--dev", donor_csv), "dev set has no usable row in qaa"),
        ((train_csv, donor_csv, "--dev", f"fra={dev_csv}"), "fra is not among those in training. Use one of: qaa, qab"),
        ((train_csv, "--conditioning", "bias"), "two or more languages"),
    ]:
        result = briefly(*arguments)
        assert result.status == 1 and message in result.err and "Plan" not in result.err


def test_the_papers_recipe_runs_on_a_tiny_encoder(run, checkpoint, train_csv, donor_csv, tmp_path):
    few = write_table(tmp_path / "few.csv", read_table(donor_csv)[:10])
    options = ("--recipe", "bilingual-xlsr", "--encoder", checkpoint("xls-r"), "--epochs", 2, "--keep-unlearned")
    result = run("train", train_csv, few, *options, "-o", tmp_path / "model")
    assert result.status == 0 and "leaving 18" in result.err
    plan, model = (
        json.loads((tmp_path / "model" / "plan.json").read_text()),
        IsoglossForCTC.from_pretrained(tmp_path / "model"),
    )
    assert (plan["tune"], plan["layers"], plan["learning_rate"], plan["steps_run"]) == ("full", 3, 8e-5, 2)
    assert (model.config.conditioning, model.context) == ("tag", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch: 3", "epoch is not a setting. Did you mean epochs?"),
        ("epochs: many", "epochs cannot be 'many'"),
        ("config: {context_size: wide}", "config: context_size cannot be"),
        ("push_to_hub: team/model", "push_to_hub is not a setting"),
        ("arguments: {push_to_hub: true}", "push_to_hub is not a setting"),
        ("epochs: 1\nepochs: 2", "not valid YAML"),
        ("arguments: {metric_for_best_model: cerr}", "cannot be 'cerr'"),
        ("- epochs", "must hold settings"),
    ],
)
def test_a_bad_recipe_is_named(briefly, train_csv, tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    result = briefly(train_csv, "--recipe", tmp_path / "recipe.yaml")
    assert result.status == 1 and message in result.err and "recipe.yaml" in result.err
