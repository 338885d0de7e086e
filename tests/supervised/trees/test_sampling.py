"""The sample of rows that a tree's splits are chosen from."""

import numpy as np
import pytest

from weighup.numerics.row_vectors import TILE
from weighup.supervised.trees import sampling


@pytest.mark.parametrize("spread", [0.1, 4.0])
def test_a_samples_sums_are_unbiased_and_it_fits_its_room(spread):
    random = np.random.default_rng(0)
    rows = 8 * TILE - 5
    gradient = random.lognormal(0, spread, (1, rows)).astype(np.float32)
    curvature = random.lognormal(0, spread, rows).astype(np.float32)
    tiles = random.integers(2, size=(8, 1, TILE), dtype=np.uint8)
    marked = tiles.ravel()[:rows] == 1
    spare = sampling.spare_rows(rows, 1)
    scales = sampling.scales_for(*sampling.magnitudes(gradient, curvature), 300.0, spare)
    codes = np.zeros((1, rows, sampling.GROUP), np.uint8)
    packed = np.zeros((1, rows), np.int64)
    scratch = np.empty((2, TILE + 1), np.uint32)
    sums = []
    for phase in np.arange(2000) / 2000:
        end = sampling.draw(
            tiles, np.arange(1), gradient, curvature, scales, phase, codes, packed, 0, scratch
        )
        assert end <= 300 + spare
        word = packed[0, :end] @ codes[0, :end, 0]
        sums.append([(word >> 32) / scales.gradient_units, word % 2**32 / scales.curvature_units])
    expected = [gradient[0, marked].sum(), curvature[marked].sum()]
    np.testing.assert_allclose(np.mean(sums, axis=0), expected, rtol=0.01)
