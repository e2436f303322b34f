"""Video: which frames there are, and their pixels."""

import os
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ..exceptions import FileError
from ._images import check_pixel_count
from .files import StrPath, reading

# Decoders for which each packet is one frame, so that frames can be counted without decoding them.
_PACKET_PER_FRAME = {
    *("h264", "hevc", "vp9", "av1", "libdav1d", "mpeg4", "mjpeg", "prores", "dnxhd", "dvvideo"),
    *("ffv1", "huffyuv", "utvideo", "png", "rawvideo"),
}
# Before version 19, PyAV refuses a video whose tags are not UTF-8, unless it is told not to.
_LENIENT_TAGS: dict = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_MPEG4_PLACEHOLDER_BYTES = 8  # a packet this short says "no change", and gives no frame
_DECLARES_DURATION = ("matroska,webm", "flv", "mxf")  # containers without a count of frames
_N_CHECKED = 4  # frames decoded to confirm what the packets say
_MAX_DELAY = 16  # video lengths; no codec holds back more frames than this, even in a video of one
_LONG_GAP = 64  # frames; a shorter gap is decoded rather than sought across
_LUMA_FIRST = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (411, 420, 422, 440, 444)}


class VideoIndex(NamedTuple):
    """What is known of a video's frames without their pixels."""

    timestamps: np.ndarray  # seconds from the first frame
    keyframes: list[int]  # the numbers of the frames from which decoding can start
    keyframe_pts: list[int]


def read_index(path: StrPath) -> VideoIndex:
    """Return a video's index, which is remembered for as long as the file is unchanged."""
    with reading(path, "a video"):
        status = os.stat(path)  # noqa: PTH116
        return _read_index(os.fspath(path), (status.st_ino, status.st_size, status.st_mtime_ns))


def iter_video(path: StrPath, numbers: Iterable[int], *, color: bool) -> Iterator[np.ndarray]:
    """Yield the upright pixels of the frames with these ascending numbers, until the video ends."""
    with _open(path) as (container, stream):
        frames: Iterator[tuple[int, Any]] = enumerate(container.decode(stream))
        at, to_pixels = -1, None
        for number in numbers:
            if number - at > _LONG_GAP:
                index = read_index(path)
                nearest = bisect(index.keyframes, number) - 1
                if nearest >= 0 and index.keyframes[nearest] > at + _LONG_GAP // 4:
                    frames = _seek(path, stream, index, nearest)
            if number > at:
                at, frame = next(((i, f) for i, f in frames if i == number), (at, None))
                if frame is None:
                    return
                if frame.is_corrupt:
                    raise FileError(path, f"frame {number} is damaged.")
                to_pixels = to_pixels or _make_converter(frame, color)
                pixels = to_pixels(frame)
            yield pixels


@contextmanager
def _open(path: StrPath) -> Iterator[tuple[Any, Any]]:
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


def _seek(path: StrPath, stream: Any, index: VideoIndex, key: int) -> Iterator[tuple[int, Any]]:
    """Yield numbered frames from the video's `key`th keyframe, or from an earlier one.

    Some containers land later than asked, so frames are numbered from the keyframe that comes out.
    """
    tries = range(key, max(key - 3, -1), -1)
    numbers = {index.keyframe_pts[i]: index.keyframes[i] for i in tries}
    for pts in numbers:
        stream.container.seek(pts, stream=stream)
        frames = stream.container.decode(stream)
        first = next((frame for frame in frames if frame.key_frame), None)
        if first is not None and first.pts in numbers:
            yield from enumerate(chain([first], frames), numbers[first.pts])
            return
    with _open(path) as (container, stream):
        yield from enumerate(container.decode(stream))


def _make_converter(first: Any, color: bool) -> Callable[[Any], np.ndarray]:
    """Return a function from a frame to its pixels, turned as the video's display matrix says."""
    a, b, c, d = 1, 0, 0, 1
    if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    is_turned = abs(b) > abs(a)
    down, across = (-1 if step < 0 else 1 for step in ((b, c) if is_turned else (d, a)))
    reformatter = VideoReformatter()

    def convert(frame: Any) -> np.ndarray:
        if color or frame.format.name not in _LUMA_FIRST:
            pixels = reformatter.reformat(frame, format="rgb24" if color else "gray").to_ndarray()
        else:
            pixels = _get_luma(frame)
        upright = (pixels.swapaxes(0, 1) if is_turned else pixels)[::down, ::across]
        return np.ascontiguousarray(upright)

    return convert


