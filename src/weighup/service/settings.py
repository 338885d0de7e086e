"""What a server was started with. Its workers get this through the environment."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

_VARIABLE = "WEIGHUP_SERVICE_SETTINGS"


@dataclass(frozen=True)
class Settings:
    #: The model file, which may be replaced while the server runs.
    model: str
    #: The SQLite file for what the workers must share, and what must outlast them.
    state: str
    #: A temporary folder that lasts as long as the server.
    folder: str
    log: str | None = None
    #: The share of the cases that get an action at random.
    explore: float = 0.0
    workers: int = 1
    reason_codes: str | None = None
    past: str | None = None
    join: list[str] = field(default_factory=list)

    @property
    def token(self) -> str | None:
        return os.environ.get("WEIGHUP_TOKEN", "").strip() or None

    @property
    def spare_model(self) -> Path:
        """A copy of the last sound model, for a worker that starts while the file is damaged."""
        return Path(self.folder, "model.weighup")

    def to_environment(self) -> None:
        os.environ[_VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(**json.loads(os.environ[_VARIABLE]))
