"""Where interrupts really arrive, on a host that moves them as x86 does."""

import os
import time

import pytest

from agent.converge import converge
from agent.errors import AgentError
from agent.interrupt_meter import metered_interrupts
from tests.userdata.agent.fake_host import FIRST_QUEUE_IRQ

PINNED = {"irq-affinity": True}
IRQS = range(FIRST_QUEUE_IRQ, FIRST_QUEUE_IRQ + 4)
AS_FOUND = {"0": {"3": 100}, "1": {"2": 100}, "2": {"3": 100}, "3": {"2": 100}}
ONE_EACH = {str(queue): {str(queue): 100} for queue in range(4)}


@pytest.fixture(autouse=True)
def _no_waiting(pauses):
    pass


def read_each(host, name):
    return [host.read(f"/proc/irq/{irq}/{name}_affinity_list") for irq in IRQS]


def trial(host, tunings, during=lambda: None, warm_up=10, irqs=IRQS):
    converge(host, tunings)
    with metered_interrupts(host, tunings) as meter:
        for irq in irqs if warm_up else ():
            host.fire(irq, warm_up)
        meter.start()
        during()
        for irq in irqs:
            host.fire(irq, 100)
        meter.stop()
        return meter.read()


def test_an_undo_moves_each_interrupt_back_and_not_only_its_mask(host):
    converge(host, PINNED)
    assert read_each(host, "effective") == ["0", "1", "2", "3"]

    converge(host, {})

    assert read_each(host, "effective") == ["3", "2", "3", "2"]
    assert read_each(host, "smp") == ["0-3"] * 4


@pytest.mark.parametrize("moves_at_once", [True, False])
def test_no_trial_inherits_the_placement_of_the_one_before(host, moves_at_once):
    host.moves_at_once = moves_at_once
    untouched = read_each(host, "smp")

    for tunings in ({}, PINNED, {}, {}, PINNED, PINNED, {}):
        expected = ONE_EACH if tunings else AS_FOUND
        assert trial(host, tunings) == {"interrupts": expected, "misplaced_queues": []}

    assert read_each(host, "smp") == untouched
    assert converge(host, {}) == []


def test_pinning_again_before_the_interrupts_are_back_does_not_lose_their_cpus(host):
    host.moves_at_once = False
    trial(host, PINNED)
    for tunings in ({}, PINNED, {}):
        converge(host, tunings)

    assert trial(host, {})["interrupts"] == AS_FOUND


def test_cpus_of_an_earlier_boot_are_forgotten(host):
    host.moves_at_once = False
    trial(host, PINNED)
    host.reboot()
    host.put(f"/proc/irq/{FIRST_QUEUE_IRQ}/effective_affinity_list", 1)

    assert trial(host, {})["interrupts"]["0"] == {"1": 100}


def test_masks_come_back_after_a_trial_that_was_killed(host):
    host.moves_at_once = False
    trial(host, PINNED)
    converge(host, {})
    if not (child := os.fork()):
        with metered_interrupts(host, {}):
            os._exit(0)
    os.waitpid(child, 0)
    assert read_each(host, "smp") == ["3", "2", "3", "2"]

    converge(host, {})

    assert read_each(host, "smp") == ["0-3"] * 4


@pytest.mark.parametrize(("before", "tunings"), [({}, PINNED), (PINNED, {})])
def test_an_interrupt_that_does_not_move_is_misplaced(host, before, tunings):
    host.moves_at_once = False
    trial(host, before)
    host.ignored.add(f"/proc/irq/{FIRST_QUEUE_IRQ + 1}/effective_affinity_list")

    assert trial(host, tunings)["misplaced_queues"] == [1]


def test_the_first_interrupt_of_an_idle_queue_is_no_fault(host):
    host.moves_at_once = False
    found = trial(host, PINNED, warm_up=0)
    assert (found["interrupts"]["0"], found["misplaced_queues"]) == ({"3": 1, "0": 99}, [])


def test_irqbalance_may_move_an_unpinned_interrupt_and_its_mask_stays(host):
    host.moves_at_once = False
    trial(host, PINNED)
    mask = f"/proc/irq/{FIRST_QUEUE_IRQ}/smp_affinity_list"

    found = trial(host, {}, during=lambda: host.put(mask, 1))

    assert (found["interrupts"]["0"], found["misplaced_queues"]) == ({"3": 1, "1": 99}, [])
    assert read_each(host, "smp") == ["1", "0-3", "0-3", "0-3"]


def test_one_queue_that_is_pinned_where_it_was_found_is_no_fault(make_host):
    host = make_host(queues=1)
    host.put(f"/proc/irq/{FIRST_QUEUE_IRQ}/effective_affinity_list", 0)
    for tunings in (PINNED, {}):
        found = trial(host, tunings, irqs=[FIRST_QUEUE_IRQ])
        assert found == {"interrupts": {"0": {"0": 100}}, "misplaced_queues": []}


def test_interrupts_that_the_kernel_will_not_move_are_unsupported_and_still_counted(host):
    def refuse(name, text):
        raise AgentError(f"cannot write {name}: Input/output error")

    host.write = refuse

    assert [each.status for each in converge(host, PINNED)] == ["unsupported"]
    assert trial(host, {}) == {"interrupts": AS_FOUND, "misplaced_queues": []}


def test_a_card_whose_interrupts_have_no_names_records_none(host):
    host.put("/proc/interrupts", "  CPU0\n 27: 0 PCI-MSI ena-mgmnt@pci:0000:00:05.0")
    assert trial(host, {}, irqs=[]) == {"interrupts": {}, "misplaced_queues": []}


@pytest.mark.parametrize(("times", "wait"), [((4, 0), 6), ((4, 3), 0), ((0, 0), 0)])
def test_irqbalance_places_the_interrupts_once_before_it_is_stopped(
    host, pauses, monkeypatch, times, wait
):
    host.irqbalance_times = times
    monkeypatch.setattr(time, "monotonic", lambda: 9)

    converge(host, {"irqbalance": False})

    assert (sum(pauses), "irqbalance.service" in host.active) == (wait, False)


@pytest.mark.parametrize("moves_at_once", [True, False])
def test_interrupts_come_back_to_cpus_that_were_offline(host, moves_at_once):
    host.moves_at_once = moves_at_once
    one_thread = {"hyperthreads": False}
    alone = trial(host, one_thread)
    trial(host, one_thread | PINNED)

    assert trial(host, one_thread) == alone
    assert trial(host, {})["interrupts"] == AS_FOUND
