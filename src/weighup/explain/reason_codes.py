"""Reasons as stable codes and in the user's own words, such as a letter to an applicant needs.

A code belongs to a column and not to a model, so it stays the same through updates and refits.
"""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.files import decode, display_name, read_bytes
from weighup.data.names import find_name, match_labels
from weighup.dataset.batch import Embeddings
from weighup.errors import InputError, listing
from weighup.explain.contrast import Contrast
from weighup.explain.contributions import Contributions, Explainer
from weighup.numerics.threads import in_parallel, row_blocks

_SEPARATOR = "; "
_EXAMPLE = 'Write [reasons], and below it: income = { code = "R1", text = "Income too low" }'


@dataclass(frozen=True, eq=False)
class ReasonCodes:
    """Columns may share a code, and then give one reason.

    `of_column` has each of a model's columns' place among the `codes` and `texts`. With `only`,
    the cases that get other actions have no reasons.
    """

    codes: list[str]
    texts: list[str]
    of_column: np.ndarray
    only: list[str] | None

    @classmethod
    def of(cls, given: Any, columns: list[str], actions: list[str]) -> "ReasonCodes":
        """From a TOML file, or its content as a dict, for a model with these columns."""
        content = _read(given) if isinstance(given, str | os.PathLike) else dict(given)
        if not isinstance(content.get("reasons"), Mapping):
            content = {"reasons": content}
        if unknown := content.keys() - {"reasons", "only"}:
            raise InputError(f"The reason codes have {listing(sorted(unknown))}. {_EXAMPLE}")
        entries = {str(name): entry for name, entry in content["reasons"].items()}
        names = [find_name(column, list(entries)) for column in columns]
        if missing := [column for column, name in zip(columns, names, strict=True) if not name]:
            raise InputError(f"There is no reason code for {listing(missing)}. {_EXAMPLE}")

        wording: dict[str, str] = {}
        of_column = []
        for name in filter(None, names):
            code, text = _entry(name, entries[name])
            if wording.setdefault(code, text) != text:
                raise InputError(f"The reason code {code!r} has two texts. Give it one.")
            of_column.append(list(wording).index(code))
        only = _actions(content.get("only"), actions)
        return cls(list(wording), list(wording.values()), np.array(of_column), only)

    def columns_for(
        self,
        explainer: Explainer,
        rows: tuple[np.ndarray, Embeddings, np.ndarray],
        scores: np.ndarray,
        contrast: Contrast | None,
        count: int,
        actions: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """`decide`'s "reasons" and "reason_codes". `rows` are inputs, embeddings and offsets."""
        inputs, embeddings, offset = rows
        if not count or not len(offset):
            return {name: np.full(len(offset), None) for name in ("reasons", "reason_codes")}
        ranks = min(count + len(self.of_column) - len(self.codes), len(self.of_column))

        def of_block(block: slice) -> Contributions:
            own = np.ascontiguousarray(inputs[:, block])
            against = contrast and contrast.take(block)
            return explainer.strongest(
                own, embeddings, offset[block], scores[:, block], against, ranks
            )

        blocks = row_blocks(len(offset), 4 * len(inputs) * len(scores))
        found = Contributions.joined(list(in_parallel(of_block, blocks)))
        # As in ordinary reasons, a change that is too small for words is none.
        changes = (part.ravel() for part in (found.now, found.without, found.quantity))
        amounts = [phrase.amounts for phrase in explainer.outcome.change_phrases(*changes)]
        is_reason = ~np.isnan(amounts).all(axis=0).reshape(found.column.shape)
        if self.only is not None:
            is_reason &= np.isin(actions, self.only)
        places = np.where(is_reason, self.of_column[found.column], -1)

        # Few different lists occur, so each is worded once.
        lists, of_row = np.unique(places, axis=1, return_inverse=True)
        chosen = [[at for at in dict.fromkeys(own) if at >= 0][:count] for own in lists.T.tolist()]
        columns = {}
        for name, words in (("reasons", self.texts), ("reason_codes", self.codes)):
            texts = [_SEPARATOR.join(words[at] for at in own) or None for own in chosen]
            columns[name] = np.array(texts, dtype=object)[of_row.ravel()]
        return columns


def _read(path: Any) -> dict[str, Any]:
    name = display_name(path)
    try:
        return tomllib.loads(decode(read_bytes(path, "file of reason codes"), name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}. {_EXAMPLE}") from error


def _entry(name: str, entry: Any) -> tuple[str, str]:
    """A text alone has its column's name for a code."""
    parts = entry if isinstance(entry, Mapping) else {"text": entry}
    code, text = parts.get("code", name), parts.get("text")
    if parts.keys() - {"code", "text"} or not isinstance(text, str) or not text.strip():
        raise InputError(f"The reason for {name!r} needs a text, and may have a code. {_EXAMPLE}")
    if not isinstance(code, str | int) or not str(code).strip() or ";" in str(code):
        raise InputError(f"The code for {name!r} must be a word or a number, with no ';' in it.")
    return str(code), text


def _actions(only: Any, actions: list[str]) -> list[str] | None:
    if only is None:
        return None
    given = only if isinstance(only, list | tuple) else [only]
    places = match_labels(given, actions)
    if min(places, default=-1) < 0:
        raise InputError(f"'only' must name some of the actions {listing(actions) or 'of costs'}.")
    return [actions[place] for place in places]
