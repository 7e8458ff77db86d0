"""Finds where this copy of pinledger was installed from, as a requirement that installs it again."""

from __future__ import annotations

import json
from importlib.metadata import distribution
from urllib.parse import quote, urlsplit, urlunsplit

from msgspec import Struct

# The bare name would install whatever an index happens to hold under it.
_UNKNOWN = "git+https://example.invalid/pinledger.git"


class InstallSource(Struct, frozen=True):
    """A pip requirement for this copy of pinledger."""

    requirement: str
    caveat: str = ""
    """The reason that CI could not install from it, if there is one."""


def own_origin() -> InstallSource:
    """Return where the running copy was installed from."""
    return origin_in(distribution("pinledger").read_text("direct_url.json") or "")


def origin_in(record: str) -> InstallSource:
    """Read the direct_url.json of PEP 610, which an installer writes unless it used an index. Tokens are left out."""
    try:
        data = json.loads(record)
        parts, vcs = urlsplit(data["url"]), data.get("vcs_info")
        # A token may be the user name, the password or the query. `git@` is none of those.
        is_git_user = parts.username == "git" and "ssh" in parts.scheme
        host = f"{'git@' if is_git_user else ''}{parts.netloc.rpartition('@')[2]}"
        url = urlunsplit((parts.scheme, host, parts.path, "", ""))
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
        url += f"#subdirectory={data['subdirectory']}" if data.get("subdirectory") else ""
    except (ValueError, LookupError, TypeError, AttributeError):
        return InstallSource(f"pinledger @ {_UNKNOWN}", "this copy does not record where it came from")
    caveat = "this copy came from a path on this machine" if parts.scheme == "file" else ""
    # Escaped like this, it is the same text in Python, YAML and a CI variable.
    return InstallSource(f"pinledger @ {quote(url, safe='%/:@+#=[]~')}", caveat)
