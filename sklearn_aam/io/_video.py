"""A video's pixels, and its frames' number and times, which its packets give without decoding."""

import os
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import av
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter

from .._geometry.picture import Layout, Picture
from ..exceptions import FileError
from ._images import check_pixel_count, convert_array
from .files import StrPath, reading

_LONG_GAP = 64  # frames; a shorter gap is decoded rather than sought across
_LUMA_BITS = {  # of the pixel formats whose first plane is the grey picture
    f"yuv{j}{chroma}p{depth}": n_bits
    for j, depth, n_bits in [("", "", 8), ("j", "", 8), ("", "10le", 10), ("", "12le", 12)]
    for chroma in (411, 420, 422, 440, 444)
}
_DEEP_FORMATS = ("gray16", "rgb48", "gbrp16")  # of which a camera may fill only 10 or 12 bits
_NEARLY_SQUARE = 0.01  # scaling a video leaves pixel shapes such as 1281:1280
# Decoders for which a packet gives at most one frame, so that frames can be counted unseen.
_PACKET_PER_FRAME = {
    *("h264", "hevc", "vp8", "vp9", "av1", "libdav1d", "mpeg1video", "mpeg2video", "mpeg4"),
    *("mjpeg", "prores", "dnxhd", "dvvideo", "ffv1", "huffyuv", "utvideo", "png", "rawvideo"),
}
# Before version 19, PyAV refuses a video whose tags are not UTF-8, unless it is told not to.
_LENIENT_TAGS: dict = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_MPEG4_PLACEHOLDER_BYTES = 8  # a packet this short says "no change", and gives no frame
_VP8_IS_SHOWN = 0x10  # a bit of a packet's first byte
_WHOLE_FRAMES = (0, 1)  # FFmpeg's field orders "unknown" and "progressive"
_DECLARES_DURATION = ("matroska,webm", "flv", "mxf")  # containers without a count of frames
_GUESSES_TIMES = ("avi", "mpeg", "mpegts")  # these leave times out, or start their clock again
_N_CHECKED = 4  # frames decoded where the packets leave a doubt
_MAX_DELAY = 16  # video lengths; no codec holds back more frames than this, even in a video of one
_MAX_SOUND_PRIMING = 0.1  # seconds by which encoders start the sound early, unheard


class VideoIndex(NamedTuple):
    """What is known of a video's frames without their pixels."""

    timestamps: np.ndarray  # seconds on a player's clock
    keyframes: list[int]  # the numbers of the frames from which decoding can start
    keyframe_pts: list[int]


class _Mark(NamedTuple):
    """A packet or a frame."""

    pts: Any  # when it is shown, in the stream's ticks; None if the container does not say
    is_keyframe: bool


def read_index(path: StrPath) -> VideoIndex:
    """Return a video's index, which is remembered for as long as the file is unchanged."""
    with reading(path, "a video"):
        status = os.stat(path)  # noqa: PTH116
        return _read_index(os.fspath(path), (status.st_ino, status.st_size, status.st_mtime_ns))


@contextmanager
def open_video(path: StrPath) -> Iterator[tuple[Any, Any]]:
    """Yield PyAV's container and video stream; whatever goes wrong inside names the file."""
    # The protocol keeps FFmpeg from taking a name with a colon for an address.
    with (
        reading(path, "a video"),
        av.open(f"file:{os.fspath(path)}", **_LENIENT_TAGS) as container,
    ):
        stream: Any = container.streams.best("video")
        if stream is None:
            raise FileError(path, "holds no video.")
        codec = stream.codec_context
        check_pixel_count(codec.width, codec.height)
        codec.thread_count = 1  # work is shared out by sequence, and threads hide decoding errors
        yield container, stream


@lru_cache(maxsize=16)
def _read_index(path: str, version: tuple[int, ...]) -> VideoIndex:
    with open_video(path) as (container, stream):
        tick, rate, codec = stream.time_base, stream.guessed_rate, stream.codec_context
        packets, slots = _scan_packets(path, container, stream)
        is_avi = container.format.name == "avi"
        is_guessed = container.format.name in _GUESSES_TIMES
        marks = _sort_packets(packets, is_guessed) if codec.name in _PACKET_PER_FRAME else []
        # Frames before the first keyframe may not decode, and a packet may hold half a frame.
        is_sure = bool(marks) and marks[0].is_keyframe and marks[0] is packets[0]
        is_sure &= getattr(codec, "field_order", None) in _WHOLE_FRAMES
        is_sure &= not (is_avi and codec.has_b_frames)  # it does not record their order
        start = (container.start_time or 0) / av.time_base
    if not is_sure:
        marks = _confirm_by_decoding(path, marks)
    if not marks:
        raise FileError(path, "holds no frames.")
    stamps = [mark.pts for mark in marks]
    n_may_repeat = 0 if is_guessed else (len(stamps) - 1) // 2
    if None in stamps or len(stamps) - len(set(stamps)) > n_may_repeat:
        return VideoIndex(np.arange(len(marks)) / float(rate or np.nan), [], [])
    ticks = np.array(sorted(stamps))
    shown = np.array(slots) if is_avi and len(slots) == len(ticks) else ticks
    seconds = (shown - shown[0]) * float(tick.numerator) / tick.denominator
    if (lead := float(int(shown[0]) * tick) - start) > _MAX_SOUND_PRIMING:
        seconds = (seconds + lead).round(9)
    is_repeated = np.isin(stamps, ticks[1:][np.diff(ticks) == 0])  # a seek could land on either
    keyframes = [i for i, mark in enumerate(marks) if mark.is_keyframe and not is_repeated[i]]
    return VideoIndex(seconds, keyframes, [stamps[number] for number in keyframes])


