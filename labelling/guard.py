"""Admits the page itself and programs on this computer, and no other site's page."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..system.loopback import is_local_host

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",  # Else any page could show the images.
    "X-Content-Type-Options": "nosniff",
}
_MOST_BYTES = 4 << 20


class Guard:
    def __init__(self, app: ASGIApp, table_id: str) -> None:
        self._app, self._table_id = app, table_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_signed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            app = JSONResponse({"detail": refusal[1]}, refusal[0])
        await app(scope, receive, send_signed)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not is_local_host(host):  # A web site may have pointed its own name at this computer.
            return 403, "Call this page localhost."
        # Another port of this computer is the same site to a browser, but not the same origin.
        ours = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        is_link = scope["path"] == "/" and scope["method"] == "GET"
        if not (ours or is_link) or headers.get("origin") not in (None, f"http://{host}"):
            return 403, "Only this page may use its labels and images."
        if headers.get("x-table", self._table_id) != self._table_id:
            return 409, "This address has gone over to another table. Start the first one again."
        if scope["method"] == "POST":
            # No page can send JSON to another origin without asking first.
            if not headers.get("content-type", "").startswith("application/json"):
                return 415, "Send JSON."
            size = headers.get("content-length", "")
            if not size.isdecimal() or int(size) > _MOST_BYTES:
                return 413, f"Send at most {_MOST_BYTES:,} bytes, and state their length."
        return None
