"""A file server's start and refusals. Its process and its content are stand-ins."""

import subprocess

import pytest

from agent.files import ktls
from agent.files.served_files import ServedFiles
from agent.server import Server
from agent.servers import server_for


@pytest.fixture
def server(host, catalog):
    stock = catalog["configurations"]["stock"]["server"]["recipe"]
    options = {"transport": {"plain": "", "ktls": ""}}
    own = {"protocol": "files", "digest": "1", "probe": None, "options": options}
    return server_for(host, stock | own)


@pytest.fixture
def steps(monkeypatch):
    taken = []
    monkeypatch.setattr(ServedFiles, "refusals", lambda self, options: {})
    monkeypatch.setattr(ServedFiles, "provide", lambda self, options: taken.append("provide"))
    monkeypatch.setattr(ServedFiles, "settle", lambda self, options: taken.append("settle"))
    monkeypatch.setattr(Server, "_launch", lambda self, options, address: taken.append("launch"))
    return taken


def test_files_are_made_before_the_start_and_cached_after_it(server, steps):
    server.start({"transport": "ktls"})

    assert steps == ["provide", "launch", "settle"]


@pytest.mark.parametrize(("sessions", "refused"), [(1, {}), (0, {"transport": ktls.NOT_USED})])
def test_ktls_is_tried_once_and_refused_unless_the_kernel_encrypts(
    server, steps, monkeypatch, sessions, refused
):
    monkeypatch.setattr(ktls, "sessions", lambda machine: sessions * steps.count("launch"))

    for _ in range(2):
        assert server.refusals({"transport": "ktls"}) == refused

    assert steps == ["provide", "launch"]


@pytest.mark.parametrize(("name", "is_stored"), [("nginx-files", True), ("mine", False)])
def test_what_a_users_own_probe_prints_is_not_stored(server, monkeypatch, name, is_stored):
    server.recipe = {**server.recipe, "name": name, "probe": "--check"}
    failed = subprocess.CompletedProcess([], 1, "", "bad token hush")
    monkeypatch.setattr(server, "command", lambda options, probing: [])
    monkeypatch.setattr(server.machine, "attempt", lambda: failed)

    assert ("hush" in server._run_probe_command({})) == is_stored
