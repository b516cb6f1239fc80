import pytest

from tests.userdata.native.programs import make

SANITIZE = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -Werror"


@pytest.fixture(scope="session")
def sanitized_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitized")
    make(folder, f"CFLAGS={SANITIZE}", folder / "tserve", folder / "twrk")
    return folder


@pytest.fixture(scope="module", params=["native_build", "sanitized_build"])
def build(request):
    """The programs as shipped, and then under ASan and UBSan."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module", params=["uring", "epoll"])
def engine(request):
    return request.param
