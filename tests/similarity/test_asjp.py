import pytest
from word_lists import HEADER, as_text, vocabulary

from isogloss.errors import IsoglossError
from isogloss.similarity.asjp import CONCEPTS, read_lists


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "lists.txt").write_bytes(text.encode(encoding))
        return read_lists(tmp_path / "lists.txt")

    return read


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 I\tana, mi, ko //", {1: ["ana", "mi"]}),
        ("1 I\t%ana, mi, ko //", {1: ["mi"]}),  # The third does not move up.
        ("1 I\t%ana //", {}),
        ("1 I\tXXX //", {}),
        ("4 this\tana //", {}),
        ("1 I\ta na,,kw~a* // or mi, ko", {1: ["ana", "kw~a*"]}),
        ("001          I myself\tana", {1: ["ana"]}),
        ("1 I\tana / (rare)/", {1: ["ana"]}),
        ("1 I\ta/na,\tmi //", {1: ["ana", "mi"]}),
        ("\0\0 1 I\tana //", {1: ["ana"]}),
    ],
)
def test_entries(read, line, words):
    assert read(as_text("A", {}) + line)[0].words == words


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_encoding_and_line_end(read, encoding, line_end):
    text = HEADER + as_text("A/B-C", {1: "ana // ‘é’… x"}, "qaa", 1200) + "\n" + as_text("D", {2: "mi"}, "za0", -2)
    lists = read(text.replace("\n", line_end), encoding)
    assert [vars(one) for one in lists] == [
        {"name": "A/B-C", "iso": "qaa", "speakers": 1200, "words": {1: ["ana"]}},
        {"name": "D", "iso": None, "speakers": 0, "words": {2: ["mi"]}},
    ]


def test_a_list_needs_28_concepts_that_are_not_loans(read):
    lists = read("".join(as_text("A", vocabulary(0) | dict.fromkeys(CONCEPTS[:lost], "%ana")) for lost in (12, 13)))
    assert [one.is_usable for one in lists] == [True, False]


def test_words_in_another_alphabet_are_named(read, caplog):
    assert read(as_text("A", {1: "ŋa, mi"}))[0].words == {1: ["mi"]}
    assert "'ŋa' on line 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no word lists"),
        ("audio,text\na.wav,hello\n", "no word lists"),
        ("A\n1 I\tana //\n", "Line 2 .* out of place"),
        (as_text("A", {1: "ana"}) + "B\n1 I\tmi //\n", "Line 4 .* 'B'"),
        (as_text("A", {1: "ana"}) + "2 you mi //\n", "Line 4 .* '2 you mi //'"),
    ],
)
def test_lines_out_of_place_never_join_another_list(read, text, message):
    with pytest.raises(IsoglossError, match=message):
        read(text)
