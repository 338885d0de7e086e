"""The main job: from a table of past cases and their costs to an advisor."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal

from weighup.advisor.advisor import Advisor
from weighup.advisor.fitting.assembly import assemble
from weighup.advisor.fitting.learning import learn
from weighup.advisor.fitting.options import FitOptions, Names, as_list
from weighup.advisor.fitting.past_cases import read_past_cases
from weighup.advisor.fitting.refitting import final_stack
from weighup.advisor.fitting.unripe_cases import ripe_pieces
from weighup.advisor.provenance import provenance_of
from weighup.data.names import declared_order, find_name
from weighup.data.pieces import Pieces, open_pieces
from weighup.data.read import read_table
from weighup.dataset.dataset import MOST_COLUMNS
from weighup.dataset.sampling import TableSample, draw, rows_for_classes
from weighup.decisions.costs import Costs
from weighup.outcomes.base import Span
from weighup.progress import Progress
from weighup.ranking.queries import ALL_ROWS

#: What Python has in place of some of the command's flags.
_FLAGS_ONLY = {
    "out": "Write the model with advisor.save(path).",
    "report": "Write the page with wu.report(advisor, path).",
}


def fit(
    data: Any,
    target: str,
    costs: Any = None,
    *,
    action: str | None = None,
    propensity: str | None = None,
    duration: str | None = None,
    ongoing: Any = None,
    within: Span | None = None,
    entry: str | None = None,
    history: Names = (),
    join: Any = None,
    known_after: Any = None,
    as_of: Any = None,
    among: str | None = None,
    model: str = "best",
    outcome: str | None = None,
    order: str | Iterable[Any] | None = None,
    exposure: str | None = None,
    drop: Names = (),
    keep: Names = (),
    weight: str | None = None,
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    increasing: Names = (),
    decreasing: Names = (),
    protect: Names = (),
    rates: Mapping[Any, float | str] | None = None,
    kinds: Mapping[str, str] | None = None,
    encoders: Mapping[str, Any] | None = None,
    sample_rows: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
    progress: bool = True,
    **reading: Any,
) -> Advisor:
    """Learn from past cases, and measure on held-out ones what that would save.

    Parameters
    ----------
    data : A file, a folder, a pattern, a `Query` or a data frame, Dask's included.
    target : The column that holds the outcome. Rows without one are left out.
    costs : A path, a dict or a `Costs`. Without them the advisor predicts, and cannot decide.
    action : The column that says what was done to each past case, if that changes the outcome.
    propensity : The column with each case's known chance of the action that it got, if logged.
    duration : The column that says how long each case was watched, if the outcome takes time.
    ongoing : The target's value, or a list of them, for a case that had not ended by then.
    within : The span of time that the chances are for: a number in the units of the duration, text
        such as "2 years", or a `timedelta`.
    entry : The column that says how long each case had run before it came to be watched.
    history : Key columns, such as the card. Each case is described by its key's earlier rows.
    join : Other tables to describe each case by: a `Join`, "TABLE on KEY [at TIME]", or a list.
    known_after : How long after its case an outcome is known: "36h", "7d", "6mo", a timedelta, or
        a number of periods. Newer cases are left out, and a history may then use the outcomes.
        By default the newest cases are left out only if their outcomes are plainly not all in.
    as_of : When the outcomes were recorded, if that was later than the table's last row.
    among : The column whose rows with one value compete, such as the answers to a query. Each row
        is compared with its rivals, and gets a `rank` among them.
    model : "best", "additive", "linear", "neighbors", "trees" or "network".
    outcome : "class", "ordered", "count", "number" or "time". By default it is told from the data.
    order : The ordered outcomes, lowest first: a list, or one text with commas.
    exposure : The column that a count is in proportion to, such as years insured.
    drop : Columns to keep out of the model.
    keep : Columns to use as they are, though the guards would not.
    weight : The column that says how many cases each row stands for.
    group : The column that says whose each case is. The test is on new ones. By default it is
        looked for, and "none" or False says that there is none.
    time : The column that dates the cases. The test is on later ones. It is found as `group` is.
    increasing, decreasing : Columns with which the prediction may only rise, or only fall.
    protect : Columns to keep out of the model and its reasons, and to report results by.
    rates : Outcomes' shares in real life, if the table over-samples them: {"fraud": "0.5%"}.
    kinds : What some columns hold, if they were taken for something else: {"notes": "text"}.
    encoders : For some columns of text, pictures or videos, another pretrained encoder than the
        usual: a name on the Hugging Face hub, a folder, or "none".
    sample_rows : The most rows to hold. By default, as many as memory allows, to 2,000,000.
    scheduler : A Dask scheduler's address or client, on which a large table is read.
    seed : Fixes how the cases are divided.
    progress : Whether a long fit says on standard error how far it is.
    reading : The options of `read_table`.

    >>> from sklearn.datasets import load_breast_cancer
    >>> cases = load_breast_cancer(as_frame=True).frame
    >>> advisor = fit(cases, "target", {"treat": {0: 0, 1: 1}, "wait": {0: 10, 1: 0}})
    >>> advisor.decide(cases.head(2))["action"].tolist()
    ['treat', 'treat']
    """
    if order is None and outcome == "ordered":
        order = _order_in_frame(data, str(target))
    _refuse_unknown_keywords(reading)
    asked = options = FitOptions(
        model=model,
        outcome=outcome,
        order=order.split(",") if isinstance(order, str) else [*map(str, order or ())],
        exposure=exposure,
        drop=[drop] if isinstance(drop, str) else list(drop or ()),
        keep=keep,
        weight=weight,
        group=group,
        time=time,
        increasing=increasing,
        decreasing=decreasing,
        protect=protect,
        rates=rates or {},
        kinds=kinds or {},
        encoders=encoders or {},
        sample_rows=sample_rows,
        seed=seed,
        action=action,
        propensity=propensity,
        duration=duration,
        ongoing=_labels(ongoing),
        within=within,
        entry=entry,
        history=as_list(history),
        join=join,
        known_after=known_after,
        as_of=as_of,
        among=among,
    )
    costs = None if costs is None else Costs.of(costs)
    most_columns = MOST_COLUMNS + len(options.drop)
    with (
        open_pieces(data, [str(target)], scheduler, most_columns=most_columns, **reading) as pieces,
        Progress("Learning", progress) as meter,
        ExitStack() as stack,
    ):
        notes = []
        if options.has_stage:
            from weighup.advisor.fitting.histories import planned

            plan = stack.enter_context(planned(pieces, str(target), costs, options, reading))
            pieces, options, notes = plan.pieces, plan.options, plan.notes
        seed, most_rows = int(options.seed), options.most_rows
        if options.among is not None:
            from weighup.advisor.fitting import rivalry

            pieces, options, on_rivals = rivalry.planned(pieces, str(target), costs, options)
            notes, most_rows = [*notes, *on_rivals], ALL_ROWS  # it has sampled whole queries
        sample = draw(pieces, str(target), most_rows, seed, options.labelling_columns)
        advisor = _fit_sample(sample, pieces, str(target), costs, options, meter)
    columns = [advisor.outcome.name, *advisor.model.column_names]
    record = provenance_of(data, sample.table, columns, asked)
    cautions = [*notes, *advisor.summary.cautions]
    summary = replace(advisor.summary, cautions=cautions, provenance=[record])
    return replace(advisor, summary=summary)


def _labels(given: Any) -> list[str]:
    """One label, such as "Current" or 0, or several, as a list of texts."""
    if given is None:
        return []
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(label) for label in ([given] if is_one else given)]


def _order_in_frame(data: Any, target: str) -> list[Any] | None:
    """The order that a data frame declares for the categories of the target column, if any."""
    names = [name for name in getattr(data, "columns", ()) if isinstance(name, str)]
    own_name = find_name(target, names)
    return declared_order(data[own_name]) if own_name else None


def _fit_sample(
    sample: TableSample,
    pieces: Pieces,
    target: str,
    costs: Costs | None,
    options: FitOptions,
    meter: Progress,
) -> Advisor:
    recipe, seed = options.recipe, int(options.seed)
    if options.action:
        from weighup.advisor.fitting.actions import fit_actions

        return Advisor(*fit_actions(sample, target, costs, options, meter.advance))
    past = read_past_cases(sample, target, costs, options)
    notes = []
    if ripe := ripe_pieces(past, pieces, options):
        pieces, notes = ripe[0], [ripe[1]]
        most_rows = options.most_rows if options.among is None else ALL_ROWS
        sample = draw(pieces, target, most_rows, seed, options.labelling_columns)
        past = read_past_cases(sample, target, costs, options)
    room = rows_for_classes(len(sample.table.columns), len(past.dataset.outcome.labels))
    if room and len(sample.table) > room and not options.sample_rows and options.among is None:
        sample = draw(pieces, target, room, seed, options.labelling_columns)
        past = read_past_cases(sample, target, costs, options)

    part = 1.0 if sample.is_whole else 0.5  # of the work, that is done on the sample
    learned = learn(past, recipe, seed, lambda share: meter.advance(part * share))
    stack = final_stack(learned, pieces, lambda share: meter.advance((1 - part) * share))
    model, policy, summary = assemble(learned, stack, options.model)
    return Advisor(model, policy, replace(summary, cautions=[*notes, *summary.cautions]))


def _refuse_unknown_keywords(reading: Mapping[str, Any]) -> None:
    """A mistyped keyword lands in `reading`, where Python would blame an inner function."""
    for keyword in reading:
        if keyword in inspect.signature(read_table).parameters:
            continue
        close = difflib.get_close_matches(keyword, inspect.signature(fit).parameters, n=1)
        hint = f"Did you mean {close[0]}=?" if close else "help(wu.fit) lists them."
        raise TypeError(f"fit() has no keyword {keyword!r}. {_FLAGS_ONLY.get(keyword, hint)}")
