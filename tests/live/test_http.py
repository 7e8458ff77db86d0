"""What is contacted, what is sent there, and what a bad answer does."""

import time

import pytest
from live_samples import compose, container, verified, vllm

KEY = "opensesame123"


@pytest.fixture
def repo(repo, machine):
    return repo.write({"compose.yaml": compose(machine.closed_port(), f"org/model --api-key {KEY}")})


def replying(status, body=b"", **headers):
    def reply(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    return reply


def dripping(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
    for _ in range(3000):
        handler.wfile.write(b"x")
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (None, "answered 404"),
        ("<html>", "is not its engine's"),
        ({"data": [{"id": 1}]}, "is not its engine's"),
        ({"data": [], "x": "\ud800"}, "is not"),
        ('{"x":' + "[" * 100_000, "is not its engine's"),
        ({"data": [{"id": "org/model"}]}, "states no window"),
        (replying(503, KEY.encode()), "answered 503"),
        (replying(200, b" " * (17 * 2**20)), "more than 16 MiB"),
        (lambda handler: handler.wfile.write(b"SSH-2.0\r\n"), "no valid HTTP"),
    ],
    ids=range(9),
)
def test_a_bad_answer_is_no_pass(repo, machine, answer, said):
    code, (message,) = verified(repo, "--url", machine.serve({"/v1/models": answer}).url)
    assert (code, said in message, KEY in message) == (2, True, False), message


def test_a_closed_port_is_no_pass(repo, machine):
    code, (message,) = verified(repo, "--url", f"127.0.0.1:{machine.closed_port()}")
    assert (code, "gave no answer" in message) == (2, True)


def test_an_answer_that_never_ends_times_out(repo, machine):
    code, (message,) = verified(repo, "--url", machine.serve({"/v1/models": dripping}).url, "--timeout", "0.2")
    assert (code, message.endswith("gave no answer in 0.2 s")) == (2, True)


def test_no_redirect_is_followed_and_no_proxy_used(repo, machine, monkeypatch):
    other = machine.serve(vllm())
    for variable in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(variable, other.url)
    monkeypatch.setenv("no_proxy", "")
    server = machine.serve({"/v1/models": replying(302, Location=f"{other.url}/v1/models")})
    code, (message,) = verified(repo, "--url", server.url)
    assert (code, "redirects are not followed" in message, other.seen) == (2, True, [])


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_key_is_sent_only_when_it_is_asked_for_and_never_printed(repo, machine, form):
    open_server, closed = machine.serve(vllm()), machine.serve(vllm(model=f"echo/{KEY}"), key=KEY)
    assert repo.run("verify", "--url", open_server.url).code == 0
    assert {key for _, key in open_server.seen} == {None}
    result = repo.run("verify", "--url", closed.url, "--format", form)
    assert (result.code, "echo/***" in result.out, KEY in result.out + result.err) == (1, True, False)


def test_the_users_key_is_for_one_server(repo, machine, monkeypatch):
    server = machine.serve(vllm(), key="another")
    assert "refuses its key" in verified(repo, "--url", server.url)[1][0]
    monkeypatch.setenv("PINLEDGER_API_KEY", "another")
    assert verified(repo, "--url", server.url) == (0, [])
    repo.write({"b/compose.yaml": compose(server.port)})
    server.seen.clear()
    code, (message,) = verified(repo)
    assert (code, "PINLEDGER_API_KEY is for one server" in message, server.seen) == (2, True, [])


def test_no_key_goes_to_a_port_that_two_servers_claim(repo, machine):
    server = machine.serve(vllm(), key=KEY)
    repo.write({"compose.yaml": compose(server.port, f"org/model --api-key {KEY}")})
    repo.write({"b/compose.yaml": compose(server.port, "org/model --api-key another")})
    assert verified(repo)[0] == 2
    assert {key for _, key in server.seen} == {None}


@pytest.mark.parametrize("runtime", ["container", "no docker", "script"])
def test_the_key_goes_only_to_a_port_that_is_seen_to_be_the_servers(repo, machine, runtime):
    server, command = machine.serve(vllm(), key=KEY), f"org/model --api-key {KEY}"
    repo.write({"compose.yaml": compose(server.port, command)})
    if runtime == "container":
        machine.docker(container(server.port, command))
    elif runtime == "script":  # The process on that port is this test, and not vLLM.
        repo.write({"compose.yaml": "", "serve.sh": f"#!/bin/sh\nvllm serve {command} --port {server.port}\n"})
    is_its_own = runtime == "container"
    assert (verified(repo)[0], any(key for _, key in server.seen)) == (0 if is_its_own else 2, is_its_own)


def test_a_port_is_not_asked_when_the_runtime_has_no_such_container(repo, machine):
    server = machine.serve(vllm())
    repo.write({"compose.yaml": compose(server.port)})
    machine.docker(container(server.port, service="another"))
    assert (verified(repo), server.seen) == ((2, ["llm is not verified: it does not run on this host"]), [])


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1", f"http://user:{KEY}@127.0.0.1", "http://127.0.0.1:port", "", "http://[::1"]
)
def test_a_bad_url_is_refused_unquoted(repo, url):
    result = repo.run("verify", "--url", url)
    assert (result.code, "error[usage]: --url" in result.out, KEY in result.out) == (2, True, False)
