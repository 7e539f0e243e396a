import pytest

from isogloss import IsoglossError
from isogloss.corpus.written import read_for_model, read_written
from isogloss.processing.alphabet import Alphabet
from isogloss.processing.normalizer import Normalizer

LIFT = """<lift version="0.13"><entry>
<lexical-unit><form lang="qaa"><text>ab</text></form><form lang="qaa-fonipa"><text>ap</text></form></lexical-unit>
<variant><form lang="qaa"><text>aba</text></form></variant>
<sense><gloss lang="en"><text>water</text></gloss><example><form lang="qaa"><text>ab <span>ko</span></text></form>
<translation><form lang="en"><text>some water</text></form></translation></example></sense>
</entry></lift>"""
TOOLBOX = "\\_sh v3.0 400 MDF\r\n\r\n\\lx ab\r\n\\va aba\r\n\\ge water\r\n\\xv ab\r\nko\r\n\\xe some water\r\n"
SPELLING = Alphabet.from_texts(["abkno"]), Normalizer()


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        ("story.txt", "ab ko\r\nbon", [["ab ko", "bon"]]),
        ("words.lift", LIFT, [["ab", "aba"], ["ab ko"]]),
        ("words.db", TOOLBOX, [["ab", "aba"], ["ab ko"]]),
        ("words.txt", TOOLBOX, [["ab", "aba"], ["ab ko"]]),
        ("words.csv", "My words\ngloss,Word,dialect,speaker\nwater,ab,a,b\nfire,ko,a,b\n", [["ab", "ko"]]),
        ("words.csv", "gloss;lexeme\nwater, rain;ab\n", [["ab"]]),
        ("words.tsv", "headword\tgloss\nab\twater\n", [["ab"]]),
        ("words.csv", "ab\nko\n", [["ab", "ko"]]),
        ("story.csv", "text\nab,ko\n", [["ab ko"]]),
    ],
)
def test_only_the_language_itself_is_read(tmp_path, name, content, parts):
    (tmp_path / name).write_bytes(content.encode("utf-8-sig"))
    assert [text.lines for text in read_written(tmp_path / name)] == parts


def test_a_corpus_gives_its_transcripts(dev_csv):
    (text,) = read_written(dev_csv)
    assert (len(text.lines), text.language, text.is_word_list) == (6, "qaa", False)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("words.csv", "ab,water\nko,fire\n", "does not say which column"),
        ("story.txt", "\n \n", "has no text"),
        ("story.txt", "...\n", "has no words"),
        ("words.lift", LIFT[:-20], "Export it again"),
        ("story.txt", "вода ab", "lacks 67% of its letters"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(IsoglossError, match=f"{name}.*{message}"):
        read_for_model([tmp_path / name], *SPELLING)


def test_a_few_foreign_letters_are_named(tmp_path, caplog):
    (tmp_path / "story.txt").write_text("Ab ko, bonx ab.")
    assert read_for_model([tmp_path / "story.txt"], *SPELLING)[0].lines == ["ab ko bonx ab"]
    assert "lacks 10% of its letters (x)" in caplog.text
