import subprocess

import pytest

from benchlab.paths import USERDATA

SLOW = ("tests/smoke/test_smoke", "tests/emulator/", "tests/benchlab/cli/test_run")


def pytest_collection_modifyitems(items):
    """The slow files first, so that neither worker is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


@pytest.fixture(scope="session")
def native_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    subprocess.run(["make", "-s", "-j2", "-C", USERDATA / "native", f"BUILD={folder}"], check=True)
    return folder
