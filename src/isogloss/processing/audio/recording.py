"""An open media file: its audio tracks, decoded onto the timeline that a player shows."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from isogloss.errors import IsoglossError
from isogloss.processing.audio.lengths import ends_in_zeros, has_sound_chunk, is_cut_short, with_true_length
from isogloss.processing.audio.samples import BLOCK, Block, as_float

logger = logging.getLogger(__name__)

# In seconds.
RUN_UP = 0.5  # decoded before a segment, for the codec and the resampler to settle
_JITTER = 0.1  # by which timestamps waver in a whole file
_LONGEST_GAP = 3600  # A longer jump is a clock that was reset, not time that passed.
_PADDING = 0.3  # by which a codec's delay and padding can make a whole file shorter than it states

# Formats whose header counts the samples, whatever is left of the file.
_COUNTED = ("flac", "mov", "mp3", "au", "nistsphere", "wv", "ape")
# Formats whose timeline begins at 0. In the others a player counts from the first timestamp.
_FROM_ZERO = ("mov", "matroska")
# Kilobits a second for each code in a frame's header: MPEG-1 layer III, and MPEG-2.
_MP3_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_LOW_MP3_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)


@contextmanager
def open_recording(file: BinaryIO, label: str) -> Iterator[Recording]:
    """Open a file for one reading. `label` names it in messages."""
    try:
        whole = with_true_length(file)
        # FFmpeg gets an open file and no protocols, so neither a name nor a playlist can make it open anything else.
        options = {"protocol_whitelist": "none"}
        if has_sound_chunk(file):
            # Searching 32 packets of a 16-bit WAV for compressed sound would take longer than reading a segment.
            options["max_probe_packets"] = "1"
        with av.open(whole, "r", container_options=options) as container:
            tracks = [track for track in container.streams.audio if track.cctx is not None and track.cctx.rate]
            if not tracks:
                raise IsoglossError(f"{label} holds no sound that can be read. Export it as WAV or FLAC.")
            yield Recording(container, tracks, file, label, understated=whole is not file)
    except (av.FFmpegError, OSError) as error:
        raise IsoglossError(
            f"{label} is damaged or is not a recording ({error.strerror}). Export it as WAV or FLAC."
        ) from error


@dataclass
class Recording:
    """A file's `tracks` of sound. `understated` says that its header states less sound than it holds."""

    container: InputContainer
    tracks: list[av.AudioStream]
    file: BinaryIO
    label: str
    understated: bool
    _has_lost_frames: bool = False

    def measure(self) -> tuple[float, str | None]:
        """The seconds that are there, and a message if the file is cut short. Only a faulty file is read through."""
        if is_cut_short(self.file) or not self._reaches_its_counted_end():
            seconds = self._end_of_packets(self._origin)
            return seconds, self._breaks_off(seconds)
        stated = [self._stated_end(track) for track in self.tracks]
        return self._end_of_packets() if None in stated else max(filter(None, stated), default=0.0), None

    def read(self, number: int, start: float = 0.0, end: float = math.inf) -> tuple[int, Iterator[Block]]:
        """The number of a sample a little before `start`, and blocks of (channels, samples) of a track from there on.

        Time in which the track has no sound is filled with silence, so that what follows keeps its place. After a
        seek the number is as exact as the timestamps, which in Matroska, WebM, WMA and ADPCM can be a millisecond out.
        """
        track = self.tracks[number]
        frames = self._frames(track)
        first = next(frames, None)
        if first is None:
            return 0, self._placed(track, (), 0.0, 0.0, start, end)
        time = (first.time or 0.0) - self._origin
        if len(self.container.streams) == 1 and abs(time) < _JITTER:
            time = 0.0  # That is only a codec's delay.
        origin, frames = (first.time or 0.0) - time, chain([first], frames)
        if first.time is not None and start - RUN_UP > time:
            frames, time = self._seek(track, origin, start)
        position = round(min(time, start) * track.cctx.rate)
        return position, _gathered(self._placed(track, frames, origin, position / track.cctx.rate, start, end))

    @property
    def _format(self) -> str:
        return self.container.format.name.partition(",")[0]

    @property
    def _origin(self) -> float:
        """The timestamp, in seconds, that a player shows as 0:00."""
        start = (self.container.start_time or 0) / av.time_base
        return 0.0 if self._format in _FROM_ZERO and start < _LONGEST_GAP else start

    def _stated_end(self, track: av.AudioStream) -> float | None:
        is_guessed = self._format in ("aac", "mp3") and self.container.duration_estimation_method == "bitrate"
        if is_guessed or self.understated:
            return None
        if track.duration and track.time_base:
            lead = max(float((track.start_time or 0) * track.time_base) - self._origin, 0.0)
            return lead + float(track.duration * track.time_base)
        if self.container.duration and len(self.container.streams) == 1:
            return self.container.duration / av.time_base
        return None

    def _counted_end(self, track: av.AudioStream) -> float:
        """The seconds that must exist. In other formats a stated length can be wrong in a whole file."""
        is_binding = self._format in _COUNTED or ends_in_zeros(self.file)
        return (self._stated_end(track) or 0.0) if is_binding else 0.0

    def _reaches_its_counted_end(self) -> bool:
        end = max(map(self._counted_end, self.tracks))
        try:
            return not end or self._end_of_packets(self._origin + max(end - 1, 0)) >= end - _PADDING
        except av.FFmpegError:
            return False

    def _end_of_packets(self, timestamp: float | None = None) -> float:
        """When the sound ends, found without decoding it, by reading on from the start or from `timestamp`."""
        if timestamp is not None:
            self._go_to(self.tracks[0], timestamp)
        end = self._origin
        for packet in self._packets(*self.tracks):
            if packet.pts is not None and packet.size:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        return end - self._origin

    def _go_to(self, track: av.AudioStream, timestamp: float) -> None:
        self.container.seek(int(timestamp / (track.time_base or 1)), stream=track)

    def _seek(self, track: av.AudioStream, origin: float, start: float) -> tuple[Iterator[av.AudioFrame], float]:
        """Frames from before `start` onwards, and the time of the first."""
        earlier = RUN_UP
        while True:  # In a damaged file, or one without an index, a seek can fail or land late.
            try:
                self._go_to(track, origin + max(start - earlier, 0))
            except av.FFmpegError:
                if earlier >= start:
                    raise
            else:
                frames = self._frames(track)
                landed = next(frames, None)
                if landed and landed.time is not None and (landed.time - origin <= start or earlier >= start):
                    return chain([landed], frames), landed.time - origin
                if earlier >= start:
                    return iter(()), start
            earlier *= 4

    def _packets(self, *tracks: av.AudioStream) -> Iterator[av.Packet]:
        """FFmpeg searches only so far for the end of a damaged stretch, so it is asked again while it gets further."""
        failed_at = -1
        while True:
            try:
                yield from self.container.demux(tracks)
                return
            except av.InvalidDataError:
                if self.file.tell() <= failed_at:
                    raise
                failed_at = self.file.tell()

    def _frames(self, track: av.AudioStream) -> Iterator[av.AudioFrame]:
        """Decoded frames. Like a player it steps over damaged packets, such as the tags that end many MP3 files."""
        damage, last, previous = None, None, None
        for packet in self._packets(track):
            last = packet if packet.size else last
            try:
                frames = track.decode(packet)
            except av.FFmpegError as error:
                damage = error
                continue
            if frames:
                if damage and previous and self._format in ("mp3", "aac"):  # They have no timestamps of their own.
                    logger.warning(f"{self.label} is damaged near {previous.time:.1f} s. Later times may be early.")
                    self._has_lost_frames = True
                damage, previous = None, frames[-1]
            yield from frames
        if damage and not previous:
            raise damage
        if last and not self._counted_end(track) and _is_half_a_frame(bytes(last), self._format, track.cctx.rate):
            logger.warning(f"{self.label} ends in the middle of a frame, so it may have been cut short.")

    def _placed(
        self,
        track: av.AudioStream,
        frames: Iterable[av.AudioFrame],
        origin: float,
        time: float,
        start: float,
        end: float,
    ) -> Iterator[Block]:
        """The samples of `frames` from `time` on, with silence wherever their timestamps leave a gap."""
        rate, has_begun = track.cctx.rate, False
        for frame in frames:
            gap = 0.0 if frame.time is None or frame.rate != rate else frame.time - origin - time
            if (_JITTER if has_begun else 0) < gap < _LONGEST_GAP:
                if has_begun and time < end and time + gap > start:
                    logger.warning(
                        f"{self.label} has no sound from {time:.1f} to {time + gap:.1f} s. It is damaged or was "
                        "paused there, and that stretch is read as silence."
                    )
                yield from _silence(rate, frame.layout.nb_channels, round(gap * rate))
                time += gap
            yield frame.rate, _samples(frame)
            time += frame.samples / frame.rate
            has_begun = True
        is_short = time < self._counted_end(track) - _PADDING and not self._has_lost_frames
        if time < end - _JITTER and (is_short or is_cut_short(self.file)):
            raise IsoglossError(self._breaks_off(time if has_begun else None))

    def _breaks_off(self, seconds: float | None) -> str:
        place = "before its end" if seconds is None else f"after {seconds:.1f} s"
        return (
            f"{self.label} breaks off {place}: part of the file is missing or damaged. "
            "Copy the recording again, or export what is left of it as WAV."
        )


