"""A column of picture files, described by the pixels of their thumbnails, or by an encoder too."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import Column
from weighup.features.columns.media_files import MediaFiles
from weighup.features.columns.pretrained_frames import PretrainedFrames
from weighup.features.media import encode_each, path_in
from weighup.features.pretrained.encoder import Choice, Encoder
from weighup.features.pretrained.pictures import SIDE

_MOST_PIXELS = 20  # along a side


@dataclass(frozen=True, eq=False)
class ImageColumn(MediaFiles):
    description: ClassVar[str] = "picture files"
    endings: ClassVar[str] = "png|jpe?g|gif|bmp|tiff?|webp"
    noun: ClassVar[str] = "a picture"

    #: The thumbnails' height and width, and whether they are in colour.
    shape: tuple = ()

    def prepared_for(self, table: Table, cells: pl.Series) -> Self:
        """Thumbnails are in colour if any of a few pictures is."""
        from weighup.features.images import shape_of

        paths = [path_in(table.folder, cell) for cell in cells.gather_every(1 + len(cells) // 20)]
        shapes = encode_each(paths, shape_of, self.noun)[0]
        height, width, colour = np.max([(1, 1, False), *filter(None, shapes)], axis=0).tolist()
        shape = min(height, _MOST_PIXELS), min(width, _MOST_PIXELS), bool(colour)
        return replace(self, shape=shape)

    def file_reader(self) -> Callable[[Path], np.ndarray]:
        from weighup.features.images import pixels_of

        return partial(pixels_of, size=self.shape[:2], colour=self.shape[2])

    def with_encoder(self, table: Table, choice: Choice | None) -> Column:
        return PretrainedImageColumn.extending(self, choice)


@dataclass(frozen=True, eq=False)
class PretrainedImageColumn(PretrainedFrames, ImageColumn):
    encoder: Encoder = field(kw_only=True)

    def frames(self, path: Path) -> np.ndarray:
        from weighup.features.images import pixels_of

        return pixels_of(path, (SIDE, SIDE), colour=True)[None]