def _sort_packets(packets: list[_Mark], is_guessed: bool) -> list[_Mark]:
    """Return the packets in the order in which they are shown; none if their times do not tell."""
    if any(packet.pts is None for packet in packets):
        return []
    marks = sorted(packets, key=lambda packet: packet.pts)
    steps = np.diff([mark.pts for mark in marks])
    is_even = len(steps) == 0 or np.ptp(steps) <= 1
    return marks if is_even or not is_guessed or marks == packets else []


def _confirm_by_decoding(path: str, marks: list[_Mark]) -> list[_Mark]:
    """Return `marks` if the first frames bear them out, and otherwise those of all the frames."""
    with open_video(path) as (container, stream):
        frames = (_Mark(frame.pts, frame.key_frame) for frame in container.decode(stream))
        first = list(islice(frames, _N_CHECKED))
        is_confirmed = [mark.pts for mark in first] == [mark.pts for mark in marks[:_N_CHECKED]]
        return marks if is_confirmed else [*first, *frames]


def _scan_packets(path: str, container: Any, stream: Any) -> tuple[list[_Mark], list[int]]:
    """Refuse a truncated video; return its packets, and the ticks at which they are decoded."""
    codec, marks, slots, n_packets = stream.codec_context.name, [], [], 0
    ends: dict[int, int] = {}  # of each stream, in its own ticks
    for packet in container.demux():
        if packet.size == 0:
            continue
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            end = start + (packet.duration or 0)
            ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
        if packet.stream_index != stream.index:
            continue
        if packet.is_corrupt or _is_mistimed(packet, stream):
            total = f" of {stream.frames}" if stream.frames else ""
            raise FileError(path, f"is cut short or damaged after {n_packets}{total} frames.")
        n_packets += 1
        if packet.dts is not None:
            slots.append(packet.dts)
        if codec == "mpeg4" and packet.size <= _MPEG4_PLACEHOLDER_BYTES:
            marks.append(_Mark(None, False))  # only decoding tells what comes of it
        elif _gives_a_frame(packet, codec):
            marks.append(_Mark(packet.pts, packet.is_keyframe))
    if declared := _count_declared_frames(container, stream, n_packets, slots, ends):
        raise FileError(path, f"is cut short: it has {n_packets} of {declared} frames.")
    return marks, slots


def _gives_a_frame(packet: Any, codec: str) -> bool:
    """Tell a packet that is shown from one that an edit list or the codec hides."""
    return not packet.is_discard and (codec != "vp8" or bool(memoryview(packet)[0] & _VP8_IS_SHOWN))


def _is_mistimed(packet: Any, stream: Any) -> bool:
    """Tell whether a frame is shown absurdly far from its place, as a garbled index makes it."""
    if packet.pts is None or packet.dts is None or not stream.duration:
        return False
    return abs(packet.pts - packet.dts) > _MAX_DELAY * stream.duration


def _count_declared_frames(
    container: Any, stream: Any, n_packets: int, slots: list[int], ends: dict[int, int]
) -> int | None:
    """Return the number of frames in the header if the video ends before they do, else None.

    The count alone does not tell: it includes frames that a camera dropped or an editor trimmed.
    """
    if container.format.name == "avi" and slots:  # it counts ticks, of which a frame can last many
        steps = np.diff(slots) if len(slots) > 1 else np.ones(1)
        is_short = slots[-1] + steps.max() < stream.frames
        return round(stream.frames / np.median(steps)) if is_short else None
    if stream.frames > n_packets:
        length = stream.duration or 0
        end = ends.get(stream.index, 0) - (stream.start_time or 0)
        return stream.frames if end < length * (1 - 0.5 / stream.frames) else None
    if container.format.name in _DECLARES_DURATION and container.duration:
        seconds = container.duration / av.time_base
        end = max((t * container.streams[i].time_base for i, t in ends.items()), default=0)
        rate = stream.guessed_rate or 25
        return round(seconds * rate) if end < seconds - max(0.1, 1.5 / rate) else None
    return None


