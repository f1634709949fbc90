"""Who is asking, and whether they may. Decided from the request line and headers, before any body is read."""

import hmac
import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass

from starlette.requests import cookie_parser

from app.services.keys import key_hash
from app.services.roles import Role
from app.services.serving.live import LiveState
from neuralcb.errors import Forbidden, Unauthorized

OPEN_PATHS = ("/healthz", "/readyz")
KEY_COOKIE = "neuralcb_key"
DEFAULT_POLICY = "default"

Headers = dict[bytes, bytes]

_POLICY_PATH = re.compile(r"(?:/ui)?/policies/([^/]+)(.*)", re.DOTALL)
_ROOT_ROUTES = ("/logs", "/decide", "/decide/batch", "/rewards")
_POSTS = {
    "/decide": {Role.decide},
    "/decide/batch": {Role.decide},
    "/rewards": {Role.decide, Role.write},
    "/compare": {Role.read},
    "/plan/comparison": {Role.read},  # the Plan page's, as are the next three
    "/plan/outcomes": {Role.read},
    "/plan/budget": {Role.read},
    "/plan/send-list": {Role.decide},
    "/logs": {Role.write},
    "/catch-up": {Role.read, Role.write},  # whoever may wait for a run
    "/train": {Role.write},
    "/preview": {Role.write},
    "/try": {Role.read, Role.decide},  # whoever may download a model learns nothing new from its decisions
}


@dataclass(frozen=True)
class Caller:
    name: str | None  # None where the service has no keys
    roles: frozenset[str]
    policies: frozenset[str] | None = None  # None for all

    def may(self, role: Role, policy: str | None = None) -> bool:
        is_in_reach = policy is None or self.policies is None or policy in self.policies
        return is_in_reach and (role in self.roles or Role.admin in self.roles)


_ANYONE = Caller(None, frozenset({Role.admin}))
_OPERATOR = Caller("NEURALCB_API_KEY", frozenset({Role.admin}))


def policy_and_route(path: str) -> tuple[str | None, str]:
    """("mail", "/decide") for /policies/mail/decide."""
    if match := _POLICY_PATH.fullmatch(path):
        return match[1], match[2]
    return (DEFAULT_POLICY if path in _ROOT_ROUTES else None), path


def roles_for(method: str, route: str) -> set[Role]:
    """Any one of these will do. What is not listed here needs `admin`, so a new route starts out guarded."""
    if route == "/ui/session" or (route.startswith("/ui/static/") and method in ("GET", "HEAD")):
        return set(Role)  # any key may sign in and out, and load the dashboard's scripts
    if method in ("GET", "HEAD") and route in ("/", "/ui/decide"):
        return set(Role) if route == "/" else {Role.read, Role.decide}  # the start page sends a key to one for its role
    if method in ("GET", "HEAD"):
        # Whoever uploads has to follow the training, and to find an upload that is to be replaced.
        return {Role.read, Role.write} if route in ("", "/uploads", "/ui/upload") else {Role.read}
    if method == "DELETE" and route.startswith("/uploads/"):
        return {Role.write}
    return _POSTS.get(route, {Role.admin}) if method == "POST" else {Role.admin}


class Access:
    def __init__(self, live: LiveState, operator_key: str | None, allowed_hosts: Iterable[str]) -> None:
        self._live = live
        self._operator_hash = key_hash(operator_key.encode()) if operator_key else None
        self._allowed_hosts = {"localhost", *allowed_hosts}
        self._good_host = b""

    def identify(self, method: str, headers: Headers) -> Caller:
        if self._operator_hash is None and not self._live.keys:
            self._refuse_foreign_host(headers.get(b"host", b"localhost"))
            _refuse_other_sites(method, headers)
            return _ANYONE
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            return self._owner(key.strip())
        if cookie := cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(KEY_COOKIE):
            _refuse_other_sites(method, headers)  # a browser sends its cookie whoever made it ask
            return self._owner(cookie.encode("latin-1", "replace"))
        raise Unauthorized("This service needs a key. Send the header `Authorization: Bearer KEY`.", code="missing_key")

    def _owner(self, key: bytes) -> Caller:
        digest = key_hash(key)
        if self._operator_hash and hmac.compare_digest(digest, self._operator_hash):
            return _OPERATOR
        if (stored := self._live.keys.get(digest)) and stored.revoked_at is None:
            return Caller(stored.name, frozenset(stored.roles), frozenset(stored.policies) if stored.policies else None)
        raise Unauthorized(
            "The key is unknown or revoked. An operator can make one with `neuralcb keys create`.", code="unknown_key"
        )

    def _refuse_foreign_host(self, host: bytes) -> None:
        """A page whose own domain has been pointed at this machine (DNS rebinding) passes for the same origin."""
        if host == self._good_host:
            return
        name = re.sub(r":\d*$", "", host.decode("latin-1").lower())
        if name not in self._allowed_hosts and not _is_address(name.strip("[]")):
            raise Forbidden(
                f"A service without a key does not answer to the name {name[:80]!r}. "
                "Set NEURALCB_API_KEY, or add the name to NEURALCB_ALLOWED_HOSTS.",
                code="foreign_host",
                host=name[:80],
            )
        self._good_host = host


def authorize(caller: Caller, method: str, policy: str | None, route: str) -> None:
    if caller.policies is not None and (route == "/metrics" if policy is None else policy not in caller.policies):
        raise Forbidden(
            f"The key {caller.name!r} is limited to the policies {', '.join(sorted(caller.policies))}.",
            code="policy_out_of_reach",
            policies=sorted(caller.policies),
        )
    if Role.admin not in caller.roles and caller.roles.isdisjoint(needed := roles_for(method, route)):
        raise Forbidden(
            f"The key {caller.name!r} may not do this. Use a key with the role {' or '.join(sorted(needed))}.",
            code="missing_role",
            roles=sorted(needed),
        )


def _refuse_other_sites(method: str, headers: Headers) -> None:
    """Browsers say where a request comes from, and pages cannot forge that. Other clients say nothing."""
    if site := headers.get(b"sec-fetch-site"):
        follows_a_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        is_foreign = site not in (b"same-origin", b"none") and not follows_a_link
    else:
        origin = headers.get(b"origin")
        is_foreign = origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
    if is_foreign:
        raise Forbidden(
            "A web page from another origin may not use this service. Call it from your own server.",
            code="foreign_origin",
        )


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
