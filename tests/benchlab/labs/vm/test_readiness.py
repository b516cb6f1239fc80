from types import SimpleNamespace

import pytest

from benchlab.errors import BenchlabError
from benchlab.labs.vm.cloud import Cloud, Signal
from benchlab.labs.vm.guest import Guest
from benchlab.labs.vm.readiness import wait_until_ready


@pytest.fixture
def cloud(tmp_path):
    return Cloud(tmp_path)


@pytest.fixture
def guest(tmp_path):
    def make(role, *, console="", status=None, complaint=""):
        console_file, log = tmp_path / f"{role}.console", tmp_path / f"{role}.log"
        console_file.write_text(console)
        log.write_text(complaint)
        process = SimpleNamespace(poll=lambda: status, returncode=status)
        return Guest(role, "", None, process, console_file, log)

    return make


def test_it_waits_for_every_guest_and_reports_their_stages(cloud, guest):
    console = "[ 1.0] cloud-init[7]: benchlab: fetch\r\n[ 2.0] cloud-init[7]: benchlab: build\r\n"
    cloud.signals.append(Signal("server", "SUCCESS", "", 0))
    said = []

    def progress(text):
        said.append(text)
        cloud.signals.append(Signal("client", "SUCCESS", "", 0))

    wait_until_ready(cloud, [guest("server"), guest("client", console=console)], progress)
    assert said == ["Booting the guests: client at build"]


def test_one_failure_ends_the_wait_with_its_reason(cloud, guest):
    cloud.signals.append(Signal("client", "FAILURE", "client failed at build: no gcc", 0))
    with pytest.raises(BenchlabError, match="client failed at build: no gcc"):
        wait_until_ready(cloud, [guest("server"), guest("client")], print)


def test_a_guest_that_stops_ends_the_wait_with_qemus_complaint(cloud, guest):
    stopped = guest("server", status=1, complaint="qemu: cannot set up guest memory\n")
    with pytest.raises(BenchlabError, match="server guest stopped: qemu: cannot set up"):
        wait_until_ready(cloud, [stopped], print)


def test_silence_ends_the_wait_with_the_last_stage(cloud, guest):
    with pytest.raises(BenchlabError, match=r"not ready .*server at boot"):
        wait_until_ready(cloud, [guest("server")], print, timeout=0)
