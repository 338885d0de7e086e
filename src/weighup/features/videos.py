"""Videos as a few small frames and the motion between them, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from weighup.errors import require_extra
from weighup.features.media import UnreadableError, local_file

MOST_PIXELS = 8192 * 4320
# Containers that hold their own pictures. A playlist could name other files, or addresses.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,gif,mpeg,mpegts,ogg,flv,asf",
    "protocol_whitelist": "none",
}
_DECODED = 8  # seconds. A longer video is sampled by seeking.
_MOST_FRAMES = 2000


def frames_of(item: Any, count: int, size: tuple[int, int], colour: bool = False) -> np.ndarray:
    """So many frames, evenly spaced in time and upright, with values from 0 to 1."""
    av = require_extra("av", "video")
    with _opened(item) as video:
        stream = video.streams.video[0]
        if stream.width * stream.height > MOST_PIXELS:
            raise UnreadableError("has frames larger than 8K")
        scaler = av.video.reformatter.VideoReformatter()

        def small(frame: Any) -> np.ndarray:
            turns = round(frame.rotation / 90)
            height, width = size[:: -1 if turns % 2 else 1]
            return np.rot90(
                scaler.reformat(
                    frame,
                    width,
                    height,
                    "rgb24" if colour else "gray",
                    interpolation="AREA",
                    threads=1,
                ).to_ndarray(),
                turns,
            )

        if (video.duration or 0) <= _DECODED * av.time_base:
            total = stream.frames  # which not every container states
            wanted = (
                np.linspace(0, total - 1, count).round()
                if 0 < total < _MOST_FRAMES
                else range(_MOST_FRAMES)
            )
            frames = {
                k: small(frame)
                for k, frame in zip(range(_MOST_FRAMES), video.decode(stream), strict=False)
                if k in wanted
            }
            found = list(frames.values())
        else:
            moments = (video.start_time or 0) + (np.arange(count) + 0.5) / count * video.duration
            found = [
                small(_frame_at(video, stream, int(moment), av.time_base)) for moment in moments
            ]
    return (
        np.array(found, np.float32)[np.linspace(0, len(found) - 1, count).round().astype(int)] / 255
    )


@contextmanager
def _opened(item: Any) -> Iterator[Any]:
    av = require_extra("av", "video")
    with local_file(item).open("rb") as file:
        try:
            # Titles and the like are not used, and old containers have them in any encoding.
            with av.open(file, container_options=_OPTIONS, metadata_errors="replace") as video:
                yield video
        except av.FFmpegError as error:  # which may carry the number of a disk's or memory's fault
            raise UnreadableError("cannot be read as a video") from error


def _frame_at(video: Any, stream: Any, moment: int, per_second: int) -> Any:
    video.seek(moment)
    for _, frame in zip(range(_MOST_FRAMES), video.decode(stream), strict=False):
        if frame.time is None or frame.time * per_second >= moment:
            break
    return frame


def video_features(item: Any, count: int, size: tuple[int, int]) -> np.ndarray:
    """The frames; each pixel's mean change; and between each two frames, the flow across and down,
    and the overall change."""
    frames = frames_of(item, count, size)
    changes = np.diff(frames, axis=0)
    slopes = np.gradient((frames[1:] + frames[:-1]) / 2, axis=(2, 1))
    flows = [
        -(changes * slope).sum(axis=(1, 2)) / (np.square(slope).sum(axis=(1, 2)) + 1e-3)
        for slope in slopes
    ]
    return np.concatenate(
        [
            frames.ravel(),
            np.abs(changes).mean(axis=0).ravel(),
            *flows,
            np.abs(changes).mean(axis=(1, 2)),
        ]
    )
