"""Every script in benchmarks/, at a tiny size. The figures mean nothing here, unless the answer was planted."""

import contextlib
import io
import re
import resource
import runpy
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import processes
import pytest
from planted import RATE, read_table, save_checkpoint, speak, write_corpus, write_table
from word_lists import HEADER, as_text, vocabulary

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
LIBRARIES = {"logits", "peers", "processes", "review_folder"}
# In test_faults.py, in test_cutting.py, through speed.py and in tests/review.
TESTED_ELSEWHERE = {"kills", "long_rows", "speed_jobs", "review_corrector", "review_page"}


def run_here(*arguments, **environment):
    """As `processes.measure`, but in this process, which has already spent the seconds that importing torch takes."""
    first, *rest = map(str, arguments)
    output, started = io.StringIO(), time.monotonic()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(output):
        patch.setattr(processes, "measure", run_here)
        patch.setattr(sys, "argv", rest if first in ("-c", "-m") else [first, *rest])
        for name, value in environment.items():
            patch.setenv(name, value)
        try:
            if first == "-c":
                exec(rest[0], {})
            elif first == "-m":
                runpy.run_module(rest[0], run_name="__main__")
            else:
                runpy.run_path(first, run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise SystemExit(f"{output.getvalue()}{end.code}") from end
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return processes.Measured(output.getvalue(), time.monotonic() - started, gigabytes)


def benchmark(name, *arguments):
    return run_here(BENCHMARKS / f"{name}.py", *arguments).output


def table(output):
    """The rows of the first table that a script printed, as cells by heading."""
    lines = re.search(r"(^\|.*\n)+", output, re.MULTILINE)[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def column(output, heading):
    return [row[heading] for row in table(output)]


def assert_reports_absence(output, peer):
    assert (f"{peer} is not installed" in output) == (find_spec(peer) is None)


@pytest.fixture(scope="module")
def timed_words(tmp_path_factory):
    """A corpus, and the times at which its words were planted."""
    corpus = write_corpus(tmp_path_factory.mktemp("timed"), "timed", 6)
    rows = []
    for row in read_table(corpus):
        for word in re.finditer(r"\S+", row["text"]):
            start, end = (len(speak(row["text"][:place])) / RATE - 0.1 for place in word.span())
            rows.append({"audio": row["audio"], "word": word[0], "start": start, "end": end - 0.04})
    return corpus, write_table(corpus.with_name("times.csv"), rows)


@pytest.fixture
def hotwords(tmp_path):
    (tmp_path / "hotwords.txt").write_text("nakk\noka\n")
    return tmp_path / "hotwords.txt"


def test_every_script_is_run():
    run = set(re.findall(r'benchmark\(\s*"(\w+)"', Path(__file__).read_text()))
    assert {path.stem for path in BENCHMARKS.glob("*.py")} == run | LIBRARIES | TESTED_ELSEWHERE


def test_a_process_is_measured_apart_from_its_parent():
    run = processes.measure("-c", "import os; print(len(b'x' * 10**8), os.environ['WORD'])", WORD="oka")
    assert run.output == "100000000 oka\n"
    assert 0.1 < run.gigabytes < 0.15


def test_adapters(checkpoint, dev_csv):
    output = benchmark("adapters", dev_csv, "--encoder", checkpoint())
    shares = [float(share) for share in re.findall(r"s a step .* adapters ([\d.]+)%", output)]
    stock, one, three, eight = shares
    assert stock == 0 < one < three < eight
    assert re.match(r"swap \d+ ms; load \d+ ms", output)


def test_alignment(trained, timed_words, tmp_path):
    output = benchmark("alignment", trained, *timed_words, "--cache", tmp_path, "--repeats", 1)
    errors = {row["Input"]: int(row["Mean error, ms"]) for row in table(output) if row["Aligner"] == "isogloss"}
    assert max(errors["clips"], errors["joined"]) < 100
    assert_reports_absence(output, "ctc_segmentation")


def test_dialect_folds(checkpoint, dialects_csv):
    options = [dialects_csv, "--encoder", checkpoint("tones"), "--layers", 1, "--folds", 2]
    probe = re.fullmatch(r"Probe on .*: balanced accuracy ([\d.]+)%\n", benchmark("dialect_folds", *options))
    assert float(probe[1]) > 80
    output = benchmark("dialect_folds", *options, "--settings", '{"context_size": 16}', "--only-fold", 1, "--epochs", 1)
    assert float(re.search(r"fold 1: balanced accuracy ([\d.]+)%, branch alone .*, CER", output)[1]) > 80


def test_donors_notices_lists_that_do_not_give_the_published_distances(tmp_path):
    pairs = runpy.run_path(BENCHMARKS / "donors.py")["PUBLISHED"]
    names = sorted({name.upper() for pair in pairs for name in pair} | {"FRISIAN_WESTERN"})
    lists = tmp_path / "lists.txt"
    lists.write_text(HEADER + "".join(as_text(name, vocabulary(seed)) for seed, name in enumerate(names)))
    with pytest.raises(SystemExit, match="16 values differ") as end:
        benchmark("donors", "--xpos", lists, "--asjp", lists)
    assert column(end.value.code, "isogloss") == column(end.value.code, "Plain Python")
    assert f"The whole command, {len(names) - 1} lists" in end.value.code


def test_joint_search(new_joint, dev_csv, tmp_path):
    for part in new_joint():
        part.save_pretrained(tmp_path)
    assert "2 utterances, 2 with the same text" in benchmark("joint_search", tmp_path, dev_csv, "--rows", 2)


def test_long_recording(trained, dev_csv):
    [row] = table(benchmark("long_recording", trained, dev_csv, "--minutes", 0.6))
    assert float(row["CER"]) < 20
    assert abs(float(row["From the last word's end to the last clip's, s"])) < 0.3


def test_ngram(run, train_csv, tmp_path):
    assert run("lm", train_csv, "-o", tmp_path / "lm.arpa").status == 0
    output = benchmark("ngram", "--arpa", tmp_path / "lm.arpa", "--words", 200)
    assert column(output, "Unit") == ["word", "character"]
    assert_reports_absence(output, "kenlm")


@pytest.mark.filterwarnings("ignore:codecs.open")  # in pypinyin
def test_pronunciation_correction_and_picture(trained, train_csv, dev_csv, hotwords, tmp_path):
    folders = ["--matrix", tmp_path / "matrix", "--cache", tmp_path / "logits"]
    output = benchmark("pronunciation_correction", trained, train_csv, dev_csv, hotwords, *folders, "--pinyin")
    assert [row["Recall"] for row in table(output) if row["Correction"] == "matrix"] == ["100.0", "100.0"]
    assert_reports_absence(output, "pypinyin")
    benchmark("pronunciation_picture", tmp_path / "matrix", "abkon", tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_pronunciation_speed(trained, dev_csv):
    output = benchmark("pronunciation_speed", trained, dev_csv, "--segments", 20, "--characters", 4)
    assert "20 segments of" in output
    assert column(output, "Program")[0] == "isogloss"
    assert "4 characters, 100 of 100 segments each" in output
    assert_reports_absence(output, "dtaidistance")


def test_pronunciation_times(trained, timed_words, tmp_path):
    output = benchmark("pronunciation_times", trained, *timed_words, "--cache", tmp_path)
    errors = {row["Times"]: float(row["Mean error, ms"]) for row in table(output)}
    assert max(errors["CTC"], errors["ITSE"]) < 100


def test_scale():
    output = benchmark("scale", "--rows", 10, "--minutes", 0.1, "--clips", 3)
    assert column(output, "Command") == ["check", "train --max-minutes 0.1", "evaluate"]
    assert column(output, "Rows") == ["10", "10", "3"]


def test_search(trained, train_csv, dev_csv, hotwords, tmp_path):
    output = benchmark("search", trained, dev_csv, "--cache", tmp_path, "--hotwords", hotwords, "--lm-text", train_csv)
    rates = {row["System"]: float(row["CER"]) for row in table(output)}
    assert max(rates["isogloss"], rates["isogloss, n-gram model"], rates["isogloss, 2 hotwords"]) < 10
    assert ("pyctcdecode" in rates) == bool(find_spec("pyctcdecode"))
    assert_reports_absence(output, "pyctcdecode")


@pytest.mark.parametrize(
    ("part", "rows", "printed"),
    [
        ("start", 3, "`check`, 32 rows"),
        ("transcription", 4, r"pipeline, float32 .* (\d+) of \1 texts as stock"),
        ("encoding", 6, r"pipeline, int8 .*% of \d+ billion operations"),
        ("tuning", 2, "`IsoglossTrainer`"),
        ("commands", 8, "`export` to onnx"),
        ("memory", 1, "varied lengths"),
    ],
)
def test_speed(checkpoint, train_csv, tmp_path, part, rows, printed):
    # A random model would write <s> and <unk>, which only the stock pipeline prints.
    stock = save_checkpoint("wav2vec2", tmp_path, ["<pad>", "|", *"ABKNO"])
    models = ["--model", stock, "--encoder", checkpoint(), "--layers", 1]
    sizes = ["--minutes", 0.1, "--training-minutes", 0.05, "--memory-minutes", 0.1]
    output = benchmark("speed", train_csv, *models, *sizes, "--only", part)
    assert len(table(output)) >= rows
    assert re.search(printed, output)


def test_speed_runs_the_other_scripts(trained, dev_csv, timed_words):
    output = benchmark("speed", dev_csv, "--word-times", trained, *timed_words, "--only", "alignment")
    assert "| joined | isogloss |" in output


@pytest.mark.parametrize("study", sorted(BENCHMARKS.glob("studies/*.yaml")), ids=lambda path: path.stem)
def test_a_study_is_accepted(run, study, dev_csv, tmp_path):
    for language, name in set(re.findall(r"(\w+)/([\w-]+\.csv)", study.read_text())):
        (tmp_path / language).mkdir(exist_ok=True)
        write_table(tmp_path / language / name, [row | {"language": language} for row in read_table(dev_csv)])
    result = run("compare", study, "--data", tmp_path, "-o", tmp_path / "results", "--so-far")
    assert (result.status, result.out) == (0, "No run is finished.\n"), result.err


def test_split_dialects(dialects_csv, tmp_path):
    benchmark("split_dialects", dialects_csv, "-o", tmp_path)
    rows = read_table(tmp_path / "South" / dialects_csv.name)
    assert {row["language"] for row in rows} == {"South"}
    assert [row["audio"] for row in rows] == [one["audio"] for one in read_table(dialects_csv)[-len(rows) :]]


def test_training(checkpoint, train_csv, dev_csv, quick_recipe, tmp_path):
    options = ["--encoder", checkpoint("tones"), "--recipe", quick_recipe, "--layers", 1, "--epochs", 20]
    [row] = table(benchmark("training", train_csv, dev_csv, dev_csv, "-o", tmp_path, *options))
    assert (row["Seed"], row["Layers"], row["Epochs"]) == ("0", "1", "20")
    assert float(row["Default CER"]) < 20


def test_rounds(trained, train_csv, dev_csv, tmp_path, monkeypatch):
    monkeypatch.setattr("isogloss.workflows.train.planner._MOST_CONTINUED_EPOCHS", 1)
    options = ["--start", trained, "--first-minutes", 0.1, "--rounds", 2, "--minutes", 0.1, "--no-afresh"]
    output = benchmark("rounds", train_csv, train_csv, dev_csv, "-o", tmp_path, *options)
    assert column(output, "Model") == ["First", "Round 1", "Round 2"]
    assert max(map(float, column(output, "Default CER"))) < 10


def test_usual_recipe(checkpoint, dev_csv):
    output = benchmark("usual_recipe", dev_csv, dev_csv, "--minutes", 0.01, "--checkpoint", checkpoint("wav2vec2"))
    assert re.search(r"^[1-9]\d* steps, .* mean loss \d.*\nCER [\d.]+, WER [\d.]+$", output, re.MULTILINE)


def test_drafts(trained, train_csv, dev_csv, tmp_path):
    rows = [row | {"text": f"{row['text'].capitalize()}."} for row in read_table(train_csv)]
    written = write_table(tmp_path / "written.csv", rows)
    assert "64 with none written, 0 as written" in benchmark("drafts", "style", written, written)
    assert "unfamiliar 0" in benchmark("drafts", "unlike", trained, dev_csv)
    assert "with speakers: " in benchmark("drafts", "time", trained, dev_csv)
    rows = [row | {"text": row["text"].replace("ko", "ka")} for row in read_table(dev_csv)]
    output = benchmark("drafts", "joined", trained, train_csv, write_table(tmp_path / "respelled.csv", rows))
    assert "segments: F1 1.000" in output
    assert "find, 1 words that training lacks" in output
