"""Sounds as spectra or mel cepstra, through soundfile and librosa.

Windows are set in seconds and bands in hertz, so every sample rate gives the same features. Silence
at both ends is trimmed, and the loudness is evened out.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from weighup.errors import require_extra
from weighup.features.media import UnreadableError, local_file

MOST_SAMPLES = 200_000_000  # over half an hour of stereo at 48 kHz
_MOST_CHANNELS = 64
_WINDOW, _HOP = 0.032, 0.008  # seconds
_BANDS, _SILENCE = 40, 1e-3  # a frame's energy, beside the loudest's
_FRAMES = 4000  # the most of a long sound's that are looked at


def samples_of(item: Any) -> tuple[np.ndarray, int]:
    """Mono samples and their rate, from a path or from such a pair."""
    if isinstance(item, tuple):
        samples = _channels_last(np.asarray(item[0], np.float32))
        rate = int(item[1])
    else:
        with require_extra("soundfile", "audio").SoundFile(local_file(item)) as sound:
            if sound.frames * sound.channels > MOST_SAMPLES:
                raise UnreadableError(f"has more than {MOST_SAMPLES:,} samples")
            samples = sound.read(dtype="float32")
            rate = sound.samplerate
    if not (len(samples) and 1000 <= rate <= 800_000 and np.isfinite(samples).all()):
        raise UnreadableError("holds no sound")
    return samples.mean(axis=1) if samples.ndim > 1 else samples, rate


def _channels_last(samples: np.ndarray) -> np.ndarray:
    """soundfile gives (samples, channels), and librosa and torchaudio (channels, samples)."""
    if samples.ndim > 2 or (samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS):
        raise UnreadableError(f"has the shape {samples.shape}, which is not samples and channels")
    return samples.T if samples.ndim == 2 and samples.shape[0] < samples.shape[1] else samples


def sound_features(item: Any, kind: str, size: int, segments: int, highest: float) -> np.ndarray:
    """`size` numbers for each of the `segments` in time, and then their standard deviations."""
    samples, rate = samples_of(item)
    width = round(_WINDOW * rate)
    padded = np.pad(samples - samples.mean(), width // 2)
    starts = np.linspace(
        0, len(samples) - 1, min(int(len(samples) / rate / _HOP) + 1, _FRAMES)
    ).astype(np.intp)
    window, bands = _filters(rate, width, kind, size, highest)
    power = (
        np.abs(
            fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, width)[starts] * window)[
                :, : len(bands)
            ]
        )
        ** 2
        @ bands
    )
    loud = np.flatnonzero((energy := power.sum(axis=1)) >= _SILENCE * energy.max())
    levels = 10 * np.log10(np.maximum(power[loud[0] : loud[-1] + 1] / (power.max() or 1), 1e-7))
    frames = fft.dct(levels, norm="ortho")[:, :size] if kind == "mfcc" else levels
    # Each frame counts towards the segments that it overlaps, however few frames there are.
    passed = np.clip(
        np.linspace(0, len(frames), segments + 1)[:, None] - np.arange(len(frames)), 0, 1
    )
    return np.append(
        np.diff(passed, axis=0) @ frames * segments / len(frames), frames.std(axis=0)
    ).astype(np.float32)


@lru_cache(32)
def _filters(
    rate: int, width: int, kind: str, size: int, highest: float
) -> tuple[np.ndarray, np.ndarray]:
    """A Hann window, and each Fourier frequency's share in each band."""
    hertz = fft.rfftfreq(width, 1 / rate)
    if kind == "mfcc":
        edges = require_extra("librosa", "audio").mel_frequencies(
            max(_BANDS, size) + 2, fmax=highest
        )
    else:
        edges = np.linspace(0, highest, size + 2)
    bands = np.array(
        [
            np.interp(hertz[hertz <= highest], edges[k : k + 3], [0, 1, 0])
            for k in range(len(edges) - 2)
        ]
    )
    return np.hanning(width).astype(np.float32), bands.T.astype(np.float32)
