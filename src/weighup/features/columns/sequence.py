"""A column of DNA, RNA or protein sequences, as their short motifs.

Where the sequences are about equally long, one view has each motif at its place from the start.
The other always has the motifs wherever they occur (k-mers).
"""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.column_names import words_of
from weighup.features.columns.base import Column, Pushes, RawColumn
from weighup.features.columns.embedded import Embedded, Embedding
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.motifs import AMINO_ACIDS, BASES, Letters, Motifs
from weighup.features.privacy import Holders
from weighup.features.views import Views, commonest

_NUCLEOTIDES = "ACGTUNRYSWKMBDHV"  # with the codes for a base that is in doubt
#: Words of a column's name that vouch for short sequences: of either kind, and of each.
_EITHER_NAME = r"seqs?|sequences?|motifs?|[a-z]?mers?"
_BASES_NAME = rf"{_EITHER_NAME}|(c|g|m|t|r|mi|si|sh|sg|cr)?[dr]na|oligos?|primers?|guides?|spacers?"
_PROTEIN_NAME = rf"{_EITHER_NAME}|peptides?|proteins?|epitopes?|cdr[a-z]?"
_ALIGNED = 0.95  # the share of the sequences that must have one length
#: Trimmed sequences may still start at one place, if this share is this near the median length.
_NEARLY_ALIGNED, _NEAR = 0.8, 0.25
#: The share of a sequence's letters that may be in doubt, unless the fit often saw more.
_USUAL_DOUBT = 0.1
#: The sizes of the motifs that are learned at their places, and of those learned anywhere.
_PLACED = {BASES: (1, 2, 3), AMINO_ACIDS: (1, 2)}
_ANYWHERE = {BASES: (1, 2, 3, 4, 5, 6), AMINO_ACIDS: (1, 2, 3)}
_LONGEST_ALIGNED = 10_000
_LONGEST_NAMED = 12
_PART_OF_MOTIF = 0.3  # of the peak's push, which a neighbour needs to be named with it


@dataclass(frozen=True, eq=False)
class SequenceColumn(Embedded):
    """`length` is that of aligned sequences, or 0. There is a view for each of the `motifs`.

    A motif under letters in doubt would count as absent, so `most_doubt` limits their share.
    """

    description: ClassVar[str] = "DNA, RNA or protein sequences"

    alphabet: str
    length: int
    most_doubt: float
    motifs: list[Motifs]

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        if raw.sample.is_empty():
            return False
        cells = _bare(raw.sample)
        used = set("".join(_starts(cells)))
        if _are_nucleotides(cells):
            least = 5 if _is_named(raw.name, _BASES_NAME) else 12
            letters = _NUCLEOTIDES
            if len(used & set("ACGTU")) < 3:  # such as a register of absent and tardy
                return False
        else:
            # Prose has B, O and U, which no protein has. Short words may lack them by chance, and
            # codes are made without them and without I.
            least = 5 if _is_named(raw.name, _PROTEIN_NAME) else 20
            letters = AMINO_ACIDS + "X"
            if len(used & set(AMINO_ACIDS)) < 15 or "I" not in used:
                return False
        matches = cells.str.contains(rf"^[{letters}-]{{{least},}}$").to_numpy()
        # A few sequences that each come often are better learned as a category.
        return matches.mean() > 0.9 and raw.distinct > min(0.3 * len(raw.texts), 200)

    @classmethod
    def learn_embedding(
        cls, name: str, missing_share: float, table: Table, cells: pl.Series
    ) -> tuple[Self, Embedding]:
        bare = _bare(cells)
        alphabet = BASES if _are_nucleotides(bare.head(1000)) else AMINO_ACIDS
        column = cls(name, missing_share, alphabet, 0, 1.0, [])
        problems = column._problems(bare)
        if 2 * len(problems) >= len(cells):
            example = [f"{cells[place][:60]!r} {why}" for place, why in problems.items()][:1]
            raise InputError(
                f"{table.name}, column {name!r}: most cells are no sequences. For one, "
                f"{(example or ['it is blank'])[0]}. Correct them, or use --drop or --as."
            )
        sound = bare.filter(~np.isin(np.arange(len(bare)), list(problems)))
        motifs = [Motifs.learn(Letters.of(sound, alphabet), _ANYWHERE[alphabet], are_placed=False)]
        length, placed = _with_common_start(sound)
        if placed is not None:
            motifs.append(Motifs.learn(Letters.of(placed, alphabet), _PLACED[alphabet], True))
        most_doubt = max(_USUAL_DOUBT, float(np.quantile(column._doubt(sound), 0.99)))
        column = replace(column, length=length, most_doubt=most_doubt, motifs=motifs)
        return column, column.embed(table, cells)

    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        bare = _bare(cells)
        problems = self._problems(bare)
        if problems:
            bare = bare.scatter(list(problems), "")
        letters = Letters.of(bare, self.alphabet)
        return Embedding(Views([each.features(letters) for each in self.motifs]), problems)

    def _doubt(self, bare: pl.Series) -> np.ndarray:
        """The share of each sequence's letters that are not known, such as N among bases."""
        known = self.alphabet + "U" if self.alphabet == BASES else self.alphabet
        counts = bare.str.count_matches(f"[^{known}-]").to_numpy()
        return counts / np.maximum(bare.str.len_chars().to_numpy(), 1)

    def _problems(self, bare: pl.Series) -> dict[int, str]:
        is_protein = self.alphabet == AMINO_ACIDS
        allowed = "A-Z*" if is_protein else _NUCLEOTIDES
        noun = "amino acid" if is_protein else "base"
        problems = {}
        lengths = bare.str.len_chars().to_numpy()
        doubt = self._doubt(bare)
        for place in np.flatnonzero(doubt > self.most_doubt).tolist():
            problems[place] = f"has {doubt[place]:.0%} of its {noun}s in doubt"
        if self.length:
            for place in np.flatnonzero(lengths != self.length).tolist():
                problems[place] = (
                    f"has {lengths[place]:,} letters, where the aligned ones have {self.length:,}"
                )
        for place in (~bare.str.contains(f"[{self.alphabet}U]")).arg_true():
            problems[place] = f"has no known {noun}"
        strays = bare.str.extract(f"([^{allowed}-])")
        for place in strays.is_not_null().arg_true():
            problems[place] = f"has {strays[place]!r}, which is no {noun}"
        return dict(sorted(problems.items()))

    def with_most_features(self, table: Table, count: int) -> Column:
        views = self.read(table, self.name).items[0].features.parts
        marks = commonest([view.sign().sum(axis=0) for view in views], count)
        return replace(self, motifs=list(map(Motifs.only, self.motifs, marks)))

    def without_rare(self, table: Table, holders: Holders) -> Column | None:
        reading = self.read(table, self.name)
        views = reading.items[0].features.parts
        shared = [holders.count_tokens(reading.values, view) >= FEWEST_SHARING for view in views]
        if all(kept.all() for kept in shared):
            return self
        pairs = zip(self.motifs, shared, strict=True)
        motifs = [each.only(kept) for each, kept in pairs if kept.any()]
        return replace(self, motifs=motifs) if motifs else None

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        """The stretch of each sequence that pushes hardest the way that the whole of it does."""
        start = super().quote(name, cells.str.head(40), pushes)
        if pushes is None or cells.is_empty():
            return start
        bare = _bare(cells.fill_null(""))
        if problems := self._problems(bare):
            bare = bare.scatter(list(problems), "")
        letters = Letters.of(bare, self.alphabet)
        outputs = pushes.output % pushes.coef.shape[1]
        ends = np.cumsum([len(each.codes) for each in self.motifs])
        credit = np.zeros(len(letters.codes))
        for motifs, coef in zip(self.motifs, np.split(pushes.coef, ends[:-1]), strict=True):
            credit += motifs.credit(letters, coef, outputs)

        named: list[str | None] = []
        for text, own, sign in zip(bare, letters.by_sequence(credit), pushes.sign, strict=True):
            span = _strongest_span(sign * own)
            if span is None:
                named.append(None)
                continue
            first, last = span
            place = f"{first + 1}" if first == last else f"{first + 1}-{last + 1}"
            named.append(f"{name} has '{text[first : last + 1]}' at {place}")
        return pl.Series(named, dtype=pl.String).fill_null(start)


