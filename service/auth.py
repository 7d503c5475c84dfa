"""Who may use the service, and the gate that a request must pass before BentoML sees it.

Inside BentoML's own middleware, every path that a stranger made up would become a line in the log
and a new series in the metrics.
"""

import hmac
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..system.errors import BioensembleError
from ..system.loopback import is_local_host, is_loopback
from ..system.settings import Settings
from .routes import api, problem, public

_POLICY = b"default-src 'self'; img-src blob: data:; frame-ancestors 'none'"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
]
_METHODS = {route.path: route.methods or () for route in api.routes if isinstance(route, Route)}
_PUBLIC = {route.path for route in public.routes if isinstance(route, Route)}


def require_safe(address: str, settings: Settings) -> None:
    """Refuse an address of ours at which strangers could use the model."""
    if not (settings.api_key or settings.allow_no_key or is_loopback(address)):
        raise BioensembleError(
            f"Other computers can reach {address}, and there is no API key. Set BIOENSEMBLE_API_KEY"
            ", or admit everyone with --allow-no-key or BIOENSEMBLE_ALLOW_NO_KEY=true."
        )


class Gate:
    """Admits our routes alone, and names the model in every reply."""

    def __init__(self, app: ASGIApp, settings: Settings, model_id: Callable[[], str]) -> None:
        self._app = app
        self._settings = settings
        self._model_id = model_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})

        async def send_signed(message: Message) -> None:
            if message["type"] == "http.response.start":
                model = b"x-model", self._model_id().encode()
                message["headers"] = [*message["headers"], *_HEADERS, model]
            await send(message)

        try:
            self._check(scope)
        except HTTPException as refusal:
            return await problem(refusal, self._model_id())(scope, receive, send_signed)
        return await self._app(scope, receive, send_signed)

    def _check(self, scope: Scope) -> None:
        try:
            # The start was refused already, unless a program launched BentoML in its own way.
            require_safe(scope["server"][0], self._settings)
        except BioensembleError as error:
            raise HTTPException(403, str(error)) from error
        headers, path, key = Headers(scope=scope), scope["path"], self._settings.api_key
        # A web site may have pointed its own name at this computer.
        host = headers.get("host", "localhost")
        if not (key or self._settings.allow_no_key or is_local_host(host)):
            raise HTTPException(403, "With no API key set, call this service localhost.")
        if path not in _METHODS:
            raise HTTPException(404, "There is no such route. /docs.json lists them.")
        if ("GET" if scope["method"] == "HEAD" else scope["method"]) not in _METHODS[path]:
            allowed = ", ".join(_METHODS[path])
            raise HTTPException(405, f"This route takes {allowed}.", {"Allow": allowed})
        if key and path not in _PUBLIC and not _has_key(headers, key):
            why = "The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'."
            raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})


def _has_key(headers: Headers, key: str) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = [token.strip() * (scheme.lower() == "bearer"), headers.get("x-api-key", "")]
    return any(hmac.compare_digest(offer.encode(), key.encode()) for offer in offered)
