"""What a fit tells the user about the data, and about the rules that it applied."""

from dataclasses import astuple

import numpy as np

from weighup.advisor.fitting.learning import Learned, Recipe
from weighup.advisor.fitting.past_cases import Past
from weighup.assessment.intervals import Interval
from weighup.dataset.batch import Batch
from weighup.dataset.roles import Roles
from weighup.errors import listing
from weighup.explain.effects import Effect
from weighup.features.column_names import is_id_name, names_a_subject
from weighup.features.columns.cell_notes import problems_of
from weighup.features.columns.embedded import KINDS
from weighup.features.missing_codes import coded_rows
from weighup.features.privacy import without_rare
from weighup.guards.personal_traits import trait_caution
from weighup.guards.ripeness import unripe_caution
from weighup.guards.shift import differing
from weighup.wording import amount, counted, percent


def cautions(
    learned: Learned, recipe: Recipe, effects: list[Effect], if_known: Interval | None
) -> list[str]:
    past, batch = learned.past, learned.batch
    sentences = [
        _of_sampling(past, recipe.model),
        *past.outcome.left_out(past.whole),
        *_of_time(learned),
        *_of_people(past, if_known),
        *_of_cells(batch),
        _of_codes(batch, recipe),
        *_of_privacy(past, batch, recipe),
        _of_unlabelled_rows(past, batch),
        trait_caution(batch.columns, [effect.influence for effect in effects]),
        *_of_rules(past, recipe.real_shares),
    ]
    return [sentence for sentence in sentences if sentence]


def how_tested(roles: Roles) -> str:
    if not roles.time:
        return f"each {roles.group or 'case'} by a model that never saw it"
    forward = f"the later half by {roles.time}, each period by a model of the earlier ones"
    return f"{forward} that never saw the same {roles.group}" if roles.group else forward


def _of_sampling(past: Past, model: str) -> str | None:
    if past.drawn.is_whole:
        return None
    sample = f"a sample of {len(past.rows):,} rows"
    if np.ptp(past.drawn.weight):
        sample += ", with more of the rare outcomes"
    told = {
        "best": f"The additive model learned from every row. The trees and the test used {sample}.",
        "additive": f"The curves were fitted to every row. The knots and the test used {sample}.",
        "linear": f"The lines were fitted to every row. The test used {sample}.",
    }
    return told.get(model, f"The model and the test used {sample}.")


def _of_time(learned: Learned) -> list[str | None]:
    past, roles = learned.past, learned.past.roles
    if (times := roles.times(past.table)) is None:
        return []
    sentences: list[str | None] = []
    if "time" in roles.found:
        sentences.append(
            f"Took {roles.time!r} for the time of each case. If that is wrong, name another column "
            "with --time, or say --time none."
        )
    if roles.time in learned.batch.names:
        subject = "The odds get" if past.outcome.labels else f"{past.outcome.name} gets"
        why = (
            "as the newest cases have had the least time to turn out"
            if past.outcome.labels
            else "as none helped to forecast"
        )
        told = {
            "none": f"{subject} no trend in {roles.time!r}, {why}. --keep asks for one.",
            "level": f"Past the last {roles.time!r}, the level stays where it was then.",
            "line": f"The trend in {roles.time!r} goes on for a quarter of its span, then stays.",
        }
        sentences.append(told[learned.shape])
    return [*sentences, unripe_caution(past.outcome, past.rows.y, past.rows.weight, times)]


def _of_people(past: Past, if_known: Interval | None) -> list[str]:
    group = past.roles.group
    if "group" not in past.roles.found:
        return []
    sentences = [
        f"Took {group!r} for whose each case is: it is no input, and the figures are for new ones. "
        "If that is wrong, name another column with --group, or say --group none."
    ]
    if if_known is None:
        return sentences
    if past.case_costs:
        value, low, high = (amount(each, if_known.value) for each in astuple(if_known))
        gain = f"save {value} a case ({low} to {high})"
    else:
        gain = f"do {percent(if_known.value)} better than a constant forecast"
    return [
        *sentences,
        f"If the same ones come back, and their earlier outcomes are known by then, a model that "
        f"knows each {group!r} would {gain}. Fit it with --keep {group}.",
    ]


