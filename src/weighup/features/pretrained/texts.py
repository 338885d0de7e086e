"""A sentence encoder, from texts to a few vectors for each."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from weighup.errors import require_extra
from weighup.features.pretrained.recent import RecentViews
from weighup.features.pretrained.transformer import (
    Layer,
    Transformer,
    normalised,
    open_session,
    pair,
    read_weights,
    unit_length,
)
from weighup.numerics.threads import in_parallel
from weighup.progress import Progress

#: The rest of a longer text is left to its words' features.
MOST_TOKENS = 256
_MOST_CHARACTERS = 20 * MOST_TOKENS
_BATCH_TOKENS = 512  # at which a batch's states stay in the cache
_OPENING = slice(1, 4)  # the tokens after the one that starts every text
_ONNX = "onnx/model.onnx"

#: By family, the names of a layer's query, key, value, output and first norm.
_ATTENTION = {
    "bert": ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"],
    "mpnet": ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"],
}
_FEED_FORWARD = ["intermediate.dense", "output.dense", "output.LayerNorm"]

#: From token ids of shape (texts, tokens), to the states of the middle layer and of the last.
States = Callable[[np.ndarray], list[np.ndarray]]


class TextNetwork:
    """A text's views are its meaning and its opening.

    The first is the usual sentence embedding: the last layer's mean over the tokens. Training
    makes that forget a sentence's form, such as whether it asks or orders, which the middle
    layer still shows in the first few tokens.
    """

    subject: ClassVar[str] = "text"
    #: The sets of files that it can be made from.
    layouts: ClassVar[list[list[str]]] = [
        ["config.json", "tokenizer.json", "model.safetensors"],
        ["config.json", "tokenizer.json", _ONNX],
    ]
    families: ClassVar[tuple[str, ...]] = tuple(_ATTENTION)

    def __init__(self, files: dict[str, Path]) -> None:
        tokenizers = require_extra("tokenizers", "pretrained")
        config = json.loads(files["config.json"].read_bytes())
        self.width = config["hidden_size"]
        tokenizer = tokenizers.Tokenizer.from_file(files["tokenizer.json"])
        tokenizer.padding = None
        positions = config.get("max_position_embeddings", 512) - 2  # some start at the third
        tokenizer.truncation = tokenizers.Truncation(min(MOST_TOKENS, positions))
        self._tokenizer = tokenizer.compile()
        self._recent = RecentViews()
        if _ONNX in files:
            self._states = _exported(files[_ONNX])
        else:
            weights = read_weights(files["model.safetensors"], config["model_type"])
            self._states = _built(config, weights)

    def views(self, texts: list[str]) -> np.ndarray:
        """Shape (2, texts, width).

        A batch holds texts of one length. So no work goes to padding, and no text's vectors
        depend on the others.
        """
        views = np.zeros((2, len(texts), self.width), np.float32)
        ids = {}
        lengths = np.zeros(len(texts), np.intp)
        for row, text in enumerate(texts):
            if (known := self._recent.get(text[:_MOST_CHARACTERS])) is not None:
                views[:, row] = known
            else:
                ids[row] = np.array(self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids, np.int32)
                lengths[row] = len(ids[row])
        batches = []
        for length in np.unique(lengths[lengths > 0])[::-1]:
            rows = np.flatnonzero(lengths == length)
            batches += np.array_split(rows, -(-len(rows) * length // _BATCH_TOKENS))

        def encode_batch(rows: np.ndarray) -> None:
            middle, last = self._states(np.array([ids[row] for row in rows], np.int64))
            views[0, rows] = unit_length(last.sum(axis=1))
            views[1, rows] = unit_length(middle[:, _OPENING].sum(axis=1))
            for row in rows:
                self._recent.add(texts[row][:_MOST_CHARACTERS], views[:, row])
            meter.advance(len(rows) * lengths[rows[0]] / total)

        total = lengths.sum()
        with Progress("Encoding texts", sys.stderr.isatty()) as meter:
            list(in_parallel(encode_batch, batches))
        return views


def _exported(path: Path) -> States:
    """An exported graph gives only its last layer, which stands in for the middle one too."""
    session = open_session(str(path))
    wanted = [each.name for each in session.get_inputs()]

    def states(ids: np.ndarray) -> list[np.ndarray]:
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        last = session.run(None, {name: inputs[name] for name in wanted})[0]
        return [last, last]

    return states


def _built(config: dict[str, Any], weights: dict[str, np.ndarray]) -> States:
    """BERT, or MPNet, whose attention also has a bias for each distance between two tokens."""
    names = [f"attention.{name}" for name in _ATTENTION[config["model_type"]]] + _FEED_FORWARD
    depth, epsilon = config["num_hidden_layers"], config["layer_norm_eps"]
    layers = [
        Layer(*(pair(weights, f"encoder.layer.{k}.{name}") for name in names)) for k in range(depth)
    ]
    words = weights["embeddings.word_embeddings.weight"]
    positions = weights["embeddings.position_embeddings.weight"]
    first_norm = pair(weights, "embeddings.LayerNorm")
    biases = weights.get("encoder.relative_attention_bias.weight")
    if biases is None:
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    else:
        positions = positions[config["pad_token_id"] + 1 :]
    heads, tapped = config["num_attention_heads"], [depth // 2, depth]
    transformer = Transformer(layers, heads, epsilon, tapped, has_bias=biases is not None)

    def states(ids: np.ndarray) -> list[np.ndarray]:
        length = ids.shape[1]
        bias = None if biases is None else biases[_distance_buckets(length)].transpose(2, 0, 1)
        return transformer(normalised(words[ids] + positions[:length], first_norm, epsilon), bias)

    return states


def _distance_buckets(length: int) -> np.ndarray:
    """For each pair of tokens, one of 16 buckets on either side: exact to 8, then logarithmic."""
    offsets = np.arange(length) - np.arange(length)[:, None]
    distances = np.abs(offsets)
    far = 8 + (2 * np.log2(distances.clip(8) / 8)).astype(int)
    return 16 * (offsets > 0) + np.where(distances < 8, distances, far.clip(max=15))
