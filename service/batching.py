"""Scoring the images of many requests together, off the event loop."""

import asyncio
import contextlib
import functools
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from PIL.Image import Image

from ..inputs.images.fields import field_of
from ..inputs.images.reader import Sample
from ..models.ensemble import Ensemble
from ..models.explanation import Explanation, explain
from ..models.extraction import BATCH_TILES
from ..models.local_paths import path_hider
from ..models.overview import draw_field
from ..models.prediction import Prediction
from ..system.errors import ImageError
from ..system.threads import allowed_cores
from .monitor import Monitor

T = TypeVar("T")

_BATCHES_AT_ONCE = 2
"""One keeps the cores busy while the other is fused and answered, and its clients come back."""
_OBJECTS_IN_A_TURN = 512
"""They share one decoding of their field, and other requests wait for them."""

_log = logging.getLogger("bentoml.bioensemble")


class _Waiting(NamedTuple):
    upload: Sample
    answer: "asyncio.Future[Prediction]"
    members: bool
    """Whether every member's scores are wanted. The answer is the same, but may take longer."""


class Scorer:
    """Batches are made of whatever has arrived, so an idle service never waits for company."""

    def __init__(self, model: Ensemble, monitor: Monitor) -> None:
        self.model = model
        self.healthy = True
        """False once the model has failed even on a made-up image, as after losing its GPU."""
        self._monitor = monitor
        self._requests: deque[deque[_Waiting]] = deque()
        self._running: dict[asyncio.Future[list[Prediction]], int] = {}
        """Each batch that is being scored, and its size."""
        self._crowd = 0
        """The images at hand as the last batch ended, with its own: their clients may come back."""
        self._threads = ThreadPoolExecutor(_BATCHES_AT_ONCE)
        self._cores = ThreadPoolExecutor(allowed_cores())  # The batches share them.

    @functools.cached_property
    def shown(self) -> Callable[[str], str]:
        return path_hider(self.model.manifest)

    async def predict(self, uploads: Sequence[Sample], members: bool = False) -> list[Prediction]:
        """Score in shared batches. If this is cancelled, the images that still wait are dropped."""
        loop = asyncio.get_running_loop()
        request = deque(_Waiting(upload, loop.create_future(), members) for upload in uploads)
        self._requests.append(request)
        loop.call_soon(self._dispatch)  # After any others that came with it.
        return list(await asyncio.gather(*(waiting.answer for waiting in request)))

    async def explain(self, upload: Sample) -> Explanation | Prediction:
        """Give the explanation, or the prediction that says why there is none."""
        work = functools.partial(explain, self.model, timer=self._monitor)
        result = await self._in_thread(self._or_failure, work, upload)
        self._monitor.count(result if isinstance(result, Prediction) else result.prediction)
        return result

    async def draw(self, field: Sample, predictions: Sequence[Prediction]) -> Image | Prediction:
        """Outline a field's objects, or give the prediction that says why that failed."""
        work = functools.partial(draw_field, self.model.manifest, predictions=predictions)
        return await self._in_thread(self._or_failure, work, field)

    def _dispatch(self) -> None:
        """Start a batch if there is none, or a second one once it can have its share.

        A share is half of the images at hand, so that clients who wait for their answer fall into
        two teams of like size. More and smaller batches would each pay for their fusion.
        """
        self._requests = deque(r for r in self._requests if not r[0].answer.cancelled())
        while self._requests and len(self._running) < _BATCHES_AT_ONCE:
            share = min(max(self._at_hand(), self._crowd, 2) // 2, BATCH_TILES)
            if self._running and sum(map(len, self._requests)) < share:
                return
            batch = self._next_batch(share)
            work = self._in_thread(self._score, batch)
            self._running[work] = len(batch)
            work.add_done_callback(functools.partial(self._deliver, batch))

    def _at_hand(self) -> int:
        return sum(map(len, self._requests)) + sum(self._running.values())

    def _next_batch(self, size: int) -> list[_Waiting]:
        """Take an image from each request in turn, so that a long one does not hold others up."""
        batch: list[_Waiting] = []
        while self._requests and len(batch) < size:
            request = self._requests.popleft()
            batch += _turn(request)
            if request:
                self._requests.append(request)
        return batch

    def _deliver(self, batch: list[_Waiting], work: "asyncio.Future[list[Prediction]]") -> None:
        self._crowd = self._at_hand()
        del self._running[work]
        self._dispatch()
        for waiting, prediction in zip(batch, work.result(), strict=True):
            self._monitor.count(prediction)
            if not waiting.answer.cancelled():
                waiting.answer.set_result(prediction)

    def _in_thread(self, work: Callable[..., T], *arguments: object) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _score(self, batch: Sequence[_Waiting]) -> list[Prediction]:
        uploads, members = [each.upload for each in batch], any(each.members for each in batch)
        predictions = []
        with contextlib.suppress(Exception):
            for prediction in self.model.stream(
                iter(uploads), timer=self._monitor, members=members, pool=self._cores
            ):
                self.healthy |= prediction.error is None
                predictions.append(prediction)
        for upload in uploads[len(predictions) :]:  # One broke the batch, and is to fail alone.
            predictions.append(self._or_failure(lambda one: self.model.predict([one])[0], upload))
        return predictions

    def _or_failure(self, work: Callable[[Sample], T], upload: Sample) -> T | Prediction:
        try:
            return work(upload)
        except ImageError as error:
            return Prediction.failed(upload.name, error).about(upload)
        except Exception as error:  # Such as a lack of memory. Its text could hold the file's name.
            cause = type(error).__name__
        _log.error("Scoring an image failed with %s.", cause)
        try:
            self.model.warm_up()
        except Exception:
            _log.exception("The model fails on any image.")
            self.healthy = False
        fault = f"{upload.name} could not be scored ({cause})."
        return Prediction.failed(upload.name, fault).about(upload)


def _turn(request: deque[_Waiting]) -> list[_Waiting]:
    """Take an image, or objects of one field."""
    taken = [request.popleft()]
    first = taken[0].upload
    while first.object and request and len(taken) < _OBJECTS_IN_A_TURN:
        if field_of(request[0].upload) != field_of(first):
            break
        taken.append(request.popleft())
    return taken