def _of_cells(batch: Batch) -> list[str]:
    """Columns of text or media, and cells that count as missing."""
    table, sentences = batch.table, []
    for column, reading in zip(batch.columns, batch.readings, strict=True):
        name, odd = column.name, reading.unreadable
        if column.content:
            sentences.append(
                f"Took {name!r} for {KINDS[column.content.kind]}. If that is wrong, say what it is "
                "with --as."
            )
        if len(odd) and not column.levels:
            cell, line = table.text(name, odd)[0][:200], table.line(odd[0])
            cells = counted(len(odd), "cell")
            sentences.append(
                f"In {name!r}, {cells} counted as missing. In row {line}, {cell!r} "
                f"{problems_of(reading)[0]}."
                if column.content
                else f"In {name!r}, {cells} with no {column.kind} counted as missing, such as "
                f"{cell!r} in row {line}."
            )
        if column.missing_codes:
            rows = coded_rows(table, name, column.unit, column.missing_codes)
            sentences.append(
                f"{name!r} counts as missing in {rows} is taken for no real value. If it is one, "
                f"fit with --keep {name}."
            )
    return sentences


def _of_codes(batch: Batch, recipe: Recipe) -> str | None:
    codes = [
        column.name
        for column in batch.columns
        if column.levels
        and column.name not in recipe.kinds
        and not is_id_name(column.name)
        and batch.table.kind(column.name) == "number"
    ]
    if not codes:
        return None
    return f"Took the numbers in {listing(codes)} for codes. For a quantity, say --as COL=number."


def _of_privacy(past: Past, batch: Batch, recipe: Recipe) -> list[str]:
    who = "people" if past.roles.group else "rows"
    if recipe.model == "neighbors":
        return ["The model file holds the training rows, and the reasons quote them."]
    sentences = []
    if pooled := [column.name for column in batch.columns if column.rare_share]:
        sentences.append(
            f"In {listing(pooled)}, values that under five {who} share have no effect of their "
            "own, and are not stored."
        )
    worded = [
        column.name
        for column in batch.columns
        if column.content and column.content.vocabularies and column.name not in past.roles.keep
    ]
    if worded:
        sentences.append(
            f"In {listing(worded)}, words that under five {who} use are neither learned nor stored."
        )
    kept = [
        column.name
        for column in batch.columns
        if column.name in past.roles.keep
        and (
            without_rare(column, past.table, past.holders) is not column
            or (column.levels and names_a_subject(column.name))
        )
    ]
    if kept:
        sentences.append(
            f"Because of --keep, the model file holds every value of {listing(kept)} and its "
            f"effect, even one person's own. It may reveal their outcomes."
        )
    return sentences


def _of_unlabelled_rows(past: Past, batch: Batch) -> str | None:
    names = past.unlabelled.any() and differing(batch.columns, past.whole, past.unlabelled)
    if not names:
        return None
    return (
        f"The rows without an outcome differ from the others in {listing(names, 3)}. The model has "
        "seen few cases like them, and its savings may not hold there."
    )


def _of_rules(past: Past, real_shares: np.ndarray | None) -> list[str]:
    outcome, roles, sentences = past.outcome, past.roles, []
    label = outcome.labels[outcome.focus] if outcome.labels else None
    if real_shares is not None:
        sentences.append(
            f"Chances and savings are corrected from {percent(past.class_shares[outcome.focus])} "
            f"{label} in the table to {percent(real_shares[outcome.focus])} in real life."
        )
    if outcome.kind == "ordered":
        sentences.append(f"The outcomes rise in the order {listing(outcome.labels, 12)}.")
    if roles.exposure:
        sentences.append(f"Counts are in proportion to {roles.exposure!r}.")
    subject = f"the chance of {label}" if label else outcome.name
    for names, verb in ((roles.increasing, "falls"), (roles.decreasing, "rises")):
        sentences += [f"As {name!r} rises, {subject} never {verb}." for name in names]
    return sentences + [
        f"Kept {name!r} out of the model and its reasons." for name in roles.protect
    ]
