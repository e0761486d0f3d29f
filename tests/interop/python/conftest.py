import asyncio
import inspect
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

import keyturn
from payments import Payments
from support import PATIENCE, Gate, Proxy, spawner
from witness import Witness


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(cleanup):
    return spawner(cleanup)


@pytest.fixture
def witness(cleanup):
    return cleanup.enter_context(Witness())


@pytest.fixture
def payments(cleanup):
    return cleanup.enter_context(Payments())


@pytest.fixture
def config_edits():
    return {}


@pytest.fixture
def gate(spawn, tmp_path, payments, config_edits):
    return Gate(
        spawn, tmp_path, Path(__file__).parent / "gate", {"http://127.0.0.1:9000": payments.url, **config_edits}
    )


@pytest.fixture
def proxy(cleanup, gate):
    return cleanup.enter_context(Proxy(gate.url))


class OnLoop:
    """An AsyncClient behind blocking methods, so that one test covers both clients."""

    def __init__(self, *args, **kwargs):
        self._client = keyturn.AsyncClient(*args, **kwargs)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def _blocking(self, function):
        return lambda *a, **k: asyncio.run_coroutine_threadsafe(function(*a, **k), self._loop).result(PATIENCE)

    def __getattr__(self, name):
        return self._blocking(getattr(self._client, name))

    def guard(self, tool, **options):
        def decorate(function):
            async def work(*args, **kwargs):
                return await asyncio.to_thread(function, *args, **kwargs)

            work.__signature__ = inspect.signature(function)
            return self._blocking(self._client.guard(tool, **options)(work))

        return decorate

    def close(self):
        self.aclose()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture(params=[keyturn.Client, OnLoop], ids=["sync", "async"])
def connect(request, cleanup):
    def new(*args, **kwargs):
        client = request.param(*args, **kwargs)
        cleanup.callback(client.close)
        return client

    return new


@pytest.fixture
def client(connect, gate, proxy):
    return connect(proxy.url, gate.token)
