"""A small form of expression, to which a model is lowered once, for every kind of export."""
