"""A model's running history, kept the same in every worker and after every restart.

It is a function of the tables that were loaded and of the cases and outcomes that came since. Those
are rows of the `State`, and a worker takes in the ones that it has not seen before it decides.
"""

import json
import math
from contextlib import closing, suppress

from weighup.advisor import case_tables
from weighup.advisor.model import Model
from weighup.errors import InputError
from weighup.history.join import OtherTables
from weighup.service.bodies import Record, RefusalError
from weighup.service.settings import Settings
from weighup.service.state import Event, State


class SharedPast:
    """After it is made, it is used only while the `state` is locked, if it `remembers`."""

    def __init__(self, model: Model, settings: Settings, state: State) -> None:
        assert model.history is not None
        self.model = model
        self.recipe = model.history
        self.tables = OtherTables(settings.past, settings.join or None)
        self.state = state
        #: Whether the cases themselves add to it. Otherwise it only looks into other tables.
        self.remembers = bool(self.recipe.histories)
        self._load()

    def _load(self) -> None:
        self.running = case_tables.load_past(self.model, self.tables, False, {})
        self._seen = 0
        #: Whether it has taken in something that the state does not hold.
        self.is_ahead = False
        #: Whether some of that will never be saved.
        self.must_reload = False
        if not self.remembers:
            return
        oldest = self.running.end - 2 * self.recipe.reach  # what is older is in the tables
        with closing(self.state.connected()) as link:
            for number, is_outcome, case in self.state.events(link, 0, oldest):
                try:
                    self._take_in(is_outcome, case)
                except InputError:
                    raise InputError(
                        f"The cases that were served before, in {self.state.path}, lack what this "
                        "model's history reads. Give an up-to-date --past, and a new --state."
                    ) from None
                self._seen = number

    def _take_in(self, is_outcome: bool, case: Record) -> None:
        if not is_outcome:
            self.running.add(case)
            return
        with suppress(InputError):  # its case is too old to count, or it was taken back
            self.running.add_outcome(case)

    def catch_up(self) -> None:
        """Take in what the other workers have added."""
        if self.is_ahead or self.must_reload:
            self._load()
        for number, is_outcome, case in self.state.events(self.state.link, self._seen, -math.inf):
            with suppress(InputError):  # from a worker that was still serving the last model
                self._take_in(is_outcome, case)
            self._seen = number

    def saved(self) -> None:
        """Note that the state now holds all that this worker has added."""
        self._seen = self.state.last_event()
        self.is_ahead = False

    def stamped(self, case: Record) -> Record:
        """The case with the present for its time, if it has none."""
        stamped = self.running.stamped(case)
        if stamped is case:
            return case
        return dict(stamped) | {str(self.recipe.time): stamped[str(self.recipe.time)].isoformat()}

    def described(self, case: Record) -> Record:
        """The case with its derived cells. A refusal's own words would quote the case."""
        try:
            return case | self.running.describe(case)
        except InputError:
            raise RefusalError(
                "The case cannot be placed in the server's past. Its time must be written as the "
                "past's times are, and follow on from them without a long pause. Its keys and "
                "amounts must be readable. 'weighup decide' with --past will say more.",
                self.recipe.time,
            ) from None

    def add(self, decision_id: str, case: Record) -> None:
        if self.remembers:
            self._add(decision_id, False, case)

    def add_outcome(self, decision_id: str, outcome: Record) -> None:
        if self.remembers and (case := self.state.case_of(decision_id)) is not None:
            self._add(decision_id, True, case | outcome)

    def _add(self, decision_id: str, is_outcome: bool, case: Record) -> None:
        name = str(self.recipe.time)
        time = self.recipe.case_scale.read_cell(case[name], name, self.recipe.spelling)
        self.is_ahead = True
        self._take_in(is_outcome, case)
        self.state.new_events.append(Event(decision_id, is_outcome, time, json.dumps(case)))
