"""The second ENA card of a deployed host: its tunings, and its binding to DPDK."""

import itertools
import shutil

import pytest

from agent import dpdk_binding
from agent.converge import converge
from agent.errors import AgentError, Unsupported
from agent.nic import Nic
from agent.tunings.interface import NETWORK_FILE
from tests.userdata.agent.fake_host import Crash, FakeHost, Refusal

ADDRESS, CARD = "10.0.0.9", "0000:00:06.0"
DATA, DEVICE = "/sys/class/net/ens6", f"{dpdk_binding.PCI}/devices/{CARD}"
PATH = {"data-path": ADDRESS}


class TwoCards(FakeHost):
    def __init__(self, root):
        super().__init__(root)
        self.programs |= {"networkctl", "modinfo", "modprobe"}
        self.claim("server", "", deployed=True)
        self.free_pages = 4096
        self.leaves = ["fq_codel"] * 4
        self.put(dpdk_binding.HUGE_PAGES, 3)
        self.put(f"{DEVICE}/driver_override", "")
        for name in ("ena", "igb_uio"):
            for file in ("bind", "unbind"):
                self.put(f"{dpdk_binding.PCI}/drivers/{name}/{file}", "")
        for name in ("drop_caches", "compact_memory"):
            self.put(f"/proc/sys/vm/{name}", 0)
        self._attach("ena")

    def _attach(self, driver):
        self.path(f"{DEVICE}/driver").symlink_to(self.path(f"{dpdk_binding.PCI}/drivers/{driver}"))
        if driver == "ena":
            self.put(f"{DATA}/address", "02:00:00:00:00:09")
            self.put(f"{DATA}/mtu", 9001)
            self.path(f"{DATA}/device").symlink_to(self.path(DEVICE))
            self._lay_out_queues(4)
            self._networkctl("reload")

    def _lay_out_queues(self, count):
        shutil.rmtree(self.path(f"{DATA}/queues"), ignore_errors=True)
        for queue in range(count):
            self.put(f"{DATA}/queues/tx-{queue}/xps_cpus", "0")
            self.put(f"{DATA}/queues/rx-{queue}/rps_cpus", "0")

    def _taken(self, name, text):
        if name.endswith("/unbind"):
            self.path(f"{DEVICE}/driver").unlink()
            shutil.rmtree(self.path(DATA), ignore_errors=True)
        if name.endswith("/bind"):
            driver = name.split("/")[-2]
            assert (self.read(f"{DEVICE}/driver_override") or "ena") == driver
            self._attach(driver)
        is_pages = name == dpdk_binding.HUGE_PAGES
        return str(min(int(text), self.free_pages)) if is_pages else super()._taken(name, text)

    def _networkctl(self, _reload):
        self.is_configured = self.path(NETWORK_FILE).exists()
        if self.is_configured:
            self.put(f"{DATA}/mtu", 1500)

    def _ip(self, *words):
        is_up = self.is_configured and self.path(DATA).exists()
        if words[:2] == ("link", "set"):
            self.is_configured &= words[-1] != "down"
            return self.put(f"{DATA}/mtu", words[-1]) if "mtu" in words else None
        if words[-1] == "ens5":
            return "2: ens5 inet 10.0.0.5/24"
        return is_up * ("3: ens6 inet" if "address" in words else "10.0.0.0/24 dev ens6")

    def _ethtool(self, flag, nic, *setting):
        if flag == "--show-channels":
            return "Pre-set maximums:\nRX:\tn/a\nCombined:\t4\nCurrent hardware settings:\n"
        assert (flag, nic, setting[0]) == ("--set-channels", "ens6", "combined")
        return self._lay_out_queues(int(setting[1]))

    def _tc(self, _qdisc, action, *_):
        in_use = Nic(self).queues("tx")
        if action == "delete":
            default = self.read("/proc/sys/net/core/default_qdisc")
            self.leaves = [default] * in_use + ["pfifo_fast"] * (4 - in_use)
        return "".join(f"qdisc {kind} 0: parent :1\n" for kind in self.leaves[:in_use])

    def _modinfo(self, _module):
        return ""

    def _modprobe(self, *words):
        if words != ("igb_uio", "wc_activate=1"):
            raise Refusal("not the driver for ENA")

    def holdings(self):
        driver = self.path(f"{DEVICE}/driver").resolve().name
        return driver, int(self.read(dpdk_binding.HUGE_PAGES)), Nic(self).name


