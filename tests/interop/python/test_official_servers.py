"""The official filesystem, git and memory servers each do an everyday task, errors included, with no operator."""

import base64
import json
import os
import subprocess
import sys

import pytest

from mcp_clients import DONE, NODE, PACKAGES, REFUSED, PythonClient
from support import open_gate


class Agent:
    def __init__(self, client):
        self._client = client

    def does(self, tool, **arguments):
        result = self._client.call(f"it_{tool}", arguments)
        assert result.outcome == DONE, result.text
        return result

    def fails(self, tool, **arguments):
        result = self._client.call(f"it_{tool}", arguments)
        assert result.outcome == REFUSED, result.text
        return result.text


@pytest.fixture
def agent_of(spawn, cleanup, tmp_path):
    def start(command, read, clean, env=()):
        tables = f"[mcp.it]\ncommand = {json.dumps([str(it) for it in command])}\nread = {json.dumps(read)}\n"
        tables += f"env = {json.dumps([name for name in env if name != 'HOME'])}\n"
        tables += "".join(f'[tools."it.{tool}"]\nclean_errors = true\n' for tool in clean)
        return Agent(PythonClient(cleanup, open_gate(spawn, tmp_path, tables, env)))

    return start


def test_the_filesystem_server_files_a_note(agent_of, tmp_path):
    docs = tmp_path / "docs"
    docs.mkdir()
    command = [NODE, PACKAGES / "server-filesystem/dist/index.js", docs]
    agent = agent_of(command, read=["read_*", "list_*"], clean=["write_file", "edit_file", "move_file"])

    note = {"path": "drafts/plan.txt", "content": "Ship on Monday\n"}
    assert "ENOENT" in agent.fails("write_file", **note)
    agent.does("create_directory", path="drafts")
    agent.does("write_file", **note)
    edit = {"oldText": "Sunday", "newText": "Friday"}
    assert "Could not find exact match" in agent.fails("edit_file", path=note["path"], edits=[edit])
    agent.does("edit_file", path=note["path"], edits=[{**edit, "oldText": "Monday"}])
    assert "Access denied" in agent.fails("move_file", source=note["path"], destination=str(tmp_path / "plan.txt"))
    agent.does("move_file", source=note["path"], destination="plan.txt")
    assert "ENOENT" in agent.fails("read_text_file", path=note["path"])
    assert agent.does("list_directory", path=".").text == "[DIR] drafts\n[FILE] plan.txt"
    assert (docs / "plan.txt").read_text() == "Ship on Friday\n"

    photo = b"\x89PNG\r\n\x1a\n" + os.urandom(450_000)
    (docs / "photo.png").write_bytes(photo)
    image, _ = agent.does("read_media_file", path="photo.png").raw["content"]
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", photo)


def test_the_git_server_commits_on_a_branch_as_the_user(agent_of, tmp_path):
    home, repo = tmp_path / "home", tmp_path / "repo"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Ana Lima\nemail = ana@example.com\n")

    def git(*argv):
        env = {"PATH": os.environ["PATH"], "HOME": str(home)}
        return subprocess.check_output(["git", "-C", repo, *argv], env=env, text=True).strip()

    repo.mkdir()
    git("init", "--initial-branch", "main")
    git("commit", "--allow-empty", "--message", "Start")
    command = [sys.executable, "-m", "mcp_server_git", "--repository", repo]
    clean = ["git_checkout", "git_add", "git_commit"]
    agent = agent_of(command, read=["git_status", "git_log", "git_show"], clean=clean, env={"HOME": str(home)})

    at = {"repo_path": str(repo)}
    assert "plan" in agent.fails("git_checkout", **at, branch_name="plan")
    agent.does("git_create_branch", **at, branch_name="plan")
    agent.does("git_checkout", **at, branch_name="plan")
    assert "plan.txt" in agent.fails("git_add", **at, files=["plan.txt"])
    (repo / "plan.txt").write_text("Ship on Friday\n")
    assert "staged" in agent.fails("git_commit", **at, message="Add the plan")
    agent.does("git_add", **at, files=["plan.txt"])
    agent.does("git_commit", **at, message="Add the plan")
    assert "nowhere" in agent.fails("git_show", **at, revision="nowhere")
    assert "+Ship on Friday" in agent.does("git_show", **at, revision="HEAD").text
    assert git("log", "--format=%an <%ae>: %s", "main..plan") == "Ana Lima <ana@example.com>: Add the plan"


def test_the_memory_server_remembers_a_person(agent_of, tmp_path):
    memory = tmp_path / "memory.jsonl"
    command = [NODE, PACKAGES / "server-memory/dist/index.js"]
    env = {"MEMORY_FILE_PATH": str(memory)}
    agent = agent_of(command, read=["read_graph", "search_nodes"], clean=["add_observations"], env=env)

    learned = [{"entityName": "Ana", "contents": ["Prefers tea"]}]
    assert "Entity with name Ana not found" in agent.fails("add_observations", observations=learned)
    ana = {"name": "Ana", "entityType": "person", "observations": []}
    agent.does("create_entities", entities=[ana])
    agent.does("add_observations", observations=learned)
    ana["observations"] = ["Prefers tea"]
    assert agent.does("search_nodes", query="tea").raw["structuredContent"] == {"entities": [ana], "relations": []}
    assert json.loads(memory.read_text()) == {"type": "entity", **ana}
    agent.does("delete_entities", entityNames=["Ana"])
    assert agent.does("read_graph").raw["structuredContent"] == {"entities": [], "relations": []}
