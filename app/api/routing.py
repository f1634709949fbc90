"""What all routes share: strict parameters, JSON bodies, policy names and cursors."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator

from app.api.access import DEFAULT_POLICY
from app.api.bodies import announces_body, parse_json, read_body
from neuralcb.errors import Invalid
from neuralcb.settings import NAME_PATTERN, check_name

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_NAME_SCHEMA: dict[str, Any] = {"type": "string", "pattern": NAME_PATTERN, "examples": ["coupons"]}

PolicyName = Annotated[str, AfterValidator(check_name), Path(json_schema_extra=_NAME_SCHEMA)]
PageSize = Annotated[int, Query(ge=1, le=1_000)]
NumberCursor = Annotated[int | None, Query(ge=0, lt=2**31, description="`next` of the page before.")]


async def _name_or_default(request: Request) -> str:
    return check_name(request.path_params.get("name", DEFAULT_POLICY))


NameOrDefault = Annotated[str, Depends(_name_or_default)]


class StrictRoute(APIRoute):
    """Refuses unknown query parameters, so that a typo never passes, and reads JSON by our own rules."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known: set[str] = set()
        for parameter in self.dependant.query_params:
            known.update(getattr(parameter.field_info.annotation, "model_fields", None) or [parameter.alias])

        async def strictly(request: Request) -> Response:
            if unknown := sorted(set(request.query_params) - known):
                takes = f"This route takes {', '.join(sorted(known))}." if known else "This route takes none."
                raise Invalid(
                    f"The query parameter {unknown[0][:80]!r} is unknown. {takes}",
                    code="unknown_parameter",
                    parameter=unknown[0][:80],
                    parameters=sorted(known),
                )
            if self.body_field:
                # A body that was lost on the way must not pass for {}, which would reset a policy's settings.
                body = await read_body(request) if announces_body(request) else b"{}"
                request = _JsonRequest(request, body, parse_json(body))
            return await handle(request)

        return strictly


class _JsonRequest(Request):
    def __init__(self, request: Request, body: bytes, parsed: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._bytes, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._parsed


class Router(APIRouter):
    def __init__(self, tag: str) -> None:
        super().__init__(route_class=StrictRoute, tags=[tag])

    def post_to_policy(
        self, route: str, extra: dict[str, Any] | None = None, **options: Any
    ) -> Callable[[Endpoint], Endpoint]:
        """A route that every policy has, and that also answers at the root for the policy `default`."""
        named = {"parameters": [{"name": "name", "in": "path", "required": True, "schema": _NAME_SCHEMA}]}

        def register(endpoint: Endpoint) -> Endpoint:
            self.post(f"/policies/{{name}}{route}", openapi_extra=(extra or {}) | named, **options)(endpoint)
            self.post(route, openapi_extra=extra, name=f"{endpoint.__name__}_for_default_policy", **options)(endpoint)
            return endpoint

        return register
