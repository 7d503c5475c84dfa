"""The BentoML service that `bentofile.yaml` names."""

import gc
import sys
from pathlib import Path
from typing import Any

import bentoml
import click
from _bentoml_impl.server.app import ContextMiddleware
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware

from ..models.ensemble import Ensemble
from ..system.environment import environment
from ..system.errors import BioensembleError, ModelError
from ..system.process import blas, ignore_decoders_warnings
from ..system.settings import settings
from .auth import Gate, require_safe
from .batching import Scorer
from .monitor import Monitor
from .routes import api, openapi, scorer
from .supervisor import close_supervisor, end_with_supervisor
from .trial import workers_device

PACKAGED_MODEL = Path(__file__).with_name("model")
LOOPBACK = "127.0.0.1"

# BentoML reports its use to its makers unless told not to. It keeps the answer that it last got.
with environment({"BENTOML_DO_NOT_TRACK": "true"}):
    do_not_track.cache_clear()
    do_not_track()


def _model_path() -> Path:
    if path := (PACKAGED_MODEL if PACKAGED_MODEL.is_dir() else settings().model):
        return path
    raise ModelError("Set BIOENSEMBLE_MODEL to the folder or zip file of the model to serve.")


class _GatedService(bentoml.Service[Any]):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Any:
        end_with_supervisor()  # Only a worker asks for the application.
        app: Any = super().to_asgi(is_main)
        needless: list[object] = [
            TimeoutMiddleware,  # It keeps each finished request for long. Our limits bound waits.
            ContextMiddleware,  # Only BentoML's own kind of endpoint reads it.
        ]
        if not BentoMLContainer.tracing.exporter_type.get():  # Spans are dear, even unread.
            needless.append(OpenTelemetryMiddleware)
        tracing = next(m for m in app.user_middleware if m.cls is OpenTelemetryMiddleware)
        tracing.kwargs["exclude_spans"] = ["receive", "send"]  # A span per chunk is slow.
        app.user_middleware = [m for m in app.user_middleware if m.cls not in needless]
        return Gate(app, settings(), lambda: scorer().model.id)

    @property
    def openapi_spec(self) -> Any:
        return openapi()


@bentoml.service(
    name="bioensemble",
    service_class=_GatedService,
    workers=1,  # ONNX Runtime and the descriptors already use every core.
    http={"host": LOOPBACK},
    logging={"access": {"request_content_type": False}},  # A client may put a file's name in it.
)
@bentoml.asgi_app(api)
class Classifier:
    """Scores uploaded images with a bioensemble model."""

    def __init__(self) -> None:
        ignore_decoders_warnings()
        model = Ensemble.load(_model_path())
        model.warm_up()
        blas().limit(limits=1)  # For good, or a batch that ends would lift the next one's limit.
        self.scorer = api.state.scorer = Scorer(model, Monitor(model))
        gc.freeze()  # Else each full search for garbage stops all requests for a tenth of a second.

    async def __is_alive__(self) -> bool:
        return self.scorer.healthy

    __is_ready__ = __is_alive__

    _close_supervisor = bentoml.on_deployment(close_supervisor)

    @bentoml.on_deployment  # type: ignore[untyped-decorator]
    def _refuse_early() -> None:
        """Fail once, in the supervisor, which would restart a failing worker for ever."""
        command = click.get_current_context(silent=True)  # Only `bentoml serve` knows its --host.
        host = command.params.get("host") if command else None
        try:
            require_safe(host or LOOPBACK, settings())
            Ensemble.check(_model_path(), device="cpu")
            workers_device()
        except BioensembleError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
