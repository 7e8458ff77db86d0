"""Keeps one comment on the pull request that a CI job runs for, on GitHub, Forgejo, Gitea or GitLab."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

_MARK = "<!-- pinledger review -->"
_SECONDS = 30
_MOST_PAGES = 30
_PULL_REF = re.compile(r"refs/pull/([0-9]+)/")


class CommentError(Exception):
    """Raised when no comment can be posted. The message is fit to print."""


class Thread(NamedTuple):
    """The addresses of one pull request's comments in its forge's API."""

    api: str
    comments: str
    """Where they are listed and added."""
    each: str
    """Where each is edited, under its id."""
    edit_method: str


def thread_of(variables: Mapping[str, str]) -> Thread:
    """Return the thread that a CI job's variables name. Raises CommentError outside a pull request's job."""
    if (api := variables.get("CI_API_V4_URL")) and (number := variables.get("CI_MERGE_REQUEST_IID")):
        notes = f"{api}/projects/{variables.get('CI_MERGE_REQUEST_PROJECT_ID')}/merge_requests/{number}/notes"
        return Thread(api, notes, notes, "PUT")
    if (api := variables.get("GITHUB_API_URL")) and (pull := _PULL_REF.match(variables.get("GITHUB_REF", ""))):
        issues = f"{api}/repos/{variables.get('GITHUB_REPOSITORY')}/issues"
        return Thread(api, f"{issues}/{pull[1]}/comments", f"{issues}/comments", "PATCH")
    raise CommentError("this is not the CI job of a pull request")


def post(page: str, has_news: bool, token: str, thread: Thread) -> str:
    """Put `page` in our comment, and return what was done. One is added only if it `has_news`. Raises CommentError."""
    if not token:
        raise CommentError("PINLEDGER_TOKEN is not set, as on a fork's pull request")
    body = {"body": f"{_MARK}\n{page}"}
    try:
        ours = next(_own_comments(token, thread), None)
        if ours is not None:
            _call(thread.edit_method, f"{thread.each}/{int(ours['id'])}", token, body)
            return "updated the comment"
        if not has_news:
            return "no comment, as nothing moved"
        _call("POST", thread.comments, token, body)
    except HTTPError as error:
        remedy = "; let PINLEDGER_TOKEN write to pull requests" if error.code in (401, 403, 404) else ""
        raise CommentError(f"the forge answered {error.code}{remedy}") from None
    except (OSError, HTTPException) as error:
        raise CommentError(f"the forge did not answer: {getattr(error, 'reason', error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        # The error's own text could quote the token.
        raise CommentError("PINLEDGER_TOKEN or the forge's answer is malformed") from None
    return "added a comment"


def _own_comments(token: str, thread: Thread) -> Iterator[dict[str, Any]]:
    """Yield the marked comments that this token wrote. Anyone can write the mark, and could edit their own later."""
    try:
        own_id = _call("GET", f"{thread.api}/user", token)[0]["id"]
    except HTTPError:
        own_id = None  # The token of a job is no user.
    for number in range(1, _MOST_PAGES + 1):
        comments, has_more = _call("GET", f"{thread.comments}?per_page=100&page={number}", token)
        for comment in comments:
            author = comment.get("user") or comment.get("author") or {}
            # A job writes as this bot on GitHub, and with a negative id on Forgejo and Gitea.
            is_a_job = author.get("login") == "github-actions[bot]" or author.get("id", 0) < 0
            if (is_a_job if own_id is None else author.get("id") == own_id) and comment["body"].startswith(_MARK):
                yield comment
        if not has_more:
            return


def _call(method: str, url: str, token: str, body: object = None) -> tuple[Any, bool]:
    """Return the JSON of an answer, and whether it has a further page."""
    headers = {"Content-Type": "application/json", "User-Agent": "pinledger"}
    request = Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    with urlopen(request, timeout=_SECONDS) as answer:
        return json.load(answer), 'rel="next"' in answer.headers.get("Link", "")
