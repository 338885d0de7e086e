import numpy as np
import polars as pl
import pytest


def _simulate(rows=300, assets=6, seed=0, alphas=0.0):
    """Weekdays' prices with one common factor. `alphas` are added to the returns."""
    random = np.random.default_rng(seed)
    returns = random.normal(0.0003, 0.008, (rows, 1)) + random.normal(0, 0.012, (rows, assets))
    prices = 100 * np.cumprod(1 + returns + alphas, axis=0)
    days = np.busday_offset("2015-01-05", np.arange(rows))
    return pl.DataFrame({"date": days} | {f"S{k}": prices[:, k] for k in range(assets)})


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def prices():
    return _simulate()


@pytest.fixture(scope="session")
def edited():
    def edit(table, asset, rows, change):
        cells = table[asset].to_numpy().copy()
        cells[rows] = change(cells[rows]) if callable(change) else change
        return table.with_columns(pl.Series(asset, cells))

    return edit
