"""Sends GET requests to one address. http.client follows no redirect and uses no proxy."""

from __future__ import annotations

import contextlib
import http.client
import socket
import threading

from msgspec import Struct

from pinledger.engines.live import NoSuchPathError, UnreachedError
from pinledger.live.addresses import KEY_VARIABLE, BaseUrl
from pinledger.live.programs import MOST_BYTES

_REFUSED = (401, 403)


class HttpClient(Struct, frozen=True):
    """Asks one server. Its key is sent only once that server has refused a request without it."""

    address: BaseUrl
    seconds: float
    key: str = ""

    def get(self, path: str) -> bytes:
        """Return the body at `path`. Raises UnreachedError, which quotes nothing that the server sent."""
        status, body = self._send(path, {})
        if status in _REFUSED and self.key:
            status, body = self._send(path, {"Authorization": f"Bearer {self.key}"})
        answered = f"{self.address}{path} answered {status}"
        if status in _REFUSED:
            outcome = "refuses its key" if self.key else "wants a key"
            remedy = f"name this server and its --url, with any key that the repository lacks in {KEY_VARIABLE}"
            raise UnreachedError(f"{answered}: it {outcome}", remedy)
        if status in (404, 501):
            raise NoSuchPathError(answered, "see whether another program holds that address")
        if 300 <= status < 400:
            raise UnreachedError(f"{answered}, and redirects are not followed", "give the final address with --url")
        if status != 200:
            raise UnreachedError(answered, "if it is still loading its model, try again; otherwise read its log")
        if len(body) > MOST_BYTES:
            raise UnreachedError(f"{self.address}{path} sent more than {MOST_BYTES // 2**20} MiB")
        return body

    def _send(self, path: str, headers: dict[str, str]) -> tuple[int, bytes]:
        address, is_late = self.address, threading.Event()
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        try:
            with contextlib.closing(kind(address.host, address.port, timeout=self.seconds)) as connection:
                connection.connect()
                # The socket's own timeout starts again with every byte.
                timer = threading.Timer(self.seconds, _hang_up, (connection.sock, is_late))
                timer.start()
                try:
                    connection.request("GET", address.prefix + path, headers=headers)
                    with connection.getresponse() as response:
                        answer = response.status, response.read(MOST_BYTES + 1)
                finally:
                    timer.cancel()
            if not is_late.is_set():
                return answer
        except (OSError, ValueError, http.client.HTTPException) as error:
            if not is_late.is_set() and not isinstance(error, TimeoutError):
                cause = getattr(error, "strerror", None) or "no valid HTTP was exchanged"
                raise UnreachedError(f"{address} gave no answer: {cause[0].lower()}{cause[1:]}") from None
        raise UnreachedError(f"{address} gave no answer in {self.seconds:g} s", "allow it longer with --timeout")


def _hang_up(connection: socket.socket, is_late: threading.Event) -> None:
    is_late.set()
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
