import time

import pytest

from benchlab.aws.names import HOST_GRACE_SECONDS
from benchlab.errors import BenchlabError
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from tests.vm import expiry
from tests.vm.bundles import broken_bundle
from tests.vm.guests import boot_count, publish, sh, wait_for_startup

pytestmark = pytest.mark.full


def test_a_broken_build_signals_the_compilers_error_once_and_still_powers_off():
    deadline = int(time.time()) + 7200
    with (
        open_launcher(print) as site,
        site.launch("server", publish(site, broken_bundle())) as server,
    ):
        site.cloud.deadlines[server.address] = expiry.tag(deadline)
        reason = r"^server failed at build: .*a_fault\.c:1:\d+: error: .no_such_name. undeclared"
        with pytest.raises(BenchlabError, match=reason):
            wait_until_ready(site.cloud, [server], print)
        wait_for_startup(server)

        assert [signal.status for signal in site.cloud.signals] == ["FAILURE"]
        assert boot_count(server) == 1
        sh(server, "systemctl start benchlab-boot")
        assert sh(server, "grep -c '^benchlab: build' /var/log/benchlab.log") == "1"

        assert expiry.kept_deadline(server) == str(deadline)
        expiry.set_clock(server, deadline + HOST_GRACE_SECONDS)
        expiry.assert_powers_off(server)
