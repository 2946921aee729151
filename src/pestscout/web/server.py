"""Listening for browsers."""

import errno
import ipaddress
import os
import secrets
import signal
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
import uvicorn

from pestscout.errors import PestscoutError
from pestscout.formats.locations import Location
from pestscout.survey.station import open_station
from pestscout.survey.teaching import add_guide_examples
from pestscout.web.app import create_app
from pestscout.web.guards import LOOPBACK_NAMES, Access

SURVEY_NAME = "pestscout-survey.sqlite"
USUAL_PORT = 8000
_SECONDS_TO_FINISH_REQUESTS = 5


def serve(
    survey: Path | None,
    on_ready: Callable[[Path, list[str]], None],
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    model: Location | None = None,
    encoder: Location | None = None,
    examples: Path | None = None,
    other_hosts: Iterable[str] = (),
    upload_megabytes: int = Access.upload_megabytes,
) -> None:
    """Until Ctrl-C. `on_ready` is given the survey's path and the links that open the app."""
    if upload_megabytes < 1:
        raise PestscoutError("the upload limit must be at least 1 MB")
    path, other_names = _survey_path(survey), [name.lower() for name in other_hosts]
    with _listen(host, port) as listener, open_station(path, model, encoder) as station:
        if examples:
            add_guide_examples(station.survey, examples)
            station.wake()
        address, port = listener.getsockname()[:2]
        names = [*_own_names(host, address), *other_names]
        # Another name for a loopback server means a proxy, and so other people.
        is_private = ipaddress.ip_address(address).is_loopback and not other_names
        token = None if is_private else secrets.token_urlsafe(18)
        app = create_app(station, Access(LOOPBACK_NAMES | set(names), token, upload_megabytes))
        config = uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
        )
        query = f"?token={token}" if token else ""
        # Uvicorn raises the signal again once it has stopped, and the survey is still to be closed then.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            on_ready(path, [f"http://{f'[{name}]' if ':' in name else name}:{port}/{query}" for name in names])
            uvicorn.Server(config).run([listener])


def _survey_path(given: Path | None) -> Path:
    if given:
        return given / SURVEY_NAME if given.is_dir() else given
    folder = Path() if os.access(".", os.W_OK) else platformdirs.user_data_path("pestscout", ensure_exists=True)
    return folder / SURVEY_NAME


def _listen(host: str, port: int | None) -> socket.socket:
    """With no port, the usual one, or any if that is taken."""
    if port is not None and not 0 <= port <= 65535:
        raise PestscoutError(f"a port is a number up to 65535, not {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "it is not an address of this machine"
        raise PestscoutError(f"cannot listen on {host}, port {port or USUAL_PORT}: {cause}") from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_names(host: str, address: str) -> list[str]:
    if not ipaddress.ip_address(address).is_unspecified:
        return [host.lower()]
    name, addresses = socket.gethostname().lower(), []
    with suppress(OSError):
        addresses = [each for each in socket.gethostbyname_ex(name)[2] if not ipaddress.ip_address(each).is_loopback]
    return ["localhost", *addresses, name if "." in name else f"{name}.local"]
