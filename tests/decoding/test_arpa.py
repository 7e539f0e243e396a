import gzip
import os

import pytest

from isogloss.decoding.ngram import NgramModel
from isogloss.errors import IsoglossError

# Unsorted and pruned, as other tools write them: `the cat </s>` is here without its suffix `cat </s>`.
ARPA = """\
\\data\\
ngram 1=6
ngram 2=5
ngram 3=2

\\1-grams:
-1.5\t<unk>
-99\t<s>\t-0.4
-0.8\t</s>
-0.6\tthe\t-0.3
-0.9\tcat\t-0.2
-1.1\tsat\t0.1

\\2-grams:
-0.5\tthe cat\t-0.15
-0.2\t<s> the\t-0.25
-0.45\tcat sat
-0.35\tsat </s>
-0.7\tsat the\t-0.05

\\3-grams:
-0.1\t<s> the cat
-0.3\tthe cat </s>

\\end\\
"""
KENLM_SCORES = {
    "": -1.2,
    "the cat": -0.6,
    "the cat sat": -1.25,
    "sat the cat sat": -3.7,
    "cat the dog sat": -5.35,
    "dog dog": -4.2,
}
KENLM_YORUBA_SCORES = {"ọjà": -4.7978, "mo$lọ$sí$ilé": -10.1249, "zq7ùùù": -18.7662}


def load(tmp_path, content):
    path = tmp_path / "model.arpa"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return NgramModel.load(path)


@pytest.mark.parametrize(
    "content",
    [
        ARPA,
        gzip.compress(ARPA.encode()),
        "\ufeff" + ARPA.replace("\n", " \r\n").replace("\t", "  "),
        "A header from another tool\n\n" + ARPA.replace("<unk>", "<UNK>").replace("1=6", " 1 =  6").rstrip(),
    ],
    ids=["plain", "gzip", "windows", "other tool"],
)
def test_scores_equal_kenlm(tmp_path, content):
    lm = load(tmp_path, content)
    assert (lm.order, lm.unit) == (3, "word")
    assert {text: lm.score(text) for text in KENLM_SCORES} == pytest.approx(KENLM_SCORES, abs=1e-4)


@pytest.mark.skipif("ISOGLOSS_TEST_ARPA" not in os.environ, reason="needs ogunlao/yoruba_speech_project's 4-gram model")
def test_scores_equal_kenlm_on_a_real_model():
    lm = NgramModel.load(os.environ["ISOGLOSS_TEST_ARPA"])
    assert {text: lm.score(text) for text in KENLM_YORUBA_SCORES} == pytest.approx(KENLM_YORUBA_SCORES, abs=1e-4)


def test_order_one_without_unk(tmp_path):
    lm = load(tmp_path, "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.25 cat -1\n\\end\\\n")
    assert (lm.order, lm.score("cat cat"), lm.score("dog")) == (1, pytest.approx(-1), pytest.approx(-100.5))


@pytest.mark.parametrize("name", ["model.arpa", "model.arpa.gz"])
@pytest.mark.parametrize("unit", ["word", "character"])
@pytest.mark.parametrize("order", [1, 4])
def test_a_saved_model_reads_back(tmp_path, name, unit, order):
    built = NgramModel.build(["a b é", "b a", "{ \\ a"], order=order, unit=unit)  # words that look like characters
    built.save(tmp_path / name)
    lm = NgramModel.load(tmp_path / name)
    assert (lm.unit, lm.order) == (unit, order)
    for text in ("a b é", "é z { b"):
        assert lm.score(text) == pytest.approx(built.score(text), abs=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ngram 1=6", "ngram one", "line 2: expected `ngram 1"),
        ("ngram 2=5", "ngram 2=6", "line 21: the header promises 6"),
        ("-0.9\tcat", "-0,9\tcat", "line 11: expected a log-probability"),
        ("-0.9\tcat", "0.9\tcat", "line 11: a log-probability must"),
        ("-0.9\tcat", "nan\tcat", "line 11: a log-probability must"),
        ("cat sat", "cat", "line 17: expected a log-probability, 2"),
        ("cat sat", "cat dog", "line 17: `dog` is not among"),
        ("cat sat", "the cat", "line 17: the n-gram is listed twice"),
        ("the cat </s>", "cat the </s>", "line 23: the n-gram's context"),
        ("\\2-grams:", "\\3-grams:", "line 14: expected `.2-grams"),
        ("\\end\\\n", "", "line 24: expected `.end"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(IsoglossError, match=message):
        load(tmp_path, ARPA.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "KenLM binary. Give the ARPA file"),
        (b"", "not an ARPA file"),
        (b"just some text\n", "not an ARPA file"),
        (ARPA.replace("cat", "café").encode("latin-1"), "line 11: the text is not UTF-8"),
        (gzip.compress(ARPA.encode())[:-30], "Cannot read"),
    ],
    ids=["binary", "empty", "text", "latin-1", "cut gzip"],
)
def test_other_files_are_refused(tmp_path, content, message):
    with pytest.raises(IsoglossError, match=message):
        load(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(IsoglossError, match=r"absent\.arpa"):
        NgramModel.load(tmp_path / "absent.arpa")
