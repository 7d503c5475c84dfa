"""The HTTP interface. The gate and the OpenAPI description both follow these routes.

BentoML's own endpoints would take text in a file field for a URL to download, lose the uploads'
names, fail a whole batch for one bad image, and answer a malformed request with 500.
"""

import asyncio
import functools
from collections.abc import Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar, cast

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from ..inputs.images.fields import by_field
from ..inputs.images.reader import Sample
from ..models.pictures import class_colours, data_url
from ..models.prediction import Prediction
from . import limits
from .batching import Scorer
from .page_files import page_files
from .samples import list_samples
from .schemas import (
    Description,
    DrawnField,
    Entry,
    ExplainedEntry,
    ExplainReply,
    GroupAnswer,
    PredictReply,
    Problem,
)
from .uploads import REFUSALS, UploadLimits, form_schema

T = TypeVar("T")

_PAGE_FILES = page_files()
_KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}
_MEMBERS = {
    "name": "members",
    "in": "query",
    "description": "Also give each member's vote and scores.",
    "schema": {"type": "boolean", "default": False},
}
"""Described here and read by `_flag`, since FastAPI's own way is slow for each request."""
_BOOLEAN = TypeAdapter(bool)
_ERRORS_QUOTED = 5
_upload_limits = UploadLimits()


def scorer() -> Scorer:
    """Looked up per request, since a worker loads its model after its routes are made."""
    return cast(Scorer, api.state.scorer)


