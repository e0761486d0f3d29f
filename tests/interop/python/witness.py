"""Where the servers behind a gate say what they do, so that a test can wait for it, or keep them waiting."""

import threading
from urllib.request import ProxyHandler, build_opener

from payments import Handler, Server

# As in support.py, which is too slow to import for a server that starts many times.
PATIENCE = 60


def tell(url, event, hold=False):
    """With `hold`, it returns once the test has released it."""
    build_opener(ProxyHandler({})).open(f"{url}/{'hold' if hold else 'tell'}", event.encode()).close()


class Witness(Server):
    def __init__(self):
        super().__init__(_Listener)
        self.events, self.changed, self.release = [], threading.Condition(), threading.Event()

    def expect(self, event, count=1):
        with self.changed:
            assert self.changed.wait_for(lambda: self.events.count(event) >= count, PATIENCE), self.events

    def __exit__(self, *_):
        self.release.set()
        super().__exit__()


class _Listener(Handler):
    def do_POST(self):
        with self.server.changed:
            self.server.events.append(self.body().decode())
            self.server.changed.notify_all()
        if self.path == "/hold":
            self.server.release.wait()
        self.answer(200, b"")
