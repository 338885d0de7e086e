"""What pictures, sounds and videos share: a cell is a path, and the kernel is Gaussian."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.features.columns.base import Column, RawColumn
from weighup.features.columns.embedded import Embedding
from weighup.features.columns.landmarks import LandmarkKernel
from weighup.features.media import encode_each, is_file, local_file, path_in
from weighup.features.views import Views


@dataclass(frozen=True, eq=False)
class MediaFiles(LandmarkKernel):
    """Descriptors are multiplied by `scale` before their distances are taken.

    Where the kernel was of no use there are no `landmarks`, and its one feature is always 0.
    """

    #: The endings of such files' names, as alternatives in a regular expression.
    endings: ClassVar[str]
    #: What one file holds, such as "a picture".
    noun: ClassVar[str]
    opens_files: ClassVar[bool] = True

    scale: np.ndarray = field(default_factory=lambda: np.empty(0))

    @abstractmethod
    def file_reader(self) -> Callable[[Path], np.ndarray]:
        """The function from a file to its descriptor."""

    def emphasis(self, spreads: np.ndarray) -> np.ndarray:
        """The descriptors' relative weights, given their standard deviations."""
        return np.ones(len(spreads))

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        return raw.share_matching(rf"(?i)\.({cls.endings})$") > 0.8

    @classmethod
    def can_read(cls, raw: RawColumn) -> bool:
        return any(is_file(path_in(raw.table.folder, cell)) for cell in raw.sample.head(50))

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        if self.landmarks is not None:
            return super().embed(table, cells)
        paths = [path_in(table.folder, cell) for cell in cells]
        problems = encode_each(paths, local_file, self.noun, threads=False)[1]
        return Embedding(np.zeros((len(cells), 1), np.float32), problems)

    def without_stored_cells(self, table: Table) -> Column | None:
        if self.landmarks is None:
            return None
        lean = replace(self, landmarks=None, whitening=np.empty((0, 0)), scale=np.empty(0))
        # Its reading is made from this one's, as a pretrained encoder's views are dear.
        reading = self.read(table, self.name)
        embedding, places = reading.items
        kernel, *others = Views.of(embedding.features).parts
        features = Views([np.zeros((len(kernel), 1), np.float32), *others])
        items = replace(embedding, features=features), places
        table.keep(lean, self.name, replace(reading, items=items))
        return lean

    def identity(self, table: Table, cell: str) -> str:
        """Its name and size: its folder may have moved, and another may have a 1.jpg too."""
        path = path_in(table.folder, cell.strip())
        return f"{path.name} {path.stat().st_size if is_file(path) else ''}"

    def descriptors(self, table: Table, cells: pl.Series) -> tuple[Any, dict[int, str]]:
        paths = [path_in(table.folder, cell) for cell in cells]
        found, problems = encode_each(paths, self.file_reader(), self.noun)
        width = len(self.scale) or max((len(each) for each in found if each is not None), default=1)
        blank = np.zeros(width, np.float32)
        rows = [blank if each is None else each for each in found]
        return np.reshape(rows, (-1, width)).astype(np.float32), problems

    def with_landmarks(self, landmarks: Any) -> Self:
        emphasis = self.emphasis(landmarks.std(axis=0))
        usual_distance = np.sqrt(2 * (landmarks * emphasis).var(axis=0).sum())
        return replace(self, landmarks=landmarks, scale=emphasis / (usual_distance or 1))

    def similarities(self, descriptors: Any) -> np.ndarray:
        scale = self.scale.astype(float)
        origin = self.landmarks[0]
        a = (descriptors - origin) * scale
        b = (self.landmarks - origin) * scale
        return np.exp(2 * a @ b.T - np.vecdot(a, a)[:, None] - np.vecdot(b, b))
