"""Whether a sampler's draws can be trusted (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021).

Both measures split each chain in two, and replace draws by the normal scores of their ranks. Draws
have shape (chains, draws, parameters).
"""

import numpy as np
from scipy.special import ndtri


def r_hat(draws: np.ndarray) -> np.ndarray:
    """How much more the draws vary overall than within a chain, in location or in spread."""
    halves = _halves(draws)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    ratios = [
        pooled / within
        for within, pooled in (_variances(_normal_scores(x)) for x in (halves, folded))
    ]
    return np.sqrt(np.maximum(*ratios))


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The bulk effective sample size: how many independent draws would tell as much."""
    z = _normal_scores(_halves(draws))
    (within, pooled), (_, chains, length) = _variances(z), z.shape
    spectrum = np.abs(np.fft.rfft(z - z.mean(axis=2, keepdims=True), 2 * length)) ** 2
    covariances = np.fft.irfft(spectrum.mean(axis=1))[:, :length] / length
    correlations = 1 - (within[:, None] - covariances) / pooled[:, None]
    correlations[:, 0] = 1
    # Geyer: sums of neighbouring pairs are positive and falling, until noise takes over.
    pairs = correlations[:, : (length - 2) // 2 * 2].reshape(len(z), -1, 2).sum(axis=2)
    kept = np.minimum.accumulate(pairs.clip(0), axis=1)
    following = correlations[np.arange(len(z)), 2 * np.count_nonzero(kept, axis=1)].clip(0)
    total = chains * length
    return total / np.maximum(2 * kept.sum(axis=1) - 1 + following, 1 / np.log10(total))


def _halves(draws: np.ndarray) -> np.ndarray:
    """Shape (parameters, 2 · chains, draws / 2)."""
    half = draws.shape[1] // 2
    return np.ascontiguousarray(
        np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1)
    )


def _normal_scores(x: np.ndarray) -> np.ndarray:
    flat, count = x.reshape(len(x), -1), x[0].size
    order, places = flat.argsort(axis=1), np.arange(count)
    # A rejected move repeats a draw, and tied draws share their average rank.
    starts = np.diff(np.take_along_axis(flat, order, 1), prepend=-np.inf, append=np.inf) > 0
    first = np.maximum.accumulate(starts[:, :-1] * places, axis=1)
    last = np.minimum.accumulate(np.where(starts[:, 1:], places, count)[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(
        scores,
        order,
        ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))[first + last],
        1,
    )
    return scores.reshape(x.shape)


def _variances(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and overall. They are NaN for a parameter that never moves."""
    within, length = z.var(axis=2, ddof=1).mean(axis=1), z.shape[2]
    within = np.where(within > 1e-20, within, np.nan)
    return within, within * (length - 1) / length + z.mean(axis=2).var(axis=1, ddof=1)
