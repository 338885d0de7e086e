"""Encoders of pictures, sounds, videos and molecules. An item that is unusable names its row."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from weighup.errors import check_choice, check_range
from weighup.features import molecules
from weighup.features.images import pixels_of
from weighup.features.item_encoder import ItemEncoder
from weighup.features.media import encode_all
from weighup.features.sounds import sound_features
from weighup.features.videos import video_features


def _shape(size: Any, least: int) -> tuple[int, int]:
    height, width = (
        check_range("size", side, least, 4096, whole=True)
        for side in np.broadcast_to(size, 2).tolist()
    )
    return height, width


class ImageEncoder(ItemEncoder):
    """Pixels from 0 to 1: "grey" or "rgb", turned upright and stretched to `size` (height, width).

    An item is the path of a PNG, JPEG, GIF, BMP, TIFF or WebP file, a Pillow image or an array.
    Floats run from 0 to 1 or to 255, and an array's channels may come first or last.

    >>> ImageEncoder(1).fit_transform([np.ones((30, 20))])
    array([[1.]], dtype=float32)
    """

    def __init__(self, size: int | tuple[int, int] = 28, *, mode: str = "grey") -> None:
        self.size = size
        self.mode = mode

    def _learn(self, items: list[Any]) -> None:
        check_choice("mode", self.mode, ("grey", "gray", "rgb"))
        self.n_features_out_ = int(np.prod(_shape(self.size, 1))) * (3 if self.mode == "rgb" else 1)

    def _encode(self, items: list[Any]) -> np.ndarray:
        encode = partial(pixels_of, size=_shape(self.size, 1), colour=self.mode == "rgb")
        return np.array(encode_all(items, encode, "a picture"))


class AudioEncoder(ItemEncoder):
    """A sound's "mfcc" or Fourier "spectrum" up to `max_frequency`, whatever its sample rate.

    There are `n_features` for each of `n_segments` in time, and then their standard deviations. A
    spectrum is in decibels, in even bands. An item is a sound file's path, or (samples, rate),
    where samples may have a column or a row for each channel.

    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000), 8000
    >>> int(AudioEncoder("spectrum", n_features=7).fit_transform([tone])[0, :7].argmax())
    1
    """

    def __init__(
        self,
        method: str = "mfcc",
        *,
        n_features: int = 13,
        n_segments: int = 5,
        max_frequency: float = 4000,
    ) -> None:
        self.method = method
        self.n_features = n_features
        self.n_segments = n_segments
        self.max_frequency = max_frequency

    def _learn(self, items: list[Any]) -> None:
        check_choice("method", self.method, ("mfcc", "spectrum"))
        check_range("max_frequency", self.max_frequency, 100)
        size, segments = (
            check_range(name, getattr(self, name), 1, 1000, whole=True)
            for name in ("n_features", "n_segments")
        )
        self.n_features_out_ = size * (segments + 1)

    def _encode(self, items: list[Any]) -> np.ndarray:
        options = self.method, self.n_features, self.n_segments, self.max_frequency
        return np.array(encode_all(items, lambda item: sound_features(item, *options), "a sound"))


class VideoEncoder(ItemEncoder):
    """A video file's `n_frames` evenly spaced grey frames of `size`, and their motion.

    The motion is each pixel's mean change, and then between each two frames the flow to the right,
    the flow downwards and the overall change.
    """

    def __init__(self, n_frames: int = 8, size: int | tuple[int, int] = 16) -> None:
        self.n_frames = n_frames
        self.size = size

    def _learn(self, items: list[Any]) -> None:
        count = check_range("n_frames", self.n_frames, 2, 1000, whole=True)
        self.n_features_out_ = (count + 1) * int(np.prod(_shape(self.size, 2))) + 3 * (count - 1)

    def _encode(self, items: list[Any]) -> np.ndarray:
        encode = partial(video_features, count=self.n_frames, size=_shape(self.size, 2))
        return np.array(encode_all(items, encode, "a video"))


class MoleculeEncoder(ItemEncoder):
    """SMILES as a sparse Morgan fingerprint of `counts` or bits, with `descriptors` after it.

    With `chirality`, mirror images and cis and trans forms differ, where the SMILES state them.

    >>> ethanol = MoleculeEncoder(descriptors=True).fit(["CCO"])
    >>> ethanol.get_feature_names_out()[2048], round(float(ethanol.transform(["OCC"])[0, 2048]), 2)
    ('amw', 46.07)
    """

    def __init__(
        self,
        radius: int = 2,
        n_bits: int = 2048,
        *,
        counts: bool = True,
        descriptors: bool = False,
        chirality: bool = True,
    ) -> None:
        self.radius = radius
        self.n_bits = n_bits
        self.counts = counts
        self.descriptors = descriptors
        self.chirality = chirality

    def _learn(self, items: list[Any]) -> None:
        check_range("radius", self.radius, 0, 10, whole=True)
        self.n_features_out_ = check_range("n_bits", self.n_bits, 1, 2**24, whole=True) + len(
            molecules.DESCRIPTORS
        ) * bool(self.descriptors)

    def _encode(self, items: list[Any]) -> Any:
        readings = molecules.read_all(
            encode_all, items, self.radius, self.n_bits, self.chirality, self.descriptors
        )
        prints = molecules.fingerprints(readings, self.n_bits, layers=0 if self.counts else 1)
        if not self.descriptors:
            return prints
        return sparse.hstack([prints, sparse.csr_array([each[1] for each in readings])], "csr")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = super().get_feature_names_out()
        names[self.n_bits :] = molecules.DESCRIPTORS if self.descriptors else ()
        return names