def iter_video(path: StrPath, numbers: Iterable[int]) -> Iterator[Picture]:
    """Yield the frames with these ascending numbers, until the video ends."""
    with open_video(path) as (container, stream):
        frames: Iterator[tuple[int, Any]] = enumerate(container.decode(stream))
        at, display = -1, None
        for number in numbers:
            if number - at > _LONG_GAP:
                index = read_index(path)
                nearest = bisect(index.keyframes, number) - 1
                if nearest >= 0 and index.keyframes[nearest] > at + _LONG_GAP // 4:
                    frames = _seek(path, container, stream, index, nearest)
            if number > at:
                at, frame = next(((i, f) for i, f in frames if i == number), (at, None))
                if frame is None:
                    return
                if frame.is_corrupt:
                    raise FileError(path, f"frame {number} is damaged.")
                display = display or _Display(stream, frame)
                picture = display.show(frame)
            yield picture


def read_video_size(path: StrPath) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the upright width and height as we show them, and in the video's own pixels."""
    with open_video(path) as (container, stream):
        frame = next(container.decode(stream))
        display = _Display(stream, frame)
        own = (frame.height, frame.width) if display.is_turned else (frame.width, frame.height)
        return display.show(frame).layout[:2], own


def _seek(
    path: StrPath, container: Any, stream: Any, index: VideoIndex, key: int
) -> Iterator[tuple[int, Any]]:
    """Yield numbered frames from the video's `key`th keyframe, or from an earlier one.

    Some containers land later than asked, so frames are numbered from the keyframe that comes out.
    """
    tries = range(key, max(key - 3, -1), -1)
    numbers = {index.keyframe_pts[i]: index.keyframes[i] for i in tries}
    for pts in numbers:
        container.seek(pts, stream=stream)
        frames = container.decode(stream)
        first = next((frame for frame in frames if frame.key_frame), None)
        if first is not None and first.pts in numbers:
            yield from enumerate(chain([first], frames), numbers[first.pts])
            return
    with open_video(path) as (container, stream):
        yield from enumerate(container.decode(stream))


class _Display:
    """Shows frames as a player does: with square pixels, and turned as the video says."""

    def __init__(self, stream: Any, first: Any) -> None:
        a, b, c, d = 1, 0, 0, 1
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        self.is_turned = abs(b) > abs(a)
        self.down, self.across = (
            -1 if s < 0 else 1 for s in ((b, c) if self.is_turned else (d, a))
        )
        stretch = float(stream.sample_aspect_ratio or 1)
        self.stretch = 1 if abs(stretch - 1) < _NEARLY_SQUARE else stretch
        self.to_grey = VideoReformatter()
        self.to_color: dict[tuple[int, int], VideoReformatter] = {}  # each is set up for one size

    def show(self, frame: Any) -> Picture:
        if frame.format.name.startswith(_DEEP_FORMATS):
            is_grey = frame.format.name.startswith("gray")
            deep = frame.to_ndarray(format="gray16le" if is_grey else "rgb48le")
            pixels = convert_array(deep, color=not is_grey)
            frame = VideoFrame.from_ndarray(pixels, "gray" if is_grey else "rgb24")
        grey, width, height = frame, max(1, round(frame.width * self.stretch)), frame.height
        if width != frame.width or frame.format.name not in _LUMA_BITS:
            check_pixel_count(width, height)
            grey = self.to_grey.reformat(frame, width, format="gray")
        name, plane = grey.format.name, grey.planes[0]
        is_video_range = not (name == "gray" or "j" in name or grey.color_range == ColorRange.JPEG)
        n_bits = _LUMA_BITS.get(name, 8)
        down, across = plane.line_size, 1 if n_bits == 8 else 2
        if self.is_turned:
            width, height, down, across = height, width, across, down
        first = (height - 1) * down * (self.down < 0) + (width - 1) * across * (self.across < 0)
        steps = down * self.down, across * self.across
        layout = Layout(width, height, first, *steps, is_video_range=is_video_range, n_bits=n_bits)
        return Picture(np.frombuffer(plane, np.uint8), layout, partial(self.color, frame))

    def color(self, frame: Any, width: int, height: int) -> np.ndarray:
        size = (height, width) if self.is_turned else (width, height)
        reformatter = self.to_color.setdefault(size, VideoReformatter())
        pixels = reformatter.reformat(frame, *size, format="rgb24").to_ndarray()
        upright = pixels.swapaxes(0, 1) if self.is_turned else pixels
        return np.ascontiguousarray(upright[:: self.down, :: self.across])
