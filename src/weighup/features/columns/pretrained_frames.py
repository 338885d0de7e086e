"""What pictures and videos share when a pretrained encoder sees them, beside their pixels."""

import sys
from abc import abstractmethod
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import Column, EncodedCells
from weighup.features.columns.embedded import Embedding
from weighup.features.columns.media_files import MediaFiles
from weighup.features.media import encode_each, path_in
from weighup.features.pretrained.encoder import Choice, Encoder, is_declined
from weighup.features.pretrained.pictures import PictureNetwork
from weighup.features.views import Views
from weighup.progress import Progress

PICTURE_ENCODER = "facebook/dinov2-small"


class PretrainedFrames(MediaFiles):
    """The `encoder`'s views, averaged over a file's frames, follow the kernel's features."""

    encoder: Encoder

    @abstractmethod
    def frames(self, path: Path) -> np.ndarray:
        """One or more pictures from the file, as the encoder takes them."""

    @classmethod
    def extending(cls, column: MediaFiles, choice: Choice | None) -> Column:
        """The plain `column` with the chosen encoder, or as it is if there is to be none."""
        if is_declined(choice):
            return column
        learned = {field.name: getattr(column, field.name) for field in fields(column)}
        learned["encoder"] = Encoder.find(choice or PICTURE_ENCODER, PictureNetwork)
        return cls(**learned)

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        network = self.encoder.load(PictureNetwork)
        plain = super().embed(table, cells)
        views = np.zeros((3, len(cells), network.width), np.float32)

        def encode(place: int) -> None:
            """Each thread holds one file's pixels at a time."""
            frames = self.frames(path_in(table.folder, cells[place]))
            views[:, place] = np.mean([network.views(frame) for frame in frames], axis=0)
            meter.advance(1 / len(cells))

        with Progress(f"Encoding {self.description}", sys.stderr.isatty()) as meter:
            problems = encode_each(range(len(cells)), encode, self.noun)[1]
        return Embedding(Views.of(plain.features, *views), problems | plain.problems)

    def load_encoder(self) -> None:
        self.encoder.load(PictureNetwork)

    def cautions(self, cells: EncodedCells) -> list[str]:
        return [*super().cautions(cells), self.encoder.caution(self.name)]
