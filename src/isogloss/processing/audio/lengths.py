"""A file's own statement of its size, against its real size.

FFmpeg hides the difference. It takes a file that was cut short for a shorter recording, and stops at the stated end
of one whose recorder never brought the header up to date.
"""

import io
import re
from collections.abc import Buffer
from typing import BinaryIO, NamedTuple, cast

_SLACK = 256  # bytes; writers often miscount by a header's length
_TAG_OR_CHUNK = re.compile(rb"ID3|TAG|APETAGEX|LIST|id3 ")
_CHUNK_NAME = re.compile(rb"(?!RIFF)[\w ]{4}")  # A second RIFF is another recording, joined on.
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT, _MATROSKA_CLUSTER = bytes.fromhex("18538067"), bytes.fromhex("1f43b675")
_LONGEST_OGG_PAGE = 65307


class _Layout(NamedTuple):
    """How a format made of chunks lays them out. All numbers count bytes."""

    first_chunk: int
    name_width: int
    size_width: int
    big_endian: bool
    alignment: int
    counted_header: int = 0

    def number(self, content: bytes) -> int:
        return int.from_bytes(content, "big" if self.big_endian else "little")


_WAV = _Layout(12, 4, 4, False, 2)
_LAYOUTS = {
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], _WAV),
    **dict.fromkeys([b"RIFX", b"FORM"], _WAV._replace(big_endian=True)),
    b"riff": _Layout(40, 16, 8, False, 8, counted_header=24),  # Wave64
    b"caff": _Layout(8, 4, 8, True, 1),
}


class _Sound(NamedTuple):
    """The chunk that holds the samples, and the place and width of the number that states its size."""

    layout: _Layout
    start: int
    size: int
    size_at: int
    size_width: int


def is_cut_short(file: BinaryIO) -> bool:
    """Whether the file ends before its own structure says that it does."""
    size, start = _size(file), _read(file, 0, 12)
    if start.endswith(b"AVI "):
        stated = _WAV.number(start[4:8])
        return not _is_placeholder(stated) and stated > size + _SLACK
    if sound := _sound_chunk(file):
        return not _is_placeholder(sound.size) and sound.start + sound.size > size + _SLACK
    if start.startswith(b"OggS"):
        return _lacks_its_last_page(file, size)
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return _ends_inside_an_element(file, size)
    if start.startswith(b"\x30\x26\xb2\x75"):
        properties = _read(file, 0, 2**20).partition(_ASF_FILE_PROPERTIES)[2]
        return _WAV.number(properties[24:32]) > size + _SLACK
    return False


def ends_in_zeros(file: BinaryIO) -> bool:
    """An interrupted download often leaves a file of the full size, whose rest is zeros."""
    return not any(_read(file, max(_size(file) - _SLACK, 0), _SLACK))


def with_true_length(file: BinaryIO) -> BinaryIO:
    """The file itself or, if samples go on past their stated end, a view of it in which their size is right."""
    sound = _sound_chunk(file)
    if sound is None or not _goes_on(file, sound):
        return file
    size = min(_size(file) - sound.start + sound.layout.counted_header, 256**sound.size_width - 1)
    stated = size.to_bytes(sound.size_width, "big" if sound.layout.big_endian else "little")
    return cast(BinaryIO, _Corrected(file, sound.size_at, stated))


def has_sound_chunk(file: BinaryIO) -> bool:
    """Whether it is a WAV, AIFF or similar file, whose one track lies in one chunk."""
    return _sound_chunk(file) is not None


def _sound_chunk(file: BinaryIO) -> _Sound | None:
    kind = _read(file, 0, 4)
    layout = _LAYOUTS.get(kind)
    if layout is None:
        return None
    position, width = layout.first_chunk, layout.name_width + layout.size_width
    while _CHUNK_NAME.match(header := _read(file, position, width)) and len(header) == width:
        size = max(layout.number(header[layout.name_width :]) - layout.counted_header, 0)
        if header.startswith((b"data", b"SSND")):
            if kind in (b"RF64", b"BW64"):  # The size that counts is in the first chunk.
                return _Sound(layout, position + width, layout.number(_read(file, 28, 8)), 28, 8)
            return _Sound(layout, position + width, size, position + layout.name_width, layout.size_width)
        position = min(position + width + size + -size % layout.alignment, _size(file))
    return None


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe cannot go back to the header, so they state about the most that it holds."""
    return 0x7F000000 <= size <= 0x8000FFFF or 0xFFFF0000 <= size <= 0xFFFFFFFF or size >= 2**62


def _goes_on(file: BinaryIO, sound: _Sound) -> bool:
    """Whether what follows the stated end is more sound, and not tags or further chunks."""
    layout, end = sound.layout, sound.start + sound.size
    rest = _size(file) - end
    if rest <= _SLACK:
        return False
    for padding in {0, -sound.size % layout.alignment}:  # Not every writer pads.
        header = _read(file, end + padding, layout.name_width + layout.size_width)
        is_chunk = _CHUNK_NAME.match(header) and layout.number(header[layout.name_width :]) <= rest
        if is_chunk or _TAG_OR_CHUNK.match(header):
            return False
    return True


def _lacks_its_last_page(file: BinaryIO, file_size: int) -> bool:
    """Ogg states no length, and some programs never mark the last page as such, but none writes half of one."""
    tail = _read(file, max(file_size - _LONGEST_OGG_PAGE, 0), _LONGEST_OGG_PAGE)
    start = tail.rfind(b"OggS\0")
    page = tail[start:]
    if start < 0 or len(page) < 27:
        return True
    is_marked_last, segments = page[5] & 4, page[26]
    return 27 + segments + sum(page[27 : 27 + segments]) > len(page) or (not is_marked_last and ends_in_zeros(file))


def _ends_inside_an_element(file: BinaryIO, file_size: int) -> bool:
    """Matroska and WebM. A browser leaves the sizes of the segment and its clusters open, so those are entered."""
    position = 0
    while position < file_size:
        header = _read(file, position, 12).ljust(12, b"\x80")
        name_width = 9 - header[0].bit_length()
        size_width = 9 - header[name_width].bit_length()
        if name_width > 4 or size_width > 8:
            return False  # This is damage, which decoding steps over.
        unknown = 2 ** (7 * size_width) - 1
        size = int.from_bytes(header[name_width : name_width + size_width]) & unknown
        is_open = size == unknown and header.startswith((_MATROSKA_SEGMENT, _MATROSKA_CLUSTER))
        position += name_width + size_width + (0 if is_open else size)
        if header.startswith(_MATROSKA_SEGMENT) and not is_open:
            break
    return position > file_size


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    """Read without moving, since FFmpeg may have the file open."""
    before = file.tell()
    file.seek(position)
    content = file.read(count)
    file.seek(before)
    return content


def _size(file: BinaryIO) -> int:
    before = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(before)
    return size


class _Corrected(io.RawIOBase):
    """A file that reads as if `content` stood at `position`."""

    def __init__(self, file: BinaryIO, position: int, content: bytes) -> None:
        self._file, self._position, self._content = file, position, content

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Buffer) -> int:
        view, start = memoryview(buffer), self._file.tell()
        content = self._file.read(len(view))
        view[: len(content)] = content
        for index, byte in enumerate(self._content, self._position - start):
            if 0 <= index < len(content):
                view[index] = byte
        return len(content)
