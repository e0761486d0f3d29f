"""Serve localstripe on loopback, in memory. Usage: local_stripe.py PORT"""

import sys

from aiohttp import web
from localstripe.server import app, store  # type: ignore[import-untyped]

if __name__ == "__main__":
    # Its own command listens on every interface, and saves its data to one fixed file in /tmp.
    store.dump_to_disk = lambda: None
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=lambda text: print(text, flush=True))
