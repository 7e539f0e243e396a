import av
import numpy as np
import pytest
from scipy.io import wavfile

from isogloss.errors import IsoglossError
from isogloss.processing.audio import SAMPLING_RATE, Clip, change_speed


def sweep(seconds, rate):
    """A rising tone, so that no stretch of it looks like another."""
    time = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 60 * time) * time)).astype(np.float32)


def encode(path, codec, rate, seconds=6):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(sweep(seconds, rate)[None], format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("gains", [[1], [1.5, 0.5], [1] * 10])
def test_rates_and_channels(tmp_path, rate, gains):
    samples = (sweep(2, rate)[:, None] * gains * 32768).astype(np.int16)
    wavfile.write(tmp_path / "a.wav", rate, samples)
    for clip in (Clip.of(tmp_path / "a.wav"), Clip.of(samples, rate=rate), Clip.of(samples.T, rate=rate)):
        loaded = clip.load()
        assert (loaded.dtype, loaded.shape, clip.duration()) == (np.float32, (32000,), 2)
        np.testing.assert_allclose(loaded[100:-100], sweep(2, SAMPLING_RATE)[100:-100], atol=1e-3)


def test_one_channel(tmp_path):
    wavfile.write(tmp_path / "a.wav", 16000, np.tile(np.uint8([192, 96]), (800, 1)))
    assert [Clip.of(tmp_path / "a.wav", channel=channel).load()[0] for channel in (1, 2, None)] == [0.5, -0.25, 0.125]
    with pytest.raises(IsoglossError, match="no channel 3"):
        Clip.of(tmp_path / "a.wav", channel=3).load()


@pytest.mark.parametrize(
    ("name", "codec", "rate", "tolerance"),
    [
        ("a.wav", "pcm_s24le", 44100, 1e-5),
        ("a.flac", "flac", 22050, 1e-5),
        ("a.mp3", "libmp3lame", 44100, 1e-3),
        ("a.mp3", "libmp3lame", 8000, 1e-3),
        ("a.m4a", "aac", 44100, 2e-2),
        ("a.aac", "aac", 48000, 2e-2),
        ("a.opus", "libopus", 48000, 2e-2),
    ],
)
def test_segments_match_the_whole(tmp_path, name, codec, rate, tolerance):
    path = encode(tmp_path / name, codec, rate)
    whole = Clip.of(path).load()
    assert Clip.of(path).duration() == pytest.approx(len(whole) / 16000, abs=0.03)
    for start, end in [(0, 1), (0.2, 0.9), (0.51, 1), (2.3456, 3.21), (5.5, None), (5.5, 60)]:
        expected = whole[round(start * 16000) : end and round(end * 16000)]
        segment = Clip.of(path, start, end).load()
        assert abs(len(segment) - len(expected)) <= 1
        np.testing.assert_allclose(segment[:7000], expected[:7000], atol=tolerance)


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libopus"), ("a.mka", "flac")])
def test_matroska_segments_are_within_a_millisecond(tmp_path, name, codec):
    path = encode(tmp_path / name, codec, 48000)
    whole, segment = Clip.of(path).load(), Clip.of(path, 3, 4).load()
    assert min(np.abs(whole[48000 + lag : 64000 + lag] - segment).max() for lag in range(-16, 17)) < 0.05
    assert Clip.of(path).duration() == pytest.approx(6, abs=0.03)


def test_array_segments_match_the_whole():
    clip = Clip.of(sweep(4, 44100), rate=44100)
    np.testing.assert_allclose(Clip.of(clip, 1.2345, 3).load(), clip.load()[19752:48000], atol=1e-5)


def test_m4a_with_its_index_at_the_end(tmp_path):
    path = encode(tmp_path / "my: story é.m4a", "aac", 44100)
    content = path.read_bytes()
    assert content.index(b"moov") > content.index(b"mdat")
    column_value = Clip.of({"bytes": content, "path": "gone.m4a"})
    np.testing.assert_array_equal(column_value.load(), Clip.of(path).load())
    assert column_value.fingerprint() == Clip.of(path).fingerprint()


def test_blocks_are_short(tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, sweep(40, 8000))
    sizes = [len(block) for block in Clip.of(tmp_path / "a.wav").blocks()]
    assert sum(sizes) == 40 * 16000
    assert max(sizes) < 10 * 16000


@pytest.mark.parametrize("length", [0, 1, 399, 400])
def test_tiny_recordings(tmp_path, length):
    samples = np.full(length, 0.25, np.float32)
    wavfile.write(tmp_path / "a.wav", 16000, samples)
    for clip in (Clip.of(tmp_path / "a.wav"), Clip.of({"raw": samples, "sampling_rate": 16000})):
        np.testing.assert_array_equal(clip.load(), samples)
        assert clip.duration() == pytest.approx(length / 16000)
    assert len(Clip.of(samples, rate=48000).load()) <= length // 3 + 1


def test_tags_that_are_not_utf8(tmp_path):
    path = tmp_path / "a.wav"
    wavfile.write(path, 16000, sweep(1, 16000))
    path.write_bytes(path.read_bytes() + b"LIST\x12\0\0\0INFOINAM\x06\0\0\0caf\xe9s\0")
    assert len(Clip.of(path).load()) == 16000


def test_fingerprints_follow_the_samples(tmp_path):
    path = tmp_path / "a.wav"
    wavfile.write(path, 16000, sweep(1, 16000))
    clips = [Clip.of(path), Clip.of(path, 0.5), Clip.of(path, end=0.5), Clip.of(path, channel=1)]
    clips += [Clip.of(np.zeros(9), rate=8000), Clip.of(np.zeros(9), rate=16000), Clip.of(np.ones(9), rate=8000)]
    before = [clip.fingerprint() for clip in clips]
    assert len(set(before)) == len(clips)
    assert Clip.from_row({"audio": path, "start": 0, "end": None}).fingerprint() == before[0]
    wavfile.write(path, 16000, sweep(2, 16000))
    assert Clip.of(path).fingerprint() != before[0]


def test_change_speed():
    tone = np.sin(2 * np.pi * 400 * np.arange(17600) / 16000)
    faster = change_speed(tone, 1.1)
    assert len(faster) == 16000
    assert np.abs(np.fft.rfft(faster)).argmax() == 440


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        (np.zeros(9), {}, "sampling rate"),
        (np.zeros((2, 2, 9)), {"rate": 8000}, "not audio"),
        (np.array([0, np.nan]), {"rate": 16000}, "NaN"),
        (np.zeros(8000), {"rate": 8000, "start": 2}, "ends before"),
        (np.zeros(9), {"rate": 8000, "start": 2, "end": 1}, "no segment"),
        (b"not a recording", {}, "not a recording"),
        (b"", {}, "not a recording"),
        ("absent.wav", {}, r"no file absent\.wav"),
        (None, {}, "No audio"),
    ],
)
def test_errors(audio, options, message):
    with pytest.raises(IsoglossError, match=message):
        Clip.of(audio, **options).load()


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp3", "libmp3lame")])
def test_a_segment_after_the_end(tmp_path, name, codec):
    with pytest.raises(IsoglossError, match="ends before"):
        Clip.of(encode(tmp_path / name, codec, 16000, seconds=1), 5, 6).load()


def test_protocols_and_playlists_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp3", "libmp3lame", 16000, seconds=1)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.mp3\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp3\n#EXT-X-ENDLIST\n")
    for name in ("list.wav", "list.m3u8", "file:a.mp3", "concat:a.mp3|a.mp3"):
        with pytest.raises(IsoglossError):
            Clip.of(name).load()
