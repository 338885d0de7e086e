"""A vision transformer, DINOv2 or ViT, from pictures to a few vectors for each."""

import hashlib
import json
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from weighup.features.pretrained.recent import RecentViews
from weighup.features.pretrained.transformer import (
    Layer,
    Pair,
    Transformer,
    normalised,
    pair,
    read_weights,
    unit_length,
)

#: Every picture is stretched to a square of this side. Nothing is cropped, as the edge may matter.
SIDE = 224


class PictureNetwork:
    """A picture's views are its class token, and the mean and the maximum over its patches.

    The maximum keeps what is in one small place, such as a crack.
    """

    subject: ClassVar[str] = "pictures"
    #: The sets of files that it can be made from.
    layouts: ClassVar[list[list[str]]] = [
        ["config.json", "preprocessor_config.json", "model.safetensors"]
    ]
    families: ClassVar[tuple[str, ...]] = ("dinov2", "vit")

    def __init__(self, files: dict[str, Path]) -> None:
        config = json.loads(files["config.json"].read_bytes())
        preprocessor = json.loads(files["preprocessor_config.json"].read_bytes())
        weights = read_weights(files["model.safetensors"], config["model_type"])
        self.width = config["hidden_size"]
        self._mean = np.float32(preprocessor["image_mean"])
        self._deviation = np.float32(preprocessor["image_std"])
        self._patch = config["patch_size"]
        self._epsilon = config["layer_norm_eps"]
        self._last_norm = pair(weights, "layernorm")

        projection, bias = pair(weights, "embeddings.patch_embeddings.projection")
        self._projection = projection.reshape(self.width, -1).T
        positions = weights["embeddings.position_embeddings"][0]
        self._class_state = weights["embeddings.cls_token"][0] + positions[:1]
        self._patch_offsets = _resampled(positions[1:], SIDE // self._patch) + bias

        self._recent = RecentViews()
        depth = config["num_hidden_layers"]
        read_layer = _dinov2_layer if config["model_type"] == "dinov2" else _vit_layer
        layers = [read_layer(weights, f"encoder.layer.{k}") for k in range(depth)]
        heads = config["num_attention_heads"]
        self._layers = Transformer(layers, heads, self._epsilon, [depth], norms_first=True)

    def views(self, pixels: np.ndarray) -> np.ndarray:
        """From a picture's (SIDE, SIDE, 3) values between 0 and 1, to shape (3, width)."""
        key = hashlib.sha256(np.ascontiguousarray(pixels).data).digest()
        views = self._recent.get(key)
        if views is None:
            views = self._encoded(pixels)
            self._recent.add(key, views)
        return views

    def _encoded(self, pixels: np.ndarray) -> np.ndarray:
        across = SIDE // self._patch
        standard = (pixels.reshape(SIDE, SIDE, 3) - self._mean) / self._deviation
        grid = standard.reshape(across, self._patch, across, self._patch, 3)
        patches = grid.transpose(0, 2, 4, 1, 3).reshape(across**2, -1)
        states = np.vstack([self._class_state, patches @ self._projection + self._patch_offsets])
        last = normalised(self._layers(states[None])[0][0], self._last_norm, self._epsilon)
        return unit_length(np.array([last[0], last[1:].mean(axis=0), last[1:].max(axis=0)]))


def _resampled(positions: np.ndarray, across: int) -> np.ndarray:
    """The patches' position vectors for a grid of another size.

    The interpolation is the one that these models are run with: cubic, with Keys's a = −0.75.
    """
    before = round(len(positions) ** 0.5)
    centres = (np.arange(across) + 0.5) * before / across - 0.5
    sources = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    distance = np.abs(centres[:, None] - sources)
    near = (1.25 * distance - 2.25) * distance**2 + 1
    far = -0.75 * (distance - 1) * (distance - 2) ** 2
    mixing = np.zeros((across, before), np.float32)
    places = np.arange(across)[:, None], sources.clip(0, before - 1)
    np.add.at(mixing, places, np.where(distance <= 1, near, far))
    grid = positions.reshape(before, before, -1)
    return np.einsum("ai,bj,ijw->abw", mixing, mixing, grid, optimize=True).reshape(across**2, -1)


def _attention(weights: dict[str, Any], layer: str) -> list[Pair]:
    return [
        pair(weights, f"{layer}.attention.attention.{part}") for part in ("query", "key", "value")
    ]


def _vit_layer(weights: dict[str, Any], layer: str) -> Layer:
    query, key, value = _attention(weights, layer)
    return Layer(
        query,
        key,
        value,
        attended=pair(weights, f"{layer}.attention.output.dense"),
        attention_norm=pair(weights, f"{layer}.layernorm_before"),
        widened=pair(weights, f"{layer}.intermediate.dense"),
        narrowed=pair(weights, f"{layer}.output.dense"),
        feed_forward_norm=pair(weights, f"{layer}.layernorm_after"),
    )


def _dinov2_layer(weights: dict[str, Any], layer: str) -> Layer:
    def scaled(linear: str, scale: str) -> Pair:
        """Each half of a layer ends in a scale, which can be part of its last linear map."""
        matrix, bias = pair(weights, f"{layer}.{linear}")
        factors = weights[f"{layer}.{scale}.lambda1"]
        return matrix * factors[:, None], bias * factors

    query, key, value = _attention(weights, layer)
    return Layer(
        query,
        key,
        value,
        attended=scaled("attention.output.dense", "layer_scale1"),
        attention_norm=pair(weights, f"{layer}.norm1"),
        widened=pair(weights, f"{layer}.mlp.fc1"),
        narrowed=scaled("mlp.fc2", "layer_scale2"),
        feed_forward_norm=pair(weights, f"{layer}.norm2"),
    )
