"""Finds a URL from which CI can install this copy of pinledger.

It is never a path on this machine, and never the bare name, which would install whatever an index holds under it.
"""

from __future__ import annotations

import json
import os
import re
from importlib.metadata import distribution
from urllib.parse import quote, urlsplit, urlunsplit
from urllib.request import url2pathname

from pinledger.repo.git import GitError, run_git
from pinledger.rules.workflow import USAGE

_SCHEMES = ("https", "http", "ssh", "git+https", "git+http", "git+ssh")
_SCP_LIKE = re.compile(r"\A([\w.-]+@[\w.-]+):(?!//)/?")


def own_url() -> str:
    """Return the URL that the running copy came from, or "" if it has none."""
    return url_in(distribution("pinledger").read_text("direct_url.json") or "")


def stated_url(text: str) -> str:
    """Return the value of `--install-from`, without credentials. Raises InputError if it is no URL."""
    if url := _public(text):
        fragment = urlsplit(text).fragment
        return _escaped(url + (f"#{fragment}" if fragment else ""))
    remedy = "give one that pip takes, such as git+https://HOST/OWNER/pinledger@REVISION"
    raise USAGE.error(None, "--install-from is not a URL that CI could reach", remedy)


def url_in(record: str) -> str:
    """Read the direct_url.json of PEP 610, which an installer writes unless it used an index."""
    try:
        data = json.loads(record)
        url, vcs, parts = _public(data["url"]), data.get("vcs_info"), urlsplit(data["url"])
        if parts.scheme == "file":
            url = _pushed_commit(url2pathname(parts.path), vcs["commit_id"] if vcs else "HEAD")
        elif vcs and url:
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        return _escaped(url + (f"#subdirectory={data['subdirectory']}" if url and data.get("subdirectory") else ""))
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def remote_url(root: str) -> str:
    """Return the URL of a clone's `origin` without credentials, or "" if it has none on the network."""
    try:
        return _public(_SCP_LIKE.sub(r"ssh://\1/", _git(root, "config", "remote.origin.url")))
    except GitError:
        return ""


def _pushed_commit(clone: str, revision: str) -> str:
    """Return the URL of a local clone's commit, if its `origin` has that commit."""
    try:
        commit = _git(clone, "rev-parse", "--verify", "--end-of-options", revision)
        is_pushed = _git(clone, "for-each-ref", "--contains", commit, "refs/remotes/origin")
    except GitError:
        return ""
    return f"git+{url}@{commit}" if is_pushed and (url := remote_url(clone)) else ""


def _git(root: str, *arguments: str) -> str:
    return os.fsdecode(run_git(root, *arguments)).strip()


def _public(url: str) -> str:
    """Return a network URL without its user name, password and query, any of which may be a token. Else return ""."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    host = "git@" * (parts.username == "git" and "ssh" in parts.scheme) + parts.netloc.rpartition("@")[2]
    return urlunsplit((parts.scheme, host, parts.path, "", "")) if parts.scheme in _SCHEMES and parts.hostname else ""


def _escaped(url: str) -> str:
    """Escape a URL so that it is the same text in Python, YAML and a CI variable."""
    return quote(url, safe="%/:@+#=[]~")
