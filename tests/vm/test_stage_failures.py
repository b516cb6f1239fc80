"""A fault in each stage of both boots, in turn, in one guest that starts with no user data."""

from http import HTTPStatus

import pytest

from benchlab.bundle import build_bundle
from benchlab.labs.vm.addresses import CLOUD_URL
from benchlab.labs.vm.launcher import open_launcher
from tests.vm import deployed, expiry, ssm_package
from tests.vm.bundles import broken_bundle, bundle_with
from tests.vm.guests import (
    attempt,
    boot_count,
    boot_id,
    publish,
    reboot,
    run_user_data,
    sh,
    stand_in,
    wait_for_startup,
)

pytestmark = pytest.mark.full

SSM_AGENT_URL = CLOUD_URL + deployed.SSM_AGENT_PATH
FAILS = "echo injected fault >&2; exit 1"


@pytest.fixture(scope="module")
def site():
    with open_launcher(print) as site:
        site.cloud.downloads[ssm_package.PATH] = ssm_package.build()
        yield site


@pytest.fixture(scope="module")
def guest(site):
    with site.launch("server", "") as guest:
        wait_for_startup(guest)
        # Spares each attempt the search for tools that the repository lacks.
        for tool in ("bpftrace", "htop", "iperf3", "mpstat", "sockperf", "stress-ng"):
            sh(guest, f"ln -s true /usr/bin/{tool}")
        yield guest


@pytest.fixture(autouse=True)
def _fresh_handle_and_armed_afterwards(site, guest, request):
    site.cloud.signals.clear()
    sh(guest, "rm -f /opt/benchlab/signalled /usr/local/sbin/*")
    # Each first boot has to arm it for itself.
    if request.cls is None:
        attempt(guest, "systemctl disable --now benchlab-expiry.timer")
    yield
    if "unarmed" not in request.node.name:
        sh(guest, "systemctl is-active benchlab-expiry.timer")


def assert_one_failure(site, stage, error):
    (signal,) = site.cloud.signals
    assert signal.status == "FAILURE"
    assert signal.reason.startswith(f"server failed at {stage}: ")
    assert error in signal.reason


def nothing_to_build():
    return bundle_with({"native/Makefile": "all:\n"})


def test_an_unarmed_host_goes_no_further(site, guest):
    stand_in(guest, "systemctl", FAILS)
    assert run_user_data(guest, publish(site, build_bundle())).status != 0
    assert_one_failure(site, "expiry", "injected fault")


def test_a_host_that_cannot_read_its_deadline_gives_itself_an_hour(site, guest, monkeypatch):
    monkeypatch.setitem(site.cloud.deadlines, guest.address, None)
    started = int(sh(guest, "date +%s"))
    run_user_data(guest, publish(site, build_bundle(), bundle_sha256="0" * 64))
    now = int(sh(guest, "systemctl start benchlab-expiry; date +%s"))
    assert started <= int(expiry.kept_deadline(guest)) - 3600 <= now


@pytest.mark.parametrize(
    ("stage", "changes", "error"),
    [
        ("fetch", {"bundle_sha256": "0" * 64}, "does not have the SHA-256"),
        ("fetch", {"region": "eu-west-1"}, "403"),
        ("ssm-agent", {"ssm_agent_url": f"{CLOUD_URL}/absent"}, "404"),
    ],
)
def test_a_download_that_fails(site, guest, stage, changes, error):
    assert run_user_data(guest, publish(site, build_bundle(), **changes)).status != 0
    assert_one_failure(site, stage, error)
    assert attempt(guest, "test -e /opt/benchlab/built").status != 0


@pytest.mark.parametrize(
    ("stage", "command", "script", "error"),
    [
        ("packages", "apt-get", "exit 0", "nft is missing"),
        ("tune", "update-grub", FAILS, "injected fault"),
        (
            "boot-unit",
            "systemctl",
            f'[ "$2" = benchlab-boot.service ] || exec /usr/bin/systemctl "$@"; {FAILS}',
            "injected fault",
        ),
        ("reboot", "systemd-run", FAILS, "injected fault"),
    ],
    ids=["packages", "tune", "boot-unit", "reboot"],
)
def test_a_command_that_fails(site, guest, stage, command, script, error):
    if stage == "packages":
        sh(guest, "dpkg --remove nftables")
    stand_in(guest, command, script)
    assert run_user_data(guest, publish(site, nothing_to_build())).status != 0
    assert_one_failure(site, stage, error)


def test_a_build_that_fails(site, guest):
    assert run_user_data(guest, publish(site, broken_bundle())).status != 0
    assert_one_failure(site, "build", "no_such_name")
    sh(guest, "rm -r /opt/benchlab/src")


class TestSecondBoot:
    """In order: each starts from the host that the one before it left."""

    def test_kernel_arguments_that_did_not_take_fail_and_do_not_loop(self, site, guest):
        boots, first = boot_count(guest), boot_id(guest)
        # As the guest goes down, its boot loader loses the argument.
        sh(
            guest,
            """systemd-run --remain-after-exit --property=After=local-fs.target \
            --property='ExecStop=sed -i s/mitigations=off// /boot/grub/grub.cfg' true""",
        )
        run_user_data(guest, publish(site, build_bundle(), ssm_agent_url=SSM_AGENT_URL))
        wait_for_startup(guest, after_boot=first)

        assert_one_failure(site, "verify", "did not reach the kernel's command line")
        assert boot_count(guest) == boots + 1
        assert sh(guest, "systemctl list-jobs --no-legend") == ""
        assert "benchlab-reboot" not in sh(guest, "systemctl list-units --all --no-legend")

    def test_an_ssm_agent_that_does_not_start(self, site, guest):
        sh(guest, "systemctl disable amazon-ssm-agent")
        reboot(guest)
        assert_one_failure(site, "reach", "amazon-ssm-agent.service is not running")

    def test_a_success_that_is_refused(self, site, guest, monkeypatch):
        accept = site.cloud.put

        def refuse_success(path, headers, body):
            if b"SUCCESS" in body:
                return HTTPStatus.SERVICE_UNAVAILABLE, b""
            return accept(path, headers, body)

        monkeypatch.setattr(site.cloud, "put", refuse_success)
        sh(guest, "systemctl start amazon-ssm-agent")
        assert attempt(guest, "systemctl restart benchlab-boot").status != 0
        assert_one_failure(site, "signal", "503")
