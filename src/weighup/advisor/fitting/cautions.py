"""What a fit tells the user about the data, and about the rules that it applied."""

from dataclasses import astuple

import numpy as np

from weighup.advisor.fitting.history_hint import history_hint
from weighup.advisor.fitting.learning import Learned
from weighup.advisor.fitting.past_cases import PastCases
from weighup.advisor.fitting.refitting import sampling_sentence
from weighup.assessment.intervals import Interval
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.ensemble.members.base import Recipe
from weighup.errors import listing
from weighup.features.column_names import is_id_name, names_a_subject
from weighup.guards.personal_traits import trait_caution
from weighup.guards.ripeness import unripe_caution
from weighup.guards.shift import differing
from weighup.wording import amount, counted, percent


def cautions(learned: Learned, influences: list[float], if_known: Interval | None) -> list[str]:
    past, batch, recipe = learned.past, learned.batch, learned.fitter.recipe
    sentences = [
        sampling_sentence(learned),
        *past.dataset.outcome.left_out(past.whole.table),
        *_of_time(learned),
        unripe_caution(past.dataset),
        *_of_people(past, if_known),
        None if past.history and past.history.aggregations else history_hint(past.dataset),
        *(sentence for column, cells in batch.by_column() for sentence in column.cautions(cells)),
        _of_codes(past, batch),
        *_of_privacy(past.dataset, batch, recipe),
        _of_unlabelled_rows(past, batch),
        trait_caution(batch.columns, influences),
        *_of_rules(past),
    ]
    return [sentence for sentence in sentences if sentence]


def how_tested(learned: Learned) -> str:
    roles, schedule = learned.past.dataset.roles, learned.fitter.schedule
    if not roles.time:
        each = f"each {roles.group or 'case'} by a model that never saw it"
        return each if schedule.is_jackknife else f"{len(learned.tested_rows()[0]):,} rows, {each}"
    earlier = "the" if schedule.forward == 1 else f"{schedule.forward:.0%} of the"
    forward = f"the later half by {roles.time}, each period by a model of {earlier} earlier ones"
    return f"{forward} that never saw the same {roles.group}" if roles.group else forward


def _of_time(learned: Learned) -> list[str]:
    dataset = learned.past.dataset
    time = dataset.roles.time
    if time is None or dataset.times is None:
        return []
    sentences = []
    if "time" in dataset.roles.found:
        sentences.append(
            f"Took {time!r} for the time of each case. If that is wrong, name another column "
            "with --time, or say --time none."
        )
    if dataset.test_times is not None and (young := int(np.isinf(dataset.test_times).sum())):
        sentences.append(
            f"The newest {counted(young, 'case')} are learned from, but are too young to test on."
        )
    if time in learned.batch.names:
        by_shape = {
            "none": f"{dataset.outcome.no_trend_sentence(time)} --keep asks for one.",
            "level": f"Past the last {time!r}, the level stays where it was then.",
            "line": f"The trend in {time!r} goes on for a quarter of its span, then stays.",
        }
        sentences.append(by_shape[learned.shape])
    return sentences


def _of_people(past: PastCases, if_known: Interval | None) -> list[str]:
    group = past.dataset.roles.group
    if "group" not in past.dataset.roles.found:
        return []
    sentences = [
        f"Took {group!r} for whose each case is: it is no input, and the figures are for new ones. "
        "If that is wrong, name another column with --group, or say --group none."
    ]
    if if_known is None:
        return sentences
    if past.can_count_money:
        value, low, high = (amount(each, if_known.value) for each in astuple(if_known))
        gain = f"save {value} a case ({low} to {high})"
    else:
        gain = f"do {percent(if_known.value)} better than a constant forecast"
    return [
        *sentences,
        f"If the same ones come back, and their earlier outcomes are known by then, a model that "
        f"knows each {group!r} would {gain}. Fit it with --keep {group!r}.",
    ]


def _of_codes(past: PastCases, batch: Batch) -> str | None:
    codes = [
        column.name
        for column in batch.columns
        if column.level_count
        and column.name not in past.kinds
        and not is_id_name(column.name)
        and batch.table.kind(column.name) == "number"
    ]
    if not codes:
        return None
    return f"Took the numbers in {listing(codes)} for codes. For a quantity, say --as COL=number."


def _of_privacy(dataset: Dataset, batch: Batch, recipe: Recipe) -> list[str]:
    if recipe.keeps_rows:
        return ["The model file holds the training rows, and the reasons quote them."]
    who = "people" if dataset.roles.group else "rows"
    withheld: dict[str | None, list[str]] = {}
    revealing = []
    for column in batch.columns:
        if column.name not in dataset.roles.keep:
            withheld.setdefault(column.withheld_when_rare, []).append(column.name)
            continue
        has_rare = column.without_rare(dataset.table, dataset.holders) is not column
        if has_rare or (column.level_count and names_a_subject(column.name)):
            revealing.append(column.name)

    sentences = []
    if "values" in withheld:
        sentences.append(
            f"In {listing(withheld['values'])}, values that under five {who} share have no effect "
            "of their own, and are not stored."
        )
    if "words" in withheld:
        sentences.append(
            f"In {listing(withheld['words'])}, words that under five {who} use are not stored."
        )
    if revealing:
        sentences.append(
            f"Because of --keep, the model file holds every value of {listing(revealing)} and its "
            "effect, even one person's own. It may reveal their outcomes."
        )
    return sentences


def _of_unlabelled_rows(past: PastCases, batch: Batch) -> str | None:
    names = differing(batch.columns, past.whole.table, past.unlabelled)
    if not names:
        return None
    return (
        f"The rows without an outcome differ from the others in {listing(names, 3)}. The model has "
        "seen few cases like them, and its savings may not hold there."
    )


def _of_rules(past: PastCases) -> list[str]:
    outcome, roles = past.dataset.outcome, past.dataset.roles
    sentences = []
    if past.real_shares:
        focus = outcome.focus
        sentences.append(
            f"Chances and savings are corrected from {percent(past.dataset.label_shares[focus])} "
            f"{outcome.label_words[focus]} in the table to {percent(past.real_shares[focus])} in "
            "real life."
        )
    sentences += outcome.cautions()
    if roles.exposure:
        sentences.append(f"Counts are in proportion to {roles.exposure!r}.")
    sentences += [f"As {name!r} rises, {outcome.subject} never falls." for name in roles.increasing]
    sentences += [f"As {name!r} rises, {outcome.subject} never rises." for name in roles.decreasing]
    sentences += [f"Kept {name!r} out of the model and its reasons." for name in roles.protect]
    return sentences
