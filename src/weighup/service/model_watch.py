"""Taking up a model file, or a table of its history, that has been replaced by a sound one."""

import sys
from contextlib import suppress
from pathlib import Path

from weighup.data.files import read_bytes, replacing
from weighup.data.inputs import Identity, identity
from weighup.errors import InputError
from weighup.history.join import OtherTables
from weighup.service.served_model import ServedModel
from weighup.service.settings import Settings
from weighup.service.state import State


class ModelWatch:
    """`problem` says why the file that is there now is not being served, if it is not."""

    def __init__(self, settings: Settings, state: State) -> None:
        self.settings = settings
        self.state = state
        self.path = Path(settings.model).expanduser()
        self.problem: str | None = None
        self._seen = self._identities()

    def first(self) -> ServedModel:
        """The file's model, or if that is unsound the last one that this server has served."""
        model = self.next()
        return model or ServedModel(
            self.settings.spare_model.read_bytes(), self.settings, self.state
        )

    def _identities(self) -> list[Identity | None]:
        tables = OtherTables(self.settings.past, self.settings.join).tables
        return [identity(Path(each).expanduser()) for each in (self.path, *tables)]

    def has_changed(self) -> bool:
        return self._identities() != self._seen

    def next(self) -> ServedModel | None:
        """The model that is in the file now, or None if it is unsound."""
        self._seen = self._identities()
        try:
            content = read_bytes(self.path, "model")
            model = ServedModel(content, self.settings, self.state)
        except Exception as error:  # whatever is wrong with the new file, the old model serves on
            self.problem = str(error)
            print(f"Warning: The model in service is kept. {error}", file=sys.stderr, flush=True)
            return None
        self.problem = None
        with suppress(OSError, InputError):  # a full disk leaves an older spare
            keep_spare(content, self.settings)
        return model


def keep_spare(content: bytes, settings: Settings) -> None:
    with replacing(settings.spare_model, "model") as stream:
        stream.write(content)
