import asyncio
import threading
from unittest.mock import AsyncMock, Mock

import pytest
from starlette.exceptions import HTTPException

from bioensemble.inputs.images.reader import Sample
from bioensemble.models import Prediction
from bioensemble.service.batching import Scorer
from bioensemble.service.routes import _while_connected


class Echo:
    """A model that labels each upload with its content, and breaks on one."""

    def __init__(self):
        self.batches = []

    def stream(self, uploads, members=True, **_):
        uploads = list(uploads)
        self.ran_all = members
        self.batches.append([upload.name for upload in uploads])
        if any(upload.content == b"fatal" for upload in uploads):
            raise MemoryError
        return [Prediction(upload.name, upload.content.decode()) for upload in uploads]

    predict = stream
    warm_up = Mock()


def score(model, *requests):
    async def together():
        scorer = Scorer(model, Mock())
        return await asyncio.gather(*map(scorer.predict, requests))

    return asyncio.run(together())


def test_requests_share_a_batch_and_a_small_one_need_not_wait_for_a_large_one():
    model, large = Echo(), [Sample(f"a{n}", b"%d" % n) for n in range(40)]
    first, second = score(model, large, [Sample("b", b"mine")])
    assert [p.label for p in first] == [str(n) for n in range(40)]
    assert [p.label for p in second] == ["mine"]
    assert min(model.batches)[:3] == ["a0", "b", "a1"]
    assert max(map(len, model.batches)) == 16


def test_sixteen_clients_make_two_batches_that_run_at_once():
    model, both = Echo(), threading.Barrier(2, timeout=30)
    model.stream = lambda uploads, **_: (both.wait(), Echo.stream(model, uploads))[1]
    answers = score(model, *([Sample("a", b"%d" % n)] for n in range(16)))
    assert [p.label for (p,) in answers] == [str(n) for n in range(16)]
    assert list(map(len, model.batches)) == [8, 8]


def test_sixteen_clients_who_come_back_one_by_one_settle_into_two_teams():
    async def client(scorer, lateness):
        while True:
            for _ in range(lateness):
                await asyncio.sleep(0)
            await scorer.predict([Sample("a", b"")])

    async def serve():
        def start(_, batch):
            started.append((asyncio.Future(), len(batch)))
            return started[-1][0]

        scorer = Scorer(Echo(), Mock())
        scorer._in_thread = start
        clients = [asyncio.create_task(client(scorer, 5 * n)) for n in range(16)]
        for turn in range(12):  # Batches end in order, and take longer than any client.
            for _ in range(100):
                await asyncio.sleep(0)
            work, size = started[turn]
            work.set_result([Prediction("a", "")] * size)
        assert not any(each.done() for each in clients)

    started = []
    asyncio.run(serve())
    assert [size for _, size in started[6:12]] == [8] * 6


@pytest.mark.parametrize("members", [False, True])
def test_the_model_may_stop_early_unless_its_members_are_asked_for(members):
    model = Echo()
    asyncio.run(Scorer(model, Mock()).predict([Sample("a", b"")], members))
    assert model.ran_all == members


def test_an_image_that_breaks_its_batch_fails_alone():
    (bad,), (good,) = score(Echo(), [Sample("a", b"fatal")], [Sample("b", b"mine")])
    assert (bad.error, good.label) == ("a could not be scored (MemoryError).", "mine")


def test_the_images_of_a_client_that_left_are_not_scored():
    async def leave():
        scorer = Scorer(model, Mock())
        hung_up = Mock(receive=AsyncMock(return_value={"type": "http.disconnect"}))
        with pytest.raises(HTTPException, match="has left"):
            await _while_connected(hung_up, scorer.predict([Sample("a", b"")] * 1000))
        await scorer.predict([Sample("b", b"")])

    model = Echo()
    asyncio.run(leave())
    assert sum(map(len, model.batches)) <= 4 * 16 + 1


@pytest.mark.parametrize(("fault", "healthy"), [(None, True), (MemoryError, False)])
def test_the_model_is_unhealthy_only_if_it_fails_on_any_image(fault, healthy):
    scorer = Scorer(Echo(), Mock())
    scorer.model.warm_up = Mock(side_effect=fault)
    asyncio.run(scorer.predict([Sample("a", b"fatal")]))
    assert scorer.healthy == healthy
