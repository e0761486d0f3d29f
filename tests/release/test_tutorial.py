"""Runs the page's `sh` blocks in one shell. A `text` block is what the one before it must print."""

import contextlib
import os
import re
import signal
import socket
import subprocess

from support import BINARY, ENV, PATIENCE, ROOT

BREAK = "--- next block ---"


def steps():
    found = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S):
        assert language in ("sh", "text"), f"a block that is neither run nor compared:\n{text}"
        if language == "sh":
            found.append([text, "…"])
        else:
            found[-1][1] = text
    return found


def test_the_tutorial_works_as_written(tmp_path):
    for port in (8470, 9000):
        # Fails here if the port is somebody else's, before anything is sent to it.
        socket.create_server(("127.0.0.1", port)).close()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/keyturn").symlink_to(BINARY)
    commands, expected = zip(*steps(), strict=True)
    out, err = tmp_path / "out", tmp_path / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", f"echo '{BREAK}'\n".join(commands) + "wait"],
            cwd=tmp_path,
            env=ENV | {"PATH": f"{tmp_path / 'bin'}:{ENV['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        assert shell.wait(PATIENCE) == 0, out.read_text() + err.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    for shown, printed in zip(expected, out.read_text().split(BREAK), strict=True):
        pattern = ".*".join(map(re.escape, shown.strip().split("…")))
        assert re.fullmatch(pattern, printed.strip(), re.S), f"The page shows:\n{shown}\nIt printed:\n{printed}"
