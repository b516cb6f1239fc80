import pytest

from agent import cpus
from agent.converge import converge
from agent.nic import Nic
from tests.userdata.agent.fake_host import FIRST_QUEUE_IRQ, MANAGEMENT_IRQ

LOCALITY = {"irq-affinity": True, "xps": True}


def placement(host):
    """For each queue: the CPU of its interrupt, and the CPUs that send on it."""
    assert {each.status for each in converge(host, LOCALITY)} == {"applied"}
    found = []
    for queue in range(host.queue_count):
        mask = int(
            host.read(f"/sys/class/net/{host.nic}/queues/tx-{queue}/xps_cpus").replace(",", ""), 16
        )
        interrupt = int(host.read(f"/proc/irq/{FIRST_QUEUE_IRQ + queue}/smp_affinity_list"))
        found.append((interrupt, [cpu for cpu in range(host.cpus) if mask >> cpu & 1]))
    return found


@pytest.mark.parametrize("nic", ["eth0", "ens5", "ens34", "enp39s0"])
def test_queue_i_goes_to_cpu_i_whatever_the_interface_is_called(make_host, nic):
    host = make_host(nic=nic)

    assert placement(host) == [(0, [0]), (1, [1]), (2, [2]), (3, [3])]
    for other in (MANAGEMENT_IRQ, 24, 99):
        assert host.read(f"/proc/irq/{other}/smp_affinity_list") == "0-3"


def test_with_eight_queues_on_sixteen_cpus_siblings_share(make_host):
    assert placement(make_host(cpus=16, queues=8)) == [(i, [i, i + 8]) for i in range(8)]


@pytest.mark.parametrize(
    ("count", "threads", "queues"),
    [(2, 2, 2), (2, 1, 2), (36, 2, 32), (64, 1, 32), (96, 2, 32), (192, 2, 32), (192, 1, 64)],
)
def test_every_cpu_sends_on_one_queue_and_no_cpu_takes_two_interrupts(
    make_host, count, threads, queues
):
    found = placement(make_host(cpus=count, threads=threads, queues=queues))

    assert sorted(cpu for _, senders in found for cpu in senders) == list(range(count))
    assert all(interrupt in senders for interrupt, senders in found)
    cores = count // threads
    assert len({interrupt % cores for interrupt, _ in found}) == min(cores, queues)
    sizes = [len(senders) for _, senders in found]
    assert max(sizes) - min(sizes) <= threads


def test_adjacent_siblings_and_offline_cpus(host):
    host.put("/sys/devices/system/cpu/online", "0-1,3")
    for cpu, siblings in enumerate(["0-1", "0-1", "2-3", "2-3"]):
        host.put(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)

    cores = cpus.online_cores(host)

    assert cores == [[0, 1], [3]]
    assert cpus.share_queues(cores, 2) == [[0, 1], [3]]
    assert cpus.share_queues(cores, 4) == [[0], [1], [3], [0]]


def test_no_matching_interrupt_is_a_failure(host):
    host.put("/proc/interrupts", "  CPU0\n 27: 0 PCI-MSI ena-mgmnt@pci:0000:00:05.0")

    (outcome,) = converge(host, {"irq-affinity": True})

    assert outcome.status == "failed"
    assert "no queue interrupt of ens5" in outcome.detail


@pytest.mark.parametrize(
    "label", ["ens5-TxRx-{}", "mlx5_comp{}@pci:0000:00:05.0", "i40e-ens5-TxRx-{}"]
)
def test_other_drivers_names(host, label):
    lines = [f" {28 + queue}: 0 0 PCI-MSI {label.format(queue)}" for queue in range(4)]
    host.put("/proc/interrupts", "\n".join(["  CPU0", *lines]))

    assert Nic(host).interrupts() == {28: 0, 29: 1, 30: 2, 31: 3}


@pytest.mark.parametrize(
    ("members", "listed", "mask"),
    [
        ([], "", "0"),
        ([0, 2], "0,2", "5"),
        ([0, 1, 2, 5], "0-2,5", "27"),
        ([32], "32", "1,00000000"),
        ([0, 191], "0,191", "80000000,00000000,00000000,00000000,00000000,00000001"),
    ],
)
def test_lists_and_masks(members, listed, mask):
    assert (cpus.format_list(members), cpus.format_mask(members)) == (listed, mask)
    assert cpus.parse_list(listed) == cpus.parse_mask(mask) == members


def test_xps_off_empties_every_mask_until_it_is_undone(host):
    masks = [host.path(f"/sys/class/net/ens5/queues/tx-{queue}/xps_cpus") for queue in range(4)]
    masks[1].write_text("6\n")

    for tunings, expected in (({"xps": True}, "1248"), ({"xps": False}, "0000"), ({}, "0600")):
        converge(host, tunings)
        assert "".join(mask.read_text().strip() for mask in masks) == expected