@pytest.fixture
def host(tmp_path):
    return TwoCards(tmp_path)


def masks(host, nic):
    files = host.path(f"/sys/class/net/{nic}/queues").glob("tx-*/xps_cpus")
    return [int(file.read_text().replace(",", ""), 16) for file in sorted(files)]


def test_tunings_follow_the_load_to_the_second_card_and_back(host):
    converge(host, {"xps": True})

    outcomes = converge(host, {"xps": True, "queues": 2, **PATH})

    assert {each.status for each in outcomes} == {"applied"}
    assert (masks(host, "ens5"), masks(host, "ens6")) == ([0] * 4, [0b0101, 0b1010])
    assert "Address=10.0.0.9/24\nAddPrefixRoute=no" in host.read(NETWORK_FILE)
    converge(host, {"xps": True, "queues": 4, **PATH})
    assert masks(host, "ens6") == [1, 2, 4, 8]
    converge(host, {"xps": True})
    assert (masks(host, "ens5"), masks(host, "ens6")) == ([1, 2, 4, 8], [0] * 4)
    assert (host.read(f"{DATA}/mtu"), host.path(NETWORK_FILE).exists()) == ("9001", False)


@pytest.mark.parametrize(
    ("few", "many"), [*itertools.product([{}, {"qdisc": "noqueue"}], repeat=2)]
)
def test_queues_that_come_into_use_have_the_qdisc_of_the_others(host, few, many):
    converge(host, {"queues": 1, "qdisc": "noqueue", **PATH})
    converge(host, {"queues": 1, **few, **PATH})

    outcomes = converge(host, {"queues": 3, **many, **PATH})

    assert "failed" not in {each.status for each in outcomes}
    assert host.leaves[:3] == [many.get("qdisc", "fq_codel")] * 3
    converge(host, PATH)
    assert host.leaves == ["fq_codel"] * 4


def test_more_queues_than_the_card_has_are_unsupported(host):
    assert converge(host, {"queues": 6, **PATH})[-1].detail == "ens6 has only 4 queues"


def test_the_card_that_reaches_the_lab_is_never_lent(host):
    with pytest.raises(Unsupported, match="card of its own"):
        dpdk_binding.bind(host, 1)
    host.claim("server", "")
    assert converge(host, PATH)[0].status == "unsupported"


def test_the_card_and_the_pages_come_back_wherever_a_binding_is_cut_short(tmp_path):
    for crash_at in range(1, 100):
        host = TwoCards(tmp_path / str(crash_at))
        converge(host, PATH)
        host.crash_at_change = host.changes + crash_at
        try:
            assert dpdk_binding.bind(host, 2) == CARD
            assert host.holdings() == ("igb_uio", 3 + 160, "ens5")
            assert converge(host, PATH, preview=True)[0].status == "already"
            dpdk_binding.unbind(host)
        except Crash:
            dpdk_binding.unbind(host)
        assert host.holdings() == ("ena", 3, "ens6"), crash_at
        if host.changes < host.crash_at_change:
            break
    assert 8 < crash_at < 99


def test_too_few_huge_pages_leave_the_card_alone(host):
    converge(host, PATH)
    host.free_pages = 50
    with pytest.raises(AgentError, match="needs 147 huge pages of 2 MiB, and the kernel found 50"):
        dpdk_binding.bind(host, 1)
    dpdk_binding.unbind(host)
    assert host.holdings() == ("ena", 3, "ens6")