def _get_luma(frame: Any) -> np.ndarray:
    """Return the grey plane, stretched from video's 16-235 to the 0-255 of photographs."""
    plane = frame.planes[0]
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
    if frame.color_range == ColorRange.JPEG or "j" in frame.format.name:
        return rows.copy()
    grey = rows.clip(np.uint8(16), np.uint8(235))
    grey -= 16
    scaled = grey.astype(np.uint16)
    scaled *= 298  # 255 / 219, in 256ths
    scaled += 128
    scaled >>= 8
    return scaled.astype(np.uint8)


@lru_cache(maxsize=16)
def _read_index(path: str, version: tuple[int, ...]) -> VideoIndex:
    with _open(path) as (container, stream):
        time_base, rate = stream.time_base, stream.guessed_rate
        marks = _scan_packets(path, container, stream)
    with _open(path) as (container, stream):
        frames = ((frame.pts, frame.key_frame) for frame in container.decode(stream))
        first = list(islice(frames, _N_CHECKED))
        if not marks or [pts for pts, _ in first] != [pts for pts, _ in marks[:_N_CHECKED]]:
            marks = [*first, *frames]
    if not marks:
        raise FileError(path, "holds no frames.")
    stamps = {pts for pts, _ in marks} - {None}
    if len(stamps) < len(marks):  # the container does not time every frame
        return VideoIndex(np.arange(len(marks)) / float(rate or np.nan), [], [])
    ticks = np.array(sorted(stamps))
    seconds = (ticks - ticks[0]) * float(time_base.numerator) / time_base.denominator
    keyframes = [number for number, (_, is_key) in enumerate(marks) if is_key]
    return VideoIndex(seconds, keyframes, [marks[number][0] for number in keyframes])


def _scan_packets(path: str, container: Any, stream: Any) -> list[tuple[int, bool]]:
    """Refuse a truncated video; return each frame's (pts, is_keyframe) if the packets tell."""
    codec = stream.codec_context.name
    is_reliable = codec in _PACKET_PER_FRAME
    marks, n_packets = [], 0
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
        is_placeholder = codec == "mpeg4" and packet.size <= _MPEG4_PLACEHOLDER_BYTES
        is_reliable &= packet.pts is not None and not is_placeholder
        if not packet.is_discard:  # an edit list hides it
            marks.append((packet.pts, packet.is_keyframe))
    if declared := _count_declared_frames(container, stream, n_packets, ends):
        raise FileError(path, f"is cut short: it has {n_packets} of {declared} frames.")
    return sorted(marks) if is_reliable else []


def _is_mistimed(packet: Any, stream: Any) -> bool:
    """Tell whether a frame is shown absurdly far from its place, as a garbled index makes it."""
    if packet.pts is None or packet.dts is None or not stream.duration:
        return False
    return abs(packet.pts - packet.dts) > _MAX_DELAY * stream.duration


def _count_declared_frames(
    container: Any, stream: Any, n_packets: int, ends: dict[int, int]
) -> int | None:
    """Return the number of frames in the header if the video ends before they do, else None.

    The count alone does not tell: it includes frames that a camera dropped or an editor trimmed.
    """
    if stream.frames > n_packets:
        length = stream.frames if container.format.name == "avi" else stream.duration or 0
        end = ends.get(stream.index, 0) - (stream.start_time or 0)
        return stream.frames if end < length * (1 - 0.5 / stream.frames) else None
    if container.format.name in _DECLARES_DURATION and container.duration:
        seconds = container.duration / av.time_base
        end = max((t * container.streams[i].time_base for i, t in ends.items()), default=0)
        rate = stream.guessed_rate or 25
        return round(seconds * rate) if end < seconds - max(0.1, 1.5 / rate) else None
    return None
