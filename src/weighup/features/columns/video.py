"""A column of video files, described by a few small frames and the motion between them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from weighup.data.table import Table
from weighup.features.columns.base import Column
from weighup.features.columns.media_files import MediaFiles
from weighup.features.columns.pretrained_frames import PretrainedFrames
from weighup.features.pretrained.encoder import Choice, Encoder
from weighup.features.pretrained.pictures import SIDE

_FRAMES = 8
_ENCODED_FRAMES = 4  # that a pretrained encoder sees
_MOTIONS = 3 * (_FRAMES - 1)  # the last descriptors


@dataclass(frozen=True, eq=False)
class VideoColumn(MediaFiles):
    description: ClassVar[str] = "video files"
    endings: ClassVar[str] = "mp4|m4v|mov|avi|mkv|webm|mpe?g|wmv"
    noun: ClassVar[str] = "a video"

    def file_reader(self) -> Callable[[Path], np.ndarray]:
        from weighup.features.videos import video_features

        return partial(video_features, count=_FRAMES, size=(12, 12))

    def emphasis(self, spreads: np.ndarray) -> np.ndarray:
        """Its looks and its motion count alike."""
        emphasis = np.ones(len(spreads))
        for part in (slice(-_MOTIONS), slice(-_MOTIONS, None)):
            emphasis[part] = 1 / (np.linalg.norm(spreads[part]) or 1)
        return emphasis

    def with_encoder(self, table: Table, choice: Choice | None) -> Column:
        return PretrainedVideoColumn.extending(self, choice)


@dataclass(frozen=True, eq=False)
class PretrainedVideoColumn(PretrainedFrames, VideoColumn):
    encoder: Encoder = field(kw_only=True)

    def frames(self, path: Path) -> np.ndarray:
        from weighup.features.videos import frames_of

        return frames_of(path, _ENCODED_FRAMES, (SIDE, SIDE), colour=True)
