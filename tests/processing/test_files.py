import pytest

from isogloss.errors import IsoglossError
from isogloss.processing.files import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["", "a", "kʰa⁵⁵ ǃXóõ ɛ̃˧˥ |||\r\n渐渐"])
def test_unicode_in_any_encoding(tmp_path, encoding, text):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("text", ["café", "cafés"])
def test_a_code_page_is_never_guessed(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    with pytest.raises(IsoglossError, match=r"a\.txt.*UTF-8"):
        read_text(tmp_path / "a.txt")


def test_missing_file(tmp_path):
    with pytest.raises(IsoglossError, match=r"absent\.txt"):
        read_text(tmp_path / "absent.txt")
