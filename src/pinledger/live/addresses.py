"""Reads the address that the user gives, and tells which addresses are this machine's own."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

import psutil
from msgspec import Struct

from pinledger.rules.workflow import USAGE

KEY_VARIABLE = "PINLEDGER_API_KEY"
_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "localhost": "127.0.0.1", "::": "::1"}


class BaseUrl(Struct, frozen=True):
    """The start of the URL of every path that a server is asked for."""

    scheme: str
    host: str
    port: int
    prefix: str = ""

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{self.prefix}"


def parse_url(url: str) -> BaseUrl:
    """Return the address in `--url`, without a last `/v1`. Raises InputError, which never quotes the URL."""
    remedy = f"write it as http://HOST:PORT, and put any key in {KEY_VARIABLE}"
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        port = (443 if parts.scheme == "https" else 80) if parts.port is None else parts.port
    except ValueError:
        raise USAGE.error(None, "--url is not an address", remedy) from None
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
        raise USAGE.error(None, "--url must be an http or https address, with no user and no query", remedy)
    return BaseUrl(parts.scheme, parts.hostname, port, parts.path.rstrip("/").removesuffix("/v1"))


def on_this_host(host: str) -> str | None:
    """Return the address that reaches a socket bound to `host`, or None unless that is one of this machine's own."""
    host = _LOOPBACK.get(host.strip("[]"), host.strip("[]"))
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        return None
    is_own = is_loopback or any(one.address == host for each in psutil.net_if_addrs().values() for one in each)
    return host if is_own else None
