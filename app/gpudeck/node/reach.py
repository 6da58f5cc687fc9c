"""Real TCP connections between the hosts of a job."""

import contextlib
import socket
import threading
import time
from typing import Dict, List, Optional

from .wire import Json

LISTEN_S = 8.0
CONNECT_S = 2.5


def listen(address: str, token: str, callers: int) -> Json:
    """Open a random port that says `token`, for that many callers or a few seconds."""
    server = socket.socket()
    try:
        server.bind((address, 0))
        server.listen(128)
    except OSError:
        server.close()
        raise
    port = server.getsockname()[1]
    threading.Thread(target=_greet, args=(server, token, callers), daemon=True).start()
    return {"port": port}


def _greet(server: socket.socket, token: str, callers: int) -> None:
    until = time.monotonic() + LISTEN_S
    with server, contextlib.suppress(OSError):
        for _ in range(callers):
            server.settimeout(max(0.01, until - time.monotonic()))
            with server.accept()[0] as caller:
                caller.sendall(token.encode())


def reach(peers: List[Json]) -> Json:
    """Call every peer at once. The answer holds the reason for each one that failed."""
    errors: Dict[str, str] = {}

    def call(peer: Json) -> None:
        error = _call(peer["address"], peer["port"], peer["token"])
        if error:
            errors[peer["host"]] = error

    threads = [threading.Thread(target=call, args=(peer,), daemon=True) for peer in peers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return {"errors": errors}


def _call(address: str, port: int, token: str) -> Optional[str]:
    try:
        with socket.create_connection((address, port), CONNECT_S) as connection:
            return None if connection.recv(256) == token.encode() else "another machine answered"
    except OSError as error:
        return error.strerror or "no answer"
