import hashlib
import json
import tempfile
import tomllib
from pathlib import Path

import jsonschema_rs
import pytest

from support import BINARY, ENV, ROOT, run


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with tempfile.NamedTemporaryFile(dir=ROOT / "examples", suffix=".left-behind"):
        folder = tmp_path_factory.mktemp("dist")
        return Path(run(ROOT / "scripts/release", folder, env=ENV | {"KEYTURN_BIN": str(BINARY)}))


@pytest.fixture(scope="module")
def unpacked(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    assert not folder.is_relative_to(ROOT)
    run("tar", "-xzf", archive, cwd=folder)
    (only,) = folder.iterdir()
    yield only
    (only / "keyturn").unlink()


def test_the_checksum_is_the_archives(archive):
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    assert Path(f"{archive}.sha256").read_text() == f"{digest}  {archive.name}\n"


def test_it_is_named_for_the_version_and_has_the_manual(unpacked):
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert unpacked.name.startswith(f"keyturn-{version}-")
    for name in ("LICENSE-MIT", "LICENSE-APACHE", "README.md", "docs/tutorial.md", "deploy/keyturn.service"):
        assert (unpacked / name).read_bytes() == (ROOT / name).read_bytes()


def test_it_has_nothing_that_running_an_example_left_behind(unpacked):
    assert (unpacked / "examples/stripe/keyturn.toml").exists()
    assert not list(unpacked.rglob("*.left-behind"))


def test_the_demo_runs_in_an_empty_folder(unpacked, tmp_path):
    assert "Record verified" in run(unpacked / "keyturn", "demo", "--auto", cwd=tmp_path, env={})
    assert not list(tmp_path.iterdir())


def test_bash_completes_a_command(unpacked):
    script = 'source "$0"; COMP_WORDS=(keyturn ser) COMP_CWORD=1; _keyturn keyturn ser keyturn; echo "${COMPREPLY[@]}"'
    assert run("bash", "-c", script, unpacked / "completions/keyturn.bash") == "serve"


@pytest.mark.parametrize("project", ["crates/cli/starter", "examples/stripe", "tests/interop/python/gate"])
def test_the_schema_fits_a_config_but_not_a_misspelt_one(unpacked, project):
    validator = jsonschema_rs.validator_for(json.loads((unpacked / "keyturn.schema.json").read_text()))
    config = tomllib.loads((ROOT / project / "keyturn.toml").read_text())
    validator.validate(config)
    assert not validator.is_valid(config | {"lisen": "127.0.0.1:8470"})
