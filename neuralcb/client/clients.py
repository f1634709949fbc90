"""The two clients. They differ only in how they wait."""

from typing import Self

import httpx

from neuralcb.client.comparisons import ComparisonOperations
from neuralcb.client.connection import Connection
from neuralcb.client.decisions import DecisionOperations
from neuralcb.client.logs import LogOperations
from neuralcb.client.operation import Awaiting, Blocking
from neuralcb.client.policies import PolicyOperations


class Client(PolicyOperations, LogOperations, DecisionOperations, ComparisonOperations, Blocking):
    """A connection to a NeuraLCB service, which threads may share.

    `url` and `api_key` default to NEURALCB_URL (else http://127.0.0.1:8000) and NEURALCB_API_KEY. `timeout` is the
    longest silence in seconds, and `retries` how often a request is sent again where that is safe. Uploads, removals
    and comparisons wait without a limit. `train`, `take_back`, `erase` and `delete_policy` are sent again only if they
    surely had no effect. To trust your own certificate authority, set SSL_CERT_FILE.

    Answers are pydantic models, and lists come whole. None, NaN, `pd.NA` and `NaT` are sent as missing values, dates
    as ISO 8601, and durations as seconds.
    """

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float | None = 30, retries: int = 3
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries)
        self._http = httpx.Client(**self._connection.http_options)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(PolicyOperations, LogOperations, DecisionOperations, ComparisonOperations, Awaiting):
    """`Client`, with every method awaited."""

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float | None = 30, retries: int = 3
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries)
        self._http = httpx.AsyncClient(**self._connection.http_options)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
