"""Columns whose cells are more than a value: text, tags, molecules, or the paths of media files.

Each kind becomes features on which a linear model does well. Text and tags are weighted counts. The
others are likenesses to some landmark cells, whitened so that a ridge on them is a kernel method.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.media import encode_each
from weighup.features.tokens import Vocabulary, is_tags, unit_rows

#: Each kind, and what a user would call such a column.
KINDS = {
    "text": "free text",
    "tags": "lists of tags",
    "molecule": "molecules in SMILES",
    "image": "picture files",
    "audio": "sound files",
    "video": "video files",
}
_ENDINGS = {
    "image": "png|jpe?g|gif|bmp|tiff?|webp",
    "audio": "wav|flac|ogg|mp3|aiff?|opus",
    "video": "mp4|m4v|mov|avi|mkv|webm|mpe?g|wmv",
}
_SMILES = r"^(?:Cl|Br|\[[^\]\s]+\]|[BCNOPSFIbcnops\d()=#$:/\\%.+@*-])+$"
_LANDMARKS, _MOST_TOKENS, _FRAMES = 1500, 100_000, 8
_SPELLED = 5_000_000  # characters, up to which pieces of words are features too


def content_kind(table: Table, name: str) -> str | None:
    """Which of the `KINDS` a column holds, if any."""
    if table.column(name).dtype == pl.List:
        return "tags" if is_tags(table, name) else None
    if table.kind(name) != "text":
        return None
    cells = table.text(name).str.strip_chars().replace("", None).drop_nulls()
    some = cells.gather_every(1 + len(cells) // 300)
    if len(cells) < 10 or (distinct := cells.n_unique()) < 10:
        return None
    for kind, endings in _ENDINGS.items():
        if some.str.contains(rf"(?i)\.({endings})$").sum() > 0.8 * len(some):
            return (
                kind
                if any(map(_is_there, (table.folder / cell for cell in some.head(50))))
                else None
            )
    shaped = some.str.contains(_SMILES) & some.str.contains("[Cc]")
    if shaped.sum() > 0.8 * len(some) and (
        "smiles" in name.lower() or some.str.contains(r"[Cc]\d?[(=]|c1cc").sum() > 0.3 * len(some)
    ):
        return "molecule"
    if is_tags(table, name):
        return "tags"
    words = (
        some.str.count_matches(r"\p{L}\p{M}*\s+\p{L}|\p{Han}|\p{Hiragana}|\p{Thai}{4}").sum()
        / len(some)
        + 1
    )
    return "text" if words > 3.5 and distinct > min(0.3 * len(cells), 200) else None


def _is_there(path: Any) -> bool:
    try:
        return bool(path.is_file())
    except OSError:
        return False


@dataclass(frozen=True, eq=False)
class Items:
    """A column's distinct `cells`, their `features`, and why any could not be used."""

    cells: pl.Series
    features: Any
    problems: dict[int, str]


