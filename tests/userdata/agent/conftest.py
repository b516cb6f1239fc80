import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.userdata.agent.fake_host import FakeHost

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def catalog():
    # By the project's own Python, since these tests also run under 3.9.
    script = "import json, benchlab.catalog as c; print(json.dumps(c.host_catalog()))"
    return json.loads(subprocess.check_output([ROOT / "scripts/python", "-c", script]))


@pytest.fixture(scope="session")
def sets(catalog):
    return {name: each["tunings"] for name, each in catalog["configurations"].items()}


@pytest.fixture
def make_host(tmp_path_factory, catalog, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)

    def make(**shape):
        host = FakeHost(tmp_path_factory.mktemp("host"), **shape)
        host.put("/opt/benchlab/src/catalog.json", json.dumps(catalog))
        host.claim("server", "")
        return host

    return make


@pytest.fixture
def host(make_host):
    return make_host()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken
