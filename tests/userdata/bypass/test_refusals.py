"""What the library cannot do fails loudly, and what it took comes back."""

import os
import signal

import pytest

from tests.userdata.bypass.site import BODY, URL
from tests.userdata.native.programs import WAIT_SECONDS, only_line, run, succeed, wait_until


def links_of(site):
    return succeed(*site.server.enter(["ip", "link"], network_only=True))


@pytest.mark.parametrize(
    ("old", "new", "call"),
    [
        ("sendfile off", "sendfile on", "sendfile"),
        ("alias www/", "proxy_pass http://127.0.0.1:9/", "connect"),
    ],
)
def test_an_unsupported_call_is_named_and_fails(site, old, new, call):
    site.configure(old, new)
    with site.serving("af-xdp", quiet=False) as nginx:
        assert site.curl("--fail", "-o", os.devnull, f"{URL}/files/large").returncode != 0
        assert site.curl(URL).stdout == BODY
    assert f"bypass: {call}" in nginx.said


@pytest.mark.parametrize(
    ("listen", "cause"), [("9090", "bind to 0.0.0.0:9090"), ("[::]:9090", "bind to IPv6")]
)
def test_a_second_port_is_not_left_to_the_kernel(site, listen, cause):
    site.configure("include site.conf;", f"include site.conf; listen {listen};")
    done = run(*site.command("af-xdp"))
    assert (done.returncode, cause in only_line(done.stderr)) == (1, True)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"ADDRESS": "here"}, "Set it to the IPv4 address"),
        ({"ADDRESS": "198.18.0.9"}, "ip address add"),
        ({"DEVICE": "none0"}, "ip link"),
        ({"MTU": 9001}, "from 576 to 3498"),
        ({"MTU": 3000}, "lower BYPASS_MTU"),
        ({"workers": 1}, "ethtool -L"),
    ],
)
def test_a_wrong_setting_names_its_remedy(site, settings, remedy):
    done = run(*site.command("af-xdp", **settings))
    assert (done.returncode, remedy in only_line(done.stderr)) == (1, True)


@pytest.mark.parametrize(
    ("back_end", "library", "remedy"),
    [
        ("af-xdp", "libbypass.so", "Run build.sh"),
        ("dpdk", "libbypass-dpdk.so", "Run build-dpdk.sh"),
    ],
)
def test_nginx_does_not_start_without_the_library(site, back_end, library, remedy):
    (site.folder / library).unlink()
    done = run(*site.command(back_end))
    assert (done.returncode, remedy in only_line(done.stderr)) == (1, True)


def test_a_lost_worker_ends_nginx(site, back_end):
    with site.serving(back_end, quiet=False) as nginx:
        os.kill(nginx.workers()[0], signal.SIGKILL)
        assert nginx.process.wait(WAIT_SECONDS) == 1
    assert "bypass: a worker ended" in nginx.said


def test_the_interface_is_free_after_kill_9(site):
    with site.serving("af-xdp") as nginx:
        assert "xdp" in links_of(site)
        nginx.process.kill()
        wait_until(lambda: "xdp" not in links_of(site))
    with site.serving("af-xdp") as nginx:
        assert site.curl(URL).stdout == BODY
    assert (nginx.status["driver"], nginx.status["xdp_mode"]) == ("veth", "native-copy")
