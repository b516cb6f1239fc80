"""The lab that `--on vm -c preset=bypass` opens, with its guests in reach."""

import pytest

from benchlab.bundle import build_bundle
from benchlab.labs.vm.lab import bypass_lab_of
from benchlab.labs.vm.launcher import open_launcher
from benchlab.labs.vm.readiness import wait_until_ready
from benchlab.labs.vm.recipe import BYPASS
from tests.vm.guests import publish, wait_for_startup


@pytest.fixture(scope="module")
def bypass_guests():
    """Gives the lab, the server and the client."""
    bundle = build_bundle()
    with (
        open_launcher(print, BYPASS) as site,
        site.launch("server", publish(site, bundle, tuning="stock"), data_nic=True) as server,
        site.launch("client", publish(site, bundle, "client", "client")) as client,
    ):
        wait_until_ready(site.cloud, [server, client], print)
        for guest in (server, client):
            wait_for_startup(guest)
        yield bypass_lab_of(site, server, client), server, client
