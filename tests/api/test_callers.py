"""HTTP as other clients than ours speak it."""

import http.client
import json
import socket

import pytest
from pydantic import ValidationError

from app.runtime.config import ROUTE_BEGINNINGS, Config
from tests.support.processes import ok, refusal
from tests.support.records import repeated

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAAAAIAAAAB\r\n"


@pytest.fixture
def connection(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as opened:
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield opened


def put(policy, seed, headers=OFFER, chunked=False):
    """The head and the body of a request."""
    body = b'{"seed": %d}' % seed
    framing = b"Transfer-Encoding: chunked" if chunked else b"Content-Length: %d" % len(body)
    head = b"PUT %s HTTP/1.1\r\nHost: localhost\r\n%s%s\r\n\r\n" % (policy.path.encode(), headers, framing)
    return head, b"3\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (body[:3], len(body) - 3, body[3:]) if chunked else body


def answer(stream):
    status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
    return status, json.loads(stream.read(int(headers.get("content-length", 0))) or "null")


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("arrival", ["at once", "later", "byte by byte", "when asked for"])
def test_a_request_that_offers_an_upgrade_keeps_its_body_and_its_connection(server, connection, arrival, chunked):
    policy, stream = server.policy(seed=0), connection.makefile("rb")
    expects = b"Expect: 100-continue\r\n" * (arrival == "when asked for")
    for seed, offer in enumerate([OFFER, b"", OFFER, OFFER + b"Connection: close\r\n"], 1):
        head, body = put(policy, seed, offer + expects, chunked)
        if arrival == "at once":
            connection.sendall(head + body)
        elif arrival == "byte by byte":
            for byte in head + body:
                connection.sendall(bytes([byte]))
        else:
            connection.sendall(head)
            if expects:
                assert answer(stream) == (100, None)
            else:
                assert policy.status()["settings"]["seed"] == seed - 1
            connection.sendall(body)
        assert answer(stream)[1]["settings"]["seed"] == seed
    assert stream.read() == b""


def test_offers_may_be_pipelined(server, connection):
    policy, stream = server.policy(), connection.makefile("rb")
    health = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % OFFER
    connection.sendall(b"".join([*put(policy, 1), health, *put(policy, 2, chunked=True)]))
    first, second, third = (answer(stream)[1] for _ in range(3))
    assert (first["settings"]["seed"], second, third["settings"]["seed"]) == (1, {"status": "ok"}, 2)


def test_a_body_that_was_announced_and_is_missing_resets_nothing(server):
    policy = server.policy(seed=7)
    assert "not JSON" in refusal(policy.request("PUT", content=iter([])), 422)
    assert policy.status()["settings"]["seed"] == 7
    assert ok(policy.request("PUT"))["settings"]["seed"] == 0


@pytest.mark.parametrize(
    ("request_line", "cure"),
    [
        (b"PRI * HTTP/2.0\r\n\r\nSM", "neither HTTP/2"),
        (b"CONNECT localhost:1 HTTP/1.1", "not valid"),
        (b"DELETE /policies/a/logs?%s HTTP/1.1" % (b"event_id=1234&" * 5_000), "/erase"),
    ],
    ids=["HTTP/2", "CONNECT", "a long URL"],
)
def test_what_cannot_be_parsed_gets_a_problem(connection, request_line, cure):
    connection.sendall(request_line + b"\r\n\r\n")
    status, problem = answer(connection.makefile("rb"))
    assert (status, problem["code"]) == (400, "bad_request")
    assert cure in problem["detail"]


def test_head_is_get_without_the_body(server):
    policy = server.policy()
    policy.upload(repeated(3, "gift", 1))
    for path in ("/healthz", "/readyz", "/docs", "/ui/static/page.js", "/policies/nobody", f"{policy.path}/logs"):
        head, get = server.http.head(path), server.http.get(path)
        assert (head.status_code, head.content) == (get.status_code, b"")
        assert all(head.headers.get(name) == get.headers.get(name) for name in ("content-type", "content-length"))
    assert server.events("request_failed") == []


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("POST", "/policies/a", "GET, HEAD, PUT, PATCH, DELETE"),
        ("OPTIONS", "/policies/a/pin", "PUT, DELETE"),
        ("HEAD", "/decide", "POST"),
        ("PUT", "/ui/static/page.js", "GET, HEAD"),
    ],
)
def test_allow_lists_every_method(server, method, path, allowed):
    response = server.http.request(method, path)
    assert (response.status_code, response.headers["allow"]) == (405, allowed)


def test_a_prefix_cannot_be_taken_for_a_route(server):
    assert {path.split("/")[1] for path in ok(server.http.get("/openapi.json"))["paths"]} <= ROUTE_BEGINNINGS
    assert [Config(path_prefix=prefix).path_prefix for prefix in ("/", "tools/lcb/")] == [None, "/tools/lcb"]
    for prefix in ("/decide", "/policies/x", "https://example.com/a", "/a/../b", '/a"b'):
        with pytest.raises(ValidationError):
            Config(path_prefix=prefix)
