"""Signing in and out. The key itself is the session, so revoking it ends every session at once."""

from fastapi import APIRouter, Request, Response

from app.api.access import KEY_COOKIE
from app.api.prefix import prefix_of

router = APIRouter(include_in_schema=False)


@router.post("/ui/session", status_code=204)
async def sign_in(request: Request, response: Response) -> None:
    """The gate has checked the key. It goes where a browser sends it with every page, and scripts cannot read it."""
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        # Behind a proxy that ends TLS, the page's own origin tells that the browser uses https.
        is_https = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https://")
        response.set_cookie(
            KEY_COOKIE, key.strip(), path=_path(request), httponly=True, samesite="strict", secure=is_https
        )


@router.delete("/ui/session", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    response.delete_cookie(KEY_COOKIE, path=_path(request), httponly=True, samesite="strict")


def _path(request: Request) -> str:
    """Other applications on the same host must not be sent the key."""
    return prefix_of(request.scope) or "/"
