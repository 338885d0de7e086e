"""A column of sound files, described by their mel-frequency cepstral coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from weighup.features.columns.media_files import MediaFiles


@dataclass(frozen=True, eq=False)
class AudioColumn(MediaFiles):
    description: ClassVar[str] = "sound files"
    endings: ClassVar[str] = "wav|flac|ogg|mp3|aiff?|opus"
    noun: ClassVar[str] = "a sound"

    def file_reader(self) -> Callable[[Path], np.ndarray]:
        from weighup.features.sounds import sound_features

        return partial(sound_features, kind="mfcc", size=13, segments=5, highest=4000)

    def emphasis(self, spreads: np.ndarray) -> np.ndarray:
        """The coefficients nearly share one unit, so they are only half standardised."""
        return 1 / np.sqrt(spreads + 1e-6)
