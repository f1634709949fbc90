import re
import socket

import pytest

from tests.support.processes import Server, ok, plain_client, refusal, run
from tests.support.waiting import eventually

KEY = "the operator's key"
DECIDING = {"POST /decide", "POST /decide/batch", "POST /rewards"}
WRITING = {"POST /logs", "POST /train", "POST /rewards", "DELETE /uploads/{upload_id}", "GET ", "GET /uploads"}
WRITING.add("POST /catch-up")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("guarded"), "--no-worker", api_key=KEY) as server:
        yield server


def client(server, key=None):
    return plain_client(server.url, {"Authorization": f"Bearer {key}"} if key else {})


def new_key(server, name, *flags):
    made = run("keys", "create", name, *flags, database_url=server.database_url)
    assert made.returncode == 0, made.stderr
    http = client(server, made.stdout.strip())
    eventually(lambda: http.get("/policies").status_code != 401)
    return http, made.stdout.strip()


def operations(server, policy="nobodys"):
    """Every route of the OpenAPI document: its method, a path that reaches it, and its name within a policy."""
    return [
        (
            method.upper(),
            re.sub(r"{\w+}", "1", path.replace("{name}", policy)),
            f"{method.upper()} {path.removeprefix('/policies/{name}')}",
        )
        for path, methods in ok(server.http.get("/openapi.json"))["paths"].items()
        for method in methods
    ]


@pytest.mark.parametrize("key", [None, "wrong", KEY + "x"])
def test_every_route_but_health_and_readiness_needs_the_key(guarded, key):
    routes = [(method, path) for method, path, _ in operations(guarded)]
    routes += [("GET", path) for path in ("/", "/docs", "/openapi.json", "/nowhere", "/healthz/x")]
    http = client(guarded, key)
    assert len(routes) > 25
    assert {path for method, path in routes if http.request(method, path).status_code != 401} == {"/healthz", "/readyz"}
    assert "Bearer" in http.get("/policies").headers["www-authenticate"]


def test_the_key_is_checked_before_the_body_is_read(guarded):
    with socket.create_connection(("127.0.0.1", guarded.port), timeout=60) as connection:
        connection.sendall(b"POST /logs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize("role", ["decide", "write", "read", "admin"])
def test_a_role_opens_its_routes_and_no_others(guarded, role):
    http, _ = new_key(guarded, role, "--role", role)
    routes = [route for route in operations(guarded) if route[1] not in ("/healthz", "/readyz")]
    every = {name for *_, name in routes}
    expected = {
        "decide": DECIDING,
        "write": WRITING,
        "read": {name for name in every if name.startswith("GET")} | {"POST /compare", "POST /catch-up"},
        "admin": every,
    }
    assert {name for method, path, name in routes if http.request(method, path).status_code != 403} == expected[role]


def test_a_key_limited_to_a_policy_reaches_no_other(guarded):
    http, _ = new_key(guarded, "team", "--role", "admin", "--policy", "ours")
    for name in ("ours", "theirs"):
        guarded.policy(name, seed=0)
    reached = {
        path for method, path, _ in operations(guarded, "theirs") if http.request(method, path).status_code != 403
    }
    assert reached == {"/healthz", "/readyz", "/policies"}
    assert [http.get(f"{path}%0A").status_code for path in ("/logs", "/metrics")] == [422, 422]
    assert [status["name"] for status in ok(http.get("/policies"))["items"]] == ["ours"]
    assert ok(http.patch("/policies/ours", json={"seed": 2}))["settings"]["seed"] == 2


def test_a_first_key_closes_the_service_and_revoking_it_does_not_open_it(tmp_path):
    with Server(tmp_path, "--no-worker") as server:
        http, key = new_key(server, "only", "--role", "read")
        eventually(lambda: server.http.get("/policies").status_code == 401)
        ok(http.get("/policies"))
        assert "already" in run("keys", "create", "only", "--role", "read", database_url=server.database_url).stderr
        assert run("keys", "revoke", "only", database_url=server.database_url).returncode == 0
        eventually(lambda: http.get("/policies").status_code == 401)
        refusal(server.http.get("/policies"), 401)
        assert run("keys", "list", database_url=server.database_url).stdout.startswith(
            "only\tread\tall policies\trevoked"
        )
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"},
    ],
    ids=str,
)
def test_without_a_key_a_page_from_elsewhere_is_refused(server, headers):
    policy = server.policy()
    refusal(policy.send(b"action,reward\na,1\n", headers=headers), 403)
    refusal(policy.request("GET"), 404)


def test_our_own_pages_and_links_to_them_are_not(server):
    ok(server.http.get("/policies", headers={"Origin": server.url}))
    ok(server.http.get("/policies", headers={"Sec-Fetch-Site": "same-origin", "Host": f"localhost:{server.port}"}))
    ok(server.http.get("/policies", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}))


def test_it_will_not_listen_beyond_loopback_without_a_key(tmp_path):
    result = run("serve", "--host", "0.0.0.0", cwd=tmp_path)
    assert result.returncode == 1
    assert "--allow-no-key" in result.stderr


def test_a_port_in_use_is_a_plain_error(guarded, tmp_path):
    result = run("serve", "--port", guarded.port, cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "another --host or --port" in result.stderr
