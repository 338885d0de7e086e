"""The sample of rows that a tree's splits are chosen from."""

import numba
import numpy as np
import pytest

from weighup.numerics.row_vectors import TILE
from weighup.supervised.trees.sampling import draw, magnitudes, plan_sample, spare_rows
from weighup.supervised.trees.state import (
    CURVATURE_UNITS,
    GRADIENT_UNITS,
    Constants,
    Derivatives,
    Sample,
)


@numba.njit
def draw_once(tiles, derivatives, constants, seed, columns, sample):
    magnitudes(derivatives.channels[0], derivatives.mean_curvature[0], derivatives.magnitudes[0])
    plan_sample(derivatives, constants, seed, sample)
    draw(tiles, derivatives, len(columns) - 1, columns, sample)
    return sample.stretches[0, 1]


@pytest.mark.parametrize("spread", [0.1, 4.0])
def test_a_samples_sums_are_unbiased_and_it_fits_its_room(spread):
    random = np.random.default_rng(0)
    rows = 8 * TILE - 5
    derivatives = Derivatives.of_size((1, 1, rows), 1, 2, on_disk=False)
    derivatives.gradient[:] = random.lognormal(0, spread, rows)
    derivatives.curvature[:] = random.lognormal(0, spread, rows)
    tiles = random.integers(2, size=(8, 1, TILE), dtype=np.uint8)
    sample = Sample.of_size(rows, 1, 1, 1)
    constants = Constants(-1, 1.0, 1.0, 0.0, 0.0, 300.0, spare_rows(rows, 1), 1)
    sums = []
    for seed in range(0, 2**16, 29):
        end = draw_once(tiles, derivatives, constants, seed, np.arange(1), sample)
        assert end <= 300 + constants.spare_rows
        word = sample.packed[0, :end] @ sample.codes[0, :end, 0]
        sums.append(
            np.divide(divmod(word, 2**32), sample.scales[[GRADIENT_UNITS, CURVATURE_UNITS]])
        )
    marked = tiles.ravel()[:rows]
    expected = [derivatives.gradient[0, 0] @ marked, derivatives.curvature[0, 0] @ marked]
    np.testing.assert_allclose(np.mean(sums, axis=0), expected, rtol=0.01)
