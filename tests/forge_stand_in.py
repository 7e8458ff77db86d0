"""A stand-in on loopback for the comments of pull request 7, in the API of GitHub, Forgejo or GitLab."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

TOKEN = "a-token-for-the-job"
_ISSUES, _NOTES = "/repos/o/r/issues", "/projects/5/merge_requests/7/notes"
# Where comments are listed, how one is edited, the author's key, and who the token is.
FORGES = {
    "github": (f"{_ISSUES}/7/comments", f"PATCH {_ISSUES}/comments", "user", {"id": 4, "login": "github-actions[bot]"}),
    "forgejo": (f"{_ISSUES}/7/comments", f"PATCH {_ISSUES}/comments", "user", {"id": -2, "login": "forgejo-actions"}),
    "gitlab": (_NOTES, f"PUT {_NOTES}", "author", {"id": 9}),
}


@contextmanager
def forge_stand_in(kind):
    """Yield its `comments`, the `requests` that it got, and the `variables` that a job would have."""
    listed, edited, author, me = FORGES[kind]
    forge = SimpleNamespace(comments=[], requests=[], may_write=True)
    forge.say = lambda body, who: forge.comments.append({"id": len(forge.comments) + 1, "body": body, author: who})

    def answer(request, query, body):
        if request == "GET /user":
            return (200, me, False) if kind == "gitlab" else (403, {}, False)
        if request == f"GET {listed}":
            end = 100 * int(re.search(r"&page=(\d+)", query)[1])
            return 200, forge.comments[end - 100 : end], len(forge.comments) > end
        if not forge.may_write:
            return 403, {}, False
        if request == f"POST {listed}":
            forge.say(body["body"], me)
            return 201, forge.comments[-1], False
        if request.rpartition("/")[0] == edited:
            forge.comments[int(request.rpartition("/")[2]) - 1].update(body)
            return 200, {}, False
        return 404, {}, False

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            forge.requests.append(request := f"{self.command} {path}")
            is_known = self.headers["Authorization"] == f"Bearer {TOKEN}"
            status, data, has_more = answer(request, query, body) if is_known else (401, {}, False)
            self.send_response(status)
            self.send_header("Link", f'<{path}>; rel="{"next" if has_more else "first"}"')
            self.end_headers()
            self.wfile.write(json.dumps(data).encode())

        do_POST = do_PUT = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        api = f"http://127.0.0.1:{server.server_port}"
        gitlab = {"CI_API_V4_URL": api, "CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_ID": "5"}
        github = {"GITHUB_API_URL": api, "GITHUB_REF": "refs/pull/7/merge", "GITHUB_REPOSITORY": "o/r"}
        forge.variables = (gitlab if kind == "gitlab" else github) | {"no_proxy": "127.0.0.1"}
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield forge
        finally:
            server.shutdown()
            thread.join()
