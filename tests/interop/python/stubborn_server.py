"""An MCP server that is hard to start or to stop. Arguments: WITNESS, and `input`, `SIGTERM` or `SIGKILL` to end at."""

import fcntl
import os
import signal
import sys
from pathlib import Path

from upstream import Upstream, serve_pipes
from witness import tell

witness, ends_at = sys.argv[1:]
if Path("broken").exists():
    tell(witness, "died")
    sys.exit(3)


def on_sigterm(*_):
    tell(witness, f"{os.getpid()} SIGTERM")
    if ends_at == "SIGTERM":
        os._exit(0)


signal.signal(signal.SIGTERM, on_sigterm)
# Whoever waits for this lock learns of the process's end.
with Path(f"{os.getpid()}.lock").open("w") as alive:
    fcntl.flock(alive, fcntl.LOCK_EX)
    upstream = Upstream(Path.cwd())
    serve_pipes(upstream)
    # `keyturn pin` calls nothing, and need not wait.
    was_called = any(call["pid"] == os.getpid() for call in upstream.calls("echo"))
    tell(witness, f"{os.getpid()} input", hold=was_called and ends_at != "input")
