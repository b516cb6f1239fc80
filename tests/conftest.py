import subprocess

import pytest

from benchlab.paths import USERDATA


@pytest.fixture(scope="session")
def native_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    subprocess.run(["make", "-s", "-j2", "-C", USERDATA / "native", f"BUILD={folder}"], check=True)
    return folder
