"""The page's files and its API. No route takes a path: a sample goes by its id."""

from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp

from ..models.batch.tables import encodable
from ..system.errors import BioensembleError, DataError, OutputError
from .guard import Guard
from .schemas import Batch, ClassChange, Labels, OfferAnswer, Outlook, State, View, Wish
from .session import Session

_PAGE = Path(__file__).with_name("page")
# Not guessed, since Windows may call a script plain text, which browsers refuse to run.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def application(session: Session) -> ASGIApp:
    api = FastAPI(openapi_url=None)
    files = {file.name: file for file in _PAGE.iterdir() if file.suffix in _TYPES}

    @api.get("/api/state")
    def state() -> State:
        return session.state()

    @api.get("/api/outlook")
    def outlook() -> Outlook:
        return session.outlook()

    @api.post("/api/batch")
    def batch(wish: Wish) -> Batch:
        return session.batch(wish)

    @api.post("/api/labels")
    def label(labels: Labels) -> State:
        session.label(labels.changes)
        return session.state()

    @api.post("/api/classes")
    def change_class(change: ClassChange) -> State:
        if change.old is None:
            session.store.add_class(change.new or "")
        elif change.new is None:
            session.store.remove_class(change.old)
        else:
            session.store.rename_class(change.old, change.new)
        return session.state()

    @api.post("/api/offer")
    def answer_offer(answer: OfferAnswer) -> State:
        session.answer_offer(answer.take)
        return session.state()

    @api.get("/api/thumbnails/{id_}")
    def thumbnail(id_: str) -> Response:
        return Response(session.pictures.thumbnail(session.pool.row(id_)), media_type="image/jpeg")

    @api.get("/api/pictures/{id_}")
    def picture(id_: str, view: Annotated[View, Query()]) -> Response:
        return Response(
            session.pictures.large(session.pool.row(id_), view), media_type="image/jpeg"
        )

    @api.get("/")
    @api.get("/{name}")
    def page(name: str = "index.html") -> Response:
        if name not in files:
            return JSONResponse({"detail": "There is no such file."}, 404)
        return Response(files[name].read_bytes(), media_type=_TYPES[files[name].suffix])

    @api.exception_handler(BioensembleError)
    def refuse(_: Request, error: BioensembleError) -> Response:
        """The page sends again what failed for the table's sake."""
        status = 503 if isinstance(error, OutputError) else 400
        return JSONResponse({"detail": encodable(str(error))}, status)

    @api.exception_handler(RequestValidationError)
    def refuse_malformed(request: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        return refuse(request, DataError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."))

    return Guard(api, session.table_id)
