"""Reaching the service: its address and key, retries, and turning failures into errors."""

import ipaddress
import itertools
import os
import random
import ssl
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from neuralcb.answers import BadInput
from neuralcb.client.errors import ServiceError, UnreachableError
from neuralcb.client.steps import Exchange, Pause, Plan

DEFAULT_URL = "http://127.0.0.1:8000"

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_NOT_FACTS = ("type", "title", "status", "detail", "code", "errors")


class Connection:
    def __init__(self, url: str | None, api_key: str | None, timeout: float | None, retries: int) -> None:
        base = _checked_url(url or os.environ.get("NEURALCB_URL") or DEFAULT_URL)
        key = (os.environ.get("NEURALCB_API_KEY", "") if api_key is None else api_key).strip()
        if not key.isprintable():
            raise ValueError("The key holds a line break or another control character. Copy it again.")
        self._address = str(base.copy_with(username=None, password=None)).rstrip("/")
        self._retries = retries
        self.http_options: dict[str, Any] = {
            "base_url": base,
            "headers": {b"Authorization": f"Bearer {key}".encode()} if key else {},
            "timeout": timeout,
            "trust_env": not _is_loopback(base.host),  # a proxy named in the environment cannot reach this machine
            # Heeds SSL_CERT_FILE on loopback too. Plain HTTP is spared the time that loading the authorities takes.
            "verify": httpx.create_ssl_context() if base.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        }

    def ask(self, exchange: Exchange, *, repeatable: bool = True) -> Plan[Any]:
        """The parsed answer. What is not `repeatable` is sent again only if it surely had no effect."""
        for retry in itertools.count():
            may_retry = retry < self._retries
            try:
                response: httpx.Response = yield exchange
            except httpx.RequestError as error:
                if not (may_retry and (repeatable or isinstance(error, _NEVER_SENT))):
                    raise self._unreachable(exchange, error) from error
                yield Pause(_pause_seconds(retry))
                continue
            if response.is_success:
                return None if exchange.sink or response.status_code == 204 else self._parsed(response)
            # A 429 comes before any work. A 503 may come after a commit whose confirmation was lost.
            if not (may_retry and response.status_code in ((429, 502, 503, 504) if repeatable else (429,))):
                raise self._refusal(response)
            yield Pause(_pause_seconds(retry, response.headers.get("Retry-After", "")))

    def all_pages(self, path: str) -> Plan[list[Any]]:
        page = yield from self.ask(Exchange("GET", path))
        items: list[Any] = page["items"]
        while page["next"] is not None:
            page = yield from self.ask(Exchange("GET", path, {"cursor": page["next"]}))
            items += page["items"]
        return items

    def _parsed(self, response: httpx.Response) -> Any:
        try:
            return orjson.loads(response.content)
        except orjson.JSONDecodeError:
            raise self._foreign_answer(response) from None

    def _refusal(self, response: httpx.Response) -> ServiceError:
        if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return self._foreign_answer(response)
        problem = self._parsed(response)
        return ServiceError(
            problem.get("detail") or response.reason_phrase,
            response.status_code,
            [BadInput.model_validate(error) for error in problem.get("errors", ())],
            problem.get("upload_id"),
            response.headers.get("X-Request-Id"),
            code=problem.get("code"),
            facts={name: value for name, value in problem.items() if name not in _NOT_FACTS},
        )

    def _foreign_answer(self, response: httpx.Response) -> ServiceError:
        return ServiceError(
            f"{self._address} answered {response.status_code} {response.reason_phrase}, but not as a NeuraLCB service "
            "does. Check the address, and any proxy in between.",
            response.status_code,
        )

    def _unreachable(self, exchange: Exchange, error: httpx.RequestError) -> UnreachableError:
        cause = str(error).rstrip(".") or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:  # OpenSSL's code, of which httpx keeps only the text
            return UnreachableError(
                f"The certificate of {self._address} is not trusted ({cause}). "
                "If your own authority issued it, set SSL_CERT_FILE to that authority's certificate."
            )
        if isinstance(error, _NEVER_SENT):
            return UnreachableError(
                f"Cannot reach the service at {self._address} ({cause}). "
                "Start it with `neuralcb serve`, or set NEURALCB_URL to its address."
            )
        doubt = "" if exchange.method == "GET" else " The request may or may not have taken effect."
        return UnreachableError(f"The service at {self._address} did not answer ({cause}).{doubt}")


def policy_path(policy: str, *rest: str | int) -> str:
    segments = [str(segment) for segment in (policy, *rest)]
    for segment in segments:
        # Escaping is not enough for these: clients resolve dots and servers decode slashes, to another route.
        if segment in ("", ".", "..") or "/" in segment:
            raise ValueError(f"{segment!r} cannot be the name of a policy or the id of an upload.")
    return "/policies/" + "/".join(quote(segment, safe="") for segment in segments)


def given(**options: Any) -> dict[str, Any]:
    """Without those left out, so that the service's defaults hold and an older service meets no unknown option."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _pause_seconds(retry: int, retry_after: str = "") -> float:
    """With a random part, so that clients that failed together do not come back together."""
    seconds = float(retry_after) if retry_after.isdecimal() else _FIRST_PAUSE_SECONDS * 2.0 ** min(retry, 10)
    return min(seconds, _LONGEST_PAUSE_SECONDS) * random.SystemRandom().uniform(1, 1.25)


def _checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except httpx.InvalidURL:
        pass
    raise ValueError(f"The service's address must look like {DEFAULT_URL}, with http:// or https://.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
