"""Tells by its path that a file is not deployed: it is a test, prose or data, or is set aside in an archive."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pinledger.repo.workspace import under

ARCHIVES_AND_DOCS = "archived?s?|deprecated|attic|legacy|old|docs?"
"""A pattern for the names of such folders."""
_TEST = re.compile(
    r"(?:^|/)(?:[_.]*(?:tests?|testdata|e2e|fixtures?|molecule)_*/|test[-_][^/]*\Z)|[-_.]test\.\w+\Z|(?:^|/)conftest\.py\Z"
    r"|^\.(?:github|gitea|forgejo|buildkite|circleci)/|^\.gitlab-ci",
    re.IGNORECASE,
)
_PROSE_OR_DATA = re.compile(
    r"\.(?:md|mdx|markdown|rst|adoc|html?|log|json[l5c]|csv|ipynb|patch|diff)\Z|(?:^|/)README[^/]*\Z", re.IGNORECASE
)
_SET_ASIDE = re.compile(rf"(?:^|/)[_.]*(?:{ARCHIVES_AND_DOCS}|vendor|third[-_]party)/", re.IGNORECASE)


def is_set_aside(path: str) -> bool:
    """Return whether a file is in a folder of archives or documents, and so is not deployed."""
    return _SET_ASIDE.search(path) is not None


def may_be_deployed(path: str, asked: Sequence[str] = ()) -> bool:
    """Return whether a server in this file would count. One that is set aside does if an `asked` path leads into it."""
    if _TEST.search(path) or _PROSE_OR_DATA.search(path):
        return False
    folders = [path[: match.end() - 1] for match in _SET_ASIDE.finditer(path)]
    return not folders or any(under(folders[-1:])(place) and under([place])(path) for place in asked)
