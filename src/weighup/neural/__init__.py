"""Small neural networks, on one compiled core."""