@dataclass(frozen=True, eq=False)
class Content:
    """How one column is encoded. Media are multiplied by `scale`, and a picture has a `shape`.

    With `chirality`, molecules that differ only in space, such as mirror images, are told apart.
    """

    kind: str
    vocabularies: list[Vocabulary]
    landmarks: Any = None
    whitening: np.ndarray | None = None
    scale: np.ndarray | None = None
    shape: tuple = ()
    chirality: bool = True

    @classmethod
    def learn(cls, kind: str, table: Table, cells: pl.Series) -> tuple["Content", Items]:
        """From distinct cells."""
        if kind in ("text", "tags"):
            cuts = [("word", (1, 2)) if kind == "text" else ("tags", (1, 1))]
            cuts += [("char_wb", (2, 4))] * (
                kind == "text" and cells.str.len_chars().sum() < _SPELLED
            )
            learned = [
                Vocabulary.learn_and_count(cells, *cut, least=2, most=_MOST_TOKENS) for cut in cuts
            ]
            content = cls(kind, [vocabulary for vocabulary, _ in learned])
            return content, Items(cells, content._weighted([counts for _, counts in learned]), {})
        content = cls(kind, [], shape=_picture_shape(table, cells) if kind == "image" else ())
        raw, problems = content._read(table, cells)
        usable = np.setdiff1d(np.arange(len(cells)), list(problems))
        if len(usable) < len(cells) / 2:
            place, problem = next(iter(problems.items()))
            raise InputError(
                f"{table.name}: most of its {KINDS[kind]} are unusable. For one, "
                f"{cells[place][:200]!r} {problem}. Correct them, or use --drop or --as."
            )
        landmarks = raw[np.sort(np.random.default_rng(0).permutation(usable)[:_LANDMARKS])]
        if kind != "molecule":
            scale = _emphasis(kind, landmarks.std(axis=0))
            content = replace(
                content, scale=scale / (np.sqrt(2 * (landmarks * scale).var(axis=0).sum()) or 1)
            )
        content = replace(content, landmarks=landmarks)
        sizes, axes = np.linalg.eigh(content._likeness(landmarks))
        real = sizes > 1e-5 * sizes.mean()
        content = replace(
            content, whitening=(axes[:, real] / np.sqrt(sizes[real])).astype(np.float32)
        )
        return content, content._items(cells, raw, problems)

    def encode(self, table: Table, cells: pl.Series) -> Items:
        if self.vocabularies:
            return Items(cells, self._weighted([v.counts(cells) for v in self.vocabularies]), {})
        return self._items(cells, *self._read(table, cells))

    def _weighted(self, counts: list[Any]) -> Any:
        from scipy.sparse import hstack

        parts = [
            unit_rows(c.log1p(), v.rarity) if self.kind == "text" else c.sign() / 2
            for c, v in zip(counts, self.vocabularies, strict=True)
        ]
        return hstack(parts, format="csr")

    def _read(self, table: Table, cells: pl.Series) -> tuple[Any, dict[int, str]]:
        if self.kind == "molecule":
            from weighup.features.molecules import fingerprints, read_all

            radius, bits = 3, 16_384
            smiles = cells.to_list()
            readings, problems = read_all(encode_each, smiles, radius, bits, self.chirality)
            return fingerprints(readings, bits, layers=12), problems
        found, problems = encode_each(
            [table.folder / cell for cell in cells],
            self._reader(),
            f"a {KINDS[self.kind].split()[0]}",
        )
        blank = np.zeros(
            len(self.scale)
            if self.scale is not None
            else max((len(each) for each in found if each is not None), default=1),
            np.float32,
        )
        return np.reshape(
            [blank if each is None else each for each in found], (-1, len(blank))
        ).astype(np.float32), problems

    def _reader(self) -> Any:
        if self.kind == "image":
            from weighup.features.images import pixels_of

            return partial(pixels_of, size=self.shape[:2], colour=self.shape[2])
        if self.kind == "audio":
            from weighup.features.sounds import sound_features

            return partial(sound_features, kind="mfcc", size=13, segments=5, highest=4000)
        from weighup.features.videos import video_features

        return partial(video_features, count=_FRAMES, size=(12, 12))

    def _likeness(self, raw: Any) -> np.ndarray:
        """Tanimoto's similarity to each landmark, or a Gaussian kernel."""
        if self.scale is None:
            shared = (raw @ self.landmarks.T).toarray()
            return shared / np.maximum(
                raw.sum(axis=1)[:, None] + self.landmarks.sum(axis=1) - shared, 1
            )
        a, b = (
            (part - self.landmarks[0]) * self.scale.astype(float) for part in (raw, self.landmarks)
        )
        return np.exp(2 * a @ b.T - np.vecdot(a, a)[:, None] - np.vecdot(b, b))

    def _items(self, cells: pl.Series, raw: Any, problems: dict[int, str]) -> Items:
        assert self.whitening is not None
        parts = [
            self._likeness(raw[start : start + 2000]).astype(np.float32) @ self.whitening
            for start in range(0, max(len(cells), 1), 2000)
        ]
        return Items(cells, np.concatenate(parts), problems)


def _emphasis(kind: str, spreads: np.ndarray) -> np.ndarray:
    """Pixels share one unit, and cepstra nearly. A video's looks and its motion count alike."""
    if kind == "audio":
        return 1 / np.sqrt(spreads + 1e-6)
    scale = np.ones(len(spreads))
    for part in (
        (slice(-3 * (_FRAMES - 1)), slice(-3 * (_FRAMES - 1), None)) if kind == "video" else ()
    ):
        scale[part] = 1 / (np.linalg.norm(spreads[part]) or 1)
    return scale


def _picture_shape(table: Table, cells: pl.Series) -> tuple[int, int, bool]:
    """Up to 20 pixels a side, and in colour if any of the first few is."""
    from weighup.features.images import shape_of

    seen = encode_each(
        [table.folder / cell for cell in cells.gather_every(1 + len(cells) // 20)],
        shape_of,
        "a picture",
    )[0]
    height, width, colour = np.max([(1, 1, False), *filter(None, seen)], axis=0).tolist()
    return min(height, 20), min(width, 20), bool(colour)
