"""Joining a Ray cluster, or starting one that talks to no other machine."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node

from pestscout.errors import PestscoutError

_CONNECTING_SECONDS = 10
# It holds only the model, names and rows. Ray would reserve a third of the memory.
_LOCAL_STORE_BYTES = 2**30


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A program that is connected already keeps its connection."""
    if ray.is_initialized():
        yield
        return
    on_termination = signal.getsignal(signal.SIGTERM)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    # Below this level, Ray prints an error about Ray Data's own workers in every run.
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_BACKEND_LOG_LEVEL=level):
        try:
            if address == "local":
                with private_nodes():
                    # Ray asks a cloud's metadata server about any TPU that it counts itself.
                    ray.init(address, resources={"TPU": 0}, object_store_memory=_LOCAL_STORE_BYTES, **quiet)
            else:
                _join(address, quiet)
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_termination)  # Ray's own would change the exit status.
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_nodes() -> Iterator[None]:
    """Nodes that start inside this block listen on loopback, and have no dashboard process.

    Ray has no option for the second. With the dashboard and usage statistics off, it still starts that process, which
    then asks three clouds' metadata servers where it is.
    """
    with (
        patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(Node, "start_api_server", lambda node, **_: setattr(node, "_webui_url", None)),
    ):
        yield


def _join(address: str, options: dict[str, int]) -> None:
    place = re.fullmatch(r"\[?([^/\[\]]+)\]?:(\d{1,5})", address)
    if not place and address != "auto":
        raise PestscoutError(f"--ray takes local, auto, or the head's HOST:PORT, not '{address}'")
    try:
        if place:  # Ray would go on trying for minutes.
            socket.create_connection((place[1], int(place[2])), _CONNECTING_SECONDS).close()
        ray.init(address, **options)
    except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise PestscoutError(f"cannot join the Ray cluster at {address}: {error}") from error
