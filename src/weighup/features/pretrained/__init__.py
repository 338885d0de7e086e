"""Pretrained encoders of text and pictures: their files, and running them without torch."""