def _bare(cells: pl.Series) -> pl.Series:
    """In capitals, without a FASTA header, spaces, the marks 5' and 3', or a final stop."""
    cells = cells.str.replace(r"^>[^\n]*\n", "").str.replace_all(r"\s+", "")
    cells = cells.str.replace(r"^5['\u2019\u2032]-?", "").str.replace(r"-?3['\u2019\u2032]$", "")
    return cells.str.strip_chars_end("*").str.replace_all(".", "-", literal=True).str.to_uppercase()


def _with_common_start(sound: pl.Series) -> tuple[int, pl.Series | None]:
    """The aligned length or 0, and the sequences to learn places from, if there are any."""
    lengths = sound.str.len_bytes().cast(pl.Int64).to_numpy()
    usual = int(np.quantile(lengths, 0.5, method="lower"))
    if usual > _LONGEST_ALIGNED:
        return 0, None
    if np.mean(lengths == usual) >= _ALIGNED:
        return usual, sound.filter(lengths == usual)
    is_near = np.abs(lengths - usual) <= _NEAR * usual
    return 0, sound.filter(is_near) if is_near.mean() >= _NEARLY_ALIGNED else None


def _is_named(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words_of(name))


def _starts(bare: pl.Series) -> pl.Series:
    """The first letters, past the gaps with which an aligned sequence may begin."""
    return bare.str.replace_all("-", "", literal=True).str.head(200)


def _are_nucleotides(bare: pl.Series) -> bool:
    """Nearly all letters are bases, or else most are and the rest are codes for one in doubt."""
    starts = _starts(bare)
    letters = int(starts.str.len_chars().sum())
    bases = int(starts.str.count_matches("[ACGTUN]").sum())
    codes = int(starts.str.count_matches(f"[{_NUCLEOTIDES}]").sum())
    return bases > 0.9 * letters or (bases > 0.7 * letters and codes > 0.99 * letters)


def _strongest_span(pushes: np.ndarray) -> tuple[int, int] | None:
    """The first and last place of the run of letters around the one that pushes most."""
    if not len(pushes) or pushes.max() <= 0:
        return None
    first = last = int(pushes.argmax())
    least = _PART_OF_MOTIF * pushes[first]
    while last - first + 1 < _LONGEST_NAMED:
        before = pushes[first - 1] if first else 0
        after = pushes[last + 1] if last + 1 < len(pushes) else 0
        if max(before, after) < least:
            break
        if before > after:
            first -= 1
        else:
            last += 1
    return first, last
