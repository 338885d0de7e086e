"""The steps of `fit`: reading the past cases, learning from them, and saying what was done."""
