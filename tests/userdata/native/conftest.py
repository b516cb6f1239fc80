import gc

import pytest

from tests.userdata.native.origin import Origin
from tests.userdata.native.programs import twrk

SANITIZE = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -Werror"


@pytest.fixture(autouse=True)
def _no_garbage_collection():
    """The scripted servers are threads of this process, and twrk would measure their pause."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def sanitized_build(shared_builds, build_natively):
    programs = (shared_builds / "sanitized" / name for name in ("tserve", "twrk", "techo"))
    return build_natively("sanitized", f"CFLAGS={SANITIZE}", *programs)


@pytest.fixture(scope="module", params=["native_build", "sanitized_build"])
def build(request):
    """The programs as shipped, and then under ASan and UBSan."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[pytest.param("native_build", marks=pytest.mark.full), "sanitized_build"])
def checked_build(request):
    """As `build`, for slower tests: only the full suite repeats them on the shipped programs."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=["uring", "epoll"])
def engine(request):
    return request.param


@pytest.fixture
def load(build, engine):
    """Runs twrk against a scripted server."""

    def run(behave, *options):
        with Origin(behave) as origin:
            report = twrk(build, "--engine", engine, *options, origin.url)
        assert report["engine"] == engine
        return report, origin

    return run
