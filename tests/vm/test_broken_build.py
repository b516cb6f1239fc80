import pytest

from benchlab.errors import BenchlabError
from benchlab.labs.vm.readiness import wait_until_ready
from benchlab.labs.vm.site import open_site
from tests.vm.bundles import broken_bundle
from tests.vm.guests import attempt, boot_count, publish, wait_for_startup

pytestmark = pytest.mark.vm


def test_a_broken_build_signals_one_failure_with_the_compilers_error():
    with open_site(print) as site, site.launch("server", publish(site, broken_bundle())) as server:
        reason = r"^server failed at build: .*a_fault\.c:1:\d+: error: .no_such_name. undeclared"
        with pytest.raises(BenchlabError, match=reason):
            wait_until_ready(site.cloud, [server], print)
        wait_for_startup(server)

        assert [signal.status for signal in site.cloud.signals] == ["FAILURE"]
        assert boot_count(server) == 1
        assert attempt(server, "systemctl is-enabled benchlab-boot").status != 0
