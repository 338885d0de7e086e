"""A picture of where a classifier, or its costs, draw the line."""

from typing import Any

import numpy as np

from weighup.decisions.beliefs import predict_dist
from weighup.decisions.decide import decide
from weighup.errors import InputError
from weighup.plots.figures import axes_for, plain
from weighup.plots.style import PALETTE

_GRID = 300


def plot_boundary(model: Any, X: Any, y: Any = None, *, costs: Any = None, ax: Any = None) -> Any:
    """Shade a fitted classifier's classes over two columns, or with `costs` its least-cost actions.

    Parameters
    ----------
    model : A fitted classifier of two columns.
    X, y : The rows to draw, and their classes if they are to be shown.
    ax : The Matplotlib axes to draw on. By default, those of a new figure.

    >>> import weighup as wu
    >>> X, y = [[0.0, 0.0], [1.0, 0.5], [2.0, 2.0], [3.0, 1.5]], ["a", "a", "b", "b"]
    >>> figure = plot_boundary(wu.LinearSVC().fit(X, y), X, y)
    """
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    points = np.asarray(X, dtype=float)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(
            "A boundary is drawn over two columns. Fit the model to two, or to two from PCA."
        )
    room = 0.06 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    across, up = np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, _GRID).T
    grid: Any = np.c_[np.tile(across, _GRID), up.repeat(_GRID)]
    names = list(getattr(X, "columns", ["x0", "x1"]))
    grid = type(X)(dict(zip(names, grid.T, strict=True))) if hasattr(X, "columns") else grid
    regions = list(model.classes_)
    if costs is None:
        chosen = (np.asarray(model.predict(grid))[:, None] == model.classes_).argmax(axis=1)
    else:
        decision = decide(predict_dist(model, grid), costs, grid)
        regions, chosen = decision.actions, decision.choice
    colours = list(np.resize(PALETTE, len(model.classes_) + len(regions)))
    shades = colours[len(model.classes_) :] if costs is not None else colours[: len(regions)]
    ax = axes_for(ax, 4.6)
    extent = across[0], across[-1], up[0], up[-1]
    options = {
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "nearest",
        "vmin": 0,
        "vmax": len(shades) - 1,
    }
    ax.imshow(
        chosen.reshape(_GRID, _GRID), ListedColormap(shades), alpha=0.2, extent=extent, **options
    )
    keys = [
        Patch(color=c, alpha=0.2, label=plain(name))
        for name, c in zip(regions, shades, strict=True)
    ]
    keys = keys if costs is not None or y is None else []
    for label, colour in zip(model.classes_ if y is not None else [], colours, strict=False):
        keys.append(
            ax.scatter(*points[np.asarray(y) == label].T, s=12, color=colour, label=plain(label))
        )
    ax.legend(handles=keys, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]))
    return ax.figure
