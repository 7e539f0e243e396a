"""Files as recorders, cameras and interrupted copies leave them."""

import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from isogloss.errors import IsoglossError
from isogloss.processing.audio import Clip

RATE = 48000
FORMATS = {
    "wav": "pcm_s16le",
    "w64": "pcm_s16le",
    "aiff": "pcm_s16be",
    "caf": "pcm_s16le",
    "au": "pcm_s16be",
    "avi": "pcm_s16le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "m4a": "aac",
    "opus": "libopus",
    "webm": "libopus",
    "mka": "flac",
    "wma": "wmav2",
}


def hiss(seconds, level=0.002, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def beep(seconds, at, pitch=440):
    """Faint hiss, with a tone for half a second."""
    samples = hiss(seconds, seed=pitch)
    samples[round(at * RATE) :][: RATE // 2] += 0.5 * np.sin(2 * np.pi * pitch * np.arange(RATE // 2) / RATE)
    return samples


def onset(samples):
    return np.flatnonzero(np.abs(samples) > 0.1)[0] / 16000


def write(path, *tracks, codec=None, options=None, late=0, video=False, enabled=(), languages=(), bit_rate=64000):
    options = options or ({"movflags": "faststart"} if path.suffix == ".m4a" else {})
    with av.open(str(path), "w", container_options=options) as container:
        if video:
            pictures = container.add_stream("mpeg2video", rate=25, width=16, height=16)
        codec = codec or FORMATS[path.suffix[1:]]
        streams = [container.add_stream(codec, rate=RATE, layout="mono", bit_rate=bit_rate) for _ in tracks]
        for number in enabled:
            streams[number].disposition = Disposition.default
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        for step in range(len(tracks[0]) * 25 // RATE + late * 25):
            if video:
                picture = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), format="yuv420p")
                picture.pts = step
                container.mux(pictures.encode(picture))
            first = (step - late * 25) * RATE // 25
            for stream, samples in zip(streams, tracks, strict=True) if first >= 0 else ():
                frame = av.AudioFrame.from_ndarray(samples[None, first : first + RATE // 25], "flt", "mono")
                frame.rate, frame.pts, frame.time_base = RATE, step * RATE // 25, Fraction(1, RATE)
                container.mux(stream.encode(frame))
        for stream in container.streams:
            container.mux(stream.encode(None))
    return path


def halve(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2 + 7])


@pytest.mark.parametrize(
    ("suffix", "options"),
    [*((suffix, None) for suffix in FORMATS), ("wav", {"rf64": "always"}), ("webm", {"live": "1"})],
)
def test_a_file_cut_in_half_is_refused_where_it_breaks_off(tmp_path, caplog, suffix, options):
    path = write(tmp_path / f"a.{suffix}", hiss(8, 0.1), options=options)
    assert Clip.of(path).header().fault is None
    assert len(Clip.of(path).load()) / 16000 == pytest.approx(8, abs=0.1)
    assert not caplog.text

    halve(path)
    header = Clip.of(path).header()
    assert "breaks off" in header.fault
    assert header.seconds == pytest.approx(4, abs=1.1)
    for start, end in [(None, None), (2, 7), (6, 7)]:
        with pytest.raises(IsoglossError, match=f"a.{suffix} breaks off"):
            Clip.of(path, start, end).load()
    assert len(Clip.of(path, 1, 2.5).load()) == 24000


def test_compressed_sound_under_the_header_of_a_plain_wav_is_decoded(tmp_path):
    compressed = write(tmp_path / "a.ac3", beep(4, at=2), codec="ac3")
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(compressed.read_bytes())
    assert onset(Clip.of(tmp_path / "a.wav").load()) == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(("name", "codec", "options"), [("a.mp3", None, {"write_xing": "0"}), ("a.aac", "aac", None)])
def test_a_cut_file_that_states_no_length_gets_a_warning(tmp_path, caplog, name, codec, options):
    path = write(tmp_path / name, hiss(4, 0.1), codec=codec, options=options)
    Clip.of(path).load()
    assert not caplog.text
    halve(path)
    Clip.of(path).load()
    assert "cut short" in caplog.text


@pytest.mark.parametrize(("suffix", "chunk", "order"), [("wav", b"data", "little"), ("aiff", b"SSND", "big")])
@pytest.mark.parametrize("stated", [0, 8, 2 * RATE + 8, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_header_that_was_never_brought_up_to_date(tmp_path, suffix, chunk, order, stated):
    path = write(tmp_path / f"a.{suffix}", beep(4, at=3))
    whole = Clip.of(path).load()
    before, _, after = path.read_bytes().partition(chunk)
    path.write_bytes(before + chunk + stated.to_bytes(4, order) + after[4:])
    np.testing.assert_array_equal(Clip.of(path).load(), whole)
    assert Clip.of(path).duration() == pytest.approx(4)
    assert onset(Clip.of(path, 2.5, 4).load()) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("tail", [b"iXML\0\4\0\0" + b"x" * 1024, b"ID3\4\0\0" + b"\x7f" * 1024], ids=["chunk", "tag"])
def test_notes_after_the_sound_are_not_sound(tmp_path, tail):
    path = write(tmp_path / "a.wav", hiss(1))
    assert len(Clip.of(path.read_bytes() + tail).load()) == 16000


@pytest.mark.parametrize("suffix", ["opus", "webm", "wma", "m4a", "flac"])
@pytest.mark.parametrize("noise", [False, True])
def test_times_after_a_damaged_stretch_stay_right(tmp_path, caplog, suffix, noise):
    path = write(tmp_path / f"a.{suffix}", beep(20, at=17))
    expected = onset(Clip.of(path).load())
    content = bytearray(path.read_bytes())
    first, count = len(content) * 3 // 10, len(content) // 6
    content[first : first + count] = np.random.default_rng(0).bytes(count) if noise else bytes(count)
    path.write_bytes(content)
    samples = Clip.of(path).load()
    assert 12 + onset(samples[12 * 16000 :]) == pytest.approx(expected, abs=0.05)
    assert "damaged" in caplog.text
    assert 16 + onset(Clip.of(path, 16, 18).load()) == pytest.approx(expected, abs=0.05)
    assert len(Clip.of(path, 7.5, 18).load()) == 10.5 * 16000


def test_the_first_ogg_page_after_the_damage_keeps_its_time(tmp_path):
    pages = write(tmp_path / "a.opus", beep(9, at=6.2)).read_bytes().split(b"OggS")
    del pages[6:9]  # Three come before the sound, and each of the others holds a second.
    assert onset(Clip.of(b"OggS".join(pages)).load()) == pytest.approx(6.2, abs=0.02)


def test_a_long_damaged_stretch_is_stepped_over(tmp_path):
    pages = write(tmp_path / "a.opus", beep(9, at=6.2)).read_bytes().split(b"OggS")
    pages[5:8] = [pages[5] + bytes(300_000)]
    assert onset(Clip.of(b"OggS".join(pages)).load()) == pytest.approx(6.2, abs=0.02)


def test_mp3_files_joined_end_to_end_are_whole(tmp_path):
    parts = [write(tmp_path / f"{rate}.mp3", hiss(4), bit_rate=rate).read_bytes() for rate in (32_000, 256_000)]
    clip = Clip.of(b"".join(parts))
    assert clip.header().fault is None
    assert clip.duration() == pytest.approx(8, abs=0.2)
    assert len(clip.load()) / 16000 == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("suffix", ["webm", "wma", "mp3", "flac", "opus"])
def test_a_download_whose_second_half_is_still_zeros(tmp_path, suffix):
    content = write(tmp_path / f"a.{suffix}", hiss(4, 0.1)).read_bytes()
    with pytest.raises(IsoglossError, match="damaged"):
        Clip.of(content[: len(content) // 2].ljust(len(content), b"\0")).load()


@pytest.mark.parametrize("gain", [-1, -0.8])
def test_an_inverted_channel_does_not_cancel(gain):
    sound = beep(3, at=1)
    expected = Clip.of(np.stack([sound, -gain * sound]), rate=RATE).load()
    np.testing.assert_array_equal(Clip.of(np.stack([sound, gain * sound]), rate=RATE).load(), expected)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.mts", "ac3")])
def test_sound_that_starts_after_the_picture(tmp_path, caplog, name, codec):
    path = write(tmp_path / name, beep(3, at=1), codec=codec, late=2, video=True)
    assert Clip.of(path).duration() == pytest.approx(5, abs=0.1)
    for start in (0, 1, 2.2, 2.9):
        assert start + onset(Clip.of(path, start, 4).load()) == pytest.approx(3, abs=0.03)
    assert not Clip.of(path, 0.5, 1).load().any()
    assert not caplog.text


def pitches(clip):
    spectrum = np.abs(np.fft.rfft(clip.load()[:32000]))
    return [pitch for pitch in (440, 880) if spectrum[2 * pitch] > 500]


@pytest.mark.parametrize(
    ("first", "options", "heard"),
    [
        (hiss(2, 0.0003), {"enabled": [0]}, [880]),
        (beep(2, at=0.2), {"enabled": [0, 1]}, [440, 880]),
        (beep(2, at=0.2), {"enabled": [1]}, [880]),
        (beep(2, at=0.2), {"enabled": [0, 1], "languages": ["swa", "eng"]}, [440]),
    ],
    ids=["silent", "microphones", "disabled", "dubbed"],
)
@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_the_tracks_that_are_heard_by_default(tmp_path, name, first, options, heard):
    path = write(tmp_path / name, first, beep(2, at=1, pitch=880), codec="pcm_s16le", **options)
    assert pitches(Clip.of(path)) == heard
    assert pitches(Clip.of(path.read_bytes())) == heard


def test_channels_are_counted_on_through_the_tracks(tmp_path, caplog):
    path = write(tmp_path / "a.mov", beep(2, at=0.2), beep(2, at=1, pitch=880), codec="aac", enabled=[0])
    assert Clip.of(path).header().channels == 2
    assert [pitches(Clip.of(path, channel=channel)) for channel in (1, 2, None)] == [[440], [880], [440]]
    assert "choose channel 2" in caplog.text
    with pytest.raises(IsoglossError, match=r"no channel 3\. It has 2"):
        Clip.of(path, channel=3).load()
