"""An additive model's curves as expressions, for an export."""

import numpy as np

from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.supervised.additive import Additive


def expressed_curves(
    model: Additive, features: list[Expression], weight: float = 1.0
) -> list[list[Expression]]:
    """Each output's terms, whose sum is `weight` times its score."""
    knots = np.split(model.knots, model.ends[:-1])
    values = np.split(weight * model.values, (model.ends + np.arange(len(knots)) + 1)[:-1])
    outputs = []
    for output, level in enumerate(weight * model.intercept):
        curves = [
            form.curve(x, at, own[:-1, output], own[-1, output])
            for x, at, own in zip(features, knots, values, strict=False)
        ]
        outputs.append([form.constant(level), *curves])
    return outputs
