"""Starting the service: all that can be wrong is found before the first worker runs."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from weighup.data.files import FilePath, read_bytes
from weighup.errors import InputError, check_range, require_extra
from weighup.service.access import is_loopback
from weighup.service.settings import Settings

_MOST_EXPLORED = 0.5
_PATIENCE_SECONDS = 15  # for a worker that gives no sign of life, before it is replaced


def serve(
    model: FilePath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    log: FilePath | None = None,
    state: FilePath | None = None,
    past: FilePath | None = None,
    join: str | Iterable[str] = (),
    explore: float | str = 0.0,
    reason_codes: FilePath | None = None,
) -> None:
    """Answer cases over HTTP until the process is stopped.

    Parameters
    ----------
    model : A model file. If it is replaced by a sound one, that is taken up.
    host : The address to listen on. Any but loopback needs a bearer token in `WEIGHUP_TOKEN`.
    port : With 0, a free one is chosen.
    workers : How many processes answer. One that dies is replaced, if there are several.
    log : A JSON Lines file, to which each case and its decision are added before the answer.
    state : The SQLite file for capacities and histories. By default it is beside the model.
    past : The earlier rows, if the fit had a `history`. Each case that is served is added to them.
    join : The files of the tables that the fit joined, in the fit's order.
    explore : The share of the cases that get an action at random, such as 0.02 or "2%".
    reason_codes : A TOML file with your own code and wording for each column's reason.
    """
    uvicorn = require_extra("uvicorn", "serve")
    for module in ("starlette", "prometheus_client", "orjson"):
        require_extra(module, "serve")
    check_range("workers", workers, 1, 256, whole=True)
    check_range("port", port, 0, 65535, whole=True)

    with tempfile.TemporaryDirectory(prefix="weighup-") as folder:
        settings = Settings(
            model=os.fspath(model),
            state=os.fspath(state or f"{os.fspath(model)}.state"),
            folder=folder,
            log=os.fspath(log) if log else None,
            explore=_share(explore),
            workers=workers,
            past=os.fspath(past) if past else None,
            join=[os.fspath(each) for each in ([join] if isinstance(join, str) else join)],
            reason_codes=os.fspath(reason_codes) if reason_codes else None,
        )
        if settings.token is None and not is_loopback(host):
            raise InputError(
                f"On {host}, other machines could ask for decisions. Set WEIGHUP_TOKEN to a secret "
                "that they must send, or leave --host out."
            )
        port = _free_port(host, port)
        served_id = _checked(settings)
        settings.to_environment()
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder

        address = f"[{host}]" if ":" in host else host
        print(f"Serving model {served_id} at http://{address}:{port}", file=sys.stderr, flush=True)
        uvicorn.run(
            "weighup.service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=30,
            timeout_worker_healthcheck=_PATIENCE_SECONDS,
        )


def _share(given: float | str) -> float:
    text = str(given).strip()
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share <= _MOST_EXPLORED:
            return share
    raise InputError(f"--explore is {given!r}. Give a share up to a half, such as 2% or 0.02.")


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another."
        ) from error


def _checked(settings: Settings) -> str:
    """The model's ID, once it is known that it can be served and logged."""
    from weighup.service.log import Log
    from weighup.service.model_watch import keep_spare
    from weighup.service.served_model import ServedModel
    from weighup.service.state import State

    if settings.explore and not settings.log:
        raise InputError("Random actions teach nothing unless they are logged. Add --log FILE.")
    if "-" in (settings.model, settings.past, *settings.join):
        raise InputError("Each worker reads the model and its tables itself. Give files, not -.")
    state = State(settings.state)
    if settings.log and Path(settings.log).expanduser().resolve() == state.path:
        raise InputError("--log and --state name one file. Give each its own.")
    content = read_bytes(settings.model, "model")
    served = ServedModel(content, settings, state)
    if settings.log:
        Log(settings.log).check()
    keep_spare(content, settings)
    return served.id
