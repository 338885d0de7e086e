"""One model file, ready to answer cases and to write their lines of the log."""

import math
import os
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

import orjson

from weighup.advisor import results
from weighup.advisor.advisor import Advisor
from weighup.advisor.case_columns import case_columns, is_filled_by_clock
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.single_case import SingleCaseDecider
from weighup.data import decision_log
from weighup.data.decision_log import ACTION, PROPENSITY
from weighup.data.names import find_name
from weighup.data.plain_values import NotPlainError, number_of
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.service.bodies import Record, RefusalError, checked_cell, is_unicode
from weighup.service.exploration import Exploration
from weighup.service.queries import QueryDecider
from weighup.service.settings import Settings
from weighup.service.shared_past import SharedPast
from weighup.service.state import State
from weighup.storage.model_file import from_bytes, model_id

MODEL_ID = "model_id"
DECISION_ID_PATTERN = f"[0-9a-f]{{{decision_log.ID_LENGTH}}}"

_MOST_LAYOUTS = 256
_RECENT_CASES = 200  # in which a shift is sought
_RANDOM_NOTE = "the action was drawn at random"

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class _Key:
    """A case's own key, the name under which it is decided and logged, and if it takes a list."""

    given: str
    name: str
    may_be_list: bool


class ServedModel:
    """It raises an `InputError` for a file that is damaged, or a model that cannot be served."""

    def __init__(self, content: bytes, settings: Settings, state: State) -> None:
        advisor = from_bytes(content, settings.model)
        if not isinstance(advisor, Advisor):
            raise InputError(f"{settings.model} is not a model from 'weighup fit'. Give one.")
        self.id = model_id(content)
        policy = advisor.policy.with_reason_codes(settings.reason_codes, advisor.model)
        uncounted = Decider(advisor.model, policy)
        self.model = model = uncounted.model
        self.costs = uncounted.costs
        self.columns = case_columns(model, self.costs)
        #: If rows compete, it decides in place of the deciders of single cases.
        self.queries = QueryDecider(uncounted, settings) if model.rivals else None
        limits = [] if self.queries else self.costs.limit_of.values()
        is_limited = any(not limit.is_zero for limit in limits)
        has_history = bool(model.history and model.history.histories)
        self.needs_state = is_limited or self.costs.allowance is not None or has_history
        self.has_ids = settings.log is not None or has_history
        self._refuse_unfit(settings)
        for column in model.columns:
            column.load_encoder()
        if self.needs_state:
            state.check()
        self.past = SharedPast(model, settings, state) if model.needs_tables else None

        self.exploration = Exploration(settings.explore) if settings.explore else None
        self.clock_column = next(
            (name for name in model.column_names if is_filled_by_clock(model, name)), None
        )
        self.recent: deque[Record] = deque(maxlen=_RECENT_CASES)
        self._layouts: dict[tuple[str, ...], list[_Key]] = {}
        self._number_columns = [
            column.learned
            for column in self.columns
            if column.learned and column.learned.value_kind == "number"
        ]
        self._logged_action = model.roles.action or self._free_name(ACTION)
        self._logged_propensity = model.roles.propensity or self._free_name(PROPENSITY)

        # A blank case that nothing counts loads the kernels, and shows any fault before a client.
        if self.queries:
            trials = [self._trial_case(), self._trial_case() | self._typical_cells()]
            one_query = [case | {self.queries.among: "trial"} for case in trials]
            self.blank_answer = self.queries.decide(one_query, 1)[0]
            return
        policy = replace(policy, usage=state.usage_for(self.costs))
        self.single = SingleCaseDecider(
            Decider(model, policy), self.exploration.around if self.exploration else None
        )
        self.trial = SingleCaseDecider(uncounted)
        self.blank_answer = self.trial.decide(self._trial_case(), 1, None)
        self.trial.decide(self._trial_case() | self._typical_cells(), 1, None)

    @property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    def _refuse_unfit(self, settings: Settings) -> None:
        if of_files := [column.name for column in self.model.columns if column.opens_files]:
            raise InputError(
                f"The cells of {listing(of_files)} name files, which a client must not make the "
                "server open. Use 'weighup decide', or fit without them."
            )
        if settings.explore and (self.costs.quantity or "between" in self.costs.choice):
            raise InputError(
                "--explore draws one of a list of actions, and these costs set a quantity or have "
                "a range. List the values in [choice], or leave it out."
            )
        if settings.explore and self.costs.allowance:
            raise InputError("Random actions would not keep to the [budget]. Leave --explore out.")
        if (settings.past or settings.join) and not self.model.needs_tables:
            raise InputError("This model has no --history or --join. Leave --past and --join out.")
        reserved = {decision_log.DECISION_ID, decision_log.DECIDED_AT, decision_log.ANSWER}
        needed = [column.name for column in self.columns if column.is_required]
        if settings.log and (taken := reserved.intersection([*needed, self.model.outcome.name])):
            raise InputError(
                f"The log has its own {listing(sorted(taken))}. Rename that column, and fit again."
            )

    def _free_name(self, name: str) -> str:
        """The model's columns keep their names in the log, so that it can read them."""
        is_taken = find_name(name, [*self._names, self.model.outcome.name])
        return decision_log.second_name(name) if is_taken else name

    def _trial_case(self) -> Record:
        case: Record = {column.name: None for column in self.columns if column.is_required}
        case |= dict.fromkeys(self.model.history.derived if self.model.history else [])
        if column := self.model.roles.offset_column:
            case[column] = 1.0
        return case

    def _typical_cells(self) -> Record:
        """Enough to reach the compiled path, which a case with gaps does not take."""
        cells: Record = {column.name: 1.0 for column in self.columns if column.is_required}
        for column in self.model.columns:
            low, high = column.plain_range
            cells[column.name] = column.typical if low <= high else None
        return cells | {each.name: each.levels[0] for each in self.columns if each.levels}

    def _layout(self, keys: tuple[str, ...]) -> list[_Key]:
        """The keys that count, found once for each set of keys. All others are ignored."""
        usable = [key for key in keys if is_unicode(key)]
        layout = []
        for column in self.columns:
            given = find_name(column.name, usable)
            if given is not None:
                layout.append(_Key(given, column.name, column.takes_lists))
            elif column.is_required:
                raise RefusalError(
                    f"The case has no {column.name!r}. Add it, as null if it is unknown.",
                    column.name,
                )
        found = {key.given for key in layout}
        further_ids = results.model_id_columns(self.model, usable)
        layout += [_Key(given, given, False) for given in further_ids if given not in found]
        for name in self.model.outcome.own_columns:
            if given := find_name(name, usable):
                layout.append(_Key(given, name, False))
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        self._layouts[keys] = layout
        return layout

    def _case(self, given: Record, now: datetime) -> Record:
        keys = tuple(given)
        layout = self._layouts.get(keys) or self._layout(keys)
        case = {
            key.name: checked_cell(given[key.given], key.name, key.may_be_list) for key in layout
        }
        if self.past:
            case = self.past.stamped(case)
        if self.clock_column and self.clock_column not in case:
            case[self.clock_column] = now.isoformat(timespec="seconds")
        if case.get(self.model.outcome.name) is not None and self.has_ids:
            self._settle_outcomes([case])  # as a wrong one would make the whole log unreadable
        return case

    def _answer(self, decider: SingleCaseDecider, case: Record, reasons: int) -> Record:
        described = self.past.described(case) if self.past else case
        try:
            answer = decider.decide(described, reasons, None)
        except InputError as error:
            raise self._without_contents(error) from None
        if decider is self.single:
            self.recent.append(described)
        return answer

    def decide(
        self, records: list[Record], reasons: int, now: datetime
    ) -> list[tuple[Record, Record]]:
        """For each of a request's records, the case as it was decided, and its answer."""
        if self.queries:
            cases = _of_each(lambda given: self._case(given, now), records)
            try:
                answers = self.queries.decide(cases, reasons)
            except InputError as error:
                raise self._without_contents(error) from None
            self.recent.extend(cases)
            return [self._completed(*pair) for pair in zip(cases, answers, strict=True)]

        def rehearsed(given: Record) -> Record:
            return self._answer(self.trial, self._case(given, now), 0)

        def decided(given: Record) -> tuple[Record, Record]:
            case = self._case(given, now)
            return self._completed(case, self._answer(self.single, case, reasons))

        if self.past and len(records) > 1:  # a history could not forget those before a refused one
            _of_each(rehearsed, records)
        return _of_each(decided, records)

    def _completed(self, case: Record, answer: Record) -> tuple[Record, Record]:
        """The answer gets what the server adds, and the case joins any history."""
        if self.exploration:
            _add(answer, PROPENSITY, self.exploration.propensity)
            if self.exploration.was_random:
                answer["notes"] = "; ".join(filter(None, [_RANDOM_NOTE, answer["notes"]]))
        _add(answer, MODEL_ID, self.id)
        if self.has_ids:
            _add(answer, decision_log.DECISION_ID, os.urandom(decision_log.ID_LENGTH // 2).hex())
            if self.past:
                self.past.add(answer[decision_log.DECISION_ID], case)
        return case, answer

    def _without_contents(self, error: InputError) -> RefusalError:
        """A reader's message may quote the cell, so only the column's name is passed on."""
        message = str(error)
        places = {name: message.find(repr(name)) for name in self._names if repr(name) in message}
        if not places:
            return RefusalError("The case cannot be read. 'weighup decide' will say why.")
        column = min(places, key=places.__getitem__)
        return RefusalError(
            f"The value of {column!r} cannot be used. Send a plain number, a text, or a date such "
            "as 2024-01-31. 'weighup decide' will say more.",
            column,
        )

    def decision_line(self, case: Record, answer: Record, now: datetime) -> bytes:
        own = {
            decision_log.DECISION_ID: answer[decision_log.DECISION_ID],
            decision_log.DECIDED_AT: now,
        }
        line = own | case | self._spelled_numbers(case)
        if len(line) < len(own) + len(case):  # the case has a key of the same name
            line |= own | {f"{name} (given)": case[name] for name in own if name in case}
        line[self._logged_action] = answer["action"]
        line[self._logged_propensity] = answer[PROPENSITY] if self.exploration else 1.0
        line[decision_log.ANSWER] = answer
        return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

    def _spelled_numbers(self, case: Record) -> Record:
        """The numbers that came as texts such as "1.234,5", as they were read.

        A log's column is read as a whole, so one client's decimal comma would change what another's
        "1,200" means.
        """
        numbers = {}
        for column in self._number_columns:
            cell = case.get(column.name)
            if type(cell) is not str:
                continue
            try:
                number_of(cell, self.model.spelling)
            except NotPlainError:
                (value,) = column.read(self._table({column.name: [cell]}), column.name).values
                if math.isfinite(value):
                    numbers[column.name] = float(value)
        return numbers

    def _table(self, cells: dict[str, list]) -> Table:
        return replace(open_table(cells), assumed=self.model.spelling)

    def take_outcomes(self, records: list[Record]) -> list[bytes]:
        """Add late outcomes to any history. Gives their lines of the log."""
        outcomes = []
        for index, record in enumerate(records):
            decision = record.get(decision_log.DECISION_ID)
            if type(decision) is not str or not re.fullmatch(DECISION_ID_PATTERN, decision):
                message = f"An outcome needs the {decision_log.DECISION_ID!r} of its answer."
                raise RefusalError(message, decision_log.DECISION_ID, index=index)
            outcome = {decision_log.OUTCOME_OF: decision}
            for name in self.model.outcome.own_columns:
                given = find_name(name, [key for key in record if is_unicode(key)])
                if given is None:
                    raise RefusalError(f"The outcome has no {name!r}. Add it.", name, index=index)
                outcome[name] = checked_cell(record[given], name, may_be_list=False)
            outcomes.append(outcome)
        if outcomes:
            self._settle_outcomes(outcomes)
        if self.past:
            for outcome in outcomes:
                cells = {name: outcome[name] for name in self.model.outcome.own_columns}
                self.past.add_outcome(outcome[decision_log.OUTCOME_OF], cells)
        return [orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in outcomes]

    def _settle_outcomes(self, records: list[Record]) -> None:
        """Refuse outcomes that cannot be read, and put a number in place of a text that is one."""
        outcome = self.model.outcome
        cells = {name: [each.get(name) for each in records] for name in outcome.own_columns}
        if len(cells) == 1 and all(value in outcome.labels for value in cells[outcome.name]):
            return
        if entry := self.model.roles.entry:
            cells[entry] = [each.get(entry, 0) for each in records]
        # Alone, true would pass for 1. Among a log's numbers it is a word.
        as_logged = {
            name: [str(value).lower() if type(value) is bool else value for value in values]
            for name, values in cells.items()
        }
        try:
            read = outcome.read(self._table(as_logged))
        except InputError:
            wanted = f"one of {listing(outcome.labels)}" if outcome.labels else f"a {outcome.kind}"
            if outcome.duration:
                wanted += f", with a time of 0 or more in {outcome.duration!r}"
            message = f"The value of {outcome.name!r} must be {wanted}."
            raise RefusalError(message, outcome.name) from None
        if outcome.labels:
            return
        for record, value in zip(records, read.tolist(), strict=True):
            if type(record[outcome.name]) is str and math.isfinite(value):
                record[outcome.name] = value

    def shifted_columns(self, cases: list[Record]) -> list[str]:
        """The columns for which `decide` would refuse these cases as a batch."""
        try:
            batch = (self.queries or self.model).read(cases)
            problems = self.model.shifts(batch, self.costs)
        except InputError:  # cases that each could be read may still not make one table
            return []
        return [
            name
            for name in dict.fromkeys([*self.model.column_names, *self._names])
            if any(problem.startswith(f"column {name!r}:") for problem in problems)
        ]


def _of_each(work: Callable[[Record], Result], records: list[Record]) -> list[Result]:
    """The results in order. A refusal says which record it is about."""
    results: list[Result] = []
    try:
        for record in records:
            results.append(work(record))
    except RefusalError as error:
        error.index = len(results)
        raise
    return results


def _add(answer: Record, name: str, value: object) -> None:
    """The answer's names are fixed, so an ID that has one of them gives way."""
    if name in answer:
        answer[f"{name} (given)"] = answer.pop(name)
    answer[name] = value
