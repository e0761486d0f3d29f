"""The example in docs/mcp.md, typed into a shell."""

import json
import os
import re

from mcp_clients import DONE, INSTALLED, REFUSED, Result
from support import KEYTURN, ROOT, free_port

PAGE = (ROOT / "docs/mcp.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_example_works_as_written(spawn, cleanup, tmp_path):
    (setup, calls), (readback,) = blocks("sh"), blocks("toml")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/keyturn").symlink_to(KEYTURN)
    # npx finds the server here, and fetches nothing.
    (tmp_path / "node_modules").symlink_to(INSTALLED / "node_modules")
    (tmp_path / ".npmrc").write_text("offline=true\n")
    address = f"127.0.0.1:{free_port()}"
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "KEYTURN_URL": f"http://{address}"}
    shell = spawn("bash", "-e", env=env, cwd=tmp_path)
    shell.send("trap 'kill $! && wait' EXIT")
    cleanup.callback(lambda: (shell.child.stdin.close(), shell.finish()))

    def answer():
        return Result(json.loads(shell.expect('"jsonrpc"'))["result"])

    # The usual port may be a developer's own gate.
    shell.send(setup.replace("deployment =", f'listen = "{address}"\ndeployment ='))
    shell.expect("is listening")
    shell.send(f"{calls}echo")
    missing, folder, written = answer(), answer(), answer()
    assert [missing.outcome, folder.outcome, written.outcome] == [REFUSED, DONE, DONE]
    assert "ENOENT" in missing.text
    assert shell.expect("") == "Hello"

    with (tmp_path / "keyturn.toml").open("a") as config:
        config.write(readback)
    shell.send("kill -HUP $!")
    shell.expect("reloaded")
    for tool, arguments in [
        ("write_file", {"path": "plan.txt", "content": "Ship it"}),
        ("move_file", {"source": "plan.txt", "destination": "drafts/plan.txt"}),
    ]:
        shell.send(f"approved files_{tool} '{json.dumps(arguments)}'")
        result = answer()
        assert result.outcome == DONE
        shell.send(f"keyturn show {result.id} --json")
        assert json.loads(shell.expect('"verified"'))["result"]["verified"]
    assert (tmp_path / "docs/drafts/plan.txt").read_text() == "Ship it"
