"""The torch peers of `benchmarks.media`, in an environment of their own.

    python -m venv peers && peers/bin/pip install torch sentence-transformers pillow
    peers/bin/python benchmarks/media_peers.py MODEL ITEMS.json VECTORS.npy

It encodes a list of texts or of pictures' paths, and prints the seconds that this took once the
model was loaded and warm. It imports nothing of weighup.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

BATCH = 16


def text_encoder(name):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu").encode


def picture_encoder(name):
    """Pictures are stretched and not cropped, as weighup's are."""
    from PIL import Image
    from transformers import AutoModel

    model = AutoModel.from_pretrained(name).eval()

    def pixels(path):
        picture = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        return (np.asarray(picture) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]

    def encode(paths):
        vectors = []
        for start in range(0, len(paths), BATCH):
            batch = np.array([pixels(path) for path in paths[start : start + BATCH]], np.float32)
            with torch.inference_mode():
                vectors.append(model(torch.from_numpy(batch).permute(0, 3, 1, 2)).pooler_output)
        return torch.cat(vectors).flatten(1).numpy()

    return encode


if __name__ == "__main__":
    name, source, destination = sys.argv[1:]
    items = json.loads(Path(source).read_text())
    encode = (text_encoder if name.startswith("sentence-") else picture_encoder)(name)
    encode(items[:2])
    start = time.perf_counter()
    vectors = encode(items)
    print(time.perf_counter() - start)
    np.save(destination, vectors)