def _problems(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": why} for status, why in causes.items()}


_UNSCORED = _problems(REFUSALS | {422: "No image could be scored.", 503: "The model fails."})

public = APIRouter(responses=_problems({403: "Not called as localhost, and no API key is set."}))
keyed = APIRouter(
    responses=public.responses | _problems({401: "The service's API key is missing or wrong."})
)


@keyed.post(
    "/predict",
    responses=_UNSCORED,
    openapi_extra=form_schema(limits.MAX_FILES) | {"parameters": [_MEMBERS]},
)
async def predict(request: Request) -> PredictReply:
    """Score images, or the objects in them."""
    members = _flag(request, "members")
    async with _uploads(request, limits.MAX_FILES, limits.MAX_SCENES) as samples:
        predictions = await _while_connected(request, scorer().predict(samples, members))
    entries = [Entry.of(prediction, scorer().shown, members=members) for prediction in predictions]
    _require_one_scored(entries)
    model = scorer().model
    group = GroupAnswer.of(model.manifest, predictions) if model.manifest.bags else None
    return PredictReply(model=model.id, predictions=entries, group=group)


@keyed.post("/explain", responses=_UNSCORED, openapi_extra=form_schema(limits.MAX_EXPLAINED_FILES))
async def explain(request: Request) -> ExplainReply:
    """Score and draw images, or fields with their objects."""
    async with _uploads(
        request, limits.MAX_EXPLAINED_FILES, limits.MAX_EXPLAINED_SCENES
    ) as samples:
        work = _explain_objects if any(sample.object for sample in samples) else _explain_images
        reply = await _while_connected(request, work(samples))
    _require_one_scored(reply.predictions)
    return reply


async def _explain_images(samples: Sequence[Sample]) -> ExplainReply:
    entries = [
        await run_in_threadpool(ExplainedEntry.drawn, await scorer().explain(one), scorer().shown)
        for one in samples
    ]
    return ExplainReply(model=scorer().model.id, predictions=entries)


async def _explain_objects(samples: Sequence[Sample]) -> ExplainReply:
    predictions, fields = await scorer().predict(samples, members=True), []
    colours = class_colours(scorer().model.classes)
    for rows in by_field(samples):
        if field := next((samples[row] for row in rows if not predictions[row].error), None):
            picture = await scorer().draw(field, [predictions[row] for row in rows])
            if not isinstance(picture, Prediction):
                url = await run_in_threadpool(data_url, picture)
                fields.append(
                    DrawnField(name=field.name, scene=field.scene, preview=url, colours=colours)
                )
    entries = [ExplainedEntry.drawn(prediction, scorer().shown) for prediction in predictions]
    return ExplainReply(model=scorer().model.id, predictions=entries, fields=fields)


def _flag(request: Request, name: str) -> bool:
    try:
        return _BOOLEAN.validate_python(request.query_params.get(name, False))
    except ValidationError as error:
        raise HTTPException(400, f"'{name}' is true or false.") from error


def _uploads(
    request: Request, files: int, scenes: int
) -> AbstractAsyncContextManager[list[Sample]]:
    preprocessing = scorer().model.manifest.preprocessing
    listing = functools.partial(list_samples, preprocessing=preprocessing, most_scenes=scenes)
    return _upload_limits.uploads(request, files, listing)


@keyed.get("/model")
async def describe_model() -> Description:
    return Description.of(scorer().model)


@public.get("/docs.json")
async def describe_api() -> dict[str, Any]:
    return openapi()


async def _page(request: Request) -> Response:
    content, media_type = _PAGE_FILES[request.scope["path"]]
    return Response(content, media_type=media_type)


def _bentoml() -> None:
    """BentoML answers it."""


def _raw(media_type: str, *statuses: int) -> dict[str, Any]:
    reply: dict[str, Any] = {"content": {media_type: {}}}
    return {"response_class": Response, "responses": dict.fromkeys([200, *statuses], reply)}


for path, (_, media_type) in _PAGE_FILES.items():
    public.get(path, name="page", include_in_schema=path == "/", **_raw(media_type))(_page)
for path in ("/readyz", "/livez", "/healthz"):
    public.get(path, name="probe", **_raw("text/plain", 503))(_bentoml)
keyed.get("/metrics", name="metrics", **_raw("text/plain"))(_bentoml)


async def _refuse(request: Request, error: Exception) -> Response:
    failure = HTTPException(500, "The service failed. Its log says why.")
    return problem(error if isinstance(error, HTTPException) else failure, scorer().model.id)


api = FastAPI(
    title="bioensemble",
    version="1",
    routes=[*keyed.routes, *public.routes],
    exception_handlers=dict.fromkeys([HTTPException, Exception], _refuse),
    openapi_url=None,  # FastAPI's pages about it load from other hosts.
    telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
)


@functools.cache
def openapi() -> dict[str, Any]:
    """Add the key, which the gate checks. As a dependency, it would be read again per request."""
    described = api.openapi()
    described["components"]["securitySchemes"] = _KEY_SCHEMES
    for route in keyed.routes:
        for operation in described["paths"][cast(Route, route).path].values():
            operation["security"] = [{name: []} for name in _KEY_SCHEMES]
    return described


def problem(refusal: HTTPException, model_id: str) -> Response:
    """Give the one form that every error takes."""
    body = Problem(model=model_id, error=refusal.detail).model_dump()
    return JSONResponse(body, refusal.status_code, refusal.headers)


async def _while_connected(request: Request, work: Coroutine[None, None, T]) -> T:
    """Drop the work of a client that has left, or those who time out and retry would pile it up."""

    async def watch() -> None:
        await request.receive()
        deadline.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        async with asyncio.timeout(None) as deadline:
            return await work
    except TimeoutError as error:
        raise HTTPException(400, "The client has left.") from error
    finally:
        watcher.cancel()


def _require_one_scored(entries: Sequence[Entry]) -> None:
    errors = [entry.error for entry in entries if entry.error]
    if len(errors) == len(entries):
        if not scorer().healthy:
            raise HTTPException(503, "The model has stopped working. The service's log says why.")
        rest = len(errors) - _ERRORS_QUOTED
        more = [f"{rest} more could not be scored either."] if rest > 0 else []
        raise HTTPException(422, "\n".join(errors[:_ERRORS_QUOTED] + more))
