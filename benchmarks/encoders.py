"""Encoders

Each beside a plain loop over the library calls that do the same, on simulated items. The target is
to be no slower. Only the number of rows is compared here; the tests compare the values.
"""

import tempfile
from functools import partial
from pathlib import Path

import av
import librosa
import numpy as np
import soundfile
from PIL import Image
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from sklearn.feature_extraction import text

import weighup as wu
from benchmarks.race import HEADER, Race


def race(task, encoder, items, name, peer):
    peers = {name: [partial(peer, items)]}
    return Race(task, partial(encoder.fit_transform, items), peers, lambda X: X.shape[0], 1).row()


def each(encode):
    return lambda items: np.array([encode(item) for item in items])


def frames(path):
    with av.open(path) as video:
        return [
            frame.to_ndarray(width=16, height=16, format="gray") for frame in video.decode(video=0)
        ][::6]


def table():
    yield HEADER
    random = np.random.default_rng(0)
    words = np.array(
        ["".join(letters) for letters in random.choice(list("etaoinshrd"), (20_000, 6))]
    )
    texts = [" ".join(row) for row in words[random.zipf(1.3, (30_000, 30)) % len(words)]]
    yield race(
        "TF-IDF, 30,000 texts",
        wu.TextEncoder(),
        texts,
        "scikit-learn",
        text.TfidfVectorizer().fit_transform,
    )
    pieces = {"analyzer": "char_wb", "ngram_range": (2, 4)}
    yield race(
        "pieces of words, 5,000 texts",
        wu.TextEncoder(**pieces),
        texts[:5000],
        "scikit-learn",
        text.TfidfVectorizer(**pieces).fit_transform,
    )
    yield race(
        "hashing, 30,000 texts",
        wu.TextEncoder("hashing"),
        texts,
        "scikit-learn",
        text.HashingVectorizer().fit_transform,
    )
    smiles = [
        "".join(row)
        for row in random.choice(["C", "CO", "CN", "C(=O)", "c1ccccc1", "C(F)"], (2000, 10))
    ]
    morgan = rdFingerprintGenerator.GetMorganGenerator(2, includeChirality=True)
    yield race(
        "2,000 molecules",
        wu.MoleculeEncoder(),
        smiles,
        "RDKit",
        each(lambda s: morgan.GetCountFingerprintAsNumPy(Chem.MolFromSmiles(s))),
    )
    with tempfile.TemporaryDirectory() as folder:
        pictures, sounds, videos = (
            [Path(folder, f"{k}.{end}") for k in range(count)]
            for end, count in (("png", 300), ("wav", 300), ("mp4", 40))
        )
        for path in pictures:
            Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8)).resize(
                (256, 256)
            ).save(path)
        for path in sounds:
            soundfile.write(path, random.normal(0, 0.1, 16_000), 16_000)
        for path in videos:
            with av.open(path, "w") as video:
                stream = video.add_stream("mpeg4", 24, width=256, height=256)
                for picture in pictures[:48]:
                    video.mux(stream.encode(av.VideoFrame.from_image(Image.open(picture))))
                video.mux(stream.encode())
        yield race(
            "300 PNG files",
            wu.ImageEncoder(),
            pictures,
            "Pillow",
            each(lambda p: np.asarray(Image.open(p).convert("L").resize((28, 28)))),
        )
        mfcc = partial(
            librosa.feature.mfcc, sr=16_000, n_mfcc=13, n_fft=512, hop_length=128, n_mels=40
        )
        yield race(
            "300 WAV files",
            wu.AudioEncoder(),
            sounds,
            "librosa",
            each(lambda p: mfcc(y=soundfile.read(p, dtype="float32")[0])),
        )
        yield race("40 videos", wu.VideoEncoder(), videos, "PyAV", each(frames))
