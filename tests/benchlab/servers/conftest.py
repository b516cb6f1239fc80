import subprocess
import uuid

import pytest

from benchlab.labs import local
from benchlab.paths import PROJECT
from benchlab.runner.hosts import hold_hosts


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("a cache")))
        with local.open_lab(print) as opened:
            yield opened


@pytest.fixture
def hosts(lab):
    with hold_hosts(lab, uuid.uuid4().hex, 1, print) as held:
        yield held


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the real command, with a cache of its own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*words, status=0):
        argv = [PROJECT / "scripts/benchlab", *words]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files in the working folder, whose path has a space."""
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def write(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    return write