def _samples(frame: av.AudioFrame) -> np.ndarray:
    """A frame's samples, shaped (channels, samples)."""
    samples = as_float(frame.to_ndarray())
    return samples if frame.format.is_planar else samples.reshape(-1, frame.layout.nb_channels).T


def _silence(rate: int, channels: int, count: int) -> Iterator[Block]:
    for done in range(0, count, BLOCK):
        yield rate, np.zeros((channels, min(count - done, BLOCK)), np.float32)


def _gathered(frames: Iterable[Block]) -> Iterator[Block]:
    """Join codec frames, which can be a few milliseconds long, into blocks."""
    for (rate, _), run in groupby(frames, key=lambda frame: (frame[0], len(frame[1]))):
        waiting, size = [], 0
        for _, samples in run:
            waiting.append(samples)
            size += samples.shape[1]
            if size >= BLOCK:
                yield rate, np.concatenate(waiting, axis=1)
                waiting, size = [], 0
        if size:
            yield rate, np.concatenate(waiting, axis=1)


def _is_half_a_frame(packet: bytes, kind: str, rate: int) -> bool:
    """Whether a frame of bare MP3 or AAC is shorter than its header says. It is their only sign of a cut."""
    if len(packet) < 6 or packet[0] != 0xFF:
        return False
    if kind == "aac":
        return len(packet) < int.from_bytes(packet[3:6]) >> 5 & 0x1FFF
    rates, samples = (_MP3_RATES, 1152) if rate >= 32000 else (_LOW_MP3_RATES, 576)
    return kind == "mp3" and len(packet) < 125 * rates[packet[2] >> 4] * samples // rate
